"""From the rows of a time series to transitions, resampled if asked."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Columns, Rows, RowWise
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.importers.chunk import missing_value, place_name
from robomdp.logs.tables.clocks import Clock, is_about

NO_SUCCESSOR = "rows without a successor"
MOST_INTERLEAVED = 10_000  # how many rows later a final state is still waited for


@dataclass(frozen=True)
class Readings(RowWise):
    """Rows of a time series. Until they are numbered, `episode` holds the source's ids."""

    state: Columns
    action: Columns
    reward: np.ndarray | None
    terminated: np.ndarray
    truncated: np.ndarray
    late: np.ndarray
    others: Columns
    missing: Columns  # for the action's columns and the reward's, by name in the source
    is_arrival: np.ndarray  # it only shows where the step before led, and how that ended
    clock: np.ndarray | None  # the one that sets the pace
    clocks: Columns  # all of them, by column
    origin: np.ndarray  # where the clock stood when this unbroken stretch began; NaN if unknown
    place: np.ndarray


@dataclass(frozen=True)
class Series:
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

    def transitions(self, parts: Iterable[Readings], counter: EpisodeCounter) -> Iterator[Rows]:
        pending: list[Readings] = []
        first_steps = np.zeros(0, np.int64)  # by episode; -1 until it has a transition
        turns = _Turns()
        for readings, ends in _with_endings(parts, self.clocks):
            episode, step = counter.number(readings.episode, ends)
            if self.spacing is None and len(overdue := turns.overdue(episode, step)):
                raise DataError(
                    f"{self.source}, row {readings.place[overdue[0]]}: an episode id comes back "
                    "after later episodes, and nothing tells whether it goes on or is reused. If "
                    "runs were joined that each count their episodes anew, give each as a file or "
                    "frame of its own. If episodes interleave, sort the rows by episode, stably."
                )
            readings = Readings.join([*pending, replace(readings, episode=episode, step=step)])
            if (np.diff(readings.episode) < 0).any():
                readings = readings[np.argsort(readings.episode, kind="stable")]
            rows, rest = self._pair(readings)
            pending = [rest]
            # An episode starts with its first transition, even if a gap came before that.
            first_steps = np.append(first_steps, np.full(counter.n_episodes - len(first_steps), -1))
            first = np.flatnonzero(np.diff(rows.episode, prepend=-1))
            episodes = rows.episode[first]
            is_new = first_steps[episodes] < 0
            first_steps[episodes[is_new]] = rows.step[first[is_new]]
            yield replace(rows, step=(rows.step - first_steps[rows.episode]).astype(np.int32))
        self._leave_out(NO_SUCCESSOR, sum(map(len, pending)))

    def _pair(self, readings: Readings) -> tuple[Rows, Readings]:
        """Give the transitions, and the rows that later ones of their episodes may yet follow."""
        is_last = np.append(readings.episode[1:] != readings.episode[:-1], True)
        goes_on = self._without_long_gaps(readings, ~is_last & self._is_steady(readings))
        readings, step, is_first = self._steps(readings, goes_on)

        # Each step covers the rows from its first to its last, and leads to the row after that.
        first = np.flatnonzero(is_first)
        last = np.append(first[1:], len(readings)) - 1
        is_open = is_last[last] & ~(readings.terminated | readings.truncated)[last]
        falls_off = readings.terminated[last] & ~readings.is_arrival[last]
        is_whole = goes_on[last] | falls_off
        sizes = last - first + 1
        self._leave_out(NO_SUCCESSOR, sizes[is_last[last] & ~is_whole & ~is_open].sum())
        self._leave_out("rows before a gap in time", sizes[~is_last[last] & ~is_whole].sum())
        self._require_values(readings, np.repeat(is_whole, sizes), goes_on)

        action, is_held = self._actions(readings, first, sizes, goes_on)
        self._leave_out("steps within which the action changed", (is_whole & ~is_held).sum())
        reward = readings.reward
        if reward is not None:
            reward = np.add.reduceat(np.roll(reward, -1) if self.reward_is_next else reward, first)
        after = last + goes_on[last]
        rows = Rows(
            episode=readings.episode[first],
            step=step[first],
            state={name: column[first] for name, column in readings.state.items()},
            action=action,
            reward=reward,
            next_state={name: column[after] for name, column in readings.state.items()},
            terminated=falls_off | (readings.terminated & readings.is_arrival)[after],
            truncated=(readings.truncated & ~readings.terminated)[after],
            late=np.logical_or.reduceat(readings.late, first),
            next_missing=falls_off,
            others={name: column[first] for name, column in readings.others.items()},
        )
        return rows[is_whole & is_held], readings[np.repeat(is_open, sizes)]

    def _is_steady(self, readings: Readings) -> np.ndarray | np.bool_:
        """Whether the row after each one comes on time."""
        if readings.clock is None or self.spacing is None:
            return np.True_
        wait = np.diff(readings.clock, append=np.inf)
        if self.period is None:
            return is_about(wait, self.spacing)
        return (wait >= 0) & (wait <= max(1.5 * self.spacing, self.period / 4))

    def _without_long_gaps(self, readings: Readings, goes_on: np.ndarray) -> np.ndarray:
        """Ask the clocks that do not set the pace. The suspected ones come last."""
        for clock in self.clocks[1:] if self.spacing else self.clocks:
            jumps = goes_on & clock.jumps(np.diff(readings.clocks[clock.column], append=np.nan))
            if clock.kind == "suspected" and jumps.any():
                where = place_name(self.source, readings.place[jumps.argmax() + 1], clock.column)
                remedy = "sort the rows by it, and split the table at its gaps"
                if clock.spacing:
                    remedy = f"say time='{clock.column}' (--time)"
                raise DataError(
                    f"{where} goes backward or skips far ahead. If it is the clock, {remedy}. "
                    "If not, name the clock, or say time='' (--time '') to use none."
                )
            goes_on = goes_on & ~jumps
        return goes_on

    def _steps(
        self, readings: Readings, goes_on: np.ndarray
    ) -> tuple[Readings, np.ndarray, np.ndarray]:
        """Give each row's step, and whether it is the first row of that step.

        Resampled steps begin at the rows nearest to whole periods since the last gap.
        """
        if self.period is None or readings.clock is None or self.spacing is None:
            return readings, readings.step, np.ones(len(readings), bool)
        begins = np.append(True, ~goes_on[:-1])
        head = np.flatnonzero(begins)[np.cumsum(begins) - 1]
        origin = np.where(np.isnan(readings.origin), readings.clock, readings.origin)[head]
        periods = (readings.clock - origin + 0.499 * self.spacing) // self.period
        is_first = begins | (np.diff(periods, prepend=0) > 0)
        is_first |= readings.terminated & readings.is_arrival  # a fall cuts its step short
        readings = replace(readings, origin=origin, step=readings.step[head])
        return readings, (readings.step + periods).astype(np.int32), is_first

    def _actions(
        self, readings: Readings, first: np.ndarray, sizes: np.ndarray, goes_on: np.ndarray
    ) -> tuple[Columns, np.ndarray]:
        """Average continuous actions over time. Labels cannot be averaged, and must hold still."""
        actions = {name: column[first] for name, column in readings.action.items()}
        is_held = np.ones(len(first), bool)
        if self.period is None or readings.clock is None:
            return actions, is_held
        held_for = np.where(goes_on, np.diff(readings.clock, append=0), self.spacing or 1)
        for name, column in readings.action.items():
            change = column.astype(np.float64) - np.repeat(actions[name], sizes)
            if name in self.angles:  # the short way round
                change = (change + np.pi) % (2 * np.pi) - np.pi
            if name in self.continuous or (column % 1).any():
                mean = np.add.reduceat(change * held_for, first) / np.add.reduceat(held_for, first)
                actions[name] = actions[name] + mean
            else:
                is_held &= ~np.logical_or.reduceat(change != 0, first)
        return actions, is_held

    def _require_values(self, readings: Readings, is_used: np.ndarray, goes_on: np.ndarray) -> None:
        for name, missing in readings.missing.items():
            is_next = name == self.reward_column and self.reward_is_next
            needed = np.roll(is_used & goes_on, 1) if is_next else is_used
            if len(rows := np.flatnonzero(missing & needed)):
                error = missing_value(place_name(self.source, readings.place[rows[0]], name))
                if name == self.reward_column and not is_next and readings.step[rows[0]] == 0:
                    hint = "If rewards follow their actions by a row, say reward_row='next'."
                    raise DataError(f"{error} {hint}")
                raise error

    def _leave_out(self, cause: str, count: int) -> None:
        if count:
            self.left_out[cause] += int(count)


