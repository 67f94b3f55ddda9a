"""A hand-written model: a table with one outcome a row."""

from collections.abc import Hashable, Sequence
from fractions import Fraction

import numpy as np

from robomdp.errors import DataError, ModelError, unknown
from robomdp.files import PathLike
from robomdp.logs.tables.files import read_table
from robomdp.mdp import FiniteMDP

_LABELS = ("state", "action", "next_state")
_ENDINGS = ("terminated", "terminal", "done")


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
    try:
        return read_table(path, _LABELS, ["probability", "reward"], _ENDINGS)
    except DataError:
        columns = read_table(path, [*_LABELS, "probability"], ["reward"], _ENDINGS)
        cells = columns["probability"].astype(str).tolist()
        if not any("/" in cell or "%" in cell for cell in cells):
            raise
        return columns | {"probability": np.array([_share(path, cell) for cell in cells])}


def _share(path: PathLike, cell: str) -> float:
    text = cell.replace(" ", "").replace(",", ".")
    try:
        if text.endswith("%"):
            return float(text[:-1]) / 100
        return float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise DataError(
            f"{path} has the probability {cell!r}. Write it as 0.25, 1/4 or 25%."
        ) from None
