"""A source's single transitions, with states and actions as indices into its model's."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.estimation.data import prepare_data
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.discretize.features import Features
from robomdp.estimation.discretize.history import cells_of, with_history
from robomdp.estimation.grouping import group_rows
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.signatures import TransitionSource
from robomdp.logs.dataset import Columns, Dataset, RowWise


@dataclass(frozen=True)
class IndexedTransitions(RowWise):
    """Transitions in the source's order. Episodes may interleave, and their steps may have gaps.

    The model counted exactly the rows in `is_counted`. Only other rows can hold a state of -1,
    which stands for a cell that is not in the model.
    """

    state: np.ndarray  # indices into `model.states`
    action: np.ndarray  # indices into `model.actions`
    reward: np.ndarray | None
    next_state: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    late: np.ndarray
    columns: Columns  # when the step began: the state's entries, and those left out of it
    next_columns: Columns  # the state's entries when it ended
    action_columns: Columns  # before binning

    @property
    def is_counted(self) -> np.ndarray:
        return ~self.late | self.terminated


def indexed_transitions(
    source: TransitionSource, **keywords: Any
) -> tuple[EstimatedModel, Callable[[], Iterator[IndexedTransitions]]]:
    """Take what `estimate` takes. Give the model, and a function that streams its transitions.

    The raw columns include a log's summaries. A text is an integer code: for the state and the
    action, an index into `model.discretizer.labels`. Outside the state, a value that cannot be
    read is NaN.
    """
    data = prepare_data(source, keywords)
    model = EstimatedModel.from_data(data)
    return model, lambda: _batches(data.dataset, model)


def _batches(dataset: Dataset, model: EstimatedModel) -> Iterator[IndexedTransitions]:
    discretizer = model.discretizer
    header = dataset.header
    dataset.labels = {name: list(texts) for name, texts in discretizer.labels.items()}
    summaries = Features(header.meaning.state_names, header.summaries, header.summaries)
    actions = CellIndex(model.action_cells)
    for batch in with_history(dataset.read(others=True), discretizer, Counter()):
        rows = batch.rows
        cells = cells_of(batch, discretizer)
        yield IndexedTransitions(
            episode=rows.episode,
            step=rows.step,
            state=_indices(cells.state, model.states),
            action=_indices(cells.action or [np.zeros(len(rows), np.int8)], actions),
            reward=rows.reward,
            next_state=_indices(cells.next_state, model.states),
            terminated=rows.terminated,
            truncated=rows.truncated,
            late=rows.late,
            columns={**rows.others, **rows.state, **summaries.values(rows.state)},
            next_columns={**rows.next_state, **summaries.values(rows.next_state)},
            action_columns=rows.action,
        )


def _indices(columns: list[np.ndarray], index: CellIndex) -> np.ndarray:
    first_rows, groups = group_rows(columns)
    return index.find(np.column_stack([column[first_rows] for column in columns]))[groups]
