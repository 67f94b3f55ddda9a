"""A first look at the data, for bins that depend on it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.estimation.counting.transition_counts import no_transitions
from robomdp.estimation.discretize.features import Features
from robomdp.logs.dataset import Columns, Dataset, RowWise

SAMPLE_ROWS = 200_000


@dataclass(frozen=True)
class Sample(RowWise):
    values: Columns  # the state's features, then the action's columns
    next_values: Columns
    reward: np.ndarray | None
    terminated: np.ndarray
    lot: np.ndarray  # random; the rows with the lowest lots stay

    def thinned(self, rows: int) -> Self:
        if rows >= len(self):
            return self
        return self[self.lot <= np.partition(self.lot, rows - 1)[rows - 1]]


@dataclass(frozen=True)
class DataSummary:
    low: dict[str, float]  # over all rows, as are the next two
    high: dict[str, float]
    fractional: set[str]  # features that are not always whole numbers
    sample: Sample  # every row, or SAMPLE_ROWS of them drawn at random; in the source's order


def survey(dataset: Dataset, states: Features, actions: Features, seed: int) -> DataSummary:
    low: dict[str, float] = {}
    high: dict[str, float] = {}
    fractional: set[str] = set()
    kept: list[Sample] = []
    random, highest_lot = np.random.default_rng(seed), 1.0
    for rows in dataset.read():
        if (late := rows.late & ~rows.terminated).any():
            rows = rows[~late]
        if not len(rows):
            continue
        values = states.values(rows.state) | actions.values(rows.action)
        next_values = states.values(rows.next_state)
        for name, column in [*values.items(), *next_values.items()]:
            low[name] = min(low.get(name, np.inf), float(column.min()))
            high[name] = max(high.get(name, -np.inf), float(column.max()))
            if (
                name not in fractional
                and column.dtype.kind == "f"
                and (np.rint(column) != column).any()
            ):
                fractional.add(name)
        lot = random.random(len(rows))
        batch = Sample(
            rows.episode, rows.step, values, next_values, rows.reward, rows.terminated, lot
        )
        kept = [Sample.join([*kept, batch[np.flatnonzero(lot <= highest_lot)]])]
        if len(kept[0]) > SAMPLE_ROWS:
            kept = [kept[0].thinned(SAMPLE_ROWS)]
            highest_lot = kept[0].lot.max()
    if not kept:
        raise no_transitions(dataset)
    return DataSummary(low, high, fractional, kept[0])
