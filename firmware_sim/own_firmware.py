"""A Servo 2040 that runs robomdp's own firmware core."""

import time

import numpy as np

from firmware_sim.rig import Rig
from robomdp.config import Config
from robomdp.firmware.board import Board, Stream
from robomdp.firmware.core import Firmware
from robomdp.robots.body import Body
from robomdp.robots.hardware import hardware_of
from robomdp.robots.hardware.calibration import Wiring, nominal_calibration
from robomdp.robots.hardware.driver import Device


class VirtualBoard(Board):
    """It has an IMU and joint feedback only if the config says that they are measured."""

    name, serial = "virtual Servo 2040", "virtual"

    def __init__(self, rig: Rig, config: Config, body: Body) -> None:
        self._rig, self._sensing = rig, config.sensing
        self.channels, self.switches = len(body.joint_names), len(body.leg_names)
        labels = tuple(range(1, self.channels + 1))
        device = Device(self.name, self.serial, labels, self.pulse_range_us, self.switches, True)
        calibration = nominal_calibration(body, device, hardware_of(config).counts_per_rad)
        self._wiring = Wiring(calibration, body, device, feet=True)

    def drive(self, pulses_us: list[int]) -> None:
        pulses = np.array(pulses_us)
        self._rig.goals_rad, self._rig.powered = self._wiring.angles_rad(pulses), pulses > 0

    def read_switches(self) -> int:
        return sum(down << foot for foot, down in enumerate(self._rig.feet_down.tolist()))

    def read_power(self) -> list[int]:
        return [min(round(1000 * x), 0x7FFF) for x in (self._rig.voltage_v, self._rig.current_a)]

    def read_tilt(self) -> list[int]:
        has_imu = self._sensing.orientation == "measured"
        return [round(1000 * angle) for angle in self._rig.tilt_rad] if has_imu else []

    def read_positions(self) -> list[int]:
        has_feedback = self._sensing.angles == "measured"
        return list(self._wiring.goals(self._rig.angles_rad).values()) if has_feedback else []


def boot(stream: Stream, rig: Rig, config: Config, body: Body) -> Firmware:
    return Firmware(lambda: int(1000 * time.monotonic()), stream, VirtualBoard(rig, config, body))
