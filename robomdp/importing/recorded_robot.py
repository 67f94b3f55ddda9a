"""A robot that does what a bag says that it did."""

import numpy as np

from robomdp.channels import Readings
from robomdp.importing.bag_channels import BagChannels
from robomdp.logs.signals.alignment import Alignment
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo

NAME = "recorded"


class RecordedRobot:
    """A `Robot` whose readings are those of the step that `go_to` has chosen.

    The alignment has a row for each tick. A tick's target is the one in force when it begins, and
    its readings are the latest when it ends.
    """

    def __init__(self, channels: BagChannels, alignment: Alignment, body: Body, ticks: int) -> None:
        self._channels = channels
        self._alignment = alignment
        self._body = body
        self._ticks = ticks
        standard = standard_channels(body)
        offered = [*(name for name in channels.signals if name != "targets"), "reading_time"]
        self.info = RobotInfo(NAME, 1, True, tuple(standard[name] for name in offered))
        self.start_ns = 0
        self._at_start: Readings = {}
        self._in_step: Readings = {}

    def go_to(self, row: int) -> np.ndarray:
        """Choose the step that begins at this row. Returns its last targets, `[robot, joint]`."""
        times_ns = self._alignment.times_ns(np.arange(row, row + self._ticks + 1))
        self.start_ns = int(times_ns[0])
        values = {name: self._channels.read(name, times_ns) for name in self._channels.signals}
        targets_rad = values.pop("targets")[:-1].clip(self._body.lower_rad, self._body.upper_rad)
        timeline = self._channels.signals["angles"][0].timeline
        latest = timeline.count_until(times_ns) - 1
        read_at_s = (np.asarray(timeline.times_ns.view()[latest]) - self.start_ns) / 1e9
        is_new = np.diff(latest, prepend=-1) > 0
        values["reading_time"] = np.where(is_new, read_at_s, np.nan)[:, None]
        self._at_start = {name: array[None, :1] for name, array in values.items()}
        self._in_step = {name: array[None, 1:] for name, array in values.items()}
        self._in_step["targets"] = targets_rad[None]
        return targets_rad[None, -1]

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Readings:
        return dict(self._at_start)

    def move(self, targets_rad: np.ndarray) -> Readings:
        return dict(self._in_step)

    def stop(self) -> None:
        """Nothing moves."""

    def close(self) -> None:
        """Nothing is open."""
