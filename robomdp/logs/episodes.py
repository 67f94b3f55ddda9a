"""Numbering episodes and their steps in a stream of rows, where episodes may interleave."""

import numpy as np


class EpisodeCounter:
    """Numbers episodes from 0 in order of appearance, whatever ids the source gave them."""

    def __init__(self) -> None:
        self.n_episodes = 0
        self.forget()

    def forget(self) -> None:
        """Close every episode, so that an id in the next file stands for a new one."""
        self._open = np.zeros((3, 0), np.int64)  # id (ascending), number, next step

    def number(self, ids: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's episode number and step.

        An id stands for a new episode after a row in `ends`.
        All the work is done on runs of rows, of which there are usually few.
        """
        breaks = (ids[1:] != ids[:-1]) | ends[:-1]
        first = np.concatenate([[0], np.flatnonzero(breaks) + 1])
        length = np.diff(first, append=len(ids))
        number, step = self._number_runs(ids[first], length, ends[first + length - 1])
        steps = np.repeat((step - first).astype(np.int32), length)
        steps += np.arange(len(ids), dtype=np.int32)
        return np.repeat(number.astype(np.int32), length), steps

    def _number_runs(self, ids: np.ndarray, length: np.ndarray, ended: np.ndarray) -> np.ndarray:
        order = np.argsort(ids, kind="stable")
        ids, length, ended = ids[order], length[order], ended[order]
        new_id = np.concatenate([[True], ids[1:] != ids[:-1]])
        is_head = new_id | np.concatenate([[False], ended[:-1]])
        heads, owner = np.flatnonzero(is_head), np.cumsum(is_head) - 1

        place = np.searchsorted(self._open[0], ids[heads])
        resumed = new_id[heads] & (place < self._open.shape[1])
        resumed[resumed] = self._open[0, place[resumed]] == ids[heads[resumed]]
        number, step = np.zeros((2, len(heads)), np.int64)
        number[resumed], step[resumed] = self._open[1:, place[resumed]]
        fresh = np.flatnonzero(~resumed)
        number[fresh[np.argsort(order[heads[fresh]])]] = self.n_episodes + np.arange(len(fresh))
        self.n_episodes += len(fresh)

        before = np.cumsum(length) - length
        number, step = number[owner], (step - before[heads])[owner] + before
        stays_open = np.append(new_id[1:], True) & ~ended
        latest = np.stack([ids.astype(np.int64), number, step + length])[:, stays_open]
        others = np.delete(self._open, place[resumed], axis=1)
        self._open = np.insert(others, np.searchsorted(others[0], latest[0]), latest, axis=1)

        numbered = np.empty((2, len(ids)), np.int64)
        numbered[:, order] = number, step
        return numbered
