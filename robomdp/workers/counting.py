"""Estimating with a Ray cluster: this machine reads, and the others bin and count."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.binning import fit_discretizer
from robomdp.estimation.counts import Counts
from robomdp.estimation.discretizer import Discretizer
from robomdp.estimation.estimate import open_data
from robomdp.estimation.model import EstimatedModel, Origin
from robomdp.estimation.tally import Tally, count_transitions, distinct_cells, no_transitions
from robomdp.logs.rows import Dataset, Rows
from robomdp.workers.cluster import Cluster


def estimate_on_ray(source: Any, address: str, **keywords: Any) -> EstimatedModel:
    """Like `robomdp.estimate`, with the counting spread over the cluster at `address`."""
    data = open_data(source, keywords)
    dataset, features = data.dataset, list(data.code.get("features", ()))
    tallies: list[Tally] = []
    left_out: Counter[str] = Counter()
    with closing(Cluster(address)) as cluster:
        discretizer = data.discretizer or fit_discretizer(dataset, data.recipe, features)
        batches = _whole_episodes(dataset.read()) if discretizer.history else dataset.read()
        for tally, dropped in _counted(cluster, batches, discretizer):
            left_out += dropped
            tallies += [tally] if tally else []
            if tallies and sum(len(t.count) for t in tallies) > 3 * len(tallies[0].count):
                tallies = [_merged(tallies)]
    dataset.left_out += left_out
    if not tallies:
        raise no_transitions(dataset)
    origin = Origin(header=dataset.header, has_reward=dataset.has_reward, left_out=dataset.left_out)
    counted = EstimatedModel(_merged(tallies), replace(discretizer, labels=dataset.labels), origin)
    # Adding no rows to it sorts the labels, and applies the prior and the known rows.
    nothing = _InMemory([])
    nothing.labels, nothing.has_reward = dataset.labels, dataset.has_reward
    return replace(data, dataset=nothing, discretizer=discretizer).estimate(counted)


class _InMemory(Dataset):
    def __init__(self, batches: list[Rows]) -> None:
        super().__init__()
        self._batches = batches

    def _read(self, others: bool) -> Iterator[Rows]:
        return iter(self._batches)


def _counted(
    cluster: Cluster, batches: Iterable[Rows], discretizer: Discretizer
) -> Iterator[tuple[Tally | None, Counter[str]]]:
    """In the order of the batches, so that not even rounding depends on the cluster."""
    shared, under_way = cluster.share(discretizer), deque[Any]()
    for rows in batches:
        under_way.append(cluster.start(_count, rows, shared))
        if len(under_way) > cluster.cores:
            yield cluster.result(under_way.popleft())
    yield from map(cluster.result, under_way)


def _count(rows: Rows, discretizer: Discretizer) -> tuple[Tally | None, Counter[str]]:
    dataset = _InMemory([rows])
    try:
        return count_transitions(dataset, discretizer)[0], dataset.left_out
    except DataError:
        if dataset.left_out.total() < len(rows):
            raise
        return None, dataset.left_out


def _whole_episodes(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Hold rows back until their episode has ended, since a history reaches into earlier ones."""
    held: list[Rows] = []
    for rows in batches:
        held.append(rows)
        if len(ended := rows.episode[rows.terminated | rows.truncated]):
            joined = Rows.join(held)
            is_whole = np.isin(joined.episode, ended)
            yield joined[is_whole]
            held = [joined[~is_whole]]
    if any(map(len, held)):
        yield Rows.join(held)


def _merged(tallies: Sequence[Tally]) -> Tally:
    cells, places = _united([tally.cells for tally in tallies])
    action_cells, actions = _united([tally.action_cells for tally in tallies])
    start_count, action_sum = np.zeros(len(cells), np.int64), np.zeros(action_cells.shape)
    parts = []
    for own, place, action in zip(tallies, places, actions, strict=True):
        start_count[place] += own.start_count
        action_sum[action] += own.action_sum
        keys = place[own.state], action[own.action], place[own.next_state], own.terminated, own.late
        parts.append(Counts(keys, own.count, own.reward_sum, own.reward_spread))
    sums = Counts.merge(parts)
    by_transition = *sums.keys, sums.count, sums.total, sums.spread
    return Tally(cells, start_count, action_cells, action_sum, *by_transition)


def _united(tables: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct cells of all tables, and where each table's cells are among them."""
    stacked = np.concatenate(tables)
    cells, places = distinct_cells([*stacked.T], len(stacked))
    return cells, np.split(places, np.cumsum([len(table) for table in tables[:-1]], dtype=int))
