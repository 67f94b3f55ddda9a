"""A robot that does what a bag says that it did."""

import numpy as np

from robomdp.channels import Readings
from robomdp.importing.bag_channels import BagChannels
from robomdp.logs.signals.alignment import Alignment
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo

NAME = "recorded"
_STEPS_PER_BLOCK = 1000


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
        self._block_rows = range(0)
        self._block: Readings = {}  # by channel: `[row, component]`
        self._at_start: Readings = {}
        self._in_step: Readings = {}

    def go_to(self, row: int) -> np.ndarray:
        """Choose the step that begins at this row. Returns its last targets, `[robot, joint]`."""
        if row not in self._block_rows or row + self._ticks not in self._block_rows:
            self._read_block(row)
        first = row - self._block_rows.start
        rows = slice(first, first + self._ticks + 1)
        values = {name: array[rows] for name, array in self._block.items()}
        self.start_ns = int(values.pop("time_ns")[0])
        targets_rad = values.pop("targets")[:-1].clip(self._body.lower_rad, self._body.upper_rad)
        read_at_ns = values.pop("read_at_ns") - self.start_ns
        is_new = np.append(True, np.diff(read_at_ns) > 0)
        values["reading_time"] = np.where(is_new, read_at_ns / 1e9, np.nan)[:, None]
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

    def _read_block(self, row: int) -> None:
        end = min(row + _STEPS_PER_BLOCK * self._ticks + 1, len(self._alignment))
        self._block_rows = range(row, end)
        times_ns = self._alignment.times_ns(np.arange(row, end))
        self._block = {name: self._channels.read(name, times_ns) for name in self._channels.signals}
        timeline = self._channels.signals["angles"][0].timeline
        latest = timeline.count_until(times_ns) - 1
        self._block["read_at_ns"] = np.asarray(timeline.times_ns.view()[latest])
        self._block["time_ns"] = times_ns
