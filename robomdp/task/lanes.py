"""The robots of a world, each playing an episode, seen as one robot that plays them in turn."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from robomdp.logs.transitions import Transitions
from robomdp.task.actor import Actor
from robomdp.task.world import World


class _Play:
    """One episode on one robot."""

    def __init__(self, robot: int, seed: int) -> None:
        self.robot, self.seed = robot, seed
        self.random = np.random.default_rng([seed, 1])  # apart from the robot's own, from `seed`
        self.steps, self.is_over = 0, False
        self.unread: deque[tuple[Transitions, bool]] = deque()


class Lanes:
    """Iterating gives each episode's seed. For each, call `start`, and then `step` to its end.

    In a batch the other robots play later episodes meanwhile. Their steps are logged only once
    they are asked for, so neither the log nor the results depend on the number of robots.
    """

    def __init__(self, world: World, actor: Actor, seeds: Iterable[int]) -> None:
        self._world, self._seeds = world, iter(seeds)
        self._actors = [actor, *(actor.twin() for _ in range(world.count - 1))]
        self._plays: dict[int, _Play] = {}  # by robot
        self._queue: deque[_Play] = deque()  # in the order of their seeds
        self._unstarted = np.zeros(world.count, bool)

    def __iter__(self) -> Iterator[int]:
        while self._queue or self._assign():
            yield self._queue[0].seed
            self._queue.popleft().is_over = True

    def start(self, unless_stopped: bool = True, brought_back: bool = False) -> None:
        """Reset the robots that have a new episode."""
        if self._unstarted.any():
            seeds = [play.seed for play in self._plays.values()]
            self._states = self._world.reset(seeds, self._unstarted, unless_stopped, brought_back)
            self._unstarted = np.zeros(self._world.count, bool)

    def step(self, last: bool) -> tuple[Transitions, bool]:
        """The episode's next row, and whether its state was unknown to a solved policy."""
        play = self._queue[0]
        if self._world.count == 1:  # the world itself truncates and logs, as a server must
            self._step_all(last, logged=True)
            return play.unread.popleft()
        if not play.unread:
            self._assign()
            self.start()
            self._step_all(last=False, logged=False)
        rows, is_unknown = play.unread.popleft()
        row = rows[play.robot : play.robot + 1]
        if last:
            row = replace(row, truncated=~row.terminated)
        if self._world.recorder:
            self._world.recorder.record(row)
        return row, is_unknown

    def _assign(self) -> bool:
        """Give each free robot an episode. False if there is none left to play."""
        for robot in range(self._world.count):
            if robot not in self._plays or self._plays[robot].is_over:
                seed = next(self._seeds, None)
                self._plays[robot], self._unstarted[robot] = _Play(robot, seed or 0), True
                if seed is not None:  # otherwise it walks for nothing, as a batch moves as one
                    self._queue.append(self._plays[robot])
        return bool(self._queue)

    def _step_all(self, last: bool, logged: bool) -> None:
        choices, unknown = [], []
        for play, actor in zip(self._plays.values(), self._actors, strict=True):
            before = actor.unknown_steps
            choices.append(actor(self._states[play.robot, None], play.steps, play.random))
            unknown.append(actor.unknown_steps > before)
        actions, chances = choices[0] if len(choices) == 1 else _joined(choices)
        rows = self._world.step(actions, chances, last, logged)
        self._states, ended = rows.next_state, (rows.terminated | rows.truncated).tolist()
        for robot, play in self._plays.items():
            play.steps, play.is_over = play.steps + 1, ended[robot]
            play.unread.append((rows, unknown[robot]))


def _joined(choices: list) -> tuple[np.ndarray, np.ndarray | None]:
    actions, chances = zip(*choices, strict=True)
    return np.concatenate(actions), None if chances[0] is None else np.concatenate(chances)
