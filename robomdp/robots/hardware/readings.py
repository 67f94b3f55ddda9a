"""Collecting a driver's readings, tick by tick, into the channels of one step."""

from collections.abc import Iterable

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.robots.hardware.driver import Reading
from robomdp.robots.hardware.wiring import Wiring


class StepReadings:
    """The readings of one step. A value that was not read at a tick is NaN.

    Flags cannot be NaN, so at such a tick they take the value of the next reading.

    Between a step's last reading and the next step's first tick, the program has only a few
    milliseconds to choose an action. So readings are converted early, right after each tick's
    targets have gone out, and only the last one is left for `finish`.
    """

    def __init__(self, wiring: Wiring, ticks: int) -> None:
        self._wiring = wiring
        self._ticks = ticks
        self._values: Readings = {}
        self._unconverted: list[tuple[int, Reading, float]] = []  # tick, reading, time
        self._first_unread_tick = 0
        self.start_s = 0.0  # when the first tick's targets went out

    def add(self, tick: int, reading: Reading, received_at_s: float) -> None:
        """Keep a full reading of the end of this tick. It is converted later."""
        self._unconverted.append((tick, reading, received_at_s))

    def add_partial(self, tick: int, reading: Reading) -> None:
        """Keep what a `SlowReader` learned while it sent this tick's targets."""
        self._store(tick, self._wiring.supply_and_load(reading))

    def convert(self) -> None:
        """Convert the readings so far. Call this when there is time to spare."""
        for tick, reading, received_at_s in self._unconverted:
            values = self._wiring.measured(reading)
            values["reading_time"] = np.array([received_at_s - self.start_s])
            self._store(tick, values)
            self._first_unread_tick = tick + 1
        self._unconverted.clear()

    def finish(self, channels: Iterable[Channel]) -> Readings:
        """Everything that was read, and NaN for any of `channels` that never was."""
        self.convert()
        for channel in channels:
            if channel.name not in self._values:
                self._values[channel.name] = np.full((1, *channel.shape(self._ticks)), np.nan)
        return self._values

    def _store(self, tick: int, values: dict[str, np.ndarray]) -> None:
        for name, value in values.items():
            is_flag = value.dtype == bool
            if name not in self._values:
                shape = (1, self._ticks, len(value))
                self._values[name] = np.full(shape, False if is_flag else np.nan)
            first_tick = self._first_unread_tick if is_flag else tick
            self._values[name][0, first_tick : tick + 1] = value
