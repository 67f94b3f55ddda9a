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
