"""What it costs to depart from the logger. See docs/methods/safe-improvement.md."""

import numpy as np

from robomdp.mdp.safe.evidence import Evidence, shared_offset

_STANDARD_ERRORS = 2.0
_BORROWED_STEPS = 3  # a row's variance is shrunk towards its state's with this weight
_LEAST_SPREAD = 0.1  # of a typical reward, so that the logger wins ties
_PREFERENCE_DEVIATIONS = 3  # of χ², beyond which a logger does not choose uniformly


def departure_penalties(evidence: Evidence, values: np.ndarray, discount: float) -> np.ndarray:
    """`[s, a]`: how much more uncertain each action's value is than the most tried action's."""
    support = evidence.support
    if not _has_preferences(support):
        return np.zeros(support.shape)
    most = support.max(axis=1, keepdims=True).clip(1)
    # Counts that differ by their square root may do so by chance.
    enough = (most - np.sqrt(most)).clip(min=np.minimum(most, 2))
    excess = (support.clip(1) ** -0.5 - enough**-0.5).clip(0)
    penalties = _STANDARD_ERRORS * _spread(evidence, values, discount) * excess
    return np.where(evidence.is_known, 0, penalties)


def _has_preferences(support: np.ndarray) -> bool:
    """Pearson's test against a logger that takes all of its actions equally often in each state."""
    counts = support[support.any(axis=1)][:, support.any(axis=0)]
    expected = counts.mean(axis=1, keepdims=True)
    freedom = counts.size - len(counts)
    chi_squared = np.sum((counts - expected) ** 2 / expected)
    return bool(chi_squared > freedom + _PREFERENCE_DEVIATIONS * np.sqrt(2 * freedom))


def _spread(evidence: Evidence, values: np.ndarray, discount: float) -> np.ndarray:
    """`[s, a]`: the standard deviation of r + γ V(s'). A thin row borrows from its state's."""
    freedom = np.maximum(evidence.support - 1, 0)
    squares = freedom * _backup_variance(evidence, values, discount)
    overall = squares.sum() / max(freedom.sum(), 1)
    of_state = (squares.sum(axis=1) + overall) / (freedom.sum(axis=1) + 1)
    variance = (squares + _BORROWED_STEPS * of_state[:, None]) / (freedom + _BORROWED_STEPS)
    observed = evidence.observed
    rewards = observed.reward - shared_offset(observed.reward, observed.terminated)
    typical_reward = np.average(np.abs(rewards), weights=observed.weight)
    return np.sqrt(variance).clip(min=_LEAST_SPREAD * typical_reward)


def _backup_variance(evidence: Evidence, values: np.ndarray, discount: float) -> np.ndarray:
    """`[s, a]`: the variance of r + γ V(s') in the model."""
    outcomes = evidence.modelled
    size = evidence.support.size
    share = outcomes.weight / np.bincount(outcomes.pair, outcomes.weight)[outcomes.pair]
    backups = outcomes.backups(values, discount)
    deviations = backups - np.bincount(outcomes.pair, share * backups)[outcomes.pair]
    variance = np.bincount(outcomes.pair, share * (deviations**2 + outcomes.variance), size)
    return variance.reshape(evidence.support.shape)
