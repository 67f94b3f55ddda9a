"""From a name, a TOML file or a dict to a validated config."""

import copy
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from robomdp.config.inherited_grid import adapted_edges
from robomdp.config.schema import VERSION, Config
from robomdp.errors import ConfigError, unknown
from robomdp.files import PathLike, configs_folder, require_readable_version

DEFAULT = "hexapod"
Table = dict[str, Any]
ConfigLike = PathLike | Table | Config | None
_IN_TOML_TERMS = {
    **dict.fromkeys(["tuple_type", "list_type"], "Write a list, in [ ]"),
    **dict.fromkeys(["model_type", "dict_type"], "Write a table of keys and values"),
    "int_type": "Write a whole number",
    "greater_than_equal": "Give at least {ge:g}",
    "less_than_equal": "Give at most {le:g}",
}


def bundled_names() -> list[str]:
    return sorted(path.stem for path in configs_folder().glob("*.toml"))


def load_config(source: ConfigLike = None) -> Config:
    """Load a bundled name, a TOML file, or a dict of the same shape.

    Each extends the config named by its `extends` key, or else the default. It overrides that
    key by key within a section; a table inside a section, such as `grid.edges`, is replaced whole.
    """
    if isinstance(source, Config):
        return source
    if isinstance(source, dict):
        label, table = "config", _extended(copy.deepcopy(source), Path.cwd(), ())
    else:
        label, table = str(source or DEFAULT), _read(str(source or DEFAULT), Path.cwd(), ())
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise ConfigError(f"{label}: {explain(error)}") from None
    except OSError as error:
        raise ConfigError(f"{label}: {error}. Check that path.") from error


def explain(error: ValidationError) -> str:
    """Word the first fault that pydantic found."""
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("constrained-"))
    if fault["type"] == "value_error":
        return f"{f'in {key}: ' if key else ''}{fault['ctx']['error']}"
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], int):
        return f"{key.rpartition('.')[0]} is {fault['input']}, which is too short. Add a value."
    if fault["type"] == "missing":
        return f"{key} is missing. Add it."
    value = fault["input"]
    if fault["type"] == "path_not_file":
        return f"{key} is {value}, which is no file. Paths count from the config's folder."
    remedy = _IN_TOML_TERMS.get(fault["type"], "").format(**fault.get("ctx", {})) or fault["msg"]
    return f"{key} is {f'the text {value!r}' if isinstance(value, str) else value}. {remedy}."


def _read(name: str, folder: Path, extended_by: tuple[Path, ...]) -> Table:
    path = configs_folder() / f"{name}.toml" if name in bundled_names() else folder / name
    try:
        if not path.is_file():
            raise FileNotFoundError
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        if Path(name).suffix or Path(name).name != name:
            raise ConfigError(f"There is no config file {path}. Check the path.") from None
        own = [f"{name}.toml"] if os.path.isfile(f"{path}.toml") else []  # noqa: PTH113
        choices = unknown("config", name, [*own, *bundled_names()])
        raise ConfigError(f"{choices} Or name a TOML file.") from None
    except (OSError, ValueError, RecursionError) as error:
        if path.suffix.lower() in (".urdf", ".xacro"):
            raise ConfigError(f"{name} is a body. Make its config with `robomdp init`.") from None
        raise ConfigError(f"{path} cannot be read as TOML in UTF-8: {error}.") from error
    if (path := path.resolve()) in extended_by:
        raise ConfigError(f"{path} ends up extending itself. Remove one `extends`.")
    return _extended(table, path.parent, (*extended_by, path))


def _extended(table: Table, folder: Path, chain: tuple[Path, ...]) -> Table:
    require_readable_version(chain[-1] if chain else "config", table.get("version", 1), VERSION)
    _anchor_paths(table, folder)
    if chain and chain[-1] == (configs_folder() / f"{DEFAULT}.toml").resolve():
        return table
    merged = _read(str(table.pop("extends", DEFAULT)), folder, chain)
    old_groups = _inner_table(merged, "actions", "groups")
    for name, section in table.items():
        both_tables = isinstance(section, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | section if both_tables else section
    edges = _inner_table(merged, "grid", "edges")
    if edges and not _inner_table(table, "grid", "edges"):
        groups = _inner_table(merged, "actions", "groups")
        sensing = _inner_table(merged, "sensing")
        merged["grid"]["edges"] = adapted_edges(edges, old_groups, groups, sensing)
    return merged


def _inner_table(table: Table, *keys: str) -> Table:
    """Empty where there is none. Validation comes later, and names what is there instead."""
    for key in keys:
        inner = table.get(key)
        table = inner if isinstance(inner, dict) else {}
    return table


def _anchor_paths(table: Table, folder: Path) -> None:
    """Make paths relative to the file that holds them, not to the working directory."""
    paths = {"body": ["urdf"], "reward": ["function"], "hardware": ["calibration"]}
    for name, keys in {**paths, "features": None}.items():
        section = table.get(name)
        if isinstance(section, dict):
            for key in keys or section:
                if isinstance(section.get(key), str):
                    section[key] = str(folder / os.path.expanduser(section[key]))  # noqa: PTH111
