"""The share of time that a chain spends in each state, in the long run.

An ordinary linear solve is quick, but where some states are rarely left it can be wholly wrong and
still leave a tiny residual ρ = π̂ - π̂P. Its error is at most 2 Σ |ρ(s)| m(s), where m(s) is the
time from s to any one state of its class. Where that is not small, elimination takes over.
"""

from contextlib import suppress

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.elimination import Elimination
from robomdp.mdp.solvers.graphs import recurrent_classes
from robomdp.mdp.solvers.linear import LinearSystem, bordered, laplacian, solve_linear
from robomdp.mdp.solvers.problem import EPSILON, PrecisionError

ALWAYS_ELIMINATED = 500  # states; elimination also gets the digits of tiny shares right
# Of the summed error in the shares. Even in a chain that mixes fast, m grows with the states.
ERROR_PER_STATE = 1e-12
LARGEST_ERROR = 1e-6
_TINY = 1e-300  # in place of a share that rounding has made negative


def long_run_distribution(chain: sparse.csr_array, start: np.ndarray) -> np.ndarray:
    classes = recurrent_classes(chain, np.zeros(len(start)))
    system = laplacian(chain)
    shares, anchors, errors = _estimate_within_classes(system, classes)
    arrivals, error = _estimate_arrivals(system, classes, start)
    error += errors[arrivals > 0] @ arrivals[arrivals > 0]
    is_accurate = error <= _accepted_error(len(start))
    if len(start) <= ALWAYS_ELIMINATED or not is_accurate:
        try:
            anchored = AnchoredChain(chain, classes, anchors)
            shares, arrivals = anchored.shares(), anchored.arrivals(start)
        except PrecisionError:
            if not error <= LARGEST_ERROR:
                raise
    shares = shares * arrivals[classes]
    return shares / shares.sum()


class AnchoredChain:
    """A chain with all states eliminated but one in each closed class, its anchor.

    `classes` is what `recurrent_classes` returns, and arrays by class are indexed by its numbers.
    """

    def __init__(
        self, chain: sparse.csr_array, classes: np.ndarray, anchors: np.ndarray | None = None
    ) -> None:
        if anchors is None:
            anchors = _estimate_within_classes(laplacian(chain), classes)[1]
        self._classes, self._anchors = classes, anchors
        self._others = np.delete(np.arange(len(classes)), anchors)
        rows = chain[self._others]
        self._to_anchors = rows[:, anchors]
        self._from_anchors = chain[anchors].sum(axis=0)[self._others]
        self._elimination = Elimination(rows[:, self._others], self._to_anchors.sum(axis=1))
        self.relative_error = self._elimination.relative_error

    def shares(self) -> np.ndarray:
        """Each class's stationary distribution: the visits between two visits to its anchor."""
        visits = np.ones(len(self._classes))
        visits[self._others] = self._elimination.visits(self._from_anchors)
        return _normalized(visits, self._classes)

    def arrivals(self, start: np.ndarray) -> np.ndarray:
        """By class, the chance of ending up in it."""
        visits = self._elimination.visits(start[self._others])
        chances = start[self._anchors] + visits @ self._to_anchors
        return np.bincount(self._classes[self._anchors], chances, len(start))

    def expected(self, by_class: np.ndarray) -> np.ndarray:
        """For each state, the mean of `by_class` over the classes that it ends up in."""
        means = by_class[self._classes]
        means[self._others] = self._elimination.totals(self._to_anchors @ means[self._anchors])
        return np.where(self._classes >= 0, by_class[self._classes], means)

    def totals(self, rewards: np.ndarray) -> np.ndarray:
        """What each state collects until it reaches an anchor."""
        totals = np.zeros(len(rewards))
        totals[self._others] = self._elimination.totals(rewards[self._others])
        return totals


def _normalized(weights: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 in each closed class, and are 0 elsewhere."""
    closed = np.flatnonzero(classes >= 0)
    sums = np.bincount(classes[closed], weights[closed])
    shares = np.zeros(len(classes))
    shares[closed] = weights[closed] / sums[classes[closed]]
    return shares


def _estimate_within_classes(
    system: sparse.csr_array, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's distribution, its likeliest state, and by class the error, which may be inf."""
    closed = np.flatnonzero(classes >= 0)
    if len(closed) < len(classes):
        system = system[closed][:, closed]
    firsts = closed.searchsorted(classes[closed])
    is_first = firsts == np.arange(len(closed))
    solver = LinearSystem(bordered(system, firsts).T)
    even = _normalized(np.ones(len(closed)), firsts)
    shares = np.zeros(len(classes))
    errors = np.full(len(classes), np.inf)
    try:
        found = solver.solve(is_first.astype(float), sizes=even)
    except PrecisionError:
        return shares, closed[is_first], errors
    found = _normalized(found.clip(_TINY), firsts)
    anchors = _likeliest(found, firsts)
    times = _times_to_anchors(system, solver, found, anchors)
    if times is not None:
        if 2 * _residuals(system, found, 0.0) @ times > _accepted_error(len(classes)):
            correction = solver.estimate(found @ system, EPSILON / len(found) ** 0.5)
            found = _normalized((found - correction).clip(_TINY), firsts)
        parts = 2 * _residuals(system, found, 0.0) * times
        errors = np.bincount(classes[closed], parts, len(classes))
    shares[closed] = found
    return shares, closed[anchors[is_first]], errors


def _likeliest(shares: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """For each state, the likeliest one of its class."""
    largest = np.zeros(len(shares))
    np.maximum.at(largest, firsts, shares)
    leaders = np.flatnonzero(shares == largest[firsts])
    by_class = np.zeros(len(shares), np.int64)
    by_class[firsts[leaders]] = leaders
    return by_class[firsts]


def _times_to_anchors(
    system: sparse.csr_array, solver: LinearSystem, shares: np.ndarray, anchors: np.ndarray
) -> np.ndarray | None:
    """An upper bound on m, if one can be proved. Away from the anchors, (I - P) m is 1."""
    is_anchor = anchors == np.arange(len(anchors))
    with np.errstate(all="ignore"):
        times = solver.estimate(np.where(is_anchor, -1 / shares, 0), 0.25, transposed=True)
        times -= times[anchors]
        descents = system @ times - 8 * EPSILON * system.diagonal() * np.abs(times)
    least = descents[~is_anchor].min(initial=1.0)
    return times / least if least >= 0.5 else None


def _accepted_error(n_states: int) -> float:
    return min(ERROR_PER_STATE * n_states, LARGEST_ERROR)


def _estimate_arrivals(
    system: sparse.csr_array, classes: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, float]:
    """By class the chance of ending up in it, and the summed error, which may be inf."""
    closed, passing = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    arrivals = np.zeros(len(start))
    if (classes[closed] == closed[0]).all():
        arrivals[closed[0]] = 1
        return arrivals, 0.0
    leaving = system[passing]
    among = leaving[:, passing]
    with suppress(PrecisionError):
        visits = solve_linear(among.T, start[passing])
        chances = start[closed] - visits @ leaving[:, closed]
        # Mass that the visits do not account for could end up anywhere.
        error = float(_residuals(among, visits, start[passing]).sum())
        return np.bincount(classes[closed], chances.clip(0), len(start)), error
    return arrivals, np.inf


def _residuals(
    system: sparse.csr_array, visits: np.ndarray, start: np.ndarray | float
) -> np.ndarray:
    """|visits (I - P) - start|, and what rounding may hide of it."""
    return np.abs(visits @ system - start) + 4 * EPSILON * np.abs(visits) * system.diagonal()
