"""A BNO085 in UART-RVC mode, mounted as the config says, on a port of its own."""

import struct

import numpy as np

from firmware_sim.ports import LoopbackPort, PtyPort
from robomdp.config.imu import ImuConfig

_PERIOD_S = 0.01
_MAX_BACKLOG = 20  # frames that are made up for, if this process was held up
_BANNER = b"%Hillcrest Labs 10003608\r\n%SW Ver 3.2.7\r\n"


def rvc_frame(number: int, yaw_rad: float, up: np.ndarray) -> bytes:
    """The frame of an IMU at rest, in whose axes the vertical is `up`."""
    x, y, z = up
    angles_rad = np.array([yaw_rad, np.arcsin(np.clip(y, -1, 1)), np.arctan2(-x, z)])
    values = np.rint(np.r_[100 * np.degrees(angles_rad), 1000 * up]).astype(int)
    payload = struct.pack("<B6h3x", number % 256, *values)
    return b"\xaa\xaa" + payload + bytes([sum(payload) % 256])


class EmulatedImu:
    def __init__(self, imu: ImuConfig, pty: bool) -> None:
        self.port = PtyPort() if pty else LoopbackPort()
        self._torso_axes = imu.torso_axes
        self._sent = -1  # the number of the latest frame
        self.port.write(_BANNER)

    def poll(self, now_s: float, tilt_rad: np.ndarray, yaw_rad: float) -> None:
        number = int(now_s / _PERIOD_S)
        if number == self._sent:
            return
        due = range(max(self._sent + 1, number - _MAX_BACKLOG), number + 1)
        self._sent = number
        roll_rad, pitch_rad = tilt_rad
        level = np.cos(pitch_rad)
        up = np.array([-np.sin(pitch_rad), np.sin(roll_rad) * level, np.cos(roll_rad) * level])
        self.port.read(0)  # a socket accepts its caller here
        self.port.write(b"".join(rvc_frame(each, yaw_rad, up @ self._torso_axes) for each in due))
