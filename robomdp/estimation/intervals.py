"""Confidence intervals for estimated probabilities."""

import numpy as np

from robomdp.errors import ConfigError


def clopper_pearson(
    proportion: np.ndarray, trials: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Limits that contain the true probability in at least `level` of all samples of this size."""
    from scipy.special import betaincinv  # slow to import, and `estimate` does not need it

    if not 0 < level < 1:
        raise ConfigError(f"The level is {level}. Give one between 0 and 1, such as 0.95.")
    successes = proportion * trials
    failures = (1 - proportion) * trials
    tail = (1 - level) / 2
    low = np.where(successes > 0, betaincinv(successes, failures + 1, tail), 0.0)
    high = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - tail), 1.0)
    return low, high
