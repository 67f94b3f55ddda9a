"""Attributing the differences between two logs of a robot to one of its legs."""

from collections.abc import Sequence

import numpy as np

from robomdp.analysis.compare.permutation import MeanDifference
from robomdp.logs.header import Header

_DOMINANCE = 2  # a leg dominates a pair if its difference is this many times any other leg's
_MIN_EXCESS_SHARE = 0.01  # of the squared differences of all legs


def leg_of_each_entry(header: Header) -> dict[str, str]:
    """The leg of each state entry that belongs to one. Empty if the log is not a robot's.

    A robot's state starts with the angles, the velocities and the contacts, each in leg order.
    """
    legs = header.config.get("body", {}).get("legs")
    if not header.foot_names or not legs:
        return {}
    joint_legs = [leg for leg in header.foot_names for _ in legs[leg]["stand_rad"]]
    sections = [("rad", joint_legs), ("rad/s", joint_legs), ("flag", list(header.foot_names))]
    entry_legs: list[str] = []
    for unit, section in sections:
        start = len(entry_legs)
        if header.meaning.state_units[start : start + len(section)] == (unit,) * len(section):
            entry_legs += section
    return dict(zip(header.meaning.state_names, entry_legs, strict=False))


def differing_leg(tested: Sequence[MeanDifference], legs: dict[str, str]) -> str | None:
    """The one leg that differs in pairs where the others do not, if there is such a leg.

    The largest difference would mislead. When a leg goes limp, the body sinks and both neighbouring
    feet touch the ground, so their contacts change more than its own. But they change together.
    """
    found = [result for result in tested if result.is_significant and result.variable.name in legs]
    if not any(result.is_large for result in found):
        return None
    names = list(dict.fromkeys(legs.values()))
    n_pairs = len(found[0].squares_by_pair)
    squares = np.zeros((len(names) + 1, n_pairs))  # with a row of zeros, in case of a single leg
    for result in found:
        squares[names.index(legs[result.variable.name])] += result.relative_squares_by_pair
    second_largest = np.sort(squares, axis=0)[-2]
    excess = (squares - _DOMINANCE**2 * second_largest).clip(0).sum(axis=1)
    of_other_legs = excess.sum() - excess.max()
    stands_out = excess.max() > max(2 * of_other_legs, _MIN_EXCESS_SHARE * squares.sum())
    return names[excess.argmax()] if stands_out else None
