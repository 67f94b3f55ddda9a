"""Converting between joint angles and servo counts, by a checked calibration."""

from collections.abc import Mapping

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import (
    Calibration,
    calibration_path,
    load_calibration,
    nominal_calibration,
)
from robomdp.robots.hardware.driver import Device, Reading, ServoRange, hardware_of
from robomdp.robots.hardware.link import Link

_REMEDY = "Run `robomdp robot calibrate`"


class Wiring:
    """Converts between joints and servo channels. It refuses an incomplete or bad calibration."""

    def __init__(self, calibration: Calibration, body: Body, device: Device, feet: bool) -> None:
        missing = [name for name in body.joint_names if name not in calibration.joints]
        missing += [f"foot {leg}" for leg in body.leg_names if feet and leg not in calibration.feet]
        if missing:
            others = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise ConfigError(f"This robot is not calibrated ({missing[0]}{others}). {_REMEDY}.")
        joints = [calibration.joints[name] for name in body.joint_names]
        self._names = body.joint_names
        self._feet = [calibration.feet[leg] for leg in body.leg_names] if feet else []
        self.channels = [joint.channel for joint in joints]
        self._zeros = np.array([joint.zero for joint in joints])
        self._scales = np.array([joint.counts_per_rad for joint in joints])
        self._signs = np.sign(self._scales)
        lower, upper = np.array([joint.limits_rad for joint in joints]).T
        self.lower_rad = body.clamp(lower)
        self.upper_rad = body.clamp(upper)
        self._check(body, device)

    def clamp(self, angles_rad: np.ndarray) -> np.ndarray:
        return angles_rad.clip(self.lower_rad, self.upper_rad)

    def goals(self, angles_rad: np.ndarray) -> dict[int, int]:
        counts = np.rint(self._zeros + self._scales * angles_rad).astype(int)
        return dict(zip(self.channels, counts.tolist(), strict=True))

    def angles_rad(self, counts: np.ndarray) -> np.ndarray:
        return (counts - self._zeros) / self._scales

    def ranges(self, rest_rad: np.ndarray) -> dict[int, ServoRange]:
        """The counts between which each servo channel may move, and where it rests."""
        at_lower = self.goals(self.lower_rad)
        at_upper = self.goals(self.upper_rad)
        at_rest = self.goals(rest_rad)
        ranges = {}
        for name, channel in zip(self._names, self.channels, strict=True):
            low, high = sorted((at_lower[channel], at_upper[channel]))
            ranges[channel] = ServoRange(name, low, high, at_rest[channel])
        return ranges

    def measured(self, reading: Reading) -> dict[str, np.ndarray]:
        """A full reading in the body's order and units, by the names of `standard_channels`."""
        values = self.supply_and_load(reading)
        if reading.positions is not None:
            values["angles"] = self.angles_rad(self._by_joint(reading.positions))
        if reading.velocities is not None:
            values["velocities"] = self._by_joint(reading.velocities) / self._scales
        if reading.errors is not None:
            values["servo_errors"] = np.array([each in reading.errors for each in self.channels])
        if self._feet:
            values["contacts"] = np.array(
                [reading.switches[foot.switch - 1] == foot.high_when_down for foot in self._feet]
            )
        if reading.tilt_rad is not None:
            values["tilt"] = np.array(reading.tilt_rad)
        return values

    def supply_and_load(self, reading: Reading) -> dict[str, np.ndarray]:
        """The part of `measured` that any reading may hold. A load that is missing is NaN."""
        values = {}
        if reading.voltage_v is not None:
            values["voltage"] = np.array([reading.voltage_v])
        if reading.current_a is not None:
            values["current"] = np.array([reading.current_a])
        if reading.loads is not None:
            loads = [reading.loads.get(channel, np.nan) for channel in self.channels]
            values["load"] = self._signs * loads
        return values

    def _by_joint(self, by_channel: Mapping[int, float]) -> np.ndarray:
        return np.array([by_channel[channel] for channel in self.channels])

    def _check(self, body: Body, device: Device) -> None:
        low, high = device.count_range
        ends = np.rint(self._zeros + self._scales * [self.lower_rad, self.upper_rad]).T
        for joint, (name, channel) in enumerate(zip(self._names, self.channels, strict=True)):
            if channel not in device.channels:
                problem = f"is on channel {channel}, which {device.name} lacks"
            elif self.channels.count(channel) > 1:
                problem = f"shares channel {channel} with another joint"
            elif not self.lower_rad[joint] <= body.stand_rad[joint] <= self.upper_rad[joint]:
                problem = f"has limits that keep it from standing at {body.stand_rad[joint]:g} rad"
            elif not low <= min(ends[joint]) < max(ends[joint]) <= high:
                problem = (
                    f"runs from count {ends[joint, 0]:g} to {ends[joint, 1]:g}, where its servo "
                    f"runs from {low} to {high}: the horn may need turning"
                )
            else:
                continue
            raise ConfigError(
                f"In the calibration, {name} {problem}. {_REMEDY} with --redo {name}."
            )
        switches = [foot.switch for foot in self._feet]
        for leg, switch in zip(body.leg_names, switches, strict=False):
            if switch > device.switches or switches.count(switch) > 1:
                raise ConfigError(
                    f"In the calibration, foot {leg} has switch {switch}, which another foot "
                    f"has too, or the device lacks. {_REMEDY} with --redo {leg}."
                )


def find_wiring(link: Link, device: Device, config: Config, body: Body) -> Wiring:
    hardware = hardware_of(config)
    feet = config.sensing.contacts == "measured"
    require_enough_channels(device, body, feet)
    if link.virtual:
        calibration = nominal_calibration(body, device, hardware.counts_per_rad)
    else:
        calibration = load_calibration(calibration_path(hardware, device), device)
    return Wiring(calibration, body, device, feet)


def require_enough_channels(device: Device, body: Body, feet: bool) -> None:
    if len(device.channels) < len(body.joint_names):
        raise ConfigError(
            f"The body has {len(body.joint_names)} joints, and {device.name} has "
            f"{len(device.channels)} servos. Use the config of this robot."
        )
    if feet and device.switches < len(body.leg_names):
        raise ConfigError(
            f"The body has {len(body.leg_names)} feet, and {device.name} reads "
            f'{device.switches} switches. Set sensing.contacts = "estimated".'
        )
