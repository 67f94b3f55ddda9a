"""The weighted doubly robust correction of a model's value (Thomas and Brunskill, 2016).

It is the discounted sum of the model's errors at the logged steps, each weighted by how likely the
policy was to take its episode's actions so far. docs/methods/off-policy-evaluation.md gives the
formulas.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from robomdp.analysis.steps import Steps

_MIN_EFFECTIVE_EPISODES = 10
_MIN_EFFECTIVE_SHARE = 0.02  # of the episodes
_MIN_MEAN_WEIGHT = 0.5  # it is 1 if the logging policy could take every action of the policy
_SMALLEST_DISCOUNT = 1e-3  # later steps are left to the model


class Correction(NamedTuple):
    estimate: float
    margin: float  # the half-width of its 95% confidence interval
    steps: int  # the number of logged steps with a weight
    discounted_steps: float  # in an episode, on average, up to where the weights end


def doubly_robust_correction(
    steps: Steps,
    ratios: np.ndarray,
    residuals_of: Callable[[np.ndarray], np.ndarray],
    discount: float,
) -> Correction | None:
    """Follow the episodes from their starts, until too few of them carry the weight.

    Args:
        ratios: π(a|s) / b(a|s) for each row, where b is the logged probability. NaN if unknown.
        residuals_of: Gives r + γ V(s') - Q(s, a) for the rows with these indices.
    """
    starts = np.flatnonzero((steps.rows.step == 0) & np.isfinite(ratios))
    n_episodes = len(starts)
    min_effective = max(_MIN_EFFECTIVE_EPISODES, _MIN_EFFECTIVE_SHARE * n_episodes)
    continues = steps.has_next & np.isfinite(np.roll(ratios, -1))
    weights = np.ones(n_episodes)  # an episode that is over keeps its last one
    going = np.arange(n_episodes)
    used = []  # for each step number: its episodes, their rows and their discounted weights
    step = 0
    while len(going) and discount**step >= _SMALLEST_DISCOUNT:
        rows = starts[going] + step
        weights[going] *= ratios[rows]
        total = weights.sum()
        if total < _MIN_MEAN_WEIGHT * n_episodes or total**2 < min_effective * weights @ weights:
            break
        used.append((going, rows, discount**step * weights[going] / total))
        going = going[continues[rows] & (weights[going] > 0)]
        step += 1
    if not used:
        return None
    episodes, rows, shares = map(np.concatenate, zip(*used, strict=True))
    is_used = (shares > 0) & steps.rows.is_counted[rows]
    terms = shares[is_used] * residuals_of(rows[is_used])
    by_episode = np.bincount(episodes[is_used], terms, n_episodes)
    standard_error = np.sqrt(n_episodes) * by_episode.std(ddof=1)
    return Correction(
        estimate=float(by_episode.sum()),
        margin=float(stdtrit(min_effective - 1, 0.975) * standard_error),
        steps=int(is_used.sum()),
        discounted_steps=float(shares[is_used].sum()),
    )
