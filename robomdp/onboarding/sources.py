"""The inputs that `init` can start from: a URDF, a Chica file or a blueprint."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from robomdp.config import Config, bundled_names, load_config
from robomdp.errors import ConfigError, FileError, unknown
from robomdp.files import PathLike
from robomdp.onboarding.config_writer import ConfigTables
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.robots.blueprint import Blueprint
from robomdp.robots.hardware.setup.chica_file import ChicaFile, read_chica_file
from robomdp.robots.hardware.setup.chica_import import SERVO_2040_DRIVERS, blueprint_of

_XML_SUFFIXES = (".urdf", ".xacro", ".xml", ".sdf")
_SERVO_2040_CHANNELS = 18
_SERVO_2040_SWITCHES = 6


@dataclass(frozen=True)
class RobotSource:
    label: str  # names the input in the config's first comment
    body: Path | Blueprint
    hardware: str | None
    centred_rad: tuple[float, ...] | None = None  # a leg's angles when its servos are centred
    tables: ConfigTables = field(default_factory=dict)  # settings that the input itself gives
    chica_file: Path | None = None

    @property
    def urdf(self) -> Path | None:
        """The user's URDF file, if the input is one."""
        return self.body if isinstance(self.body, Path) else None


def open_source(
    robot: PathLike | Blueprint,
    hardware: str | None,
    mass_kg: float | None,
    diagnostics: Diagnostics,
) -> RobotSource:
    if isinstance(robot, Blueprint):
        source = RobotSource("its measurements", robot, hardware)
    else:
        source = _open_file(Path(robot), hardware)
    if not isinstance(source.body, Blueprint):
        return source
    if mass_kg is None:
        diagnostics.add_assumption(
            f"The robot weighs {source.body.mass_kg:g} kg. If not, give --mass."
        )
        return source
    return replace(source, body=replace(source.body, mass_kg=mass_kg))


def base_config(hardware: str | None) -> Config:
    """The bundled config to extend."""
    if hardware is not None:
        names = [name for name in bundled_names() if load_config(name).hardware]
        if hardware not in names:
            raise ConfigError(unknown("hardware", hardware, names))
    return load_config(hardware)


def board_tables(base: Config, joints: int, legs: int, diagnostics: Diagnostics) -> ConfigTables:
    """Fit the config to a Servo 2040, which has a fixed number of servo and switch pins."""
    if not _has_servo_2040(base):
        return {}
    if joints > _SERVO_2040_CHANNELS:
        raise ConfigError(
            f"This body has {joints} joints, and a Servo 2040 drives {_SERVO_2040_CHANNELS}. "
            "Choose bus servos with --hardware."
        )
    if legs <= _SERVO_2040_SWITCHES:
        return {}
    diagnostics.add_assumption(
        f"Contacts are estimated, since the board reads only {_SERVO_2040_SWITCHES} switches."
    )
    return {"sensing": {"contacts": "estimated"}}


def _has_servo_2040(config: Config) -> bool:
    return config.hardware is not None and config.hardware.driver in SERVO_2040_DRIVERS


def _open_file(path: Path, hardware: str | None) -> RobotSource:
    if not path.is_file():
        raise FileError(f"There is no file at {path}. Give a URDF, xacro or Chica file.")
    if _is_xml(path):
        return RobotSource(path.name, path, hardware)
    return _open_chica_file(path, hardware or "chica")


def _is_xml(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() in _XML_SUFFIXES or file.read(1000).lstrip().startswith("<")


def _open_chica_file(path: Path, hardware: str) -> RobotSource:
    try:
        robot = read_chica_file(path)
    except FileError as error:
        raise FileError(f"{error} (It is not a URDF, so it was read as a Chica file.)") from error
    source = RobotSource(path.name, blueprint_of(robot), hardware, robot.stand_rad)
    if not _has_servo_2040(base_config(hardware)):
        return source  # the file's pulse widths and cut-offs do not apply to bus servos
    return replace(source, tables=_chica_tables(robot), chica_file=path)


def _chica_tables(robot: ChicaFile) -> ConfigTables:
    cut_offs = {"min_voltage_v": robot.min_voltage_v, "max_current_a": robot.max_current_a}
    hardware = {key: value for key, value in cut_offs.items() if value is not None}
    _, knee_rad, ankle_rad = robot.stand_rad
    _, _, hip_z_m = robot.legs[0].hip_m
    hip_height_m = robot.tibia_m * math.cos(knee_rad + ankle_rad)
    hip_height_m -= robot.femur_m * math.sin(knee_rad)
    standing_height_m = max(hip_height_m - hip_z_m, robot.belly_m, 1e-3)
    hardware["crouch"] = round(1 - robot.belly_m / standing_height_m, 2)
    tables: ConfigTables = {"hardware": hardware}
    if not all(leg.switch for leg in robot.legs):
        tables["sensing"] = {"contacts": "estimated"}
    return tables
