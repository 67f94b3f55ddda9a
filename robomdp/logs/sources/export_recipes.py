"""The recipe file that `export` leaves beside a table."""

import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from robomdp.errors import FileError, MismatchError
from robomdp.logs.identity import Identity, group_by_robot

RECIPE_TITLE = "# Estimates the export as robomdp estimates the log that it came from."
RECIPE_ROBOT = "# Robot: "  # begins the line that holds its identity
_ROBOT_LINE = re.compile(f"^{RECIPE_ROBOT}(.*)\n", re.MULTILINE)


def recipe_path(export: Path) -> Path:
    return export / "recipe.toml" if export.is_dir() else export.parent / f"{export.name}.toml"


def exported_recipe(source: Any) -> dict[str, Any]:
    """The recipe that `export` left with these sources, if all have the same one."""
    texts = set()
    try:
        for item in source if isinstance(source, list | tuple) else [source]:
            if not isinstance(item, str | os.PathLike):
                return {}
            path = recipe_path(Path(item))
            texts.add(_ROBOT_LINE.sub("", path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError):
        return {}
    if len(texts) != 1 or not (text := texts.pop()).startswith(RECIPE_TITLE):
        return {}
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise FileError(f"{path} cannot be read as TOML: {error}. Mend or delete it.") from error


def require_exports_of_one_robot(items: Sequence[Any]) -> None:
    """An export's recipe says which robot made it. Other tables cannot tell."""
    places: dict[str, Path] = {}
    identities = []
    for path in (item for item in items if isinstance(item, Path)):
        with suppress(OSError, ValueError):
            if line := _ROBOT_LINE.search(recipe_path(path).read_text(encoding="utf-8-sig")):
                identities.append(identity := Identity.model_validate_json(line[1]))
                places[identity.name] = path
    if len(groups := group_by_robot(identities)) > 1:
        listing = "".join(f"  {robot.name}: {places[robot.name]}\n" for robot, *_ in groups)
        raise MismatchError(
            f"The exports come from {len(groups)} robots:\n{listing}"
            "Name one robot's files, or count them together with --pool (pool=True)."
        )
