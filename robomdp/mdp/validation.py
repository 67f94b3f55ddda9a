"""Checking that arrays describe a valid model. Errors name the state and action at fault."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.inputs import LARGEST_REWARD, ROW_SUM_TOLERANCE, require_distribution
from robomdp.mdp.solvers.compiled import CompiledLoop, loop_helper
from robomdp.mdp.solvers.problem import EPSILON, ModelArrays
from robomdp.mdp.solvers.rows import SparseRows, divided, list_entries, listed_rows

PairNamer = Callable[[int], str]  # from the row s * A + a to its name in a message


def checked_arrays(
    rows: SparseRows,
    R: np.ndarray | None,
    available: np.ndarray,
    ending: SparseRows | None,
    name: PairNamer,
) -> tuple[ModelArrays, SparseRows, SparseRows | None]:
    """Returns the solvers' arrays, then P and `ending`, rescaled if the rows needed it."""
    n_states = len(available)
    rewards = np.zeros(available.shape) if R is None else R
    widths = np.empty(n_states, np.int64)
    sum_error = 0.0
    longest_row = 0
    can_end = False
    parts = _check_rows.over_states(
        n_states, rows.probabilities.size, rows, rewards, available, widths
    )
    for faulty, part_sum_error, part_longest_row, n_without_action in parts:
        if faulty >= 0:
            _require_row_distribution(rows, faulty, name)
            require_finite_rewards(rewards, available, name)
            raise ModelError(f"The sparse row of {name(faulty)} points outside P. Build P again.")
        sum_error = max(sum_error, part_sum_error)
        longest_row = max(longest_row, part_longest_row)
        can_end = can_end or n_without_action > 0

    summation_error = (longest_row + 4) * EPSILON
    if sum_error > summation_error:
        sums = _row_sums(rows, available)
        rows = divided(rows, sums)
        if ending is not None:
            ending = divided(ending, sums)
        sum_error = summation_error
    rounding = float(summation_error + sum_error)
    fixed_values = np.zeros(n_states)
    arrays = ModelArrays(rows, rewards, available, widths, fixed_values, None, can_end, rounding)
    if ending is not None:
        _subtract_ending(arrays, ending, name)
    return arrays, rows, ending


def require_finite_rewards(rewards: np.ndarray, available: np.ndarray, name: PairNamer) -> None:
    is_faulty = available & ~(np.abs(rewards) <= LARGEST_REWARD)
    if is_faulty.any():
        pair = int(is_faulty.argmax())
        raise ModelError(
            f"The reward of {name(pair)} is {rewards.flat[pair]}. It must be finite, and at most "
            f"{LARGEST_REWARD} in size. To forbid an action, use available=."
        )


def require_actions(arrays: ModelArrays, exempt: np.ndarray, states: Sequence[Hashable]) -> None:
    """Every state outside the mask `exempt` must offer an action."""
    is_stuck = ~arrays.has_action & ~exempt
    if is_stuck.any():
        raise ModelError(
            f"State {states[int(is_stuck.argmax())]!r} has no action and is not terminal. "
            "Give it an action, or mark it as terminal."
        )


def _require_row_distribution(rows: SparseRows, pair: int, name: PairNamer) -> None:
    probabilities = rows.probabilities[rows.starts[pair] : rows.starts[pair + 1]]
    if not probabilities.any():
        raise ModelError(
            f"The probabilities of {name(pair)} sum to 0. They must sum to 1, unless the state is "
            "marked as terminal or the action is ruled out with available=."
        )
    require_distribution(f"The probabilities of {name(pair)}", probabilities)


def _row_sums(rows: SparseRows, available: np.ndarray) -> np.ndarray:
    """The sum of each available row, and 1 for the others."""
    starts = rows.starts[:-1]
    ends = rows.starts[1:]
    has_entries = ends > starts
    sums = np.ones(available.size)
    with np.errstate(invalid="ignore"):  # unavailable rows may hold anything
        sums[has_entries] = np.add.reduceat(
            rows.probabilities[: ends[-1]], starts[has_entries].astype(np.int64)
        )
    return np.where(available.ravel(), sums, 1.0)


def _subtract_ending(arrays: ModelArrays, ending: SparseRows, name: PairNamer) -> None:
    """Leave in `arrays.rows` only the probability that does not terminate."""
    available = arrays.available
    shape = (available.size, len(available))
    ending_pairs, last_states, ends = list_entries(ending, available)
    if not ends.any():
        return
    pairs, successors, probabilities = list_entries(arrays.rows, available)
    rows = listed_rows(
        np.r_[pairs, ending_pairs],
        np.r_[successors, last_states],
        np.r_[probabilities, -ends],
        shape,
    )
    arrays.ending = np.bincount(ending_pairs, ends, available.size)
    if not ((ends >= 0).all() and (rows.probabilities >= 0).all()):
        pairs, successors, continuing = list_entries(rows, available)
        faulty = np.r_[ending_pairs[~(ends >= 0)], pairs[continuing < -ROW_SUM_TOLERANCE]]
        if len(faulty):
            raise ModelError(f"In {name(faulty[0])}, ending is not between 0 and P. It must be.")
        # `ending` exceeds P only by rounding, so lower it to P.
        arrays.ending += np.bincount(pairs, continuing.clip(max=0), available.size)
        rows = listed_rows(pairs, successors, continuing.clip(0), shape)
    arrays.rows = rows
    arrays.can_end = True


@CompiledLoop
def _check_rows(
    first: int,
    last: int,
    rows: SparseRows,
    rewards: np.ndarray,
    available: np.ndarray,
    widths: np.ndarray,
) -> tuple[int, float, int, int]:
    """Check the available pairs in one pass, and write each state's longest row to `widths`.

    Returns the first faulty row or -1, the largest distance of a row's sum from 1, the length of
    the longest row, and the number of states with no action.
    """
    starts, columns, probabilities = rows
    n_states, n_actions = available.shape
    largest_error = 0.0
    longest_row = 0
    n_without_action = 0
    for s in range(first, last):
        width = 0
        for a in range(n_actions):
            row = s * n_actions + a
            start, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if not available[s, a]:
                continue
            total = 0.0
            faults = 0
            if end > probabilities.size:
                faults = 1
            elif columns.size == 0:
                total, faults = _full_row_sum(probabilities, start, end)
            else:
                for k in range(start, end):
                    total += probabilities[k]
                    faults += (probabilities[k] < 0) | (columns[k] >= np.uint64(n_states))
            error = abs(total - 1)
            if faults or not (error <= ROW_SUM_TOLERANCE and abs(rewards[s, a]) <= LARGEST_REWARD):
                return row, largest_error, longest_row, n_without_action
            largest_error = max(largest_error, error)
            width = max(width, int(np.int64(end - start)))
        widths[s] = width
        longest_row = max(longest_row, width)
        n_without_action += width == 0
    return -1, largest_error, longest_row, n_without_action


@loop_helper(fastmath={"reassoc"})
def _full_row_sum(probabilities: np.ndarray, start: np.uint64, end: np.uint64) -> tuple[float, int]:
    """Returns the sum, and the number of negative entries."""
    total = 0.0
    negatives = 0
    for k in range(start, end):
        total += probabilities[k]
        negatives += probabilities[k] < 0
    return total, negatives
