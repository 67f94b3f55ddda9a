"""Choosing the writer, and leaving either a whole export or none."""

import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from robomdp.errors import ConfigError, FileError, unknown
from robomdp.exporting.log import Log
from robomdp.exporting.spreadsheets import write_csv
from robomdp.files import PathLike, atomic_write, write_failure
from robomdp.logs.sources.export_recipes import RECIPE_TITLE, recipe_path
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


def export(
    source: PathLike, to: str, out: PathLike, *, robot: str | None = None, pool: bool = False
) -> Export:
    """Write a log as "parquet", "csv" or "minari", or a model file as "csv" or "npz".

    Of a log with several robots, write the one whose name begins with `robot`, or `pool` them.
    """
    source, to, out = Path(source), to.strip().lower(), Path(out)
    if not source.exists():
        raise FileError(f"There is no log or model at {source}. Check the path.")
    kind = "log" if source.is_dir() or source.suffix == SUFFIX else "model"
    if kind == "model" and not zipfile.is_zipfile(source):
        raise FileError(
            f"{source} is damaged or is no robomdp model. Give a log folder or a model file."
        )
    if to not in FORMATS[kind]:
        raise ConfigError(unknown(f"format for a {kind}", to, FORMATS[kind]))
    if to != "minari" and out.suffix.lower() != f".{to}":
        raise ConfigError(f"--out is {out}, and readers go by the suffix. End it in .{to}.")
    _require_free(out)
    if kind == "model":
        if robot or pool:
            raise ConfigError("--robot and --pool choose among a log's robots. Leave them out.")
        return _export_model(source, to, out)
    return _export_log(Log(source, [robot] if robot else [], pool), to, out)


def _require_free(path: Path) -> None:
    try:
        if path.exists() and (any(path.iterdir()) if path.is_dir() else path.stat().st_size):
            raise FileError(f"{path} exists already. Give --out another name, or delete it.")
    except OSError as error:
        raise write_failure(path, error) from error


def _export_model(source: Path, to: str, out: Path) -> Export:
    from robomdp.estimation.model import load_model  # a log needs neither SciPy nor Numba
    from robomdp.exporting.model_tables import outcome_table, write_arrays

    model = load_model(source)
    with atomic_write(out) as draft:
        if to == "csv":
            write_csv(draft, outcome_table(model))
        else:
            write_arrays(draft, model)
    return Export("model", to, str(out), model.n_transitions)


def _export_log(log: Log, to: str, out: Path) -> Export:
    from robomdp.exporting.log_tables import LogTable, write_parquet

    if to == "minari":
        _write_folder(log, out)
    else:
        recipe, table = recipe_path(out), LogTable(log)
        if recipe.is_file() and not recipe.read_bytes().startswith(RECIPE_TITLE.encode()):
            _require_free(recipe)
        with atomic_write(recipe) as recipe_draft, atomic_write(out) as draft:
            recipe_draft.write_text(log.recipe(table.state, table.action), encoding="utf-8")
            if to == "csv":
                write_csv(draft, table)
            else:
                write_parquet(draft, table, log.header.model_dump_json())
    notes = tuple(f"Left out: {cause}: {count:,}." for cause, count in log.left_out.items())
    return Export("log", to, str(out), log.rows, str(recipe_path(out)), notes)


def _write_folder(log: Log, out: Path) -> None:
    from robomdp.exporting.log_minari import dataset_id, write_minari

    name = dataset_id(out := out.resolve())
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as drafts:
            (draft := Path(drafts) / out.name).mkdir()
            recipe_path(draft).write_text(write_minari(draft, log, name), encoding="utf-8")
            if out.exists():
                out.rmdir()  # it is empty, and not every system renames onto a folder
            draft.rename(out)
    except OSError as error:
        raise write_failure(out, error) from error
