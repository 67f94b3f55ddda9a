"""Telling the user which signals a source has, and a command that would read it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.errors import ConfigError, DataError, RobomdpError, short_list, unknown
from robomdp.logs.signals.alignment import Alignment, default_period_s
from robomdp.logs.signals.names import expand, sort_key, without_joint
from robomdp.logs.signals.recording import Recording
from robomdp.logs.signals.series import choose_clock, on_clock
from robomdp.logs.signals.signal import Signal

_NO_STATE = "Name the signals of the state with state=[...] (--state)."
_MAX_RECORDINGS = 30
_MAX_LINES = 60
_MAX_SUGGESTED_ENTRIES = 3  # with more, a grid has too many cells
_OF_A_JOINT = re.compile(r"/.+/[^/]+/(positions?|velocity|velocities|effort|accelerations)")
_LIKE_AN_ACTION = re.compile(r"cmd|command|action|target|setpoint|control|goal", re.IGNORECASE)
_STATE_WORDS = ("position", "pose/x", "state", "odom", "pose", "imu")  # the likeliest first
_BOOKKEEPING = re.compile(r"stamp|header|rosout")


@dataclass(frozen=True)
class _Group:
    """One signal, or the entries of one array, with the range of each."""

    name: str
    signals: list[Signal]
    ranges: list[tuple[float, float]]

    @property
    def interval_s(self) -> float:
        return max(signal.received.usual_interval_ns for signal in self.signals) / 1e9

    @property
    def varying(self) -> list[Signal]:
        pairs = zip(self.signals, self.ranges, strict=True)
        return [signal for signal, (low, high) in pairs if low < high]

    def cells(self) -> tuple[str, str, str]:
        count = f" ({len(self.signals)})" if len(self.signals) > 1 else ""
        rate = f"{1 / self.interval_s:.4g} Hz" if self.interval_s else "once"
        texts = self.signals[0].texts
        if texts:
            return (
                self.name + count,
                rate,
                short_list([repr(text[:20]) for text in texts[:1000]], 3),
            )
        lows, highs = zip(*self.ranges, strict=True)
        return self.name + count, rate, f"{min(lows):.4g} to {max(highs):.4g}"


def no_such_signal(
    recordings: Sequence[Recording], pattern: str | None, problem: str = _NO_STATE
) -> RobomdpError:
    """The error for a name that stands for no signal or, with None, for the `problem`."""
    recordings = recordings[:_MAX_RECORDINGS]
    previews = [recording.preview() for recording in recordings]
    signals = [signal for preview in previews for signal in preview.signals]
    remarks = [remark for preview in previews for remark in preview.remarks]
    source = short_list([recording.source for recording in recordings], 3)
    if not signals:
        return DataError(" ".join([f"There is no number and no label in {source}.", *remarks]))
    groups = _groups(signals)
    example = _example(recordings, groups) if pattern is None and problem == _NO_STATE else []
    if pattern is not None:
        names = dict.fromkeys([group.name for group in groups] + [item.name for item in signals])
        problem = unknown("signal", pattern, names).partition(" Choose from")[0]
    rows = [group.cells() for group in groups[:_MAX_LINES]]
    width = max(len(name) for name, _, _ in rows)
    lines = [f"{problem} The signals of {source} are:"]
    lines += [f"  {name:{width}}  {rate:>9}  {values}" for name, rate, values in rows]
    if len(groups) > _MAX_LINES:
        others = dict.fromkeys(
            re.sub(r"(?<=.)/.*", "", group.name) for group in groups[_MAX_LINES:]
        )
        lines.append(f"  and {len(groups) - _MAX_LINES} more, in {short_list(list(others), 30)}")
    return ConfigError("\n".join([*lines, *remarks, *example]))


def _groups(signals: Sequence[Signal]) -> list[_Group]:
    by_name = {signal.name: signal for signal in reversed(signals)}
    members: dict[str, list[Signal]] = {}
    for name in sorted(by_name, key=sort_key):
        group = (
            without_joint(name) if _OF_A_JOINT.fullmatch(name) else re.sub(r"\[\d+\]$", "", name)
        )
        members.setdefault(group, []).append(by_name[name])
    return [_Group(name, found, list(map(_range, found))) for name, found in members.items()]


def _range(signal: Signal) -> tuple[float, float]:
    values = signal.values.view()
    return float(values.min()), float(values.max())


def _example(recordings: Sequence[Recording], groups: Sequence[_Group]) -> list[str]:
    """A command with signals that vary, and that are there at the same time."""
    usable = [group for group in groups if group.varying and group.interval_s]
    usable = [group for group in usable if not _BOOKKEEPING.search(group.name)] or usable
    actions = [group for group in usable if _LIKE_AN_ACTION.search(group.name)]
    states = [group for group in usable if not _LIKE_AN_ACTION.search(group.name)] or usable
    if not states:
        return []
    state = min(states, key=_rank_as_state)
    actions = [group for group in actions if group is not state]
    for chosen in [*([state, action] for action in actions[:5]), [state]]:
        signals = [signal for group in chosen for signal in _suggested(group)]
        try:
            series = list(on_clock(signals, choose_clock(signals, None)[0]).values())
            period_s = default_period_s(series)
            Alignment("", series, period_s)
        except RobomdpError:
            continue
        words = ["robomdp", "estimate", *(recording.source for recording in recordings)]
        for flag, group in zip(("--state", "--action"), chosen, strict=False):
            names = [signal.name for signal in _suggested(group)]
            is_whole_group = names == expand(group.name, [item.name for item in group.signals])
            words += [flag, group.name if is_whole_group else ",".join(names)]
        period = np.format_float_positional(period_s, trim="-")
        words += ["--period", period, "--bins", "6", "--out", "model.npz"]
        return ["For example:", f"  {shlex.join(words)}"]
    return []


def _rank_as_state(group: _Group) -> tuple[bool, ...]:
    lacks_words = (word not in group.name.casefold() for word in _STATE_WORDS)
    return (*lacks_words, bool(group.signals[0].texts))


def _suggested(group: _Group) -> list[Signal]:
    return group.varying[:_MAX_SUGGESTED_ENTRIES]
