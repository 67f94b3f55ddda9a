"""Checking that tables describe a process, and saying by state and action where they do not."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.inputs import LARGEST_REWARD, ROW_SUM_TOLERANCE, distribution_fault
from robomdp.mdp.solvers.compiled import Kernel, part_of_kernel
from robomdp.mdp.solvers.rows import Rows, divided, listed, listed_rows
from robomdp.mdp.solvers.table import EPSILON, Table

PairNamer = Callable[[int], str]


def checked_table(
    rows: Rows, R: np.ndarray | None, available: np.ndarray, ending: Rows | None, name: PairNamer
) -> tuple[Table, Rows, Rows | None]:
    """Returns the solvers' table, then P and `ending`, rescaled if the rows needed it."""
    n_states = len(available)
    rewards = np.zeros(available.shape) if R is None else R
    widths = np.empty(n_states, np.int64)
    furthest, longest, leaks = 0.0, 0, False
    for faulty, off, width, idle in _check_rows.over_states(
        n_states, rows.probabilities.size, rows, rewards, available, widths
    ):
        if faulty >= 0:
            _require_distribution(rows, faulty, name)
            require_finite_rewards(rewards, available, name)
            raise ModelError(f"The sparse row of {name(faulty)} points outside P. Build P again.")
        furthest, longest, leaks = max(furthest, off), max(longest, width), leaks or idle > 0

    summing = (longest + 4) * EPSILON
    if furthest > summing:
        sums = _row_sums(rows, available)
        rows, furthest = divided(rows, sums), summing
        if ending is not None:
            ending = divided(ending, sums)
    rounding = float(summing + furthest)
    table = Table(rows, rewards, available, widths, np.zeros(n_states), None, leaks, rounding)
    if ending is not None:
        _split_off(table, ending, name)
    return table, rows, ending


def require_finite_rewards(rewards: np.ndarray, available: np.ndarray, name: PairNamer) -> None:
    if (faulty := available & ~(np.abs(rewards) <= LARGEST_REWARD)).any():
        pair = int(faulty.argmax())
        raise ModelError(
            f"The reward of {name(pair)} is {rewards.flat[pair]}. It must be finite, and at most "
            f"{LARGEST_REWARD} in size. To forbid an action, use available=."
        )


def require_actions(table: Table, closed: np.ndarray, states: Sequence[Hashable]) -> None:
    if (stuck := (table.widths == 0) & ~closed).any():
        raise ModelError(
            f"State {states[int(stuck.argmax())]!r} has no action and is not terminal. "
            "Give it an action, or mark it as terminal."
        )


def _require_distribution(rows: Rows, pair: int, name: PairNamer) -> None:
    probabilities = rows.probabilities[rows.starts[pair] : rows.starts[pair + 1]]
    if not probabilities.any():
        raise ModelError(
            f"The probabilities of {name(pair)} sum to 0. They must sum to 1, unless the state is "
            "marked as terminal or the action is ruled out with available=."
        )
    if fault := distribution_fault(probabilities):
        raise ModelError(f"The probabilities of {name(pair)} {fault}")


def _row_sums(rows: Rows, available: np.ndarray) -> np.ndarray:
    """The sum of each available row, and 1 for the others."""
    filled = rows.starts[1:] > rows.starts[:-1]
    sums = np.ones(available.size)
    with np.errstate(invalid="ignore"):  # unavailable rows may hold anything
        sums[filled] = np.add.reduceat(
            rows.probabilities[: rows.starts[-1]], rows.starts[:-1][filled].astype(np.int64)
        )
    return np.where(available.ravel(), sums, 1.0)


def _split_off(table: Table, ending: Rows, name: PairNamer) -> None:
    """Leave in the table only the mass that goes on."""
    available = table.available
    shape = (available.size, len(available))
    ending_pairs, last_states, ends = listed(ending, available)
    if not ends.any():
        return
    pairs, successors, shares = listed(table.rows, available)
    places = np.r_[pairs, ending_pairs], np.r_[successors, last_states]
    rows = listed_rows(*places, np.r_[shares, -ends], shape)
    table.ending = np.bincount(ending_pairs, ends, available.size)
    if not ((ends >= 0).all() and (rows.probabilities >= 0).all()):
        pairs, successors, going = listed(rows, available)
        if len(faulty := np.r_[ending_pairs[~(ends >= 0)], pairs[going < -ROW_SUM_TOLERANCE]]):
            raise ModelError(f"In {name(faulty[0])}, ending is not between 0 and P. It must be.")
        # What ends exceeds P by rounding alone.
        table.ending += np.bincount(pairs, going.clip(max=0), available.size)
        rows = listed_rows(pairs, successors, going.clip(0), shape)
    table.rows, table.leaks = rows, True


@Kernel
def _check_rows(
    first: int,
    last: int,
    rows: Rows,
    rewards: np.ndarray,
    available: np.ndarray,
    widths: np.ndarray,
) -> tuple[int, float, int, int]:
    """Check the available pairs in one pass, and note each state's longest row in `widths`.

    Returns the first faulty row or -1, the furthest that a sum lies from 1, the length of the
    longest row, and how many states have no action.
    """
    starts, columns, probabilities = rows
    n_states, n_actions = available.shape
    furthest, longest, idle = 0.0, 0, 0
    for s in range(first, last):
        width = 0
        for a in range(n_actions):
            row = s * n_actions + a
            start, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if not available[s, a]:
                continue
            total, faults = 0.0, 0
            if end > probabilities.size:
                faults = 1
            elif columns.size == 0:
                total, faults = _full_row_sum(probabilities, start, end)
            else:
                for k in range(start, end):
                    total += probabilities[k]
                    faults += (probabilities[k] < 0) | (columns[k] >= np.uint64(n_states))
            off = abs(total - 1)
            if faults or not (off <= ROW_SUM_TOLERANCE and abs(rewards[s, a]) <= LARGEST_REWARD):
                return row, furthest, longest, idle
            furthest, width = max(furthest, off), max(width, int(np.int64(end - start)))
        widths[s] = width
        longest = max(longest, width)
        idle += width == 0
    return -1, furthest, longest, idle


@part_of_kernel(fastmath={"reassoc"})
def _full_row_sum(probabilities: np.ndarray, start: np.uint64, end: np.uint64) -> tuple[float, int]:
    total, negatives = 0.0, 0
    for k in range(start, end):
        total += probabilities[k]
        negatives += probabilities[k] < 0
    return total, negatives
