"""Servos that share one serial line. One driver serves all families, each described by a table."""

from functools import partial

from robomdp.robots.hardware.drivers.bus.driver import BusDriver
from robomdp.robots.hardware.drivers.bus.families import DYNAMIXEL_AX, DYNAMIXEL_X, FEETECH

feetech = partial(BusDriver, FEETECH)
dynamixel_ax = partial(BusDriver, DYNAMIXEL_AX)
dynamixel_x = partial(BusDriver, DYNAMIXEL_X)

__all__ = ["BusDriver", "dynamixel_ax", "dynamixel_x", "feetech"]
