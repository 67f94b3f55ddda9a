"""One number or label over time, and the collecting of its samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robomdp.logs.bags.bag import Field
from robomdp.logs.signals.spool import Spool

_MAX_INTERVALS = 20_000  # as many are inspected to find a signal's rate


class Timeline:
    """The first `length` times of a spool, in ns. Signals that are sampled together share one."""

    def __init__(self, times_ns: Spool, length: int) -> None:
        self.times_ns = times_ns
        self.length = length
        self.first_ns = int(times_ns.view()[0])
        self.last_ns = int(times_ns.view()[length - 1])

    @cached_property
    def is_sorted(self) -> bool:
        blocks = self.times_ns.blocks(self.length, overlap=1)
        return all((block[1:] >= block[:-1]).all() for block in blocks)

    @cached_property
    def intervals_ns(self) -> np.ndarray:
        """A sample of the times from one value to the next, without zeros."""
        stride = self.length // _MAX_INTERVALS + 1
        random = np.random.default_rng(0)  # an even stride could fall in step with bursts
        sample = []
        for block in self.times_ns.blocks(self.length, overlap=1):
            intervals = np.diff(block)
            sample.append(intervals[(intervals > 0) & (random.random(len(intervals)) * stride < 1)])
        return np.concatenate(sample)

    @cached_property
    def usual_interval_ns(self) -> int:
        """The mean of the intervals that are no gaps, or 0 if there is only one sample."""
        intervals = self.intervals_ns
        return round(intervals[intervals <= self.gap_ns].mean()) if len(intervals) else 0

    @cached_property
    def gap_ns(self) -> int:
        """Any longer interval is a gap. Between random events, one in a thousand is so long."""
        intervals = self.intervals_ns
        return 3 * int(np.quantile(intervals, 0.9, method="lower")) if len(intervals) else 0

    def count_until(self, times_ns: np.ndarray) -> np.ndarray:
        """How many samples there are up to and including each of these ascending times."""
        return np.searchsorted(self.times_ns.view()[: self.length], times_ns, "right")


@dataclass
class Signal:
    name: str
    source: str
    received: Timeline
    stamped: Timeline | None  # by the messages' headers
    values: Spool  # numbers, or indices into `texts`
    texts: Sequence[str] | None
    is_whole: bool  # its type is an integer, a flag or text


@dataclass
class _Samples:
    clocks: list[Spool]  # times of receipt and stamps; its topic's, while it misses no message
    values: Spool = field(default_factory=lambda: Spool(np.float64))
    codes: dict[str, int] | None = None
    is_whole: bool = True


class SignalCollector:
    """Gathers the fields of one topic, or the columns of one table, batch by batch.

    A value that is NaN or infinite counts as not sent.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._clocks = [Spool(np.int64), Spool(np.int64)]
        self._has_stamps = True
        self._samples: dict[str, _Samples] = {}

    def add(
        self, fields: Mapping[str, Field], received_ns: np.ndarray, stamps_ns: np.ndarray | None
    ) -> None:
        self._has_stamps &= stamps_ns is not None
        times = [received_ns, stamps_ns] if self._has_stamps else [received_ns]
        for name, (rows, values, texts) in fields.items():
            if values.dtype.kind == "f" and not (is_finite := np.isfinite(values)).all():
                rows = rows[is_finite]
                values = values[is_finite]
            if not len(rows):
                continue
            samples = self._samples.setdefault(name, _Samples(self._clocks))
            if samples.clocks is self._clocks and not self._misses_none(samples, rows):
                samples.clocks = [_copy(clock, len(samples.values)) for clock in self._clocks]
            if samples.clocks is not self._clocks:
                for clock, column in zip(samples.clocks, times, strict=False):
                    clock.append(np.asarray(column)[rows])
            if texts is not None:
                codes = samples.codes = samples.codes or {}
                values = np.array([codes.setdefault(text, len(codes)) for text in texts])[values]
            samples.is_whole &= values.dtype.kind != "f"
            samples.values.append(values)
        for clock, column in zip(self._clocks, times, strict=False):
            clock.append(np.asarray(column))

    def signals(self) -> list[Signal]:
        timelines: dict[tuple[Spool, int], Timeline] = {}

        def timeline(clock: Spool, length: int) -> Timeline:
            return timelines.setdefault((clock, length), Timeline(clock, length))

        signals = []
        for name, samples in self._samples.items():
            length = len(samples.values)
            received, stamped = samples.clocks
            signal = Signal(
                name,
                self._source,
                timeline(received, length),
                timeline(stamped, length) if self._has_stamps else None,
                samples.values,
                None if samples.codes is None else list(samples.codes),
                samples.is_whole,
            )
            signals.append(signal)
        return signals

    def _misses_none(self, samples: _Samples, rows: np.ndarray) -> bool:
        is_up_to_date = len(samples.values) == len(self._clocks[0])
        return is_up_to_date and np.array_equal(rows, np.arange(len(rows)))


def _copy(spool: Spool, length: int) -> Spool:
    copy = Spool(np.int64)
    for block in spool.blocks(min(length, len(spool))):
        copy.append(block)
    return copy
