"""Signals on one clock, in the order of time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from robomdp.errors import ConfigError, DataError, MismatchError, unknown
from robomdp.logs.signals.signal import Signal, Timeline
from robomdp.logs.signals.spool import Spool

BagClock = Literal["header", "receipt"]
_MAX_CLOCK_DIFFERENCE_NS = 10**9  # stamps that differ by more are not from one clock


@dataclass(frozen=True)
class Series:
    name: str
    timeline: Timeline
    values: Spool
    texts: Sequence[str] | None
    is_whole: bool

    def take(self, indices: np.ndarray) -> np.ndarray:
        values = np.asarray(self.values.view()[indices])
        return values.astype(np.int64) if self.is_whole else values


def choose_clock(signals: Sequence[Signal], asked: str | None) -> tuple[BagClock, str]:
    """The stamps if all signals have usable ones, and else the times of receipt. Says why."""
    if asked not in (None, "header", "receipt"):
        raise ConfigError(unknown("time for a bag", asked, ["header", "receipt"]))
    unstamped = [signal for signal in signals if signal.stamped is None]
    stopped = [signal for signal in signals if _has_bad_stamps(signal)]
    if asked == "header":
        if len(unstamped) == len(signals) or stopped:
            signal = (stopped or unstamped)[0]
            raise DataError(
                f"{signal.name} of {signal.source} has no header stamps that advance. "
                "Say time='receipt' (--time receipt)."
            )
        others = f", but for {unstamped[0].name}, which has none, the time of receipt"
        return "header", "the header stamps" + (others if unstamped else "")
    if asked:
        return "receipt", "the time of receipt"
    if unstamped:
        return "receipt", f"the time of receipt, since {unstamped[0].name} has no header stamp"
    if stopped:
        return (
            "receipt",
            f"the time of receipt, since the stamps of {stopped[0].name} do not advance",
        )
    delays_ns = [
        signal.received.last_ns - signal.stamped.last_ns for signal in signals if signal.stamped
    ]
    if max(delays_ns) - min(delays_ns) > _MAX_CLOCK_DIFFERENCE_NS:
        return "receipt", "the time of receipt, since the header stamps are from different clocks"
    return "header", "the header stamps"


def on_clock(signals: Sequence[Signal], clock: BagClock) -> dict[str, Series]:
    """By name. The parts of a signal that goes on in another file are joined."""
    parts: dict[str, list[tuple[Signal, Timeline]]] = {}
    for signal in signals:
        timeline = signal.stamped if clock == "header" and signal.stamped else signal.received
        parts.setdefault(signal.name, []).append((signal, timeline))
    return {name: _joined(found) for name, found in parts.items()}


def _has_bad_stamps(signal: Signal) -> bool:
    stamps = signal.stamped
    if stamps is None:
        return False
    stands_still = stamps.length > 1 and stamps.last_ns == stamps.first_ns
    return stands_still or (signal.received.is_sorted and not stamps.is_sorted)


def _joined(parts: list[tuple[Signal, Timeline]]) -> Series:
    parts.sort(key=lambda part: part[1].first_ns)
    signal, timeline = parts[0]
    if len(parts) == 1 and timeline.is_sorted:
        return Series(signal.name, timeline, signal.values, signal.texts, signal.is_whole)
    times_ns = Spool(np.int64)
    values = Spool(np.float64)
    codes: dict[str, int] = {}
    for part, timeline in parts:
        own_ns = timeline.times_ns.read(0, timeline.length)
        if len(times_ns) and own_ns.min() < times_ns.view()[-1]:
            raise MismatchError(
                f"Both {signal.source} and {part.source} have {part.name} at the same times. Put "
                "the file's name before a column's, as in imu/x, and keep each run in a folder."
            )
        order = np.argsort(own_ns, kind="stable")
        own_values = part.values.read(0, timeline.length)[order]
        if part.texts:
            new_codes = np.array([codes.setdefault(text, len(codes)) for text in part.texts])
            own_values = new_codes[own_values.astype(np.int64)]
        times_ns.append(own_ns[order])
        values.append(own_values)
        signal = part
    is_whole = all(part.is_whole for part, _ in parts)
    timeline = Timeline(times_ns, len(times_ns))
    return Series(signal.name, timeline, values, list(codes) or None, is_whole)
