"""Playing a run's episodes on a batch of robots, and handing them over one after another."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor, joined_beliefs
from robomdp.runtime.world import World


class _RunningEpisode:
    """One episode on one robot."""

    def __init__(self, robot: int, seed: int) -> None:
        self.robot = robot
        self.seed = seed
        self.random = np.random.default_rng([seed, 1])  # for actions; the robot has its own
        self.steps = 0
        self.last_action: np.ndarray | None = None  # as the robot took it
        self.is_over = False
        # The batch's rows at each step not yet handed over, and whether the state was unknown.
        self.waiting: deque[tuple[Transitions, bool]] = deque()


class EpisodeBatcher:
    """Iterating gives each episode's seed. For each, call `start`, and then `step` to its end.

    In a batch the other robots play later episodes meanwhile. Observers get their steps only once
    they are asked for, so neither the log nor the results depend on the number of robots.
    """

    def __init__(self, world: World, actor: Actor, seeds: Iterable[int]) -> None:
        self._world = world
        self._seeds = iter(seeds)
        self._actors = [actor, *(actor.clone() for _ in range(world.count - 1))]
        self._episodes: dict[int, _RunningEpisode] = {}  # by robot
        self._queue: deque[_RunningEpisode] = deque()  # in the order of their seeds
        self._unstarted = np.zeros(world.count, bool)

    def __iter__(self) -> Iterator[int]:
        while self._queue or self._assign_episodes():
            yield self._queue[0].seed
            self._queue.popleft().is_over = True

    def start(self, unless_stopped: bool = True, brought_back: bool = False) -> None:
        """Reset the robots that have a new episode."""
        if self._unstarted.any():
            seeds = [episode.seed for episode in self._episodes.values()]
            self._states = self._world.reset(seeds, self._unstarted, unless_stopped, brought_back)
            self._unstarted = np.zeros(self._world.count, bool)

    def step(self, last: bool) -> tuple[Transitions, bool]:
        """The episode's next row, and whether its state was unknown to a solved policy."""
        episode = self._queue[0]
        if self._world.count == 1:  # the world truncates, so that a server's log agrees with ours
            self._step_all(last, publish=True)
            return episode.waiting.popleft()
        if not episode.waiting:
            self._assign_episodes()
            self.start()
            self._step_all(last=False, publish=False)
        rows, is_unknown = episode.waiting.popleft()
        row = rows[episode.robot : episode.robot + 1]
        if last:
            row = replace(row, truncated=~row.terminated)
        self._world.publish(row)
        return row, is_unknown

    def _assign_episodes(self) -> bool:
        """Give each free robot an episode. False if there is none left to play."""
        for robot in range(self._world.count):
            if robot in self._episodes and not self._episodes[robot].is_over:
                continue
            seed = next(self._seeds, None)
            self._episodes[robot] = _RunningEpisode(robot, seed or 0)
            self._unstarted[robot] = True
            if seed is not None:  # otherwise it still moves with the batch, but unrecorded
                self._queue.append(self._episodes[robot])
        return bool(self._queue)

    def _step_all(self, last: bool, publish: bool) -> None:
        choices = []
        is_unknown = []
        for episode, actor in zip(self._episodes.values(), self._actors, strict=True):
            unknown_before = actor.unknown_steps
            own = slice(episode.robot, episode.robot + 1)
            commands = self._world.commands[own]
            choices.append(
                actor(
                    self._states[own], episode.steps, episode.random, commands, episode.last_action
                )
            )
            is_unknown.append(actor.unknown_steps > unknown_before)
        actions, probabilities = choices[0] if len(choices) == 1 else _concatenated(choices)
        rows = self._world.step(actions, probabilities, last, publish, joined_beliefs(self._actors))
        self._states = rows.next_state
        has_ended = (rows.terminated | rows.truncated).tolist()
        for robot, episode in self._episodes.items():
            episode.steps += 1
            episode.last_action = rows.action[robot : robot + 1]
            episode.is_over = has_ended[robot]
            episode.waiting.append((rows, is_unknown[robot]))


def _concatenated(choices: list) -> tuple[np.ndarray, np.ndarray | None]:
    actions, probabilities = zip(*choices, strict=True)
    if probabilities[0] is None:
        return np.concatenate(actions), None
    return np.concatenate(actions), np.concatenate(probabilities)
