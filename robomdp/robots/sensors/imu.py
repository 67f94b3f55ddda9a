"""The torso's tilt on any real robot, from an IMU on a serial port of its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.config.imu import ImuConfig
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors.sensor import Sensor

if TYPE_CHECKING:
    from robomdp.robots.sensors.bno085 import ImuFeed, ImuSample

MAX_AGE_S = 0.25
_STARTING_S = 2.0


def open_imu(imu: ImuConfig, robot: RobotInfo) -> "ImuFeed":
    from robomdp.robots.sensors.bno085 import ImuFeed  # simulators do without pyserial

    emulated = robot.emulated
    feed = ImuFeed(emulated.imu_port if emulated else imu.port)
    feed.start()
    return feed


def tilt_rad(imu: ImuConfig, up: np.ndarray) -> np.ndarray:
    """The torso's roll and pitch as `[..., 2]`, from the vertical `up[..., 3]` of the IMU."""
    forward, left, upward = np.moveaxis(up @ imu.torso_axes.T, -1, 0)
    return np.stack([np.arctan2(left, upward), np.arctan2(-forward, np.hypot(left, upward))], -1)


def silence_message(feed: "ImuFeed") -> str:
    return (
        f"The {feed.name} sends no frames. Check imu.port and the wiring: the IMU's SDA goes to "
        "the adapter's RX, and P0 is high at power-up."
    )


class Imu(Sensor):
    """Each tick gets the frame that is nearest to its end."""

    unless = ("true_pose",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        assert config.imu
        self.channels = (standard_channels(body)["tilt"],)
        self._imu = config.imu
        self._tick_s = config.timing.tick_s
        self._fall_tilt_rad = config.episode.fall_tilt_rad
        self._samples: list[ImuSample] = []

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.imu is not None

    def open(self, robot: RobotInfo) -> None:
        self._feed = open_imu(self._imu, robot)

    def close(self) -> None:
        self._feed.close()

    def before_reset(self, is_unattended: bool) -> None:
        self._require_frames(_STARTING_S)
        upward = self._imu.torso_axes[2] @ self._samples[-1].frame.up
        inclination_rad = np.arccos(upward.clip(-1, 1))
        if inclination_rad > self._fall_tilt_rad:
            raise RobotError(
                f"The robot is tilted by {np.degrees(inclination_rad):.0f}°, so it does not get "
                "up. Set it upright or, if it is, correct imu.up."
            )

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._fill(readings, ticks=1)

    def read(self, readings: Readings) -> None:
        self._fill(readings, ticks=readings["targets"].shape[1])

    def _fill(self, readings: Readings, ticks: int) -> None:
        ends_s = self._feed.now_s() - self._tick_s * np.arange(ticks)[::-1]
        self._require_frames(patience_s=0)
        times_s = np.array([sample.time_s for sample in self._samples])
        nearest = np.abs(times_s - ends_s[:, None]).argmin(axis=1)
        up = np.array([self._samples[index].frame.up for index in nearest])
        readings["tilt"] = tilt_rad(self._imu, up)[None]

    def _require_frames(self, patience_s: float) -> None:
        feed = self._feed
        give_up_at_s = feed.now_s() + patience_s
        while True:
            self._samples = self._samples[-1:] + feed.take()
            if self._samples and feed.now_s() - self._samples[-1].time_s <= MAX_AGE_S:
                return
            if feed.now_s() >= give_up_at_s:
                raise RobotError(silence_message(feed))
            feed.wait()
