"""Partial policy evaluation: between two sweeps, move the values towards the greedy policy's."""

import numpy as np

from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.kernels import PolicyRows, back_up_policy
from robomdp.mdp.solvers.krylov import SCRATCH_ROWS, correct_values
from robomdp.mdp.solvers.problem import ModelArrays

# The policy counts as stable once a sweep changes the action in at most this share of the states.
STABLE_SHARE = 1 / 24
PLAIN_SWEEPS = 20
MOST_PLAIN_ROUNDS = 32
KRYLOV_STEPS = 150
MOST_KRYLOV_FAILURES = 3
# Up to this many states, a sparse factorization is affordable however much it fills in.
FACTORIZED_STATES = 4_000


class PartialEvaluator:
    """Evaluates the greedy policy, with more accuracy as the policy becomes stable.

    While many actions are changing, it takes a few plain sweeps, as modified policy iteration
    does. These keep the tiny differences in value that point to a distant goal. Once the policy
    is stable it uses a Krylov method, which is far quicker, but whose errors can hide them.
    """

    def __init__(self, model: ModelArrays, bellman: BellmanOperator, discount: float) -> None:
        self._can_end = model.can_end
        self._bellman = bellman
        self._discount = discount
        self._n_states = model.n_states
        self._scratch = np.empty((SCRATCH_ROWS, self._n_states))
        self._stable_changes = STABLE_SHARE * self._n_states
        self._n_changed = 0
        self._plain_rounds = 0  # since the last Krylov round
        self._krylov_rounds = 0
        self._krylov_failures = 0

    def next_values(self, final_shrink: float) -> np.ndarray:
        """Values for the next sweep. A residual shrunk by `final_shrink` meets the tolerance."""
        n_changed_before = self._n_changed
        n_changed = self._bellman.last.n_changed
        self._n_changed = n_changed
        after_krylov = self._krylov_rounds > 0 and self._plain_rounds == 0
        if after_krylov and n_changed > max(2 * n_changed_before, self._n_states / 100):
            self._stable_changes /= 8  # the Krylov round came too early
        is_unstable = n_changed > min(self._stable_changes, n_changed_before)
        if is_unstable and self._plain_rounds < MOST_PLAIN_ROUNDS:
            self._plain_rounds += 1
            return self._swept_values()
        self._plain_rounds = 0
        self._krylov_rounds += 1
        # Rough evaluations could make the policy cycle, so they get finer after 12 rounds.
        rough_shrink = 0.1 * 0.9 ** max(0, self._krylov_rounds - 12)
        return self.solved_values(max(final_shrink, rough_shrink if n_changed else 0.0))

    def solved_values(self, shrink: float) -> np.ndarray:
        """Solve for the policy's values, until the residual has shrunk by this factor."""
        values = self._bellman.last_input
        residual = self._bellman.last.values - values
        values = values + self._solve(residual, max(shrink, 1e-12))
        return values if self._can_end else values - values.mean()

    def _swept_values(self) -> np.ndarray:
        rows = self._bellman.policy_rows()
        values = self._bellman.last.values
        buffers = np.empty((2, self._n_states))
        for step in range(PLAIN_SWEEPS):
            after = buffers[step % 2]
            back_up_policy.over_states(
                self._n_states, rows.columns.size, rows, self._discount, values, after
            )
            values = after
        return values

    def _solve(self, residual: np.ndarray, shrink: float) -> np.ndarray:
        # Unless episodes end, a constant added to all values changes neither the policy nor the
        # error bound. Leaving it out removes the slowest mode, and keeps rounding errors small.
        centred = residual if self._can_end else residual - residual.mean()
        if self._krylov_failures < MOST_KRYLOV_FAILURES:
            correction, shrink_reached = self._iterate(centred, shrink, accelerate=True)
            if shrink_reached <= max(shrink, 0.3):
                return correction
            self._krylov_failures += 1
        rows = self._bellman.policy_rows()
        if self._n_states <= FACTORIZED_STATES or rows.columns.size <= 2 * self._n_states:
            return _solve_directly(rows, self._discount, centred)
        # Gauss-Seidel sweeps are sure to converge as long as they only raise values.
        raising = residual if self._can_end else residual - residual.min()
        correction, _ = self._iterate(raising, shrink, accelerate=False)
        return correction

    def _iterate(
        self, residual: np.ndarray, shrink: float, accelerate: bool
    ) -> tuple[np.ndarray, float]:
        rows = self._bellman.policy_rows()
        correction = np.empty(self._n_states)
        work = 10 * (rows.columns.size + 8 * self._n_states)
        arguments = (residual, shrink, KRYLOV_STEPS, accelerate, self._scratch, correction)
        shrink_reached = correct_values(work, rows, self._discount, *arguments)
        return correction, shrink_reached


def _solve_directly(rows: PolicyRows, discount: float, residual: np.ndarray) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    # The cache has gaps between its rows, which SciPy's layout does not allow.
    lengths = (rows.ends - rows.starts).astype(int)
    starts = np.r_[0, np.cumsum(lengths)]
    gaps = rows.starts.astype(int) - starts[:-1]
    kept = np.arange(lengths.sum()) + np.repeat(gaps, lengths)
    n_states = len(residual)
    moving = sparse.csr_array(
        (rows.probabilities[kept], rows.columns[kept], starts), shape=(n_states, n_states)
    )
    diagonal = sparse.diags_array(1 - discount * rows.staying)
    return spsolve((diagonal - discount * moving).tocsc(), residual)
