"""The sufficient statistics of a model: all that it keeps of its data, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.estimation.grouping import group_rows


@dataclass(frozen=True)
class TransitionCounts:
    """The distinct transitions in ascending order, with their counts and rewards."""

    cells: np.ndarray  # [cell, integer], ascending
    start_count: np.ndarray  # [cell]: episodes that began there
    action_cells: np.ndarray  # [action, integer], ascending
    action_sum: np.ndarray  # [action, integer]: the sum of the logged values, where they are binned

    state: np.ndarray  # [transition], indices into `cells`
    action: np.ndarray  # indices into `action_cells`
    next_state: np.ndarray
    terminated: np.ndarray
    late: np.ndarray  # the step was late and did not terminate
    count: np.ndarray
    reward_sum: np.ndarray
    reward_spread: np.ndarray  # the sum of squared deviations from the mean reward


def distinct_cells(columns: Sequence[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows in ascending order, and each row's index among them."""
    if not columns:  # the one action of a Markov chain
        return np.zeros((1, 0), np.int64), np.zeros(n_rows, np.int32)
    first_rows, indices = group_rows(columns)
    cells = np.array([column.take(first_rows) for column in columns]).T
    fits_a_byte = cells.min() >= 0 and cells.max() < 256
    return cells.astype(np.uint8 if fits_a_byte else np.int64, order="C"), indices.astype(np.int32)
