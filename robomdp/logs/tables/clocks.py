"""Which columns of a table are clocks, and how they tick."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.importers.chunk import Chunk, Values
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.roles import Roles

# As a multiple of the median wait. Of waits between random events, one in a million is longer.
LONG_GAP = 20

_TIME_WORD = (
    r"(date|wall|sim|up|unix)?time(stamp|step)?s?|stamp|date|clock|elapsed|t|ts|utc"
    r"|(milli|micro)?sec(ond)?s?|millis|micros|ms|us|ns|zeit|datum|temps|tiempo|fecha"
)
_QUALIFIER = r"s|μs|[mu]sec|in|of|day|sim|wall|ros|unix|epoch|local|log|host|field|header"
_WHOLE_STEP = r"time step|(frame|step) index|frame|tick"

Kind = Literal["time", "step", "suspected"]


@dataclass(frozen=True)
class Clock:
    """A suspected clock never splits a series. Where it would, the user is asked."""

    column: str
    kind: Kind
    spacing: float | None = None  # the usual wait between rows; None if it ticks unevenly
    longest_wait: float = np.inf  # any longer one is a gap
    nanoseconds: str | None = None  # the column that holds the rest of a ROS stamp

    @property
    def columns(self) -> list[str]:
        return [self.column, self.nanoseconds] if self.nanoseconds else [self.column]

    def read(self, chunk: Chunk) -> Values:
        """NaN where a cell is empty."""
        times, missing, _ = chunk.times(self.column)
        if self.nanoseconds:
            times = times + 1e-9 * chunk.numbers(self.nanoseconds).array
        return Values(times if missing is None else np.where(missing, np.nan, times), missing)

    def jumps(self, waits: np.ndarray) -> np.ndarray:
        return (waits < 0) | (waits > self.longest_wait)


def is_about(wait: np.ndarray, spacing: float) -> np.ndarray:
    """Nearer to one spacing than to none or two."""
    return np.abs(wait - spacing) <= spacing / 2


def find_clocks(table: Table, roles: Roles, layout: Layout) -> list[Clock]:
    """The time, the step count and any suspected clocks. The first of them sets the pace."""
    head = _Head(table, roles)
    time = _find_time(head, layout)
    clocks = [time] if time else []
    if not head.is_series:
        return clocks
    if column := roles.single.get("step"):
        has_pace = bool(time and time.spacing)
        step = Clock(column, "step")
        if table.holds_text(column) is False:
            step = head.measured(step, must_be_sorted=not has_pace)
        clocks.insert(0 if step.spacing and not has_pace else len(clocks), step)
    if layout.time is None:
        known = {column for clock in clocks for column in clock.columns}
        clocks += _suspected_clocks(head, known, has_time=bool(time))
    return clocks


class _Head:
    """The first rows of a table, episode by episode."""

    def __init__(self, table: Table, roles: Roles) -> None:
        self.table, self.roles = table, roles
        self.is_series = not roles.next_state
        taken = set(roles.columns())
        self.unused = [name for name in table.names if name not in taken]

    def waits(self, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """The differences between rows, and whether each leads to the earliest time of all."""
        chunk = self.table.head
        times = clock.read(chunk).array
        ids = np.zeros(len(times))
        if "episode" in self.roles.single:
            ids = chunk.labels(self.roles.single["episode"]).array
        filled = np.flatnonzero(~np.isnan(times))
        order = filled[np.argsort(ids[filled], kind="stable")]
        times = times[order]
        is_same = np.diff(ids[order]) == 0
        return np.diff(times)[is_same], times[1:][is_same] == times.min(initial=np.inf)

    def measured(self, clock: Clock, must_be_sorted: bool, even_share: float = 0.75) -> Clock:
        """The clock with its longest wait, and its spacing if that share of waits keep to it."""
        waits, restarts = self.waits(clock)
        forward = waits[waits > 0]
        # Going back to the beginning is a new run. Going back to all sorts of times is disorder.
        disorder = np.count_nonzero((waits < 0) & ~restarts)
        is_reversed = np.count_nonzero(waits < 0) > len(forward)
        if must_be_sorted and (is_reversed or disorder > len(waits) / 5):
            order = "runs backward in" if is_reversed else "is not in the order of"
            raise DataError(
                f"{self.table.source} {order} its column '{clock.column}'. Sort it by that "
                "column, earliest first, or name the column that tells its episodes apart."
                + " If that is no clock, say time='' (--time '')."
                * (clock.kind == "time")
            )
        if not len(forward):
            return clock
        usual = float(np.quantile(forward, 0.5, method="lower"))
        waits = waits[waits >= 0]
        is_even = is_about(waits, usual)
        spacing = float(waits[is_even].mean()) if is_even.mean() >= even_share else None
        # Where most rows share a tick with the next, a skipped tick is already a long gap.
        is_coarse = len(forward) < len(waits) / 5
        return replace(
            clock, spacing=spacing, longest_wait=usual * (1.5 if is_coarse else LONG_GAP)
        )


def _find_time(head: _Head, layout: Layout) -> Clock | None:
    """The first column of times that advances or, failing that, one that stands still."""
    still = None
    for column in _time_columns(head, layout):
        table = head.table
        was_named = bool(layout.time or layout.period)
        kind: Kind = "step" if _counts_steps(column) and not was_named else "time"
        clock = Clock(column, kind, nanoseconds=_nanoseconds_beside(table, column))
        try:
            clock.read(table.head)
        except DataError:
            if was_named or not _can_do_without(head, column):
                raise
            continue
        even_share = 0 if layout.period else 0.5 if layout.time else 0.75
        clock = head.measured(clock, head.is_series, even_share)
        if np.isinf(clock.longest_wait):
            still = still or clock
            continue
        if layout.time and not clock.spacing:
            raise DataError(
                f"{table.source}: '{column}' does not tick evenly. Resample it with a period "
                "(--period), or give time='' to take every row as one step."
            )
        return clock
    return still


def _time_columns(head: _Head, layout: Layout) -> Iterator[str]:
    """Columns whose names or dates say that they hold the time, the surest first."""
    if column := head.roles.single.get("time"):
        yield column
    if layout.time is None:
        named = [name for name in head.unused if _names_time(name)]
        # A date may have the time of day beside it, and a count of steps the time itself.
        yield from sorted(named, key=lambda name: _counts_steps(name) or _words(name) == ["date"])
        yield from (name for name in head.unused if head.table.head.holds_dates(name))


def _can_do_without(head: _Head, column: str) -> bool:
    """Words such as "morning" are no clock. Times that cannot be read are one, and hide gaps."""
    if not head.is_series and column != head.roles.single.get("time"):
        return True
    texts = head.table.head.labels(column).texts or ()
    has_digits = any(re.search(r"\d", text) for text in texts)
    return bool(head.table.holds_text(column)) and not (head.is_series and has_digits)


def _suspected_clocks(head: _Head, known: set[str], has_time: bool) -> Iterator[Clock]:
    """Columns that hint at time and mostly run one way, or that only move as a clock does."""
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
                head.table.head.numbers(column)  # words fail here, far sooner than as dates
            waits = head.waits(clock)[0]
            if has_hint:
                is_clock = abs(np.sign(waits).sum()) > np.count_nonzero(waits) / 3
            else:
                is_clock = _moves_like_a_clock(waits, is_first=column == head.table.names[0])
            if is_clock:
                yield head.measured(clock, must_be_sorted=False)


def _moves_like_a_clock(waits: np.ndarray, is_first: bool) -> bool:
    """Loggers write their clock first. In any other place it takes even steps to look like one."""
    if len(waits) < 4:
        return False
    if is_first:
        return bool((waits > 0).mean() >= 0.9 or (waits < 0).all())
    usual = np.median(waits)
    return bool((np.abs(waits - usual) < usual / 10).mean() >= 0.9)


def _words(name: str) -> list[str]:
    """Split "%time", "Time (s)", "header.stamp" and "simTime". A lone T is seldom the time."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return [word if word == "T" else word.casefold() for word in re.findall(r"[^\W_]+", spaced)]


def _names_time(name: str) -> bool:
    words = _words(name)
    if "header" in words:  # a ROS topic's name may come before it
        words = words[words.index("header") :]
    is_known = all(re.fullmatch(f"{_TIME_WORD}|{_QUALIFIER}", word) for word in words)
    return _counts_steps(name) or (is_known and any(re.fullmatch(_TIME_WORD, w) for w in words))


def _counts_steps(name: str) -> bool:
    return bool(re.fullmatch(f"timesteps?|{_WHOLE_STEP}", " ".join(_words(name))))


def _nanoseconds_beside(table: Table, column: str) -> str | None:
    """ROS 1 splits a stamp into secs and nsecs, and ROS 2 into sec and nanosec."""
    for seconds, nanoseconds in (("secs", "nsecs"), ("sec", "nanosec")):
        if column.endswith(seconds):
            return table.find(column.removesuffix(seconds) + nanoseconds)
    return None
