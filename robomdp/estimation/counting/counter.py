"""Counting a data set's transitions in one pass."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.counting.group_statistics import GroupStatistics
from robomdp.estimation.counting.partial_counts import PartialCounts
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.history import Batch, cells_of, with_history
from robomdp.logs.dataset import Dataset
from robomdp.logs.threads import threaded_map
from robomdp.mdp.solvers.compiled import stop_interpreting

if TYPE_CHECKING:
    from robomdp.estimation.counting.hash_counter import HashCounter

HASH_COUNTER_ROWS = 400_000  # batches this long come from a source that is worth loading Numba for


def count_transitions(
    dataset: Dataset, discretizer: Discretizer, earlier: TransitionCounts | None = None
) -> tuple[TransitionCounts, Discretizer]:
    """Count a data set on this machine, on top of `earlier` counts. Returns what `add_up` does."""
    parts = count_batches(discretizer, read_batches(dataset, discretizer))
    if earlier:
        parts = chain([PartialCounts.from_counts(earlier, discretizer)], parts)
    return add_up(parts, dataset, discretizer)


def read_batches(dataset: Dataset, discretizer: Discretizer) -> Iterator[Batch]:
    rows = dataset.read()  # this replaces `dataset.left_out`
    return with_history(rows, discretizer, dataset.left_out)


class _BinnedBatch(NamedTuple):
    counts: PartialCounts
    # If there is a hash counter, the transitions are not in `counts`, and are left to it.
    counter: "HashCounter | None"
    keys: list[np.ndarray]
    reward: np.ndarray | None


def count_batches(discretizer: Discretizer, batches: Iterable[Batch]) -> Iterator[PartialCounts]:
    """Bin and count batches in threads. The sum of the results covers them all."""
    counter = None

    def with_counter(batch: Batch) -> "tuple[Batch, HashCounter | None]":
        nonlocal counter
        if counter is None and len(batch.rows) >= HASH_COUNTER_ROWS:
            from robomdp.estimation.counting.hash_counter import HashCounter

            stop_interpreting()  # with Numba loaded, checking the model is faster compiled
            counter = HashCounter()
        return batch, counter

    binned = threaded_map(lambda pair: _bin(discretizer, *pair), map(with_counter, batches))
    # One thread fills the table, in the source's order, so that rounding never varies.
    yield from threaded_map(_add_to_counter, binned, threads=1)
    if counter:
        yield PartialCounts(counter.flush(), [], {})


def add_up(
    parts: Iterable[PartialCounts], dataset: Dataset, discretizer: Discretizer
) -> tuple[TransitionCounts, Discretizer]:
    """Add up the counts of a whole data set.

    Returns:
        The counts, and the discretizer with every text label that was met, in sorted order.
    """
    total = PartialCounts.merge(parts)
    if total is None:
        raise no_transitions(dataset)
    if dataset.labels:
        total = total.with_sorted_labels(replace(discretizer, labels=dataset.labels))
        labels = {name: sorted(texts) for name, texts in dataset.labels.items()}
        discretizer = replace(discretizer, labels=labels)
    return total.to_counts(discretizer), discretizer


def no_transitions(dataset: Dataset) -> DataError:
    causes = "".join(
        f" Left out, as {cause}: {count}." for cause, count in dataset.left_out.items()
    )
    return DataError(
        f"The source holds no transition.{causes} A time series needs two or more rows of one "
        "episode; a table of whole transitions needs its next-state columns."
    )


def _bin(discretizer: Discretizer, batch: Batch, counter: "HashCounter | None") -> _BinnedBatch:
    rows = batch.rows
    cells = cells_of(batch, discretizer)
    is_late = rows.late & ~rows.terminated
    keys = [*cells.state, *cells.action, *cells.next_state, rows.terminated, is_late]
    first_steps = np.flatnonzero(rows.step == 0)
    action_values = list(discretizer.actions.values(rows.action).values())
    counts = PartialCounts(
        [] if counter else [GroupStatistics.of(keys, rows.reward)],
        [GroupStatistics.of([column[first_steps] for column in cells.state])],
        {
            index: GroupStatistics.of(cells.action, action_values[index])
            for index in discretizer.actions.binned_indices
        },
    )
    return _BinnedBatch(counts, counter, keys, rows.reward)


def _add_to_counter(batch: _BinnedBatch) -> PartialCounts:
    if batch.counter is None:
        return batch.counts
    return replace(batch.counts, transitions=batch.counter.add(batch.keys, batch.reward))
