"""The tally: all that a model knows of its data, as plain arrays."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.counting.group_statistics import GroupStatistics, RunningCounts
from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.estimation.discretize.history import cells_of, with_history
from robomdp.estimation.grouping import group_rows
from robomdp.logs.dataset import Dataset, Rows
from robomdp.logs.threads import THREADS, threaded_map

if TYPE_CHECKING:
    from robomdp.estimation.counting.hash_counter import HashCounter

Mapper = Callable[[Any, Any], Iterable[Any]]
LEDGER_ROWS = 400_000  # batches this long come from a source that is worth loading Numba for


@dataclass(frozen=True)
class TransitionCounts:
    """Distinct transitions with their counts, in ascending order. Tallies merge by adding."""

    cells: np.ndarray  # [cell, integer], ascending
    start_count: np.ndarray  # [cell]: episodes that began there
    action_cells: np.ndarray  # [action, integer], ascending
    action_sum: np.ndarray  # [action, integer]: the sum of the logged values, where they are binned

    state: np.ndarray  # [transition], indices into `cells`
    action: np.ndarray  # indices into `action_cells`
    next_state: np.ndarray
    terminated: np.ndarray
    late: np.ndarray  # the step was late and did not terminate
    count: np.ndarray
    reward_sum: np.ndarray
    reward_spread: np.ndarray  # the sum of squared deviations from the mean reward


@dataclass(frozen=True)
class _Part:
    """A tally in the making, with every cell spelled out."""

    transitions: list[GroupStatistics]  # keyed by state, action, next state, terminated and late
    starts: GroupStatistics  # keyed by state
    actions: list[
        GroupStatistics
    ]  # keyed by action; one for each binned column, whose values it sums


def count_transitions(
    dataset: Dataset,
    discretizer: Discretizer,
    earlier: TransitionCounts | None = None,
    mapper: Mapper | None = None,
) -> tuple[TransitionCounts, Discretizer]:
    """TransitionCounts a data set in one pass, on top of an `earlier` tally.

    The discretizer comes back with every text label that was met, in sorted order. A `mapper`
    works like `map`, in order, and may count the batches on other machines.
    """
    transitions, starts = RunningCounts(), RunningCounts()
    actions = [RunningCounts() for _ in _binned(discretizer)]

    def add(part: _Part) -> None:
        for counts in part.transitions:
            transitions.add(counts)
        starts.add(part.starts)
        for running, counts in zip(actions, part.actions, strict=True):
            running.add(counts)

    if earlier:
        add(_spelled_out(earlier, discretizer))
    is_empty = earlier is None
    with_past = with_history(dataset.read(), discretizer, dataset.left_out)
    ledgers: dict[int, HashCounter] = {}

    def count(numbered: tuple[int, tuple[Rows, np.ndarray | None]]) -> _Part:
        number, batch = numbered
        # Batches that are under way together get different ledgers, and always the same ones.
        if (turn := number % THREADS) not in ledgers and len(batch[0]) >= LEDGER_ROWS:
            from robomdp.estimation.counting.hash_counter import HashCounter

            ledgers[turn] = HashCounter()
        return _count(discretizer, ledgers.get(turn), batch)

    elsewhere = mapper and mapper(partial(_count, discretizer, None), with_past)
    for part in elsewhere or threaded_map(count, enumerate(with_past)):
        add(part)
        is_empty = False
    for left in threaded_map(lambda turn: ledgers[turn].emptied(), sorted(ledgers)):
        for counts in left:
            transitions.add(counts)
    if is_empty:
        raise no_transitions(dataset)
    whole = _Part(
        [transitions.merged()], starts.merged(), [running.merged() for running in actions]
    )
    if dataset.labels:
        as_read = replace(discretizer, labels=dataset.labels)
        labels = {name: sorted(texts) for name, texts in dataset.labels.items()}
        discretizer, whole = replace(discretizer, labels=labels), _in_label_order(whole, as_read)
    return _indexed(whole, discretizer), discretizer


def no_transitions(dataset: Dataset) -> DataError:
    causes = "".join(
        f" Left out, as {cause}: {count}." for cause, count in dataset.left_out.items()
    )
    return DataError(
        f"The source holds no transition.{causes} A time series needs two or more rows of one "
        "episode; a table of whole transitions needs its next-state columns."
    )


def _binned(discretizer: Discretizer) -> list[int]:
    edges = discretizer.actions.edges.values()
    return [place for place, inner in enumerate(edges) if inner is not None]


def _count(
    discretizer: Discretizer, ledger: "HashCounter | None", batch: tuple[Rows, np.ndarray | None]
) -> _Part:
    rows, past = batch
    cells = cells_of(rows, past, discretizer)
    flags = [rows.terminated, rows.late & ~rows.terminated]
    first = np.flatnonzero(rows.step == 0)
    values = list(discretizer.actions.values(rows.action).values())
    keys = [*cells.state, *cells.action, *cells.next_state, *flags]
    return _Part(
        ledger.add(keys, rows.reward) if ledger else [GroupStatistics.of(keys, rows.reward)],
        GroupStatistics.of([column[first] for column in cells.state]),
        [GroupStatistics.of(cells.action, values[place]) for place in _binned(discretizer)],
    )


def _spelled_out(tally: TransitionCounts, discretizer: Discretizer) -> _Part:
    state, next_state = tally.cells[tally.state].T, tally.cells[tally.next_state].T
    keys = [*state, *tally.action_cells[tally.action].T, *next_state, tally.terminated, tally.late]
    began = np.flatnonzero(tally.start_count)
    uses = np.bincount(tally.action, tally.count)
    return _Part(
        [GroupStatistics(keys, tally.count, tally.reward_sum, tally.reward_spread)],
        GroupStatistics(
            [*tally.cells[began].T], tally.start_count[began], *np.zeros((2, len(began)))
        ),
        [
            GroupStatistics([*tally.action_cells.T], uses, tally.action_sum[:, place], 0 * uses)
            for place in _binned(discretizer)
        ],
    )


def _in_label_order(part: _Part, as_read: Discretizer) -> _Part:
    """Renumber texts alphabetically, so that a model does not depend on the order of its rows."""

    def renumbered(
        counts: GroupStatistics, texts: Sequence[Sequence[str] | None]
    ) -> GroupStatistics:
        keys = list(counts.keys)
        for place, names in enumerate(texts):
            if names:
                rank = np.argsort(sorted(range(len(names)), key=names.__getitem__))
                codes = keys[place].astype(np.int64)
                keys[place] = np.where(codes == ABSENT, ABSENT, rank.take(codes, mode="clip"))
        return GroupStatistics.merge([replace(counts, keys=keys)])

    state, action = as_read.state_texts, as_read.action_texts
    return _Part(
        [renumbered(counts, state + action + state) for counts in part.transitions],
        renumbered(part.starts, state),
        [renumbered(counts, action) for counts in part.actions],
    )


def _indexed(part: _Part, discretizer: Discretizer) -> TransitionCounts:
    (transitions,) = part.transitions
    *keys, terminated, late = transitions.keys
    width, size = discretizer.width, len(transitions)
    sides = zip(keys[:width], keys[-width:], part.starts.keys, strict=True)
    cells, places = distinct_cells([np.concatenate(side) for side in sides], 2 * size)
    action_cells, action = distinct_cells(keys[width:-width], size)
    action_sum = np.zeros(action_cells.shape)
    for place, counts in zip(_binned(discretizer), part.actions, strict=True):
        action_sum[:, place] = counts.total
    start_count = np.zeros(len(cells), np.int64)
    start_count[places[2 * size :]] = part.starts.count
    return TransitionCounts(
        cells=cells,
        start_count=start_count,
        action_cells=action_cells,
        action_sum=action_sum,
        state=places[:size],
        action=action,
        next_state=places[size : 2 * size],
        terminated=terminated.astype(bool),
        late=late.astype(bool),
        count=transitions.count,
        reward_sum=transitions.total,
        reward_spread=transitions.spread,
    )


def distinct_cells(columns: Sequence[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in ascending order, and each row's index among them."""
    if not columns:  # the one action of a chain
        return np.zeros((1, 0), np.int64), np.zeros(rows, np.int32)
    first, places = group_rows(columns)
    cells = np.column_stack([column[first] for column in columns])
    is_narrow = cells.min() >= 0 and cells.max() < 256
    return cells.astype(np.uint8 if is_narrow else np.int64), places.astype(np.int32)
