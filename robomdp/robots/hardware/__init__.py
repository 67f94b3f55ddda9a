"""Real robots on a serial port. All that is particular to one kind of board is in its driver."""

from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.robot import HardwareRobot, open_hardware

__all__ = ["HardwareRobot", "hardware_of", "open_hardware"]
