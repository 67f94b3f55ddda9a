"""What it costs to depart from the logger. See docs/methods/safe-improvement.md."""

import numpy as np

from robomdp.mdp.safe.evidence import Evidence

_STANDARD_ERRORS = 2.0
_BORROWED_STEPS = 3  # a row's variance is shrunk towards its state's with this weight
_LEAST_SPREAD = 0.1  # of a typical reward, so that the logger wins ties
_CHANCE = 1.0


def departure_penalties(evidence: Evidence, values: np.ndarray, discount: float) -> np.ndarray:
    """`[s, a]`: how much more uncertain each action's value is than the most tried action's."""
    support = evidence.support
    variance = _backup_variance(evidence, values, discount)
    freedom = np.maximum(support - 1, 0)
    squares = freedom * variance
    overall = squares.sum() / max(freedom.sum(), 1)
    of_state = (squares.sum(axis=1) + overall) / (freedom.sum(axis=1) + 1)
    spread = np.sqrt((squares + _BORROWED_STEPS * of_state[:, None]) / (freedom + _BORROWED_STEPS))
    spread = spread.clip(
        min=_LEAST_SPREAD
        * np.average(np.abs(evidence.observed.reward), weights=evidence.observed.weight)
    )
    most = support.max(axis=1, keepdims=True).clip(1)
    # Under a logger with no preference, counts differ by about their square root.
    enough = (most - _CHANCE * np.sqrt(most)).clip(min=np.minimum(most, 2))
    excess = (support.clip(1) ** -0.5 - enough**-0.5).clip(0)
    return np.where(evidence.is_known, 0, _STANDARD_ERRORS * spread * excess)


def _backup_variance(evidence: Evidence, values: np.ndarray, discount: float) -> np.ndarray:
    """`[s, a]`: the variance of r + γ V(s') in the model."""
    outcomes = evidence.modelled
    size = evidence.support.size
    share = outcomes.weight / np.bincount(outcomes.pair, outcomes.weight)[outcomes.pair]
    backups = outcomes.backups(values, discount)
    deviations = backups - np.bincount(outcomes.pair, share * backups)[outcomes.pair]
    variance = np.bincount(outcomes.pair, share * (deviations**2 + outcomes.variance), size)
    return variance.reshape(evidence.support.shape)
