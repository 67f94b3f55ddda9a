"""The conditions that a robot can be in, and when a belief names one."""

from collections.abc import Sequence

import numpy as np

from robomdp.config.simulation import FAULT_KINDS

# A condition is an index. These come first, and then each kind of fault for each leg.
SOUND, SLIPPERY, UNKNOWN, LEARNED = range(4)
_GENERAL_NAMES = ("sound", "slippery floor", "unknown", "learned")
NO_LEG = -1
_CERTAINTY = 0.95


def condition_names(legs: Sequence[str]) -> tuple[str, ...]:
    return *_GENERAL_NAMES, *(f"{leg} {kind}" for leg in legs for kind in FAULT_KINDS)


def fault_condition(leg: int, kind: int) -> int:
    """`kind` is an index into `FAULT_KINDS`."""
    return len(_GENERAL_NAMES) + leg * len(FAULT_KINDS) + kind


def failed_legs(conditions: np.ndarray) -> np.ndarray:
    """The leg that has failed in each condition, or NO_LEG."""
    return np.maximum((conditions - len(_GENERAL_NAMES)) // len(FAULT_KINDS), NO_LEG)


def named_conditions(beliefs: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """For `beliefs[robot, condition]`: the condition that is nearly certain, or else the earlier.

    A leg's faults count together, and the likeliest of them is named.
    """
    general, faults = np.hsplit(beliefs, [len(_GENERAL_NAMES)])
    by_leg = faults.reshape(len(beliefs), -1, len(FAULT_KINDS)).sum(axis=2)
    is_certain = np.hstack([general, by_leg.repeat(len(FAULT_KINDS), axis=1)]) >= _CERTAINTY
    return np.where(is_certain.any(axis=1), (beliefs * is_certain).argmax(axis=1), earlier)
