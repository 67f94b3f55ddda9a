"""The discounted criterion.

For any values v, with d = Tv - v, c = γ / (1 - γ) and π greedy for v,

    Tv + c min(d)  ≤  V^π  ≤  V*  ≤  Tv + c max(d),

where d also holds a zero if episodes can end. Every method stops when that bracket, widened by
what rounding may have done, is narrow enough. It returns the middle, and the width as its bound.
"""

from dataclasses import replace

import numpy as np

from robomdp.mdp.solvers import kernels
from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.policy_evaluation import PartialEvaluator
from robomdp.mdp.solvers.problem import EPSILON, ModelArrays, SolverOptions, SolverResult
from robomdp.mdp.solvers.rows import SMALL_STATES

# Sweeps alone are the quickest way for as long as each narrows the bracket by this factor.
FAST_MIXING = 0.62


def solve_discounted(table: ModelArrays, request: SolverOptions) -> SolverResult:
    answer = _iterate(table, request)
    if answer.error_bound <= request.tolerance or answer.iterations >= request.max_iterations:
        return answer
    return _refine(table, request, answer)


def _iterate(table: ModelArrays, request: SolverOptions) -> SolverResult:
    small = len(table.available) <= SMALL_STATES and table.rows.columns.size
    if small and request.method != "value_iteration":
        return _iterate_small(table, request)
    return _iterate_large(table, request)


def _bracket(
    table: ModelArrays, discount: float, low: float, high: float, noise: float
) -> tuple[float, float]:
    """The distance from Tv to the middle of the bracket, and the bracket's width."""
    if table.can_end:
        low, high = min(low, 0.0), max(high, 0.0)
    shift = float(discount * (low + high) / 2 / (1 - discount))
    return shift, float((high - low + 2 * noise) / (1 - discount) + 4 * EPSILON * abs(shift))


def _shifted(table: ModelArrays, values: np.ndarray, shift: float) -> np.ndarray:
    return values + (shift * (table.widths > 0) if table.can_end else shift)


def _iterate_small(table: ModelArrays, request: SolverOptions) -> SolverResult:
    n_states = len(table.available)
    values = (
        table.fixed_values if request.initial_values is None else request.initial_values
    ).copy()
    policy = np.empty(n_states, np.int64)
    low, high, size, iterations = kernels.iterate_small_policy(
        5 * table.n_entries + n_states**3 // 2,
        table.rows,
        table.rewards,
        table.available,
        request.discount,
        table.rounding,
        # Only rounding can keep policy iteration going for this long, and `_refine` removes it.
        min(request.max_iterations, 10 * table.available.size),
        policy,
        values,
    )
    noise = table.rounding * size + table.reward_error
    shift, width = _bracket(table, request.discount, low, high, noise)
    # A shift no larger than the noise would only spoil round numbers.
    if abs(shift) > noise / (1 - request.discount):
        values, shift = _shifted(table, values, shift), 0.0
    return SolverResult(values, policy, width + abs(shift), iterations)


def _iterate_large(table: ModelArrays, request: SolverOptions) -> SolverResult:
    discount = request.discount
    sweeper = BellmanOperator(table, discount)
    evaluator = PartialEvaluator(table, sweeper, discount)
    values, iterations, stalled = request.initial_values, 0, 0
    narrowest, slow = np.inf, False
    while True:
        sweep = sweeper.sweep(values)
        iterations += 1
        shift, width = _bracket(table, discount, sweep.low, sweep.high, sweep.noise)
        floor = 2 * sweep.noise / (1 - discount)
        stalled = 0 if width < narrowest else stalled + 1
        # Rounding can keep a periodic model swinging far above the noise of one sweep.
        at_floor = width <= 2 * floor or (stalled > 20 and width <= 2 * floor / (1 - discount))
        if width <= request.tolerance or at_floor or iterations >= request.max_iterations:
            return SolverResult(
                _shifted(table, sweep.values, shift), sweeper.policy, width, iterations
            )

        slow |= width > FAST_MIXING * narrowest
        narrowest, values = min(width, narrowest), None
        if request.method == "policy_iteration":
            values = evaluator.solved_values(floor / width / 4)
        elif request.method == "auto" and slow:
            values = evaluator.values(max(request.tolerance, floor) / width / 4)


def _refine(table: ModelArrays, request: SolverOptions, rough: SolverResult) -> SolverResult:
    """Get below the rounding error of large values, by solving for their error.

    The model whose rewards are the advantages under v has the same best policies, and the
    values V* - v, which are small. It is solved twice, with rounding taken against each reward
    and in its favour.
    """
    from robomdp.mdp.solvers.pairs import StateActionPairs

    choices = StateActionPairs.of(table)
    advantages, errors = choices.advantages(rough.values, request.discount)
    acting, budget = choices.actions >= 0, request.max_iterations - rough.iterations
    request = request._replace(
        tolerance=request.tolerance / 4, initial_values=None, max_iterations=budget
    )

    def solved(paid: np.ndarray) -> SolverResult:
        rewards = np.zeros(table.rewards.shape)
        rewards[choices.owners[acting], choices.actions[acting]] = paid[acting]
        exact = replace(
            table, rewards=rewards, fixed_values=np.zeros(len(rewards)), reward_error=0.0
        )
        return _iterate(exact, request)

    lower, upper = solved(advantages - errors), solved(advantages + errors)
    values = rough.values + (lower.values + upper.values) / 2
    width = (upper.values - lower.values).max() + lower.error_bound + upper.error_bound
    bound = float(width + EPSILON * np.abs(values).max())
    iterations = rough.iterations + max(lower.iterations, upper.iterations)
    return SolverResult(values, lower.policy, bound, iterations)
