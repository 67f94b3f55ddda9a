"""Steps as actions: one group of legs swings through the air while the other pushes."""

from functools import lru_cache

import numpy as np

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.task.fault_steps import FaultStepTable
from robomdp.task.step_paths import end_placements, foot_paths, group_of_leg, placed_feet
from robomdp.task.step_table import StepTable

CACHED_MOVES = 4096  # of all the pairs of actions, a policy uses few


class StepActions:
    """Any step may follow any other. Standing first takes one step to the standing pose."""

    def __init__(self, name: str, config: Config, body: Body) -> None:
        assert config.steps
        self.name = name
        self.table = StepTable(config.steps, config.timing.step_s, body.stand_feet_m)
        self.names = _names(self.table, list(config.actions.groups))
        self.fault_table: FaultStepTable | None = None
        if config.steps.fault_gaits:
            self.fault_table = FaultStepTable(config.steps, body.leg_names, self.table)
            self.names += tuple(self.fault_table.names)
        self.standing = np.array(StepTable.STAND, np.int32)
        longest = np.array([config.steps.forward_m, 0, 0])
        self.gaits: dict[str, tuple[int, ...]] = {
            "tripod": (self.table.nearest(longest, 0), self.table.nearest(longest, 1))
        }
        self._steps = config.steps
        self._ticks = config.timing.ticks_per_step
        self._body = body
        self._groups = group_of_leg(config, body)
        self._placements = end_placements(self.table.strides, self.table.swinging)
        feet_m = placed_feet(body.stand_feet_m, self._groups, self._placements)
        if self.fault_table:
            spare = np.arange(self.fault_table.first_action, len(self.names))
            ends_m = self.fault_table.feet_m(body.stand_feet_m, spare, np.ones(1))
            feet_m = np.concatenate([feet_m, ends_m[:, 0]])
        self.poses_m = feet_m - body.stand_feet_m
        self._angles_rad = lru_cache(CACHED_MOVES)(self._solve_move)

    def targets(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.array(list(map(self._angles_rad, previous.tolist(), actions.tolist())))

    def feet_m(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The feet's paths in these moves, as `[move, tick, leg, 3]`."""
        faults = self.fault_table
        if not faults:
            return self._tripod_feet_m(previous, actions)
        # A path is that of a steady walk, or one from standing, bent to start where the feet are.
        stand_feet_m = self._body.stand_feet_m
        progress = np.arange(self._ticks + 1) / self._ticks
        is_spare = actions >= faults.first_action
        assumed = np.where(is_spare | (previous >= faults.first_action), StepTable.STAND, previous)
        feet_m = np.empty((len(actions), self._ticks + 1, *stand_feet_m.shape))
        feet_m[:, 0] = stand_feet_m + self.poses_m[assumed]
        feet_m[~is_spare, 1:] = self._tripod_feet_m(assumed[~is_spare], actions[~is_spare])
        feet_m[is_spare] = faults.feet_m(stand_feet_m, actions[is_spare], progress)
        gaps_m = stand_feet_m + self.poses_m[previous] - feet_m[:, 0]
        return feet_m[:, 1:] + (1 - progress[1:, None, None]) * gaps_m[:, None]

    def _tripod_feet_m(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return foot_paths(
            self._body.stand_feet_m,
            self._groups,
            self._steps,
            self._ticks,
            self._placements[previous],
            self._placements[actions],
            self.table.group_in_air(previous, actions),
        )

    def _solve_move(self, previous: int, action: int) -> np.ndarray:
        """One move at a time, so that its rounding does not depend on the rest of a batch."""
        return self._body.reach(self.feet_m(np.array([previous]), np.array([action]))[0])


def _names(table: StepTable, groups: list[str]) -> tuple[str, ...]:
    """Such as "a:forward+4 left+0 turn+0", with the stride in levels."""
    steps = zip(table.swinging[1:].tolist(), table.levels[1:].tolist(), strict=True)
    return "stand", *(
        f"{groups[group]}:forward{forward:+} left{left:+} turn{turn:+}"
        for group, (forward, left, turn) in steps
    )
