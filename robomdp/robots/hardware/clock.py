"""Ticks that keep to a fixed grid of slots."""

import math
import time
from collections.abc import Callable

# Both are shares of a tick.
LEAD = 0.25  # a step's last reading is taken this long before its end, to leave time for the action
GRACE = 0.5  # a tick that is later than this makes the next one skip a slot
_SPIN_S = 0.001  # sleeping overshoots, so the end of a wait is a busy loop


def wait_until(moment_s: float) -> None:
    sleep_s = moment_s - time.perf_counter() - _SPIN_S
    if sleep_s > 0:
        time.sleep(sleep_s)
    while time.perf_counter() < moment_s:
        pass


class TickClock:
    """Slots count from the start, so nothing drifts. A missed slot is skipped, not made up."""

    def __init__(
        self,
        tick_s: float,
        now_s: Callable[[], float] = time.perf_counter,
        wait: Callable[[float], None] = wait_until,
    ) -> None:
        self._tick_s = tick_s
        self._now_s = now_s
        self._wait = wait
        self._start_s = self._lap_s = now_s()
        self._slot = 0

    @property
    def tick_is_due(self) -> bool:
        return self._now_s() >= self._start_s + self._slot * self._tick_s

    def await_tick(self) -> None:
        self._wait(self._start_s + self._slot * self._tick_s)
        self._slot = 1 + math.ceil((self._now_s() - self._start_s) / self._tick_s - GRACE)

    def await_reading(self, read_s: float = 0) -> None:
        """A slow reading starts earlier, so that it is over when the tick is."""
        self._wait(self._start_s + (self._slot - max(LEAD, read_s / self._tick_s)) * self._tick_s)

    def lap_s(self) -> float:
        """The time since the previous call."""
        previous_s = self._lap_s
        self._lap_s = self._now_s()
        return self._lap_s - previous_s
