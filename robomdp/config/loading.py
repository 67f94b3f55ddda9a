"""Loading a config from a bundled name, a TOML file or a dict."""

import copy
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from robomdp.config.inherited_grid import adapted_edges
from robomdp.config.schema import MEASURED_BY, VERSION, Config
from robomdp.config.steps import COMMAND_REWARD
from robomdp.errors import ConfigError, unknown
from robomdp.files import PathLike, configs_folder, require_readable_version

DEFAULT = "hexapod"
STEERABLE = "omni"  # the default wherever commands are followed
WITH_FAULT_GAITS = "omni-faults"
TomlTable = dict[str, Any]
ConfigLike = PathLike | TomlTable | Config | None
# By pydantic's error type. Its own messages speak of Python's types, not of TOML's.
_REMEDIES = {
    "tuple_type": "Write a list, in [ ]",
    "list_type": "Write a list, in [ ]",
    "model_type": "Write a table of keys and values",
    "dict_type": "Write a table of keys and values",
    "int_type": "Write a whole number",
    "greater_than_equal": "Give at least {ge:g}",
    "less_than_equal": "Give at most {le:g}",
}


def bundled_names() -> list[str]:
    """The names of the configs that come with robomdp."""
    return sorted(path.stem for path in configs_folder().glob("*.toml"))


def load_config(source: ConfigLike = None) -> Config:
    """Load and validate a config.

    A config extends the one named by its `extends` key, or else "hexapod". It overrides that config
    key by key within each section. A table inside a section, such as `grid.edges`, is replaced as a
    whole.

    Args:
        source: The name of a bundled config, the path of a TOML file, a dict with the same
            structure, or a `Config`, which is returned as it is. By default, "hexapod".

    Returns:
        The config, with every inherited key filled in.

    Raises:
        ConfigError: The config cannot be found or read, or a key or a value is invalid.

    Example:
        >>> import robomdp
        >>> config = robomdp.load_config({"extends": "feetech", "servo": {"lag_s": 0.05}})
        >>> config.servo.lag_s, config.hardware.driver
        (0.05, 'feetech')
    """
    if isinstance(source, Config):
        return source
    if isinstance(source, dict):
        label = "config"
        table = _with_inherited(copy.deepcopy(source), Path.cwd(), chain=())
    else:
        label = str(source or DEFAULT)
        table = _read(label, Path.cwd(), chain=())
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise ConfigError(f"{label}: {explain(error)}") from None
    except OSError as error:
        raise ConfigError(f"{label}: {error}. Check that path.") from error


def explain(error: ValidationError) -> str:
    """A message, with a remedy, for the first problem that pydantic found."""
    problem = error.errors()[0]
    kind = problem["type"]
    value = problem["input"]
    location = [part for part in problem["loc"] if not str(part).startswith("constrained-")]
    key = ".".join(map(str, location))
    if kind == "value_error":  # raised by one of our validators
        message = str(problem["ctx"]["error"])
        return f"in {key}: {message}" if key else message
    if kind == "missing" and isinstance(location[-1], int):
        list_key = ".".join(map(str, location[:-1]))
        return f"{list_key} is {value}, which is too short. Add a value."
    if kind == "missing":
        return f"{key} is missing. Add it."
    if kind == "path_not_file":
        return f"{key} is {value}, which is not a file. Paths are relative to the config's folder."
    remedy = _REMEDIES.get(kind, "").format(**problem.get("ctx", {})) or problem["msg"]
    shown = f"the text {value!r}" if isinstance(value, str) else value
    return f"{key} is {shown}. {remedy}."


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> TomlTable:
    """Read a config and all that it inherits. `chain` holds the files that extend this one."""
    path = configs_folder() / f"{name}.toml" if name in bundled_names() else folder / name
    try:
        if not path.is_file():
            raise FileNotFoundError
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        if Path(name).suffix or Path(name).name != name:
            raise ConfigError(f"There is no config file {path}. Check the path.") from None
        # Unlike Path.is_file, this does not raise on a name that is too long.
        local = [f"{name}.toml"] if os.path.isfile(f"{path}.toml") else []  # noqa: PTH113
        choices = unknown("config", name, [*local, *bundled_names()])
        raise ConfigError(f"{choices} Or name a TOML file.") from None
    except (OSError, ValueError, RecursionError) as error:
        if path.suffix.lower() in (".urdf", ".xacro"):
            raise ConfigError(f"{name} is a URDF. Make its config with `robomdp init`.") from None
        raise ConfigError(f"{path} cannot be read as TOML in UTF-8: {error}.") from error
    path = path.resolve()
    if path in chain:
        raise ConfigError(f"{path} ends up extending itself. Remove one `extends`.")
    return _with_inherited(table, path.parent, (*chain, path))


def _with_inherited(table: TomlTable, folder: Path, chain: tuple[Path, ...]) -> TomlTable:
    """Merge a table into the config that it extends. `chain` ends with its file, if it has one."""
    require_readable_version(chain[-1] if chain else "config", table.get("version", 1), VERSION)
    _make_paths_absolute(table, folder)
    if chain and chain[-1] == (configs_folder() / f"{DEFAULT}.toml").resolve():
        return table
    merged = _read(str(table.pop("extends", DEFAULT)), folder, chain)
    if "steps" in table and "steps" not in merged:
        # The inherited reward and grid were made for foot positions.
        merged["reward"] |= COMMAND_REWARD
        merged["grid"]["edges"] = {}
    for section_name, key in MEASURED_BY.items():
        if section_name in table:
            merged["sensing"][key] = "measured"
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


def _inner_table(table: TomlTable, *keys: str) -> TomlTable:
    """The table under these keys. Empty if it is missing or not a table, as validation reports."""
    for key in keys:
        inner = table.get(key)
        table = inner if isinstance(inner, dict) else {}
    return table


def _make_paths_absolute(table: TomlTable, folder: Path) -> None:
    """A path is relative to the folder of the file that holds it, not to the working directory."""
    path_keys = [("body", "urdf"), ("reward", "function"), ("hardware", "calibration")]
    path_keys.append(("tracker", "function"))
    path_keys += [("features", name) for name in _inner_table(table, "features")]
    for section_name, key in path_keys:
        section = _inner_table(table, section_name)
        if isinstance(section.get(key), str):
            # Unlike Path.expanduser, this does not raise on an unknown user.
            section[key] = str(folder / os.path.expanduser(section[key]))  # noqa: PTH111
