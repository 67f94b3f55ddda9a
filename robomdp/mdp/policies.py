"""The forms in which users give a policy, and the model that is left once a policy is fixed."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from robomdp.errors import ModelError
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP, solver_arrays
from robomdp.mdp.labels import Labels
from robomdp.mdp.solvers.problem import EPSILON


class HasPolicy(Protocol):
    """A result that holds a policy, such as what `solve` or `q_learning` returns."""

    @property
    def policy(self) -> np.ndarray | Mapping[Hashable, int]: ...


@runtime_checkable
class ActsInModels(Protocol):
    """A policy with states of its own, such as a `Policy`, that can list its actions in a model."""

    def actions_in(self, mdp: FiniteMDP) -> np.ndarray: ...


# policy[s] of action indices, probabilities[s, a], {state: action}, {state: {action: probability}}
PolicyLike: TypeAlias = (
    ArrayLike
    | Mapping[Any, Hashable | Mapping[Any, float]]
    | Literal["uniform"]
    | HasPolicy
    | ActsInModels
)


def action_probabilities(mdp: FiniteMDP, policy: PolicyLike) -> np.ndarray:
    """Turn any form of stationary policy into π[s, a], with zeros where a state has no action."""
    given = unwrap_policy(mdp, policy)
    if isinstance(given, str) and given == "uniform":
        return mdp.available / np.maximum(mdp.available.sum(axis=1, keepdims=True), 1)
    weights = np.where(mdp.acting[:, None], _unchecked_probabilities(mdp, given), 0.0)
    sums = np.where(mdp.acting, weights.sum(axis=1), 1.0)
    is_valid = (weights >= 0).all(axis=1) & (np.abs(sums - 1) <= inputs.ROW_SUM_TOLERANCE)
    if not is_valid.all():
        s = int(is_valid.argmin())
        subject = f"The policy's probabilities in state {mdp.states[s]!r}"
        inputs.require_distribution(subject, weights[s])
    is_not_offered = (weights > 0) & ~mdp.available
    if is_not_offered.any():
        s, a = divmod(int(is_not_offered.argmax()), mdp.n_actions)
        raise ModelError(
            f"The policy takes action {mdp.actions[a]!r} in state {mdp.states[s]!r}, which offers "
            f"only {mdp.available_actions(mdp.states[s])}."
        )
    return weights / sums[:, None]


def unwrap_policy(mdp: FiniteMDP, policy: PolicyLike) -> Any:
    """Take the policy out of a result. If it is another model's, put it in this model's order."""
    if isinstance(policy, ActsInModels):
        return policy.actions_in(mdp)
    source = getattr(policy, "mdp", mdp)
    table = getattr(policy, "policy", policy)
    if source is mdp or not isinstance(table, np.ndarray):
        return table
    states = _matching_indices("state", source.states, mdp.state_labels)
    actions = _matching_indices("action", source.actions, mdp.action_labels)
    holds_probabilities = table.dtype.kind == "f"
    if holds_probabilities:
        reordered = np.zeros(mdp.available.shape)
        reordered[np.ix_(states, actions)] = table
    else:
        reordered = np.full((*table.shape[:-1], mdp.n_states), -1)
        reordered[..., states] = np.where(table < 0, -1, actions[table])
    return reordered


def _matching_indices(kind: str, names: Sequence[Hashable], labels: Labels) -> np.ndarray:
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


def _unchecked_probabilities(mdp: FiniteMDP, policy: Any) -> np.ndarray:
    if isinstance(policy, Mapping):
        return _from_labels(mdp, policy)
    array = inputs.numbers("The policy", policy)
    if array.ndim == 1:
        return _from_indices(mdp, inputs.shaped("policy[s]", array, (mdp.n_states,)))
    return inputs.shaped("The policy's probabilities[s, a]", array, mdp.available.shape)


def _from_labels(mdp: FiniteMDP, policy: Mapping[Any, Any]) -> np.ndarray:
    """States that offer just one action need not be listed."""
    has_one_action = mdp.available.sum(axis=1, keepdims=True) == 1
    weights = (mdp.available & has_one_action).astype(float)
    for state, choice in policy.items():
        s = mdp.state_index(state)
        if mdp.available[s].any():
            by_action = choice if isinstance(choice, Mapping) else {choice: 1.0}
            probabilities = inputs.numbers("The policy", list(by_action.values()))
            weights[s] = 0
            weights[s, [mdp.action_index(action) for action in by_action]] = probabilities
    return weights


def _from_indices(mdp: FiniteMDP, indices: np.ndarray) -> np.ndarray:
    is_chosen = indices[:, None] == np.arange(mdp.n_actions)
    is_missing = mdp.acting & ~is_chosen.any(axis=1)
    if is_missing.any():
        s = int(is_missing.argmax())
        raise ModelError(
            f"The policy holds {indices[s]:g} for state {mdp.states[s]!r}. An array holds action "
            f"indices from 0 to {mdp.n_actions - 1}. To use labels, give {{state: action}}."
        )
    return is_chosen.astype(float)


def with_policy_fixed(mdp: FiniteMDP, probabilities: np.ndarray) -> FiniteMDP:
    """The model with one action, whose tables are P^π and R^π for π = probabilities[s, a]."""
    S, A = probabilities.shape
    # Row s holds π[s, a] in column s * A + a, so a product with it averages over the actions.
    averaging = scipy.sparse.csr_array(
        (probabilities.flatten(), np.arange(S * A), np.arange(S + 1) * A)
    )
    averaging.eliminate_zeros()
    fixed = FiniteMDP(
        averaging @ mdp.P,
        None if mdp.R is None else (averaging @ mdp.R.ravel())[:, None],
        states=mdp.states,
        actions=[None],
        terminal=mdp.terminal,
        start=mdp.start,
        ending=None if mdp.ending is None else averaging @ mdp.ending,
        unknown=mdp.unknown,
    )
    if mdp.R is not None:
        fixed.discount = mdp.discount
        fixed.lowest_reward = mdp.lowest_reward
        # Averaging adds rounding errors, which the solvers' bounds must include.
        arrays = solver_arrays(fixed)
        arrays.rounding += solver_arrays(mdp).rounding + A * EPSILON
        n_terms = np.diff(averaging.indptr)
        sizes = (n_terms > 1) * n_terms * (averaging @ np.abs(mdp.R.ravel()))
        arrays.reward_error = EPSILON * float(sizes.max())
    return fixed
