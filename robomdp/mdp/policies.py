"""Policies as users write them, and the chain that is left once one is fixed."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from robomdp.errors import ModelError
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.labels import Labels
from robomdp.mdp.solvers.problem import EPSILON


def action_probabilities(mdp: FiniteMDP, policy: Any) -> np.ndarray:
    """Turn any form of stationary policy into π[s, a], with zeros where a state has no action.

    The forms are policy[s] of action indices, probabilities[s, a], {state: action},
    {state: {action: probability}}, "uniform", and what `solve` returned.
    """
    policy, acting = unwrapped(mdp, policy), mdp.acting
    if isinstance(policy, str) and policy == "uniform":
        return mdp.available / np.maximum(mdp.available.sum(axis=1, keepdims=True), 1)
    if isinstance(policy, Mapping):
        weights = _from_labels(mdp, policy)
    elif (array := inputs.numbers("The policy", policy)).ndim == 1:
        weights = _from_indices(mdp, inputs.shaped("policy[s]", array, acting.shape), acting)
    else:
        weights = inputs.shaped("The policy's probabilities[s, a]", array, mdp.available.shape)
    weights = np.where(acting[:, None], weights, 0.0)
    sums = np.where(acting, weights.sum(axis=1), 1.0)
    valid = (weights >= 0).all(axis=1) & (np.abs(sums - 1) <= inputs.ROW_SUM_TOLERANCE)
    if not valid.all():
        s = int(valid.argmin())
        subject = f"The policy's probabilities in state {mdp.states[s]!r}"
        inputs.require_distribution(subject, weights[s])
    if (barred := (weights > 0) & ~mdp.available).any():
        s, a = divmod(int(barred.argmax()), mdp.n_actions)
        raise ModelError(
            f"The policy takes action {mdp.actions[a]!r} in state {mdp.states[s]!r}, which offers "
            f"only {mdp.available_actions(mdp.states[s])}."
        )
    return weights / sums[:, None]


def unwrapped(mdp: FiniteMDP, policy: Any) -> Any:
    """Take the policy out of a result. That of another model is put in this model's order."""
    source, table = getattr(policy, "mdp", mdp), getattr(policy, "policy", policy)
    if source is mdp or not isinstance(table, np.ndarray):
        return table
    states = _places("state", source.states, mdp.state_labels)
    actions = _places("action", source.actions, mdp.action_labels)
    if table.dtype.kind == "f":
        moved = np.zeros(mdp.available.shape)
        moved[np.ix_(states, actions)] = table
    else:
        moved = np.full((*table.shape[:-1], mdp.n_states), -1)
        moved[..., states] = np.where(table < 0, -1, actions[table])
    return moved


def _places(kind: str, names: Sequence[Hashable], labels: Labels) -> np.ndarray:
    """Match by label or, as for a model estimated from logged indices, by position."""
    try:
        return np.array([labels.index(name) for name in names])
    except ModelError as error:
        if len(names) == len(labels.names):
            return np.arange(len(names))
        raise ModelError(
            f"The policy comes from a model with other {kind}s. {error} "
            "Give the policy as {state: action}, in this model's labels."
        ) from None


def _from_labels(mdp: FiniteMDP, policy: Mapping[Any, Any]) -> np.ndarray:
    """States that offer just one action need not be listed."""
    weights = (mdp.available & (mdp.available.sum(axis=1, keepdims=True) == 1)).astype(float)
    for state, choice in policy.items():
        if mdp.available[s := mdp.state_index(state)].any():
            shares = choice if isinstance(choice, Mapping) else {choice: 1.0}
            weights[s] = 0
            weights[s, [mdp.action_index(action) for action in shares]] = inputs.numbers(
                "The policy", list(shares.values())
            )
    return weights


def _from_indices(mdp: FiniteMDP, indices: np.ndarray, acting: np.ndarray) -> np.ndarray:
    chosen = indices[:, None] == np.arange(mdp.n_actions)
    if (missing := acting & ~chosen.any(axis=1)).any():
        s = int(missing.argmax())
        raise ModelError(
            f"The policy holds {indices[s]:g} for state {mdp.states[s]!r}. An array holds action "
            f"indices from 0 to {mdp.n_actions - 1}. To use labels, give {{state: action}}."
        )
    return chosen.astype(float)


def with_policy_fixed(mdp: FiniteMDP, weights: np.ndarray) -> FiniteMDP:
    """The model with one action, whose tables are P^π and R^π."""
    S, A = weights.shape
    mixing = scipy.sparse.csr_array((weights.flatten(), np.arange(S * A), np.arange(S + 1) * A))
    mixing.eliminate_zeros()
    fixed = FiniteMDP(
        mixing @ mdp.P,
        None if mdp.R is None else (mixing @ mdp.R.ravel())[:, None],
        states=mdp.states,
        actions=[None],
        terminal=mdp.terminal,
        start=mdp.start,
        ending=None if mdp.ending is None else mixing @ mdp.ending,
        unknown=mdp.unknown,
    )
    if mdp.R is not None:
        fixed.discount, fixed.lowest_reward = mdp.discount, mdp.lowest_reward
        table, mixed = fixed.table(), np.diff(mixing.indptr)
        table.rounding += mdp.table().rounding + A * EPSILON
        sizes = (mixed > 1) * mixed * (mixing @ np.abs(mdp.R.ravel()))
        table.reward_error = EPSILON * float(sizes.max())
    return fixed
