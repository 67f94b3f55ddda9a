"""Turning rows into cells, with their history if the discretizer has any."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.logs.dataset import Rows, RowWise


class Batch(NamedTuple):
    rows: Rows
    past: np.ndarray | None  # [row, integer]: the part of each state's cell that is history


@dataclass(frozen=True)
class Cells:
    """The cells of some rows, as columns of integers."""

    state: list[np.ndarray]
    action: list[np.ndarray]
    next_state: list[np.ndarray]


@dataclass(frozen=True)
class _BinnedSteps(RowWise):
    cells: np.ndarray  # [row, integer]: the state's cell, then the action's
    next_cells: np.ndarray
    ended: np.ndarray

    @property
    def sort_key(self) -> np.ndarray:
        """Orders the steps by episode, and within it by step."""
        return (self.episode.astype(np.int64) << 32) + self.step


def with_history(
    batches: Iterable[Rows], discretizer: Discretizer, left_out: Counter[str]
) -> Iterator[Batch]:
    """Give each row its history, and count in `left_out` the rows whose history has a gap.

    It is also a gap if a step does not begin in the cell where the one before it ended, as in a
    shuffled table. Rows that a model has counted already serve only as history.
    """
    depth = discretizer.history
    recent: list[_BinnedSteps] = []  # the last steps of the episodes that have not ended
    for rows in batches:
        if not depth:
            if rows.in_model is not None:
                rows = rows[~rows.in_model]
            if len(rows):
                yield Batch(rows, None)
            continue
        new = _binned_steps(rows, discretizer)
        steps = _BinnedSteps.join([*recent, new])
        steps = steps[np.argsort(steps.sort_key, kind="stable")]
        past, is_complete = _look_back(steps, new, depth)
        last_of_episode = np.searchsorted(steps.episode, steps.episode, "right") - 1
        is_recent = last_of_episode - np.arange(len(steps)) < depth
        recent = [steps[is_recent & ~steps.ended[last_of_episode]]]

        is_new = np.ones(len(rows), bool) if rows.in_model is None else ~rows.in_model
        n_incomplete = int((is_new & ~is_complete).sum())
        if n_incomplete:
            left_out["steps whose history falls into a gap"] += n_incomplete
        is_kept = is_new & is_complete
        if is_kept.all():
            yield Batch(rows, past)
        elif is_kept.any():
            yield Batch(rows[is_kept], past[is_kept])


def _binned_steps(rows: Rows, discretizer: Discretizer) -> _BinnedSteps:
    cells = discretizer.states.cell_columns(rows.state)
    cells += discretizer.actions.cell_columns(rows.action)
    next_cells = discretizer.states.cell_columns(rows.next_state)
    return _BinnedSteps(
        rows.episode,
        rows.step,
        np.column_stack(cells).astype(np.int64),
        np.column_stack(next_cells).astype(np.int64),
        rows.terminated | rows.truncated,
    )


def _look_back(steps: _BinnedSteps, new: _BinnedSteps, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the `depth` steps before each new one among the sorted `steps`, and whether all are."""
    keys = steps.sort_key
    state_width = new.next_cells.shape[1]
    is_complete = np.ones(len(new), bool)
    past = []
    cells = new.cells
    for lag in range(1, depth + 1):
        wanted = new.sort_key - lag
        found = np.searchsorted(keys, wanted)
        is_in_episode = new.step >= lag
        is_connected = (steps.next_cells[found] == cells[:, :state_width]).all(axis=1)
        is_complete &= ~is_in_episode | ((keys[found] == wanted) & is_connected)
        cells = steps.cells[found]
        past.append(np.where(is_in_episode[:, None], cells, ABSENT))
    return np.hstack(past), is_complete


def cells_of(batch: Batch, discretizer: Discretizer) -> Cells:
    rows, past = batch
    state = discretizer.states.cell_columns(rows.state)
    action = discretizer.actions.cell_columns(rows.action)
    next_state = discretizer.states.cell_columns(rows.next_state)
    if past is not None:
        next_state = [*next_state, *state, *action, *past.T][: discretizer.width]
        state = [*state, *past.T]
    if rows.next_missing.any():
        next_state = [np.where(rows.next_missing, np.int64(ABSENT), part) for part in next_state]
    return Cells(state, action, next_state)
