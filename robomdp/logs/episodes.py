"""Numbering episodes and their steps in a stream of rows, where episodes may interleave."""

import numpy as np


class EpisodeCounter:
    """Numbers episodes from 0 in order of appearance, whatever ids the source gave them."""

    def __init__(self) -> None:
        self.n_episodes = 0
        self.close_episodes()

    def close_episodes(self) -> None:
        """End every open episode, so that the same id in the next file starts a new one."""
        # A column for each open episode, sorted by id. The rows are: id, number, next step.
        self._open = np.zeros((3, 0), np.int64)

    def number(self, ids: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's episode number and step.

        `ends` marks the rows that end an episode. After one, the same id starts a new episode.
        The work is done on runs (consecutive rows of one episode), of which there are usually few.
        """
        breaks = (ids[1:] != ids[:-1]) | ends[:-1]
        first_rows = np.concatenate([[0], np.flatnonzero(breaks) + 1])
        lengths = np.diff(first_rows, append=len(ids))
        last_rows = first_rows + lengths - 1
        numbers, first_steps = self._number_runs(ids[first_rows], lengths, ends[last_rows])
        steps = np.repeat((first_steps - first_rows).astype(np.int32), lengths)
        steps += np.arange(len(ids), dtype=np.int32)
        return np.repeat(numbers.astype(np.int32), lengths), steps

    def _number_runs(self, ids: np.ndarray, lengths: np.ndarray, ended: np.ndarray) -> np.ndarray:
        """Give each run's episode number and first step, as `[2, run]`."""
        # Sorted by id, the runs of each episode stand together.
        order = np.argsort(ids, kind="stable")
        ids = ids[order]
        lengths = lengths[order]
        ended = ended[order]
        is_new_id = np.concatenate([[True], ids[1:] != ids[:-1]])
        is_first_run = is_new_id | np.concatenate([[False], ended[:-1]])
        first_runs = np.flatnonzero(is_first_run)
        episode_of_run = np.cumsum(is_first_run) - 1

        # An episode that an earlier call left open goes on. The others get new numbers.
        open_ids = self._open[0]
        slots = np.searchsorted(open_ids, ids[first_runs])
        is_resumed = is_new_id[first_runs] & (slots < len(open_ids))
        is_resumed[is_resumed] = open_ids[slots[is_resumed]] == ids[first_runs[is_resumed]]
        numbers = np.zeros(len(first_runs), np.int64)
        steps = np.zeros(len(first_runs), np.int64)
        _, numbers[is_resumed], steps[is_resumed] = self._open[:, slots[is_resumed]]
        new = np.flatnonzero(~is_resumed)
        new_by_appearance = new[np.argsort(order[first_runs[new]])]
        numbers[new_by_appearance] = self.n_episodes + np.arange(len(new))
        self.n_episodes += len(new)

        rows_before = np.cumsum(lengths) - lengths
        numbers = numbers[episode_of_run]
        steps = (steps - rows_before[first_runs])[episode_of_run] + rows_before

        stays_open = np.append(is_new_id[1:], True) & ~ended
        updated = np.stack([ids.astype(np.int64), numbers, steps + lengths])[:, stays_open]
        unchanged = np.delete(self._open, slots[is_resumed], axis=1)
        positions = np.searchsorted(unchanged[0], updated[0])
        self._open = np.insert(unchanged, positions, updated, axis=1)

        in_given_order = np.empty((2, len(ids)), np.int64)
        in_given_order[:, order] = numbers, steps
        return in_given_order


class ReusedIdDetector:
    """Tells interleaved episodes from a later run that uses the same episode ids again.

    Interleaved episodes take turns. So an id is suspect if, since its last row, another episode
    has started and reached its second row.
    """

    def __init__(self, first_episode: int) -> None:
        self._first_episode = first_episode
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
        runs = episode[last_rows] - self._first_episode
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
        next_run = next_of_same_id(runs)
        comes_back = next_run > np.arange(len(runs))
        newest_at_previous_run[next_run[comes_back]] = newest[comes_back]
        self._newest_at_last_row[runs[~comes_back]] = newest[~comes_back]
        return first_rows[newest_past_first_row > newest_at_previous_run]


def next_of_same_id(ids: np.ndarray) -> np.ndarray:
    """The index of the next row that has each row's id, or its own if there is none."""
    after = np.arange(len(ids))
    if (ids[1:] >= ids[:-1]).all():
        after[:-1] += ids[1:] == ids[:-1]
    else:
        order = np.argsort(ids, kind="stable")
        is_same = ids[order[1:]] == ids[order[:-1]]
        after[order[:-1][is_same]] = order[1:][is_same]
    return after
