"""The data of a footfall diagram: which feet were on the ground, near the end of a robot's log."""

import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from robomdp.logs.header import Header
from robomdp.logs.reader import open_log
from robomdp.logs.transitions import Transitions

_STEPS_SHOWN = 25
_ROWS_SEARCHED = 2_500  # at the end of the file, for an episode that is long enough


@dataclass(frozen=True)
class Footfall:
    feet: tuple[str, ...]
    is_down: np.ndarray  # [tick, foot]
    tick_s: float


def last_footfall(source: object, header: Header) -> Footfall | None:
    """The end of the last episode that is long enough to fill the diagram, or of the longest.

    None unless the source has a log file with the foot contacts of the robot in `header`.
    """
    if not (header.foot_names and header.meaning.period_s):
        return None
    recent: list[Transitions] = []
    for batch in _newest_file(source, header):
        recent.append(batch)
        while sum(map(len, recent[1:])) >= _ROWS_SEARCHED:
            del recent[0]
    if not recent or "contacts" not in recent[0].channels:
        return None
    rows = Transitions.join(recent)
    steps_available = np.minimum(rows.step + 1, _STEPS_SHOWN)
    last_row = np.flatnonzero(steps_available == steps_available.max())[-1]
    episode_rows = np.flatnonzero(rows.episode[: last_row + 1] == rows.episode[last_row])
    contacts = rows.channels["contacts"][episode_rows[-_STEPS_SHOWN:]]
    ticks_per_step = contacts.shape[1]
    is_down = contacts.reshape(-1, len(header.foot_names)).astype(bool)
    return Footfall(header.foot_names, is_down, header.meaning.period_s / ticks_per_step)


def _newest_file(source: object, header: Header) -> Iterable[Transitions]:
    """The batches of the source's last log file from the robot in `header`, if there is one."""
    sources = source if isinstance(source, list | tuple) else [source]
    for path in reversed(sources):
        if isinstance(path, str | os.PathLike):
            for log in reversed(open_log(path)):
                if not log.header.robot_identity.difference(header.robot_identity):
                    return log
    return ()
