"""The episode loop, shared by `run`, `learn` and the server."""

import itertools
import secrets
from collections.abc import Iterable, Iterator

import numpy as np

from robomdp.errors import ConfigError, RobomdpError
from robomdp.task.actor import Actor
from robomdp.task.audience import Audience
from robomdp.task.lanes import Lanes
from robomdp.task.results import Episode, Tally
from robomdp.task.room import Room
from robomdp.task.world import SEED_LIMIT, World, checked_seed


def seed_or_random(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else checked_seed(seed)


def episode_seeds(seed: int, count: int | None = None, first: int = 0) -> Iterator[int]:
    """The seeds of a run's episodes. Each depends only on the run's seed and its own number."""
    for number in itertools.count(first) if count is None else range(first, first + count):
        sequence = np.random.SeedSequence(seed, spawn_key=(number,))
        yield int(sequence.generate_state(1, np.uint64)[0]) % SEED_LIMIT


def episode_count(episodes: int | None, steps: int | None, max_steps: int | None) -> int | None:
    """Check a run's length, which is one episode unless episodes or steps say otherwise."""
    for name, value in {"episodes": episodes, "steps": steps}.items():
        if value is not None and not (isinstance(value, int | np.integer) and value >= 1):
            raise ConfigError(f"The number of {name} is {value!r}. Give an integer, 1 or more.")
    if episodes and steps:
        raise ConfigError("Give a number of episodes or a number of steps, not both.")
    if max_steps is None and steps is None:
        raise ConfigError("This task's episodes have no time limit. Give a number of steps.")
    return None if steps else episodes or 1


class EpisodeLoop:
    """Runs episodes in order, on one robot or a batch.

    With `retrace`, hardware walks back at its distance limit. `brought_back` says that it is at its
    start now, wherever an earlier client of its server left it.
    """

    def __init__(
        self,
        world: World,
        audience: Audience | None = None,
        retrace: bool = False,
        brought_back: bool = False,
    ) -> None:
        self._world, self._audience = world, audience or Audience()
        self._room: Room | None = None
        if world.description.real_time:
            self._room = Room(world, self._audience, retrace)
        self._brought_back = brought_back

    def run(
        self, actor: Actor, seeds: Iterable[int], steps: int | None = None
    ) -> Iterator[Episode]:
        """Run an episode for each seed, until `steps` are spent.

        Ctrl-C or a fault first yields the episode as far as it went, and then goes on up.
        """
        steps_left = steps or float("inf")
        for seed in (lanes := Lanes(self._world, actor, seeds)):
            tally = Tally(self._world.description, seed)
            try:
                kept = self._play(lanes, steps_left, tally)
            except (KeyboardInterrupt, RobomdpError):
                if tally.steps:
                    yield tally.result(interrupted=True)
                raise
            if kept:
                steps_left -= tally.steps
                yield tally.result(interrupted=steps_left == 0)
            if steps_left == 0:
                return

    def _play(self, lanes: Lanes, steps: float, tally: Tally) -> bool:
        """Play one episode into the tally. False if the audience discarded it."""
        room = self._room
        if self._brought_back:
            self._brought_back = False
            lanes.start(brought_back=True)
        elif room and room.make_ready():
            lanes.start(unless_stopped=False, brought_back=True)
        else:
            lanes.start()
        while True:
            row, is_unknown = lanes.step(tally.steps + 1 == steps)
            tally.add(row, is_unknown)
            self._audience.advance(1)
            if room and not room.keeps(row):
                self._audience.advance(-tally.steps)
                return False
            if row.terminated[0] or row.truncated[0]:
                return True
