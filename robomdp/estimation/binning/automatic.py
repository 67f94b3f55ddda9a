"""Choosing how many bins each feature gets, by cross-validation over episodes.

docs/methods/estimation.md gives the formulas.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from robomdp.errors import ConfigError, DataError, short_list
from robomdp.estimation.binning.data_summary import DataSummary, TransitionSample
from robomdp.estimation.binning.edges import EdgesByName, fitted_edges
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.grid import Grid, bin_indices
from robomdp.estimation.grouping import group_rows
from robomdp.estimation.validation import BinRule
from robomdp.logs.dataset import Dataset

BIN_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)  # the candidates
FOLDS = 5
MIN_GAIN = 0.005  # a finer grid must cut the error by this share
MAX_COLUMNS = 100
_BLOCKS_PER_FOLD = 4  # where there are too few episodes to make folds of them
_MAX_TEXT_TARGETS = 8  # of a text column, only the commonest labels are predicted
_MIN_SAMPLE_ROWS = 5000
_WORK_PER_ROUND = 20_000_000  # rows × features to refine × features to predict

Levels = dict[str, int]  # for each feature, an index into its candidates


def automatic_edges(
    dataset: Dataset,
    names: Sequence[str],
    fixed_edges: EdgesByName,
    clusters: Clusters | None,
    wrap: Sequence[str],
    summary: DataSummary,
) -> EdgesByName:
    """Choose the edges of `names`. The other columns have `fixed_edges`, or are in `clusters`."""
    if len(names) > MAX_COLUMNS:
        raise ConfigError(
            f"'auto' chooses the bins of up to {MAX_COLUMNS} columns, and {len(names)} ask for "
            "it. Choose fewer for the state, or use clusters."
        )
    # Each round tries every feature on every target, so a wide state gets fewer rows.
    n_rows = _WORK_PER_ROUND // (len(names) * len(summary.sample.values))
    sample = summary.sample.subsample(max(_MIN_SAMPLE_ROWS, n_rows))
    fixed_cells = Grid(list(fixed_edges), fixed_edges).cell_columns(sample.values)
    if clusters:
        fixed_cells.append(clusters.nearest(sample.values))
    candidates = {
        name: [
            fitted_edges(name, BinRule(count=count), name in wrap, summary)
            for count in BIN_COUNTS
            if count > 1 or name not in dataset.action_columns  # one action leaves no choice
        ]
        for name in names
    }
    actions = {name: candidates[name][0] for name in names if name in dataset.action_columns}
    _require_repeated_actions(actions, sample)
    chosen = _search(sample, candidates, fixed_cells, _targets(sample, wrap, dataset.labels))
    state = [name for name in sample.values if name not in dataset.action_columns]
    if all(name in chosen and not len(chosen[name]) for name in state):
        raise DataError(
            f"'auto' finds no bins of {short_list(state, 4)} that improve prediction from these "
            f"{len(sample):,} steps, so the model would have one state. Choose fewer columns for "
            "the state and the action (--state, --action), give the bins yourself (--bins "
            "NAME=4), fit clusters (--clusters 50), or log more steps."
        )
    return {name: edges.tolist() for name, edges in chosen.items()}


def _require_repeated_actions(coarsest: Mapping[str, np.ndarray], sample: TransitionSample) -> None:
    """Every further column doubles the actions, and one that is tried once predicts nothing."""
    if len(coarsest) < 2:
        return
    bins = [bin_indices(sample.values[name], edges) for name, edges in coarsest.items()]
    first_rows, _ = group_rows(bins)
    if len(first_rows) > len(sample) / 2:
        raise DataError(
            f"Even with two bins each, the action's {len(coarsest)} columns make "
            f"{len(first_rows):,} different actions in {len(sample):,} steps, too many for 'auto' "
            "to estimate. Name a few of them (--action), or none (--action '') to model the "
            "logged behaviour as a Markov chain. For a state of many columns, fit clusters "
            "(--clusters 50)."
        )


def _search(
    sample: TransitionSample,
    candidates: Mapping[str, Sequence[np.ndarray]],
    fixed_cells: Sequence[np.ndarray],
    targets: Sequence[np.ndarray],
) -> dict[str, np.ndarray]:
    """Go greedily from the coarsest candidates to finer ones, while the held-out error falls."""
    fold = _folds(sample)
    bins = {
        name: [bin_indices(sample.values[name], edges) for edges in all_edges]
        for name, all_edges in candidates.items()
    }

    def error_of(levels: Levels) -> float:
        cells = [*fixed_cells, *(bins[name][level] for name, level in levels.items())]
        _, pair = group_rows(cells)
        return _held_out_error(pair, fold, targets)

    def exists(levels: Levels) -> bool:
        return all(level < len(bins[name]) for name, level in levels.items())

    coarsest = dict.fromkeys(candidates, 0)
    best = coarsest
    best_error = error_of(best)
    has_improved = True
    while has_improved:
        has_improved = False
        for refinements in _refinements(best):
            grids = list(filter(exists, refinements))
            errors = [error_of(levels) for levels in grids]
            if errors and min(errors) < best_error * (1 - MIN_GAIN) - 1e-9:
                best = grids[np.argmin(errors)]
                best_error = min(errors)
                has_improved = True
                break
    # A grid so fine that no pair recurs predicts the overall means, which may beat a coarse one.
    if best_error >= len(targets) * (1 - MIN_GAIN):
        best = coarsest
    return {name: candidates[name][level] for name, level in best.items()}


def _refinements(levels: Levels) -> Iterator[list[Levels]]:
    """Sets of finer grids, in the order in which they are tried."""
    for stride in (1, 2, 4):  # longer strides get past a count whose edges happen to fall badly
        yield [levels | {name: level + stride} for name, level in levels.items()]
    yield [{name: level + 1 for name, level in levels.items()}]


def _folds(sample: TransitionSample) -> np.ndarray:
    """Each row's fold: by whole episodes or, if there are too few, by blocks of the log."""
    episodes, block = np.unique(sample.episode, return_inverse=True)
    if len(episodes) < 2 * FOLDS:
        block = np.arange(len(sample)) * _BLOCKS_PER_FOLD * FOLDS // len(sample)
    return block % FOLDS


