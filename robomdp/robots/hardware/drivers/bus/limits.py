"""The supply and the acceleration that a bus's servos allow."""

import math
from collections.abc import Mapping

from robomdp.config import Config
from robomdp.robots.hardware.drivers.bus.discovery import ServoSettings, format_ids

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
