"""Following commands in whichever gait the belief calls for. See docs/methods/faults.md."""

import copy
from typing import Self

import numpy as np

from robomdp.estimation.bank.belief import ConditionFilter
from robomdp.estimation.bank.conditions import LEARNED, SLIPPERY, SOUND, UNKNOWN
from robomdp.estimation.bank.tables import NONE, TRIPOD_GAIT, BankTables
from robomdp.estimation.command_tracker import STAND, limited, reach_faces

CAUTIOUS_SHARE = 0.4  # of the gait's reach, while the condition is unknown


def straight_speeds_m_s(velocities_m_s: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Each weighted velocity's part along a unit direction, less the size of its part across."""
    along_m_s = velocities_m_s @ direction
    return along_m_s - np.linalg.norm(velocities_m_s - np.outer(along_m_s, direction), axis=1)


class BankController:
    """Chooses the steps of damaged robots in a batch. The sound ones keep the policy's own.

    Its arrays are never changed in place, so copies may share them.
    """

    def __init__(
        self, tables: BankTables, weights: np.ndarray, allowed: np.ndarray | None = None
    ) -> None:
        """`weights[3]` turn a velocity into m/s, and `allowed[action]` is hardware's cap."""
        from robomdp.mdp.pomdp import qmdp_values

        self._qmdp_values = qmdp_values
        self.tables = tables
        self.filter = ConditionFilter(tables)
        self._weights = weights
        is_allowed = True if allowed is None else allowed[tables.cycle_actions[:, 0]]
        self._strides = [
            np.flatnonzero((tables.stride_gaits == gait) & is_allowed)
            for gait in range(tables.stride_gaits.max() + 1)
        ]
        self._velocities_m_s = [tables.velocities[:, own] * weights for own in self._strides]
        self._faces: dict[tuple[int, int], np.ndarray] = {}  # by condition and gait
        self.reset(0)

    def reset(self, robots: int) -> None:
        self.filter.reset(robots)
        self._actions = np.full(robots, STAND)
        self._gaits = np.full(robots, TRIPOD_GAIT)
        self._commands = np.zeros((robots, 3))
        self._errors_m_s = np.zeros((robots, 3))

    def copy(self) -> Self:
        duplicate = copy.copy(self)
        duplicate.filter = copy.copy(self.filter)
        return duplicate

    def observe(
        self, states: np.ndarray, is_first: np.ndarray, taken: np.ndarray | None
    ) -> np.ndarray:
        """Update the beliefs. Returns the actions of the step before."""
        if len(states) != len(self._actions):
            self.reset(len(states))
        self._actions = np.where(is_first, STAND, self._actions if taken is None else taken)
        self.filter.update(states, self._actions, is_first)
        wanted = self.tables.gaits[self.filter.named]
        self._gaits = np.where(wanted == NONE, np.where(is_first, TRIPOD_GAIT, self._gaits), wanted)
        return self._actions

    @property
    def is_sound(self) -> np.ndarray:
        return self.filter.named <= SLIPPERY

    def act(self, commands: np.ndarray, sound_actions: np.ndarray) -> np.ndarray:
        """Each robot's next action, given the one that it would take if it were sound."""
        actions = sound_actions.copy()
        errors_m_s = np.zeros_like(self._errors_m_s)
        for robot in np.flatnonzero(~self.is_sound).tolist():
            actions[robot], errors_m_s[robot] = self._choose(robot, commands[robot])
        self._actions = actions
        self._commands = commands.copy()
        self._errors_m_s = errors_m_s
        return actions

    def reachable_m_s(self, condition: int, gait: int, command: np.ndarray) -> np.ndarray:
        """The weighted command, scaled down to what a mix of the gait's strides can make."""
        if (condition, gait) not in self._faces:
            velocities_m_s = self._velocities_m_s[gait][condition]
            self._faces[condition, gait] = reach_faces(velocities_m_s, self._weights)
        wanted_m_s = command * self._weights
        excess = (self._faces[condition, gait] @ wanted_m_s).max()
        if condition == LEARNED:  # it may veer more than it can steer, and must still get ahead
            speed_m_s = np.linalg.norm(wanted_m_s)
            speeds_m_s = straight_speeds_m_s(
                self._velocities_m_s[gait][condition], wanted_m_s / speed_m_s
            )
            excess = 1 / max(1 / excess, speeds_m_s.max() / speed_m_s)
        return wanted_m_s / max(excess / (CAUTIOUS_SHARE if condition == UNKNOWN else 1), 1)

    def _choose(self, robot: int, command: np.ndarray) -> tuple[int, np.ndarray]:
        """The action, and the error that it is expected to leave."""
        cycles = self.tables.cycles
        gait = self._gaits.item(robot)
        strides = self._strides[gait]
        if not ((command * self._weights).any() and len(strides)):
            return STAND, np.zeros(3)
        belief = self.filter.beliefs[robot]
        velocities_m_s = self._velocities_m_s[gait]
        target_m_s = self.reachable_m_s(self.filter.named.item(robot), gait, command)
        length = cycles.lengths[strides[0]]
        stride, part = cycles.places[self._actions[robot]]
        is_under_way = stride in strides
        part = (part + 1) % length if is_under_way else 0
        error_m_s = self._errors_m_s[robot] * is_under_way
        # Feet slide a little when the stride changes, so it is kept for a cycle if the command is.
        if part and (command == self._commands[robot]).all():
            choice = int(np.searchsorted(strides, stride))
        else:
            misses_m_s = target_m_s + error_m_s / length - velocities_m_s
            rewards = -np.einsum("csk,csk->cs", misses_m_s, misses_m_s)
            choice = int(self._qmdp_values(belief, rewards).argmax())
        error_m_s = error_m_s + target_m_s - belief @ velocities_m_s[:, choice]
        most_m_s = length * np.linalg.norm(velocities_m_s[SOUND], axis=1).max() / 3
        return cycles.actions[strides[choice], part], limited(error_m_s[None], most_m_s)[0]
