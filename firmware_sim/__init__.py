"""Virtual USB devices with physics behind them."""

from firmware_sim.faults import FAULTS
from firmware_sim.virtual import VirtualDevice, VirtualRobot, open_virtual

__all__ = ["FAULTS", "VirtualDevice", "VirtualRobot", "open_virtual"]
