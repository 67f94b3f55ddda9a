"""The loops of Bellman backups.

Indices are unsigned, which spares Numba a test for negative ones at every entry.
"""

from typing import NamedTuple

import numpy as np

from robomdp.mdp.solvers.compiled import CompiledLoop, loop_helper
from robomdp.mdp.solvers.rows import SparseRows


class PolicyRows(NamedTuple):
    """One row for each state, copied side by side so that a sweep reads memory in order.

    Successors numbered below the state lie in starts[s]:middles[s], and the others in
    middles[s]:ends[s]. The chance of staying put is kept apart.
    """

    actions: np.ndarray  # whose row is held, or -1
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
def _held_backup(held: PolicyRows, s: int, discount: float, values: np.ndarray) -> float:
    total = held.staying[s] * values[s]
    for k in range(np.uint64(held.starts[s]), np.uint64(held.ends[s])):
        total += held.probabilities[k] * values[held.columns[k]]
    return held.rewards[s] + discount * total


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
    rivals: np.ndarray,
    values: np.ndarray,
) -> None:
    """Do what `sweep` would do for values of zero, without reading the rows."""
    for s in range(first, last):
        action, best, rival = -1, -np.inf, -np.inf
        for a in range(available.shape[1]):
            reward = rewards[s, a] if available[s, a] else -np.inf
            action = a if reward > best else action
            best, rival = max(best, reward), max(rival, min(best, reward))
        policy[s], rivals[s] = action, rival
        if action >= 0:
            values[s] = best


@CompiledLoop
def copy_policy_rows(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    policy: np.ndarray,
    held: PolicyRows,
) -> None:
    starts, columns, probabilities = rows
    one = np.uint64(1)
    for s in range(first, last):
        if held.actions[s] == policy[s]:
            continue
        row = s * rewards.shape[1] + policy[s]
        start, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        front = np.uint64(held.starts[s])
        back = held.ends[s] = front + (end - start)
        staying = 0.0
        for k in range(start, end):
            successor = np.int64(columns[k]) if columns.size else np.int64(k - start)
            below = np.uint64(successor < s)
            back -= one - below
            place = front if below else back
            front += below
            held.columns[place] = successor
            held.probabilities[place] = 0.0 if successor == s else probabilities[k]
            staying += probabilities[k] if successor == s else 0.0
        held.actions[s], held.rewards[s] = policy[s], rewards[s, policy[s]]
        held.middles[s], held.staying[s] = front, staying


@CompiledLoop
def follow_policy(
    first: int, last: int, held: PolicyRows, discount: float, values: np.ndarray, after: np.ndarray
) -> None:
    """Back up every state under the held action alone."""
    for s in range(np.uint64(first), np.uint64(last)):
        after[s] = values[s] if held.actions[s] < 0 else _held_backup(held, s, discount, values)


@CompiledLoop
def sweep(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    available: np.ndarray,
    held: PolicyRows,
    policy: np.ndarray,
    rivals: np.ndarray,
    bounds: np.ndarray,
    drift: float,
    ceiling: float,
    noise: float,
    discount: float,
    values: np.ndarray,
    improved: np.ndarray,
) -> tuple[float, float, float, float, int]:
    """Back up every state, reading only the rows of actions that could be the best.

    No other action than policy[s] is worth more than rivals[s] + drift, and none is worth more
    than bounds[s, a] + drift, or its reward + ceiling. Returns the least and greatest change, the
    least and greatest new value, and the number of actions changed.
    """
    starts, columns, probabilities = rows
    n_actions = available.shape[1]
    low, high, least, greatest, changed = np.inf, -np.inf, np.inf, -np.inf, 0
    for s in range(np.uint64(first), np.uint64(last)):
        incumbent, best = policy[s], values[s]
        if incumbent >= 0:
            row = np.int64(s) * n_actions
            is_held = held.actions[s] == incumbent
            if is_held:
                best = _held_backup(held, s, discount, values)
            else:
                start, end = starts[row + incumbent], starts[row + incumbent + 1]
                mean = _mean(columns, probabilities, start, end, values)
                best = rewards[s, incumbent] + discount * mean
            if rivals[s] + drift >= best:
                action, rival = incumbent, -np.inf
                for a in range(n_actions):
                    if a == incumbent or not available[s, a]:
                        continue
                    q = min(rewards[s, a] + ceiling, bounds[s, a] + drift)
                    if q >= best:
                        start, end = starts[row + a], starts[row + a + 1]
                        mean = _mean(columns, probabilities, start, end, values)
                        q = rewards[s, a] + discount * mean
                        bounds[s, a] = q - drift
                        # A held row is summed in another order, which must not decide a tie.
                        if is_held and action == incumbent and abs(q - best) <= noise:
                            start, end = starts[row + action], starts[row + action + 1]
                            mean = _mean(columns, probabilities, start, end, values)
                            best, is_held = rewards[s, action] + discount * mean, False
                        if q > best or (q == best and a < action):
                            action, best, q = a, q, best
                    rival = max(rival, q)
                policy[s], rivals[s] = action, rival - drift
                changed += action != incumbent
        improved[s] = best
        low, high = min(low, best - values[s]), max(high, best - values[s])
        least, greatest = min(least, best), max(greatest, best)
    return low, high, least, greatest, changed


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
    system, x, q = np.empty((n_states, n_states + 1)), np.empty(n_states), np.empty(n_actions)
    size, iterations = 0.0, 0
    for s in range(n_states):
        x[s], policy[s], size = values[s], -1, max(size, abs(values[s]))
    while True:
        iterations += 1
        low, high, tie, settled = np.inf, -np.inf, rounding * size, True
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
            settled &= policy[s] >= 0 and q[policy[s]] >= best - 4 * tie
            policy[s] = 0
            while q[policy[s]] < best - tie:
                policy[s] += 1
            values[s], size = best, max(size, abs(best))
            low, high = min(low, q[policy[s]] - x[s]), max(high, best - x[s])
        if settled or iterations >= max_iterations:
            return low, high, size, iterations

        for s in range(n_states):
            for j in range(n_states):
                system[s, j] = j == s
            system[s, n_states] = values[s] if policy[s] < 0 else rewards[s, policy[s]]
            if policy[s] >= 0:
                row = s * n_actions + policy[s]
                for k in range(starts[row], starts[row + 1]):
                    system[s, columns[k]] -= discount * probabilities[k]
        size = _eliminate(system, x)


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
    size = 0.0
    for i in range(n - 1, -1, -1):
        total = system[i, n]
        for j in range(i + 1, n):
            total -= system[i, j] * x[j]
        x[i] = total / system[i, i]
        size = max(size, abs(x[i]))
    return size
