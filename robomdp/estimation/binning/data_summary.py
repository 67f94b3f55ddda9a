"""A first pass over the data, for bins that depend on it: ranges, and a random sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.estimation.counting.counter import no_transitions
from robomdp.estimation.discretize.features import Features
from robomdp.logs.dataset import Columns, Dataset, RowWise

SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class TransitionSample(RowWise):
    values: Columns  # the state's features, then the action's columns
    next_values: Columns
    reward: np.ndarray | None
    terminated: np.ndarray
    random_key: np.ndarray  # uniform in [0, 1); a sample keeps the rows with the lowest keys

    def subsample(self, n_rows: int) -> Self:
        if n_rows >= len(self):
            return self
        highest_key = np.partition(self.random_key, n_rows - 1)[n_rows - 1]
        return self[self.random_key <= highest_key]


@dataclass(frozen=True)
class DataSummary:
    """`low`, `high` and `fractional` cover every row, and not only the sample."""

    low: dict[str, float]
    high: dict[str, float]
    fractional: set[str]  # features that are not always whole numbers
    sample: TransitionSample  # up to SAMPLE_ROWS rows drawn at random, in the source's order


def summarize_data(dataset: Dataset, states: Features, actions: Features, seed: int) -> DataSummary:
    """Read the data once, leaving out late steps as the model will."""
    low: dict[str, float] = {}
    high: dict[str, float] = {}
    fractional: set[str] = set()
    sample: TransitionSample | None = None
    random = np.random.default_rng(seed)
    highest_key = 1.0
    for rows in dataset.read():
        is_late = rows.late & ~rows.terminated
        if is_late.any():
            rows = rows[~is_late]
        if not len(rows):
            continue
        values = states.values(rows.state) | actions.values(rows.action)
        next_values = states.values(rows.next_state)
        for name, column in [*values.items(), *next_values.items()]:
            low[name] = min(low.get(name, np.inf), float(column.min()))
            high[name] = max(high.get(name, -np.inf), float(column.max()))
            if name not in fractional and _has_fractions(column):
                fractional.add(name)
        keys = random.random(len(rows))
        batch = TransitionSample(
            rows.episode, rows.step, values, next_values, rows.reward, rows.terminated, keys
        )
        batch = batch[np.flatnonzero(keys <= highest_key)]
        sample = batch if sample is None else TransitionSample.join([sample, batch])
        if len(sample) > SAMPLE_ROWS:
            sample = sample.subsample(SAMPLE_ROWS)
            highest_key = sample.random_key.max()
    if sample is None:
        raise no_transitions(dataset)
    return DataSummary(low, high, fractional, sample)


def _has_fractions(column: np.ndarray) -> bool:
    return column.dtype.kind == "f" and bool((np.rint(column) != column).any())
