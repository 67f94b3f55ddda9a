"""Choosing how many bins each feature gets, by prediction on held-out episodes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from robomdp.estimation.binning.data_summary import Sample
from robomdp.estimation.grouping import bin_indices, group_rows

LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
FOLDS = 5
LEAST_GAIN = 0.005  # a finer grid must cut the error by this share
MOST_AUTOMATIC = 100
_WORK_PER_ROUND = 20_000_000


def affordable(sample: Sample, features: int) -> Sample:
    """Each round tries every feature on every target, so a wide state gets fewer rows."""
    return sample.thinned(max(5000, _WORK_PER_ROUND // (features * len(sample.values))))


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

    def error_of(rungs: Mapping[str, int]) -> float:
        cells = [*fixed, *(bins[name][rung] for name, rung in rungs.items())]
        return _held_out_error(group_rows(cells, ordered=False)[1].astype(np.intp), fold, targets)

    best = dict.fromkeys(candidates, 0)
    error = error_of(best)
    while True:
        # Longer strides get past a count whose edges happen to fall badly.
        strides = [[best | {name: best[name] + rise} for name in best] for rise in (1, 2, 4)]
        strides.append([{name: rung + 1 for name, rung in best.items()}])
        for finer in strides:
            finer = [rungs for rungs in finer if all(rungs[n] < len(bins[n]) for n in rungs)]
            errors = [error_of(rungs) for rungs in finer]
            if errors and min(errors) < error * (1 - LEAST_GAIN) - 1e-9:
                best, error = finer[np.argmin(errors)], min(errors)
                break
        else:
            break
    # A grid so fine that no pair recurs predicts the overall means, which may beat a coarse one.
    if error >= len(targets) * (1 - LEAST_GAIN):
        best = dict.fromkeys(candidates, 0)
    return {name: candidates[name][rung] for name, rung in best.items()}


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


def _held_out_error(pair: np.ndarray, fold: np.ndarray, targets: Sequence[np.ndarray]) -> float:
    """The summed mean squared errors. A pair that no other fold has gets the overall mean, 0."""
    pairs = int(pair.max()) + 1
    place = fold * pairs + pair
    rows = np.bincount(place, minlength=FOLDS * pairs).reshape(FOLDS, pairs)
    elsewhere = np.maximum(rows.sum(axis=0) - rows, 1)
    error = 0.0
    for target in targets:
        total = np.bincount(place, target, FOLDS * pairs).reshape(FOLDS, pairs)
        guess = (total.sum(axis=0) - total) / elsewhere
        # The sum of (target - guess)² over a fold's rows, where the target's mean square is 1.
        error += 1 + float((guess * (rows * guess - 2 * total)).sum()) / len(pair)
    return error
