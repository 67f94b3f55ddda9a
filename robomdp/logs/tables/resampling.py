"""Aligning a time series to a period, so that each step covers several rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robomdp.logs.tables.reader import NamedTable, ReadContext, TableRows


class Resampled(NamedTuple):
    """Each step covers the rows from its first to its last, and leads to the row after that."""

    first: np.ndarray
    last: np.ndarray
    values: TableRows  # for each step: its number, state, action, reward and lateness
    is_valid: np.ndarray  # no action that is a label changed within the step
    series: TableRows  # whose rows now hold the time and the step at which their segment began


def resample(
    series: TableRows,
    has_next: np.ndarray,
    begins_step: np.ndarray,
    reward: np.ndarray | None,
    named: NamedTable,
    context: ReadContext,
) -> Resampled:
    """Steps begin at the rows nearest to whole periods since the last gap, and at `begins_step`.

    Rewards are summed. Continuous actions are averaged over time, which labels cannot be.
    """
    clock = named.main_clock
    assert clock
    assert clock.spacing
    assert series.segment_start is not None
    times = series.clocks[clock.column]
    begins_segment = np.append(True, ~has_next[:-1])
    segments = np.flatnonzero(begins_segment)
    lengths = np.diff(segments, append=len(series))
    known_start = series.segment_start[segments]
    start = np.repeat(np.where(np.isnan(known_start), times[segments], known_start), lengths)
    series = replace(series, segment_start=start, step=np.repeat(series.step[segments], lengths))
    # Just under half a spacing is added, which rounds to the nearest row.
    periods = np.floor((times - start + 0.499 * clock.spacing) / named.period)
    first = np.flatnonzero(begins_segment | begins_step | (np.diff(periods, prepend=0) > 0))
    sizes = np.diff(first, append=len(series))

    values = series[first]
    action = dict(values.action)
    is_valid = np.ones(len(first), bool)
    durations = np.where(has_next, np.diff(times, append=0), clock.spacing)
    for name, column in series.action.items():
        change = column.astype(np.float64, copy=False) - np.repeat(action[name], sizes)
        if name in context.angles:  # the short way round
            change = (change + np.pi) % (2 * np.pi) - np.pi
        if name in context.binned or (
            column.dtype.kind == "f" and (np.rint(column) != column).any()
        ):
            weighted_change = np.add.reduceat(change * durations, first)
            action[name] = action[name] + weighted_change / np.add.reduceat(durations, first)
        else:
            is_valid &= ~np.logical_or.reduceat(change != 0, first)
    values = replace(
        values,
        step=(values.step + periods[first]).astype(np.int32),
        action=action,
        reward=None if reward is None else np.add.reduceat(reward, first),
        late=np.logical_or.reduceat(series.late, first) if series.late.any() else values.late,
    )
    return Resampled(first, first + sizes - 1, values, is_valid, series)
