"""Which leg of a robot the differences between two of its logs point to."""

from collections.abc import Sequence

import numpy as np

from robomdp.analysis.compare.gaps import LEVEL, Gap
from robomdp.logs.header import Header

LEAST_ALONE = 0.01  # of all the legs' gaps, before one leg is named


def legs_of_entries(header: Header) -> dict[str, str]:
    """A robot's state begins with the angles, the velocities and the contacts, each leg by leg."""
    legs = header.config.get("body", {}).get("legs")
    if not header.foot_names or not legs:
        return {}
    joints = [leg for leg in header.foot_names for _ in legs[leg]["stand_rad"]]
    owners: list[str] = []
    for unit, part in [("rad", joints), ("rad/s", joints), ("flag", [*header.foot_names])]:
        if header.meaning.state_units[len(owners) :][: len(part)] == (unit,) * len(part):
            owners += part
    return dict(zip(header.meaning.state_names, owners, strict=False))


def odd_leg(tested: Sequence[Gap], legs: dict[str, str]) -> str | None:
    """The leg that differs in pairs where the others do not.

    Size alone would mislead: a body that sags onto a dead leg grounds both of its neighbours,
    whose contacts then change more than its own. But they change together.
    """
    found = [gap for gap in tested if gap.p_value <= LEVEL and gap.outcome.name in legs]
    if not any(gap.is_clear for gap in found):
        return None
    names = list(dict.fromkeys(legs.values()))
    sizes = np.zeros((len(names) + 1, len(found[0].by_pair)))  # a lone leg is set against zeros
    for gap in found:
        sizes[names.index(legs[gap.outcome.name])] += gap.by_pair / gap.spread**2
    # These are squares: a leg is alone where its gap is twice that of any other.
    alone = (sizes - 4 * np.sort(sizes, axis=0)[-2]).clip(0).sum(axis=1)
    stands_out = alone.max() > max(2 * (alone.sum() - alone.max()), LEAST_ALONE * sizes.sum())
    return names[alone.argmax()] if stands_out else None
