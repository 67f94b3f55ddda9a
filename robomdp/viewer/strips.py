"""The sections of the page that come straight from steps: the strips, and the belief."""

import numpy as np

from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.runtime.commands import best_velocities

STRIP_STEPS = 30
_CONDITIONS_SHOWN = 4


def strips(rows: Transitions, header: Header) -> dict[str, object]:
    """Consecutive steps, with one value for each unless it is said otherwise."""
    channels = rows.channels
    contacts = None
    if "contacts" in channels:  # for each foot, a 0 or a 1 for each tick
        by_foot = channels["contacts"].reshape(-1, len(header.foot_names)).T
        contacts = ["".join(map(str, foot)) for foot in by_foot.astype(int).tolist()]
    lowest_v = (
        np.fmin.reduce(channels["voltage"][..., 0], axis=1) if "voltage" in channels else None
    )
    return {
        "width": STRIP_STEPS,
        "steps": rows.step.tolist(),
        "feet": header.foot_names,
        "contacts": contacts,
        "commanded": as_json(channels["command"].T) if "command" in channels else None,
        "achieved": as_json(best_velocities(rows, header).T),
        "is_estimated": not {"true_velocity", "pose", "tracked_pose"} & set(channels),
        "reward": as_json(rows.reward),
        "voltage": None if lowest_v is None else as_json(lowest_v),
        "late": rows.late.tolist(),
        "fell": rows.terminated.tolist(),
    }


def belief(row: Transitions, header: Header) -> list[tuple[str, float]] | None:
    """The likeliest conditions of the robot after one step, with their probabilities."""
    if "belief" not in row.channels or not np.isfinite(row.channels["belief"]).all():
        return None
    (names,) = (channel.components for channel in header.channels if channel.name == "belief")
    probabilities = row.channels["belief"][0]
    likeliest = np.argsort(-probabilities, kind="stable")[:_CONDITIONS_SHOWN]
    return [(names[index], float(probabilities[index])) for index in likeliest]


def contacts_at(row: Transitions, tick: int) -> np.ndarray | None:
    return row.channels["contacts"][0, tick] if "contacts" in row.channels else None


def as_json(values: np.ndarray) -> list:
    """JSON has no NaN, so it becomes null."""
    rounded = values.astype(float).round(4)
    return np.where(np.isfinite(rounded), rounded.astype(object), np.array(None)).tolist()
