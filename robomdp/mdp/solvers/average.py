"""The long-run average reward, by policy iteration for models with any number of classes.

It solves linear systems, so periodic chains need no special care. For any h, with d = r + Ph - h,
a policy's gain in a closed class lies between the least and the greatest d of the choices used
there. A state's gain is an average over the classes that it ends up in.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from robomdp.mdp.solvers.graphs import end_components, merge_components, recurrent_classes
from robomdp.mdp.solvers.linear import bordered, laplacian, solve_linear
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.problem import EPSILON, ModelArrays, SolverOptions, SolverResult
from robomdp.mdp.solvers.total import solve_ending


def solve_average(table: ModelArrays, request: SolverOptions) -> SolverResult:
    choices = without_endings(StateActionPairs.of(table))
    policy, iterations = choices.best(choices.rewards), 0
    if request.method == "value_iteration":
        policy, iterations = _iterate_values(choices, request)
    seen = {hash(policy.tobytes())}
    while True:
        gains, values = _gains_and_values(choices.matrix[policy], choices.rewards[policy])
        iterations += 1
        better = _improved(choices, policy, gains, values)
        if (key := hash(better.tobytes())) in seen or iterations >= request.max_iterations:
            break
        seen.add(key)
        policy = better

    upper = _gain_ceiling(choices, values, gains, request)
    lower = -_gain_ceiling(choices.only(policy).negated(), -values, -gains, request)
    width = np.maximum(upper, gains) - np.minimum(lower, gains)
    bound = float(width.max() + EPSILON * np.abs(gains).max())
    own = slice(len(table.available))
    return SolverResult(values[own], choices.actions[policy][own], bound, iterations, gains[own])


def without_endings(choices: StateActionPairs) -> StateActionPairs:
    """Replace ending with staying: in a state that has no action, or in a new one that pays 0."""
    if not choices.ends.any():
        return choices
    sink, ending = choices.n_states, np.flatnonzero(choices.ends)
    targets = np.where(choices.actions[ending] < 0, choices.owners[ending], sink)
    moves, count = choices.matrix.tocoo(), len(choices.owners)
    places = (np.r_[moves.row, ending, count], np.r_[moves.col, targets, sink])
    return replace(
        choices,
        owners=np.r_[choices.owners, sink],
        actions=np.r_[choices.actions, -1],
        matrix=sparse.csr_array((np.r_[moves.data, choices.ends[ending], 1.0], places)),
        rewards=np.r_[choices.rewards, 0.0],
        ends=np.zeros(count + 1),
    )


def _gains_and_values(
    chain: sparse.csr_array, rewards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Solve g = Pg and g + h = r + Ph, with h = 0 in the first state of each closed class."""
    classes = recurrent_classes(chain, np.zeros(len(rewards)))
    closed, passing = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    system, firsts = laplacian(chain), closed.searchsorted(classes[closed])
    both = solve_linear(bordered(system[closed][:, closed], firsts), rewards[closed])
    gains, values = np.full(len(rewards), both[0]), np.zeros(len(rewards))
    gains[closed], values[closed] = both[firsts], both - both[firsts]
    if len(passing):
        leaving = chain[passing]
        among = system[passing][:, passing]
        gains[passing] += solve_linear(among, leaving @ (gains - both[0]))
        values[passing] = solve_linear(among, rewards[passing] - gains[passing] + leaving @ values)
    return gains, values


def _improved(
    choices: StateActionPairs, policy: np.ndarray, gains: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Head for higher gains. Where there are none, raise values without giving up any gain."""
    climbs = choices.paying(np.zeros(len(choices.owners))).advantages(gains)[0]
    noise = 2 * np.abs(climbs[policy]).max() + 1e-13 * np.abs(choices.rewards[policy]).max()
    best = choices.best(climbs)
    if (climbs[best] > noise).any():
        return np.where(climbs[best] > noise, best, policy)
    advantages, errors = choices.advantages(values)
    advantages -= gains[choices.owners]
    best = choices.best(surely := np.where(climbs >= -noise, advantages - errors, -np.inf))
    return np.where(surely[best] > 2 * (np.abs(advantages) + errors)[policy].max(), best, policy)


def _iterate_values(choices: StateActionPairs, request: SolverOptions) -> tuple[np.ndarray, int]:
    """Relative value iteration, in half steps so that periodic models settle too."""
    values, previous, sweeps = np.zeros(choices.n_states), np.full(choices.n_states, np.inf), 0
    while True:
        advantages, errors = choices.advantages(values)
        policy, sweeps = choices.best(advantages), sweeps + 1
        change = np.abs(advantages[policy] - previous).max()
        if change <= request.tolerance + 4 * errors[policy].max():
            return policy, sweeps
        if sweeps >= request.max_iterations - 1:
            return policy, sweeps
        previous = advantages[policy]
        values += (previous - previous[0]) / 2


def _gain_ceiling(
    choices: StateActionPairs, values: np.ndarray, gains: np.ndarray, request: SolverOptions
) -> np.ndarray:
    """A gain for each state that no policy can beat. `gains` only says what would be tight."""
    ceilings = np.add(*choices.advantages(values))
    if ceilings.max() - gains.min() <= request.tolerance / 4:
        return np.full(len(values), ceilings.max())
    # Every policy ends up in an end component, so ask which ones are best to end up in.
    parts, inside = end_components(choices, np.ones(len(ceilings), bool))
    prizes = np.full(len(parts), -np.inf)
    np.maximum.at(prizes, parts[choices.owners[inside]], ceilings[inside])
    if prizes.max() - gains.min() <= request.tolerance / 4:
        return np.full(len(values), prizes.max())
    merged = merge_components(choices.paying(np.zeros(len(ceilings))), parts, inside, prizes)[0]
    answer = solve_ending(merged, request._replace(method="auto"))
    return answer.values[parts] + answer.error_bound
