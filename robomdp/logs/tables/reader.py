"""From one table's chunks to transitions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.logs.dataset import Columns, Rows, batch_rows
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.header import same_period
from robomdp.logs.importers.chunk import Chunk, Values
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import ChunkReader, Table
from robomdp.logs.tables.clocks import Clock
from robomdp.logs.tables.counts import read_counts, repeated
from robomdp.logs.tables.roles import Roles
from robomdp.logs.tables.series import NO_SUCCESSOR, Readings, Series
from robomdp.logs.threads import threaded_map

_FLAGS = ("terminated", "truncated", "done", "late")


class Vocabulary:
    """Swaps each chunk's own numbering of its texts for one that all chunks share."""

    def __init__(self, texts: list[str] | None = None) -> None:
        self._texts = [] if texts is None else texts  # grows in place
        self._codes = {text: code for code, text in enumerate(self._texts)}

    def codes(self, values: Values) -> np.ndarray:
        array, missing, texts = values
        if texts is None:
            return array
        shared = np.zeros(len(texts), np.int32)
        uses = np.bincount(array if missing is None else array[~missing])
        for place in np.flatnonzero(uses).tolist():
            if (text := texts[place]) not in self._codes:
                self._codes[text] = len(self._texts)
                self._texts.append(text)
            shared[place] = self._codes[text]
        return shared[array]


@dataclass(frozen=True)
class Pass:
    """What all tables share while they are read once."""

    layout: Layout
    binned: Collection[str]  # columns that must hold numbers
    angles: Collection[str]
    labels: Mapping[str, Vocabulary]  # columns of the state and action that hold text
    spare: Collection[str]  # columns outside the state that are wanted too
    left_out: Counter[str]
    episodes: EpisodeCounter = field(default_factory=EpisodeCounter)
    spare_labels: Mapping[str, Vocabulary] = field(default_factory=lambda: defaultdict(Vocabulary))


@dataclass(frozen=True)
class _Decoded:
    """A chunk's columns, by their names in the model or by role."""

    chunk: Chunk
    state: Mapping[str, Values]
    action: Mapping[str, Values]
    next_state: Mapping[str, Values]
    single: Mapping[str, Values]
    others: Mapping[str, Values]
    clocks: Columns


