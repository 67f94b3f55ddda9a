"""The stationary distribution: the long-run share of time that a chain spends in each state.

An ordinary linear solve is quick. But where some states are rarely left, its result π̂ can be
wholly wrong and still leave a tiny residual ρ = π̂ - π̂P. Its error is at most 2 Σ |ρ(s)| m(s),
where m(s) is the expected time from s to a reference state of its class. Where that bound is not
small, GTH elimination is used instead.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.elimination import Elimination
from robomdp.mdp.solvers.graphs import recurrent_classes
from robomdp.mdp.solvers.linear import LinearSystem, bordered, laplacian, solve_linear
from robomdp.mdp.solvers.problem import EPSILON, PrecisionError

ALWAYS_ELIMINATED = 500  # states; elimination also gets the digits of tiny probabilities right
# Limits on the summed error. Even in a chain that mixes fast, m grows with the number of states.
ERROR_PER_STATE = 1e-12
LARGEST_ERROR = 1e-6
_TINY = 1e-300  # replaces a probability that rounding has made negative


def long_run_distribution(chain: sparse.csr_array, start: np.ndarray) -> np.ndarray:
    classes = recurrent_classes(chain, np.zeros(len(start)))
    system = laplacian(chain)
    within_class, references, errors = _estimate_within_classes(system, classes)
    absorption, error = _estimate_absorption(system, classes, start)
    is_reached = absorption > 0
    error += errors[is_reached] @ absorption[is_reached]
    is_accurate = error <= _accepted_error(len(start))
    if len(start) <= ALWAYS_ELIMINATED or not is_accurate:
        try:
            reduced = ReducedChain(chain, classes, references)
        except PrecisionError:
            if not error <= LARGEST_ERROR:
                raise
        else:
            within_class = reduced.stationary()
            absorption = reduced.absorption(start)
    distribution = within_class * absorption[classes]
    return distribution / distribution.sum()


class ReducedChain:
    """A chain with all states eliminated but one reference state in each recurrent class.

    `classes` is what `recurrent_classes` returns, and arrays by class are indexed by its numbers.
    """

    def __init__(
        self, chain: sparse.csr_array, classes: np.ndarray, references: np.ndarray | None = None
    ) -> None:
        if references is None:
            _, references, _ = _estimate_within_classes(laplacian(chain), classes)
        self._classes = classes
        self._references = references
        self._others = np.delete(np.arange(len(classes)), references)
        rows = chain[self._others]
        self._to_references = rows[:, references]
        self._from_references = chain[references].sum(axis=0)[self._others]
        self._elimination = Elimination(rows[:, self._others], self._to_references.sum(axis=1))
        self.relative_error = self._elimination.relative_error

    def stationary(self) -> np.ndarray:
        """Each class's stationary distribution, from the visits between two of its reference's."""
        visits = np.ones(len(self._classes))
        visits[self._others] = self._elimination.visits(self._from_references)
        return _normalized(visits, self._classes)

    def absorption(self, start: np.ndarray) -> np.ndarray:
        """By class, the probability of ending up in it."""
        visits = self._elimination.visits(start[self._others])
        probabilities = start[self._references] + visits @ self._to_references
        return np.bincount(self._classes[self._references], probabilities, len(start))

    def expected(self, by_class: np.ndarray) -> np.ndarray:
        """For each state, the mean of `by_class` over the classes that it ends up in."""
        means = by_class[self._classes]
        on_arrival = self._to_references @ means[self._references]
        means[self._others] = self._elimination.totals(on_arrival)
        return np.where(self._classes >= 0, by_class[self._classes], means)

    def totals(self, rewards: np.ndarray) -> np.ndarray:
        """Each state's expected total reward until it reaches a reference state."""
        totals = np.zeros(len(rewards))
        totals[self._others] = self._elimination.totals(rewards[self._others])
        return totals


