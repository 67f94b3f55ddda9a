"""Joint angles and velocities, where the robot measures them rarely or not at all."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import read_ticks
from robomdp.robots.motor import UnloadedMotors
from robomdp.robots.sensors.sensor import LastTick, Sensor
from robomdp.robots.servo import ServoModel


def _unloaded_servos(config: Config, body: Body, count: int) -> ServoModel | UnloadedMotors:
    """Fast steps need the motor's own response. Policies for other actions rest on a plain lag."""
    servos = config.servo.per_joint(body.joint_names)
    standing_rad = np.tile(body.stand_rad, (count, 1))
    if config.steps and UnloadedMotors.is_needed(servos):
        return UnloadedMotors(servos, config.timing.tick_s, standing_rad)
    return ServoModel(servos, config.timing.tick_s, standing_rad)


class CommandedAngles(Sensor):
    """The angles that the servo model gives for the targets."""

    needs = ("targets",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (replace(standard_channels(body)["angles"], source="commanded"),)
        self._stand_rad = body.stand_rad
        self._servos = _unloaded_servos(config, body, count)

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.sensing.angles == "commanded"

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._servos.place(mask, self._stand_rad)
        readings["angles"] = self._servos.angles_rad[mask, None]

    def read(self, readings: Readings) -> None:
        readings["angles"] = self._servos.follow(readings["targets"])


class InterpolatedAngles(Sensor):
    """Between readings, angles follow the servo model plus its linearly interpolated residual."""

    needs = ("targets", "angles")

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (offered["angles"],)
        self._stand_rad = body.stand_rad
        self._ticks_per_reading = config.timing.ticks_per_reading
        self._servos = _unloaded_servos(config, body, count)
        self._last_residual_rad = LastTick(count, len(body.joint_names))

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.sensing.angles == "measured" and config.timing.ticks_per_reading > 1

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._servos.place(mask, self._stand_rad)
        self._last_residual_rad.values[mask] = readings["angles"] - self._stand_rad

    def read(self, readings: Readings) -> None:
        model_rad = self._servos.follow(readings["targets"])
        ticks = model_rad.shape[1]
        read_at = list(read_ticks(ticks, self._ticks_per_reading))
        residuals_rad = readings["angles"][:, read_at] - model_rad[:, read_at]
        residuals_rad = self._last_residual_rad.prepend_to(residuals_rad)
        # Where each tick lies among the readings, the previous step's last one being number 0.
        positions = np.interp(range(ticks), [-1, *read_at], range(len(read_at) + 1))
        before = np.floor(positions).astype(int)
        after = np.ceil(positions).astype(int)
        weights = (positions - before)[:, None]
        readings["angles"] = (
            model_rad + (1 - weights) * residuals_rad[:, before] + weights * residuals_rad[:, after]
        )


class DifferencedVelocities(Sensor):
    """Joint velocities as the change of angle over each tick."""

    needs = ("angles",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (replace(standard_channels(body)["velocities"], source="estimated"),)
        self._tick_s = config.timing.tick_s
        self._last_angles_rad = LastTick(count, len(body.joint_names))

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.sensing.velocities == "estimated"

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._last_angles_rad.values[mask] = readings["angles"]
        readings["velocities"] = np.zeros_like(readings["angles"])

    def read(self, readings: Readings) -> None:
        angles_rad = self._last_angles_rad.prepend_to(readings["angles"])
        readings["velocities"] = np.diff(angles_rad, axis=1) / self._tick_s


class MeanVelocities(Sensor):
    """Each joint's mean velocity over the step."""

    needs = ("angles",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        components = tuple(f"{joint}_mean_velocity" for joint in body.joint_names)
        channel = Channel(
            "mean_velocities",
            "rad/s",
            components,
            "estimated",
            per_tick=False,
            mirror="joint_rates",
        )
        self.channels = (channel,)
        self._step_s = config.timing.step_s
        self._start_rad = np.zeros((count, len(body.joint_names)))

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._start_rad[mask] = readings["angles"][:, -1]

    def read(self, readings: Readings) -> None:
        end_rad = readings["angles"][:, -1].copy()
        readings["mean_velocities"] = (end_rad - self._start_rad) / self._step_s
        self._start_rad = end_rad
