"""Following a velocity command with a finite set of steps.

Each step is the one that best makes up the command plus the error so far, so that coarse steps
average to any command. This is error diffusion. The formulas are in docs/methods/commands.md.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from robomdp.errors import ConfigError

STAND = 0  # the action, and the state that it leads to
_LARGEST_SPEED = 1000.0  # m/s or rad/s
_CLEARLY_NEARER = 4  # a ratio of squared distances
_MOST_CORRECTION = 0.4  # as a share of a step's speed
_LEAST_REACH = 1e-6  # m/s, in a direction in which no step goes


def checked_commands(commands: object, count: int) -> np.ndarray:
    """`[robot, 3]`, from one command for all robots or one for each."""
    remedy = "Give three numbers: m/s forward, m/s to the left and rad/s to the left."
    if count > 1:
        remedy += f" Or give {count} such rows, one for each robot."
    try:
        given = np.array(commands, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise ConfigError(f"The command {commands!r} is not numeric. {remedy}") from error
    if given.shape not in ((3,), (count, 3)):
        raise ConfigError(f"The command is {commands!r}. {remedy}")
    if not (np.abs(given) <= _LARGEST_SPEED).all():  # also catches NaN
        limits = f"Each must be from {-_LARGEST_SPEED:g} to {_LARGEST_SPEED:g}."
        raise ConfigError(f"The command is {commands!r}. {remedy} {limits}")
    return np.broadcast_to(given, (count, 3))


def swing_signs(swinging: np.ndarray, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """-1 where the first group swings, 1 for the second, and 0 for none.

    To come to a stand, the group swings whose turn it is.
    """
    signs = np.where(swinging < 0, 0, 2 * swinging - 1)
    return np.where(actions == STAND, -signs[states], signs[actions])


def alternating_pairs(swinging: np.ndarray) -> np.ndarray:
    """`[state, action]`: whether the action stands, or swings a group that did not just swing."""
    pairs = swinging[:, None] != swinging
    pairs[:, STAND] = True
    return pairs


@dataclass(frozen=True)
class TrackingTables:
    """What each step does. State i is the one that action i leads to.

    Velocities are m/s forward, m/s to the left and rad/s to the left.
    """

    # [state, action, 3]: what a step adds to the whole path, with its effect on the next step.
    step_velocities: np.ndarray
    steady_velocities: np.ndarray  # [action, 3]: with its stride repeated by both groups in turn
    swinging: np.ndarray  # [action]: its group of legs, or -1 for standing
    weights: np.ndarray  # [3]: they turn each error into m/s, and are 0 for an axis with no steps
    angle_weights: np.ndarray  # [joint, 3] and [state, action, 3]: as in `StepMotion`
    angle_offsets: np.ndarray

    @classmethod
    def ideal(cls, velocities: np.ndarray, swinging: np.ndarray, weights: np.ndarray) -> Self:
        """Each action makes `velocities[action, 3]`, whatever the state and the joints do."""
        shape = (len(velocities), *velocities.shape)
        in_every_state = np.broadcast_to(velocities, shape)
        no_offsets = np.broadcast_to(0.0, shape)
        return cls(in_every_state, velocities, swinging, weights, np.zeros((0, 3)), no_offsets)

    def __post_init__(self) -> None:
        count = len(self.swinging)
        shapes = [array.shape for array in vars(self).values()]
        is_finite = all(np.isfinite(array).all() for array in vars(self).values())
        by_pair = (count, count, 3)
        expected = [by_pair, (count, 3), (count,), (3,), (len(self.angle_weights), 3), by_pair]
        if shapes != expected or not is_finite:
            raise ValueError("its velocities do not fit its actions")


class CommandTracker:
    """Chooses among the `allowed` actions, for a batch of robots. It remembers each one's error."""

    def __init__(self, tables: TrackingTables, allowed: np.ndarray | None = None) -> None:
        self.tables = tables
        self.allowed = np.ones(len(tables.swinging), bool) if allowed is None else allowed
        self._is_offered = alternating_pairs(tables.swinging) & self.allowed
        self._steady_m_s = tables.steady_velocities[self.allowed] * tables.weights
        speeds_m_s = np.linalg.norm(self._steady_m_s[STAND + 1 :], axis=1)
        self._slowest_m_s = speeds_m_s.min()
        self._fastest_m_s = speeds_m_s.max()
        self.reset(0)

    def reset(self, robots: int) -> None:
        """Forget the past. These arrays are never changed in place, so copies may share them."""
        self._last_actions = np.full(robots, STAND)
        self._last_states = np.full(robots, STAND)
        self._last_angles_rad = np.zeros((robots, len(self.tables.angle_weights)))
        self._last_commands = np.zeros((robots, 3))
        self._errors_m_s = np.zeros((robots, 3))

    def within_reach(self, commands: np.ndarray) -> np.ndarray:
        """Scale `commands[..., 3]` down along their directions, to what a mix of steps can make."""
        weights = self.tables.weights
        excess = ((commands * weights)[..., None, :] * self._faces).sum(axis=-1).max(axis=-1)
        return commands * (weights > 0) / np.maximum(excess, 1)[..., None]

    def table(self, command: np.ndarray) -> np.ndarray:
        """Each state's action for this command, with no error to make up."""
        states = np.arange(len(self.allowed))
        wanted_m_s = self.within_reach(command) * self.tables.weights
        actions, _ = self._best(states, np.tile(wanted_m_s, (len(states), 1)))
        return actions

    def act(
        self,
        commands: np.ndarray,
        is_first: np.ndarray,
        taken: np.ndarray | None = None,
        distances: np.ndarray | None = None,
        angles_rad: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each robot's next action, and the state that it was chosen for.

        Args:
            commands: `[robot, 3]`.
            is_first: Which robots are at the start of an episode.
            taken: The actions really taken at the step before, if they may not be those chosen.
            distances: `[robot, state]`: the squared distance of each observation from each state,
                in units of the farthest that one is expected to lie from its own.
            angles_rad: `[robot, joint]`: they show how far the last step really went.
        """
        if len(commands) != len(self._last_actions):
            self.reset(len(commands))
        last = np.where(is_first, STAND, self._last_actions if taken is None else taken)
        states = last if distances is None else self._observed_states(last, distances)

        if angles_rad is not None:
            self._errors_m_s = self._errors_m_s - self._unexpected_m_s(angles_rad)
            self._last_angles_rad = angles_rad.astype(float)
        reachable = self.within_reach(commands)
        target_m_s = reachable * self.tables.weights
        is_fresh = is_first | (last != self._last_actions) | ~commands.any(axis=1)
        errors_m_s = self._carried_errors(commands) * ~is_fresh[:, None]
        # At its limit it does not slow down because it has got ahead.
        is_at_limit = (reachable != commands * (self.tables.weights > 0)).any(axis=1)
        squares = np.maximum((target_m_s**2).sum(axis=1), _LEAST_REACH**2)
        ahead = np.minimum((errors_m_s * target_m_s).sum(axis=1) / squares, 0) * is_at_limit
        wanted_m_s = target_m_s + errors_m_s - ahead[:, None] * target_m_s
        self._last_actions, self._errors_m_s = self._best(states, wanted_m_s)
        self._last_states = states
        self._last_commands = commands.copy()
        return self._last_actions, states

    def _unexpected_m_s(self, angles_rad: np.ndarray) -> np.ndarray:
        """How much faster than expected the last step went, by the joints' changes of angle."""
        tables = self.tables
        pairs = self._last_states, self._last_actions
        changes_rad = angles_rad - self._last_angles_rad
        weighted = np.einsum("rj,jk->rk", changes_rad, tables.angle_weights)
        signs = swing_signs(tables.swinging, *pairs)[:, None]
        unexpected_m_s = (signs * weighted - tables.angle_offsets[pairs]) * tables.weights
        # Legs that are held, or a sensor that has stuck, must not make it run.
        expected_m_s = np.linalg.norm(tables.step_velocities[pairs] * tables.weights, axis=1)
        limits_m_s = _MOST_CORRECTION * (expected_m_s + self._slowest_m_s) * np.abs(signs[:, 0])
        return limited(unexpected_m_s, limits_m_s)

    def _carried_errors(self, commands: np.ndarray) -> np.ndarray:
        """Limited in size, and more so for a new command, which then takes effect at once."""
        is_new = (commands != self._last_commands).any(axis=1)
        return limited(self._errors_m_s, np.where(is_new, self._slowest_m_s, self._fastest_m_s))

    def _observed_states(self, last: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The state that the last action leads to, unless the observation clearly shows another."""
        robots = np.arange(len(last))
        # A stride and its reverse by the other group end in the same pose, so the group is kept.
        is_possible = self.tables.swinging == self.tables.swinging[last, None]
        nearest = np.where(is_possible, distances, np.inf).argmin(axis=1)
        threshold = np.maximum(1, _CLEARLY_NEARER * distances[robots, nearest])
        return np.where(distances[robots, last] > threshold, nearest, last)

    def _best(self, states: np.ndarray, wanted_m_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The actions that come nearest to these weighted velocities, and the errors they leave."""
        errors_m_s = wanted_m_s[:, None] - self.tables.step_velocities[states] * self.tables.weights
        costs = np.einsum("rak,rak->ra", errors_m_s, errors_m_s)
        actions = np.where(self._is_offered[states], costs, np.inf).argmin(axis=1)
        actions[~wanted_m_s.any(axis=1)] = STAND
        return actions.astype(np.int32), errors_m_s[np.arange(len(states)), actions]

    @cached_property
    def _faces(self) -> np.ndarray:
        return reach_faces(self._steady_m_s, self.tables.weights)


def reach_faces(velocities_m_s: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`[face, 3]` of these weighted velocities' convex hull: v is inside if all `face · v` <= 1."""
    from scipy.spatial import ConvexHull

    # These keep zero inside the hull, and give it a volume if an axis has no steps.
    axes = np.diag(np.where(weights > 0, _LEAST_REACH, 1))
    equations = ConvexHull(np.vstack([velocities_m_s, axes, -axes])).equations
    return equations[:, :3] / -equations[:, 3:]


def limited(vectors: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Shorten each of `vectors[row, 3]` to its limit."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1), _LEAST_REACH)
    return vectors * np.minimum(limits / lengths, 1)[:, None]
