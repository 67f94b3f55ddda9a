"""The smooth one-step regression that speaks for rows with few counts or none."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from robomdp.learning.online.inputs import Points, Space, spread_out
from robomdp.learning.online.kernel import Kernel
from robomdp.learning.online.prior import Prior
from robomdp.logs.transitions import Transitions

_TUNING_POINTS = 200
_ANCHORS = 400
_BLOCK = 512  # rows of the kernel that are held at once
_JITTER = 1e-6


@dataclass(frozen=True)
class Outcomes:
    """Each is `[state, action]`."""

    reward: np.ndarray
    error: np.ndarray  # the standard error of the reward
    fall: np.ndarray  # its probability
    again: np.ndarray  # the reward for then taking the same action once more


class Regression:
    """A Gaussian process for what a step brings. With a prior, it models that one's mistakes.

    The process is exact up to `_ANCHORS` steps. Beyond, all steps inform that many anchor points
    (the projected process approximation), so that time grows in proportion to the data.
    """

    def __init__(
        self, space: Space, rows: Transitions, prior: Prior | None, earlier: Kernel | None
    ) -> None:
        self._space, self._prior = space, prior
        self._unit = float(rows.reward.std()) or 1.0
        points = self._points(rows.state, rows.action)
        surplus = rows.reward / self._unit - points.expected
        self._level = float(surplus.mean())
        targets = surplus - self._level
        self.spreads = spreads = space.spreads(np.vstack([rows.state, rows.next_state]))
        usual_scale = np.sqrt(spreads / space.usual_weights)[space.kind]
        sample = spread_out(points.coordinates / usual_scale, _TUNING_POINTS)
        self.kernel = kernel = Kernel.fit(space, spreads, points[sample], targets[sample], earlier)

        self._anchors = anchors = points[spread_out(points.coordinates / kernel.scale, _ANCHORS)]
        among = kernel.between(anchors, anchors)
        identity = np.eye(len(among))
        root = linalg.cholesky(among + _JITTER * identity, lower=True)
        whiten = linalg.solve_triangular(root, identity, lower=True)
        precision, trust = identity.copy(), np.empty(len(rows))
        for block, near in self._near(points):
            features = near @ whiten.T
            unexplained = np.maximum(kernel.own(points[block]) - (features**2).sum(axis=1), 0)
            trust[block] = 1 / (kernel.noise + unexplained)
            precision += features.T * trust[block] @ features
        covariance = whiten.T @ linalg.cho_solve(linalg.cho_factor(precision), whiten)
        self._explained = whiten.T @ whiten - covariance

        def weights(*outputs: np.ndarray) -> np.ndarray:
            trusted = np.column_stack(outputs) * trust[:, None]
            return covariance @ sum(near.T @ trusted[block] for block, near in self._near(points))

        first = weights(targets, rows.terminated)
        repeats = self._points(rows.next_state, rows.action)
        again = np.concatenate([near @ first[:, 0] for _, near in self._near(repeats)])
        self._weights = np.hstack([first, weights(again + repeats.expected + self._level)])

    def outcomes(self, states: np.ndarray) -> Outcomes:
        space, kernel, anchors = self._space, self.kernel, self._anchors
        of_state, of_action = slice(space.state_size), slice(space.state_size, None)
        parts = [
            (
                kernel.distances(states, side[:, of_state], of_state),
                kernel.distances(space.actions, side[:, of_action], of_action),
            )
            for side in anchors.sides
        ]
        actions, blocks = np.arange(len(space.actions)), []
        expected = self._expected(states)
        for block in _blocks(len(states), _BLOCK // len(actions)):
            pairs = states[block].repeat(len(actions), axis=0), np.tile(actions, len(block))
            points = space.points(*pairs, expected[block].ravel())
            distances = [np.concatenate(own[block, None] + moves) for own, moves in parts]
            near = kernel.at(distances, points.clues @ anchors.clues.T)
            variance = kernel.own(points) - (near @ self._explained * near).sum(axis=1)
            blocks.append(np.column_stack([near @ self._weights, variance]))
        surplus, fall, again, variance = np.vstack(blocks).T.reshape(4, *expected.shape)
        return Outcomes(
            reward=self._unit * (expected + self._level + surplus),
            error=self._unit * np.sqrt(np.maximum(variance, 0)),
            fall=fall.clip(0, 1),
            again=self._unit * again,
        )

    def _expected(self, states: np.ndarray) -> np.ndarray:
        """The prior's rewards as `[state, action]`, in units of the rewards' spread."""
        if self._prior is None:
            return np.zeros((len(states), len(self._space.actions)))
        return self._prior.rewards(states) / self._unit

    def _points(self, states: np.ndarray, actions: np.ndarray) -> Points:
        expected = self._prior.rewards(states, actions) if self._prior else np.zeros(len(states))
        return self._space.points(states, actions, expected / self._unit)

    def _near(self, points: Points) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The kernel between the points and the anchors, a block of rows at a time."""
        for block in _blocks(len(points.clues), _BLOCK):
            yield block, self.kernel.between(points[block], self._anchors)


def _blocks(count: int, size: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), -(-count // max(size, 1)))
