"""The episode loop, shared by `run`, `learn` and the server."""

import itertools
import secrets
from collections.abc import Iterable, Iterator

import numpy as np

from robomdp.errors import ConfigError, RobomdpError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor
from robomdp.runtime.batcher import EpisodeBatcher
from robomdp.runtime.commands import CommandSource
from robomdp.runtime.observers import Observer, Operator, RunObserver, condition_in
from robomdp.runtime.recovery import Recovery
from robomdp.runtime.results import Episode
from robomdp.runtime.world import SEED_LIMIT, World, checked_seed
from robomdp.task.description import Description
from robomdp.terms.rewards import VELOCITY_TERMS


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


class EpisodeTotals(Observer):
    """Sums up one episode as its steps arrive, one row at a time."""

    def __init__(self, description: Description, seed: int) -> None:
        self._description = description
        self._seed = seed
        self._discount = description.header.discount or 0
        self.steps = 0
        self.unknown_steps = 0
        self._late_steps = 0
        self._lost_steps = 0
        self._duration_s = 0.0
        self._speed_sum_m_s = 0.0
        self._return = 0.0
        self._term_sums = np.zeros((1, len(description.header.term_names)))
        self._true_velocity_sums = np.zeros((1, 3))
        self._has_true_velocity = description.turning_source == "true" and bool(description.steps)
        self._fell = False
        self.condition: str | None = None

    def on_step(self, rows: Transitions) -> None:
        assert rows.speed_m_s is not None
        assert rows.reward_terms is not None
        self._return += self._discount**self.steps * rows.reward.item()
        self._duration_s += rows.duration_s.item()
        self._speed_sum_m_s += rows.speed_m_s.item()
        self._term_sums += rows.reward_terms
        if self._has_true_velocity:
            self._true_velocity_sums += rows.channels["true_velocity"]
        if "pose_lost" in rows.channels and rows.channels["pose_lost"].item():
            self._lost_steps += 1
        else:
            self._late_steps += rows.late.item()
        self._fell = rows.terminated.item()
        self.condition = condition_in(rows, self._description)
        self.steps += 1

    def result(self, interrupted: bool) -> Episode:
        description = self._description
        sums = dict(zip(description.header.term_names, self._term_sums[0].tolist(), strict=True))
        _, left_sum, turn_sum = (sums[name] for name in VELOCITY_TERMS)
        if self._has_true_velocity:
            _, left_sum, turn_sum = self._true_velocity_sums[0].tolist()
        return Episode(
            seed=self._seed,
            steps=self.steps,
            duration_s=self._duration_s,
            distance_m=self._speed_sum_m_s * description.step_s,
            discounted_return=self._return,
            fell=self._fell,
            cut_short=interrupted and not self._fell and self.steps != description.max_steps,
            late_steps=self._late_steps,
            unknown_steps=self.unknown_steps,
            supported_steps=self.steps - sums.get("few_feet", self.steps),
            turned_rad=turn_sum * description.step_s,
            left_m=left_sum * description.step_s,
            lost_steps=self._lost_steps,
            condition=self.condition,
        )


class EpisodeLoop:
    """Runs episodes in order, on one robot or a batch.

    With `retrace`, hardware walks back at its distance limit. `brought_back` says that it is at its
    start now, wherever an earlier client of its server left it.
    """

    def __init__(
        self,
        world: World,
        observer: RunObserver | None = None,
        retrace: bool = False,
        brought_back: bool = False,
    ) -> None:
        self._world = world
        self._observer = observer or RunObserver()
        self._recovery: Recovery | None = None
        if world.description.is_hardware:
            operator = observer if isinstance(observer, Operator) else Operator()
            self._recovery = Recovery(world, operator, retrace)
        self._brought_back = brought_back

    def run(
        self,
        actor: Actor,
        seeds: Iterable[int],
        steps: int | None = None,
        commands: CommandSource | None = None,
    ) -> Iterator[Episode]:
        """Run an episode for each seed, until `steps` are spent or `commands` are finished.

        Without `commands` the world's present ones hold. With them the world has one robot.
        Ctrl-C or a fault first yields the episode as far as it went, and is then raised.
        """
        steps_left = steps or float("inf")
        batcher = EpisodeBatcher(self._world, actor, seeds)
        observers = [commands, self._observer] if commands else [self._observer]
        for seed in batcher:
            totals = EpisodeTotals(self._world.description, seed)
            try:
                with self._world.observed_by(totals, *observers):
                    self._start(batcher)
                    is_kept = self._play(batcher, steps_left, totals, commands)
            except (KeyboardInterrupt, RobomdpError):
                if totals.steps:
                    yield totals.result(interrupted=True)
                raise
            if is_kept:
                steps_left -= totals.steps
                yield totals.result(interrupted=steps_left == 0)
            if steps_left == 0 or (commands and commands.is_finished):
                return

    def _start(self, batcher: EpisodeBatcher) -> None:
        if self._brought_back:
            self._brought_back = False
            batcher.start(brought_back=True)
        elif self._recovery and self._recovery.bring_back_if_needed():
            batcher.start(unless_stopped=False, brought_back=True)
        else:
            batcher.start()

    def _play(
        self,
        batcher: EpisodeBatcher,
        steps: float,
        totals: EpisodeTotals,
        commands: CommandSource | None,
    ) -> bool:
        """Play one episode to its end. False if the operator discarded it."""
        while True:
            is_last = totals.steps + 1 == steps
            if commands:
                self._world.set_commands(commands.next_command())
                is_last |= commands.is_finished
            earlier = totals.condition
            row, is_unknown = batcher.step(is_last)
            if totals.condition and totals.condition != earlier:
                self._observer.on_status(totals.condition)
            totals.unknown_steps += is_unknown
            if self._recovery and not self._recovery.keeps_episode(row):
                self._observer.on_progress(-totals.steps)
                return False
            if row.terminated[0] or row.truncated[0]:
                return True
