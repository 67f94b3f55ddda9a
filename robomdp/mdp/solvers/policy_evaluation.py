"""The step between two Bellman sweeps: bringing the values near those of the greedy policy."""

import numpy as np

from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.kernels import PolicyRows, follow_policy
from robomdp.mdp.solvers.krylov import correct_values
from robomdp.mdp.solvers.problem import ModelArrays

# The policy is calm once a sweep changes the action in at most this share of the states.
CALM_SHARE = 1 / 24
PLAIN_SWEEPS = 20
MOST_PLAIN_ROUNDS = 32
KRYLOV_STEPS = 150
# Up to this many states, a sparse factorization is affordable however much it fills in.
FACTORIZED_STATES = 4_000


class PartialEvaluator:
    """Chooses how much effort the sweeper's present policy deserves, and spends it.

    While many actions are changing, it takes a few plain sweeps, as modified policy iteration
    does. They keep the faint slope that points to a distant goal. Once the policy calms down
    it uses a Krylov method, which is far quicker, but whose errors can bury that slope.
    """

    def __init__(self, table: ModelArrays, sweeper: BellmanOperator, discount: float) -> None:
        self._leaks, self._sweeper, self._discount = table.can_end, sweeper, discount
        self._n_states = len(table.available)
        self._scratch = np.empty((7, self._n_states))
        self._calm = CALM_SHARE * self._n_states
        self._changed = self._plain_rounds = self._krylov_rounds = self._krylov_failures = 0

    def values(self, enough: float) -> np.ndarray:
        """Values for the next sweep. Shrinking the residual by `enough` would end the search."""
        changed, before = self._sweeper.last.changed, self._changed
        self._changed = changed
        after_krylov = self._krylov_rounds > 0 and self._plain_rounds == 0
        if after_krylov and changed > max(2 * before, self._n_states / 100):
            self._calm /= 8
        if changed > min(self._calm, before) and self._plain_rounds < MOST_PLAIN_ROUNDS:
            self._plain_rounds += 1
            return self._swept_values()
        self._plain_rounds = 0
        self._krylov_rounds += 1
        # Rough evaluations could go round in circles, so they grow finer as the search drags on.
        rough = 0.1 * 0.9 ** max(0, self._krylov_rounds - 12)
        return self.solved_values(max(enough, rough if changed else 0.0))

    def solved_values(self, shrink: float) -> np.ndarray:
        values, residual = self._sweeper.swept, self._sweeper.last.values - self._sweeper.swept
        values = values + self._solve(residual, max(shrink, 1e-12))
        return values if self._leaks else values - values.mean()

    def _swept_values(self) -> np.ndarray:
        rows, values = self._sweeper.policy_rows(), self._sweeper.last.values
        buffers = np.empty((2, self._n_states))
        for step in range(PLAIN_SWEEPS):
            after = buffers[step % 2]
            arguments = (rows, self._discount, values, after)
            follow_policy.over_states(self._n_states, rows.columns.size, *arguments)
            values = after
        return values

    def _solve(self, residual: np.ndarray, shrink: float) -> np.ndarray:
        # Unless episodes end, a constant added to all values moves neither the policy nor the
        # bracket. Leaving it out removes the slowest mode, and keeps rounding errors small.
        centred = residual if self._leaks else residual - residual.mean()
        if self._krylov_failures < 3:
            correction, reached = self._iterate(centred, shrink, accelerate=True)
            if reached <= max(shrink, 0.3):
                return correction
            self._krylov_failures += 1
        rows = self._sweeper.policy_rows()
        if self._n_states <= FACTORIZED_STATES or rows.columns.size <= 2 * self._n_states:
            return _solve_directly(rows, self._discount, centred)
        # Gauss-Seidel sweeps cannot go astray as long as they only raise values.
        raising = residual if self._leaks else residual - residual.min()
        return self._iterate(raising, shrink, accelerate=False)[0]

    def _iterate(
        self, residual: np.ndarray, shrink: float, accelerate: bool
    ) -> tuple[np.ndarray, float]:
        rows, correction = self._sweeper.policy_rows(), np.empty(self._n_states)
        work = 10 * (rows.columns.size + 8 * self._n_states)
        arguments = (residual, shrink, KRYLOV_STEPS, accelerate, self._scratch, correction)
        return correction, correct_values(work, rows, self._discount, *arguments)


def _solve_directly(rows: PolicyRows, discount: float, residual: np.ndarray) -> np.ndarray:
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    lengths = (rows.ends - rows.starts).astype(int)
    starts = np.r_[0, np.cumsum(lengths)]
    kept = np.arange(starts[-1]) + np.repeat(rows.starts.astype(int) - starts[:-1], lengths)
    moving = sparse.csr_array(
        (rows.probabilities[kept], rows.columns[kept], starts), shape=(len(residual),) * 2
    )
    diagonal = sparse.diags_array(1 - discount * rows.staying)
    return spsolve((diagonal - discount * moving).tocsc(), residual)
