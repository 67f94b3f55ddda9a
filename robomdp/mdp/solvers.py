"""Optimal values and policies, and the values of a given policy."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from robomdp.errors import ModelError
from robomdp.mdp.finite import FiniteMDP


@dataclass(frozen=True)
class Solution:
    mdp: FiniteMDP
    discount: float
    values: np.ndarray
    q: np.ndarray
    policy: np.ndarray
    error_bound: float
    criterion: str = "discounted"
    horizon: int | None = None

    def value(self, state: Hashable) -> float:
        return float(self.values[self.mdp.state_index(state)])

    def action(self, state: Hashable) -> Hashable:
        index = int(self.policy[self.mdp.state_index(state)])
        return None if index < 0 else self.mdp.actions[index]


def evaluate(
    mdp: FiniteMDP, policy: Any, discount: float, unknown_value: float | None = None
) -> Solution:
    if mdp.R is None:
        raise ModelError("This model has no rewards, so it has no values. Give it rewards.")
    S, A = mdp.available.shape
    policy = np.asarray(policy)
    weights = (policy if policy.ndim == 2 else np.eye(A)[policy]) * mdp.available
    if unknown_value is None:
        unknown_value = mdp.R[mdp.available].min(initial=0) / (1 - discount)
    R = np.where(mdp.available, mdp.R, 0)
    P = mdp.P if mdp.ending is None else mdp.P - mdp.ending
    mix = sparse.csr_array((weights.ravel(), np.arange(S * A), np.arange(S + 1) * A))
    paid = mix @ R.ravel() + unknown_value * mdp.unknown
    values = spsolve(sparse.eye_array(S, format="csr") - discount * (mix @ P), paid)
    q = np.where(mdp.available, R + discount * (P @ values).reshape(S, A), -np.inf)
    residual = np.abs(paid + discount * (mix @ (P @ values)) - values).max()
    return Solution(mdp, discount, values, q, policy, float(residual / (1 - discount)))


def solve(
    mdp: FiniteMDP,
    discount: float,
    tolerance: float = 1e-6,
    *,
    initial_values: Any = None,
    unknown_value: float | None = None,
) -> Solution:
    acting = mdp.available.any(axis=1)
    policy = np.where(acting, mdp.available.argmax(axis=1), -1)
    while True:
        found = evaluate(mdp, policy, discount, unknown_value)
        gains = found.q.max(axis=1) - found.values
        better = gains > tolerance * (1 - discount)
        if not better.any():
            bound = found.error_bound + float(gains.max(initial=0)) / (1 - discount)
            return Solution(mdp, discount, found.values, found.q, policy, bound)
        policy = np.where(better, found.q.argmax(axis=1), policy)
