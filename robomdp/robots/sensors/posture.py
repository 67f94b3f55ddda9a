"""Which feet are down, and how level the torso is."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.sensors.sensor import Sensor

_CONTACT_BAND = 0.04  # as a share of the standing height
_STEP_CONTACT_BAND = 0.4  # as a share of the lift. In quick steps, planted legs sag unequally


def contact_band_m(body: Body) -> float:
    """With no foot switches, a foot counts as down if it is this close to the lowest one."""
    return _CONTACT_BAND * float(np.abs(body.stand_feet_m[:, 2]).mean())


def clearances_m(feet_m: np.ndarray) -> np.ndarray:
    """How far each foot of `feet_m[..., foot, 3]` is above the lowest."""
    return feet_m[..., 2] - feet_m[..., 2].min(axis=-1, keepdims=True)


class EstimatedContacts(Sensor):
    """The lowest feet count as down."""

    needs = ("angles",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (replace(standard_channels(body)["contacts"], source="estimated"),)
        self._body = body
        lift_m = config.steps.lift_m if config.steps else 0
        self._band_m = max(contact_band_m(body), _STEP_CONTACT_BAND * lift_m)

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.sensing.contacts in ("estimated", "load")

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self.read(readings)

    def read(self, readings: Readings) -> None:
        readings["contacts"] = clearances_m(self._body.feet(readings["angles"])) < self._band_m


class Support(Sensor):
    """Whether at least `reward.min_feet_down` feet are down."""

    needs = ("contacts",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (Channel("supported", "flag", ("supported",), "estimated", dtype="bool"),)
        self._min_feet_down = config.reward.min_feet_down
        self._ones = np.ones((len(body.leg_names), 1))

    def read(self, readings: Readings) -> None:
        feet_down = readings["contacts"] @ self._ones  # a sum, but quicker
        readings["supported"] = feet_down >= self._min_feet_down


class Inclination(Sensor):
    """The angle between the torso's up axis and the vertical."""

    needs = ("tilt",)

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (Channel("inclination", "rad", ("inclination",), "estimated"),)

    def read(self, readings: Readings) -> None:
        cosines = np.cos(readings["tilt"])
        readings["inclination"] = np.arccos(cosines[..., :1] * cosines[..., 1:])
