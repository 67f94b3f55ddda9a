"""A permutation test of conditional independence, on which the other tests of `check` build.

It asks whether a predictor tells anything about an outcome, given a stratum such as the
state-action pair. The statistic is G = 2 Σ O ln(O/E), summed over one contingency table for each
stratum (Anderson and Goodman, 1957). G is not χ²-distributed in sparse tables, so its null
distribution is found by permuting the outcomes within each stratum.
docs/methods/markov-test.md gives the formulas.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robomdp.analysis.steps import Steps
from robomdp.estimation.grouping import group_rows
from robomdp.logs.threads import THREADS, threaded_map
from robomdp.mdp.solvers.compiled import jit

Verdict = Literal["pass", "fail", "inconclusive"]

PERMUTATIONS = 199
# In nats per step. A predictor that moves a fair coin's probability to 43% or 57% gives 0.01 nats,
# and one that moves it to 34% or 66% gives 0.05.
MIN_EFFECT_TO_FAIL = 0.01
MAX_EFFECT_TO_PASS = 0.05
_MIN_REPEATED_SHARE = 0.5
_MAX_CATEGORIES = 8
_COMMON_VALUE_SHARE = 0.1
_REWARD_NOISE = 0.25  # its standard deviation, in mean absolute deviations of the rewards


@dataclass(frozen=True)
class IndependenceTest:
    """The result of testing several predictors against several outcomes at once."""

    predictors: tuple[str, ...]
    outcomes: tuple[str, ...]
    n_rows: int
    p_value: float  # adjusted for the number of predictors and outcomes
    effects: np.ndarray  # [outcome, predictor]: conditional mutual information, nats per step
    null_std: np.ndarray  # [outcome, predictor]: standard deviation of `effects` when permuted
    repeated_share: np.ndarray  # [predictor]: rows whose stratum and value occur more than once
    strata: np.ndarray  # the strata that occur, sorted
    nats_by_stratum: np.ndarray  # [stratum, outcome, predictor]: summed over the stratum's steps

    @property
    def strongest(self) -> tuple[int, int]:
        """The indices of the outcome and the predictor whose effect has the highest lower bound."""
        lower_bounds = self.effects - 2 * self.null_std
        return divmod(int(lower_bounds.argmax()), len(self.predictors))

    @property
    def effect(self) -> float:
        """The strongest effect, in nats per step."""
        return max(0.0, float(self.effects[self.strongest]))

    def upper_bound(self, predictor: str) -> float | None:
        """A rough upper bound on a predictor's effect, or None if its values seldom repeat."""
        index = self.predictors.index(predictor)
        if self.repeated_share[index] < _MIN_REPEATED_SHARE:
            return None
        bound = (self.effects.clip(0) + 2 * self.null_std)[:, index].max()
        # The rule of three: an event with a probability of up to 3/n may not occur in n steps.
        bound += 3 / self.n_rows
        return max(float(bound / self.repeated_share[index]), self.effect)

    def verdict(self, predictor: str, significance_level: float) -> Verdict:
        """Any predictor can fail the test. To pass, the bound of the named one must be low."""
        if self.p_value <= significance_level and self.effect >= MIN_EFFECT_TO_FAIL:
            return "fail"
        bound = self.upper_bound(predictor)
        return "pass" if bound is not None and bound <= MAX_EFFECT_TO_PASS else "inconclusive"


def outcome_independence(
    steps: Steps,
    rows: np.ndarray,
    predictors: Mapping[str, np.ndarray],
    random: np.random.Generator,
    permutations: int = PERMUTATIONS,
) -> IndependenceTest:
    """Test the predictors against the next state and the reward, given the state and action.

    `rows` holds the indices of the steps to use. A predictor has an integer for each of them.
    """
    outcomes = {"next state": steps.outcome[rows]}
    if steps.rows.reward is not None:
        outcomes["reward"] = reward_categories(steps.rows.reward[rows], random)
    return permutation_test(steps.pair[rows], outcomes, predictors, random, permutations)


