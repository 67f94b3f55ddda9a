"""Fitting the grid that a config inherits to the groups and the sensing that it has changed."""

from collections.abc import Collection, Mapping
from typing import Any

# Each summary of a group, and the field of [sensing] that it needs.
_SUMMARIES = {
    **dict.fromkeys(["swing", "lift", "turn"], "angles"),
    **dict.fromkeys(["swing_speed", "lift_speed", "turn_speed"], "velocities"),
    "feet_down": "contacts",
}


def adapted_edges(
    edges: Mapping[str, Any],
    old_groups: Collection[str],
    groups: Collection[str],
    sensing: Mapping[str, Any],
) -> dict[str, Any]:
    """New groups take over the bins of those that are gone, and what is not sensed has none."""
    old_summaries = {f"{g}_{kind}": (g, kind) for g in old_groups for kind in _SUMMARIES}
    old_summaries["feet_down"] = ("", "feet_down")
    new_groups = [group for group in groups if group not in old_groups]
    adapted: dict[str, Any] = {}
    for name, values in edges.items():
        group, kind = old_summaries.get(name, ("", ""))
        if kind and sensing.get(_SUMMARIES[kind]) == "absent":
            continue
        if group and group not in groups:
            for new_group in new_groups:
                adapted.setdefault(f"{new_group}_{kind}", values)
        else:
            adapted[name] = values
    return adapted
