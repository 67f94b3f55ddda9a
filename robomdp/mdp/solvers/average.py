"""The long-run average reward, by multichain policy iteration.

It solves linear systems, so periodic chains need no special care. For any h, let d = r + Ph - h.
A policy's gain in a recurrent class lies between the least and the greatest d of the pairs that it
uses there. A transient state's gain is an average over the classes that it reaches.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.graphs import end_components, merge_components, recurrent_classes
from robomdp.mdp.solvers.linear import bordered, laplacian, solve_linear
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.problem import EPSILON, ModelArrays, SolverOptions, SolverResult
from robomdp.mdp.solvers.total import solve_shortest_path


def solve_average(model: ModelArrays, options: SolverOptions) -> SolverResult:
    pairs = with_absorbing_states(StateActionPairs.from_arrays(model))
    policy = pairs.best(pairs.rewards)
    iterations = 0
    if options.method == "value_iteration":
        policy, iterations = _iterate_values(pairs, options)
    seen = {hash(policy.tobytes())}
    while True:
        gains, values = _gains_and_values(pairs.matrix[policy], pairs.rewards[policy])
        iterations += 1
        improved = _improve_policy(pairs, policy, gains, values)
        key = hash(improved.tobytes())
        if key in seen or iterations >= options.max_iterations:
            break
        seen.add(key)
        policy = improved

    upper = _gain_upper_bound(pairs, values, gains, options)
    lower = -_gain_upper_bound(pairs.subset(policy).negated(), -values, -gains, options)
    width = np.maximum(upper, gains) - np.minimum(lower, gains)
    bound = float(width.max() + EPSILON * np.abs(gains).max())
    original = slice(model.n_states)  # without the added absorbing state
    actions = pairs.actions[policy]
    return SolverResult(values[original], actions[original], bound, iterations, gains[original])


def with_absorbing_states(pairs: StateActionPairs) -> StateActionPairs:
    """Replace termination with staying for ever.

    A state with no action stays where it is. Other terminations lead to a new state that pays 0.
    """
    if not pairs.ending.any():
        return pairs
    sink = pairs.n_states
    terminating = np.flatnonzero(pairs.ending)
    targets = np.where(pairs.actions[terminating] < 0, pairs.states[terminating], sink)
    moves = pairs.matrix.tocoo()
    rows = np.r_[moves.row, terminating, pairs.n_pairs]
    columns = np.r_[moves.col, targets, sink]
    probabilities = np.r_[moves.data, pairs.ending[terminating], 1.0]
    return replace(
        pairs,
        states=np.r_[pairs.states, sink],
        actions=np.r_[pairs.actions, -1],
        matrix=sparse.csr_array((probabilities, (rows, columns))),
        rewards=np.r_[pairs.rewards, 0.0],
        ending=np.zeros(pairs.n_pairs + 1),
    )


def _gains_and_values(
    chain: sparse.csr_array, rewards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve g = Pg and g + h = r + Ph, with h = 0 in the first state of each recurrent class."""
    classes = recurrent_classes(chain, np.zeros(len(rewards)))
    recurrent = np.flatnonzero(classes >= 0)
    transient = np.flatnonzero(classes < 0)
    system = laplacian(chain)
    firsts = recurrent.searchsorted(classes[recurrent])
    # The bordered system gives g + h, which is g itself in the first state of each class.
    sums = solve_linear(bordered(system[recurrent][:, recurrent], firsts), rewards[recurrent])
    base_gain = sums[0]  # solving for differences from it keeps equal gains exactly equal
    gains = np.full(len(rewards), base_gain)
    gains[recurrent] = sums[firsts]
    values = np.zeros(len(rewards))
    values[recurrent] = sums - sums[firsts]
    if len(transient):
        leaving = chain[transient]
        among = system[transient][:, transient]
        gains[transient] += solve_linear(among, leaving @ (gains - base_gain))
        surplus = rewards[transient] - gains[transient]
        values[transient] = solve_linear(among, surplus + leaving @ values)
    return gains, values


def _improve_policy(
    pairs: StateActionPairs, policy: np.ndarray, gains: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Move towards higher gains. If no state can, raise the values without losing any gain."""
    gain_changes, _ = pairs.with_rewards(np.zeros(pairs.n_pairs)).advantages(gains)
    noise = 2 * np.abs(gain_changes[policy]).max() + 1e-13 * np.abs(pairs.rewards[policy]).max()
    best = pairs.best(gain_changes)
    raises_gain = gain_changes[best] > noise
    if raises_gain.any():
        return np.where(raises_gain, best, policy)
    advantages, errors = pairs.advantages(values)
    advantages -= gains[pairs.states]
    at_least = np.where(gain_changes >= -noise, advantages - errors, -np.inf)
    best = pairs.best(at_least)
    residual = (np.abs(advantages) + errors)[policy].max()
    return np.where(at_least[best] > 2 * residual, best, policy)


def _iterate_values(pairs: StateActionPairs, options: SolverOptions) -> tuple[np.ndarray, int]:
    """Relative value iteration, with half steps so that periodic models converge too."""
    values = np.zeros(pairs.n_states)
    previous = np.full(pairs.n_states, np.inf)
    sweeps = 0
    while True:
        advantages, errors = pairs.advantages(values)
        policy = pairs.best(advantages)
        sweeps += 1
        change = np.abs(advantages[policy] - previous).max()
        if change <= options.tolerance + 4 * errors[policy].max():
            return policy, sweeps
        if sweeps >= options.max_iterations - 1:
            return policy, sweeps
        previous = advantages[policy]
        values += (previous - previous[0]) / 2


def _gain_upper_bound(
    pairs: StateActionPairs, values: np.ndarray, gains: np.ndarray, options: SolverOptions
) -> np.ndarray:
    """For each state, a gain that no policy can beat.

    It tries three bounds, each tighter and slower than the last, until one is close to `gains`.
    """
    pair_bounds = pairs.advantages_at_most(values)
    if pair_bounds.max() - gains.min() <= options.tolerance / 4:
        return np.full(len(values), pair_bounds.max())
    # Every policy ends up in an end component, so only the pairs inside them matter.
    components, inside = end_components(pairs, np.ones(pairs.n_pairs, bool))
    component_bounds = np.full(len(components), -np.inf)
    np.maximum.at(component_bounds, components[pairs.states[inside]], pair_bounds[inside])
    if component_bounds.max() - gains.min() <= options.tolerance / 4:
        return np.full(len(values), component_bounds.max())
    # Find the best mix of components that each state can reach.
    unpaid = pairs.with_rewards(np.zeros(pairs.n_pairs))
    merged, _ = merge_components(unpaid, components, inside, component_bounds)
    result = solve_shortest_path(merged, options._replace(method="auto"))
    return result.values[components] + result.error_bound
