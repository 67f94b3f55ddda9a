"""Checking that tables describe a process, and saying by state and action where they do not."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from robomdp.errors import ModelError
from robomdp.mdp.inputs import distribution_fault
from robomdp.mdp.kernels import LARGEST_REWARD, ROW_SUM_TOLERANCE, Rows, check_rows
from robomdp.mdp.table import EPSILON, Table, as_matrix, entry_rows, sparse_rows

PairNamer = Callable[[int], str]


def checked_table(
    rows: Rows, R: np.ndarray | None, available: np.ndarray, ending: Any, name: PairNamer
) -> tuple[Table, Rows, sparse.csr_array | None]:
    """Returns the solvers' table, then P and `ending`, rescaled if the rows needed it."""
    n_states = len(available)
    rewards = np.zeros(available.shape) if R is None else R
    widths = np.empty(n_states, np.int64)
    furthest, longest, leaks = 0.0, 0, False
    for faulty, off, width, idle in check_rows.over_states(
        n_states, rows.probabilities.size, rows, rewards, available, widths
    ):
        if faulty >= 0:
            _require_distribution(rows, faulty, name)
            require_finite_rewards(rewards, available, name)
            raise ModelError(f"The sparse row of {name(faulty)} points outside P. Build P again.")
        furthest, longest, leaks = max(furthest, off), max(longest, width), leaks or idle > 0

    if ending is not None:
        ending = sparse.csr_array(ending)
    summing = (longest + 4) * EPSILON
    if furthest > summing:
        sums = _row_sums(rows, available)
        rows, furthest = _divided(rows, sums), summing
        if ending is not None:
            ending.data /= sums[entry_rows(ending)]
    rounding = float(summing + furthest)
    table = Table(rows, rewards, available, widths, np.zeros(n_states), None, leaks, rounding)
    if ending is not None:
        _split_off(table, as_matrix(sparse_rows(ending), n_states, available), name)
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


def _divided(rows: Rows, sums: np.ndarray) -> Rows:
    divisors = np.repeat(sums, np.diff(rows.starts).astype(np.int64))
    quotients = np.divide(rows.probabilities[: len(divisors)], divisors, out=divisors)
    return rows._replace(probabilities=quotients)


def _split_off(table: Table, ending: sparse.csr_array, name: PairNamer) -> None:
    """Leave in the table only the mass that goes on."""
    if not ending.nnz:
        return
    continuing = as_matrix(table.rows, len(table.available), table.available) - ending
    for part, least in ((ending, 0), (continuing, -ROW_SUM_TOLERANCE)):
        if not (valid := part.data >= least).all():
            pair = entry_rows(part)[valid.argmin()]
            raise ModelError(f"In {name(pair)}, ending is not between 0 and P. It must be.")
    excess = continuing.minimum(0)
    table.rows, table.leaks = sparse_rows(continuing - excess), True
    table.ending = (ending + excess).sum(axis=1)
