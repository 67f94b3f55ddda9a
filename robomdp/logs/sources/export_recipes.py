"""The recipe file that `export` leaves beside a table, so that it is estimated as its log is."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from robomdp.errors import DataError, FileError, MismatchError
from robomdp.logs.identity import Identity, group_by_robot

# The first comment marks a recipe as an export's. The second holds the robot's identity as JSON.
_TITLE = "Estimates the export as robomdp estimates the log that it came from."
_ROBOT_LABEL = "Robot: "
_ROBOT_LINE = re.compile(f"^# {_ROBOT_LABEL}(.*)\n", re.MULTILINE)
_OTHER_COMMANDS = "Some steps were rewarded for another command than their config's."


def recipe_path(export: Path) -> Path:
    return export / "recipe.toml" if export.is_dir() else export.parent / f"{export.name}.toml"


def recipe_text(
    robot: Identity,
    state: Sequence[str],
    action: Sequence[str],
    bins: Mapping[str, list[float]],
    has_other_commands: bool = False,
    options: Mapping[str, object] = {},
) -> str:
    """TOML for `estimate --recipe`, with any further `options`. The names are the export's."""
    import tomlkit

    document = tomlkit.document()
    document.add(tomlkit.comment(_TITLE))
    document.add(tomlkit.comment(_ROBOT_LABEL + robot.model_dump_json(exclude_none=True)))
    if has_other_commands:
        document.add(tomlkit.comment(_OTHER_COMMANDS))
    document.update(state=list(state), action=list(action), time="")
    document.update(options)
    if bins:
        document["bins"] = dict(bins)
    return document.as_string()


def is_exported_recipe(path: Path) -> bool:
    """Whether `export` wrote this file."""
    return path.read_bytes().startswith(f"# {_TITLE}".encode())


def exported_recipe(source: object) -> dict[str, Any]:
    """The recipe that `export` left with these sources, if all of them have the same one."""
    items = source if isinstance(source, list | tuple) else [source]
    recipes = []
    for item in items:
        recipe = _read_recipe(Path(item)) if isinstance(item, str | os.PathLike) else None
        if recipe is None:
            return {}
        recipes.append(recipe)
    if recipes and all(recipe == recipes[0] for recipe in recipes):
        return recipes[0]
    return {}


def _read_recipe(export: Path) -> dict[str, Any] | None:
    try:
        path = recipe_path(export)
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        return None
    if not text.startswith(f"# {_TITLE}"):
        return None
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise FileError(f"{path} cannot be read as TOML: {error}. Fix or delete it.") from error


def require_exports_of_one_command(items: Sequence[object]) -> None:
    """Rewards for different commands must not be averaged, in an export as in its log."""
    for path in (item for item in items if isinstance(item, Path)):
        with suppress(OSError, UnicodeError):
            if f"# {_OTHER_COMMANDS}" in recipe_path(path).read_text(encoding="utf-8-sig"):
                raise DataError(
                    f"{path} has steps that were rewarded for another command than their "
                    "config's. Give one reward for all of them, with reward= (--reward)."
                )


def require_exports_of_one_robot(items: Sequence[object]) -> None:
    """An export's recipe says which robot made it. Other tables do not say, so they pass."""
    paths_by_robot: dict[str, Path] = {}
    identities = []
    for path in (item for item in items if isinstance(item, Path)):
        with suppress(OSError, ValueError):
            line = _ROBOT_LINE.search(recipe_path(path).read_text(encoding="utf-8-sig"))
            if line:
                identity = Identity.model_validate_json(line[1])
                identities.append(identity)
                paths_by_robot[identity.name] = path
    groups = group_by_robot(identities)
    if len(groups) > 1:
        listing = "".join(f"  {robot.name}: {paths_by_robot[robot.name]}\n" for robot, *_ in groups)
        raise MismatchError(
            f"The exports come from {len(groups)} robots:\n{listing}"
            "Name one robot's files, or count them together with --pool (pool=True)."
        )
