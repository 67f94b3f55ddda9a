"""The finite set of steps: each one's stride and swinging group, and which of them are allowed."""

import itertools
import math

import numpy as np

from robomdp.config.steps import StepsConfig
from robomdp.errors import ConfigError
from robomdp.estimation.command_tracker import STAND, CommandTracker, TrackingTables
from robomdp.task.step_paths import NO_GROUP

_ROUNDING = 1e-9


class StepTable:
    """Action 0 stands. Then come all strides with the first group swinging, then with the second.

    Attributes:
        strides: `[action, 3]`: m forward, m to the left and rad to the left.
        swinging: `[action]`: the group that swings, or NO_GROUP for standing.
        partners: `[action]`: the action with the same stride, in which the other group swings.
        speeds_m_s: `[action]`: the speed with ideal servos. A turn counts by the feet's radius.
        allowed: `[action]`: whether it keeps within `max_speed_m_s`.
    """

    STAND = STAND

    def __init__(
        self,
        steps: StepsConfig,
        step_s: float,
        stand_feet_m: np.ndarray,
        max_speed_m_s: float = math.inf,
    ) -> None:
        self.step_s = step_s
        self.max_speed_m_s = max_speed_m_s
        self.longest_strides = np.array(steps.longest_strides)
        self.radius_m = float(np.hypot(*stand_feet_m[:, :2].T).mean())
        grid = stride_levels(steps.levels, steps.longest_strides)
        self.levels = np.vstack([np.zeros(3, int), grid, grid])  # [action, 3]
        self.relative_strides = self.levels / steps.levels
        self.strides = self.relative_strides * self.longest_strides
        self.swinging = np.repeat([NO_GROUP, 0, 1], [1, len(grid), len(grid)])
        self.partners = np.r_[STAND, np.roll(np.arange(1, len(self.strides)), len(grid))]
        self.speeds_m_s = self.speed_m_s(self.strides / step_s)
        self.allowed = self.speeds_m_s <= max_speed_m_s + _ROUNDING
        self._require_a_step_in_every_direction()

    def group_in_air(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The group that swings in each move. To come to a stand, the one whose turn it is does."""
        return self.swinging[np.where(actions == STAND, self.partners[previous], actions)]

    def speed_m_s(self, velocities: np.ndarray) -> np.ndarray:
        """About how fast the fastest planted foot moves under a body at `velocities[..., 3]`."""
        forward, left, turn = np.moveaxis(velocities, -1, 0)
        return np.hypot(forward, left) + np.abs(turn) * self.radius_m

    def nearest(self, stride: np.ndarray, group: int) -> int:
        """The allowed action of this swinging group whose stride is nearest to `stride`."""
        candidates = np.flatnonzero(self.allowed & (self.swinging == group))
        errors_m = (self.strides[candidates] - stride) * self.weights
        return int(candidates[(errors_m**2).sum(axis=1).argmin()])

    def within_reach(self, commands: np.ndarray) -> np.ndarray:
        """Scale `commands[..., 3]` down along their directions, to what ideal servos could follow.

        An axis that has no steps is dropped.
        """
        has_steps = self.longest_strides > 0
        commands = commands * has_steps
        shares = commands * self.step_s / np.where(has_steps, self.longest_strides, 1)
        of_reach = np.hypot(shares[..., 0], shares[..., 1]) + np.abs(shares[..., 2])
        of_cap = self.speed_m_s(commands) / self.max_speed_m_s
        excess = np.maximum(of_reach, of_cap)[..., None]
        # A command that has been scaled already must stay as it is, to the last bit.
        return commands / np.where(excess > 1 + _ROUNDING, excess, 1)

    @property
    def top_forward_command(self) -> tuple[float, float, float]:
        """The command of a robot that has been given none."""
        return min(self.longest_strides.item(0) / self.step_s, self.max_speed_m_s), 0.0, 0.0

    @property
    def cap_text(self) -> str:
        """What the cap leaves of the forward speed, which comes in a few levels."""
        is_forward = (self.levels[:, 0] > 0) & ~self.levels[:, 1:].any(axis=1)
        reach_m_s = self.speeds_m_s[is_forward & self.allowed].max()
        text = (
            f"hardware.max_speed_m_s is {self.max_speed_m_s:g}, which allows {reach_m_s:.2f} m/s "
            "forward"
        )
        faster_m_s = self.speeds_m_s[is_forward & ~self.allowed]
        if not len(faster_m_s):
            return f"{text}."
        return f"{text}. The next stride needs {math.ceil(faster_m_s.min() * 100) / 100:g}."

    @property
    def shortest_stride_m(self) -> float:
        """Forward or sideways, whichever is longer."""
        return float(self.longest_strides[:2].max() / self.levels.max())

    @property
    def weights(self) -> np.ndarray:
        """They turn the three parts of a velocity into m/s. An axis with no steps gets 0."""
        return np.array([1, 1, self.radius_m]) * (self.longest_strides > 0)

    def scripted_tracker(self) -> CommandTracker:
        """The scripted tripod. It takes each step to move the body by exactly its stride."""
        tables = TrackingTables.ideal(self.strides / self.step_s, self.swinging, self.weights)
        return CommandTracker(tables, self.allowed)

    def _require_a_step_in_every_direction(self) -> None:
        is_shortest = np.abs(self.levels).sum(axis=1) == 1
        if not self.allowed[is_shortest].all():
            needed_m_s = math.ceil(self.speeds_m_s[is_shortest].max() * 100) / 100
            raise ConfigError(
                f"hardware.max_speed_m_s is {self.max_speed_m_s:g}, but the shortest steps make up "
                f"to {needed_m_s:g} m/s. Raise it to that, or raise steps.levels for shorter steps."
            )


def stride_levels(levels: int, longest_strides: tuple[float, float, float]) -> np.ndarray:
    """The levels `[stride, 3]`. No foot has to go farther than in the longest stride of an axis."""
    axes = [range(-levels, levels + 1) if size else [0] for size in longest_strides]
    return np.array(
        [
            (forward, left, turn)
            for forward, left, turn in itertools.product(*axes)
            if 0 < math.hypot(forward, left) + abs(turn) <= levels
        ]
    )
