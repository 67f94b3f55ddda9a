"""Pairing the rows of a time series into transitions, and resampling them if asked."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Columns, Rows
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.importers.chunk import cell_location, missing_value
from robomdp.logs.tables.clocks import Clock, is_about
from robomdp.logs.tables.series_rows import ReusedIdDetector, SeriesRows, with_episode_ends

NO_SUCCESSOR = "rows without a successor"


@dataclass(frozen=True)
class TimeSeries:
    """How to read one file as a time series."""

    source: str
    clocks: Sequence[Clock]
    spacing: float | None  # the usual time between rows
    period: float | None  # to resample to
    continuous: Collection[str]  # action columns that are averaged even if they hold whole numbers
    angles: Collection[str]
    reward_column: str | None
    reward_is_next: bool
    left_out: Counter[str]

    def transitions(self, parts: Iterable[SeriesRows], counter: EpisodeCounter) -> Iterator[Rows]:
        pending: list[SeriesRows] = []
        first_steps = np.zeros(0, np.int64)  # by episode; -1 until it has a transition
        reused_ids = ReusedIdDetector()
        for series, ends in with_episode_ends(parts, self.clocks):
            episode, step = counter.number(series.episode, ends)
            if self.spacing is None:
                self._require_no_reused_id(series, reused_ids.suspect_rows(episode, step))
            series = SeriesRows.join([*pending, replace(series, episode=episode, step=step)])
            if (np.diff(series.episode) < 0).any():
                series = series[np.argsort(series.episode, kind="stable")]
            rows, rest = self._pair(series)
            pending = [rest]
            # An episode starts with its first transition, even if a gap came before that.
            first_steps = np.append(first_steps, np.full(counter.n_episodes - len(first_steps), -1))
            first = np.flatnonzero(np.diff(rows.episode, prepend=-1))
            episodes = rows.episode[first]
            is_new = first_steps[episodes] < 0
            first_steps[episodes[is_new]] = rows.step[first[is_new]]
            yield replace(rows, step=(rows.step - first_steps[rows.episode]).astype(np.int32))
        self._leave_out(NO_SUCCESSOR, sum(map(len, pending)))

    def _require_no_reused_id(self, series: SeriesRows, suspects: np.ndarray) -> None:
        if len(suspects):
            raise DataError(
                f"{self.source}, row {series.row_number[suspects[0]]}: an episode id comes back "
                "after later episodes, and nothing tells whether it goes on or is reused. If runs "
                "were joined that each number their episodes from the start, give each as a file "
                "or frame of its own. If episodes interleave, sort the rows by episode with a "
                "stable sort."
            )

    def _pair(self, series: SeriesRows) -> tuple[Rows, SeriesRows]:
        """Give the transitions, and the rows whose successors may be in a later chunk."""
        is_last = np.append(series.episode[1:] != series.episode[:-1], True)
        has_next = self._without_long_gaps(series, ~is_last & self._next_is_on_time(series))
        series, step, is_first = self._steps(series, has_next)

        # Each step covers the rows from its first to its last, and leads to the row after that.
        first = np.flatnonzero(is_first)
        last = np.append(first[1:], len(series)) - 1
        is_pending = is_last[last] & ~(series.terminated | series.truncated)[last]
        terminates_without_next = series.terminated[last] & ~series.is_arrival[last]
        is_complete = has_next[last] | terminates_without_next
        sizes = last - first + 1
        self._leave_out(NO_SUCCESSOR, sizes[is_last[last] & ~is_complete & ~is_pending].sum())
        self._leave_out("rows before a gap in time", sizes[~is_last[last] & ~is_complete].sum())
        self._require_values(series, np.repeat(is_complete, sizes), has_next)

        action, is_action_valid = self._actions(series, first, sizes, has_next)
        self._leave_out(
            "steps within which the action changed", (is_complete & ~is_action_valid).sum()
        )
        reward = series.reward
        if reward is not None:
            reward = np.add.reduceat(np.roll(reward, -1) if self.reward_is_next else reward, first)
        after = last + has_next[last]
        rows = Rows(
            episode=series.episode[first],
            step=step[first],
            state={name: column[first] for name, column in series.state.items()},
            action=action,
            reward=reward,
            next_state={name: column[after] for name, column in series.state.items()},
            terminated=terminates_without_next | (series.terminated & series.is_arrival)[after],
            truncated=(series.truncated & ~series.terminated)[after],
            late=np.logical_or.reduceat(series.late, first),
            next_missing=terminates_without_next,
            others={name: column[first] for name, column in series.others.items()},
        )
        return rows[is_complete & is_action_valid], series[np.repeat(is_pending, sizes)]

    def _next_is_on_time(self, series: SeriesRows) -> np.ndarray | np.bool_:
        """Whether the row after each one comes on time."""
        if series.main_clock is None or self.spacing is None:
            return np.True_
        interval = np.diff(series.main_clock, append=np.inf)
        if self.period is None:
            return is_about(interval, self.spacing)
        return (interval >= 0) & (interval <= max(1.5 * self.spacing, self.period / 4))

    def _without_long_gaps(self, series: SeriesRows, has_next: np.ndarray) -> np.ndarray:
        """Clear `has_next` wherever one of the other clocks jumps. Suspected ones come last."""
        for clock in self.clocks[1:] if self.spacing else self.clocks:
            jumps = has_next & clock.jumps(np.diff(series.clocks[clock.column], append=np.nan))
            if clock.kind == "suspected" and jumps.any():
                where = cell_location(
                    self.source, series.row_number[jumps.argmax() + 1], clock.column
                )
                remedy = "sort the rows by it, and split the table at its gaps"
                if clock.spacing:
                    remedy = f"say time='{clock.column}' (--time)"
                raise DataError(
                    f"{where} goes backward or skips far ahead. If it is the clock, {remedy}. "
                    "If not, name the clock, or say time='' (--time '') to use none."
                )
            has_next = has_next & ~jumps
        return has_next

    def _steps(
        self, series: SeriesRows, has_next: np.ndarray
    ) -> tuple[SeriesRows, np.ndarray, np.ndarray]:
        """Give each row's step, and whether it is the first row of that step.

        Resampled steps begin at the rows nearest to whole periods since the last gap.
        """
        if self.period is None or series.main_clock is None or self.spacing is None:
            return series, series.step, np.ones(len(series), bool)
        begins = np.append(True, ~has_next[:-1])
        segment_first_row = np.flatnonzero(begins)[np.cumsum(begins) - 1]
        is_unknown = np.isnan(series.segment_start)
        start_time = np.where(is_unknown, series.main_clock, series.segment_start)
        start_time = start_time[segment_first_row]
        # Just under half a spacing is added, which rounds to the nearest row.
        periods = (series.main_clock - start_time + 0.499 * self.spacing) // self.period
        is_first = begins | (np.diff(periods, prepend=0) > 0)
        is_first |= series.terminated & series.is_arrival  # a termination ends a step early
        series = replace(series, segment_start=start_time, step=series.step[segment_first_row])
        return series, (series.step + periods).astype(np.int32), is_first

    def _actions(
        self, series: SeriesRows, first: np.ndarray, sizes: np.ndarray, has_next: np.ndarray
    ) -> tuple[Columns, np.ndarray]:
        """Give each step's action, and whether it is valid.

        Continuous actions are averaged over time. Labels cannot be averaged, so a step within
        which one changes is not valid.
        """
        actions = {name: column[first] for name, column in series.action.items()}
        is_action_valid = np.ones(len(first), bool)
        if self.period is None or series.main_clock is None:
            return actions, is_action_valid
        durations = np.where(has_next, np.diff(series.main_clock, append=0), self.spacing or 1)
        for name, column in series.action.items():
            change = column.astype(np.float64) - np.repeat(actions[name], sizes)
            if name in self.angles:  # the short way round
                change = (change + np.pi) % (2 * np.pi) - np.pi
            if name in self.continuous or (column % 1).any():
                weighted_change = np.add.reduceat(change * durations, first)
                actions[name] = actions[name] + weighted_change / np.add.reduceat(durations, first)
            else:
                is_action_valid &= ~np.logical_or.reduceat(change != 0, first)
        return actions, is_action_valid

    def _require_values(
        self, series: SeriesRows, is_used: np.ndarray, has_next: np.ndarray
    ) -> None:
        for name, missing in series.missing.items():
            is_next = name == self.reward_column and self.reward_is_next
            needed = np.roll(is_used & has_next, 1) if is_next else is_used
            rows = np.flatnonzero(missing & needed)
            if len(rows):
                error = missing_value(cell_location(self.source, series.row_number[rows[0]], name))
                if name == self.reward_column and not is_next and series.step[rows[0]] == 0:
                    hint = "If rewards follow their actions by a row, say reward_row='next'."
                    raise DataError(f"{error} {hint}")
                raise error

    def _leave_out(self, cause: str, count: int) -> None:
        if count:
            self.left_out[cause] += int(count)
