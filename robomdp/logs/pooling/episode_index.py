"""A record for each episode of a log, by which it can be known again.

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
        ("actions", "<u8"),  # a hash of them all
        ("outcomes", "<u8"),  # likewise for a Gymnasium environment, which may ignore its seed
        ("checkpoints", "<u4", len(CHECKPOINT_STEPS)),  # both hashes, after so many steps
    ]
)
_COLUMNS = ("episode", "step", "seed", "action", "terminated", "truncated")
_OUTCOME_COLUMNS = ("state", "next_state", "reward")


@dataclass(frozen=True)
class Prefixes:
    """Rows of a log, each with the hashes of its episode up to and including it."""

    number: np.ndarray  # of the episode, in order of appearance in the file
    steps: np.ndarray  # so far
    actions: np.ndarray
    outcomes: np.ndarray


class EpisodeIndex:
    """Iterating reads the log, after which `episodes` has a record for each, by its number."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._is_gymnasium = "environment" in log.header.meaning.details

    def __iter__(self) -> Iterator[Prefixes]:
        counter = EpisodeCounter()
        self.episodes = np.zeros(0, EPISODE)
        names = _COLUMNS + _OUTCOME_COLUMNS * self._is_gymnasium
        size = batch_rows(4 * len(self._log.header.meaning.state_names))
        for rows in self._log.skim(names, size):
            number, position = counter.number(
                rows["episode"], rows["terminated"] | rows["truncated"]
            )
            if counter.n_episodes > len(self.episodes):
                spare = np.zeros(counter.n_episodes, EPISODE)
                self.episodes = np.concatenate([self.episodes, spare])
            self._begin(rows, number, np.flatnonzero(position == 0))
            yield self._extend(rows, number)
        self.episodes = self.episodes[: counter.n_episodes]
        if self._is_gymnasium:
            _continue_seeds(self.episodes)

    def _begin(self, rows: Mapping[str, np.ndarray], number: np.ndarray, first: np.ndarray) -> None:
        new, seed, step = number[first], rows["seed"][first], rows["step"][first]
        self.episodes["id"][new] = rows["episode"][first]
        self.episodes["start"][new] = step
        if simulator := _simulator_hash(self._log.header, self._is_gymnasium):
            is_seeded = (seed != UNKNOWN_SEED) & (step == 0)
            self.episodes["seed"][new] = (mixed(seed) + simulator) * is_seeded

    def _extend(self, rows: Mapping[str, np.ndarray], number: np.ndarray) -> Prefixes:
        order = np.argsort(number, kind="stable")
        number, steps = number[order], rows["step"][order] + 1
        last = np.flatnonzero(np.diff(number, append=-1))
        episodes, lengths = number[last], np.diff(last, prepend=-1)

        def running(field: str, hashes: np.ndarray) -> np.ndarray:
            sums = np.cumsum(mixed(hashes[order] + mixed(steps)))
            before = np.concatenate([np.zeros(1, np.uint64), sums[last[:-1]]])
            sums += np.repeat(self.episodes[field][episodes] - before, lengths)
            self.episodes[field][episodes] = sums[last]
            return sums

        actions = running("actions", _row_hashes([rows["action"]]))
        outcomes = np.zeros_like(actions)
        if self._is_gymnasium:
            columns = [rows[name] for name in (*_OUTCOME_COLUMNS, "terminated")]
            outcomes = running("outcomes", _row_hashes(columns))
        self.episodes["stop"][episodes] = steps[last]
        self.episodes["terminated"][episodes] = rows["terminated"][order[last]]
        due = np.flatnonzero(np.isin(steps, CHECKPOINT_STEPS))
        checkpoint = np.searchsorted(CHECKPOINT_STEPS, steps[due])
        self.episodes["checkpoints"][number[due], checkpoint] = actions[due] + outcomes[due]
        return Prefixes(number, steps, actions, outcomes)


def index_episodes(log: Log) -> np.ndarray:
    index = EpisodeIndex(log)
    for _ in index:
        pass
    return index.episodes


def mixed(numbers: np.ndarray) -> np.ndarray:
    """SplitMix64: a one-to-one hash of 64-bit integers."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)


def _row_hashes(columns: list[np.ndarray]) -> np.ndarray:
    with np.errstate(all="ignore"):  # whatever is not finite is refused later, by its place
        values = np.column_stack([column.astype(np.float32) for column in columns])
    return values.view(np.uint32) @ mixed(np.arange(values.shape[1]))


def _simulator_hash(header: Header, is_gymnasium: bool) -> np.uint64:
    """Of all that fixes an episode beside its seed and actions. 0 where no seed fixes it."""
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


def _continue_seeds(episodes: np.ndarray) -> None:
    """A reset without a seed draws on, so it is fixed by the last seed and all episodes since."""
    is_seeded = episodes["seed"] != 0
    root = np.maximum.accumulate(np.where(is_seeded, np.arange(len(episodes)), -1))
    follows = np.flatnonzero(~is_seeded & (root >= 0))
    place = np.arange(len(episodes)) - root
    contents = mixed(episodes["actions"] + episodes["outcomes"] + mixed(place))
    before = np.cumsum(contents) - contents
    since_root = before[follows] - before[root[follows]]
    episodes["seed"][follows] = mixed(episodes["seed"][root[follows]] + since_root)
