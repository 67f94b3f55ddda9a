"""Acting between two fits, to find out the most where it may pay."""

import numpy as np

from robomdp.estimation.discretize.clusters import Clusters
from robomdp.runtime.actor import RANDOM, Actor
from robomdp.task.description import Description


class Explorer(Actor):
    """Greedy in values that include a bonus for ignorance.

    A pair's bonus is paid only once, so that a round does not circle one novelty. The first
    `proving_steps` follow the best policy so far, to find out whether it earns what it promises.
    """

    def __init__(
        self,
        description: Description,
        cells: Clusters,
        q: np.ndarray,
        bonus: np.ndarray,
        best: np.ndarray,
        proving_steps: int,
    ) -> None:
        super().__init__(RANDOM, description)
        self._cells, self._plain_q, self._bonus = cells, q - bonus, bonus.copy()
        self._best, self._proving_steps = best, proving_steps

    def __call__(
        self, states: np.ndarray, step: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        cell = self._cells.cells(states)[0, 0]
        if self._proving_steps:
            action, self._proving_steps = self._best[cell], self._proving_steps - 1
        else:
            action = (self._plain_q[cell] + self._bonus[cell]).argmax()
            self._bonus[cell, action] = 0
        return np.array([action]), np.ones(1)
