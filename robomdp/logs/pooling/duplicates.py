"""Reading logs so that each episode counts once.

Two episodes are one if they share an id, or a simulator's seed and all the actions of the shorter.
The longer one is kept. Equal content proves nothing, since independent episodes may be identical.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from robomdp.errors import MismatchError
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.pooling.episode_index import (
    CHECKPOINT_STEPS,
    EPISODE,
    EpisodeIndex,
    index_episodes,
    mixed,
)
from robomdp.logs.reader import Log
from robomdp.logs.transitions import Transitions, rebatch

_COPIES = "episodes that were counted already"
_REPEATS = "episodes that repeat another's seed and actions"
SEED_IGNORED = (
    "The same seed and actions led to different outcomes, so the seed does not fix an episode of "
    "this environment. Episodes were told apart by their ids alone."
)


class DistinctEpisodes:
    """The episodes of some logs, less the duplicates, and less those that a model holds.

    Arrays have an entry for each of the model's episodes, and then for each of every log's.
    """

    def __init__(self, logs: Sequence[Log], in_model: np.ndarray | None = None) -> None:
        in_model = np.zeros(0, EPISODE) if in_model is None else in_model
        _require_none_discarded(logs, in_model)
        indexes = [in_model, *map(index_episodes, logs)]
        self._logs, self._all = logs, np.concatenate(indexes)
        self._offsets = np.cumsum([len(index) for index in indexes])
        self._places = np.arange(len(self._all))
        self._is_new = self._places >= len(in_model)
        self._kept = self._places.copy()  # the episode that stands for each
        self.notes: tuple[str, ...] = ()

        ids = mixed(self._all["id"]) + self._all["start"].astype(np.uint64)
        self._merge(self._places, self._longest(self._places, ids, ids))
        n_by_id = self._count_duplicates()
        self.covers_model = bool(self._is_in_logs()[~self._is_new].all())
        self._merge_repeats()
        self.left_out = +Counter({_COPIES: n_by_id, _REPEATS: self._count_duplicates() - n_by_id})
        self.episodes = self._all[self._kept == self._places]  # all that the new model holds

    def batches(self, place: int, size: int) -> Iterator[tuple[Transitions, np.ndarray | None]]:
        """One log's rows, and which of them the model holds, where an episode has grown since."""
        own = slice(*self._offsets[place : place + 2])
        is_kept, steps_in_model = self._kept[own] == self._places[own], self._steps_in_model[own]
        is_whole = is_kept.all() and not steps_in_model.any()
        counter = EpisodeCounter()
        for batch in rebatch(self._logs[place], size):
            if is_whole:
                yield batch, None
                continue
            number, _ = counter.number(batch.episode, batch.terminated | batch.truncated)
            if (wanted := is_kept[number]).any():
                yield batch[wanted], (batch.step < steps_in_model[number])[wanted]

    def _merge(self, duplicates: np.ndarray, kept: np.ndarray) -> None:
        self._kept[duplicates] = kept
        while (self._kept[self._kept] != self._kept).any():
            self._kept = self._kept[self._kept]
        self._steps_in_model = np.zeros(len(self._all), np.int32)
        old = ~self._is_new
        np.maximum.at(self._steps_in_model, self._kept[old], self._all["stop"][old])

    def _count_duplicates(self) -> int:
        return int((self._is_new & (self._kept != self._places)).sum())

    def _is_in_logs(self) -> np.ndarray:
        return np.isin(self._kept, self._kept[self._is_new])

    def _longest(self, places: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return _Lookup(places, keys, self._all["stop"][places]).find(wanted)

    def _merge_repeats(self) -> None:
        seed, outcomes = self._all["seed"], self._all["outcomes"]
        seeded = np.flatnonzero((self._kept == self._places) & (seed != 0))
        _, group, sizes = np.unique(seed[seeded], return_inverse=True, return_counts=True)
        if not len(shared := seeded[sizes[group] > 1]):
            return
        keys = seed[shared] + self._all["actions"][shared]
        ends = _Lookup(shared, keys, self._all["stop"][shared])
        equal = ends.find(keys)
        longer = self._find_longer(shared, ends)
        if longer is None or (outcomes[equal] != outcomes[shared]).any():
            self.notes = (SEED_IGNORED,)
            seed[outcomes != 0] = 0  # those of Gymnasium environments
            return
        self._merge(shared, equal)
        only_in_model = shared[~self._is_in_logs()[shared]]
        shorter = np.flatnonzero(longer >= 0)
        self._merge(shorter, longer[shorter])
        self._merge_into_model(shared, only_in_model)

    def _find_longer(self, shared: np.ndarray, ends: "_Lookup") -> np.ndarray | None:
        """For each episode, a longer one that begins as it does, or -1.

        None if the same seed and actions have led to different outcomes.
        """
        seed, stop = self._all["seed"], self._all["stop"]
        longest = self._longest(shared, seed[shared], seed[shared])
        uneven_seeds = seed[shared[stop[shared] < stop[longest]]]
        is_wanted = np.isin(seed, uneven_seeds)
        longer = np.full(len(self._all), -1)
        for log, first, end in zip(self._logs, self._offsets, self._offsets[1:], strict=False):
            for prefixes in EpisodeIndex(log) if is_wanted[first:end].any() else ():
                episode = self._kept[first + prefixes.number]
                found = ends.find(seed[episode] + prefixes.actions)
                rows = np.flatnonzero((found >= 0) & (prefixes.steps < stop[episode]))
                if (self._all["outcomes"][found[rows]] != prefixes.outcomes[rows]).any():
                    return None
                longer[found[rows]] = episode[rows]
        return longer

    def _merge_into_model(self, shared: np.ndarray, old: np.ndarray) -> None:
        """Find new episodes that were cut short, and begin as a longer, `old` one does.

        That one's log is not at hand, so the two can be compared only at a checkpoint. One that
        agrees so far and ends between two checkpoints may or may not be a repeat, and is refused.
        """
        episodes, shared = self._all, shared[self._kept[shared] == shared]
        is_fresh = self._steps_in_model[shared] == 0
        new = shared[is_fresh & ~episodes["terminated"][shared]]
        last = np.searchsorted(CHECKPOINT_STEPS, episodes["stop"][new], "right") - 1
        for checkpoint in np.unique(last):
            keys = episodes["seed"] + episodes["checkpoints"][:, checkpoint]
            short = new[last == checkpoint]
            found = self._longest(old, keys[old], keys[short])
            fits = (found >= 0) & (episodes["stop"][found] > episodes["stop"][short])
            steps = CHECKPOINT_STEPS[checkpoint]
            if len(unsure := short[fits & (episodes["stop"][short] > steps)]):
                log = self._logs[np.searchsorted(self._offsets, unsure[0], "right") - 1]
                raise MismatchError(
                    f"An episode in {log.path} has the seed and the first {steps} actions of a "
                    "longer one in the model, which cannot tell whether the rest repeats too. Give "
                    "the model's own logs as well, and each episode will count once."
                )
            self._merge(short[fits], found[fits])


class _Lookup:
    """Finds episodes by a hash. Of several it gives the longest, and among equals the first."""

    def __init__(self, places: np.ndarray, keys: np.ndarray, lengths: np.ndarray) -> None:
        order = np.lexsort((places, -lengths, keys))
        self._keys = np.append(keys[order], np.zeros(1, np.uint64))
        self._places = np.append(places[order], -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """-1 for a key that no episode has."""
        found = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[found] == keys, self._places[found], -1)


def _require_none_discarded(logs: Sequence[Log], in_model: np.ndarray) -> None:
    discarded = list({episode for log in logs for episode in log.discarded})
    if len(struck := in_model["id"][np.isin(in_model["id"], discarded)]):
        raise MismatchError(
            f"The model holds episode {struck[0]}, which has since been discarded from its log. "
            "An update cannot take steps out, so estimate anew."
        )
