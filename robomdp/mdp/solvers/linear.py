"""Sparse linear systems whose structure is not known in advance."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab, splu

from robomdp.mdp.solvers.problem import PrecisionError

ALWAYS_FACTORIZED = 500
TOO_SLOW = (
    "Some states take so long to reach or leave that the model cannot be solved in double "
    "precision. Merge some states, or use a discount below 1."
)


class LinearSystem:
    """Solves matrix @ x = right.

    A well-connected chain mixes fast, which suits iteration, but its LU factors are dense. A
    thinly connected one mixes slowly, but has sparse factors. So iterate briefly, then factorize.
    """

    def __init__(self, matrix: Any) -> None:
        self._matrix = matrix
        self._factors: Any = None

    def solve(self, right: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
        """`sizes` is the rough size of x. A first guess far larger than x would cost digits."""
        matrix = self._matrix
        size = np.abs(right).max(initial=0.0)
        if not size:
            return np.zeros(len(right))
        # If each state has only one successor besides itself, the factors stay sparse.
        if len(right) > ALWAYS_FACTORIZED and np.diff(sparse.csr_array(matrix).indptr).max() > 2:
            guess = _random_guess(len(right)) * (1 if sizes is None else 2 * sizes / size)
            with np.errstate(all="ignore"):
                x, _ = bicgstab(matrix, right / size, guess, rtol=1e-15, maxiter=300)
                residual = np.abs(matrix @ x - right / size).max()
                if residual <= 1e-13 * min(1 + np.abs(x).max(), 1e4):
                    return x * size
        try:
            self._factors = _factorized(matrix)
        except RuntimeError:
            raise PrecisionError(TOO_SLOW) from None
        x = self._factors.solve(right)
        if not np.abs(x).max() < 1e200:
            raise PrecisionError(TOO_SLOW)
        return x

    def solve_roughly(
        self, right: np.ndarray, residual: float, transposed: bool = False
    ) -> np.ndarray:
        """Solve to about this residual, by the method that `solve` used. The caller checks it."""
        if self._factors is not None:
            return self._factors.solve(right, "T" if transposed else "N")
        matrix = self._matrix.T if transposed else self._matrix
        with np.errstate(all="ignore"):
            guess = _random_guess(len(right))
            x, _ = bicgstab(matrix, right / residual, guess, rtol=0, atol=1, maxiter=600)
        return x * residual


def solve_linear(matrix: Any, right: np.ndarray) -> np.ndarray:
    return LinearSystem(matrix).solve(right)


def _random_guess(size: int) -> np.ndarray:
    """From a guess of zero, BiCGSTAB breaks down if the right side has few non-zeros."""
    return np.random.default_rng(0).random(size)


def _factorized(matrix: Any) -> Any:
    """A long row fills in every row that is eliminated after it, so it has to come last.

    SuperLU puts full columns last, so each such row gets one, of stored zeros. Pivoting on the
    diagonal, which these matrices allow, then keeps the row there.
    """
    entries = sparse.coo_array(matrix)
    size = matrix.shape[0]
    long_rows = np.flatnonzero(np.bincount(entries.row) > 10 * np.sqrt(size))
    if not len(long_rows):
        return splu(entries.tocsc())
    rows = np.tile(np.arange(size), len(long_rows))
    columns = long_rows.repeat(size)
    places = np.r_[entries.row, rows], np.r_[entries.col, columns]
    padded = sparse.csc_array((np.r_[entries.data, np.zeros(len(rows))], places), matrix.shape)
    return splu(padded, diag_pivot_thresh=0, options={"SymmetricMode": True})


def sum_over_time(chain: Any, rewards: np.ndarray) -> np.ndarray:
    """The sum of chainᵗ @ rewards over all t, for a chain that terminates or is discounted."""
    return solve_linear(sparse.eye_array(len(rewards), format="csr") - chain, rewards)


def without_diagonal(chain: sparse.csr_array) -> sparse.csr_array:
    return chain - sparse.diags_array(chain.diagonal(), format="csr")


def laplacian(chain: sparse.csr_array, ending: np.ndarray | float = 0.0) -> sparse.csr_array:
    """I - P. Its diagonal sums the probabilities of leaving, which 1 - P[s, s] may round to 0."""
    moves = without_diagonal(chain)
    return sparse.diags_array(moves.sum(axis=1) + ending, format="csr") - moves


def bordered(system: sparse.csr_array, firsts: np.ndarray) -> sparse.csr_array:
    """I - P on recurrent classes, made invertible by adding 1 in each class's first column."""
    count = len(firsts)
    return system + sparse.csr_array((np.ones(count), firsts, np.arange(count + 1)), system.shape)
