"""Acting between two fits, to find out the most where it may pay."""

import numpy as np

from robomdp.estimation.clusters import Clusters
from robomdp.task.actor import RANDOM, Actor
from robomdp.task.description import Description


class Explorer(Actor):
    """Greedy in values that include a bonus for ignorance.

    A pair's bonus is paid only once, so that a round does not circle one novelty.
    """

    def __init__(
        self, description: Description, cells: Clusters, q: np.ndarray, bonus: np.ndarray
    ) -> None:
        super().__init__(RANDOM, description)
        self._cells, self._plain_q, self._bonus = cells, q - bonus, bonus.copy()

    def __call__(
        self, states: np.ndarray, step: int, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        cell = self._cells.cells(states)[0, 0]
        action = (self._plain_q[cell] + self._bonus[cell]).argmax()
        self._bonus[cell, action] = 0
        return np.array([action]), np.ones(1)
