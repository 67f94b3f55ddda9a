"""The exploration policy that the robot follows between two fits."""

import numpy as np

from robomdp.estimation.discretize.clusters import Clusters
from robomdp.runtime.actor import RANDOM, Actor
from robomdp.task.description import Description


class Explorer(Actor):
    """Greedy in optimistic action values, which include an exploration bonus.

    A pair's bonus counts only once, so that a round does not keep repeating one new pair. The
    first `evaluation_steps` follow the best policy so far, to measure what it really earns.
    """

    def __init__(
        self,
        description: Description,
        cells: Clusters,
        optimistic_q: np.ndarray,
        bonus: np.ndarray,
        best_policy: np.ndarray,
        evaluation_steps: int,
    ) -> None:
        super().__init__(RANDOM, description)
        self._cells = cells
        self._q_without_bonus = optimistic_q - bonus
        self._bonus = bonus.copy()
        self._best_policy = best_policy
        self._evaluation_steps_left = evaluation_steps

    def __call__(
        self,
        states: np.ndarray,
        step: int,
        random: np.random.Generator,
        commands: np.ndarray | None = None,
        taken: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        cell = self._cells.cells(states)[0, 0]
        if self._evaluation_steps_left:
            action = self._best_policy[cell]
            self._evaluation_steps_left -= 1
        else:
            action = (self._q_without_bonus[cell] + self._bonus[cell]).argmax()
            self._bonus[cell, action] = 0
        return np.array([action]), np.ones(1)