class TableReader:
    def __init__(self, table: Table, roles: Roles, clocks: Sequence[Clock], shared: Pass) -> None:
        self._table, self._roles, self._shared = table, roles, shared
        timed = ("time",) if roles.next_state else ("time", "step")  # these are read as clocks
        self._single = {role: name for role, name in roles.single.items() if role not in timed}
        self._clocks = clocks
        self._spare = {name: table.require(name) for name in shared.spare}
        self._spare_texts = {name for name, own in self._spare.items() if table.holds_text(own)}
        self._episode_ids = Vocabulary()
        period = shared.layout.period
        self._pace = clocks[0] if clocks and clocks[0].kind != "suspected" else None
        self._spacing = self._pace.spacing if self._pace else None
        self._period = None if not period or same_period(period, self._spacing or 0) else period

    def __iter__(self) -> Iterator[Rows]:
        roles, shared = self._roles, self._shared
        groups = (roles.state, roles.action, roles.next_state, self._single, self._spare)
        names = [name for group in groups for name in group.values()]
        names += [name for clock in self._clocks for name in clock.columns]
        names = list(dict.fromkeys(names))
        readers = self._table.chunks(names, batch_rows(len(names)))
        parts = (part for part in threaded_map(self._decode, readers) if len(part.chunk))
        shared.episodes.forget()
        if roles.next_state:
            return self._whole_transitions(parts)
        series = Series(
            source=self._table.source,
            clocks=self._clocks,
            spacing=self._spacing,
            period=self._period,
            continuous=shared.binned,
            angles=shared.angles,
            reward_column=roles.single.get("reward"),
            reward_is_next=shared.layout.reward_row == "next",
            left_out=shared.left_out,
        )
        return series.transitions(map(self._readings, parts), shared.episodes)

    def _decode(self, read: ChunkReader) -> _Decoded:
        """Everything that needs no other chunk, and so can run on any thread."""
        chunk, roles = read(), self._roles
        readers: dict[str, Callable[[str], Values]] = {
            **dict.fromkeys(_FLAGS, chunk.flags),
            "reward": chunk.numbers,
            "episode": chunk.ids,
            "count": partial(read_counts, chunk),
            "step": chunk.whatever,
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
            name: chunk.labels(column) if name in self._spare_texts else chunk.whatever(column)
            for name, column in self._spare.items()
        }
        clocks = {clock.column: self._times(chunk, clock) for clock in self._clocks}
        return _Decoded(chunk, state, action, next_state, single, others, clocks)

    def _times(self, chunk: Chunk, clock: Clock) -> np.ndarray:
        """A series needs every cell of a clock that shows its gaps. Other clocks may have holes."""
        shows_gaps = clock.kind == "time" or (clock is self._pace and clock.spacing)
        is_needed = shows_gaps and not self._roles.next_state
        try:
            times, missing, _ = clock.read(chunk)
        except DataError:
            if is_needed:
                raise
            return chunk.whatever(clock.column).array.astype(np.float64)
        if is_needed and np.isfinite(clock.longest_wait):
            chunk.require_filled(clock.column, missing)
        return times

    def _entry(self, chunk: Chunk, name: str, column: str) -> Values:
        if name in self._shared.labels:
            return chunk.labels(column)
        if name in self._shared.binned:
            return chunk.numbers(column)
        remedy = f"Mend that row or, if it is a label, say labels=['{name}'] (--labels {name})."
        return chunk.numbers(column, remedy)

    def _whole_transitions(self, parts: Iterator[_Decoded]) -> Iterator[Rows]:
        if self._period:
            raise ConfigError(
                f"{self._table.source} holds whole transitions, and only a time series can be "
                "resampled. Give next_state='' to read it as one, or leave out the period."
            )
        if self._shared.layout.reward_row == "next":
            raise ConfigError(
                f"{self._table.source} holds whole transitions, each with its own reward. Leave "
                "out reward_row, or give next_state='' to read it as a time series."
            )
        has_steps = False
        runs = _Runs(self._pace) if self._pace and "episode" not in self._single else None
        for number, part in enumerate(parts):
            for column, missing in self._missing_choices(part).items():
                part.chunk.require_filled(column, missing)
            terminated, truncated, late = _flags(part)
            ends, next_missing = terminated | truncated, np.zeros(len(part.chunk), bool)
            for name, values in part.next_state.items():
                if values.missing is not None:
                    part.chunk.require_filled(self._roles.next_state[name], values.missing & ~ends)
                    next_missing |= values.missing
            ids = runs.number(part.clocks) if runs else self._ids(part)
            episode, step = self._shared.episodes.number(ids, ends)
            if logged := part.single.get("step"):
                # Steps that begin at 0 again and again tell the starts even of shuffled rows.
                has_steps |= number == 0 and bool(np.count_nonzero(logged.array == 0) > 1)
                if has_steps and logged.array.dtype.kind in "iu":
                    step = logged.array.astype(np.int32)
            state, next_state = self._arrays(part.state), self._arrays(part.next_state)
            if is_incomplete := next_missing.any():
                next_state = {n: np.where(next_missing, state[n], next_state[n]) for n in state}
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
            for batch in repeated(rows, counts.array) if counts else [rows]:
                if is_incomplete and (is_cut := batch.next_missing & ~batch.terminated).any():
                    self._shared.left_out[NO_SUCCESSOR] += int(is_cut.sum())
                    batch = batch[~is_cut]
                yield batch

    def _readings(self, part: _Decoded) -> Readings:
        rows = len(part.chunk)
        nowhere = np.zeros(rows, bool)
        missing = {n: nowhere if m is None else m for n, m in self._missing_choices(part).items()}
        signs = [missing[column] for column in self._roles.action.values()] or [*missing.values()]
        terminated, truncated, late = _flags(part)
        return Readings(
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
            is_arrival=np.all(signs or [nowhere], 0) | (self._shared.layout.reward_row == "next"),
            clock=part.clocks[self._pace.column] if self._pace else None,
            clocks=part.clocks,
            origin=np.full(rows, np.nan),
            place=np.asarray(part.chunk.places),
        )

    def _missing_choices(self, part: _Decoded) -> dict[str, np.ndarray | None]:
        """Where the action and the reward are missing, by their columns in the table."""
        missing = {self._roles.action[name]: values.missing for name, values in part.action.items()}
        if reward := part.single.get("reward"):
            missing[self._single["reward"]] = reward.missing
        return missing

    def _ids(self, part: _Decoded) -> np.ndarray:
        if ids := part.single.get("episode"):
            return self._episode_ids.codes(ids)
        return np.zeros(len(part.chunk), np.int8)

    def _arrays(self, group: Mapping[str, Values]) -> Columns:
        labels = self._shared.labels
        return {n: labels[n].codes(v) if n in labels else v.array for n, v in group.items()}

    def _others(self, part: _Decoded) -> Columns:
        return {name: self._shared.spare_labels[name].codes(v) for name, v in part.others.items()}


class _Runs:
    """Numbers the runs of whole transitions between the jumps of their clock."""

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


def _reward(part: _Decoded) -> np.ndarray | None:
    reward = part.single.get("reward")
    return reward.array.astype(np.float64, copy=False) if reward else None


def _flags(part: _Decoded) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Terminated, truncated and late. Beside one of the first two, `done` tells the other."""
    never = Values(np.zeros(len(part.chunk), bool))
    terminated, truncated, done, late = (part.single.get(role, never).array for role in _FLAGS)
    if "done" in part.single:
        if "terminated" not in part.single:
            terminated = done & ~truncated
        truncated = truncated | (done & ~terminated)
    return terminated, truncated, late
