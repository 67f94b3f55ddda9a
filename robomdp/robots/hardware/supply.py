"""The check of the servos' supply."""

from robomdp.config.hardware import Hardware
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Reading


def require_supply(reading: Reading, hardware: Hardware, share: float = 1) -> None:
    if reading.voltage_v is not None and reading.voltage_v < share * hardware.min_voltage_v:
        raise RobotError(
            f"The servos' supply is at {reading.voltage_v:.1f} V, and hardware.min_voltage_v is "
            f"{hardware.min_voltage_v:g}. Switch it on, or charge the battery."
        )
