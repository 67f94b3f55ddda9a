"""A Gaussian process that predicts one step, for pairs with few counts or none."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from robomdp.learning.online.inputs import InputPoints, InputSpace, farthest_points
from robomdp.learning.online.kernel import RewardKernel
from robomdp.learning.online.prior import PriorModel
from robomdp.logs.transitions import Transitions

_TUNING_POINTS = 200  # on which the hyperparameters are fitted
_INDUCING_POINTS = 400
_BLOCK_ROWS = 512  # of the kernel matrix that are in memory at once
_JITTER = 1e-6


@dataclass(frozen=True)
class StepPredictions:
    """Each array is `[state, action]`."""

    reward: np.ndarray
    error: np.ndarray  # the standard error of the reward
    fall: np.ndarray  # the probability of a fall
    repeat_reward: np.ndarray  # the reward for then taking the same action once more


class Regression:
    """Predicts the reward and the probability of a fall. With a prior, it models the prior's error.

    The process is exact up to `_INDUCING_POINTS` steps. Beyond that it is the FITC approximation
    with that many inducing points, so that time grows in proportion to the data.
    """

    def __init__(
        self,
        space: InputSpace,
        rows: Transitions,
        prior: PriorModel | None,
        earlier: RewardKernel | None,
    ) -> None:
        self._space = space
        self._prior = prior
        self._reward_std = float(rows.reward.std()) or 1.0  # the unit of all rewards in here
        points = self._points(rows.state, rows.action)
        residuals = rows.reward / self._reward_std - points.prior_reward
        self._mean_residual = float(residuals.mean())
        targets = residuals - self._mean_residual

        self.variances = space.group_variances(np.vstack([rows.state, rows.next_state]))
        default_scale = np.sqrt(self.variances / space.default_weights)[space.group]
        tuning = farthest_points(points.coordinates / default_scale, _TUNING_POINTS)
        self.kernel = RewardKernel.fit(
            space, self.variances, points[tuning], targets[tuning], earlier
        )
        inducing = farthest_points(points.coordinates / self.kernel.scale, _INDUCING_POINTS)
        self._inducing = points[inducing]
        self._condition_on(points)

        reward_and_fall = self._coefficients_for(points, targets, rows.terminated)
        repeats = self._points(rows.next_state, rows.action)
        repeat_residuals = np.concatenate(
            [block @ reward_and_fall[:, 0] for _, block in self._kernel_blocks(repeats)]
        )
        repeat_rewards = repeat_residuals + repeats.prior_reward + self._mean_residual
        repeat = self._coefficients_for(points, repeat_rewards)
        self._coefficients = np.hstack([reward_and_fall, repeat])

    def predict(self, states: np.ndarray) -> StepPredictions:
        """Predict every action in each of these states."""
        space = self._space
        kernel = self.kernel
        # Distances are sums of a state's part and an action's, so each part is computed once.
        of_state = slice(space.state_size)
        of_action = slice(space.state_size, None)
        distance_parts = [
            (
                kernel.squared_distances(states, image[:, of_state], of_state),
                kernel.squared_distances(space.actions, image[:, of_action], of_action),
            )
            for image in self._inducing.images
        ]
        n_actions = len(space.actions)
        prior_rewards = self._prior_rewards(states)
        results = []
        for rows in _blocks(len(states), _BLOCK_ROWS // n_actions):
            points = space.points(
                states[rows].repeat(n_actions, axis=0),
                np.tile(np.arange(n_actions), len(rows)),
                prior_rewards[rows].ravel(),
            )
            distances = [
                np.concatenate(by_state[rows, None] + by_action)
                for by_state, by_action in distance_parts
            ]
            block = kernel.from_distances(distances, points.features @ self._inducing.features.T)
            explained = (block @ self._variance_reduction * block).sum(axis=1)
            variance = kernel.diagonal(points) - explained
            results.append(np.column_stack([block @ self._coefficients, variance]))
        residual, fall, repeat, variance = np.vstack(results).T.reshape(-1, len(states), n_actions)
        return StepPredictions(
            reward=self._reward_std * (prior_rewards + self._mean_residual + residual),
            error=self._reward_std * np.sqrt(np.maximum(variance, 0)),
            fall=fall.clip(0, 1),
            repeat_reward=self._reward_std * repeat,
        )

    def _condition_on(self, points: InputPoints) -> None:
        """Compute the parts of the posterior that do not depend on what was observed."""
        kernel = self.kernel
        among_inducing = kernel.between(self._inducing, self._inducing)
        identity = np.eye(len(among_inducing))
        cholesky = linalg.cholesky(among_inducing + _JITTER * identity, lower=True)
        whitening = linalg.solve_triangular(cholesky, identity, lower=True)
        precision = identity.copy()
        self._inverse_noise = np.empty(len(points.coordinates))
        for rows, block in self._kernel_blocks(points):
            whitened = block @ whitening.T
            unexplained = np.maximum(kernel.diagonal(points[rows]) - (whitened**2).sum(axis=1), 0)
            self._inverse_noise[rows] = 1 / (kernel.parameters.noise + unexplained)
            precision += whitened.T * self._inverse_noise[rows] @ whitened
        self._covariance = whitening.T @ linalg.cho_solve(linalg.cho_factor(precision), whitening)
        self._variance_reduction = whitening.T @ whitening - self._covariance

    def _coefficients_for(self, points: InputPoints, *outputs: np.ndarray) -> np.ndarray:
        """`[inducing point, output]`. A prediction is the kernel's row times these."""
        weighted = np.column_stack(outputs) * self._inverse_noise[:, None]
        total = sum(block.T @ weighted[rows] for rows, block in self._kernel_blocks(points))
        return self._covariance @ total

    def _prior_rewards(self, states: np.ndarray) -> np.ndarray:
        """The prior's rewards as `[state, action]`, in units of the rewards' standard deviation."""
        if self._prior is None:
            return np.zeros((len(states), len(self._space.actions)))
        return self._prior.rewards(states) / self._reward_std

    def _points(self, states: np.ndarray, actions: np.ndarray) -> InputPoints:
        prior = self._prior.rewards(states, actions) if self._prior else np.zeros(len(states))
        return self._space.points(states, actions, prior / self._reward_std)

    def _kernel_blocks(self, points: InputPoints) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield row numbers, and the kernel between those points and the inducing points."""
        for rows in _blocks(len(points.coordinates), _BLOCK_ROWS):
            yield rows, self.kernel.between(points[rows], self._inducing)


def _blocks(count: int, size: int) -> list[np.ndarray]:
    """Split range(count) evenly into blocks of at most `size`."""
    return np.array_split(np.arange(count), math.ceil(count / max(size, 1)))
