"""Recognizing a log in which a state and an action always have the same outcome."""

import numpy as np

from robomdp.analysis.steps import Steps

_MIN_REPEATS = 100  # visits to a pair after its first
_MIN_REPEATED_SHARE = 0.5  # of the pairs


def is_deterministic(steps: Steps, is_used: np.ndarray | None = None) -> bool:
    """Whether most pairs were tried again, and each always gave the same next state and reward.

    With `is_used[row]`, only those rows count.
    """
    return _repeated_pairs(steps, is_used) > 0


def share_of_random_pairs(steps: Steps, is_used: np.ndarray) -> float:
    """A 95% bound on the share of pairs that have several outcomes. 1 unless deterministic."""
    return 3 / max(_repeated_pairs(steps, is_used), 3)  # the rule of three


def _repeated_pairs(steps: Steps, is_used: np.ndarray | None) -> int:
    """How many pairs were tried again, if the rows are deterministic. Otherwise 0."""
    rows = steps.rows
    used = np.flatnonzero(rows.is_counted if is_used is None else rows.is_counted & is_used)
    pair = steps.pair[used]
    example = np.zeros(pair.max(initial=0) + 1, np.int64)
    example[pair] = used
    for values in (steps.outcome, rows.reward):
        if values is not None and (values[used] != values[example[pair]]).any():
            return 0
    visits = np.bincount(pair)
    n_pairs = np.count_nonzero(visits)
    n_repeated = int((visits > 1).sum())
    is_enough = len(used) - n_pairs >= _MIN_REPEATS and n_repeated >= _MIN_REPEATED_SHARE * n_pairs
    return n_repeated if is_enough else 0
