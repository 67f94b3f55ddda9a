"""The BNO085 in UART-RVC mode, after section 1.2.5 of CEVA's BNO08X datasheet (1000-3927)."""

import math
import struct
from typing import NamedTuple

import numpy as np

from robomdp.robots.sensors.feed import Feed
from robomdp.robots.serial_port import open_port

BAUD = 115_200
PERIOD_S = 0.01
_HEADER = b"\xaa\xaa"
# The index, three angles in 0.01°, three accelerations in mg, three reserved bytes, the checksum.
_FRAME = struct.Struct("<2xB6h3xB")
_READ_TIMEOUT_S = 0.05


class RvcFrame(NamedTuple):
    number: int  # counts from 0 to 255, and starts again
    yaw_rad: float
    pitch_rad: float
    roll_rad: float
    acceleration_g: tuple[float, float, float]

    @property
    def up(self) -> np.ndarray:
        """The vertical, in the IMU's frame.

        The datasheet's text has pitch about y and roll about x. Its example frame has them the
        other way round, as its accelerations show, and this follows the example.
        """
        level = math.cos(self.pitch_rad)
        x = -math.sin(self.roll_rad) * level
        return np.array([x, math.sin(self.pitch_rad), math.cos(self.roll_rad) * level])


def take_frames(received: bytearray) -> list[RvcFrame]:
    """Remove the whole frames from `received`, with any text or damaged frame between them."""
    frames = []
    while len(received) >= _FRAME.size:
        number, yaw, pitch, roll, x, y, z, checksum = _FRAME.unpack_from(received)
        total = sum(received[len(_HEADER) : _FRAME.size - 1])
        if not received.startswith(_HEADER) or total % 256 != checksum:
            del received[0]
            continue
        del received[: _FRAME.size]
        yaw_rad, pitch_rad, roll_rad = (math.radians(angle / 100) for angle in (yaw, pitch, roll))
        frames.append(RvcFrame(number, yaw_rad, pitch_rad, roll_rad, (x / 1e3, y / 1e3, z / 1e3)))
    return frames


class ImuSample(NamedTuple):
    time_s: float
    frame: RvcFrame


class ImuFeed(Feed[ImuSample]):
    """It only listens, so it cannot harm another device that is named by mistake."""

    def __init__(self, port: str) -> None:
        super().__init__(f"IMU on {port}")
        self._port = open_port(port, BAUD)
        self._port.timeout = _READ_TIMEOUT_S
        self._received = bytearray()

    def receive(self) -> None:
        waiting = self._port.in_waiting  # type: ignore[attr-defined]
        self._received += self._port.read(max(_FRAME.size, waiting))
        now_s = self.now_s()
        frames = take_frames(self._received)
        for frame in frames:  # USB may deliver several at once
            age_s = (frames[-1].number - frame.number) % 256 * PERIOD_S
            self.add(ImuSample(now_s - age_s, frame))

    def release(self) -> None:
        self._port.close()
