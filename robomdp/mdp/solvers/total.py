"""The total reward until termination, with no discount.

End components with reward 0 are first merged into single states, which may stop with the value 0.
A policy that still never terminates has no finite total. So policy iteration starts from a policy
that terminates, and an improvement that does not terminate proves the optimum unbounded.

The error bound rests on two checks: Tu ≤ u gives V* ≤ u, and T_π l ≥ l gives l ≤ V^π.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.solvers.graphs import (
    end_components,
    merge_components,
    plateaus,
    policy_to_exit,
    recurrent_classes,
)
from robomdp.mdp.solvers.linear import laplacian, solve_linear
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.problem import (
    EPSILON,
    ModelArrays,
    SolverOptions,
    SolverResult,
    UnsolvableStateError,
)

# Values that differ by less than this share of the largest count as one plateau.
FLATNESS = 1e-10
ROUNDS_BEFORE_MERGING = 10
REMEDY = " Use a discount below 1, a horizon, or the average criterion."
TRAPPED = (
    "From state {state} the episode never ends and rewards never stop, so its total reward is "
    "unbounded or undefined." + REMEDY
)
UNBOUNDED = (
    "The total reward of state {state} is unbounded: a policy can return to it for ever, and gain "
    "on each round." + REMEDY
)
CANCELLING = (
    "The total reward of state {state} is undefined: a policy can return to it for ever, with "
    "gains and losses that cancel." + REMEDY
)


def solve_total(model: ModelArrays, options: SolverOptions) -> SolverResult:
    pairs = StateActionPairs.from_arrays(model)
    components, inside = end_components(pairs, pairs.rewards == 0)
    merged, old_rows = merge_components(pairs, components, inside, np.zeros(len(components)))
    with _errors_about_original_states(components):
        result = solve_shortest_path(merged, options)

    # Within a component, move to the state whose pair was chosen. If it stops, stay inside.
    chosen = old_rows[result.policy]
    is_exit = np.zeros(len(inside), bool)
    is_exit[chosen[chosen >= 0]] = True
    policy = pairs.best(inside + 2.0 * is_exit)
    if inside.any():
        towards_exit = policy_to_exit(pairs, inside | is_exit, is_exit.astype(float))
        policy = np.where(towards_exit >= 0, towards_exit, policy)
    values = np.where(model.has_action, result.values[components], model.fixed_values)
    return result._replace(values=values, policy=pairs.actions[policy])


def solve_shortest_path(
    pairs: StateActionPairs, options: SolverOptions, flatness: float = FLATNESS
) -> SolverResult:
    """Solve a stochastic shortest path problem: a model with no end component of reward 0.

    The policy that it returns holds row numbers of `pairs`.
    """
    policy = policy_to_exit(pairs, np.ones(pairs.n_pairs, bool), pairs.ending)
    if (policy < 0).any():
        fallback = np.where(policy < 0, pairs.best(pairs.rewards), policy)
        _require_termination(pairs, fallback, TRAPPED)
    sweeps = 0
    if options.method == "value_iteration":
        policy, sweeps = _iterate_values(pairs, policy, options)
    budget = options.max_iterations - sweeps
    values, policy, rounds = _iterate_policies(pairs, policy, 0.0, budget, UNBOUNDED)
    if rounds > budget:
        return SolverResult(values, policy, np.inf, options.max_iterations)

    negated = pairs.subset(policy).negated()
    lower = -_gap_bound(negated, np.arange(len(policy)), -values, options.max_iterations)
    upper = _gap_bound_with_plateaus(pairs, policy, values, options, flatness)
    width = float((upper - lower).max())
    if np.isfinite(width) and (np.abs(lower + upper) > upper - lower).any():
        values = values + (lower + upper) / 2
    bound = width + EPSILON * float(np.abs(values).max())
    return SolverResult(values, policy, bound, sweeps + rounds)


@contextmanager
def _errors_about_original_states(components: np.ndarray) -> Iterator[None]:
    """Turn an error about a merged state into one about its first member."""
    try:
        yield
    except UnsolvableStateError as error:
        first_member = int((components == error.state).argmax())
        raise UnsolvableStateError(first_member, error.template) from None


def _require_termination(pairs: StateActionPairs, policy: np.ndarray, template: str) -> None:
    never_ends = recurrent_classes(pairs.matrix[policy], pairs.ending[policy]) >= 0
    if never_ends.any():
        state = np.where(never_ends, pairs.rewards[policy], -np.inf).argmax()
        raise UnsolvableStateError(int(state), template)


def _policy_values(pairs: StateActionPairs, policy: np.ndarray) -> np.ndarray:
    system = laplacian(pairs.matrix[policy], pairs.ending[policy])
    return solve_linear(system, pairs.rewards[policy])


def _iterate_values(
    pairs: StateActionPairs, policy: np.ndarray, options: SolverOptions
) -> tuple[np.ndarray, int]:
    """Value iteration from the values of a policy that terminates, until they hardly move."""
    values = _policy_values(pairs, policy)
    for sweeps in range(1, options.max_iterations + 1):
        advantages, errors = pairs.advantages(values)
        best = pairs.best(advantages)
        noise = errors[best].max() + 4 * EPSILON * np.abs(values).max()
        policy = np.where(advantages[best] > advantages[policy] + noise, best, policy)
        values = values + advantages[best]
        has_converged = advantages[best].max() <= max(options.tolerance, noise)
        is_power_of_two = sweeps.bit_count() == 1  # the check is too slow for every sweep
        if has_converged or is_power_of_two:
            _require_termination(pairs, policy, UNBOUNDED)
        if has_converged:
            break
    return policy, sweeps


def _iterate_policies(
    pairs: StateActionPairs, policy: np.ndarray, threshold: float, budget: int, template: str
) -> tuple[np.ndarray, np.ndarray, int]:
    """Policy iteration that changes an action only for an advantage above `threshold`.

    Returns the values, the policy and the number of rounds, which is `budget` + 1 if it ran out.
    """
    seen = {hash(policy.tobytes())}
    values = np.zeros(len(policy))
    for rounds in range(1, budget + 1):
        values = _policy_values(pairs, policy)
        advantages, errors = pairs.advantages(values)
        noise = 2 * (np.abs(advantages[policy]) + errors[policy]).max()
        at_least = advantages - errors
        best = pairs.best(at_least)
        improved = np.where(at_least[best] > max(threshold, noise), best, policy)
        key = hash(improved.tobytes())
        if key in seen:
            return values, policy, rounds
        seen.add(key)
        policy = improved
        _require_termination(pairs, policy, template)
    return values, policy, budget + 1


def _gap_bound(
    pairs: StateActionPairs, policy: np.ndarray, values: np.ndarray, rounds: int
) -> np.ndarray:
    """An upper bound u on V* - values, which is infinite if none can be proved.

    It is the optimum of the model whose rewards are the advantages. Raising each of them by a
    small margin makes Tu ≤ u strict, so that it can be checked in spite of rounding.
    """
    advantages, errors = pairs.advantages(values)
    optimistic = pairs.with_rewards(advantages + errors)
    residual = float((np.abs(advantages) + errors)[policy].max())
    for factor in (1e-4, 1e-1, 1e2):
        margin = factor * residual + 1e-200
        with_margin = pairs.with_rewards(optimistic.rewards + margin)
        upper, _, _ = _iterate_policies(with_margin, policy, margin / 2, rounds, CANCELLING)
        if (optimistic.advantages_at_most(upper) <= 0).all():
            return upper
    return np.full(len(values), np.inf)


def _gap_bound_with_plateaus(
    pairs: StateActionPairs,
    policy: np.ndarray,
    values: np.ndarray,
    options: SolverOptions,
    flatness: float,
) -> np.ndarray:
    """The same bound, also for models in which a policy can delay termination at no cost.

    Over very many steps even a small margin adds up, and policy iteration would keep finding
    longer delays. Merging neighbours of nearly equal value removes the delays. It can only raise
    the optimum, since it allows free moves between them.
    """
    components, inside = plateaus(pairs, values, flatness * np.abs(values).max())
    if not (flatness and inside.any()):
        return _gap_bound(pairs, policy, values, options.max_iterations)
    upper = np.full(len(values), np.inf)
    with suppress(ModelError):
        upper = _gap_bound(pairs, policy, values, ROUNDS_BEFORE_MERGING)
    if upper.max() <= options.tolerance / 2:
        return upper
    merged, _ = merge_components(pairs, components, inside)
    # Merging may have made new end components with reward 0.
    outer_components, inside = end_components(merged, merged.rewards == 0)
    merged, _ = merge_components(merged, outer_components, inside)
    components = outer_components[components]
    with _errors_about_original_states(components):
        result = solve_shortest_path(merged, options._replace(method="auto"), flatness=0.0)
    return np.minimum(upper, result.values[components] - values + result.error_bound)
