"""Does an outcome depend on which log a step is from, once its state and action are known?

In each pair, the squared gap between the two logs' means is divided by what shuffling the pair's
steps would give on average. That is 1 for logs alike, however thin the pair. Its sum over the
pairs finds broad differences, and its maximum finds local ones. Both are ranked among the values
that they take when whole blocks are dealt anew between the logs, which keeps the dependence within
an episode. The largest score of each deal allows for there being many outcomes (Westfall and
Young's max-T).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.compare.outcomes import Outcome
from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.analysis.steps import centred
from robomdp.estimation.grouping import group_rows

DEALS = 499
MOST_PAIRS = 5_000  # beyond this, the pairs that the logs share best are tested
MOST_CLASSES = 16
LEVEL = 0.05  # the chance of any false finding at all
# Another policy enters a cell elsewhere. That can move the cell's mean by about its own scatter.
CLEAR_SCATTERS, CLEAR_SPREAD = 2.0, 0.01


@dataclass(frozen=True)
class Gap:
    """How far apart the logs are in one outcome. For classes, distances are probabilities."""

    outcome: Outcome
    size: float  # the root mean square gap over the shared pairs, less what noise gives
    scatter: float  # the standard deviation within one pair of one log
    spread: float  # and over all steps
    by_pair: np.ndarray  # the shares of `size` squared
    pair_scores: np.ndarray
    scores: np.ndarray  # [deal, sum or maximum]; the first deal is the real one
    p_value: float = 1.0
    pair_p_values: np.ndarray | None = None

    @property
    def relative(self) -> float:
        return self.size / self.spread

    @property
    def is_clear(self) -> bool:
        return self.size > max(CLEAR_SCATTERS * self.scatter, CLEAR_SPREAD * self.spread)


def gaps(
    logs: TwoLogs, context: np.ndarray, outcomes: Iterable[Outcome], seed: int
) -> tuple[np.ndarray, list[Gap]]:
    """Test outcomes within each value of `context`. Give the values used, and the gaps."""
    names, context = np.unique(context, return_inverse=True)
    count, in_b = np.bincount(context), np.bincount(context, logs.in_b)
    best = np.lexsort((-count, -np.minimum(in_b, count - in_b)))
    best = np.sort(best[count[best] > 1][:MOST_PAIRS])
    place = np.full(len(names), -1)
    place[best] = np.arange(len(best))
    real = (np.bincount(logs.block, logs.in_b) > 0).astype(float)
    deals = np.random.default_rng(seed).permuted(np.tile(real, (DEALS, 1)), axis=1)
    deals = np.vstack([real, deals])
    found = [gap for o in outcomes if (gap := _gap(o, logs, place[context], len(best), deals))]
    if not found:
        return names[best], []
    highest = np.sort(np.max([gap.scores.max(axis=1) for gap in found], axis=0))

    def p_value(score: np.ndarray) -> np.ndarray:
        return (len(highest) - highest.searchsorted(score - 1e-6)) / len(highest)

    return names[best], [
        replace(g, p_value=float(p_value(g.scores[0].max())), pair_p_values=p_value(g.pair_scores))
        for g in found
    ]


def _gap(
    outcome: Outcome, logs: TwoLogs, pair: np.ndarray, pairs: int, deals: np.ndarray
) -> Gap | None:
    """None if the outcome never varies within a pair that the logs share."""
    rows = outcome.counts & (pair >= 0)
    if not rows.any():
        return None
    values, pair, blocks = outcome.values[rows], pair[rows], deals.shape[1]
    place = logs.block[rows].astype(np.int64) * pairs + pair

    def dealt(weights: np.ndarray) -> np.ndarray:
        """B's sum in each pair, under each deal."""
        return deals @ np.bincount(place, weights, blocks * pairs).reshape(blocks, pairs)

    count, in_b = np.bincount(pair, minlength=pairs), dealt(np.ones(len(pair)))
    weight = in_b * (count - in_b) / count.clip(1)
    squares, variance, scatter, spread = np.zeros(weight.shape), np.zeros(pairs), 0.0, 0.0
    own = 2 * pair + logs.in_b[rows]
    freedom = max(len(own) - np.count_nonzero(np.bincount(own)), 1)
    for column in _indicators(values, pair) if outcome.is_class else [values.astype(float)]:
        residual = centred(column, pair)
        squares += dealt(residual) ** 2
        variance += np.bincount(pair, residual**2, pairs) / (count - 1).clip(1)
        scatter += (centred(column, own) ** 2).sum() / freedom
        spread += column.var()
    is_used = (weight > 0) & (variance > 1e-14 * spread) & (spread > 0)
    if not is_used[0].any():
        return None
    ratio = np.divide(squares, weight * variance, np.ones(weight.shape), where=is_used)
    by_pair = (ratio[0] - 1) * variance / weight[0].sum()
    # A few odd steps, set against many, must not outweigh all the other pairs.
    excess = (np.minimum(ratio, 4 * np.minimum(in_b, count - in_b)) - 1) * is_used
    scores = np.column_stack([excess.sum(1) / np.sqrt(is_used.sum(1).clip(1)), excess.max(1)])
    centre, scale = scores.mean(axis=0), scores.std(axis=0).clip(0.5)
    size, scatter, spread = np.sqrt([max(by_pair.sum(), 0), scatter, spread]).tolist()
    pair_scores = (excess[0] - centre[1]) / scale[1]
    return Gap(outcome, size, scatter, spread, by_pair, pair_scores, (scores - centre) / scale)


def _indicators(classes: np.ndarray, pair: np.ndarray) -> Iterator[np.ndarray]:
    """One column for each pair's commonest class, one for its second, and so on.

    They are scaled so that moving a probability p between two classes is a distance of p.
    """
    first, kind = group_rows([pair, classes])
    order = np.lexsort((-np.bincount(kind), pair[first]))
    rank = np.empty(len(first), int)
    rank[order] = np.arange(len(first)) - pair[first].searchsorted(pair[first])
    for place in range(min(rank.max() + 1, MOST_CLASSES)):
        yield (rank[kind] == place) * np.sqrt(0.5)
