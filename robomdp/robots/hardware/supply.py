"""The check of the servos' supply."""

from robomdp.config.hardware import HardwareConfig
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Reading


def require_supply(reading: Reading, hardware: HardwareConfig, share: float = 1) -> None:
    """Refuse a supply below this share of the cut-off, with advice that harms no servo."""
    cut_off_v, highest_v = reading.voltage_limits_v or (hardware.min_voltage_v, None)
    if reading.voltage_v is not None and reading.voltage_v < share * cut_off_v:
        highest = f"{highest_v:g} V" if highest_v else "they are rated for"
        raise RobotError(
            f"The servos' supply is at {reading.voltage_v:.1f} V, below the cut-off of "
            f"{cut_off_v:g} V. Switch it on or charge the battery, but give them no more than "
            f"{highest}. If the supply is meant to be this low, lower hardware.min_voltage_v."
        )
