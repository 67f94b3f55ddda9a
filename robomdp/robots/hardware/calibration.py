"""The calibration file, which says how one robot's joints and feet are wired."""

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
    channel: Annotated[StrictInt, Field(ge=0)]  # the servo channel: a header or a servo's ID
    zero: _Bounded  # the count at an angle of zero
    counts_per_rad: _Bounded  # negative if the servo turns the other way
    limits_rad: tuple[Number, Number]


class FootWiring(ConfigSection):
    switch: Count
    high_when_down: StrictBool


class Calibration(ConfigSection):
    """It may be incomplete while the owner is still calibrating. `Wiring` refuses it then."""

    version: int
    serial: str
    joints: dict[str, JointWiring] = Field(default_factory=dict)
    feet: dict[str, FootWiring] = Field(default_factory=dict)

    def save(self, path: Path) -> None:
        """Write one line for each joint and foot."""
        import tomlkit  # only here, so that the device process does not load it

        document = tomlkit.document()
        document["version"] = VERSION
        document["serial"] = self.serial
        for section, entries in self.model_dump(include={"joints", "feet"}).items():
            table = tomlkit.table()
            for name, entry in entries.items():
                line = tomlkit.inline_table()
                line.update(entry)
                table[name] = line
            document[section] = table
        with atomic_write(path) as draft:
            draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def calibration_path(hardware: HardwareConfig, device: Device) -> Path:
    # Practising on a virtual robot must not overwrite the real robot's file.
    if hardware.calibration and device.serial.startswith(VIRTUAL_SERIAL):
        return hardware.calibration.with_suffix(".virtual.toml")
    name = re.sub(r"[^\w-]", "_", f"{hardware.driver}-{device.serial}")
    return hardware.calibration or Path.home() / ".robomdp" / "calibrations" / f"{name}.toml"


def read_calibration(path: Path) -> Calibration | None:
    """The calibration in this file, whichever board it is for. None if there is no file."""
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        raise FileError(f"{path} cannot be read as TOML in UTF-8: {error}. Correct it.") from error
    require_readable_version(path, table.get("version", VERSION), VERSION)
    try:
        return Calibration.model_validate(table)
    except ValidationError as error:
        raise FileError(f"{path}: {explain(error)}") from None


def load_calibration(path: Path, device: Device) -> Calibration:
    """What has been calibrated so far, which is nothing if there is no file."""
    calibration = read_calibration(path) or Calibration(version=VERSION, serial=device.serial)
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
