"""The smooth one-step regression that speaks for rows with few counts or none."""

import numpy as np
from scipy import linalg

from robomdp.learning.inputs import Space, spread_out
from robomdp.learning.kernel import Kernel
from robomdp.logs.transitions import Transitions

_TUNING_POINTS = 200
_ANCHORS = 400
_BLOCK = 512  # rows of the kernel that are held at once
_JITTER = 1e-6


class Regression:
    """A Gaussian process for rewards and falls.

    The process is exact up to `_ANCHORS` steps. Beyond, all steps inform that many anchor points
    (the projected process approximation), so that time grows in proportion to the data.
    """

    def __init__(
        self, space: Space, rows: Transitions, expected: np.ndarray, earlier: Kernel | None
    ) -> None:
        """`expected` is the reward of each row according to a prior model, or 0."""
        self._space = space
        self._unit = float(rows.reward.std()) or 1.0
        self._level = float((rows.reward - expected).mean())
        points = space.points(rows.state, rows.action, expected / self._unit)
        targets = (rows.reward - expected - self._level) / self._unit
        self.spreads = spreads = space.spreads(np.vstack([rows.state, rows.next_state]))
        usual_scale = np.sqrt(spreads / space.usual_weights)[space.kind]
        sample = spread_out(points.coordinates / usual_scale, _TUNING_POINTS)
        self.kernel = kernel = Kernel.fit(space, spreads, points[sample], targets[sample], earlier)

        self._anchors = anchors = points[spread_out(points.coordinates / kernel.scale, _ANCHORS)]
        among = kernel.between(anchors, anchors)
        identity = np.eye(len(among))
        root = linalg.cholesky(among + _JITTER * identity, lower=True)
        whiten = linalg.solve_triangular(root, identity, lower=True)
        outputs = np.column_stack([targets, rows.terminated])
        precision, pull = identity.copy(), np.zeros((len(among), 2))
        for block in _blocks(len(rows), _BLOCK):
            features = kernel.between(points[block], anchors) @ whiten.T
            unexplained = np.maximum(kernel.own(points[block]) - (features**2).sum(axis=1), 0)
            weighed = features.T / (kernel.noise + unexplained)
            precision += weighed @ features
            pull += weighed @ outputs[block]
        covariance = linalg.cho_solve(linalg.cho_factor(precision), identity)
        self._weights = whiten.T @ covariance @ pull
        self._explained = whiten.T @ (identity - covariance) @ whiten

    def outcomes(
        self, states: np.ndarray, expected: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean reward, its standard error and the chance of a fall, each `[state, action]`."""
        space, kernel, anchors = self._space, self.kernel, self._anchors
        of_state, of_action = slice(space.state_size), slice(space.state_size, None)
        parts = [
            (
                kernel.distances(states, side[:, of_state], of_state),
                kernel.distances(space.actions, side[:, of_action], of_action),
            )
            for side in anchors.sides
        ]
        actions = np.arange(len(space.actions))
        means, variances = np.empty((*expected.shape, 2)), np.empty(expected.shape)
        for block in _blocks(len(states), _BLOCK // len(actions)):
            pairs = states[block].repeat(len(actions), axis=0), np.tile(actions, len(block))
            points = space.points(*pairs, expected[block].ravel() / self._unit)
            distances = [np.concatenate(own[block, None] + moves) for own, moves in parts]
            near = kernel.at(distances, points.clues @ anchors.clues.T)
            left = kernel.own(points) - (near @ self._explained * near).sum(axis=1)
            variances[block] = left.reshape(-1, len(actions))
            means[block] = (near @ self._weights).reshape(-1, len(actions), 2)
        reward = expected + self._level + self._unit * means[..., 0]
        return reward, self._unit * np.sqrt(np.maximum(variances, 0)), means[..., 1].clip(0, 1)


def _blocks(count: int, size: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), -(-count // max(size, 1)))
