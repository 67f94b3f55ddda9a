"""The `Robot` on a serial port, as the program sees it. Its controller runs in a device process."""

from functools import partial

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import ActionError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.controller import LinkCounts, RobotController
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.process.parent import DeviceProcess
from robomdp.robots.hardware.process.safety import Event
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sim.simulator import SETTLING_S

_LEG_POWER_UP_S = 0.1  # between legs, so that their inrush currents do not add up


def open_hardware(port: str, config: Config, body: Body) -> "HardwareRobot":
    """Connect to the robot on a serial port. Nothing moves until it is reset."""
    hardware_of(config)  # refuse a config for simulators before starting a process
    return HardwareRobot(DeviceProcess(partial(RobotController.open, port, config, body)))


class HardwareRobot:
    def __init__(self, process: DeviceProcess) -> None:
        self.process = process
        self.info: RobotInfo = process.info

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Readings:
        event = Event.NEXT_EPISODE if unless_stopped else Event.RESET
        return self.process.call(event, "stand_up", _LEG_POWER_UP_S, SETTLING_S)

    def move(self, targets_rad: np.ndarray) -> Readings:
        if not np.isfinite(targets_rad).all():
            raise ActionError("A joint target is not finite. Give angles in rad.")
        return self.process.call(Event.STEP, "walk", targets_rad[0])

    def release_leg(self, leg: int) -> None:
        self.process.call(Event.STEP, "release_leg", leg)

    def stop(self) -> None:
        """Returns once the body is down and the servos are released."""
        self.process.stop()

    def close(self) -> None:
        self.process.close()

    def link_counts(self) -> LinkCounts:
        return self.process.call(None, "link_counts")
