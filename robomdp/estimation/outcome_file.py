"""A hand-written model: a table with one outcome a row."""

import re
from collections.abc import Hashable, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np

from robomdp.errors import DataError, FileError, ModelError, unknown
from robomdp.files import PathLike
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.registry import open_table
from robomdp.logs.importers.table import no_rows
from robomdp.mdp import FiniteMDP

_LABELS = ("state", "action", "next_state")
_ENDINGS = ("terminated", "terminal", "done")
_COLUMNS = (*_LABELS, "probability", "reward", *_ENDINGS)


def read_outcomes(
    path: PathLike, terminal: Sequence[Hashable] = (), start: Hashable = None
) -> FiniteMDP:
    """Read the columns state, action, next_state, probability, reward and, if any, terminated.

    A probability may be written as 0.25, 1/4 or 25%. With no action column it is a reward process.
    """
    columns = _read_columns(path)
    for name in ("state", "next_state", "probability", "reward"):
        if name not in columns:
            raise DataError(
                f"{path} has no column '{name}'. A table of outcomes has state, action, "
                "next_state, probability and reward. For a log, use robomdp estimate first."
            )
    origins, landings = columns["state"], columns["next_state"]
    if origins.dtype.kind != landings.dtype.kind:  # numbered states, and one that is called "end"
        origins, landings = origins.astype(str), landings.astype(str)
    actions = columns["action"].tolist() if "action" in columns else [None] * len(origins)
    ends = np.zeros(len(origins), bool)
    for name in columns.keys() & _ENDINGS:
        ends |= columns[name]
    by_text = {str(state): state for state in np.r_[origins, landings].tolist()}

    def state_named(name: Hashable) -> Hashable:
        if str(name) not in by_text:
            raise ModelError(f"{path}: {unknown('state', name, by_text)}")
        return by_text[str(name)]

    terminal = [state_named(name) for name in terminal]
    # A state with no rows may be an ending or a misspelling, and only the user knows which.
    if dead_ends := set(landings[~ends].tolist()) - {*origins.tolist(), *terminal}:
        raise ModelError(
            f"{path} leads to the state {min(dead_ends)!r}, which has no rows of its own. Check "
            "its spelling. If episodes end there, name it with --terminal, or mark the rows that "
            "lead to it in a column 'terminated'."
        )
    rest = (landings, columns["probability"], columns["reward"], ends)
    lines = zip(origins.tolist(), actions, *(column.tolist() for column in rest), strict=True)
    first = None if start is None else {state_named(start): 1.0}
    try:
        return FiniteMDP.from_outcomes(lines, terminal=terminal, start=first)
    except ModelError as error:
        hint = "" if "action" in columns else " If there are actions, name their column 'action'."
        raise ModelError(f"{path}: {error}{hint}") from None


def _read_columns(path: PathLike) -> dict[str, np.ndarray]:
    """Read whole those of the columns that the file has, as tolerantly as `estimate` does."""
    if not Path(path).is_file():
        raise FileError(f"There is no file {path}. Check the path.")
    table = open_table(Path(path), _COLUMNS)
    found = {name: column for name in _COLUMNS if (column := table.find(name))}
    readers = table.chunks(list(found.values()) or table.names, 1 << 20)
    chunks = [chunk for read in readers if len(chunk := read())]
    if not chunks:
        raise no_rows(table.source)
    columns = {
        name: np.concatenate([_cells(chunk, name, column) for chunk in chunks])
        for name, column in found.items()
    }
    for name in columns.keys() & _LABELS:
        # Cells such as 01 and 001 are names, which would collide as numbers.
        if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", cell) for cell in np.unique(columns[name])):
            columns[name] = columns[name].astype(np.int64)
    return columns


def _cells(chunk: Chunk, name: str, column: str) -> np.ndarray:
    if name in _ENDINGS:
        return chunk.flags(column).array
    array, missing, texts = chunk.numbers(column) if name == "reward" else chunk.labels(column)
    if missing is not None:
        where = chunk.where(int(missing.argmax()), column)
        raise DataError(f"{where} is empty or NaN. Fill it in, or remove that row.")
    if texts is None:
        return array
    if name != "probability":
        return np.array(texts)[array]
    shares = np.array([*map(_share, texts)])[array]
    if len(odd := np.flatnonzero(np.isnan(shares))):
        raise DataError(
            f"{chunk.where(odd[0], column)}: the probability {texts[array[odd[0]]]!r} cannot be "
            "read. Write it as 0.25, 1/4 or 25%."
        )
    return shares


def _share(cell: str) -> float:
    """NaN for what is no number, fraction or percentage."""
    text = "".join(cell.split()).replace(",", ".")
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError, OverflowError):
        return np.nan
