"""Turning the chunks of one table into transitions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.logs.dataset import Columns, Rows, batch_rows
from robomdp.logs.header import same_period
from robomdp.logs.importers.chunk import Chunk, Values
from robomdp.logs.importers.table import ChunkReader, Table
from robomdp.logs.tables.clocks import Clock
from robomdp.logs.tables.context import ReadContext, Vocabulary
from robomdp.logs.tables.counts import read_counts, repeat_rows
from robomdp.logs.tables.roles import Roles
from robomdp.logs.tables.series import NO_SUCCESSOR, TimeSeries
from robomdp.logs.tables.series_rows import SeriesRows
from robomdp.logs.threads import threaded_map

_FLAGS = ("terminated", "truncated", "done", "late")


@dataclass(frozen=True)
class _ParsedChunk:
    """A chunk's columns, by their names in the model or by role."""

    chunk: Chunk
    state: Mapping[str, Values]
    action: Mapping[str, Values]
    next_state: Mapping[str, Values]
    single: Mapping[str, Values]
    others: Mapping[str, Values]
    clocks: Columns


class TableReader:
    """Iterating gives one table's transitions."""

    def __init__(
        self, table: Table, roles: Roles, clocks: Sequence[Clock], context: ReadContext
    ) -> None:
        self._table = table
        self._roles = roles
        self._context = context
        clock_roles = ("time",) if roles.next_state else ("time", "step")
        self._single = {
            role: name for role, name in roles.single.items() if role not in clock_roles
        }
        self._clocks = clocks
        self._other_columns = {name: table.require(name) for name in context.other_columns}
        self._other_text_columns = {
            name for name, column in self._other_columns.items() if table.holds_text(column)
        }
        self._episode_ids = Vocabulary()
        self._main_clock = clocks[0] if clocks and clocks[0].kind != "suspected" else None
        self._spacing = self._main_clock.spacing if self._main_clock else None
        period = context.layout.period_length
        needs_resampling = period and not same_period(period, self._spacing or 0)
        self._period = period if needs_resampling else None

    def __iter__(self) -> Iterator[Rows]:
        roles = self._roles
        context = self._context
        groups = (roles.state, roles.action, roles.next_state, self._single, self._other_columns)
        names = [name for group in groups for name in group.values()]
        names += [name for clock in self._clocks for name in clock.columns]
        names = list(dict.fromkeys(names))
        readers = self._table.chunks(names, batch_rows(len(names)))
        parts = (part for part in threaded_map(self._parse, readers) if len(part.chunk))
        context.episodes.close_episodes()
        if roles.next_state:
            return self._whole_transitions(parts)
        series = TimeSeries(
            source=self._table.source,
            clocks=self._clocks,
            spacing=self._spacing,
            period=self._period,
            continuous=context.binned,
            angles=context.angles,
            reward_column=roles.single.get("reward"),
            reward_is_next=context.layout.reward_row == "next",
            left_out=context.left_out,
        )
        return series.transitions(map(self._series_rows, parts), context.episodes)

    def _parse(self, read: ChunkReader) -> _ParsedChunk:
        """Read and parse a chunk. This needs no other chunk, so it can run on any thread."""
        chunk = read()
        roles = self._roles
        readers: dict[str, Callable[[str], Values]] = {
            **dict.fromkeys(_FLAGS, chunk.flags),
            "reward": chunk.numbers,
            "episode": chunk.ids,
            "count": partial(read_counts, chunk),
            "step": chunk.numbers_or_nan,
        }
        state, action, next_state = (
            {name: self._entry(chunk, name, column) for name, column in group.items()}
            for group in (roles.state, roles.action, roles.next_state)
        )
        single = {role: readers[role](column) for role, column in self._single.items()}
        for name, values in state.items():
            chunk.require_filled(roles.state[name], values.missing)
        if "episode" in single:
            chunk.require_filled(self._single["episode"], single["episode"].missing)
        others = {
            name: chunk.labels(column)
            if name in self._other_text_columns
            else chunk.numbers_or_nan(column)
            for name, column in self._other_columns.items()
        }
        clocks = {clock.column: self._times(chunk, clock) for clock in self._clocks}
        return _ParsedChunk(chunk, state, action, next_state, single, others, clocks)

    def _times(self, chunk: Chunk, clock: Clock) -> np.ndarray:
        """In a time series, a clock that reveals gaps must have every cell. Others need not."""
        shows_gaps = clock.kind == "time" or (clock is self._main_clock and clock.spacing)
        is_needed = shows_gaps and not self._roles.next_state
        try:
            times, missing, _ = clock.read(chunk)
        except DataError:
            if is_needed:
                raise
            return chunk.numbers_or_nan(clock.column).array.astype(np.float64)
        if is_needed and np.isfinite(clock.longest_interval):
            chunk.require_filled(clock.column, missing)
        return times

    def _entry(self, chunk: Chunk, name: str, column: str) -> Values:
        if name in self._context.labels:
            return chunk.labels(column)
        if name in self._context.binned:
            return chunk.numbers(column)
        remedy = f"Fix that row or, if it is a label, say labels=['{name}'] (--labels {name})."
        return chunk.numbers(column, remedy)

    def _whole_transitions(self, parts: Iterator[_ParsedChunk]) -> Iterator[Rows]:
        if self._period:
            raise ConfigError(
                f"{self._table.source} holds whole transitions, and only a time series can be "
                "resampled. Give next_state='' to read it as one, or leave out the period."
            )
        if self._context.layout.reward_row == "next":
            raise ConfigError(
                f"{self._table.source} holds whole transitions, each with its own reward. Leave "
                "out reward_row, or give next_state='' to read it as a time series."
            )
        has_steps = False
        runs = (
            _RunCounter(self._main_clock)
            if self._main_clock and "episode" not in self._single
            else None
        )
        for number, part in enumerate(parts):
            for column, missing in self._missing_actions_and_rewards(part).items():
                part.chunk.require_filled(column, missing)
            terminated, truncated, late = _flags(part)
            ends = terminated | truncated
            next_missing = np.zeros(len(part.chunk), bool)
            for name, values in part.next_state.items():
                if values.missing is not None:
                    part.chunk.require_filled(self._roles.next_state[name], values.missing & ~ends)
                    next_missing |= values.missing
            ids = runs.number(part.clocks) if runs else self._ids(part)
            episode, step = self._context.episodes.number(ids, ends)
            logged = part.single.get("step")
            if logged:
                # A step column with several zeros shows where episodes start, even if shuffled.
                has_steps |= number == 0 and bool(np.count_nonzero(logged.array == 0) > 1)
                if has_steps and logged.array.dtype.kind in "iu":
                    step = logged.array.astype(np.int32)
            state = self._arrays(part.state)
            next_state = self._arrays(part.next_state)
            is_incomplete = next_missing.any()
            if is_incomplete:
                next_state = {
                    name: np.where(next_missing, state[name], next_state[name]) for name in state
                }
            rows = Rows(
                episode=episode,
                step=step,
                state=state,
                action=self._arrays(part.action),
                reward=_reward(part),
                next_state=next_state,
                terminated=terminated,
                truncated=truncated,
                late=late,
                next_missing=next_missing,
                others=self._others(part),
            )
            counts = part.single.get("count")
            for batch in repeat_rows(rows, counts.array) if counts else [rows]:
                yield self._without_unknown_successors(batch) if is_incomplete else batch

    def _without_unknown_successors(self, rows: Rows) -> Rows:
        """A terminated step needs no next state. A truncated one is of no use without it."""
        is_unusable = rows.next_missing & ~rows.terminated
        if not is_unusable.any():
            return rows
        self._context.left_out[NO_SUCCESSOR] += int(is_unusable.sum())
        return rows[~is_unusable]

    def _series_rows(self, part: _ParsedChunk) -> SeriesRows:
        rows = len(part.chunk)
        no_rows = np.zeros(rows, bool)
        missing = {
            column: no_rows if mask is None else mask
            for column, mask in self._missing_actions_and_rewards(part).items()
        }
        # A row with no action holds only a final state. Without action columns, the reward tells.
        masks = [missing[column] for column in self._roles.action.values()] or [*missing.values()]
        is_arrival = np.all(masks or [no_rows], axis=0)
        is_arrival |= self._context.layout.reward_row == "next"
        terminated, truncated, late = _flags(part)
        return SeriesRows(
            episode=self._ids(part),
            step=np.zeros(rows, np.int32),
            state=self._arrays(part.state),
            action=self._arrays(part.action),
            reward=_reward(part),
            terminated=terminated,
            truncated=truncated,
            late=late,
            others=self._others(part),
            missing=missing,
            is_arrival=is_arrival,
            main_clock=part.clocks[self._main_clock.column] if self._main_clock else None,
            clocks=part.clocks,
            segment_start=np.full(rows, np.nan),
            row_number=np.asarray(part.chunk.row_numbers),
        )

    def _missing_actions_and_rewards(self, part: _ParsedChunk) -> dict[str, np.ndarray | None]:
        """Where the action and the reward are missing, by their columns in the table."""
        missing = {self._roles.action[name]: values.missing for name, values in part.action.items()}
        reward = part.single.get("reward")
        if reward:
            missing[self._single["reward"]] = reward.missing
        return missing

    def _ids(self, part: _ParsedChunk) -> np.ndarray:
        ids = part.single.get("episode")
        if ids:
            return self._episode_ids.codes(ids)
        return np.zeros(len(part.chunk), np.int8)

    def _arrays(self, group: Mapping[str, Values]) -> Columns:
        labels = self._context.labels
        return {
            name: labels[name].codes(values) if name in labels else values.array
            for name, values in group.items()
        }

    def _others(self, part: _ParsedChunk) -> Columns:
        labels = self._context.other_labels
        return {name: labels[name].codes(values) for name, values in part.others.items()}


class _RunCounter:
    """Numbers the runs in a table without episode ids. A jump of the clock starts a new run."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last_time = np.nan
        self._last_run = 0

    def number(self, clocks: Columns) -> np.ndarray:
        times = clocks[self._clock.column]
        jumps = self._clock.jumps(np.diff(times, prepend=self._last_time))
        runs = self._last_run + np.cumsum(jumps)
        self._last_time = times[-1]
        self._last_run = runs[-1]
        return runs


def _reward(part: _ParsedChunk) -> np.ndarray | None:
    reward = part.single.get("reward")
    return reward.array.astype(np.float64, copy=False) if reward else None


def _flags(part: _ParsedChunk) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Terminated, truncated and late. Given one of the first two, `done` implies the other."""
    never = Values(np.zeros(len(part.chunk), bool))
    terminated, truncated, done, late = (part.single.get(role, never).array for role in _FLAGS)
    if "done" in part.single:
        if "terminated" not in part.single:
            terminated = done & ~truncated
        truncated = truncated | (done & ~terminated)
    return terminated, truncated, late
