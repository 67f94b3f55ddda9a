"""The supply, the positions and the acceleration that a bus's servos allow."""

import math
from collections.abc import Mapping

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import ServoRange
from robomdp.robots.hardware.drivers.bus.discovery import ServoSettings, format_ids

NEAR_RAD = 0.05  # a jump of this size is harmless
_MAX_OUTSIDE_RAD = 0.5  # if a joint is further outside its limits, the calibration is wrong
_ENOUGH_RAD_S2 = 38  # with this limit, the bundled gaits walk as they do with none


def supply_limits_v(
    servos: Mapping[int, ServoSettings], min_voltage_v: float
) -> tuple[float, float]:
    """The cut-off, and the highest voltage that is safe for every servo.

    If the servos would refuse the config's cut-off as too high, it was meant for another model.
    Their own model's cut-off is used then.
    """
    if any(min_voltage_v >= servo.voltage_range_v[1] for servo in servos.values()):
        min_voltage_v = min(servo.model.cut_off_v for servo in servos.values())
    return min_voltage_v, min(servo.max_voltage_v for servo in servos.values())


def allowed_counts(
    name: str,
    own: ServoSettings,
    servo_range: ServoRange,
    position: int,
    top_count: int,
    counts_per_rad: float,
) -> tuple[int, int]:
    """The calibrated range, widened to the joint's position so that it need not jump into it.

    This refuses a joint that cannot safely be powered where it is.
    """
    outside_rad = max(servo_range.low - position, position - servo_range.high) / counts_per_rad
    outside_own_rad = max(own.low - position, position - own.high) / counts_per_rad
    if servo_range.low < own.low or servo_range.high > own.high:
        raise RobotError(
            f"{name} is calibrated from count {servo_range.low} to {servo_range.high}, and its "
            f"servo is set to stay within {own.low} to {own.high}. Calibrate it again."
        )
    if not 0 <= position <= top_count:
        raise RobotError(
            f"{name} reads {position}, so it has counted past one turn and would unwind it. "
            "Move it within its limits, and switch the servos off and on."
        )
    if outside_rad > _MAX_OUTSIDE_RAD:
        raise RobotError(
            f"{name} is {math.degrees(outside_rad):.0f}° outside its limits. Move it back by "
            "hand. If it is not, this calibration is another robot's, or the horn has slipped."
        )
    if outside_own_rad > NEAR_RAD or position not in own.turn:
        raise RobotError(
            f"{name} is at count {position}, and its servo would jump to within {own.low} to "
            f"{own.high}. Move it toward the middle of its range by hand."
        )
    low = max(own.low, min(servo_range.low, position))
    high = min(own.high, max(servo_range.high, position))
    return low, high


def needed_acceleration_rad_s2(config: Config) -> float:
    return min(config.servo.max_acceleration_rad_s2 or math.inf, _ENOUGH_RAD_S2)


def slow_to_accelerate(servos: Mapping[int, ServoSettings], config: Config) -> list[int]:
    """The servos whose acceleration limit is below what the config counts on."""
    needed_rad_s2 = needed_acceleration_rad_s2(config)
    return [
        id_
        for id_, servo in servos.items()
        if round(servo.max_acceleration_rad_s2, 1) < needed_rad_s2
    ]


def explain_slow_acceleration(servos: Mapping[int, ServoSettings], ids: list[int]) -> str:
    lowest_rad_s2 = min(servos[id_].max_acceleration_rad_s2 for id_ in ids)
    return (
        f"The acceleration limit of ID {format_ids(ids)} is {lowest_rad_s2:.1f} rad/s², so the "
        "legs would lag behind the gait."
    )
