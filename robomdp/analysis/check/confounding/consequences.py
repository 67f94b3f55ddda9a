"""Recognizing columns that record a step's action or outcome, and so cannot have caused them.

Such a column goes with both the action and the outcome, just as a confounder does.
"""

import numpy as np

from robomdp.analysis.steps import Steps, centred

_EXACT = 1e-4  # the share of a variance that rounding in a text file may leave unexplained
_WIDEST_GAP = 0.1  # in standard deviations of the reward


def is_derived(values: np.ndarray, steps: Steps) -> bool:
    """Whether a column can be computed from the actions or the rewards."""
    if centred(values, steps.pair).var() <= _EXACT * centred(values, steps.rows.state).var():
        return True
    reward = steps.rows.reward
    if reward is None or not np.ptp(reward):
        return False
    follows, episode = steps.follows, np.unique(steps.rows.episode, return_inverse=True)[1]
    earlier = np.roll(values, 1)
    later = np.where(np.roll(follows, -1), np.roll(values, -1), 0)
    is_running_sum = _is_linear(reward[follows], values[follows], earlier[follows])
    is_return_to_go = _is_linear(reward, values, later)
    is_episode_return = episode[-1] > 9 and _is_linear(
        values, np.bincount(episode, reward)[episode]
    )
    return is_running_sum or is_return_to_go or is_episode_return or _is_step_in(values, reward)


def beyond_outcome(values: np.ndarray, steps: Steps) -> np.ndarray:
    """What is left of a column after a regression on the next state and the reward.

    Of a reading of the outcome only noise is left, which says nothing about the action.
    """
    left = centred(values, steps.outcome)
    if steps.rows.reward is not None:
        left = _residuals(left, centred(steps.rows.reward, steps.outcome))
    return left * (left.var() > _EXACT * values.var())


def _residuals(target: np.ndarray, *inputs: np.ndarray) -> np.ndarray:
    matrix = np.column_stack([values - values.mean() for values in inputs])
    target = target - target.mean()
    return target - matrix @ np.linalg.lstsq(matrix, target)[0]


def _is_linear(target: np.ndarray, *inputs: np.ndarray) -> bool:
    return len(target) > 9 and bool(_residuals(target, *inputs).var() < _EXACT * target.var())


def _is_step_in(values: np.ndarray, reward: np.ndarray) -> bool:
    """Whether a column marks where a continuous reward passes a threshold, such as 0.7."""
    order = np.argsort(reward)
    changes = np.diff(values[order])
    is_monotone = (changes >= 0).all() or (changes <= 0).all()
    gaps = np.diff(reward[order])[changes != 0]
    return bool(is_monotone and (gaps > 0).all() and np.median(gaps) < _WIDEST_GAP * reward.std())
