"""A policy's value from episodes that are simulated in a local model of the unbinned log.

docs/methods/off-policy-evaluation.md gives the formulas.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robomdp.analysis.check.held_out import Z_95
from robomdp.analysis.check.off_policy.direct import DirectValue, value_limits
from robomdp.analysis.check.off_policy.local_model import (
    LocalModel,
    PredictedSteps,
    StepCoordinates,
    reach,
)
from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.analysis.check.off_policy.target import TargetPolicy
from robomdp.estimation.smooth.neighbours import NeighbourSearch

EPISODES = 200
_MIN_EPISODES = 20
_MAX_STEPS = 45_000  # in all the episodes together
_MAX_HORIZON = 3_000
_SMALLEST_DISCOUNT = 0.03  # after that, an episode is taken to keep its recent mean reward
_HALF_SHARE = 0.25  # of the episodes, which are simulated again in each half's model
_UNSEEN_EPISODES = 3  # by the rule of three
_MAX_TESTED_ROWS = 4_000
_VALUE_NEIGHBOURS = 16


@dataclass(frozen=True)
class SimulatedEpisodes:
    """The arrays are `[step, episode]`, and 0 once an episode is over."""

    states: np.ndarray  # and [entry]
    returns: np.ndarray  # discounted, from each step on
    weights: np.ndarray  # γ^step. The last step also stands for all later ones
    rewards: np.ndarray
    is_covered: np.ndarray  # whether this step and all before it were near the data

    def returns_if_leaving_pays(self, value: float) -> np.ndarray:
        """Each episode's return, if the state in which it leaves the data has this value."""
        is_outside = (self.weights > 0) & ~self.is_covered
        first_weights = self.weights[is_outside.argmax(axis=0), np.arange(is_outside.shape[1])]
        departure = np.minimum(first_weights, 1) * is_outside.any(axis=0)
        return (self.weights * self.rewards * self.is_covered).sum(axis=0) + departure * value


