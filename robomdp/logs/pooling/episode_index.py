"""A record of hashes for each episode of a log, by which its duplicates are recognized.

Models store these records, so the hashes must never change.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from robomdp.logs.dataset import batch_rows
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.header import Header
from robomdp.logs.identity import HARDWARE, START_KEYS, VIRTUAL
from robomdp.logs.reader import Log
from robomdp.logs.transitions import UNKNOWN_SEED

CHECKPOINT_STEPS = 2 ** np.arange(12)
EPISODE = np.dtype(
    [
        ("id", "<i8"),
        ("start", "<i4"),  # its first step: 0, unless it began in another file
        ("stop", "<i4"),  # one more than its last step
        ("terminated", "?"),
        ("seed", "<u8"),  # a hash of the simulator and its seed, or 0 if no seed fixes the episode
        ("actions", "<u8"),  # a hash of all its actions
        # A hash of its states and rewards, for a Gymnasium environment, which may ignore its seed.
        ("outcomes", "<u8"),
        # The sum of those two hashes after each number of steps in CHECKPOINT_STEPS.
        ("checkpoints", "<u4", len(CHECKPOINT_STEPS)),
    ]
)
_COLUMNS = ("episode", "step", "seed", "action", "terminated", "truncated")
_OUTCOME_COLUMNS = ("state", "next_state", "reward")


@dataclass(frozen=True)
class PrefixHashes:
    """Rows of a log, each with the hashes of its episode up to and including that row."""

    episode: np.ndarray  # numbered in order of appearance in the file
    steps: np.ndarray  # how many the episode has had so far
    actions: np.ndarray
    outcomes: np.ndarray


class EpisodeIndex:
    """Iterating reads the log. After that, `episodes` has an `EPISODE` record for each episode."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._is_gymnasium = "environment" in log.header.meaning.details

    def __iter__(self) -> Iterator[PrefixHashes]:
        counter = EpisodeCounter()
        self.episodes = np.zeros(0, EPISODE)
        names = _COLUMNS + _OUTCOME_COLUMNS if self._is_gymnasium else _COLUMNS
        size = batch_rows(4 * len(self._log.header.meaning.state_names))
        for rows in self._log.unverified_columns(names, size):
            ends = rows["terminated"] | rows["truncated"]
            episode, rows_so_far = counter.number(rows["episode"], ends)
            if counter.n_episodes > len(self.episodes):
                more_room = np.zeros(counter.n_episodes, EPISODE)
                self.episodes = np.concatenate([self.episodes, more_room])
            self._start_records(rows, episode, np.flatnonzero(rows_so_far == 0))
            yield self._extend_records(rows, episode)
        self.episodes = self.episodes[: counter.n_episodes]
        if self._is_gymnasium:
            _derive_missing_seeds(self.episodes)

    def _start_records(
        self, rows: Mapping[str, np.ndarray], episode: np.ndarray, first_rows: np.ndarray
    ) -> None:
        new = episode[first_rows]
        seed = rows["seed"][first_rows]
        step = rows["step"][first_rows]
        self.episodes["id"][new] = rows["episode"][first_rows]
        self.episodes["start"][new] = step
        simulator = _simulator_hash(self._log.header, self._is_gymnasium)
        if simulator:
            is_seeded = (seed != UNKNOWN_SEED) & (step == 0)
            self.episodes["seed"][new] = (splitmix64(seed) + simulator) * is_seeded

    def _extend_records(self, rows: Mapping[str, np.ndarray], episode: np.ndarray) -> PrefixHashes:
        order = np.argsort(episode, kind="stable")
        episode = episode[order]
        steps = rows["step"][order] + 1
        last_rows = np.flatnonzero(np.diff(episode, append=-1))
        episodes = episode[last_rows]
        lengths = np.diff(last_rows, prepend=-1)

        def running_hash(field: str, row_hashes: np.ndarray) -> np.ndarray:
            """Sum the hashes within each episode, going on from the sum in its record."""
            sums = np.cumsum(splitmix64(row_hashes[order] + splitmix64(steps)))
            of_earlier_episodes = np.concatenate([np.zeros(1, np.uint64), sums[last_rows[:-1]]])
            sums += np.repeat(self.episodes[field][episodes] - of_earlier_episodes, lengths)
            self.episodes[field][episodes] = sums[last_rows]
            return sums

        actions = running_hash("actions", _row_hashes([rows["action"]]))
        outcomes = np.zeros_like(actions)
        if self._is_gymnasium:
            columns = [rows[name] for name in (*_OUTCOME_COLUMNS, "terminated")]
            outcomes = running_hash("outcomes", _row_hashes(columns))
        self.episodes["stop"][episodes] = steps[last_rows]
        self.episodes["terminated"][episodes] = rows["terminated"][order[last_rows]]
        at_checkpoint = np.flatnonzero(np.isin(steps, CHECKPOINT_STEPS))
        checkpoint = np.searchsorted(CHECKPOINT_STEPS, steps[at_checkpoint])
        both = actions[at_checkpoint] + outcomes[at_checkpoint]
        self.episodes["checkpoints"][episode[at_checkpoint], checkpoint] = both
        return PrefixHashes(episode, steps, actions, outcomes)


def index_episodes(log: Log) -> np.ndarray:
    """An `EPISODE` record for each episode of the log, in order of appearance."""
    index = EpisodeIndex(log)
    for _ in index:
        pass
    return index.episodes


def splitmix64(numbers: np.ndarray) -> np.ndarray:
    """A one-to-one hash of 64-bit integers."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def _row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    with np.errstate(all="ignore"):  # a value that is not finite is refused later, with its row
        values = np.column_stack([column.astype(np.float32) for column in columns])
    return values.view(np.uint32) @ splitmix64(np.arange(values.shape[1]))


def _simulator_hash(header: Header, is_gymnasium: bool) -> np.uint64:
    """A hash of what determines an episode besides its seed and actions. 0 if no seed fixes it."""
    robot = header.robot_identity
    if robot.is_engine:
        simulation = header.config.get("simulation", {})
        starts = [simulation.get(key) for key in START_KEYS]
        facts = [robot.kind, robot.urdf, robot.meshes, robot.physics, starts]
    elif is_gymnasium and robot.kind not in (HARDWARE, VIRTUAL):
        facts = [header.meaning.details]
    else:
        return np.uint64(0)
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).digest()
    return np.uint64(int.from_bytes(digest[:8], "little"))


def _derive_missing_seeds(episodes: np.ndarray) -> None:
    """Give a seed hash to each Gymnasium episode that follows a seeded one.

    A reset without a seed keeps using the same random generator. So the episode is determined by
    the last seed and by all the episodes since.
    """
    is_seeded = episodes["seed"] != 0
    indices = np.arange(len(episodes))
    last_seeded = np.maximum.accumulate(np.where(is_seeded, indices, -1))
    followers = np.flatnonzero(~is_seeded & (last_seeded >= 0))
    position = indices - last_seeded
    contents = splitmix64(episodes["actions"] + episodes["outcomes"] + splitmix64(position))
    contents_before = np.cumsum(contents) - contents
    contents_since_seed = contents_before[followers] - contents_before[last_seeded[followers]]
    seeds = episodes["seed"][last_seeded[followers]]
    episodes["seed"][followers] = splitmix64(seeds + contents_since_seed)
