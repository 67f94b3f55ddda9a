"""Which feet were down when, over a short stretch of a robot's log."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.logs.header import Header
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions

STEPS = 25


@dataclass(frozen=True)
class Footfall:
    feet: tuple[str, ...]
    is_down: np.ndarray  # [tick, foot]
    tick_s: float


def last_footfall(source: Any, header: Header) -> Footfall | None:
    """The end of the newest file's last episode that is long enough, or else of its longest."""
    if not (header.foot_names and header.meaning.period_s):
        return None
    sources = source if isinstance(source, list | tuple) else [source]
    paths = [path for path in sources if isinstance(path, str | os.PathLike)]
    ours = header.robot_identity
    files = (log for path in paths[::-1] for log in open_log(path)[::-1])
    newest = next((log for log in files if not log.header.robot_identity.difference(ours)), ())
    recent: list[Transitions] = []
    for batch in newest:
        recent.append(batch)
        while sum(map(len, recent[1:])) >= 100 * STEPS:
            del recent[0]
    if not recent or "contacts" not in recent[0].channels:
        return None
    rows = Transitions.join(recent)
    last = len(rows) - 1 - np.minimum(rows.step, STEPS - 1)[::-1].argmax()
    in_episode = rows.episode[: last + 1] == rows.episode[last]
    contacts = rows.channels["contacts"][: last + 1][in_episode][-STEPS:]
    is_down = contacts.reshape(-1, len(header.foot_names)).astype(bool)
    return Footfall(header.foot_names, is_down, header.meaning.period_s / contacts.shape[1])
