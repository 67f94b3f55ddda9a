"""Choosing the writer, and leaving either a whole export or none."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from robomdp.errors import ConfigError, FileError, unknown
from robomdp.exporting.log import RECIPE_TITLE, Log
from robomdp.exporting.spreadsheets import write_csv
from robomdp.files import PathLike, replacing, write_failure
from robomdp.logs.reader import log_paths
from robomdp.logs.transitions import SUFFIX

FORMATS = {"log": ("parquet", "csv", "minari"), "model": ("csv", "npz")}


@dataclass(frozen=True)
class Export:
    kind: str  # "log" or "model"
    format: str
    out: str
    transitions: int
    recipe: str | None = None  # for a log: the file that `estimate --recipe` takes
    notes: tuple[str, ...] = ()


def export(source: PathLike, to: str, out: PathLike) -> Export:
    """Write a log as "parquet", "csv" or "minari", or a model file as "csv" or "npz"."""
    source, to, out = Path(source), to.strip().lower(), Path(out)
    if not source.exists():
        raise FileError(f"There is no log or model at {source}. Check the path.")
    kind = "log" if source.is_dir() or source.suffix == SUFFIX else "model"
    if kind == "model" and not zipfile.is_zipfile(source):
        raise FileError(f"{source} is no robomdp log or model. Give a log folder or a model file.")
    if to not in FORMATS[kind]:
        raise ConfigError(unknown(f"format for a {kind}", to, FORMATS[kind]))
    _require_free(out)
    if kind == "model":
        return _export_model(source, to, out)
    is_learned = not log_paths(source) and log_paths(source / "log")
    return _export_log(Log(source / "log" if is_learned else source), to, out)


def _require_free(path: Path) -> None:
    if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
        raise FileError(f"{path} exists already. Give --out another name, or delete it.")


def _export_model(source: Path, to: str, out: Path) -> Export:
    from robomdp.estimation.model import load_model  # a log needs neither SciPy nor Numba
    from robomdp.exporting.model_tables import outcome_table, write_arrays

    model = load_model(source)
    with replacing(out) as draft:
        if to == "csv":
            write_csv(draft, outcome_table(model))
        else:
            write_arrays(draft, model)
    return Export("model", to, str(out), model.n_transitions)


def _export_log(log: Log, to: str, out: Path) -> Export:
    from robomdp.exporting.log_tables import LogTable, write_parquet

    notes = []
    if to == "minari":
        recipe_path = out / "recipe.toml"
        _write_folder(log, out)
        if log.late_rows:
            notes.append(
                f"{log.late_rows:,} late steps are marked in infos['late']. A model from the data "
                "set counts them, and one from the log, Parquet or CSV does not."
            )
    else:
        recipe_path, table = out.parent / f"{out.name}.toml", LogTable(log)
        if recipe_path.is_file() and not recipe_path.read_bytes().startswith(RECIPE_TITLE.encode()):
            _require_free(recipe_path)
        with replacing(recipe_path) as recipe, replacing(out) as draft:
            recipe.write_text(log.recipe(table.state, table.action), encoding="utf-8")
            if to == "csv":
                write_csv(draft, table)
            else:
                write_parquet(draft, table, log.header.model_dump_json())
    if log.unread_bytes:
        notes.append(f"Left out: {log.unread_bytes:,} bytes that a stopped writer left unfinished.")
    return Export("log", to, str(out), log.rows, str(recipe_path), tuple(notes))


def _write_folder(log: Log, out: Path) -> None:
    from robomdp.exporting.log_minari import write_minari

    try:
        (out := out.resolve()).parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as drafts:
            (draft := Path(drafts) / out.name).mkdir()
            (draft / "recipe.toml").write_text(write_minari(draft, log, out.name), encoding="utf-8")
            if out.exists():
                out.rmdir()  # it is empty, and not every system renames onto a folder
            draft.rename(out)
    except OSError as error:
        raise write_failure(out, error) from error
