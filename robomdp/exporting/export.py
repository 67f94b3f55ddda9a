"""Choosing the writer, and leaving either a whole export or none."""

import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from robomdp.display import Displayable
from robomdp.errors import ConfigError, FileError
from robomdp.exporting.exported_log import ExportedLog
from robomdp.exporting.registry import Exporter, SourceKind, find_exporter
from robomdp.files import PathLike, atomic_write, load_archive, write_failure
from robomdp.logs.sources.export_recipes import is_exported_recipe, recipe_path
from robomdp.logs.transitions import SUFFIX


@dataclass(frozen=True, repr=False)
class ExportResult(Displayable):
    """What `export` wrote.

    Attributes:
        kind: "log", "model" or "policy".
        format: The format's name, such as "parquet".
        out: The path of the new file or folder.
        transitions: How many transitions were written, or how many the model was counted from.
            For a policy it is 0.
        recipe: For a log, the path of the file that holds its bins. `estimate` and `check` find
            it beside the export.
        notes: A sentence for each kind of data that was left out.

    Example:
        >>> import robomdp
        >>> _ = robomdp.run("tripod", robot="mujoco", steps=4, seed=0, log="runs/short")
        >>> robomdp.export("runs/short", "csv", "short.csv")
        ExportResult
        Wrote   the log of 4 transitions
        To      short.csv
        Recipe  short.csv.toml, where estimate and check will find its bins
    """

    kind: SourceKind
    format: str
    out: str
    transitions: int
    recipe: str | None = None
    notes: tuple[str, ...] = ()

    def overview(self) -> Mapping[str, object]:
        """The main facts by label."""
        recipe = self.recipe and f"{self.recipe}, where estimate and check will find its bins"
        size = f" of {self.transitions:,} transitions"
        return {
            "Wrote": f"the {self.kind}{'' if self.kind == 'policy' else size}",
            "To": self.out,
            "Recipe": recipe,
            "Notes": " ".join(self.notes) or None,
        }


def export(
    source: PathLike, to: str, out: PathLike, *, robot: str | None = None, pool: bool = False
) -> ExportResult:
    """Write a log, a model or a policy in a format that other tools read. No file is replaced.

    Args:
        source: A log folder, one file of it, a folder that `learn` made, or a model's or a
            policy's file.
        to: For a log, "parquet", "csv", "minari" or "mcap". For a model, "csv" or "npz". For a
            policy, "csv".
        out: A new file, whose suffix is `to`. For "minari", a new or empty folder.
        robot: If the log comes from several robots, the name of the one to write, or the
            beginning of its name.
        pool: Write the rows of all the log's robots together.

    Returns:
        What was written, and what was left out.

    Example:
        >>> import robomdp
        >>> _ = robomdp.run("tripod", robot="mujoco", steps=4, seed=0, log="runs/walk")
        >>> result = robomdp.export("runs/walk", "parquet", "walk.parquet")
        >>> result.transitions, result.recipe
        (4, 'walk.parquet.toml')
    """
    source = Path(source)
    out = Path(out)
    exporter = find_exporter(_kind_of(source), to.strip().lower())
    if not exporter.is_folder and out.suffix.lower() != f".{exporter.name}":
        raise ConfigError(
            f"--out is {out}, but readers choose the format by the suffix. "
            f"End it in .{exporter.name}."
        )
    _require_unused(out)
    if exporter.kind == "log":
        return _export_log(ExportedLog(source, out, [robot] if robot else [], pool), exporter)
    if robot or pool:
        raise ConfigError("--robot and --pool choose among a log's robots. Leave them out.")
    if exporter.kind == "policy":
        return _export_policy(source, exporter, out)
    return _export_model(source, exporter, out)


def _kind_of(source: Path) -> SourceKind:
    if not source.exists():
        raise FileError(f"There is no log or model at {source}. Check the path.")
    if source.is_dir() or source.suffix == SUFFIX:
        return "log"
    if not zipfile.is_zipfile(source):
        raise FileError(
            f"{source} is damaged or is not a robomdp model. Give a log folder or a model file."
        )
    try:
        load_archive(source, "policy", sys.maxsize)
    except FileError:  # if it is no model either, loading it as one will say why
        return "model"
    return "policy"


def _require_unused(path: Path) -> None:
    """An empty file or folder counts as unused."""
    try:
        if not path.exists():
            return
        has_contents = any(path.iterdir()) if path.is_dir() else path.stat().st_size > 0
    except OSError as error:
        raise write_failure(path, error) from error
    if has_contents:
        raise FileError(f"{path} exists already. Give --out another name, or delete it.")


def _export_model(source: Path, exporter: Exporter, out: Path) -> ExportResult:
    from robomdp.estimation.model import load_model  # a log needs neither SciPy nor Numba

    model = load_model(source)
    with _atomic_folder(out) if exporter.is_folder else atomic_write(out) as draft:
        exporter.load_writer()(draft, model)
    return ExportResult("model", exporter.name, str(out), model.n_transitions)


def _export_policy(source: Path, exporter: Exporter, out: Path) -> ExportResult:
    from robomdp.estimation.policy import load_policy
    from robomdp.exporting.policy_table import header_of

    policy = load_policy(source)
    with atomic_write(out) as draft:
        exporter.load_writer()(draft, policy, header_of(policy, source))
    notes = []
    if policy.follows_commands:
        notes.append(f"The table is for the command {policy.default_command} alone.")
    if policy.bank:
        notes.append("It is that of the sound robot, and leaves out the gaits for faults.")
    return ExportResult("policy", exporter.name, str(out), 0, notes=tuple(notes))


def _export_log(log: ExportedLog, exporter: Exporter) -> ExportResult:
    write = exporter.load_writer()
    out = log.destination
    if exporter.is_folder:
        with _atomic_folder(out) as draft:
            recipe_path(draft).write_text(write(draft, log), encoding="utf-8")
    else:
        recipe = recipe_path(out)
        if recipe.is_file() and not is_exported_recipe(recipe):
            _require_unused(recipe)
        with atomic_write(recipe) as recipe_draft, atomic_write(out) as draft:
            recipe_draft.write_text(write(draft, log), encoding="utf-8")
    notes = tuple(f"Left out: {cause}: {count:,}." for cause, count in log.left_out.items())
    return ExportResult("log", exporter.name, str(out), log.n_rows, str(recipe_path(out)), notes)


@contextmanager
def _atomic_folder(out: Path) -> Iterator[Path]:
    """Yield a hidden draft folder to fill, which becomes `out` only once it is whole."""
    out = out.resolve()
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as hidden:
            draft = Path(hidden) / out.name
            draft.mkdir()
            yield draft
            if out.exists():
                out.rmdir()  # it is empty, and not every system can rename onto a folder
            draft.rename(out)
    except OSError as error:
        raise write_failure(out, error) from error
