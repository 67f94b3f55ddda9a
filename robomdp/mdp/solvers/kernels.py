"""The inner loops of Bellman backups.

Indices are unsigned, so that Numba need not test each one for being negative.
"""

from typing import NamedTuple

import numpy as np

from robomdp.mdp.solvers.compiled import CompiledLoop, loop_helper
from robomdp.mdp.solvers.rows import SparseRows


class PolicyRows(NamedTuple):
    """A cache of each state's row under a policy, laid out so that a sweep reads memory in order.

    Successors with a lower index than the state s lie in starts[s]:middles[s], and the others in
    middles[s]:ends[s]. The probability of staying in s is stored separately.
    """

    actions: np.ndarray  # the action whose row is cached, or -1
    rewards: np.ndarray
    staying: np.ndarray
    starts: np.ndarray
    middles: np.ndarray
    ends: np.ndarray
    columns: np.ndarray
    probabilities: np.ndarray


@loop_helper(fastmath={"reassoc"})
def _full_row_mean(
    probabilities: np.ndarray, start: np.uint64, end: np.uint64, values: np.ndarray
) -> float:
    total = 0.0
    for k in range(start, end):
        total += probabilities[k] * values[k - start]
    return total


@loop_helper(forceinline=True)
def _mean(
    columns: np.ndarray, probabilities: np.ndarray, start: int, end: int, values: np.ndarray
) -> float:
    """The expected value of the next state, over one row."""
    if columns.size == 0:
        return _full_row_mean(probabilities, np.uint64(start), np.uint64(end), values)
    total = 0.0
    for k in range(np.uint64(start), np.uint64(end)):
        total += probabilities[k] * values[columns[k]]
    return total


@loop_helper(forceinline=True)
def _cached_backup(cache: PolicyRows, s: int, discount: float, values: np.ndarray) -> float:
    total = cache.staying[s] * values[s]
    for k in range(np.uint64(cache.starts[s]), np.uint64(cache.ends[s])):
        total += cache.probabilities[k] * values[cache.columns[k]]
    return cache.rewards[s] + discount * total


@CompiledLoop
def back_up_all(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    available: np.ndarray,
    discount: float,
    values: np.ndarray,
    q: np.ndarray,
) -> None:
    """Write the value of every action to `q`."""
    starts, columns, probabilities = rows
    n_actions = available.shape[1]
    for s in range(first, last):
        for a in range(n_actions):
            row = s * n_actions + a
            q[s, a] = -np.inf
            if available[s, a]:
                mean = _mean(columns, probabilities, starts[row], starts[row + 1], values)
                q[s, a] = rewards[s, a] + discount * mean


@CompiledLoop
def choose_by_reward(
    first: int,
    last: int,
    rewards: np.ndarray,
    available: np.ndarray,
    policy: np.ndarray,
    second_best: np.ndarray,
    values: np.ndarray,
) -> None:
    """Do what `sweep` would do for values of zero, without reading the rows."""
    for s in range(first, last):
        action = -1
        best = -np.inf
        second = -np.inf
        for a in range(available.shape[1]):
            reward = rewards[s, a] if available[s, a] else -np.inf
            action = a if reward > best else action
            second = max(second, min(best, reward))
            best = max(best, reward)
        policy[s] = action
        second_best[s] = second
        if action >= 0:
            values[s] = best


@CompiledLoop
def copy_policy_rows(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    policy: np.ndarray,
    cache: PolicyRows,
) -> None:
    """Update the cache in the states whose action has changed."""
    starts, columns, probabilities = rows
    one = np.uint64(1)
    for s in range(first, last):
        if cache.actions[s] == policy[s]:
            continue
        row = s * rewards.shape[1] + policy[s]
        start, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        # Lower successors fill the row from the front, and the others from the back.
        front = np.uint64(cache.starts[s])
        back = front + (end - start)
        cache.ends[s] = back
        staying = 0.0
        for k in range(start, end):
            successor = np.int64(columns[k]) if columns.size else np.int64(k - start)
            is_lower = np.uint64(successor < s)  # a number, so that the loop needs no branch
            back -= one - is_lower
            place = front if is_lower else back
            front += is_lower
            cache.columns[place] = successor
            cache.probabilities[place] = 0.0 if successor == s else probabilities[k]
            staying += probabilities[k] if successor == s else 0.0
        cache.actions[s] = policy[s]
        cache.rewards[s] = rewards[s, policy[s]]
        cache.middles[s] = front
        cache.staying[s] = staying


@CompiledLoop
def back_up_policy(
    first: int, last: int, cache: PolicyRows, discount: float, values: np.ndarray, after: np.ndarray
) -> None:
    """Back up every state under its cached action alone."""
    for s in range(np.uint64(first), np.uint64(last)):
        after[s] = values[s] if cache.actions[s] < 0 else _cached_backup(cache, s, discount, values)


