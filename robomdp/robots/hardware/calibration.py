"""How one robot's joints and feet are wired, and the file that says so."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Field, StrictBool, StrictInt, ValidationError

from robomdp.config.hardware import HardwareConfig
from robomdp.config.loading import explain
from robomdp.config.section import ConfigSection, Count, Number
from robomdp.errors import ConfigError, FileError
from robomdp.files import atomic_write, require_readable_version
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import Device
from robomdp.robots.hardware.link import VIRTUAL_SERIAL

VERSION = 1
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
