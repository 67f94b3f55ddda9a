"""What an owner can start from: a URDF, a Chica file, measurements, or the bundled body."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from robomdp.config import Config, bundled_names, load_config
from robomdp.errors import ConfigError, FileError, unknown
from robomdp.files import PathLike
from robomdp.onboarding.notes import Notes
from robomdp.onboarding.settings import Tables
from robomdp.robots.blueprint import Blueprint
from robomdp.robots.hardware.setup.chica_file import read_chica_file
from robomdp.robots.hardware.setup.chica_import import SERVO_2040_DRIVERS, blueprint_of

_XML_SUFFIXES = ".urdf", ".xacro", ".xml", ".sdf"
_SERVO_2040_CHANNELS, _SERVO_2040_SWITCHES = 18, 6


@dataclass(frozen=True)
class Source:
    label: str
    body: Path | Blueprint
    hardware: str | None
    centred_rad: tuple[float, ...] | None = None  # a leg's angles when its servos are centred
    tables: Tables = field(default_factory=dict)  # what it says of the hardware
    chica_file: Path | None = None


def open_source(
    robot: PathLike | Blueprint, hardware: str | None, mass_kg: float | None, notes: Notes
) -> Source:
    if isinstance(robot, Blueprint):
        source = Source("its measurements", robot, hardware)
    elif not (path := Path(robot)).is_file():
        raise FileError(f"There is no file at {path}. Give a URDF or a Chica file.")
    else:
        source = Source(path.name, path, hardware) if _is_xml(path) else _chica(path, hardware)
    if not isinstance(source.body, Blueprint):
        return source
    if mass_kg is None:
        notes.assume(f"The robot weighs {source.body.mass_kg:g} kg. If not, give --mass.")
    return replace(source, body=replace(source.body, mass_kg=mass_kg or source.body.mass_kg))


def base_config(hardware: str | None) -> Config:
    """The bundled config to extend."""
    if hardware is not None:
        names = [name for name in bundled_names() if load_config(name).hardware]
        if hardware not in names:
            raise ConfigError(unknown("hardware", hardware, names))
    return load_config(hardware)


def board_tables(base: Config, joints: int, legs: int, notes: Notes) -> Tables:
    """A bus takes any number of servos, and a Servo 2040 does not."""
    if not _has_servo_2040(base):
        return {}
    if joints > _SERVO_2040_CHANNELS:
        raise ConfigError(
            f"This body has {joints} joints, and a Servo 2040 drives {_SERVO_2040_CHANNELS}. "
            "Choose bus servos with --hardware."
        )
    if legs <= _SERVO_2040_SWITCHES:
        return {}
    notes.assume(f"Contacts are estimated, as the board reads {_SERVO_2040_SWITCHES} switches.")
    return {"sensing": {"contacts": "estimated"}}


def _has_servo_2040(config: Config) -> bool:
    return config.hardware is not None and config.hardware.driver in SERVO_2040_DRIVERS


def _is_xml(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() in _XML_SUFFIXES or file.read(1000).lstrip().startswith("<")


def _chica(path: Path, hardware: str | None) -> Source:
    try:
        robot = read_chica_file(path)
    except FileError as error:
        raise FileError(f"{error} (It is no URDF, so it was read as a Chica file.)") from error
    blueprint, hardware = blueprint_of(robot), hardware or "chica"
    if not _has_servo_2040(base_config(hardware)):  # its pulses and cut-offs are of other servos
        return Source(path.name, blueprint, hardware, robot.stand_rad)
    limits = {"min_voltage_v": robot.min_voltage_v, "max_current_a": robot.max_current_a}
    tables: Tables = {
        "hardware": {key: value for key, value in limits.items() if value is not None}
    }
    femur, ankle = robot.stand_rad[1:]
    height_m = robot.tibia_m * math.cos(femur + ankle) - robot.femur_m * math.sin(femur)
    crouch = 1 - robot.belly_m / max(height_m - robot.legs[0].hip_m[2], robot.belly_m, 1e-3)
    tables["hardware"]["crouch"] = round(crouch, 2)
    if not all(leg.switch for leg in robot.legs):
        tables["sensing"] = {"contacts": "estimated"}
    return Source(path.name, blueprint, hardware, robot.stand_rad, tables, path)
