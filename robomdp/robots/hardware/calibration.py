"""How one robot's joints and feet are wired, and the file that says so."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, StrictBool, StrictInt, ValidationError

from robomdp.config import Config
from robomdp.config.hardware import HardwareConfig
from robomdp.config.loading import explain
from robomdp.config.section import ConfigSection, Count, Number
from robomdp.errors import ConfigError, FileError
from robomdp.files import atomic_write, require_readable_version
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import Device, Reading, Span, hardware_of
from robomdp.robots.hardware.link import VIRTUAL_SERIAL, Link

VERSION = 1
_REMEDY = "Run `robomdp robot calibrate`"
_Bounded = Annotated[Number, Field(ge=-1e9, le=1e9)]  # so that no count overflows


class JointWiring(ConfigSection):
    channel: Annotated[StrictInt, Field(ge=0)]
    zero: _Bounded  # the count at an angle of zero
    counts_per_rad: _Bounded  # negative if the servo turns the other way
    limits_rad: tuple[Number, Number]


class FootWiring(ConfigSection):
    switch: Count
    high_when_down: StrictBool


class Calibration(ConfigSection):
    """It may be partial: `Wiring` checks that it is whole."""

    version: int
    serial: str
    joints: dict[str, JointWiring] = Field(default_factory=dict)
    feet: dict[str, FootWiring] = Field(default_factory=dict)

    def save(self, path: Path) -> None:
        lines = [f"version = {VERSION}", f"serial = {_toml(self.serial)}"]
        for name, table in self.model_dump(include={"joints", "feet"}).items():
            lines += ["", f"[{name}]"]
            for key, entry in table.items():
                pairs = ", ".join(f"{field} = {_toml(value)}" for field, value in entry.items())
                lines.append(f"{_toml(key)} = {{ {pairs} }}")
        with atomic_write(path) as draft:
            draft.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def calibration_path(hardware: HardwareConfig, device: Device) -> Path:
    if hardware.calibration and device.serial.startswith(VIRTUAL_SERIAL):  # practice stays apart
        return hardware.calibration.with_suffix(".virtual.toml")
    name = re.sub(r"[^\w-]", "_", f"{hardware.driver}-{device.serial}")
    return hardware.calibration or Path.home() / ".robomdp" / "calibrations" / f"{name}.toml"


def load_calibration(path: Path, device: Device) -> Calibration:
    """What has been calibrated so far, which is nothing if there is no file."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return Calibration(version=VERSION, serial=device.serial)
    except (OSError, ValueError, RecursionError) as error:
        raise FileError(f"{path} cannot be read as TOML in UTF-8: {error}. Mend it.") from error
    require_readable_version(path, table.get("version", VERSION), VERSION)
    try:
        calibration = Calibration.model_validate(table)
    except ValidationError as error:
        raise FileError(f"{path}: {explain(error)}") from None
    if calibration.serial != device.serial:
        raise ConfigError(
            f"{path} calibrates board {calibration.serial}, and this is board {device.serial}. "
            "Name another file in hardware.calibration or, if only the board was replaced, "
            "change `serial` in it."
        )
    return calibration


def nominal_calibration(body: Body, device: Device, counts_per_rad: float) -> Calibration:
    """How a virtual robot is wired: in order, with each servo centred on its standing angle."""
    low, high = device.count_range
    reach_rad = (high - low) / 2 / counts_per_rad
    joints = {
        name: JointWiring(
            channel=channel,
            zero=(low + high) / 2 - stand * counts_per_rad,
            counts_per_rad=counts_per_rad,
            limits_rad=(stand - reach_rad, stand + reach_rad),
        )
        for name, channel, stand in zip(
            body.joint_names, device.channels, body.stand_rad.tolist(), strict=False
        )
    }
    feet = {
        leg: FootWiring(switch=switch, high_when_down=True)
        for switch, leg in enumerate(body.leg_names[: device.switches], 1)
    }
    return Calibration(version=VERSION, serial=device.serial, joints=joints, feet=feet)


class Wiring:
    """Converts between joints and channels, from a calibration that is whole and sound."""

    def __init__(self, calibration: Calibration, body: Body, device: Device, feet: bool) -> None:
        missing = [name for name in body.joint_names if name not in calibration.joints]
        missing += [f"foot {leg}" for leg in body.leg_names if feet and leg not in calibration.feet]
        if missing:
            others = f" and {len(missing) - 1} more" if missing[1:] else ""
            raise ConfigError(f"This robot is not calibrated ({missing[0]}{others}). {_REMEDY}.")
        joints = [calibration.joints[name] for name in body.joint_names]
        self._names = body.joint_names
        self._feet = [calibration.feet[leg] for leg in body.leg_names] if feet else []
        self.channels = [joint.channel for joint in joints]
        self._zeros = np.array([joint.zero for joint in joints])
        self._scales = np.array([joint.counts_per_rad for joint in joints])
        lower, upper = np.array([joint.limits_rad for joint in joints]).T
        self.lower_rad, self.upper_rad = body.clamp(lower), body.clamp(upper)
        self._check(body, device)

    def clamp(self, angles_rad: np.ndarray) -> np.ndarray:
        return angles_rad.clip(self.lower_rad, self.upper_rad)

    def goals(self, angles_rad: np.ndarray) -> dict[int, int]:
        counts = np.rint(self._zeros + self._scales * angles_rad).astype(int)
        return dict(zip(self.channels, counts.tolist(), strict=True))

    def angles_rad(self, counts: np.ndarray) -> np.ndarray:
        return (counts - self._zeros) / self._scales

    def spans(self, rest_rad: np.ndarray) -> dict[int, Span]:
        lower, upper, rest = map(self.goals, (self.lower_rad, self.upper_rad, rest_rad))
        return {
            c: Span(name, min(lower[c], upper[c]), max(lower[c], upper[c]), rest[c])
            for name, c in zip(self._names, self.channels, strict=True)
        }

    def measured(self, reading: Reading) -> dict[str, np.ndarray]:
        """A reading in the body's terms, by the names of `standard_channels`."""
        values = {}
        if reading.positions is not None:
            values["angles"] = self.angles_rad(self._by_joint(reading.positions))
        if reading.velocities is not None:
            values["velocities"] = self._by_joint(reading.velocities) / self._scales
        if self._feet:
            values["contacts"] = np.array(
                [reading.switches[foot.switch - 1] == foot.high_when_down for foot in self._feet]
            )
        if reading.tilt_rad is not None:
            values["tilt"] = np.array(reading.tilt_rad)
        if reading.voltage_v is not None:
            values["voltage"] = np.array([reading.voltage_v])
        if reading.current_a is not None:
            values["current"] = np.array([reading.current_a])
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
                    f"In the calibration, foot {leg} has switch {switch}, which is taken or "
                    f"absent. {_REMEDY} with --redo {leg}."
                )


def find_wiring(link: Link, device: Device, config: Config, body: Body) -> Wiring:
    hardware, feet = hardware_of(config), config.sensing.contacts == "measured"
    require_room(device, body, feet)
    if link.virtual:
        calibration = nominal_calibration(body, device, hardware.counts_per_rad)
    else:
        calibration = load_calibration(calibration_path(hardware, device), device)
    return Wiring(calibration, body, device, feet)


def require_room(device: Device, body: Body, feet: bool) -> None:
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
