"""Reading logs so that each episode counts once.

An episode is a *copy* of another if they have the same id. It is a *repeat* if they have the same
simulator and seed, and the longer one begins with all the actions of the shorter. Of each such
group, the longest is kept. Equal content alone proves nothing, since independent episodes may
be identical.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from robomdp.errors import MismatchError
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.pooling.episode_index import (
    CHECKPOINT_STEPS,
    EPISODE,
    EpisodeIndex,
    index_episodes,
    splitmix64,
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
    """The episodes of some logs, without duplicates and without those that a model already holds.

    The arrays have an entry for each of the model's episodes, and then for each of every log's.
    Below, an episode is named by its index into them.
    """

    def __init__(
        self, logs: Sequence[Log], in_model: np.ndarray | None = None, keep_repeats: bool = False
    ) -> None:
        """`in_model` holds the `EPISODE` records of a model that is being updated."""
        if in_model is None:
            in_model = np.zeros(0, EPISODE)
        _require_none_discarded(logs, in_model)
        indexes = [in_model, *map(index_episodes, logs)]
        self._logs = logs
        self._records = np.concatenate(indexes)
        self._log_starts = np.cumsum([len(index) for index in indexes])  # and the end of the last
        self._indices = np.arange(len(self._records))
        self._is_new = self._indices >= len(in_model)
        self._representative = self._indices.copy()  # the episode that is kept in place of each
        self.notes: tuple[str, ...] = ()

        ids = splitmix64(self._records["id"]) + self._records["start"].astype(np.uint64)
        self._merge(self._indices, self._longest(self._indices, ids, ids))
        self._merge_later_parts()
        n_copies = self._count_duplicates()
        # Whether the logs hold every episode of the model.
        self.covers_model = bool(self._is_in_logs()[~self._is_new].all())
        if not keep_repeats:
            self._merge_repeats()
        n_repeats = self._count_duplicates() - n_copies
        self.left_out = +Counter({_COPIES: n_copies, _REPEATS: n_repeats})  # + drops zero counts
        self.episodes = self._records[self._is_kept()]  # all that the new model holds

    def batches(
        self, log_number: int, size: int, channels: Collection[str] | None = None
    ) -> Iterator[tuple[Transitions, np.ndarray | None]]:
        """One log's distinct episodes, in batches of up to `size` rows.

        Each batch comes with a mask of the rows that the model already holds, or with None. It
        holds some where an episode has grown since. Only the named `channels` are kept, or all.
        """
        of_log = slice(self._log_starts[log_number], self._log_starts[log_number + 1])
        is_kept = self._representative[of_log] == self._indices[of_log]
        steps_in_model = self._steps_in_model[of_log]
        keeps_every_row = is_kept.all() and not steps_in_model.any()
        counter = EpisodeCounter()
        stored = (_with_channels(batch, channels) for batch in self._logs[log_number])
        for batch in rebatch(stored, size):
            if keeps_every_row:
                yield batch, None
                continue
            episode, _ = counter.number(batch.episode, batch.terminated | batch.truncated)
            is_wanted = is_kept[episode]
            if is_wanted.any():
                is_in_model = batch.step < steps_in_model[episode]
                yield batch[is_wanted], is_in_model[is_wanted]

    def _merge(self, duplicates: np.ndarray, kept: np.ndarray) -> None:
        """Let each episode of `kept` stand for the corresponding one of `duplicates`."""
        representative = self._representative
        representative[duplicates] = kept
        while (representative[representative] != representative).any():  # follow chains to the end
            representative = representative[representative]
        self._representative = representative
        self._steps_in_model = np.zeros(len(self._records), np.int32)
        is_old = ~self._is_new
        np.maximum.at(self._steps_in_model, representative[is_old], self._records["stop"][is_old])

    def _is_kept(self) -> np.ndarray:
        return self._representative == self._indices

    def _count_duplicates(self) -> int:
        return int((self._is_new & ~self._is_kept()).sum())

    def _is_in_logs(self) -> np.ndarray:
        """Which episodes are in the logs, themselves or as a duplicate."""
        return np.isin(self._representative, self._representative[self._is_new])

    def _longest(self, episodes: np.ndarray, keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For each `wanted` key, the longest of the `episodes` that has it among `keys`, or -1."""
        return _EpisodeLookup(episodes, keys, self._records["stop"][episodes]).find(wanted)

    def _merge_later_parts(self) -> None:
        """The rest of an episode that was split over files is a copy of a whole that covers it."""
        records = self._records
        parts = np.flatnonzero(self._is_kept() & self._is_new & (records["start"] > 0))
        if not len(parts):
            return
        ids = splitmix64(records["id"])
        beginnings = np.flatnonzero(records["start"] == 0)
        wholes = self._longest(beginnings, ids[beginnings], ids[parts])
        is_covered = (wholes >= 0) & (records["stop"][wholes] >= records["stop"][parts])
        self._merge(parts[is_covered], wholes[is_covered])

    def _merge_repeats(self) -> None:
        seed = self._records["seed"]
        outcomes = self._records["outcomes"]
        seeded = np.flatnonzero(self._is_kept() & (seed != 0))
        _, group, group_sizes = np.unique(seed[seeded], return_inverse=True, return_counts=True)
        candidates = seeded[group_sizes[group] > 1]  # those that share their seed with another
        if not len(candidates):
            return
        keys = seed[candidates] + self._records["actions"][candidates]
        by_actions = _EpisodeLookup(candidates, keys, self._records["stop"][candidates])
        equal = by_actions.find(keys)
        longer = self._find_longer(candidates, by_actions)
        if longer is None or (outcomes[equal] != outcomes[candidates]).any():
            self.notes = (SEED_IGNORED,)
            seed[outcomes != 0] = 0  # only Gymnasium environments have an outcome hash
            return
        self._merge(candidates, equal)
        only_in_model = candidates[~self._is_in_logs()[candidates]]
        shorter = np.flatnonzero(longer >= 0)
        self._merge(shorter, longer[shorter])
        self._merge_into_model(candidates, only_in_model)

    def _find_longer(
        self, candidates: np.ndarray, by_actions: "_EpisodeLookup"
    ) -> np.ndarray | None:
        """For each episode, a longer one that begins with the same seed and actions, or -1.

        None if the same seed and actions have led to different outcomes.
        """
        seed = self._records["seed"]
        stop = self._records["stop"]
        longest = self._longest(candidates, seed[candidates], seed[candidates])
        seeds_of_unequal_lengths = seed[candidates[stop[candidates] < stop[longest]]]
        is_wanted = np.isin(seed, seeds_of_unequal_lengths)
        longer = np.full(len(self._records), -1)
        for log, first, end in zip(
            self._logs, self._log_starts, self._log_starts[1:], strict=False
        ):
            if not is_wanted[first:end].any():
                continue
            for prefixes in EpisodeIndex(log):
                episode = self._representative[first + prefixes.episode]
                found = by_actions.find(seed[episode] + prefixes.actions)
                rows = np.flatnonzero((found >= 0) & (prefixes.steps < stop[episode]))
                if (self._records["outcomes"][found[rows]] != prefixes.outcomes[rows]).any():
                    return None
                longer[found[rows]] = episode[rows]
        return longer

    def _merge_into_model(self, candidates: np.ndarray, old: np.ndarray) -> None:
        """Find new episodes that were cut short, and begin as a longer, `old` one does.

        The old one's log is not available, so the two can be compared only at a checkpoint. An
        episode that agrees at its last checkpoint and then goes on may or may not be a repeat,
        and is refused.
        """
        records = self._records
        stop = records["stop"]
        candidates = candidates[self._is_kept()[candidates]]
        is_uncounted = self._steps_in_model[candidates] == 0
        new = candidates[is_uncounted & ~records["terminated"][candidates]]
        last_checkpoint = np.searchsorted(CHECKPOINT_STEPS, stop[new], "right") - 1
        for checkpoint in np.unique(last_checkpoint):
            keys = records["seed"] + records["checkpoints"][:, checkpoint]
            short = new[last_checkpoint == checkpoint]
            found = self._longest(old, keys[old], keys[short])
            agrees = (found >= 0) & (stop[found] > stop[short])
            steps = CHECKPOINT_STEPS[checkpoint]
            undecided = short[agrees & (stop[short] > steps)]
            if len(undecided):
                log = self._logs[np.searchsorted(self._log_starts, undecided[0], "right") - 1]
                raise MismatchError(
                    f"An episode in {log.path} has the seed and the first {steps} actions of a "
                    "longer one in the model, which cannot tell whether the rest repeats too. Give "
                    "the model's own logs as well, and each episode will count once."
                )
            self._merge(short[agrees], found[agrees])


