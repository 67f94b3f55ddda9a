"""Deciding whether sources hold signals, and turning those into tables with even rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from robomdp.errors import ConfigError, short_list
from robomdp.logs.header import same_period
from robomdp.logs.importers.layout import USUAL_NAMES, Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.signals.aligned_table import TIME, AlignedTable
from robomdp.logs.signals.alignment import Alignment, default_period_s
from robomdp.logs.signals.bag_recording import BagRecording
from robomdp.logs.signals.listing import no_such_signal
from robomdp.logs.signals.recording import Recording
from robomdp.logs.signals.runs import Run, alignment_notes, read_runs
from robomdp.logs.signals.series import Series
from robomdp.logs.signals.table_recording import TableRecording

_FLAG_ROLES = ("terminated", "truncated")
_SINGLE_ROLES = ("reward", "episode", *_FLAG_ROLES)


class AlignedSources(NamedTuple):
    tables: list[Table]
    layout: Layout  # of these tables
    notes: tuple[str, ...]


def align_sources(
    bags: Sequence[Path], sparse: Sequence[Table], layout: Layout, binned: Sequence[str]
) -> AlignedSources:
    """`binned` names the signals that have bins; they are the state if nothing else is."""
    for option in ("next_state", "count"):
        if getattr(layout, option):
            raise ConfigError(f"Signals are read as a time series, so leave out `{option}`.")
    recordings: list[Recording] = [BagRecording(path) for path in bags]
    recordings += [TableRecording(table, layout) for table in sparse]
    layout = _with_usual_names(layout, sparse)
    action = tuple(layout.action or ())
    state = tuple(layout.state or (name for name in binned if name not in ("*", *action)))
    if not state:
        raise no_such_signal(recordings, None)
    single = {role: getattr(layout, role) for role in _SINGLE_ROLES if getattr(layout, role)}
    runs = read_runs(recordings, [*state, *action, *single.values()], layout.time)
    period_s = layout.period_length or default_period_s(runs[0].named([*state, *action]))
    tables: list[Table] = []
    gaps: Counter[str] = Counter()
    for run in runs:
        roles = {role: _one_signal(run, role, name) for role, name in single.items()}
        states = run.named(state)
        actions = run.named(action)
        if layout.max_age is None:
            _require_new_values(run, [*states, *actions], period_s)
        rewards = [roles["reward"]] if "reward" in roles else []
        alignment = Alignment(
            run.source,
            [*states, *actions, *rewards],
            period_s,
            layout.max_age,
            pacers=[*actions, *states],
            lasting=[roles["episode"]] if "episode" in roles else [],
        )
        flags = [roles[role].name for role in _FLAG_ROLES if role in roles]
        tables.append(AlignedTable(run.source, run.signals, flags, alignment))
        gaps.update(alignment.gaps_by_signal)
    names = {role: series.name for role, series in roles.items()}
    aligned_layout = replace(
        layout,
        state=state,
        action=action,
        next_state=(),
        time=TIME,
        period=period_s,
        max_age=None,
        **{role: names.get(role, "") for role in _SINGLE_ROLES},  # type: ignore[arg-type]
    )
    return AlignedSources(tables, aligned_layout, alignment_notes(runs, period_s, gaps))


def _with_usual_names(layout: Layout, tables: Sequence[Table]) -> Layout:
    """Columns such as `action` and `reward` have their roles, as in any table."""
    found = {}
    for role in ("state", "action", *_SINGLE_ROLES, "done"):
        if role == "done" or getattr(layout, role) is None:
            names = [name for name in USUAL_NAMES[role] for table in tables if table.expand(name)]
            if names:
                found[role] = tuple(names[:1]) if role in ("state", "action") else names[0]
    done = found.pop("done", None)
    if done and not any(role in found or getattr(layout, role) for role in _FLAG_ROLES):
        if layout.done is None:
            raise ConfigError(
                f"Does '{done}' mean that the episode really ended, or that it was cut off? Say "
                "done='terminated' (--done terminated) or done='truncated' (--done truncated)."
            )
        found[layout.done] = done
    return replace(layout, **found)  # type: ignore[arg-type]


def _one_signal(run: Run, role: str, name: str) -> Series:
    signals = run.named([name])
    if len(signals) > 1:
        listed = short_list([series.name for series in signals], 5)
        raise ConfigError(f"`{role}` takes one signal, and {name} stands for {listed}. Choose one.")
    return signals[0]


def _require_new_values(run: Run, signals: Sequence[Series], period_s: float) -> None:
    """Steps between two messages would all look like staying in the same state."""
    intervals_ns = [series.timeline.usual_interval_ns for series in signals]
    shortest_s = min(filter(None, intervals_ns), default=0) / 1e9
    if period_s < shortest_s and not same_period(period_s, shortest_s):
        raise ConfigError(
            f"The fastest of these signals in {run.source} has a value every {shortest_s:.3g} s, "
            f"which is longer than the period of {period_s:g} s. Give a longer one or, if they are "
            "sent only when they change, say how long a value holds with max_age (--max-age)."
        )
