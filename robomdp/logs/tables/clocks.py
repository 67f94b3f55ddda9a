"""Finding the columns of a table that tell the time, and the interval between their rows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.logs.importers.chunk import Chunk, Values
from robomdp.logs.importers.layout import SECONDS_PER_UNIT, Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.roles import Roles

# An interval of this many times the median is a gap. Between random (Poisson) events, only one
# interval in a million is so long.
LONG_GAP = 20
_EVEN_SHARE = 0.75  # a clock is evenly spaced if this share of its intervals is near the median

_TIME_WORD = (
    r"(date|wall|sim|up|unix)?time(stamp|step)?s?|stamp|date|clock|elapsed|t|ts|utc"
    r"|(milli|micro)?sec(ond)?s?|millis|micros|ms|us|ns|zeit|datum|temps|tiempo|fecha"
)
_QUALIFIER = r"s|μs|[mu]sec|in|of|day|sim|wall|ros|unix|epoch|local|log|host|field|header"
_STEP_WORDS = r"time step|(frame|step) index|frame|tick"
_UNIT_WORDS = {
    "ns": r"ns|nsecs?|nanos|nanosec(ond)?s?",
    "us": r"us|μs|usecs?|micros|microsec(ond)?s?",
    "ms": r"ms|msecs?|millis|millisec(ond)?s?",
    "s": r"s|sec(ond)?s?",
    "min": r"min(ute)?s?",
    "h": r"h|hours?",
}
_KNOWN_UNITS = {"%time": "ns", "field.header.stamp": "ns", "__time": "s"}  # rostopic, PlotJuggler
_UNIX_TIMES_S = (1e9, 4e9)  # from 2001 to 2096
_MAX_UNIX_STEP_S = 10

ClockKind = Literal["time", "step", "suspected"]


@dataclass(frozen=True)
class Clock:
    """A column that tells the time, counts the steps, or is only suspected of being a clock.

    A suspected clock never splits a time series. Where it would, an error asks the user.
    """

    column: str
    kind: ClockKind
    spacing: float | None = None  # the usual interval between rows; None if they are uneven
    longest_interval: float = np.inf  # any longer one is a gap
    nanoseconds: str | None = None  # the column that holds the rest of a ROS stamp
    scale: float = 1.0  # turns the column's unit into the period's

    @property
    def columns(self) -> list[str]:
        return [self.column, self.nanoseconds] if self.nanoseconds else [self.column]

    def read(self, chunk: Chunk) -> Values:
        """NaN where a cell is empty."""
        times, missing, _ = chunk.times(self.column)
        if self.nanoseconds:
            times = times + 1e-9 * chunk.numbers(self.nanoseconds).array
        if self.scale != 1:
            times = times * self.scale
        return Values(times if missing is None else np.where(missing, np.nan, times), missing)

    def jumps(self, intervals: np.ndarray) -> np.ndarray:
        """Which intervals go backward or are gaps."""
        return (intervals < 0) | (intervals > self.longest_interval)


def is_about(interval: np.ndarray, spacing: float) -> np.ndarray:
    """Whether an interval is nearer to one spacing than to zero or two."""
    return (interval >= 0.5 * spacing) & (interval <= 1.5 * spacing)


def find_clocks(table: Table, roles: Roles, layout: Layout) -> list[Clock]:
    """The time, the step count and any suspected clocks. The first of them is the main clock."""
    head = _FirstRows(table, roles)
    time = _find_time(head, layout)
    clocks = [time] if time else []
    if not head.is_series:
        return clocks
    column = roles.single.get("step")
    if column:
        has_even_time = bool(time and time.spacing)
        step = Clock(column, "step")
        if table.holds_text(column) is False:
            step = head.measure(step, must_be_sorted=not has_even_time)
        if step.spacing and not has_even_time:
            clocks.insert(0, step)
        else:
            clocks.append(step)
    if layout.time is None:
        known = {column for clock in clocks for column in clock.columns}
        clocks += _suspected_clocks(head, known, has_time=bool(time))
    return clocks


def seconds_per_unit(table: Table, column: str) -> float | None:
    """The unit of a time column, if its dates, its name or its size as a Unix time tell it."""
    head = table.head
    if head.holds_dates(column) or head.holds_durations(column) or table.holds_text(column):
        return 1.0
    for unit, pattern in _UNIT_WORDS.items():
        if any(re.fullmatch(pattern, word) for word in _words(column)):
            return SECONDS_PER_UNIT[unit]
    if column in _KNOWN_UNITS:
        return SECONDS_PER_UNIT[_KNOWN_UNITS[column]]
    latest = head.times(column).array.max()
    low, high = _UNIX_TIMES_S
    # A count of nanoseconds since booting passes through the sizes of the coarser Unix times.
    step = np.median(np.diff(head.times(column).array)) if len(head) > 1 else 0
    units = (unit for unit in (1.0, 1e-3, 1e-6, 1e-9) if low <= latest * unit <= high)
    return next((unit for unit in units if step * unit < _MAX_UNIX_STEP_S), None)


class _FirstRows:
    """The first rows of a table, episode by episode."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table = table
        self.roles = roles
        self.is_series = not roles.next_state
        taken = set(roles.columns())
        self.unused = [name for name in table.names if name not in taken]

    @cached_property
    def _episodes(self) -> np.ndarray:
        column = self.roles.single.get("episode")
        return self.table.head.labels(column).array if column else np.zeros(len(self.table.head))

    def intervals(self, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """The intervals within episodes, and whether each ends at the earliest time of all."""
        times = clock.read(self.table.head).array
        filled = np.flatnonzero(~np.isnan(times))
        order = filled[np.argsort(self._episodes[filled], kind="stable")]
        times = times[order]
        is_same_episode = np.diff(self._episodes[order]) == 0
        restarts = times[1:] == times.min(initial=np.inf)
        return np.diff(times)[is_same_episode], restarts[is_same_episode]

    def measure(self, clock: Clock, must_be_sorted: bool, even_share: float = _EVEN_SHARE) -> Clock:
        """Fill in the clock's `longest_interval` and `spacing`.

        It gets a spacing only if `even_share` of its intervals are close to their median.
        """
        intervals, restarts = self.intervals(clock)
        forward = intervals[intervals > 0]
        # A jump back to the earliest time starts a new run. Other jumps back mean unsorted rows.
        n_unsorted = np.count_nonzero((intervals < 0) & ~restarts)
        is_reversed = np.count_nonzero(intervals < 0) > len(forward)
        if must_be_sorted and (is_reversed or n_unsorted > len(intervals) / 5):
            order = "runs backward in" if is_reversed else "is not in the order of"
            message = (
                f"{self.table.source} {order} its column '{clock.column}'. Sort it by that "
                "column, earliest first, or name the column that tells its episodes apart."
            )
            if clock.kind == "time":
                message += " If that is not a clock, say time='' (--time '')."
            raise DataError(message)
        if not len(forward):
            return clock
        usual = float(np.sort(forward)[(len(forward) - 1) // 2])  # the median
        intervals = intervals[intervals >= 0]
        is_even = is_about(intervals, usual)
        spacing = float(intervals[is_even].mean()) if is_even.mean() >= even_share else None
        # If most rows show the same time as the next, one skipped clock tick is already a gap.
        is_coarse = len(forward) < len(intervals) / 5
        return replace(
            clock, spacing=spacing, longest_interval=usual * (1.5 if is_coarse else LONG_GAP)
        )


def _find_time(head: _FirstRows, layout: Layout) -> Clock | None:
    """The first column of times that advances or, failing that, one that stands still."""
    stopped = None
    for column in _time_columns(head, layout):
        table = head.table
        was_named = bool(layout.time or layout.period)
        kind: ClockKind = "step" if _counts_steps(column) and not was_named else "time"
        clock = Clock(column, kind, nanoseconds=nanoseconds_beside(table, column))
        try:
            clock.read(table.head)
        except DataError:
            if was_named or not _can_ignore(head, column):
                raise
            continue
        if isinstance(layout.period, str):
            clock = replace(clock, scale=_required_unit(table, column, layout.period))
        # The more the user has said about the time, the less evidence is needed.
        if layout.period:
            even_share = 0.0
        elif layout.time:
            even_share = 0.5
        else:
            even_share = _EVEN_SHARE
        clock = head.measure(clock, head.is_series, even_share)
        if np.isinf(clock.longest_interval):
            stopped = stopped or clock
            continue
        if layout.time and not clock.spacing:
            raise DataError(
                f"{table.source}: '{column}' does not tick evenly. Resample it with a period "
                "(--period), or give time='' to take every row as one step."
            )
        return clock
    return stopped


def _required_unit(table: Table, column: str, period: str) -> float:
    unit_s = 1.0 if table.is_in_seconds else seconds_per_unit(table, column)
    if unit_s is None:
        raise ConfigError(
            f"{table.source}: the period is {period}, and nothing tells the unit of the column "
            f"'{column}'. Give the period as a bare number in that unit, or put the unit into the "
            "column's name, as in time_s or time_ms."
        )
    return unit_s


def _time_columns(head: _FirstRows, layout: Layout) -> Iterator[str]:
    """Columns whose names or dates say that they hold the time, the most certain first."""
    column = head.roles.single.get("time")
    if column:
        yield column
    if layout.time is None:
        named = [name for name in head.unused if is_time_name(name)]
        # Dates and step counts come last, since a finer time column may stand beside them.
        yield from sorted(named, key=lambda name: _counts_steps(name) or _words(name) == ["date"])
        yield from (name for name in head.unused if head.table.head.holds_dates(name))


def _can_ignore(head: _FirstRows, column: str) -> bool:
    """Whether a time column that cannot be parsed may be ignored.

    Words such as "morning" may be. Unreadable times in a time series may not: they could hide gaps.
    """
    if not head.is_series and column != head.roles.single.get("time"):
        return True
    texts = head.table.head.labels(column).texts or ()
    has_digits = any(re.search(r"\d", text) for text in texts)
    return bool(head.table.holds_text(column)) and not (head.is_series and has_digits)


def _suspected_clocks(head: _FirstRows, known: set[str], has_time: bool) -> Iterator[Clock]:
    """Columns with a time-like name that mostly run one way, and others that move like a clock."""
    for column in [*head.unused, *head.roles.state.values()]:
        words = _words(column)
        if re.search("time left|remaining", " ".join(words)):  # a countdown runs backward
            continue
        has_hint = any(re.fullmatch(rf"{_TIME_WORD}|.*time|day|epoch", word) for word in words)
        if column in known or not (has_hint or (column in head.unused and not has_time)):
            continue
        clock = Clock(column, "suspected")
        with suppress(DataError):
            if not has_hint:
                head.table.head.numbers(column)  # words fail here, far quicker than as dates
            intervals, _ = head.intervals(clock)
            if has_hint:
                is_clock = abs(np.sign(intervals).sum()) > np.count_nonzero(intervals) / 3
            else:
                is_clock = _moves_like_a_clock(intervals, is_first=column == head.table.names[0])
            if is_clock:
                yield head.measure(clock, must_be_sorted=False)


def _moves_like_a_clock(intervals: np.ndarray, is_first: bool) -> bool:
    """Loggers write their clock in the first column. Any other must advance evenly to count."""
    if len(intervals) < 4:
        return False
    if is_first:
        return bool((intervals > 0).mean() >= 0.9 or (intervals < 0).all())
    usual = np.median(intervals)
    return bool((np.abs(intervals - usual) < usual / 10).mean() >= 0.9)


def _words(name: str) -> list[str]:
    """Split "%time", "Time (s)", "header.stamp" and "simTime". A lone T is seldom the time."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return [word if word == "T" else word.casefold() for word in re.findall(r"[^\W_]+", spaced)]


@lru_cache(maxsize=1024)  # the files of a folder have the same names
def is_time_name(name: str) -> bool:
    words = _words(name)
    if "header" in words:  # a ROS topic's name may come before it
        words = words[words.index("header") :]
    is_known = all(re.fullmatch(f"{_TIME_WORD}|{_QUALIFIER}", word) for word in words)
    return _counts_steps(name) or (is_known and any(re.fullmatch(_TIME_WORD, w) for w in words))


def _counts_steps(name: str) -> bool:
    return bool(re.fullmatch(f"timesteps?|{_STEP_WORDS}", " ".join(_words(name))))


def nanoseconds_beside(table: Table, column: str) -> str | None:
    """ROS 1 splits a stamp into secs and nsecs, and ROS 2 into sec and nanosec."""
    for seconds, nanoseconds in (("secs", "nsecs"), ("sec", "nanosec")):
        if column.endswith(seconds):
            return table.find(column.removesuffix(seconds) + nanoseconds)
    return None
