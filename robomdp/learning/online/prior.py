"""A prior: the policy and rewards of another model, usually one of the simulated robot."""

import numpy as np

from robomdp.errors import MismatchError
from robomdp.estimation.model import EstimatedModel, load_model
from robomdp.estimation.policy import Policy
from robomdp.files import PathLike
from robomdp.mdp import solve
from robomdp.task.description import Description

_REMEDY = "Learn the prior in simulation, with the config that this robot runs with."


def load_prior(source: PathLike | EstimatedModel, description: Description) -> EstimatedModel:
    model = source if isinstance(source, EstimatedModel) else load_model(source)
    model.meaning.require_same(description.meaning, "The prior and the task", _REMEDY)
    return model


class PriorModel:
    """The model may have cells of any kind, since states are only looked up in them."""

    def __init__(self, source: PathLike | EstimatedModel, description: Description) -> None:
        model = load_prior(source, description)
        if model.R is None or model.discretizer.history:
            raise MismatchError(f"A prior needs rewards, and cells without history. {_REMEDY}")
        self.policy = Policy.from_solution(model, solve(model, description.header.discount, 1e-3))
        self._discretizer = model.discretizer
        self._cells = model.cells[model.acting]
        offered = model.available[model.acting]
        rewards = np.where(offered, model.R[model.acting], 0)
        # An untried pair gets its action's mean reward, with the overall mean as one more sample.
        by_action = (rewards.sum(axis=0) + rewards[offered].mean()) / (offered.sum(axis=0) + 1)
        self._rewards = np.where(offered, rewards, by_action)  # [cell, action]

    def _nearest_cells(self, states: np.ndarray) -> np.ndarray:
        """For each state, the nearest cell that the prior knows."""
        cells, inverse = np.unique(self._discretizer.cells(states), axis=0, return_inverse=True)
        nearest = np.array([self._discretizer.nearest(cell, self._cells) for cell in cells])
        return nearest[inverse.ravel()]

    def rewards(self, states: np.ndarray, actions: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The reward of each state with its own action or, by default, with every action."""
        return self._rewards[self._nearest_cells(states), actions]