class _Turns:
    """Interleaved episodes take turns. One that sits out while another begins and goes on to a
    second row is overdue: it looks just like an id that the next run uses again.
    """

    def __init__(self) -> None:
        self._newest = self._newest_going = -1  # episodes, which are numbered as they appear
        self._newest_at_last_row = np.zeros(0, np.int64)  # by episode

    def overdue(self, episode: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The rows at which an overdue episode comes back. The work is done on runs of rows."""
        last = np.flatnonzero(np.append(episode[1:] != episode[:-1], True))
        runs = episode[last]
        newest = np.maximum.accumulate(np.maximum(runs, self._newest))
        going = np.where(step[last] > 0, runs, -1)
        going = np.maximum.accumulate(np.maximum(going, self._newest_going))
        self._newest, self._newest_going = newest[-1], going[-1]
        unseen = np.full(newest[-1] + 1 - len(self._newest_at_last_row), np.iinfo(np.int64).max)
        table = self._newest_at_last_row = np.append(self._newest_at_last_row, unseen)
        then, after = table[runs], _next_of_same_id(runs)
        comes_back = after > np.arange(len(runs))
        then[after[comes_back]] = newest[comes_back]
        table[runs[~comes_back]] = newest[~comes_back]
        return np.append(0, last[:-1] + 1)[going > then]


def _with_endings(
    parts: Iterable[Readings], clocks: Sequence[Clock]
) -> Iterator[tuple[Readings, np.ndarray]]:
    """Mark the last row of each episode. That takes a look ahead, so some rows are held back."""
    held: list[Readings] = []
    ends = np.zeros(0, bool)
    for part in parts:
        readings = Readings.join([*held, part])
        after = _next_of_same_id(readings.episode)
        # A final state in a row of its own takes over the flags of the step that led to it.
        is_flagged_step = (readings.terminated | readings.truncated) & ~readings.is_arrival
        givers = np.flatnonzero(is_flagged_step & readings.is_arrival[after])
        terminated, truncated = readings.terminated.copy(), readings.truncated.copy()
        for flag in (terminated, truncated):
            flag[after[givers]] |= flag[givers]
            flag[givers] = False
        readings = replace(readings, terminated=terminated, truncated=truncated)
        ends = terminated | truncated
        for clock in clocks:
            if clock.kind != "suspected":  # one that goes back belongs to another run
                times = readings.clocks[clock.column]
                ends |= times[after] < times
        waiting = np.flatnonzero(is_flagged_step)
        waiting = waiting[(after[waiting] == waiting) & (waiting >= len(ends) - MOST_INTERLEAVED)]
        cut = waiting.min(initial=len(ends) - 1)
        if cut:
            yield readings[:cut], ends[:cut]
        held, ends = [readings[cut:]], ends[cut:]
    for readings in held:
        yield readings, np.append(ends[:-1], True)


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
