"""Random models, and answers for them that share no code with the solvers."""

import itertools
from fractions import Fraction

import numpy as np
from hypothesis import strategies as st
from scipy import optimize, sparse

from robomdp.mdp import FiniteMDP


def random_model(seed, n_states, n_actions, terminals=0, reward_scale=1.0):
    """Few distinct rewards and probabilities make ties. Few successors leave states unreachable.

    Probabilities are multiples of 1/8, so that rows sum to exactly 1.
    """
    random = np.random.default_rng(seed)
    P = np.zeros((n_states, n_actions, n_states))
    for row in P.reshape(-1, n_states):
        successors = random.integers(n_states, size=random.integers(1, 4))
        np.add.at(row, random.choice(successors, 8), 1 / 8)
    R = random.choice([-2, -1, -0.3, 0, 0, 1], (n_states, n_actions)) * reward_scale
    available = random.random(R.shape) < 0.8
    available[:, 0] |= ~available.any(axis=1)
    table = sparse.csr_array(P.reshape(-1, n_states)) if seed % 2 else P
    return FiniteMDP(table, R, terminal=range(min(terminals, n_states)), available=available)


def models(states, terminals=(0, 0, 1, 2), **keywords):
    keywords = {name: st.sampled_from(values) for name, values in keywords.items()}
    return st.builds(
        random_model,
        seed=st.integers(0, 2**32),
        n_states=st.sampled_from(states),
        n_actions=st.integers(1, 3),
        terminals=st.sampled_from(terminals),
        **keywords,
    )


def dense(mdp):
    """P[s, a, s'] and R[s, a], with terminal states made absorbing, and the available pairs."""
    P, R = mdp.P.toarray().reshape(mdp.n_states, mdp.n_actions, -1), mdp.R.copy()
    P[mdp.terminal], R[mdp.terminal] = np.eye(mdp.n_states)[mdp.terminal, None], 0
    return P, R, mdp.available | mdp.terminal[:, None]


def linear_program_values(mdp, discount):
    """The least v with v ≥ r + γPv, or None if there is none."""
    P, R, offered = dense(mdp)
    constraints = (discount * P - np.eye(mdp.n_states)[:, None])[offered]
    bounds = [(0, 0) if ended else (None, None) for ended in mdp.terminal]
    return optimize.linprog(np.ones(mdp.n_states), constraints, -R[offered], bounds=bounds).x


def linear_program_gains(mdp):
    """The least g with g ≥ Pg and g + h ≥ r + Ph."""
    P, R, offered = dense(mdp)
    own = np.broadcast_to(np.eye(mdp.n_states)[:, None], P.shape)[offered]
    flow = P[offered] - own
    constraints = np.block([[flow, 0 * flow], [-own, flow]])
    cost = np.repeat([1, 0], mdp.n_states)
    limits = np.r_[0 * R[offered], -R[offered]]
    return optimize.linprog(cost, constraints, limits, bounds=(None, None)).x[: mdp.n_states]


def exact_policy_values(mdp, policy, discount):
    """A policy's discounted values in rational arithmetic, which has no rounding."""
    P, R, _ = dense(mdp)
    discount, n = Fraction(discount), mdp.n_states
    P = np.vectorize(Fraction)(P)
    P /= P.sum(axis=2, keepdims=True)  # a row stands for what it gives once rescaled
    rows = [
        [(s == j) - discount * P[s, a, j] for j in range(n)] + [Fraction(R[s, a])]
        for s, a in enumerate(policy)
    ]
    for i in range(n):
        rows[i] = [entry / rows[i][i] for entry in rows[i]]
        for k in set(range(n)) - {i}:
            rows[k] = [
                own - rows[k][i] * other for own, other in zip(rows[k], rows[i], strict=True)
            ]
    return np.array([row[-1] for row in rows])


def exact_optimal_values(mdp, discount):
    options = [np.flatnonzero(offered) if offered.any() else [0] for offered in mdp.available]
    policies = itertools.product(*options)
    return np.max([exact_policy_values(mdp, policy, discount) for policy in policies], axis=0)


def exact_error(values, truth):
    return max(abs(Fraction(value) - exact) for value, exact in zip(values, truth, strict=True))