def permutation_test(
    given: np.ndarray,
    outcomes: Mapping[str, np.ndarray],
    predictors: Mapping[str, np.ndarray],
    random: np.random.Generator,
    permutations: int = PERMUTATIONS,
) -> IndependenceTest:
    """Test each predictor against each outcome, within strata of rows that agree in `given`."""
    n_rows = len(given)
    order = np.argsort(given, kind="stable")
    strata, stratum = np.unique(given[order], return_inverse=True)

    # A group is the rows that share a stratum and a value of the predictor. A row that is alone in
    # its group adds nothing to the statistic, so it is left out.
    rows_by_group = np.empty((len(predictors), n_rows), np.uint32)  # unsigned is faster in Numba
    group_starts = np.empty_like(rows_by_group)  # for each position, that of its group's first row
    stratum_ends = np.empty((len(predictors), len(strata)), np.uint32)  # as positions
    for index, values in enumerate(predictors.values()):
        _, row_group = group_rows([stratum, values[order]])
        sizes = np.bincount(row_group)
        repeated = np.flatnonzero(sizes[row_group] > 1)
        sizes = sizes[sizes > 1]
        by_group = np.argsort(row_group[repeated], kind="stable")
        rows_by_group[index, : len(repeated)] = repeated[by_group]
        group_starts[index, : len(repeated)] = np.repeat(sizes.cumsum() - sizes, sizes)
        stratum_ends[index] = np.bincount(stratum[repeated], minlength=len(strata)).cumsum()
    codes = np.array([group_rows([values[order]])[1] for values in outcomes.values()], np.uint32)
    seed = int(random.integers(1 << 32))  # shared, so that all threads make the same permutations

    def statistics_of(indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups = (rows_by_group[indices], group_starts[indices], stratum_ends[indices])
        return _statistics(stratum, codes.copy(), *groups, permutations, seed)

    chunks = np.array_split(np.arange(len(predictors)), min(THREADS, len(predictors)))
    parts = zip(*threaded_map(statistics_of, chunks), strict=True)
    statistics, nats_by_stratum = (np.concatenate(part, axis=2) for part in parts)
    observed = statistics[0]
    permuted = statistics[1:]

    # Standardizing over all draws, the observed one included, keeps the draws exchangeable.
    std = np.maximum(statistics.std(axis=0), 1e-6)
    max_z = ((statistics - statistics.mean(axis=0)) / std).max(axis=(1, 2))
    return IndependenceTest(
        predictors=tuple(predictors),
        outcomes=tuple(outcomes),
        n_rows=n_rows,
        p_value=float((max_z >= max_z[0] - 1e-2).mean()),  # near-ties count as ties
        effects=((observed - permuted.mean(axis=0)) / n_rows).round(9),
        null_std=permuted.std(axis=0) / n_rows,
        repeated_share=stratum_ends[:, -1] / n_rows,
        strata=strata,
        nats_by_stratum=nats_by_stratum,
    )


def reward_categories(rewards: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Categorize rewards. Continuous ones first get noise, so that tiny differences do not count.

    A steady gait earns almost the same reward at every step. Without the noise its quartiles would
    be so close together that a negligible change of friction would decide the category.
    """
    if len(np.unique(rewards)) > _MAX_CATEGORIES:
        mean_absolute_deviation = np.abs(rewards - rewards.mean()).mean()
        rewards = random.normal(rewards, _REWARD_NOISE * mean_absolute_deviation)
    return categories(rewards)


def categories(values: np.ndarray) -> np.ndarray:
    """One category for each value if there are few, or else for each quartile. NaN has its own."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) <= _MAX_CATEGORIES:
        return codes
    quartiles = np.nanquantile(values.astype(np.float64), [0.25, 0.5, 0.75], method="lower")
    # A very common value, such as a reward of 0, gets its own category.
    is_common = np.array([(values == edge).mean() > _COMMON_VALUE_SHARE for edge in quartiles])
    codes = quartiles.searchsorted(values) + quartiles[is_common].searchsorted(values, "right")
    return np.where(np.isnan(values), -1, codes)


@jit
def _statistics(
    stratum: np.ndarray,
    outcomes: np.ndarray,
    rows_by_group: np.ndarray,
    group_starts: np.ndarray,
    stratum_ends: np.ndarray,
    permutations: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute Σ O ln O, the only part of G/2 that a permutation changes. Permutes `outcomes`.

    Returns it as [draw, outcome, predictor], where draw 0 is the observed data. Also returns, as
    [stratum, outcome, predictor], the observed value minus the mean over the permutations.
    """
    np.random.seed(seed)  # seeds Numba's own generator, not NumPy's
    n_rows = len(stratum)
    statistics = np.zeros((permutations + 1, len(outcomes), len(rows_by_group)))
    excess = np.zeros((len(outcomes), len(rows_by_group), stratum[-1] + 1))
    # For each outcome: its count in a group, plus that group's start. A later group starts at or
    # above any such sum, so the counts need no clearing between groups, and the loop no branch.
    marks = np.zeros(outcomes.max() + 1, np.uint64)
    increment = np.zeros(n_rows)  # (n + 1) ln(n + 1) - n ln n
    for n in range(1, n_rows):
        increment[n] = np.log(n + 1) + n * np.log1p(1 / n)

    for draw in range(permutations + 1):
        weight = -1 / permutations if draw else 1.0
        for kind in range(len(outcomes)):
            outcome = outcomes[kind]
            for predictor in range(len(rows_by_group)):
                rows = rows_by_group[predictor]
                starts = group_starts[predictor]
                marks[:] = 0
                end = np.uint64(0)
                while end < stratum_ends[predictor, -1]:
                    first = end
                    index = stratum[rows[first]]
                    end = np.uint64(stratum_ends[predictor, index])
                    total = 0.0
                    for position in range(first, end):
                        code = outcome[rows[position]]
                        start = np.uint64(starts[position])
                        mark = max(marks[code], start)
                        total += increment[mark - start]
                        marks[code] = mark + np.uint64(1)
                    statistics[draw, kind, predictor] += total
                    excess[kind, predictor, index] += weight * total

        # A Fisher-Yates shuffle within each stratum.
        stratum_start = 0
        for row in range(1, n_rows):
            if stratum[row] != stratum[row - 1]:
                stratum_start = row
            other = stratum_start + int(np.random.random() * (row - stratum_start + 1))
            for kind in range(len(outcomes)):
                moved = outcomes[kind, other]
                outcomes[kind, other] = outcomes[kind, row]
                outcomes[kind, row] = moved
    return statistics, excess.transpose(2, 0, 1)
