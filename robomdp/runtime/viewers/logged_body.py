"""The body that a log's header describes. The header names its URDF, but does not hold it."""

from collections.abc import Iterator
from pathlib import Path

from robomdp.config import Config, load_config
from robomdp.config.schema import urdf_label
from robomdp.errors import ConfigError, DataError, MismatchError
from robomdp.files import configs_folder
from robomdp.logs.header import Header
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.urdf import Urdf

# These say what the robot looks like and how it moves. None of them can name code.
_DRAWN_SECTIONS = ("body", "servo", "timing", "simulation", "actions", "steps")
_FOLDERS_ABOVE = 3


def logged_urdf_label(header: Header) -> str:
    """The URDF's file name and checksum."""
    label = header.config.get("body", {}).get("urdf")
    if not isinstance(label, str):
        raise DataError(
            "This log is not of a legged robot, so there is nothing to draw. "
            "`robomdp check --html` shows its model."
        )
    return label


def find_logged_urdf(header: Header, near: Path | None = None) -> Path | None:
    """A URDF with the header's checksum: a bundled one, or one around `near` or this folder."""
    _, _, checksum = logged_urdf_label(header).rpartition("#")
    matching = (path for path in _urdfs_around(near) if urdf_label(path).endswith(f"#{checksum}"))
    return next(matching, None)


def _urdfs_around(near: Path | None) -> Iterator[Path]:
    yield from configs_folder().glob("*.urdf")
    above = [near, *near.absolute().parents[:_FOLDERS_ABOVE]] if near else []
    for folder in [*above, Path.cwd()]:
        for pattern in ("*.urdf", "*/*.urdf"):
            yield from filter(_is_readable, folder.glob(pattern))


def _is_readable(path: Path) -> bool:
    try:
        Urdf(path)
    except ConfigError:
        return False
    return True


def drawn_config(header: Header, urdf: Path) -> Config:
    """As much of the header's config as it takes to draw its steps, with this URDF."""
    sections = {name: header.config[name] for name in _DRAWN_SECTIONS if name in header.config}
    sections["body"] = sections["body"] | {"urdf": str(urdf.absolute())}
    config = load_config(sections)
    angle_names = tuple(f"{joint}_angle" for joint in Body(config.body).joint_names)
    if header.meaning.state_names[: len(angle_names)] != angle_names:
        raise MismatchError(
            f"The legs in {urdf} have other joints than the robot that took these steps. Give "
            "that robot's config."
        )
    return config
