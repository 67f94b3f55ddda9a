"""The discounted criterion.

For any values v, with d = Tv - v, c = γ / (1 - γ) and π greedy for v,

    Tv + c min(d)  ≤  V^π  ≤  V*  ≤  Tv + c max(d),

where d also holds a zero if episodes can end. Every method stops when that interval, widened by
the rounding error, is narrow enough. It returns the middle, and the width as its error bound.
"""

from dataclasses import replace

import numpy as np

from robomdp.mdp.solvers import kernels
from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.policy_evaluation import PartialEvaluator
from robomdp.mdp.solvers.problem import EPSILON, ModelArrays, SolverOptions, SolverResult
from robomdp.mdp.solvers.rows import SMALL_STATES

# Sweeps alone are the quickest way for as long as each narrows the interval by this factor.
FAST_MIXING = 0.62


def solve_discounted(model: ModelArrays, options: SolverOptions) -> SolverResult:
    result = _iterate(model, options)
    if result.error_bound <= options.tolerance or result.iterations >= options.max_iterations:
        return result
    return _refine(model, options, result)


def _iterate(model: ModelArrays, options: SolverOptions) -> SolverResult:
    is_small = len(model.available) <= SMALL_STATES and model.rows.columns.size
    if is_small and options.method != "value_iteration":
        return _iterate_small(model, options)
    return _iterate_large(model, options)


def _interval(
    model: ModelArrays, discount: float, min_change: float, max_change: float, noise: float
) -> tuple[float, float]:
    """The distance from Tv to the middle of the interval, and the interval's width."""
    if model.can_end:
        min_change = min(min_change, 0.0)
        max_change = max(max_change, 0.0)
    shift = float(discount * (min_change + max_change) / 2 / (1 - discount))
    width = (max_change - min_change + 2 * noise) / (1 - discount) + 4 * EPSILON * abs(shift)
    return shift, float(width)


def _shifted(model: ModelArrays, values: np.ndarray, shift: float) -> np.ndarray:
    return values + (shift * model.has_action if model.can_end else shift)


def _iterate_small(model: ModelArrays, options: SolverOptions) -> SolverResult:
    n_states = len(model.available)
    first_values = model.fixed_values if options.initial_values is None else options.initial_values
    values = first_values.copy()
    policy = np.empty(n_states, np.int64)
    min_change, max_change, largest_value, iterations = kernels.iterate_small_policy(
        5 * model.n_entries + n_states**3 // 2,
        model.rows,
        model.rewards,
        model.available,
        options.discount,
        model.rounding,
        # Only rounding can keep policy iteration going for this long, and `_refine` removes it.
        min(options.max_iterations, 10 * model.available.size),
        policy,
        values,
    )
    noise = model.rounding * largest_value + model.reward_error
    shift, width = _interval(model, options.discount, min_change, max_change, noise)
    if abs(shift) > noise / (1 - options.discount):
        return SolverResult(_shifted(model, values, shift), policy, width, iterations)
    # A shift no larger than the rounding error would only spoil round numbers.
    return SolverResult(values, policy, width + abs(shift), iterations)


def _iterate_large(model: ModelArrays, options: SolverOptions) -> SolverResult:
    discount = options.discount
    bellman = BellmanOperator(model, discount)
    evaluator = PartialEvaluator(model, bellman, discount)
    values = options.initial_values
    iterations = 0
    sweeps_without_progress = 0
    narrowest = np.inf
    mixes_slowly = False
    while True:
        sweep = bellman.sweep(values)
        iterations += 1
        shift, width = _interval(model, discount, sweep.min_change, sweep.max_change, sweep.noise)
        floor = 2 * sweep.noise / (1 - discount)  # the width that rounding alone leaves
        sweeps_without_progress = 0 if width < narrowest else sweeps_without_progress + 1
        # Rounding can keep a periodic model oscillating far above the error of one sweep.
        is_oscillating = sweeps_without_progress > 20 and width <= 2 * floor / (1 - discount)
        is_at_floor = width <= 2 * floor or is_oscillating
        if width <= options.tolerance or is_at_floor or iterations >= options.max_iterations:
            middle = _shifted(model, sweep.values, shift)
            return SolverResult(middle, bellman.policy, width, iterations)

        mixes_slowly |= width > FAST_MIXING * narrowest
        narrowest = min(width, narrowest)
        if options.method == "policy_iteration":
            values = evaluator.solved_values(floor / width / 4)
        elif options.method == "auto" and mixes_slowly:
            values = evaluator.next_values(max(options.tolerance, floor) / width / 4)
        else:
            values = None  # continue from this sweep's result


def _refine(model: ModelArrays, options: SolverOptions, rough: SolverResult) -> SolverResult:
    """Iterative refinement: where large values round too coarsely, solve for their error.

    The model whose rewards are the advantages under v has the same best policies, and the
    values V* - v, which are small. It is solved twice, with each advantage's rounding error
    subtracted and added.
    """
    from robomdp.mdp.solvers.pairs import StateActionPairs  # loads scipy.sparse

    pairs = StateActionPairs.from_arrays(model)
    advantages, errors = pairs.advantages(rough.values, options.discount)
    is_action = pairs.actions >= 0
    options = options._replace(
        tolerance=options.tolerance / 4,
        initial_values=None,
        max_iterations=options.max_iterations - rough.iterations,
    )

    def solve_with(pair_rewards: np.ndarray) -> SolverResult:
        rewards = np.zeros(model.rewards.shape)
        rewards[pairs.states[is_action], pairs.actions[is_action]] = pair_rewards[is_action]
        zeros = np.zeros(model.n_states)
        exact = replace(model, rewards=rewards, fixed_values=zeros, reward_error=0.0)
        return _iterate(exact, options)

    lower = solve_with(advantages - errors)
    upper = solve_with(advantages + errors)
    values = rough.values + (lower.values + upper.values) / 2
    width = (upper.values - lower.values).max() + lower.error_bound + upper.error_bound
    bound = float(width + EPSILON * np.abs(values).max())
    iterations = rough.iterations + max(lower.iterations, upper.iterations)
    return SolverResult(values, lower.policy, bound, iterations)
