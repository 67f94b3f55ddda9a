"""Gaussian elimination for Markov chains that never subtracts (Grassmann, Taksar and Heyman, 1985).

Eliminating a state k reroutes the moves through it: P[i, j] gains P[i, k] P[k, j] / d[k]. The
pivot d[k] equals 1 - P[k, k], but is summed from the probabilities of leaving k. So nothing
cancels, and a probability of 1e-30 keeps as many digits as one of 0.5.

The error bound follows O'Cinneide (1993): a relative change of δ in each entry of n rows changes
each entry of (I - P)⁻¹ by a relative 2nδ at most, and rounding makes one such change at each step.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from robomdp.mdp.solvers.linear import TOO_SLOW, without_diagonal
from robomdp.mdp.solvers.problem import EPSILON, PrecisionError
from robomdp.mdp.solvers.rows import entry_rows

ALWAYS_DENSE = 40  # states
MOST_DENSE = 5_000
MOST_WORK = 2 * 10**8  # entries handled in the sparse rounds, beyond 20 passes over the chain
MOST_NEW_ENTRIES = 2 * 10**7  # in one round, beyond the chain's own
LONGEST_STAY = 1e250  # steps. Beyond that, probabilities that underflow could matter
_PANEL = 64  # pivots whose updates are applied in one matrix product
_TOO_LARGE = (
    "Some states take so long to reach or leave that iteration cannot be trusted, and the chain "
    "is too large and well connected to eliminate its states. Merge some states, or use a "
    "discount below 1."
)


@dataclass(frozen=True)
class _Round:
    """States with no move between them, which are eliminated together."""

    eliminated: np.ndarray
    kept: np.ndarray
    pivots: np.ndarray
    entering: sparse.csr_array  # [kept, eliminated]
    leaving: sparse.csr_array  # [eliminated, kept], divided by the pivots


class Elimination:
    """A factorization of I - P. `exits` is each state's probability of leaving the chain."""

    def __init__(self, chain: sparse.csr_array, exits: np.ndarray) -> None:
        self._rounds: list[_Round] = []
        self.relative_error = 0.0  # of each entry of a solution, if the right side has one sign
        size = len(exits)
        moves = without_diagonal(chain)
        work_left = MOST_WORK + 20 * moves.nnz
        with np.errstate(all="ignore"):
            while not _suits_dense(moves):
                work_left -= moves.nnz + len(exits)
                if work_left < 0:
                    raise PrecisionError(_TOO_LARGE)
                moves, exits = self._eliminate_round(moves, exits, MOST_NEW_ENTRIES + chain.nnz)
            self._factors = _dense_factors(moves.toarray(), exits)
            self.relative_error += 2 * (len(exits) + 2) ** 3 * EPSILON
            has_pivots = (self._factors.diagonal() > 0).all()
            if not (has_pivots and (self.totals(np.ones(size)) < LONGEST_STAY).all()):
                raise PrecisionError(TOO_SLOW)

    def totals(self, rewards: np.ndarray) -> np.ndarray:
        """(I - P)⁻¹ rewards: each state's expected total reward until the exit."""
        direct = []
        for step in self._rounds:
            direct.append(rewards[step.eliminated] / step.pivots)
            rewards = rewards[step.kept] + step.entering @ direct[-1]
        halfway = self._triangular(rewards, lower=True)
        totals = self._triangular(halfway, lower=False)
        for step in reversed(self._rounds):
            totals = _merged(step, direct.pop() + step.leaving @ totals, totals)
        return totals

    def visits(self, start: np.ndarray) -> np.ndarray:
        """start (I - P)⁻¹: the expected visits to each state until the exit."""
        direct = []
        for step in self._rounds:
            direct.append(start[step.eliminated])
            start = start[step.kept] + direct[-1] @ step.leaving
        halfway = self._triangular(start, lower=False, trans="T")
        visits = self._triangular(halfway, lower=True, trans="T")
        for step in reversed(self._rounds):
            visits = _merged(step, (direct.pop() + visits @ step.entering) / step.pivots, visits)
        return visits

    def _triangular(self, right: np.ndarray, lower: bool, trans: str = "N") -> np.ndarray:
        if not len(right):
            return right
        return solve_triangular(
            self._factors, right, trans, lower, unit_diagonal=not lower, check_finite=False
        )

    def _eliminate_round(
        self, moves: sparse.csr_array, exits: np.ndarray, most_new_entries: int
    ) -> tuple[sparse.csr_array, np.ndarray]:
        widths = np.diff(moves.indptr)
        new_entries = widths * np.bincount(moves.indices, minlength=len(exits))
        is_eliminated = _cheap_independent_set(moves, new_entries)
        if new_entries[is_eliminated].sum() > most_new_entries or is_eliminated.mean() < 1e-3:
            raise PrecisionError(_TOO_LARGE)
        eliminated = np.flatnonzero(is_eliminated)
        kept = np.flatnonzero(~is_eliminated)
        leaving = moves[eliminated][:, kept]
        staying = moves[kept]
        pivots = leaving.sum(axis=1) + exits[eliminated]
        leaving.data /= pivots[entry_rows(leaving)]
        entering = staying[:, eliminated]
        self._rounds.append(_Round(eliminated, kept, pivots, entering, leaving))
        self.relative_error += (len(exits) + 1) * (2 * int(widths.max()) + 4) * EPSILON
        rerouted = without_diagonal(staying[:, kept] + entering @ leaving)
        return rerouted, exits[kept] + entering @ (exits[eliminated] / pivots)


def _suits_dense(moves: sparse.csr_array) -> bool:
    size = moves.shape[0]
    return size <= ALWAYS_DENSE or (size <= MOST_DENSE and moves.nnz > size**2 / 50)


def _cheap_independent_set(moves: sparse.csr_array, costs: np.ndarray) -> np.ndarray:
    """A mask of states with no two neighbours. Ties break at random, so that many qualify."""
    ranks = costs + np.random.default_rng(0).permutation(len(costs)) / len(costs)
    origins = entry_rows(moves)
    targets = moves.indices
    is_cheapest = np.ones(len(costs), bool)
    is_cheapest[np.where(ranks[origins] > ranks[targets], origins, targets)] = False
    return is_cheapest


def _dense_factors(moves: np.ndarray, exits: np.ndarray) -> np.ndarray:
    """L and U of I - P in one array. The diagonal holds the pivots, which are L's; U's is 1."""
    size = len(exits)
    table = np.column_stack([moves, exits])
    pivots = np.empty(size)
    for first in range(0, size, _PANEL):
        last = min(first + _PANEL, size)
        for k in range(first, last):
            done = slice(first, k)
            rest = slice(k + 1, None)
            table[rest, k] += table[rest, done] @ table[done, k]
            table[k, rest] += table[k, done] @ table[done, rest]
            pivots[k] = table[k, rest].sum()
            table[k, rest] /= pivots[k]
        table[last:, last:] += table[last:, first:last] @ table[first:last, last:]
    factors = -table[:, :size]
    np.fill_diagonal(factors, pivots)
    return factors


def _merged(step: _Round, of_eliminated: np.ndarray, of_kept: np.ndarray) -> np.ndarray:
    whole = np.empty(len(of_eliminated) + len(of_kept))
    whole[step.eliminated] = of_eliminated
    whole[step.kept] = of_kept
    return whole
