"""Servos that share one serial line. A family is a record, and the logic is common to all."""

from functools import partial

from robomdp.robots.hardware.drivers.bus.driver import BusDriver
from robomdp.robots.hardware.drivers.bus.families import DYNAMIXEL_AX, DYNAMIXEL_X, FEETECH

feetech = partial(BusDriver, FEETECH)
dynamixel_ax = partial(BusDriver, DYNAMIXEL_AX)
dynamixel_x = partial(BusDriver, DYNAMIXEL_X)

__all__ = ["BusDriver", "dynamixel_ax", "dynamixel_x", "feetech"]