def _normalized(weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 in each recurrent class, and are 0 elsewhere."""
    recurrent = np.flatnonzero(classes >= 0)
    sums = np.bincount(classes[recurrent], weights[recurrent])
    normalized = np.zeros(len(classes))
    normalized[recurrent] = weights[recurrent] / sums[classes[recurrent]]
    return normalized


def _estimate_within_classes(
    system: sparse.csr_array, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's distribution, its likeliest state, and by class the error, which may be inf."""
    recurrent = np.flatnonzero(classes >= 0)
    if len(recurrent) < len(classes):
        system = system[recurrent][:, recurrent]
    firsts = recurrent.searchsorted(classes[recurrent])
    is_first = firsts == np.arange(len(recurrent))
    solver = LinearSystem(bordered(system, firsts).T)
    uniform = _normalized(np.ones(len(recurrent)), firsts)
    distribution = np.zeros(len(classes))
    errors = np.full(len(classes), np.inf)
    try:
        estimate = solver.solve(is_first.astype(float), sizes=uniform)
    except PrecisionError:
        return distribution, recurrent[is_first], errors
    estimate = _normalized(estimate.clip(_TINY), firsts)
    references = _likeliest(estimate, firsts)
    times = _hitting_times(system, solver, estimate, references)
    if times is not None:
        if 2 * _residuals(system, estimate, 0.0) @ times > _accepted_error(len(classes)):
            correction = solver.solve_roughly(estimate @ system, EPSILON / len(estimate) ** 0.5)
            estimate = _normalized((estimate - correction).clip(_TINY), firsts)
        state_errors = 2 * _residuals(system, estimate, 0.0) * times
        errors = np.bincount(classes[recurrent], state_errors, len(classes))
    distribution[recurrent] = estimate
    return distribution, recurrent[references[is_first]], errors


def _likeliest(distribution: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """For each state, the likeliest one of its class."""
    largest = np.zeros(len(distribution))
    np.maximum.at(largest, firsts, distribution)
    likeliest = np.flatnonzero(distribution == largest[firsts])
    by_class = np.zeros(len(distribution), np.int64)
    by_class[firsts[likeliest]] = likeliest
    return by_class[firsts]


def _hitting_times(
    system: sparse.csr_array, solver: LinearSystem, distribution: np.ndarray, references: np.ndarray
) -> np.ndarray | None:
    """An upper bound on m, if one can be proved. Away from the reference states, (I - P) m is 1."""
    is_reference = references == np.arange(len(references))
    with np.errstate(all="ignore"):
        right = np.where(is_reference, -1 / distribution, 0)
        times = solver.solve_roughly(right, 0.25, transposed=True)
        times -= times[references]
        decreases = system @ times - 8 * EPSILON * system.diagonal() * np.abs(times)
    least = decreases[~is_reference].min(initial=1.0)
    return times / least if least >= 0.5 else None


def _accepted_error(n_states: int) -> float:
    return min(ERROR_PER_STATE * n_states, LARGEST_ERROR)


def _estimate_absorption(
    system: sparse.csr_array, classes: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """By class the probability of ending up in it, and the summed error, which may be inf."""
    recurrent = np.flatnonzero(classes >= 0)
    transient = np.flatnonzero(classes < 0)
    absorption = np.zeros(len(start))
    has_one_class = (classes[recurrent] == recurrent[0]).all()
    if has_one_class:
        absorption[recurrent[0]] = 1
        return absorption, 0.0
    leaving = system[transient]
    among = leaving[:, transient]
    with suppress(PrecisionError):
        visits = solve_linear(among.T, start[transient])
        probabilities = start[recurrent] - visits @ leaving[:, recurrent]
        # Probability that the visits do not account for could end up anywhere.
        error = float(_residuals(among, visits, start[transient]).sum())
        return np.bincount(classes[recurrent], probabilities.clip(0), len(start)), error
    return absorption, np.inf


def _residuals(
    system: sparse.csr_array, visits: np.ndarray, start: np.ndarray | float
) -> np.ndarray:
    """|visits (I - P) - start|, plus its rounding error."""
    return np.abs(visits @ system - start) + 4 * EPSILON * np.abs(visits) * system.diagonal()
