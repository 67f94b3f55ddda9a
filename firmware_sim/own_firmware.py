"""A Servo 2040 that runs robomdp's own firmware core."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from firmware_sim.cable import Cable
from firmware_sim.physics import Physics
from robomdp.config import Config
from robomdp.firmware import codec
from robomdp.firmware.board import Board, Stream
from robomdp.firmware.core import Firmware
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import nominal_calibration
from robomdp.robots.hardware.driver import Device, hardware_of
from robomdp.robots.hardware.wiring import Wiring

_RELAY_CLOSING_S = 0.01  # the rated operate time of common 5 V relays


@dataclass(frozen=True)
class RequestTimes:
    """From a request's arrival to its reply."""

    move_s: float
    dry_run_s: float  # a move with every pulse at 0
    arm_s: float
    other_s: float
    repeat_s: float

    def of(self, kind: int, payload: bytes) -> float:
        if kind == codec.MOVE:
            return self.move_s if any(payload) else self.dry_run_s
        return self.arm_s if kind == codec.ARM else self.other_s


# The medians on an emulated RP2040. See docs/performance.md.
RP2040 = RequestTimes(
    move_s=0.0057, dry_run_s=0.0039, arm_s=0.0093, other_s=0.0028, repeat_s=0.0022
)


class TimedStream(Stream):
    """Holds each reply back for as long as the chip would work, on one request after another."""

    def __init__(self, cable: Cable, times: RequestTimes = RP2040) -> None:
        self._cable = cable
        self._times = times
        self._decoder = codec.Decoder()
        self._last_request: object = None
        self._busy_until_s = 0.0
        self._replies_due_s: deque[float] = deque()

    def read(self) -> bytes:
        data = self._cable.read()
        self._replies_due_s.clear()  # of requests that the firmware ignored
        for request in self._decoder.feed(data):
            _, kind, _, payload = request
            is_repeat = request == self._last_request
            work_s = self._times.repeat_s if is_repeat else self._times.of(kind, payload)
            self._last_request = request
            self._busy_until_s = max(self._busy_until_s, self._cable.now_s()) + work_s
            self._replies_due_s.append(self._busy_until_s)
        return data

    def write(self, data: bytes) -> None:
        self._cable.write_at(data, self._replies_due_s.popleft())


class VirtualBoard(Board):
    """It has an IMU and joint feedback only if the config says that they are measured.

    Its supply goes through a normally open relay, as on MakeYourPet's hexapod.
    """

    name = "virtual Servo 2040"
    serial = "virtual"

    def __init__(
        self, physics: Physics, config: Config, body: Body, now_s: Callable[[], float]
    ) -> None:
        self._physics = physics
        self._sensing = config.sensing
        self._now_s = now_s
        self._relay_closed_at_s = math.inf
        self.channels = len(body.joint_names)
        self.switches = len(body.leg_names)
        labels = tuple(range(1, self.channels + 1))
        device = Device(self.name, self.serial, labels, self.pulse_range_us, self.switches, True)
        calibration = nominal_calibration(body, device, hardware_of(config).counts_per_rad)
        self._wiring = Wiring(calibration, body, device, feet=True)

    def drive(self, pulses_us: list[int]) -> None:
        pulses = np.array(pulses_us)
        self._physics.goals_rad = self._wiring.angles_rad(pulses)
        self._physics.powered = (pulses > 0) & (self._relay_closed_at_s < math.inf)

    def switch_supply(self, on: bool) -> None:
        closes_at_s = min(self._relay_closed_at_s, self._now_s() + _RELAY_CLOSING_S)
        self._relay_closed_at_s = closes_at_s if on else math.inf

    def read_switches(self) -> int:
        return sum(down << foot for foot, down in enumerate(self._physics.feet_down.tolist()))

    def read_power(self) -> list[int]:
        if self._now_s() < self._relay_closed_at_s:
            return [0, 0]
        return [
            min(round(1000 * x), 0x7FFF) for x in (self._physics.voltage_v, self._physics.current_a)
        ]

    def read_tilt(self) -> list[int]:
        has_imu = self._sensing.orientation == "measured"
        return [round(1000 * angle) for angle in self._physics.tilt_rad] if has_imu else []

    def read_positions(self) -> list[int]:
        has_feedback = self._sensing.angles == "measured"
        return list(self._wiring.goals(self._physics.angles_rad).values()) if has_feedback else []


def boot(cable: Cable, physics: Physics, config: Config, body: Body) -> Firmware:
    board = VirtualBoard(physics, config, body, cable.now_s)
    return Firmware(lambda: int(1000 * cable.now_s()), TimedStream(cable), board)
