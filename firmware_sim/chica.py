"""A Servo 2040 that runs the Chica firmware, with the faults of its parser."""

from collections import deque

import numpy as np

from firmware_sim.physics import Physics
from robomdp.config import Config
from robomdp.firmware.board import Stream
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import nominal_calibration
from robomdp.robots.hardware.driver import Device, hardware_of
from robomdp.robots.hardware.wiring import Wiring

_SET = 0xD3
_GET = 0xC7
_SERVOS = 18
# Indices in the firmware's table. The servos come first, and then the six switches.
_CURRENT = 24
_VOLTAGE = 25
_RELAY = 26
_LAST_INDEX = 28
_PULSE_RANGE_US = (500, 2500)
_PACKET_BYTES = 64
_TIMED_OUT = -1  # what the firmware gets for a byte that takes over 100 µs, and does not check


class ChicaBoard:
    """With `relay`, the supply is behind one. `trailer` is what some forks add to each reply."""

    def __init__(
        self,
        stream: Stream,
        physics: Physics,
        wiring: Wiring,
        relay: bool = False,
        trailer: bytes = b"",
    ) -> None:
        self._stream = stream
        self._physics = physics
        self._wiring = wiring
        self._has_relay = relay
        self._trailer = trailer
        self.stored_us = np.zeros(_SERVOS, int)
        self._running = np.zeros(_SERVOS, bool)
        self.enabled = self.crashed = False
        self._load()

    def poll(self) -> None:
        """Parse the bytes that have arrived. Any byte that is still missing times out."""
        data = deque(self._stream.read())
        size = len(data)
        replies = b""
        while data and not self.crashed:
            command = data.popleft()
            if command < 0x80:
                continue
            room = _PACKET_BYTES - 1 - (size - len(data) - 1) % _PACKET_BYTES
            first, count = (data.popleft() if data else _TIMED_OUT for _ in range(2))
            if command not in (_SET, _GET):
                continue
            if _TIMED_OUT in (first, count) or (count and first + count > _LAST_INDEX + 1):
                self.crashed = True  # it overruns an array. The pulses go on
            elif command == _GET:
                replies += bytes([_GET, first, count]) + self._get(first, count) + self._trailer
            else:
                # The next USB packet may come too late, and here it always does.
                parts = [
                    data.popleft() if data and n < room - 2 else 0x7F for n in range(2 * count)
                ]
                for index, (low, high) in enumerate(zip(parts[::2], parts[1::2], strict=True)):
                    self._set(first + index, low & 0x7F | (high & 0x7F) << 7)
        if replies:
            self._stream.write(replies)

    def _set(self, index: int, value: int) -> None:
        if index < _SERVOS:
            self._running[index] = value > 0
            if value:
                self.stored_us[index] = min(max(value, _PULSE_RANGE_US[0]), _PULSE_RANGE_US[1])
        elif index == _RELAY:
            self.enabled = self._running[:] = value > 0
            if value:
                self.stored_us[self.stored_us == 0] = sum(_PULSE_RANGE_US) // 2
        self._load()

    def _load(self) -> None:
        outputs = np.array(self._wiring.channels) - 1
        self.pulses_us = self.stored_us * self._running * self.enabled
        self._physics.goals_rad = self._wiring.angles_rad(self.pulses_us[outputs])
        self._physics.powered = self.pulses_us[outputs] > 0

    def _get(self, first: int, count: int) -> bytes:
        physics = self._physics
        values = np.zeros(_VOLTAGE + 1, int)
        values[:_SERVOS] = self.stored_us
        feet = physics.feet_down[: _CURRENT - _SERVOS]
        values[_SERVOS : _SERVOS + len(feet)] = 1024 * feet
        values[_CURRENT] = 512 + round(
            min(physics.current_a, 15.8) / 0.0814
        )  # the ADC's full scale
        if self.enabled or not self._has_relay:
            values[_VOLTAGE] = round(310.3 * min(physics.voltage_v, 11.76))
        asked = values[first : first + count].tolist()
        return bytes(part for value in asked for part in (value % 128, value // 128))


def nominal_wiring(config: Config, body: Body) -> Wiring:
    device = Device("the board", "virtual", tuple(range(1, _SERVOS + 1)), _PULSE_RANGE_US, 6, False)
    calibration = nominal_calibration(body, device, hardware_of(config).counts_per_rad)
    return Wiring(calibration, body, device, feet=False)


def boot(stream: Stream, physics: Physics, config: Config, body: Body) -> ChicaBoard:
    return ChicaBoard(stream, physics, nominal_wiring(config, body), relay=True)  # as shipped
