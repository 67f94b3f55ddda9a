"""What a whole step shows of each leg's health. With fault gaits, the state holds these."""

from collections.abc import Mapping

import numpy as np

from robomdp.channels import Channel, Readings, Source
from robomdp.config import Config
from robomdp.robots.body.bounding_shapes import leg_lengths_m
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sensors.sensor import Sensor

_STILL_RAD = 0.1  # added to both travels, so that a leg that is rightly still has a ratio of 1
_LARGEST_RATIO = 10.0


def _by_leg(name: str, unit: str, source: Source, body: Body, low: float, high: float) -> Channel:
    legs = body.leg_names
    components = tuple(f"{leg}_{name}" for leg in legs)
    bounds = ((low, high),) * len(legs)
    return Channel(name, unit, components, source, per_tick=False, mirror="feet", bounds=bounds)


def _has_fault_gaits(config: Config) -> bool:
    return bool(config.steps and config.steps.fault_gaits)


class ContactShares(Sensor):
    """The share of the step's ticks for which each foot switch was closed."""

    needs = ("contacts",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (_by_leg("contact_share", "fraction", "measured", body, 0, 1),)

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return _has_fault_gaits(config) and config.sensing.contacts == "measured"

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self.read(readings)

    def read(self, readings: Readings) -> None:
        readings["contact_share"] = readings["contacts"].mean(axis=1)


class LegFollowing(Sensor):
    """How well each leg followed its targets.

    "travel_ratio" is the range of its angles over that of its targets. "sag" is its foot's mean
    height above the target, in lengths of the leg.
    """

    needs = ("targets", "angles")

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (
            _by_leg("travel_ratio", "fraction", "estimated", body, 0, _LARGEST_RATIO),
            _by_leg("sag", "fraction", "estimated", body, -2, 2),
        )
        self._body = body
        self._lengths_m = leg_lengths_m(body)

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return _has_fault_gaits(config) and config.sensing.angles == "measured"

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        readings["sag"] = np.zeros((len(readings["angles"]), len(self._lengths_m)))
        readings["travel_ratio"] = readings["sag"] + 1

    def read(self, readings: Readings) -> None:
        both_rad = np.stack([readings["angles"], readings["targets"]])
        ranges_rad = np.ptp(both_rad, axis=2)
        moved_rad, asked_rad = np.add.reduceat(ranges_rad, self._body.first_joints, axis=2)
        readings["travel_ratio"] = (moved_rad + _STILL_RAD) / (asked_rad + _STILL_RAD)
        height_m, target_m = self._body.feet(both_rad)[..., 2].mean(axis=2)
        readings["sag"] = (height_m - target_m) / self._lengths_m


class ErrorReports(Sensor):
    """Whether a servo of each leg reported an error of its own. Only bus servos ever do."""

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (_by_leg("error_report", "flag", "measured", body, 0, 1),)
        self._first_joints = body.first_joints

    is_wanted = staticmethod(_has_fault_gaits)

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self.read(readings)

    def read(self, readings: Readings) -> None:
        by_joint = readings.get("servo_errors", np.zeros_like(readings["angles"])) > 0
        by_leg = np.logical_or.reduceat(by_joint.any(axis=1), self._first_joints, axis=1)
        readings["error_report"] = by_leg.astype(float)