@CompiledLoop
def sweep(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    available: np.ndarray,
    cache: PolicyRows,
    policy: np.ndarray,
    second_best: np.ndarray,
    q_bounds: np.ndarray,
    drift: float,
    future_bound: float,
    noise: float,
    discount: float,
    values: np.ndarray,
    improved: np.ndarray,
) -> tuple[float, float, float, float, int]:
    """Back up every state, reading only the rows of actions that could be the best.

    Three upper bounds on Q[s, a] rule actions out: second_best[s] + drift for every action but
    policy[s], q_bounds[s, a] + drift, and rewards[s, a] + future_bound. Returns the least and
    greatest change, the least and greatest new value, and the number of actions changed.
    """
    starts, columns, probabilities = rows
    n_actions = available.shape[1]
    min_change, max_change = np.inf, -np.inf
    min_value, max_value = np.inf, -np.inf
    n_changed = 0
    for s in range(np.uint64(first), np.uint64(last)):
        current = policy[s]
        best = values[s]
        if current >= 0:
            row = np.int64(s) * n_actions
            is_cached = cache.actions[s] == current
            if is_cached:
                best = _cached_backup(cache, s, discount, values)
            else:
                start, end = starts[row + current], starts[row + current + 1]
                mean = _mean(columns, probabilities, start, end, values)
                best = rewards[s, current] + discount * mean
            if second_best[s] + drift >= best:
                action = current
                second = -np.inf
                for a in range(n_actions):
                    if a == current or not available[s, a]:
                        continue
                    q = min(rewards[s, a] + future_bound, q_bounds[s, a] + drift)
                    if q >= best:
                        start, end = starts[row + a], starts[row + a + 1]
                        mean = _mean(columns, probabilities, start, end, values)
                        q = rewards[s, a] + discount * mean
                        q_bounds[s, a] = q - drift
                        # A cached row is summed in another order, which must not decide a tie.
                        if is_cached and action == current and abs(q - best) <= noise:
                            start, end = starts[row + action], starts[row + action + 1]
                            mean = _mean(columns, probabilities, start, end, values)
                            best = rewards[s, action] + discount * mean
                            is_cached = False
                        if q > best or (q == best and a < action):
                            action = a
                            best, q = q, best  # the old best now competes for second place
                    second = max(second, q)
                policy[s] = action
                second_best[s] = second - drift
                n_changed += action != current
        improved[s] = best
        change = best - values[s]
        min_change, max_change = min(min_change, change), max(max_change, change)
        min_value, max_value = min(min_value, best), max(max_value, best)
    return min_change, max_change, min_value, max_value, n_changed


@CompiledLoop
def iterate_small_policy(
    rows: SparseRows,
    rewards: np.ndarray,
    available: np.ndarray,
    discount: float,
    rounding: float,
    max_iterations: int,
    policy: np.ndarray,
    values: np.ndarray,
) -> tuple[float, float, float, int]:
    """Policy iteration by Gaussian elimination, all in one call, for a few dozen states.

    Leaves the last backup in `values`. Returns the least and greatest change in that backup,
    the largest magnitude of a value, and the number of iterations.
    """
    starts, columns, probabilities = rows
    n_states, n_actions = available.shape
    system = np.empty((n_states, n_states + 1))  # I - γP, with the rewards as its last column
    x = np.empty(n_states)  # the values of the last policy
    q = np.empty(n_actions)
    largest = 0.0
    iterations = 0
    for s in range(n_states):
        x[s] = values[s]
        policy[s] = -1
        largest = max(largest, abs(values[s]))
    while True:
        iterations += 1
        min_change, max_change = np.inf, -np.inf
        tie = rounding * largest  # action values closer than this count as equal
        is_stable = True
        for s in range(n_states):
            best = -np.inf
            for a in range(n_actions):
                row = s * n_actions + a
                q[a] = -np.inf
                if available[s, a]:
                    mean = _mean(columns, probabilities, starts[row], starts[row + 1], x)
                    q[a] = rewards[s, a] + discount * mean
                    best = max(best, q[a])
            if best == -np.inf:
                continue
            is_stable &= policy[s] >= 0 and q[policy[s]] >= best - 4 * tie
            policy[s] = 0
            while q[policy[s]] < best - tie:
                policy[s] += 1
            values[s] = best
            largest = max(largest, abs(best))
            min_change = min(min_change, q[policy[s]] - x[s])
            max_change = max(max_change, best - x[s])
        if is_stable or iterations >= max_iterations:
            return min_change, max_change, largest, iterations

        for s in range(n_states):
            for j in range(n_states):
                system[s, j] = j == s
            system[s, n_states] = values[s] if policy[s] < 0 else rewards[s, policy[s]]
            if policy[s] >= 0:
                row = s * n_actions + policy[s]
                for k in range(starts[row], starts[row + 1]):
                    system[s, columns[k]] -= discount * probabilities[k]
        largest = _eliminate(system, x)


@loop_helper()
def _eliminate(system: np.ndarray, x: np.ndarray) -> float:
    """Solve an augmented system, whose dominant diagonal needs no pivoting. Returns max |x|."""
    n = x.size
    for pivot in range(n):
        for i in range(pivot + 1, n):
            if system[i, pivot] != 0:
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot + 1, n + 1):
                    system[i, j] -= factor * system[pivot, j]
    largest = 0.0
    for i in range(n - 1, -1, -1):
        total = system[i, n]
        for j in range(i + 1, n):
            total -= system[i, j] * x[j]
        x[i] = total / system[i, i]
        largest = max(largest, abs(x[i]))
    return largest
