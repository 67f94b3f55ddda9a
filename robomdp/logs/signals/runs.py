"""Reading named signals from recordings, and telling which recordings belong to one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from robomdp.errors import MismatchError, short_list
from robomdp.logs.signals.bag_recording import BagRecording
from robomdp.logs.signals.listing import no_such_signal
from robomdp.logs.signals.names import Selection, expand
from robomdp.logs.signals.recording import Recording
from robomdp.logs.signals.series import BagClock, Series, choose_clock, on_clock
from robomdp.logs.signals.signal import Signal


@dataclass(frozen=True)
class Run:
    """Signals that were recorded together."""

    source: str
    signals: dict[str, Series]
    clock: str  # which times they have, and why

    def named(self, patterns: Sequence[str]) -> list[Series]:
        names = (name for pattern in patterns for name in expand(pattern, self.signals))
        return [self.signals[name] for name in dict.fromkeys(names)]


def read_runs(
    recordings: Sequence[Recording], patterns: Sequence[str], time: str | None
) -> list[Run]:
    """A recording with all the signals is a run. The others are joined, folder by folder."""
    selection = Selection(patterns)
    found = {recording: recording.read(selection) for recording in recordings}
    lacking = _first_lacking(patterns, [signal for signals in found.values() for signal in signals])
    if lacking is not None:
        raise no_such_signal(recordings, lacking)
    groups: list[list[Recording]] = []
    by_folder: dict[Path, list[Recording]] = {}
    for recording, signals in found.items():
        if _first_lacking(patterns, signals) is None:
            groups.append([recording])
        elif signals:
            by_folder.setdefault(Path(recording.source).parent, []).append(recording)
    in_folders = list(by_folder.values())
    if any(_first_lacking(patterns, _signals_of(group, found)) for group in in_folders):
        in_folders = [[recording for group in in_folders for recording in group]]
    return [_run(group, _signals_of(group, found), patterns, time) for group in groups + in_folders]


def alignment_notes(
    runs: Sequence[Run], period_s: float, gaps: Mapping[str, int]
) -> tuple[str, ...]:
    """Say which times were used, and which signals had how many gaps."""
    clocks = dict.fromkeys(run.clock for run in runs)
    notes = [f"Signals were aligned every {period_s:g} s by {clock}." for clock in clocks]
    if gaps:
        names = sorted(gaps, key=lambda name: -gaps[name])
        listed = short_list([f"{name} ({gaps[name]:,})" for name in names], 3)
        notes.append(
            f"The series was split at gaps in {listed}. If a signal is sent only when it changes, "
            "say how long a value holds with max_age (--max-age)."
        )
    return tuple(notes)


def _signals_of(group: Sequence[Recording], found: dict[Recording, list[Signal]]) -> list[Signal]:
    return [signal for recording in group for signal in found[recording]]


def _first_lacking(patterns: Sequence[str], signals: Sequence[Signal]) -> str | None:
    names = [signal.name for signal in signals]
    return next((pattern for pattern in patterns if not expand(pattern, names)), None)


def _run(
    recordings: Sequence[Recording],
    signals: list[Signal],
    patterns: Sequence[str],
    time: str | None,
) -> Run:
    source = short_list([recording.source for recording in recordings], 3)
    lacking = _first_lacking(patterns, signals)
    if lacking is not None:
        raise MismatchError(f"There is no {lacking} in {source}, unlike in the rest. Leave it out.")
    all_names = [signal.name for signal in signals]
    names = {name for pattern in patterns for name in expand(pattern, all_names)}
    signals = [signal for signal in signals if signal.name in names]
    clock: BagClock = "receipt"
    reason = "the column of times"
    if all(isinstance(recording, BagRecording) for recording in recordings):
        clock, reason = choose_clock(signals, time)
    return Run(source, on_clock(signals, clock), reason)
