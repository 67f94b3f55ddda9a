"""How often the logger takes each action near each point."""

import numpy as np

from robomdp.estimation.smooth.neighbours import NeighbourSearch
from robomdp.estimation.smooth.regression import held_out
from robomdp.estimation.smooth.steps import PointSteps

_STEPS_PER_ACTION = 16  # in a point's vicinity
_LEAST_STEPS = 64
_WIDTHS = (2, 4, 8, 16, 32, 64)  # in ranks of neighbours
_TEST_STEPS = 2000
_LEAST_SUPPORT = 0.5


def action_support(
    steps: PointSteps, points: np.ndarray, n_actions: int, random: np.random.Generator
) -> np.ndarray:
    """`[point, action]`: the steps in a point's vicinity, shared as the logger's chances there.

    Held-out episodes tell how near a step must be to predict the logger's action. So a logger
    that never explores supports only its own action, even where it takes another close by.
    """
    n_tried = len(np.unique(steps.action))
    vicinity = min(len(steps), max(_LEAST_STEPS, _STEPS_PER_ACTION * n_tried))
    overall = np.bincount(steps.action, minlength=n_actions) / len(steps)
    width = _best_width(steps, overall, vicinity, random) if n_tried > 1 else None
    if width is None:
        return np.tile(vicinity * overall, (len(points), 1))
    nearby = _nearby_actions(steps, points, min(vicinity, 4 * width))
    chances = _chances(nearby, width, n_actions)
    support = vicinity * chances
    return np.where(support >= np.minimum(_LEAST_SUPPORT, support.max(axis=1)[:, None]), support, 0)


def _best_width(
    steps: PointSteps, overall: np.ndarray, vicinity: int, random: np.random.Generator
) -> int | None:
    """The width with the lowest Brier score, or None if the state does not predict the action."""
    is_held_out = held_out(steps.episode)
    test = steps[random.permutation(np.flatnonzero(is_held_out))[:_TEST_STEPS]]
    nearby = _nearby_actions(steps[~is_held_out], test.points, min(vicinity, 4 * _WIDTHS[-1]))
    taken = np.eye(len(overall))[test.action]
    scores: dict[int | None, float] = {None: np.sum((overall - taken) ** 2)}
    for width in _WIDTHS:
        scores[width] = np.sum((_chances(nearby[:, : 4 * width], width, len(overall)) - taken) ** 2)
    return min(scores, key=scores.__getitem__)


def _nearby_actions(steps: PointSteps, points: np.ndarray, count: int) -> np.ndarray:
    _, rows = NeighbourSearch(steps.points).nearest(points, count)
    return steps.action[rows]


def _chances(nearby: np.ndarray, width: int, n_actions: int) -> np.ndarray:
    """Each action's share of `nearby[point, rank]`, where weights fall by e every `width` ranks."""
    weights = np.exp(-np.arange(nearby.shape[1]) / width)
    pairs = np.arange(len(nearby))[:, None] * n_actions + nearby
    shares = np.broadcast_to(weights / weights.sum(), nearby.shape)
    return np.bincount(pairs.ravel(), shares.ravel(), len(nearby) * n_actions).reshape(
        -1, n_actions
    )
