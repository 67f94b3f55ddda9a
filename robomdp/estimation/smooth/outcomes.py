"""The outcomes of each action at each of a smooth model's points."""

import numpy as np

from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.smooth.points import Interpolator
from robomdp.estimation.smooth.regression import Bandwidths, LocalRegression
from robomdp.estimation.smooth.steps import PointSteps

_RESIDUALS = 10  # how many neighbours lend a pair their residuals, as the spread of its outcomes
_VALUES_PER_BLOCK = 1 << 19
_REACH_SAMPLES = 5000


def smooth_outcomes(
    steps: PointSteps, points: np.ndarray, support: np.ndarray, bandwidths: Bandwidths
) -> WeightedOutcomes:
    """Each pair's weights add up to its `support[point, action]`.

    A pair with no support gets no outcome. The state `len(points)` lies beyond the data, and is
    also where terminations lead.
    """
    regressions = {
        int(action): LocalRegression(steps[steps.action == action])
        for action in np.unique(steps.action)
    }
    n_actions = support.shape[1]
    arrivals = np.vstack([steps.next_points[~steps.terminated], points[:1]])
    interpolator = Interpolator(points, arrivals[:: 1 + len(arrivals) // _REACH_SAMPLES])
    n_neighbours = max(bandwidth.neighbours for bandwidth in bandwidths)
    inputs = np.pad(points, [(0, 0), (0, steps.action_offsets.shape[1])])
    block = max(1, _VALUES_PER_BLOCK // (n_neighbours * inputs.shape[1]))
    by_action = []
    for action, regression in regressions.items():
        supported = np.flatnonzero(support[:, action])
        for first in range(0, len(supported), block):
            states = supported[first : first + block]
            near = regression.neighbourhoods(inputs[states], n_neighbours)
            mean, residuals = regression.next_points(near, bandwidths.next_point, _RESIDUALS)
            successors, shares, beyond = interpolator.shares(mean, residuals)
            if n_actions == 1:  # the loss keeps a policy near the data, and a chain has no policy
                beyond[:] = 0
            ending = regression.termination(near, bandwidths.termination)
            going_on = (1 - ending)[:, None] * np.column_stack(
                [shares * (1 - beyond[:, None]), beyond]
            )
            weights = support[states, action, None] * np.column_stack([going_on, ending])
            # Two past the last point stands for a termination, until the outcomes are merged.
            ends = np.broadcast_to([len(points), len(points) + 1], (len(states), 2))
            by_action.append(
                _merged(
                    states * n_actions + action,
                    np.hstack([successors, ends]),
                    weights,
                    *regression.reward(near, bandwidths.reward),
                    len(points),
                )
            )
    columns = zip(*(vars(part).values() for part in by_action), strict=True)
    return WeightedOutcomes(*map(np.concatenate, columns))


def _merged(
    pairs: np.ndarray,
    successors: np.ndarray,
    weights: np.ndarray,
    reward: np.ndarray,
    variance: np.ndarray,
    n_points: int,
) -> WeightedOutcomes:
    """List `[pair, candidate]` arrays with one entry for each pair and successor."""
    keys = np.arange(len(pairs))[:, None] * (n_points + 2) + successors
    distinct, entry = np.unique(keys[weights > 0], return_inverse=True)
    row, successor = np.divmod(distinct, n_points + 2)
    return WeightedOutcomes(
        pair=pairs[row].astype(np.int32),
        next_state=np.minimum(successor, n_points).astype(np.int32),
        terminated=successor > n_points,
        weight=np.bincount(entry, weights[weights > 0]),
        count=np.zeros(len(row), np.int8),
        reward=reward[row],
        variance=variance[row],
    )
