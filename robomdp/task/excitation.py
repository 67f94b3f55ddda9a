"""The `excite` policy: a walk out and back whose moves tell the most about the physics.

Each half of a cycle takes three steps: one tripod lifts, it swings while the other pushes, and it
lands. So one tripod is always down, and no foot leaves the range of the config's own tripod. What
varies is the length and the duration of the moves. The quickest ones show a servo's top speed.
"""

from functools import lru_cache

import numpy as np

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.task.gaits import tripod_halves

EXCITE = "excite"
# For each half cycle on the way out. Their lengths differ, so that the combinations do too.
_STRIDES = (1.0, 0.5, 1.0, 1.0, 0.3, 1.0, 0.7, 1.0)  # as shares of the longest
_LIFTS = (1.0, 0.5, 1.0, 0.7, 1.0)
_AIR_TIMES_S = (0.02, 0.2, 0.02, 0.1, 0.05, 0.02, 0.15)  # of a move of feet that bear no load
_PUSH_TIMES_S = (0.2, 0.06, 0.12)
_WITHIN_CAP = 0.9  # of `hardware.max_speed_m_s`


class ExcitationActions:
    """One action for each step of the walk. `front_m`, `back_m` and `up_m` are `[leg, 3]`."""

    def __init__(
        self, config: Config, body: Body, front_m: np.ndarray, back_m: np.ndarray, up_m: np.ndarray
    ) -> None:
        halves = tripod_halves(body.stand_feet_m)[:, None]
        poses_m = []
        push_times_s = []
        is_pushing = []
        placed_m = np.zeros_like(front_m)
        for number, stride in enumerate([*_STRIDES, *(-share for share in _STRIDES)]):
            swings = halves == number % 2
            raised_m = swings * up_m * _LIFTS[number % len(_LIFTS)]
            before_m = placed_m
            placed_m = abs(stride) * np.where(swings == (stride > 0), front_m, back_m)
            poses_m += [before_m + raised_m, placed_m + raised_m, placed_m]
            push_times_s += [_PUSH_TIMES_S[number % len(_PUSH_TIMES_S)]] * 3
            is_pushing += [~swings] * 3
        self.name = EXCITE
        self.names = tuple(f"{EXCITE}_{step}" for step in range(len(poses_m)))
        self.gaits: dict[str, tuple[int, ...]] = {EXCITE: tuple(range(len(poses_m)))}
        self.standing = np.array(-1, np.int32)
        self.poses_m = np.array(poses_m)
        air_times_s = np.resize(_AIR_TIMES_S, len(poses_m))
        durations_s = np.where(
            is_pushing, np.reshape(push_times_s, (-1, 1, 1)), air_times_s[:, None, None]
        )
        self._durations_s = np.minimum(durations_s, config.timing.step_s)  # [action, leg, 1]
        self._times_s = np.arange(1, config.timing.ticks_per_step + 1) * config.timing.tick_s
        self._body = body
        self._angles_rad = lru_cache(None)(self._solve_move)
        for action in range(len(poses_m)):  # now, and not while a real robot waits
            self._angles_rad((action - 1) % len(poses_m), action)
        self._angles_rad(-1, 0)

    def targets(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        return np.array(list(map(self._angles_rad, previous.tolist(), actions.tolist())))

    def _solve_move(self, previous: int, action: int) -> np.ndarray:
        stop_m = self.poses_m[action]
        start_m = self.poses_m[previous] if previous >= 0 else np.zeros_like(stop_m)
        # Only a move in the walk's own order is known to be safe at its own pace.
        is_in_order = action == (previous + 1) % len(self.poses_m)
        durations_s = self._durations_s[action] if is_in_order else self._times_s[-1]
        progress = np.minimum(self._times_s[:, None, None] / durations_s, 1)
        return self._body.reach(self._body.stand_feet_m + start_m + (stop_m - start_m) * progress)


def tuned_excitation(config: Config, body: Body) -> ExcitationActions:
    """With the strides and the lift of a config with `[steps]`, within its cap on speed."""
    assert config.steps
    stride_m = config.steps.forward_m
    if config.hardware:
        stride_m = min(stride_m, _WITHIN_CAP * config.hardware.max_speed_m_s * config.timing.step_s)
    front_m = np.tile([stride_m / 2, 0, 0], (len(body.leg_names), 1))
    up_m = np.tile([0, 0, config.steps.lift_m], (len(body.leg_names), 1))
    return ExcitationActions(config, body, front_m, -front_m, up_m)
