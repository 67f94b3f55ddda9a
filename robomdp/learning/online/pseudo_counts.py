"""Pseudo-counts for thin rows: rewards from the regression, and successors from similar rows."""

import numpy as np
from scipy import sparse

from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.model import EstimatedModel
from robomdp.learning.online.inputs import squared_distances
from robomdp.learning.online.regression import Outcomes

PSEUDO_COUNTS = 6.0  # in each row
_REACH = 0.1  # the squared distance, in the cells' own units, over which similarity falls by e
_LEAST_SHARE = 0.02  # of the likeliest successor's; rarer ones are dropped to keep rows short


class Guesses:
    """An action is guessed to lead where it led from similar cells.

    One that was never taken borrows from the most similar that was.
    """

    def __init__(
        self, counted: EstimatedModel, centres: np.ndarray, actions: np.ndarray, outcomes: Outcomes
    ) -> None:
        """`centres` and `actions` are coordinates."""
        self._counted, self._outcomes = counted, outcomes
        self.was_taken = counted.visits.sum(axis=0) > 0
        taken = np.flatnonzero(self.was_taken)
        stand_ins = taken[squared_distances(actions, actions[taken]).argmin(axis=1)]
        gaps = squared_distances(centres, centres) / _REACH
        rows = {action: self._successors(action, gaps) for action in taken.tolist()}
        by_action = sparse.vstack([rows[action] for action in stand_ins], "coo")
        action, state = np.divmod(by_action.row, counted.n_states)
        self._pair = state.astype(np.int64) * counted.n_actions + action
        self._next_state, self._share = by_action.col, by_action.data
        # A step leaves momentum, which the next is paid for. A borrowed successor may hold more or
        # less than this step leaves, and a plan would collect the difference again and again.
        self._momentum = outcomes.again[state, action] - outcomes.reward[self._next_state, action]

    def _successors(self, action: int, gaps: np.ndarray) -> sparse.csr_array:
        tried = np.flatnonzero(self._counted.visits[:, action])
        similarity = np.exp(gaps[:, tried].min(axis=1, keepdims=True) - gaps[:, tried])
        counts = self._counted.N[tried * self._counted.n_actions + action]
        shares = similarity @ counts
        # Where the action leads, the feet are at its targets already, so taking it again is
        # standing still. A plan that hoped for a better cell from it would stand there for ever.
        arrived = np.unique(counts.indices)
        shares[arrived] = 0
        shares[arrived, arrived] = 1
        shares[shares < _LEAST_SHARE * shares.max(axis=1, keepdims=True)] = 0
        return sparse.csr_array(shares / shares.sum(axis=1, keepdims=True))

    def model(self, reward: np.ndarray, offered: np.ndarray) -> EstimatedModel:
        """The counts, plus pseudo-counts that pay `reward[state, action]` for offered actions."""
        counted, falls = self._counted, self._outcomes.fall.flat[self._pair]
        weights = PSEUDO_COUNTS * self._share * offered[self._pair % counted.n_actions]
        weights = weights * np.stack([1 - falls, falls])
        fell, kept = np.nonzero(weights)
        assert counted.discount is not None
        owed = np.where(fell, 0, counted.discount * self._momentum[kept])
        entries = WeightedOutcomes(
            pair=self._pair[kept],
            next_state=self._next_state[kept],
            terminated=fell.astype(bool),
            weight=weights[fell, kept],
            count=np.zeros(len(kept), np.int64),
            reward=reward.flat[self._pair[kept]] + owed,
            variance=np.zeros(len(kept)),
        )
        return EstimatedModel(
            counted.transition_counts, counted.discretizer, counted.provenance, guesses=entries
        )
