"""Turning rows into cells, with their history if the discretizer has any."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.logs.dataset import Rows, RowWise


@dataclass(frozen=True)
class _Steps(RowWise):
    cells: np.ndarray  # [row, integer]: the state's cell, then the action's
    next_cells: np.ndarray
    ended: np.ndarray


@dataclass(frozen=True)
class Cells:
    """The cells of some rows, as columns of integers."""

    state: list[np.ndarray]
    action: list[np.ndarray]
    next_state: list[np.ndarray]


def with_history(
    batches: Iterable[Rows], discretizer: Discretizer, left_out: Counter[str]
) -> Iterator[tuple[Rows, np.ndarray | None]]:
    """Pair each batch with `past[row, integer]`, the history part of its cells.

    Rows whose history falls into a gap are left out. It is a gap too where a step does not begin
    in the cell to which the one before it led, as in a shuffled table. Rows that the model holds
    already serve only as history.
    """
    depth = discretizer.history
    recent: list[_Steps] = []
    for rows in batches:
        if not depth:
            if rows.in_model is not None:
                rows = rows[~rows.in_model]
            if len(rows):
                yield rows, None
            continue
        cells = discretizer.states.cell_columns(rows.state)
        cells += discretizer.actions.cell_columns(rows.action)
        new = _Steps(
            rows.episode,
            rows.step,
            np.column_stack(cells).astype(np.int64),
            np.column_stack(discretizer.states.cell_columns(rows.next_state)).astype(np.int64),
            rows.terminated | rows.truncated,
        )
        steps = _Steps.join([*recent, new])
        steps = steps[np.argsort(_places(steps), kind="stable")]
        past, is_whole = _look_back(steps, new, depth)
        last = np.searchsorted(steps.episode, steps.episode, "right") - 1
        recent = [steps[(last - np.arange(len(steps)) < depth) & ~steps.ended[last]]]
        if rows.in_model is not None:
            is_new = ~rows.in_model
            rows, past, is_whole = rows[is_new], past[is_new], is_whole[is_new]
        if not is_whole.all():
            left_out["steps whose history falls into a gap"] += int((~is_whole).sum())
            rows, past = rows[is_whole], past[is_whole]
        if len(rows):
            yield rows, past


def _places(steps: RowWise) -> np.ndarray:
    return (steps.episode.astype(np.int64) << 32) + steps.step


def _look_back(steps: _Steps, new: _Steps, depth: int) -> tuple[np.ndarray, np.ndarray]:
    places, is_whole, past = _places(steps), np.ones(len(new), bool), []
    later, width = new.cells, new.next_cells.shape[1]
    for lag in range(1, depth + 1):
        wanted = _places(new) - lag
        found = np.searchsorted(places, wanted)
        exists = new.step >= lag
        leads_on = (steps.next_cells[found] == later[:, :width]).all(axis=1)
        is_whole &= ~exists | ((places[found] == wanted) & leads_on)
        later = steps.cells[found]
        past.append(np.where(exists[:, None], later, ABSENT))
    return np.hstack(past), is_whole


def cells_of(rows: Rows, past: np.ndarray | None, discretizer: Discretizer) -> Cells:
    state = discretizer.states.cell_columns(rows.state)
    action = discretizer.actions.cell_columns(rows.action)
    next_state = discretizer.states.cell_columns(rows.next_state)
    if past is not None:
        next_state = [*next_state, *state, *action, *past.T][: discretizer.width]
        state = [*state, *past.T]
    if rows.next_missing.any():
        next_state = [np.where(rows.next_missing, np.int64(ABSENT), part) for part in next_state]
    return Cells(state, action, next_state)
