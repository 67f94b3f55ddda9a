"""Local linear regression of one action's outcomes, with settings from held-out episodes.

See docs/methods/smoothing.md, and Cleveland and Devlin, Locally Weighted Regression (1988).
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from robomdp.estimation.smooth.local_fit import local_linear_fit, with_ones
from robomdp.estimation.smooth.neighbours import NeighbourSearch
from robomdp.estimation.smooth.steps import PointSteps

NEIGHBOUR_COUNTS = (16, 32, 64, 128, 256)
RIDGES = (1e-3, 0.1, 10.0)  # on the slopes, with offsets in units of the neighbourhood's radius
_TOLERANCE = 0.02  # fewer neighbours, which cost less, win if their error is within this share
_HELD_OUT_EVERY = 5
_LEAST_EPISODES = 10  # with fewer, stretches of time are held out
_TEST_STEPS = 1200
_GLOBAL_RIDGE = 1e-6  # for each step


class Bandwidth(NamedTuple):
    neighbours: int
    ridge: float


# So few cannot choose their own bandwidth, and a narrow one would leave them out of reach.
_FEW_TERMINATIONS = 30
_FOR_FEW_TERMINATIONS = Bandwidth(64, 10.0)


class Bandwidths(NamedTuple):
    """One for each thing that is predicted."""

    next_point: Bandwidth
    reward: Bandwidth
    termination: Bandwidth


@dataclass(frozen=True)
class Neighbourhoods:
    """The nearest steps to some queries, nearest first."""

    inputs: np.ndarray  # [query, input]
    rows: np.ndarray  # [query, rank]
    distances: np.ndarray


class LocalRegression:
    """Predicts from the logged steps of one action."""

    def __init__(self, steps: PointSteps) -> None:
        self._steps = steps
        self._inputs = steps.inputs
        self._search = NeighbourSearch(steps.points)
        # Local fits model what one linear fit leaves over, so that a ridge shrinks towards it.
        design = with_ones(self._inputs)
        moved = design * ~steps.terminated[:, None]
        gram = moved.T @ moved + _GLOBAL_RIDGE * len(steps) * np.eye(design.shape[1])
        moves = steps.next_points - steps.points
        self._linear = np.linalg.solve(gram, moved.T @ moves)
        self._leftovers = (moves - design @ self._linear) * ~steps.terminated[:, None]

    def neighbourhoods(self, inputs: np.ndarray, count: int) -> Neighbourhoods:
        points = inputs[:, : self._search.width]
        distances, rows = self._search.nearest(points, count)
        return Neighbourhoods(inputs, rows, distances)

    def next_points(
        self, near: Neighbourhoods, bandwidth: Bandwidth, n_residuals: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean next point, and the residuals `[query, rank, coordinate]` of the nearest steps.

        Both are of the steps that did not terminate.
        """
        rows = near.rows[:, : bandwidth.neighbours]
        continued = ~self._steps.terminated[rows]
        targets = self._leftovers[rows]
        leftover, residuals = self._fit(near, bandwidth, targets, continued, n_residuals)
        mean = near.inputs[:, : self._search.width] + with_ones(near.inputs) @ self._linear
        return mean + leftover, residuals * continued[:, :n_residuals, None]

    def reward(self, near: Neighbourhoods, bandwidth: Bandwidth) -> tuple[np.ndarray, np.ndarray]:
        """The mean reward, and the variance of the neighbours' residuals."""
        return self._bounded(near, bandwidth, self._steps.reward)

    def termination(self, near: Neighbourhoods, bandwidth: Bandwidth) -> np.ndarray:
        """The probability that the step terminates."""
        return self._bounded(near, bandwidth, self._steps.terminated.astype(float))[0]

    def _bounded(
        self, near: Neighbourhoods, bandwidth: Bandwidth, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A prediction that stays within the neighbours' values, and the residual variance."""
        targets = values[near.rows[:, : bandwidth.neighbours]]
        lowest = targets.min(axis=1)
        highest = targets.max(axis=1)
        mean = lowest.copy()
        variance = np.zeros(len(mean))
        varies = lowest < highest
        if varies.any():
            some = Neighbourhoods(near.inputs[varies], near.rows[varies], near.distances[varies])
            predicted, residuals = self._fit(some, bandwidth, targets[varies, :, None])
            mean[varies] = predicted[:, 0]
            variance[varies] = np.mean(residuals**2, axis=(1, 2))
        return mean.clip(lowest, highest), variance

    def _fit(
        self,
        near: Neighbourhoods,
        bandwidth: Bandwidth,
        targets: np.ndarray,
        is_used: np.ndarray | bool = True,
        n_residuals: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The prediction at each query, and the residuals of its nearest steps."""
        distances = near.distances[:, : bandwidth.neighbours]
        radius = 1.05 * distances[:, -1:] + 1e-9
        offsets = self._inputs[near.rows[:, : bandwidth.neighbours]] - near.inputs[:, None]
        offsets[..., : self._search.width] /= radius[..., None]
        weights = (1 - (distances / radius) ** 2) * is_used
        coefficients = local_linear_fit(offsets, targets, weights, bandwidth.ridge)
        residuals = targets[:, :n_residuals] - with_ones(offsets[:, :n_residuals]) @ coefficients
        return coefficients[:, 0], residuals


def choose_bandwidths(steps: PointSteps, random: np.random.Generator) -> Bandwidths:
    """Those that predict held-out episodes best from the others. All actions count alike."""
    is_held_out = held_out(steps.episode)
    candidates = [Bandwidth(*pair) for pair in product(NEIGHBOUR_COUNTS, RIDGES)]
    errors = np.zeros((len(candidates), len(Bandwidths._fields)))
    actions = np.unique(steps.action)
    for action in actions:
        training = steps[(steps.action == action) & ~is_held_out]
        rows = random.permutation(np.flatnonzero((steps.action == action) & is_held_out))
        test = steps[rows[: -(-_TEST_STEPS // len(actions))]]
        if len(training) and len(test):
            regression = LocalRegression(training)
            near = regression.neighbourhoods(test.inputs, NEIGHBOUR_COUNTS[-1])
            errors += [_squared_errors(regression, near, each, test) for each in candidates]
    chosen = []
    for column in errors.T:
        by_count = column.reshape(len(NEIGHBOUR_COUNTS), len(RIDGES))
        count = np.argmax(by_count.min(axis=1) <= (1 + _TOLERANCE) * column.min())
        chosen.append(Bandwidth(NEIGHBOUR_COUNTS[count], RIDGES[by_count[count].argmin()]))
    best = Bandwidths(*chosen)
    if 0 < steps.terminated.sum() < _FEW_TERMINATIONS:
        return best._replace(termination=_FOR_FEW_TERMINATIONS)
    return best


def held_out(episode: np.ndarray) -> np.ndarray:
    """Whole episodes, since neighbours in time would flatter the narrowest bandwidth."""
    distinct, part = np.unique(episode, return_inverse=True)
    if len(distinct) < _LEAST_EPISODES:
        part = np.arange(len(episode)) * _LEAST_EPISODES // len(episode)
    return part % _HELD_OUT_EVERY == 0


def _squared_errors(
    regression: LocalRegression, near: Neighbourhoods, bandwidth: Bandwidth, test: PointSteps
) -> list[float]:
    next_points, _ = regression.next_points(near, bandwidth)
    reward, _ = regression.reward(near, bandwidth)
    errors = [
        (next_points - test.next_points)[~test.terminated],
        reward - test.reward,
        regression.termination(near, bandwidth) - test.terminated,
    ]
    return [np.sum(error**2) for error in errors]
