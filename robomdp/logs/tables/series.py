"""Pairing the rows of a time series into transitions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Rows
from robomdp.logs.episodes import ReusedIdDetector, next_of_same_id
from robomdp.logs.tables.clocks import is_about
from robomdp.logs.tables.reader import NO_SUCCESSOR, NamedTable, ReadContext, TableRows
from robomdp.logs.tables.resampling import resample

MAX_ROWS_TO_FINAL_STATE = 10_000  # how far below an episode's last step its final state may come


class TimeSeries:
    """One table's rows, chunk by chunk: split into episodes, and paired within them."""

    def __init__(self, named: NamedTable, context: ReadContext) -> None:
        self._named = named
        self._context = context
        self._clock = named.main_clock
        self._spacing = self._clock.spacing if self._clock else None
        self._reward_is_next = context.layout.reward_row == "next"
        self._reused_ids = ReusedIdDetector(context.episodes.n_episodes)
        self._first_episode = context.episodes.n_episodes
        self._first_steps = np.zeros(0, np.int32)  # by episode; -1 until it has a transition
        self._pending: list[TableRows] = []  # numbered; their successors may be in a later chunk
        self._held: list[TableRows] = []  # only a later chunk can tell where their episodes end

    def transitions(self, parts: Iterable[TableRows]) -> Iterator[Rows]:
        for part, following in pairwise(chain(parts, [None])):
            assert part is not None
            # Finishing early saves small files a round. It would reorder interleaved episodes,
            # and seeded clusters depend on the order.
            is_final = following is None and (part.episode[1:] >= part.episode[:-1]).all()
            yield from self._advance([part], bool(is_final))
        if any(map(len, self._held)):
            yield from self._advance([], is_final=True)
        self._context.leave_out(NO_SUCCESSOR, sum(map(len, self._pending)))

    def _advance(self, parts: list[TableRows], is_final: bool) -> Iterator[Rows]:
        series = TableRows.join([*self._pending, *self._held, *parts])
        series, held = self._split_episodes(series, sum(map(len, self._pending)), is_final)
        self._held = [held]
        if len(series):
            rows, pending = self._pair(series)
            self._pending = [pending]
            yield self._counted_from_first_transition(rows)

    def _is_arrival(self, series: TableRows) -> np.ndarray:
        """Whether a row's state and flags result from the step before, and not from its action.

        A row with no action holds only a final state. Without action columns, the reward tells.
        """
        columns = list(self._named.roles.action.values()) or list(series.missing)
        if self._reward_is_next or not columns:
            return np.full(len(series), self._reward_is_next)
        return np.logical_and.reduce([series.missing[column] for column in columns])

    def _split_episodes(
        self, series: TableRows, n_numbered: int, is_final: bool
    ) -> tuple[TableRows, TableRows]:
        """Give the rows that could be numbered, in the order of their episodes, and the rest."""
        series = replace(
            series, terminated=series.terminated.copy(), truncated=series.truncated.copy()
        )
        new = series[n_numbered:]  # a view, so setting its flags sets those of `series`
        cut = self._move_flags_to_final_states(new)
        cut = len(new) if is_final else cut
        if not cut:
            return series[:n_numbered], new
        episode, step = self._context.episodes.number(new.episode[:cut], self._ends(new)[:cut])
        if self._spacing is None:
            self._require_no_reused_id(new, episode, step)
        if n_numbered:
            episode = np.concatenate([series.episode[:n_numbered], episode], dtype=np.int32)
            step = np.concatenate([series.step[:n_numbered], step])
        numbered = replace(series[: n_numbered + cut], episode=episode, step=step)
        if (episode[1:] < episode[:-1]).any():
            numbered = numbered[np.argsort(episode, kind="stable")]
        return numbered, new[cut:]

    def _move_flags_to_final_states(self, rows: TableRows) -> int:
        """A final state in a row of its own takes over the flags of the step that led to it.

        Returns the first row whose final state or successor may be in the next chunk.
        """
        is_arrival = self._is_arrival(rows)
        flagged = np.flatnonzero((rows.terminated | rows.truncated) & ~is_arrival)
        if not len(flagged):
            return len(rows) - 1
        after = next_of_same_id(rows.episode)
        before_final = flagged[is_arrival[after[flagged]]]
        for flag in (rows.terminated, rows.truncated):
            flag[after[before_final]] |= flag[before_final]
            flag[before_final] = False
        is_recent = flagged >= len(rows) - MAX_ROWS_TO_FINAL_STATE
        return int(flagged[(after[flagged] == flagged) & is_recent].min(initial=len(rows) - 1))

    def _ends(self, rows: TableRows) -> np.ndarray:
        """The rows that end an episode: by a flag, or because a clock goes back after them."""
        ends = rows.terminated | rows.truncated
        for clock in self._named.clocks:
            times = rows.clocks[clock.column]
            if clock.kind != "suspected" and not (times[1:] >= times[:-1]).all():
                ends |= times.take(next_of_same_id(rows.episode)) < times
        return ends

    def _require_no_reused_id(self, rows: TableRows, episode: np.ndarray, step: np.ndarray) -> None:
        suspects = self._reused_ids.suspect_rows(episode, step)
        if len(suspects):
            raise DataError(
                f"{self._named.table.source}, row {rows.row_number[suspects[0]]}: an episode id "
                "comes back after later episodes, and nothing tells whether it goes on or is "
                "reused. If runs were joined that each number their episodes from the start, give "
                "each as a file or frame of its own. If episodes interleave, sort the rows by "
                "episode with a stable sort."
            )

    def _pair(self, series: TableRows) -> tuple[Rows, TableRows]:
        """Give the transitions, and the rows whose successors may be in a later chunk."""
        is_last = np.append(series.episode[1:] != series.episode[:-1], True)
        has_next = self._without_gaps(series, ~is_last)
        is_arrival = self._is_arrival(series)
        is_final_state = series.terminated & is_arrival
        terminates_without_next = series.terminated & ~is_arrival
        is_complete = has_next | terminates_without_next
        is_pending = is_last & ~(series.terminated | series.truncated)
        reward = series.reward
        if reward is not None and self._reward_is_next:
            reward = np.roll(reward, -1)

        if self._named.period:
            steps = resample(series, has_next, is_final_state, reward, self._named, self._context)
            is_kept = is_complete[steps.last] & steps.is_valid
            n_invalid = is_complete[steps.last].sum() - is_kept.sum()
            self._context.leave_out("steps within which the action changed", n_invalid)
            is_counted = np.zeros(len(series), bool)  # the last rows of the steps that are kept
            is_counted[steps.last[is_kept]] = True
            # Each row shares the fate of its step's last row.
            is_last, is_complete, is_pending = (
                np.repeat(mask[steps.last], steps.last - steps.first + 1)
                for mask in (is_last, is_complete, is_pending)
            )
            series = steps.series
            values = steps.values
            first = _selection(is_kept)
        else:
            is_counted = is_complete
            values = replace(series, reward=reward)
            first = _selection(is_complete)
        lost = np.flatnonzero(~is_complete & ~is_pending)
        self._context.leave_out(NO_SUCCESSOR, is_last[lost].sum())
        self._context.leave_out("rows before a gap in time", (~is_last[lost]).sum())
        self._require_values(series, is_complete, has_next)

        next_missing = terminates_without_next[_selection(is_counted)]
        if next_missing.any():  # such a step's own row stands in for the next
            after: np.ndarray | slice = np.flatnonzero(is_counted) + ~next_missing
        else:
            after = _selection(np.append(False, is_counted[:-1]))
        rows = Rows(
            episode=values.episode[first],
            step=values.step[first],
            state={name: column[first] for name, column in values.state.items()},
            action={name: column[first] for name, column in values.action.items()},
            reward=None if values.reward is None else values.reward[first],
            next_state={name: column[after] for name, column in series.state.items()},
            terminated=next_missing | is_final_state[after],
            truncated=(series.truncated & ~series.terminated)[after],
            late=values.late[first],
            next_missing=next_missing,
            others={name: column[first] for name, column in values.others.items()},
        )
        return rows, series[np.flatnonzero(is_pending)]

    def _without_gaps(self, series: TableRows, has_next: np.ndarray) -> np.ndarray:
        """Clear `has_next` where a clock shows a gap. Suspected clocks come last."""
        period = self._named.period
        for clock in self._named.clocks:
            interval = np.diff(series.clocks[clock.column])
            if clock is not self._clock or not clock.spacing:
                is_gap = clock.jumps(interval)
            elif period:
                is_gap = (interval < 0) | (interval > max(1.5 * clock.spacing, period / 4))
            else:
                is_gap = ~is_about(interval, clock.spacing)
            if clock.kind == "suspected" and (is_gap & has_next[:-1]).any():
                where = self._named.where(series[1:], is_gap & has_next[:-1], clock.column)
                remedy = "sort the rows by it, and split the table at its gaps"
                if clock.spacing:
                    remedy = f"say time='{clock.column}' (--time)"
                raise DataError(
                    f"{where} goes backward or skips far ahead. If it is the clock, {remedy}. "
                    "If not, name the clock, or say time='' (--time '') to use none."
                )
            has_next[:-1] &= ~is_gap
        return has_next

    def _require_values(self, series: TableRows, is_used: np.ndarray, has_next: np.ndarray) -> None:
        for column, missing in series.missing.items():
            is_reward = column == self._named.roles.single.get("reward")
            is_next = is_reward and self._reward_is_next
            is_needed = np.roll(is_used & has_next, 1) if is_next else is_used
            try:
                self._named.require_filled(series, column, is_needed)
            except DataError as error:
                if is_reward and not is_next and series.step[(missing & is_needed).argmax()] == 0:
                    hint = "If rewards follow their actions by a row, say reward_row='next'."
                    raise DataError(f"{error} {hint}") from None
                raise

    def _counted_from_first_transition(self, rows: Rows) -> Rows:
        """An episode starts with its first transition, even if a gap came before that."""
        n_new = self._context.episodes.n_episodes - self._first_episode - len(self._first_steps)
        self._first_steps = np.append(self._first_steps, np.full(n_new, -1, np.int32))
        if not len(rows):
            return rows
        first = np.flatnonzero(np.append(True, rows.episode[1:] != rows.episode[:-1]))
        episodes = rows.episode[first] - self._first_episode
        is_new = self._first_steps[episodes] < 0
        self._first_steps[episodes[is_new]] = rows.step[first[is_new]]
        offsets = self._first_steps[episodes]
        if not offsets.any():
            return rows
        return replace(rows, step=rows.step - np.repeat(offsets, np.diff(first, append=len(rows))))


def _selection(mask: np.ndarray) -> np.ndarray | slice:
    """A mask without a hole becomes a slice, which selects its rows without copying."""
    start = int(mask.argmax())
    stop = start + np.count_nonzero(mask)
    return slice(start, stop) if mask[start:stop].all() else mask
