"""Adapting an inherited grid to a config that has changed the groups of legs or the sensing."""

from collections.abc import Collection, Mapping
from typing import Any

# Each summary of a group of legs, and the key of [sensing] that it is computed from.
_SENSING_BY_SUMMARY = {
    "swing": "angles",
    "lift": "angles",
    "turn": "angles",
    "swing_speed": "velocities",
    "lift_speed": "velocities",
    "turn_speed": "velocities",
    "feet_down": "contacts",
}


def adapted_edges(
    edges: Mapping[str, Any],
    old_groups: Collection[str],
    groups: Collection[str],
    sensing: Mapping[str, Any],
) -> dict[str, Any]:
    """Give new groups the bins of the removed groups, and drop the bins of what is not sensed."""
    # From a name such as "a_swing" to its group and its summary.
    parts_of_name = {
        f"{group}_{summary}": (group, summary)
        for group in old_groups
        for summary in _SENSING_BY_SUMMARY
    }
    parts_of_name["feet_down"] = ("", "feet_down")  # of all legs
    new_groups = [group for group in groups if group not in old_groups]
    adapted: dict[str, Any] = {}
    for name, values in edges.items():
        group, summary = parts_of_name.get(name, ("", ""))
        if summary and sensing.get(_SENSING_BY_SUMMARY[summary]) == "absent":
            continue
        if group and group not in groups:
            for new_group in new_groups:
                adapted.setdefault(f"{new_group}_{summary}", values)
        else:
            adapted[name] = values
    return adapted
