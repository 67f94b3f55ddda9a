"""Sampling signals at even times, each holding its last value, while none of them is stale."""

from collections.abc import Sequence

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.logs.signals.series import Series
from robomdp.logs.signals.signal import Timeline

MAX_ROWS = 10**9
# Before a gap, a value holds for this share of the usual interval: until the next was due.
_HOLD_BEFORE_GAP = 0.9
_LONGEST_WAIT = 0.25  # periods, for a late message of the signal that sets the pace
_SAME_RATE = 0.01
_FOREVER_NS = 2**62


class Alignment:
    """The rows' times. They come in segments, and each begins once every signal is fresh.

    Args:
        fresh: The signals that must not be stale.
        max_age_s: A value goes stale at this age. With None, it does so at a gap in its signal.
        pacers: If one of these has a message in each period, a row waits briefly for it.
            Otherwise jitter would repeat some of its values and skip others.
        lasting: Signals that must have begun, and never go stale.
    """

    def __init__(
        self,
        source: str,
        fresh: Sequence[Series],
        period_s: float,
        max_age_s: float | None = None,
        pacers: Sequence[Series] = (),
        lasting: Sequence[Series] = (),
    ) -> None:
        timelines = {series.timeline: series.name for series in reversed(fresh)}
        end_ns = max(item.last_ns + _hold_ns(item) for item in timelines)
        self.period_ns = max(round(min(period_s * 1e9, _FOREVER_NS)), 1)
        spans = [_fresh_spans(item, self.period_ns, max_age_s) for item in timelines]
        start_ns = max(series.timeline.first_ns for series in (*fresh, *lasting))
        starts_ns, stops_ns = _intersection([*spans, (np.array([start_ns]), np.array([end_ns]))])
        counts = -((starts_ns - stops_ns) // self.period_ns)
        has_a_step = counts > 1
        self._starts_ns = starts_ns[has_a_step]
        self._stops_ns = stops_ns[has_a_step]
        self.first_rows = np.append(0, counts[has_a_step].cumsum())  # of each segment, and the end
        self.gaps_by_signal = {
            name: len(starts) - 1
            for name, (starts, _) in zip(timelines.values(), spans, strict=True)
            if len(starts) > 1
        }
        self._pacer = next((item.timeline for item in pacers if self._sets_pace(item)), None)
        if not len(self):
            raise _no_overlap(source, timelines, period_s)
        if len(self) > MAX_ROWS:
            raise ConfigError(
                f"A period of {period_s:g} s cuts {source} into {len(self):,} steps, and the limit "
                f"is {MAX_ROWS:,}. Give a longer one."
            )

    def __len__(self) -> int:
        return int(self.first_rows[-1])

    def segments(self, rows: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first_rows, rows, "right") - 1

    def times_ns(self, rows: np.ndarray) -> np.ndarray:
        segments = self.segments(rows)
        due_ns = self._starts_ns[segments] + (rows - self.first_rows[segments]) * self.period_ns
        if self._pacer is None:
            return due_ns
        following = self._pacer.count_until(due_ns - 1).clip(max=self._pacer.length - 1)
        next_ns = np.asarray(self._pacer.times_ns.view()[following])
        is_soon = (next_ns > due_ns) & (next_ns - due_ns <= _LONGEST_WAIT * self.period_ns)
        return np.where(is_soon & (next_ns < self._stops_ns[segments]), next_ns, due_ns)

    def _sets_pace(self, series: Series) -> bool:
        periods = series.timeline.usual_interval_ns / self.period_ns
        return round(periods) >= 1 and abs(periods - round(periods)) <= _SAME_RATE


def default_period_s(signals: Sequence[Series]) -> float:
    """The interval of the slowest signal, so that each step sees a new value of all."""
    interval_ns = max(series.timeline.usual_interval_ns for series in signals)
    return float(f"{interval_ns / 1e9:.3g}") or 1.0  # `Alignment` refuses single values


def held_values(signals: Sequence[Series], times_ns: np.ndarray) -> list[np.ndarray]:
    """Each signal's latest value at or before each time."""
    timelines = {series.timeline for series in signals}
    latest = {timeline: timeline.count_until(times_ns) - 1 for timeline in timelines}
    return [series.take(latest[series.timeline]) for series in signals]


def _hold_ns(timeline: Timeline) -> int:
    return max(round(_HOLD_BEFORE_GAP * timeline.usual_interval_ns), 1)


def _fresh_spans(
    timeline: Timeline, period_ns: int, max_age_s: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """When a signal becomes fresh, and when it is stale again."""
    if max_age_s is not None:
        gap_ns = hold_ns = max(round(min(max_age_s * 1e9, _FOREVER_NS)), 1)
    elif timeline.usual_interval_ns:
        gap_ns = max(timeline.gap_ns, period_ns)
        hold_ns = _hold_ns(timeline)
    else:  # sent once, as a setting is
        gap_ns = hold_ns = _FOREVER_NS
    starts = [np.array([timeline.first_ns])]
    lasts = []
    for block in timeline.times_ns.blocks(timeline.length, overlap=1):
        before_gap = np.flatnonzero(np.diff(block) > gap_ns)
        starts.append(block[before_gap + 1])
        lasts.append(block[before_gap])
    lasts.append(np.array([timeline.last_ns]))
    return np.concatenate(starts), np.concatenate(lasts).clip(max=_FOREVER_NS - 2) + hold_ns


def _intersection(spans: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Where all the sets of spans overlap. A span includes its start and not its stop."""
    starts = np.concatenate([starts for starts, _ in spans])
    stops = np.concatenate([stops for _, stops in spans])
    times = np.concatenate([stops, starts])
    order = np.argsort(times, kind="stable")
    open_spans = np.where(order < len(stops), -1, 1).cumsum()
    complete = np.flatnonzero(open_spans == len(spans))
    return times[order[complete]], times[order[complete + 1]]


def _no_overlap(source: str, timelines: dict[Timeline, str], period_s: float) -> DataError:
    origin_ns = min(timeline.first_ns for timeline in timelines)
    spans = []
    for timeline, name in list(timelines.items())[:6]:
        first_s = (timeline.first_ns - origin_ns) / 1e9
        last_s = (timeline.last_ns - origin_ns) / 1e9
        spans.append(f"{name} from {first_s:g} to {last_s:g} s")
    return DataError(
        f"In {source}, the signals are never all fresh for a whole period of {period_s:g} s. It "
        f"has {', '.join(spans)}. Give a shorter period, in seconds, or let values hold for "
        "longer with max_age=SECONDS (--max-age)."
    )
