"""Choosing how many bins each feature gets, by prediction on held-out episodes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from robomdp.estimation.loops import bin_indices, group
from robomdp.estimation.survey import Sample

LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
FOLDS = 5
LEAST_GAIN = 0.01  # a finer grid must cut the error by this share
MOST_UNSEEN = 0.05  # and meet no more than this share of held-out rows in pairs never seen


def choose_edges(
    sample: Sample,
    candidates: Mapping[str, Sequence[np.ndarray]],
    fixed: Sequence[np.ndarray],
    wrap: Collection[str],
    text: Collection[str],
) -> dict[str, np.ndarray]:
    """Climb from the coarsest `candidates` to finer ones while held-out prediction improves.

    A grid predicts a step's next features, reward and termination by their means over the same
    cell and action in the other folds. `fixed` holds the cells of columns that are not in play.
    """
    targets, fold = _targets(sample, wrap, text), _folds(sample)
    bins = {
        name: [bin_indices(sample.values[name], edges) for edges in ladder]
        for name, ladder in candidates.items()
    }

    def score(rungs: Mapping[str, int]) -> tuple[float, float]:
        cells = [*fixed, *(bins[name][rung] for name, rung in rungs.items())]
        return _held_out(group(cells)[1].astype(np.intp), fold, targets)

    best = dict.fromkeys(candidates, 0)
    error, most_unseen = score(best)
    most_unseen += MOST_UNSEEN
    while True:
        # Two rungs at once get past a count whose edges happen to fall badly.
        finer = [best | {name: best[name] + rise} for rise in (1, 2) for name in best]
        finer.append({name: rung + 1 for name, rung in best.items()})
        finer = [r for r in finer if all(r[name] < len(bins[name]) for name in r)]
        gains = [
            (np.log(error / max(new_error, 1e-12)) / (sum(rungs.values()) - sum(best.values())), i)
            for i, rungs in enumerate(finer)
            for new_error, unseen in [score(rungs)]
            if unseen <= most_unseen and new_error < error * (1 - LEAST_GAIN) - 1e-12
        ]
        if not gains:
            return {name: candidates[name][rung] for name, rung in best.items()}
        best = finer[max(gains)[1]]
        error = score(best)[0]


def _folds(sample: Sample) -> np.ndarray:
    """Whole episodes, or stretches of the log where there are too few of those."""
    episodes, place = np.unique(sample.episode, return_inverse=True)
    if len(episodes) < 2 * FOLDS:
        place = np.arange(len(sample)) * 4 * FOLDS // len(sample)
    return place % FOLDS


def _targets(sample: Sample, wrap: Collection[str], text: Collection[str]) -> list[np.ndarray]:
    """What is predicted, each with mean 0 and variance 1."""
    targets = [sample.terminated] if sample.reward is None else [sample.terminated, sample.reward]
    for name, column in sample.next_values.items():
        if name in wrap:
            targets += [np.cos(column), np.sin(column)]
        elif name in text:
            targets += [column == code for code in np.argsort(-np.bincount(column))[:8]]
        else:
            targets.append(column)
    numbers = [target.astype(np.float64) for target in targets]
    return [(target - target.mean()) / target.std() for target in numbers if np.ptp(target)]


def _held_out(
    pair: np.ndarray, fold: np.ndarray, targets: Sequence[np.ndarray]
) -> tuple[float, float]:
    """The mean squared error where the other folds know the pair, and the share where not."""
    own = pair * FOLDS + fold
    elsewhere = np.bincount(pair)[pair] - np.bincount(own)[own]
    if not (seen := elsewhere > 0).any():
        return np.inf, 1.0
    error = 0.0
    for target in targets:
        total = np.bincount(pair, target)[pair] - np.bincount(own, target)[own]
        error += np.mean((target - total / np.maximum(elsewhere, 1)) ** 2, where=seen)
    return error, 1 - seen.mean()
