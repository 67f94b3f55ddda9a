"""A first pass over the data, for bins that depend on it: ranges, and a random sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.estimation.counting.counter import no_transitions
from robomdp.estimation.discretize.features import Features
from robomdp.logs.dataset import Columns, Dataset, Rows, RowWise
from robomdp.logs.threads import threaded_map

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
        return self[np.flatnonzero(self.random_key <= highest_key)]


@dataclass(frozen=True)
class DataSummary:
    """`low`, `high` and `fractional` cover every row, and not only the sample."""

    low: dict[str, float]
    high: dict[str, float]
    fractional: set[str]  # features that are not always whole numbers
    sample: TransitionSample  # up to SAMPLE_ROWS rows drawn at random, in the source's order


def summarize_data(
    dataset: Dataset, states: Features, actions: Features, seed: int, needs_sample: bool = True
) -> DataSummary:
    """Read the data once, leaving out late steps as the model will.

    Unless it is needed, the sample may have no rows.
    """
    low: dict[str, float] = {}
    high: dict[str, float] = {}
    fractional: set[str] = set()
    samples: list[TransitionSample] = []
    random = np.random.default_rng(seed)
    highest_key = 1.0

    def measure(rows: Rows) -> tuple[Rows, Columns, Columns, list[tuple[str, float, float]]]:
        values = states.values(rows.state) | actions.values(rows.action)
        next_values = states.values(rows.next_state)
        ranges = []
        for name, column in [*values.items(), *next_values.items()]:
            ranges.append((name, float(column.min()), float(column.max())))
            if name not in fractional and _has_fractions(column):
                fractional.add(name)
        return rows, values, next_values, ranges

    batches = filter(len, map(_without_late_steps, dataset.read_first_pass()))
    for rows, values, next_values, ranges in threaded_map(measure, batches):
        for name, lowest, highest in ranges:
            low[name] = min(low.get(name, np.inf), lowest)
            high[name] = max(high.get(name, -np.inf), highest)
        # In single precision, the edges depend on which values were logged.
        needs_sample |= any(column.dtype == np.float32 for column in values.values())
        keys = random.random(len(rows) if needs_sample else 0)
        batch = TransitionSample(
            rows.episode, rows.step, values, next_values, rows.reward, rows.terminated, keys
        )
        samples.append(batch[np.flatnonzero(keys <= highest_key)])
        if sum(map(len, samples)) > 2 * SAMPLE_ROWS:
            samples = [TransitionSample.join(samples).subsample(SAMPLE_ROWS)]
            highest_key = samples[0].random_key.max()
    if not samples:
        raise no_transitions(dataset)
    return DataSummary(low, high, fractional, TransitionSample.join(samples).subsample(SAMPLE_ROWS))


def _without_late_steps(rows: Rows) -> Rows:
    is_late = rows.late & ~rows.terminated
    return rows[~is_late] if is_late.any() else rows


def _has_fractions(column: np.ndarray) -> bool:
    """The first few values mostly settle it."""
    parts = (column[:100], column) if column.dtype.kind == "f" else ()
    return any((np.rint(part) != part).any() for part in parts)
