"""What a gait must keep to. docs/methods/tuning.md gives the reason for each bound."""

from collections.abc import Iterable
from enum import Enum
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.simulation import WalkMeasures
from robomdp.robots.body.bounding_shapes import leg_lengths_m
from robomdp.robots.body.clearance import Clearance
from robomdp.robots.body.kinematics import Body
from robomdp.task.step_checks import REACH_TOLERANCE_M, MoveCheck, check_moves

MIN_SUPPORTED = 0.97
MAX_TILT_RAD = 0.04
MAX_SLIP = 0.25
MAX_TORQUE = 0.35  # of the stall torque
MAX_SERVO_SPEED = 0.9  # of the speed without load
MIN_TO_LIMIT_RAD = 0.05
# As fractions of a leg's length.
MIN_LIFT = 0.05
MIN_GAP = 0.04
MIN_BELLY_HEIGHT = 0.15


class Constraint(Enum):
    """Each one's value is what an owner can do if no gait meets it."""

    SUPPORT = "Check actions.groups and reward.min_feet_down."
    TILT = "Check that each of actions.groups can carry the body alone."
    SLIP = "Check simulation.friction."
    LIFT = "Check that each of actions.groups can carry the body alone, with these servos."
    TORQUE = "Check servo.max_torque_nm and the masses in the URDF, or use stronger servos."
    SERVO_SPEED = "Check servo.max_speed_rad_s."
    REACH = "Check foot_m and stand_rad in body.legs."
    JOINT_LIMITS = "Check the joint limits in the URDF, and stand_rad in body.legs."
    CLEARANCE = "Check the shapes in the URDF, and stand_rad in body.legs."
    BELLY = "Give a taller stance with stand_rad in body.legs."


class Margin(NamedTuple):
    """How well one constraint is met."""

    constraint: Constraint
    size: float  # negative if it is violated. 0.01 is worth about 1% of the speed
    text: str  # what to say if it is violated
    manoeuvre: str | None = None


def violated(margins: Iterable[Margin]) -> list[Margin]:
    """Those that are violated, the worst first."""
    return sorted((one for one in margins if one.size < 0), key=lambda one: one.size)


class Constraints:
    """The bounds for one body."""

    def __init__(self, config: Config, body: Body) -> None:
        self.clearance = Clearance(body)
        self._body = body
        self._min_feet_down = config.reward.min_feet_down
        self._leg_m = float(leg_lengths_m(body).mean())
        self.min_lift_m = MIN_LIFT * self._leg_m + config.simulation.roughness_m
        # What the owner's own stance already has less of, a gait need not gain.
        standing_gap_m = self.clearance.smallest(body.stand_rad).distance_m
        self.min_gap_m = float(np.clip(standing_gap_m / 2, 0, MIN_GAP * self._leg_m))
        self._min_belly_m = min(MIN_BELLY_HEIGHT * self._leg_m, self._belly_height_m(body))

    def of_walk(
        self, measures: WalkMeasures, manoeuvre: str, min_supported: float = MIN_SUPPORTED
    ) -> list[Margin]:
        """The margins in a simulated manoeuvre."""
        # A leg that cannot move its foot sideways cannot keep it in one place either.
        may_slip = not self._body.steered.all()
        found = [
            (
                Constraint.SUPPORT,
                2 * (measures.supported - min_supported),
                f"{self._min_feet_down} feet are down on {measures.supported:.0%} of ticks, "
                f"not {min_supported:.0%}",
            ),
            (
                Constraint.TILT,
                (1 - measures.tilt_rad / MAX_TILT_RAD) / 2,
                f"the torso tilts by {measures.tilt_rad:.3f} rad, above {MAX_TILT_RAD}",
            ),
            (
                Constraint.SLIP,
                2 * (MAX_SLIP - measures.slip),
                f"the feet slide for {measures.slip:.0%} of their push, above {MAX_SLIP:.0%}",
            ),
            (
                Constraint.LIFT,
                (measures.lift_m / self.min_lift_m - 1) / 2,
                f"a foot rises by {measures.lift_m:.4f} m, not {self.min_lift_m:.4f}",
            ),
            (
                Constraint.TORQUE,
                1 - measures.torque / MAX_TORQUE,
                f"a servo sustains {measures.torque:.0%} of its stall torque, "
                f"above {MAX_TORQUE:.0%}",
            ),
            (
                Constraint.SERVO_SPEED,
                1 - measures.servo_speed / MAX_SERVO_SPEED,
                f"a servo needs {measures.servo_speed:.0%} of its top speed, "
                f"above {MAX_SERVO_SPEED:.0%}",
            ),
        ]
        return [
            Margin(constraint, size, f"{text}, when {manoeuvre}", manoeuvre)
            for constraint, size, text in found
            if not (may_slip and constraint == Constraint.SLIP)
        ]

    def of_moves(self, gait: Gait, moves: np.ndarray) -> list[Margin]:
        """The margins in the geometry of a gait's `moves[move, 2]`."""
        check = check_moves(gait.actions, gait.body, self.clearance, moves, 2 * self.min_gap_m)
        return self.of_geometry(gait.body, check)

    def of_geometry(self, body: Body, check: MoveCheck) -> list[Margin]:
        """The margins in checked moves, from the stance of `body`."""
        joint = check.to_limits_rad.argmin()
        belly_m = self._belly_height_m(body)
        return [
            Margin(
                Constraint.REACH,
                20 * (REACH_TOLERANCE_M / 2 - check.shortfall_m) / self._leg_m,
                f"leg {check.shortfall_leg} falls {check.shortfall_m:.3f} m short of its path",
            ),
            Margin(
                Constraint.JOINT_LIMITS,
                2 * (check.to_limits_rad[joint] - MIN_TO_LIMIT_RAD),
                f"{body.joint_names[joint]} comes within {MIN_TO_LIMIT_RAD} rad of a limit",
            ),
            Margin(
                Constraint.CLEARANCE,
                5 * (check.gap.distance_m - self.min_gap_m) / self._leg_m,
                f"the gap between {check.gap.parts} is {check.gap.distance_m:.3f} m, "
                f"not {self.min_gap_m:.3f}",
            ),
            Margin(
                Constraint.BELLY,
                5 * (belly_m - self._min_belly_m) / self._leg_m,
                f"the torso is {belly_m:.3f} m above the floor, not {self._min_belly_m:.3f}",
            ),
        ]

    def _belly_height_m(self, body: Body) -> float:
        return float(-body.stand_feet_m[:, 2].mean() - self.clearance.shapes.torso_depth_m)
