"""Pseudo-counts for pairs with few visits: regressed rewards, and successors from similar cells."""

import numpy as np
from scipy import sparse

from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.model import EstimatedModel
from robomdp.learning.online.inputs import squared_distances
from robomdp.learning.online.regression import StepPredictions

PSEUDO_COUNTS = 6.0  # for each pair
_BANDWIDTH = 0.1  # the squared distance between cells over which their similarity falls by e
_LEAST_SHARE = 0.02  # of the likeliest successor's; rarer ones are dropped to keep rows short


class PseudoCounts:
    """Assumes that an action leads where it led from similar cells.

    An action that was never taken uses the successors of the most similar one that was. `centres`
    and `actions` are the coordinates of the counted model's states and actions.
    """

    def __init__(
        self,
        counted: EstimatedModel,
        centres: np.ndarray,
        actions: np.ndarray,
        predictions: StepPredictions,
    ) -> None:
        self._counted = counted
        self._predictions = predictions
        self.was_taken = counted.visits.sum(axis=0) > 0
        taken = np.flatnonzero(self.was_taken)
        nearest_taken = taken[squared_distances(actions, actions[taken]).argmin(axis=1)]
        distances = squared_distances(centres, centres) / _BANDWIDTH
        successors = {action: self._successors(action, distances) for action in taken.tolist()}
        by_action = sparse.vstack([successors[action] for action in nearest_taken], "coo")
        action, state = np.divmod(by_action.row, counted.n_states)
        self._pair = state.astype(np.int64) * counted.n_actions + action
        self._next_state = by_action.col
        self._probability = by_action.data
        # A step leaves momentum, for which the next step is rewarded. The assumed successor may
        # hold more or less than this step leaves, and a plan could collect the difference for ever.
        self._momentum_correction = (
            predictions.repeat_reward[state, action] - predictions.reward[self._next_state, action]
        )

    def _successors(self, action: int, distances: np.ndarray) -> sparse.csr_array:
        """The assumed probabilities `[state, next state]` of one action."""
        tried_in = np.flatnonzero(self._counted.visits[:, action])
        to_tried = distances[:, tried_in]
        # Relative to the nearest cell, so that the similarities cannot all underflow.
        similarity = np.exp(to_tried.min(axis=1, keepdims=True) - to_tried)
        counts = self._counted.N[tried_in * self._counted.n_actions + action]
        weights = similarity @ counts
        # In a cell that the action has led to, the feet are at its targets, so taking it again is
        # standing still. A plan that expected to reach a better cell would stand there for ever.
        reached = np.unique(counts.indices)
        weights[reached] = 0
        weights[reached, reached] = 1
        weights[weights < _LEAST_SHARE * weights.max(axis=1, keepdims=True)] = 0
        return sparse.csr_array(weights / weights.sum(axis=1, keepdims=True))

    def model(self, reward: np.ndarray, offered: np.ndarray) -> EstimatedModel:
        """The counts, plus pseudo-counts with `reward[state, action]` for the offered actions."""
        counted = self._counted
        fall = self._predictions.fall.flat[self._pair]
        weights = PSEUDO_COUNTS * self._probability * offered[self._pair % counted.n_actions]
        weights = weights * np.stack([1 - fall, fall])  # [terminated, entry]
        terminated, kept = np.nonzero(weights)
        assert counted.discount is not None
        correction = np.where(terminated, 0, counted.discount * self._momentum_correction[kept])
        outcomes = WeightedOutcomes(
            pair=self._pair[kept],
            next_state=self._next_state[kept],
            terminated=terminated.astype(bool),
            weight=weights[terminated, kept],
            count=np.zeros(len(kept), np.int64),
            reward=reward.flat[self._pair[kept]] + correction,
            variance=np.zeros(len(kept)),
        )
        return EstimatedModel(
            counted.transition_counts, counted.discretizer, counted.provenance, guesses=outcomes
        )
