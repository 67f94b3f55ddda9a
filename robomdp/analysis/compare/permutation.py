"""A block permutation test of whether two logs have the same means in each state-action pair.

In each pair, the squared difference of the two means is divided by its expected value if the
pair's steps were shuffled. For equal logs this ratio is 1 on average, however few the steps. Its
sum over the pairs detects broad differences, and its maximum detects local ones. Their null
distribution comes from reassigning whole blocks between the logs, which preserves the dependence
within an episode. Westfall and Young's max-T method adjusts for testing many variables.
docs/methods/comparison.md gives the formulas.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.compare.two_logs import TwoLogs
from robomdp.analysis.compare.variables import ComparedVariable
from robomdp.analysis.steps import centred
from robomdp.estimation.grouping import group_rows

SIGNIFICANCE_LEVEL = 0.05  # the family-wise error rate
# Another policy enters a cell at another point. That can shift the cell's mean by about one
# within-pair standard deviation, so a difference is "large" only beyond both of these.
LARGE_IN_WITHIN_STDS = 2.0
_LARGE_IN_TOTAL_STDS = 0.01
_PERMUTATIONS = 499
_MAX_PAIRS = 5_000
_MAX_CATEGORIES = 16  # in each pair
_MAX_RATIO_PER_STEP = 4
_MIN_NULL_STD = 0.5


@dataclass(frozen=True)
class MeanDifference:
    """How far apart the logs are in one variable. For categories, the unit is probability."""

    variable: ComparedVariable
    size: float  # the root mean square difference over the shared pairs, corrected for noise
    within_std: float  # the variable's standard deviation within one pair of one log
    total_std: float  # its standard deviation over all steps
    squares_by_pair: np.ndarray  # [pair]: its contribution to the square of `size`
    pair_scores: np.ndarray  # [pair]: on the same scale as `scores`
    scores: np.ndarray  # [assignment]: the standardized statistic; the observed one comes first
    p_value: float = 1.0
    pair_p_values: np.ndarray | None = None

    @property
    def relative(self) -> float:
        """The size in standard deviations over all steps."""
        return self.size / self.total_std

    @property
    def relative_squares_by_pair(self) -> np.ndarray:
        return self.squares_by_pair / self.total_std**2

    @property
    def is_significant(self) -> bool:
        return self.p_value <= SIGNIFICANCE_LEVEL

    @property
    def is_large(self) -> bool:
        """Whether it is too large to be explained by a different logging policy."""
        return self.size > max(
            LARGE_IN_WITHIN_STDS * self.within_std, _LARGE_IN_TOTAL_STDS * self.total_std
        )


def mean_differences(
    logs: TwoLogs, given: np.ndarray, variables: Iterable[ComparedVariable], seed: int
) -> tuple[np.ndarray, list[MeanDifference]]:
    """Test the variables among rows that agree in `given`, which is usually the pair.

    Returns the values of `given` that were tested, and the result for each variable that varies.
    """
    pairs, pair = np.unique(given, return_inverse=True)
    count = np.bincount(pair)
    count_b = np.bincount(pair, logs.in_b)
    most_shared_first = np.lexsort((-count, -np.minimum(count_b, count - count_b)))
    tested = np.sort(most_shared_first[count[most_shared_first] > 1][:_MAX_PAIRS])
    tested_index = np.full(len(pairs), -1)
    tested_index[tested] = np.arange(len(tested))

    # [assignment, block]: 1 if the block is given to B.
    observed = (np.bincount(logs.block, logs.in_b) > 0).astype(float)
    permuted = np.random.default_rng(seed).permuted(np.tile(observed, (_PERMUTATIONS, 1)), axis=1)
    assignments = np.vstack([observed, permuted])
    results = (
        _mean_difference(variable, logs, tested_index[pair], len(tested), assignments)
        for variable in variables
    )
    differences = [result for result in results if result]
    if not differences:
        return pairs[tested], []
    max_scores = np.sort(np.max([difference.scores for difference in differences], axis=0))

    def adjusted_p_value(score: np.ndarray) -> np.ndarray:
        return (len(max_scores) - max_scores.searchsorted(score - 1e-6)) / len(max_scores)

    return pairs[tested], [
        replace(
            difference,
            p_value=float(adjusted_p_value(difference.scores[0])),
            pair_p_values=adjusted_p_value(difference.pair_scores),
        )
        for difference in differences
    ]


def _mean_difference(
    variable: ComparedVariable,
    logs: TwoLogs,
    pair: np.ndarray,
    n_pairs: int,
    assignments: np.ndarray,
) -> MeanDifference | None:
    """None if the variable is constant within every pair that the logs share."""
    rows = variable.is_valid & (pair >= 0)
    if not rows.any():
        return None
    values = variable.values[rows]
    pair = pair[rows]
    n_blocks = assignments.shape[1]
    block_and_pair = logs.block[rows].astype(np.int64) * n_pairs + pair

    def sums_in_b(terms: np.ndarray) -> np.ndarray:
        """[assignment, pair]: the sum of the terms over the rows that are given to B."""
        sums = np.bincount(block_and_pair, terms, n_blocks * n_pairs)
        return assignments @ sums.reshape(n_blocks, n_pairs)

    count = np.bincount(pair, minlength=n_pairs)
    count_b = sums_in_b(np.ones(len(pair)))
    count_a = count - count_b
    weight = count_b * count_a / count.clip(1)
    pair_and_log = 2 * pair + logs.in_b[rows]
    degrees_of_freedom = max(len(pair) - np.count_nonzero(np.bincount(pair_and_log)), 1)

    squared_sums = np.zeros(weight.shape)
    pair_variance = np.zeros(n_pairs)
    within_variance = total_variance = 0.0
    for column in _one_hot(values, pair) if variable.is_categorical else [values.astype(float)]:
        residual = centred(column, pair)
        squared_sums += sums_in_b(residual) ** 2
        pair_variance += np.bincount(pair, residual**2, n_pairs) / (count - 1).clip(1)
        within_variance += (centred(column, pair_and_log) ** 2).sum() / degrees_of_freedom
        total_variance += column.var()
    is_used = (weight > 0) & (pair_variance > 1e-14 * total_variance) & (total_variance > 0)
    if not is_used[0].any():
        return None

    ratio = np.divide(squared_sums, weight * pair_variance, np.ones(weight.shape), where=is_used)
    squares_by_pair = (ratio[0] - 1) * pair_variance / weight[0].sum()
    # The cap stops a few outliers in a pair with few steps from outweighing all the other pairs.
    cap = _MAX_RATIO_PER_STEP * np.minimum(count_a, count_b)
    excess = (np.minimum(ratio, cap) - 1) * is_used
    sums = excess.sum(axis=1) / np.sqrt(is_used.sum(axis=1).clip(1))
    maxima = excess.max(axis=1)
    return MeanDifference(
        variable=variable,
        size=float(np.sqrt(max(squares_by_pair.sum(), 0))),
        within_std=float(np.sqrt(within_variance)),
        total_std=float(np.sqrt(total_variance)),
        squares_by_pair=squares_by_pair,
        pair_scores=_standardize(excess[0], maxima),
        scores=np.maximum(_standardize(sums, sums), _standardize(maxima, maxima)),
    )


def _standardize(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return (values - reference.mean()) / max(reference.std(), _MIN_NULL_STD)


def _one_hot(categories: np.ndarray, pair: np.ndarray) -> Iterator[np.ndarray]:
    """One column for each pair's most frequent category, one for its second, and so on.

    They are scaled so that moving a probability p between two categories is a distance of p.
    """
    first_row, category = group_rows([pair, categories])
    category_pair = pair[first_row]
    order = np.lexsort((-np.bincount(category), category_pair))
    rank = np.empty(len(first_row), int)
    rank[order] = np.arange(len(first_row)) - category_pair.searchsorted(category_pair)
    for column in range(min(rank.max() + 1, _MAX_CATEGORIES)):
        yield (rank[category] == column) * np.sqrt(0.5)
