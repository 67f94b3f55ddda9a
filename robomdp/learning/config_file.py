"""Writing a config that extends another, as `tune` and `fit` do."""

import tempfile
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robomdp.config import Config, load_config
from robomdp.config.loading import DEFAULT, ConfigLike, bundled_names
from robomdp.config.schema import VERSION
from robomdp.config.steps import COMMAND_REWARD
from robomdp.errors import ConfigError, FileError
from robomdp.files import atomic_write, configs_folder, path_from, write_failure

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

Tables = dict[str, dict[str, Any]]  # keys and values, by the heading of their table


def check_output(out: Path, source: ConfigLike, force: bool, may_edit_source: bool = False) -> None:
    """Refuse a file whose replacement would lose settings, or that was not asked for."""
    if out.suffix.lower() != ".toml":
        raise ConfigError(f"--out is {out}. Give the name of a TOML file, such as robot.toml.")
    if out.is_dir():
        raise FileError(f"{out} is a folder. Give --out the name of a file.")
    is_editing = may_edit_source and out.resolve() == _source_file(source)
    if out.resolve() in _inherited_files(source) and not is_editing:
        raise FileError(f"The new config extends {out}. Give --out another name.")
    if out.exists() and not force:
        raise FileError(f"{out} exists. Give --out another name, or --force to replace it.")
    try:  # fail now, and not after the search
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()
    except OSError as error:
        raise write_failure(out, error) from error


def write_config(
    out: Path, source: ConfigLike, config: Config, tables: Tables, comment: str
) -> None:
    """Write a config that extends the source. A source that is `out` keeps its other keys."""
    import tomlkit

    if out.resolve() == _source_file(source):
        document = tomlkit.parse(out.read_text(encoding="utf-8-sig"))
    else:
        document = _new_document(out.parent, source, config, comment, "steps" in tables)
    for heading, values in tables.items():
        section_name, _, inner_name = heading.partition(".")
        section = document.setdefault(section_name, tomlkit.table())
        if inner_name:
            section[inner_name] = _table_of_lines(values)
        else:
            section.update(values)
    with atomic_write(out) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def _new_document(
    folder: Path, source: ConfigLike, config: Config, comment: str, gains_steps: bool
) -> "TOMLDocument":
    import tomlkit

    document = tomlkit.document()
    document.add(tomlkit.comment(comment))
    document["version"] = VERSION
    file = _source_file(source)
    if file is None:
        document["extends"] = DEFAULT
        document.update(_changes_from_default(config, gains_steps))
    elif _name(source) in bundled_names():
        document["extends"] = _name(source)
    else:
        path = path_from(folder, file)
        document["extends"] = f"./{path}" if path in bundled_names() else path
    return document


def _table_of_lines(values: dict[str, Any]) -> Any:
    """A table with one line for each key."""
    import tomlkit

    table = tomlkit.table()
    for key, value in values.items():
        if isinstance(value, dict):
            table[key] = tomlkit.inline_table()
            table[key].update(value)
        else:
            table[key] = value
    return table


def _changes_from_default(config: Config, gains_steps: bool) -> dict[str, dict[str, Any]]:
    """The sections of a file for a config that has none. Its paths are absolute."""
    settings = config.model_dump(mode="json", exclude_none=True, exclude={"version"})
    default = load_config().model_dump(mode="json", exclude_none=True)
    hardware = config.hardware
    if hardware:  # a dump leaves these out
        settings["hardware"] |= {"ids": list(hardware.ids)} if hardware.ids else {}
        if hardware.calibration:
            settings["hardware"]["calibration"] = str(hardware.calibration)
    if config.steps:
        default["reward"] |= COMMAND_REWARD
        default["grid"]["edges"] = {}
    elif gains_steps:  # these were made for foot positions, and steps bring their own
        del settings["grid"]
        settings["reward"] = {
            key: value for key, value in settings["reward"].items() if key not in COMMAND_REWARD
        }
    changes = {
        name: {
            key: value for key, value in section.items() if default.get(name, {}).get(key) != value
        }
        for name, section in settings.items()
    }
    return {name: section for name, section in changes.items() if section}


def _name(source: ConfigLike) -> str:
    return str(source or DEFAULT)


def _source_file(source: ConfigLike, folder: Path = Path()) -> Path | None:
    if isinstance(source, Config | dict):
        return None
    name = _name(source)
    return (
        configs_folder() / f"{name}.toml" if name in bundled_names() else folder / name
    ).resolve()


def _inherited_files(source: ConfigLike) -> list[Path]:
    """The source's file and all that it extends. It has been loaded, so the chain ends."""
    files: list[Path] = []
    file = _source_file(source.get("extends") if isinstance(source, dict) else source)
    while file and file not in files:
        files.append(file)
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        file = _source_file(table.get("extends"), file.parent)
    return files
