"""The total reward until termination, with no discount.

Regions in which one can wander for ever at no reward are first merged into single states, which
may stop at 0. Any policy that still never ends has no finite total. So policy iteration starts
from a policy that ends, and an improvement that does not end proves the optimum unbounded.

The bound rests on two checks: Tu ≤ u gives V* ≤ u, and T_π l ≥ l gives l ≤ V^π.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.solvers.graphs import (
    end_components,
    merge_components,
    plateaus,
    recurrent_classes,
    route,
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


def solve_total(table: ModelArrays, request: SolverOptions) -> SolverResult:
    choices = StateActionPairs.of(table)
    parts, inside = end_components(choices, choices.rewards == 0)
    merged, origins = merge_components(choices, parts, inside, np.zeros(len(parts)))
    with _naming_members(parts):
        answer = solve_ending(merged, request)

    # Within a merged region, walk to the state whose choice was taken. With none, stay inside.
    taken = origins[answer.policy]
    exits = np.zeros(len(inside), bool)
    exits[taken[taken >= 0]] = True
    policy = choices.best(inside + 2.0 * exits)
    if inside.any():
        walks = route(choices, inside | exits, exits.astype(float))
        policy = np.where(walks >= 0, walks, policy)
    values = np.where(table.widths > 0, answer.values[parts], table.fixed_values)
    return answer._replace(values=values, policy=choices.actions[policy])


def solve_ending(
    choices: StateActionPairs, request: SolverOptions, flatness: float = FLATNESS
) -> SolverResult:
    """Solve a model in which staying for ever is never free. Its policy is in choices."""
    policy = route(choices, np.ones(len(choices.owners), bool), choices.ends)
    if (policy < 0).any():
        fallback = np.where(policy < 0, choices.best(choices.rewards), policy)
        _require_ending(choices, fallback, TRAPPED)
    sweeps = 0
    if request.method == "value_iteration":
        policy, sweeps = _iterate_values(choices, policy, request)
    budget = request.max_iterations - sweeps
    values, policy, rounds = _iterate_policies(choices, policy, 0.0, budget, UNBOUNDED)
    if rounds > budget:
        return SolverResult(values, policy, np.inf, request.max_iterations)

    followed = choices.only(policy).negated()
    lower = -_excess(followed, np.arange(len(policy)), -values, request.max_iterations)
    upper = _tight_excess(choices, policy, values, request, flatness)
    width = float((upper - lower).max())
    if np.isfinite(width) and (np.abs(lower + upper) > upper - lower).any():
        values = values + (lower + upper) / 2
    return SolverResult(
        values, policy, width + EPSILON * float(np.abs(values).max()), sweeps + rounds
    )


@contextmanager
def _naming_members(parts: np.ndarray) -> Iterator[None]:
    """Turn an error about a merged state into one about its first member."""
    try:
        yield
    except UnsolvableStateError as error:
        raise UnsolvableStateError(int((parts == error.state).argmax()), error.template) from None


def _require_ending(choices: StateActionPairs, policy: np.ndarray, wording: str) -> None:
    endless = recurrent_classes(choices.matrix[policy], choices.ends[policy]) >= 0
    if endless.any():
        state = np.where(endless, choices.rewards[policy], -np.inf).argmax()
        raise UnsolvableStateError(int(state), wording)


def _policy_values(choices: StateActionPairs, policy: np.ndarray) -> np.ndarray:
    system = laplacian(choices.matrix[policy], choices.ends[policy])
    return solve_linear(system, choices.rewards[policy])


def _iterate_values(
    choices: StateActionPairs, policy: np.ndarray, request: SolverOptions
) -> tuple[np.ndarray, int]:
    """Raise the values of a policy that ends by Bellman sweeps, until they hardly move."""
    values = _policy_values(choices, policy)
    for sweeps in range(1, request.max_iterations + 1):
        advantages, errors = choices.advantages(values)
        best = choices.best(advantages)
        noise = errors[best].max() + 4 * EPSILON * np.abs(values).max()
        policy = np.where(advantages[best] > advantages[policy] + noise, best, policy)
        values = values + advantages[best]
        settled = advantages[best].max() <= max(request.tolerance, noise)
        if settled or sweeps.bit_count() == 1:
            _require_ending(choices, policy, UNBOUNDED)
        if settled:
            break
    return policy, sweeps


def _iterate_policies(
    choices: StateActionPairs, policy: np.ndarray, threshold: float, budget: int, wording: str
) -> tuple[np.ndarray, np.ndarray, int]:
    """Returns values, policy and rounds, which are one more than `budget` if that ran out."""
    seen = {hash(policy.tobytes())}
    values = np.zeros(len(policy))
    for rounds in range(1, budget + 1):
        values = _policy_values(choices, policy)
        advantages, errors = choices.advantages(values)
        noise = 2 * (np.abs(advantages[policy]) + errors[policy]).max()
        best = choices.best(surely := advantages - errors)
        better = np.where(surely[best] > max(threshold, noise), best, policy)
        if (key := hash(better.tobytes())) in seen:
            return values, policy, rounds
        seen.add(key)
        policy = better
        _require_ending(choices, policy, wording)
    return values, policy, budget + 1


def _excess(
    choices: StateActionPairs, policy: np.ndarray, values: np.ndarray, rounds: int
) -> np.ndarray:
    """An upper bound on V* - values, which is infinite if none can be proved.

    It is the optimum of the model whose rewards are the advantages. Raising each of them by a
    small margin makes Tu ≤ u strict, so that it can be checked in spite of rounding.
    """
    advantages, errors = choices.advantages(values)
    hopeful = choices.paying(advantages + errors)
    residual = float((np.abs(advantages) + errors)[policy].max())
    for share in (1e-4, 1e-1, 1e2):
        margin = share * residual + 1e-200
        generous = choices.paying(hopeful.rewards + margin)
        upper = _iterate_policies(generous, policy, margin / 2, rounds, CANCELLING)
        if (np.add(*hopeful.advantages(upper[0])) <= 0).all():
            return upper[0]
    return np.full(len(values), np.inf)


def _tight_excess(
    choices: StateActionPairs,
    policy: np.ndarray,
    values: np.ndarray,
    request: SolverOptions,
    flatness: float,
) -> np.ndarray:
    """The same bound, also for models in which one can dawdle at no cost, though not for ever.

    Over aeons even a small margin adds up, and policy iteration would search long for ever slower
    ways to dawdle. Merging neighbours of nearly equal value removes the dawdling, and can only
    raise the optimum, since it lets one move between them freely.
    """
    parts, inside = plateaus(choices, values, flatness * np.abs(values).max())
    if not (flatness and inside.any()):
        return _excess(choices, policy, values, request.max_iterations)
    upper = np.full(len(values), np.inf)
    with suppress(ModelError):
        upper = _excess(choices, policy, values, ROUNDS_BEFORE_MERGING)
    if upper.max() <= request.tolerance / 2:
        return upper
    merged = merge_components(choices, parts, inside)[0]
    regions, inside = end_components(merged, merged.rewards == 0)
    merged = merge_components(merged, regions, inside)[0]
    with _naming_members(parts := regions[parts]):
        answer = solve_ending(merged, request._replace(method="auto"), flatness=0.0)
    return np.minimum(upper, answer.values[parts] - values + answer.error_bound)