class LogSimulator:
    """Local models of the whole log and of its two halves."""

    def __init__(
        self, raw: RawSteps, in_second_half: np.ndarray, discount: float, seed: int
    ) -> None:
        self.raw = raw
        self.discount = discount
        self.coordinates = StepCoordinates(raw)
        self.whole = LocalModel(raw, self.coordinates, np.ones(len(raw.state), bool))
        self.halves = [
            LocalModel(raw, self.coordinates, in_second_half == half) for half in (False, True)
        ]
        self.in_second_half = in_second_half
        self._seed = seed
        steps = math.log(_SMALLEST_DISCOUNT) / math.log(discount) if discount else 1
        self._horizon = min(math.ceil(steps), _MAX_HORIZON)
        self.n_episodes = int(np.clip(_MAX_STEPS // self._horizon, _MIN_EPISODES, EPISODES))
        starts = np.flatnonzero(raw.steps.rows.step == 0)
        starts = starts if len(starts) else np.arange(len(raw.state))
        self._starts = np.random.default_rng(seed).permutation(starts)

    def predict_held_out(self, rows: np.ndarray) -> PredictedSteps:
        """The mean outcome of each logged row, by the model of the half that lacks it."""
        is_second = self.in_second_half[rows]
        parts = [
            model.predict(self.raw.state[rows[mask]], self.raw.action[rows[mask]])
            for model, mask in zip(self.halves, (is_second, ~is_second), strict=True)
        ]
        order = np.argsort(np.r_[np.flatnonzero(is_second), np.flatnonzero(~is_second)])
        return PredictedSteps(*(np.concatenate(both)[order] for both in zip(*parts, strict=True)))

    @cached_property
    def tested_rows(self) -> np.ndarray:
        """A sample of the rows that did not terminate."""
        rows = self.raw.steps.rows
        candidates = np.flatnonzero(rows.is_counted & ~rows.terminated)
        return np.random.default_rng(self._seed).permutation(candidates)[:_MAX_TESTED_ROWS]

    @cached_property
    def tested_predictions(self) -> PredictedSteps:
        return self.predict_held_out(self.tested_rows)

    def simulate(
        self, policy: TargetPolicy, model: LocalModel, n_episodes: int
    ) -> SimulatedEpisodes:
        """Play episodes from the logged start states, which every call takes in the same order."""
        random = np.random.default_rng(self._seed)
        max_distance = reach(self.tested_predictions.distance)
        state = self.raw.state[np.resize(self._starts, n_episodes)]
        states = np.zeros((self._horizon, *state.shape), np.float32)
        weights = np.zeros((self._horizon, n_episodes))
        rewards = np.zeros(weights.shape)
        is_near = np.ones(weights.shape, bool)
        going = np.arange(n_episodes)
        for step in range(self._horizon):
            # A policy with history needs the same rows at every step.
            action = policy.draw(state, step, random)[going]
            is_listed = np.isfinite(action.reshape(len(going), -1)).all(axis=1)
            outcome = model.predict(state[going], np.nan_to_num(action), random)
            states[step, going] = state[going]
            weights[step, going] = self.discount**step
            rewards[step, going] = outcome.reward
            is_near[step, going] = is_listed & (outcome.distance <= max_distance)
            state[going] = outcome.next_state
            going = going[outcome.terminated == 0]
            if not len(going):
                break
        if self._horizon > 1:
            weights[-1, going] /= 1 - self.discount
            rewards[-1, going] = rewards[-1 - self._horizon // 4 :, going].mean(axis=0)
        discounts = self.discount ** np.arange(self._horizon)[:, None]
        returns = (weights * rewards)[::-1].cumsum(axis=0)[::-1] / discounts
        is_covered = np.logical_and.accumulate(is_near, axis=0)
        return SimulatedEpisodes(states, returns, weights, rewards, is_covered)

    def value(self, policy: TargetPolicy) -> DirectValue:
        episodes = self.simulate(policy, self.whole, self.n_episodes)
        returns = episodes.returns[0]
        # Half of the data has about twice the variance of all of it, and more bias.
        n_again = int(_HALF_SHARE * self.n_episodes)
        shifts = [
            (self.simulate(policy, half, n_again).returns[0] - returns[:n_again]).mean()
            for half in self.halves
        ]
        model_variance = np.mean(np.square(shifts))
        margin = Z_95 * np.sqrt(self._variance_of_mean(returns) + model_variance)
        weights = episodes.weights
        value = float(returns.mean())
        lowest, highest = value_limits(self.raw, self.discount)
        return DirectValue(
            value=value,
            margin=float(margin),
            most_lost=max(value - float(episodes.returns_if_leaving_pays(lowest).mean()), 0.0),
            most_gained=max(float(episodes.returns_if_leaving_pays(highest).mean()) - value, 0.0),
            covered=float(weights[episodes.is_covered].sum() / weights.sum()),
            discounted_steps=float(weights.sum(axis=0).mean()),
            absolute_return=float((weights * np.abs(episodes.rewards)).sum(axis=0).mean()),
            residuals_of=lambda rows: self._residuals(episodes, rows),
            unseen_share=_UNSEEN_EPISODES / self.n_episodes,
        )

    def _variance_of_mean(self, returns: np.ndarray) -> float:
        """Episodes that share a logged start state are not independent."""
        start = np.arange(len(returns)) % len(self._starts)
        means = np.bincount(start, returns) / np.bincount(start)
        between_starts = means.var(ddof=1) / len(means) if len(means) > 1 else 0.0
        return float(max(returns.var(ddof=1) / len(returns), between_starts))

    def _residuals(self, episodes: SimulatedEpisodes, rows: np.ndarray) -> np.ndarray:
        """r + γ V(s') - Q(s, a), where V is the mean return from the nearest simulated states."""
        is_played = episodes.weights > 0
        returns = episodes.returns[is_played]
        search = NeighbourSearch(self.coordinates.of_states(episodes.states[is_played]))

        def target(reward: np.ndarray, states: np.ndarray, terminated: np.ndarray) -> np.ndarray:
            points = self.coordinates.of_states(np.nan_to_num(states))
            _, found = search.nearest(points, _VALUE_NEIGHBOURS)
            return reward + self.discount * (1 - terminated) * returns[found].mean(axis=1)

        raw = self.raw
        predicted = self.predict_held_out(rows)
        logged = target(
            raw.reward[rows], raw.next_state[rows], 1.0 * raw.steps.rows.terminated[rows]
        )
        return logged - target(predicted.reward, predicted.next_state, predicted.terminated)