class _EpisodeLookup:
    """Finds episodes by a hash. Of several it gives the longest, and among equals the first."""

    def __init__(self, episodes: np.ndarray, keys: np.ndarray, lengths: np.ndarray) -> None:
        order = np.lexsort((episodes, -lengths, keys))
        # The extra entry is found for a key that is greater than all the others.
        self._keys = np.append(keys[order], np.zeros(1, np.uint64))
        self._episodes = np.append(episodes[order], -1)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """-1 for a key that no episode has."""
        found = np.searchsorted(self._keys[:-1], keys)
        return np.where(self._keys[found] == keys, self._episodes[found], -1)


def _with_channels(batch: Transitions, names: Collection[str] | None) -> Transitions:
    """Drop the channels that are not among `names`. None keeps them all."""
    if names is None:
        return batch
    dropped_bytes = sum(array.nbytes for name, array in batch.channels.items() if name not in names)
    kept = {name: array for name, array in batch.channels.items() if name in names}
    batch = replace(batch, channels=kept)
    if dropped_bytes <= batch.state.nbytes:
        return batch
    # A stored batch's columns share one buffer, which is freed only if the rest are copied out.
    return Transitions.from_columns({name: array.copy() for name, array in batch.columns().items()})


def _require_none_discarded(logs: Sequence[Log], in_model: np.ndarray) -> None:
    discarded = list({episode for log in logs for episode in log.discarded})
    discarded_in_model = in_model["id"][np.isin(in_model["id"], discarded)]
    if len(discarded_in_model):
        raise MismatchError(
            f"The model holds episode {discarded_in_model[0]}, which has since been discarded from "
            "its log. An update cannot take steps out, so estimate a new model."
        )
