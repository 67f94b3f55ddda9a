"""The rows of a time series, and where their episodes begin and end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.logs.dataset import Columns, RowWise
from robomdp.logs.tables.clocks import Clock

MAX_ROWS_TO_FINAL_STATE = 10_000  # how far below an episode's last step its final state may come


@dataclass(frozen=True)
class SeriesRows(RowWise):
    """Rows of a time series. Until they are numbered, `episode` holds the source's ids."""

    state: Columns
    action: Columns
    reward: np.ndarray | None
    terminated: np.ndarray
    truncated: np.ndarray
    late: np.ndarray
    others: Columns
    missing: Columns  # masks of the empty action and reward cells, by column name in the source
    # The row's state and flags are the result of the step before it, and not of its own action.
    is_arrival: np.ndarray
    main_clock: np.ndarray | None
    clocks: Columns  # all of them, by column
    segment_start: np.ndarray  # the main clock's value just after the last gap; NaN if unknown
    row_number: np.ndarray


class ReusedIdDetector:
    """Tells interleaved episodes from a later run that uses the same episode ids again.

    Interleaved episodes take turns. So an id is suspect if, since its last row, another episode
    has started and reached its second row.
    """

    def __init__(self) -> None:
        # Episodes are numbered as they appear, so the newest has the highest number.
        self._newest = -1
        self._newest_past_first_row = -1
        self._newest_at_last_row = np.zeros(0, np.int64)  # by episode

    def suspect_rows(self, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The rows at which a suspect id comes back.

        The work is done on runs: consecutive rows of one episode.
        """
        last_rows = np.flatnonzero(np.append(episode[1:] != episode[:-1], True))
        first_rows = np.append(0, last_rows[:-1] + 1)
        runs = episode[last_rows]
        newest = np.maximum.accumulate(np.maximum(runs, self._newest))
        past_first_row = np.where(step[last_rows] > 0, runs, -1)
        newest_past_first_row = np.maximum.accumulate(
            np.maximum(past_first_row, self._newest_past_first_row)
        )
        self._newest = newest[-1]
        self._newest_past_first_row = newest_past_first_row[-1]

        n_unseen = newest[-1] + 1 - len(self._newest_at_last_row)
        never_suspect = np.full(n_unseen, np.iinfo(np.int64).max)
        self._newest_at_last_row = np.append(self._newest_at_last_row, never_suspect)
        newest_at_previous_run = self._newest_at_last_row[runs]
        next_run = _next_of_same_id(runs)
        comes_back = next_run > np.arange(len(runs))
        newest_at_previous_run[next_run[comes_back]] = newest[comes_back]
        self._newest_at_last_row[runs[~comes_back]] = newest[~comes_back]
        return first_rows[newest_past_first_row > newest_at_previous_run]


def with_episode_ends(
    parts: Iterable[SeriesRows], clocks: Sequence[Clock]
) -> Iterator[tuple[SeriesRows, np.ndarray]]:
    """Mark the last row of each episode. This looks ahead, so some rows are held back."""
    held: list[SeriesRows] = []
    ends = np.zeros(0, bool)
    for part in parts:
        series = SeriesRows.join([*held, part])
        after = _next_of_same_id(series.episode)
        # A final state in a row of its own takes over the flags of the step that led to it.
        is_flagged_step = (series.terminated | series.truncated) & ~series.is_arrival
        before_final = np.flatnonzero(is_flagged_step & series.is_arrival[after])
        terminated = series.terminated.copy()
        truncated = series.truncated.copy()
        for flag in (terminated, truncated):
            flag[after[before_final]] |= flag[before_final]
            flag[before_final] = False
        series = replace(series, terminated=terminated, truncated=truncated)
        ends = terminated | truncated
        for clock in clocks:
            if clock.kind != "suspected":  # a clock that goes back starts another run
                times = series.clocks[clock.column]
                ends |= times[after] < times
        # Hold back from the first flagged step whose final state may be in the next chunk.
        flagged = np.flatnonzero(is_flagged_step)
        is_recent = flagged >= len(ends) - MAX_ROWS_TO_FINAL_STATE
        waiting = flagged[(after[flagged] == flagged) & is_recent]
        cut = waiting.min(initial=len(ends) - 1)
        if cut:
            yield series[:cut], ends[:cut]
        held = [series[cut:]]
        ends = ends[cut:]
    for series in held:
        yield series, np.append(ends[:-1], True)


def _next_of_same_id(ids: np.ndarray) -> np.ndarray:
    """The index of the next row that has each row's id, or its own if there is none."""
    after = np.arange(len(ids))
    if (ids[1:] >= ids[:-1]).all():
        after[:-1] += ids[1:] == ids[:-1]
    else:
        order = np.argsort(ids, kind="stable")
        is_same = ids[order[1:]] == ids[order[:-1]]
        after[order[:-1][is_same]] = order[1:][is_same]
    return after