def _targets(
    sample: TransitionSample, angles: Collection[str], texts: Collection[str]
) -> list[np.ndarray]:
    """Termination, the reward and the next features, each scaled to mean 0 and variance 1."""
    targets = [sample.terminated] if sample.reward is None else [sample.terminated, sample.reward]
    for name, column in sample.next_values.items():
        if name in angles:
            targets += [np.cos(column), np.sin(column)]
        elif name in texts:
            commonest = np.argsort(-np.bincount(column))[:_MAX_TEXT_TARGETS]
            targets += [column == code for code in commonest]
        else:
            targets.append(column)
    numbers = [target.astype(np.float64) for target in targets]
    return [(target - target.mean()) / target.std() for target in numbers if np.ptp(target)]


def _held_out_error(pair: np.ndarray, fold: np.ndarray, targets: Sequence[np.ndarray]) -> float:
    """The targets' summed mean squared errors, predicting each by its pair's mean in other folds.

    A pair that no other fold has gets the overall mean, which is 0.
    """
    n_pairs = int(pair.max()) + 1
    group = fold * n_pairs + pair
    count = np.bincount(group, minlength=FOLDS * n_pairs).reshape(FOLDS, n_pairs)
    count_in_other_folds = np.maximum(count.sum(axis=0) - count, 1)
    error = 0.0
    for target in targets:
        total = np.bincount(group, target, FOLDS * n_pairs).reshape(FOLDS, n_pairs)
        prediction = (total.sum(axis=0) - total) / count_in_other_folds
        # The mean of (target - prediction)², expanded. The mean of target² is 1.
        error += 1 + float((prediction * (count * prediction - 2 * total)).sum()) / len(pair)
    return error
