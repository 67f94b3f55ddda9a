"""Reading a hand-written model from a table with one outcome in each row."""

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
    states = columns["state"]
    next_states = columns["next_state"]
    if states.dtype.kind != next_states.dtype.kind:  # such as numbers, and one state "end"
        states = states.astype(str)
        next_states = next_states.astype(str)
    actions = columns["action"].tolist() if "action" in columns else [None] * len(states)
    terminated = np.zeros(len(states), bool)
    for name in columns.keys() & _ENDINGS:
        terminated |= columns[name]
    by_text = {str(state): state for state in np.r_[states, next_states].tolist()}

    def state_named(name: Hashable) -> Hashable:
        if str(name) not in by_text:
            raise ModelError(f"{path}: {unknown('state', name, by_text)}")
        return by_text[str(name)]

    terminal = [state_named(name) for name in terminal]
    # A state with no rows may be an ending or a misspelling, and only the user knows which.
    dead_ends = set(next_states[~terminated].tolist()) - {*states.tolist(), *terminal}
    if dead_ends:
        raise ModelError(
            f"{path} leads to the state {min(dead_ends)!r}, which has no rows of its own. Check "
            "its spelling. If episodes end there, name it with --terminal, or mark the rows that "
            "lead to it in a column 'terminated'."
        )
    rest = (next_states, columns["probability"], columns["reward"], terminated)
    outcomes = zip(states.tolist(), actions, *(column.tolist() for column in rest), strict=True)
    start_distribution = None if start is None else {state_named(start): 1.0}
    try:
        return FiniteMDP.from_outcomes(outcomes, terminal=terminal, start=start_distribution)
    except ModelError as error:
        hint = "" if "action" in columns else " If there are actions, name their column 'action'."
        raise ModelError(f"{path}: {error}{hint}") from None


def _read_columns(path: PathLike) -> dict[str, np.ndarray]:
    """Read the known columns that the file has. It may be in any form that `estimate` reads."""
    if not Path(path).is_file():
        raise FileError(f"There is no file {path}. Check the path.")
    table = open_table(Path(path), _COLUMNS)
    found = {name: table.require(name) for name in _COLUMNS if table.find(name)}
    readers = table.chunks(list(found.values()) or table.names, 1 << 20)
    chunks = list(filter(len, (read() for read in readers)))
    if not chunks:
        raise no_rows(table.source)
    columns = {
        name: np.concatenate([_column_values(chunk, name, column) for chunk in chunks])
        for name, column in found.items()
    }
    for name in columns.keys() & _LABELS:
        # Cells such as 01 and 001 are names, which would collide as numbers.
        if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", cell) for cell in np.unique(columns[name])):
            columns[name] = columns[name].astype(np.int64)
    return columns


def _column_values(chunk: Chunk, name: str, column: str) -> np.ndarray:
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
    probabilities = np.array([*map(_probability, texts)])[array]
    unreadable = np.flatnonzero(np.isnan(probabilities))
    if len(unreadable):
        row = unreadable[0]
        raise DataError(
            f"{chunk.where(row, column)}: the probability {texts[array[row]]!r} cannot be "
            "read. Write it as 0.25, 1/4 or 25%."
        )
    return probabilities


def _probability(cell: str) -> float:
    """Read a number, a fraction or a percentage. Anything else gives NaN."""
    text = "".join(cell.split()).replace(",", ".")
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError, OverflowError):
        return np.nan
