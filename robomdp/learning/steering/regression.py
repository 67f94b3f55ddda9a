"""Bayesian linear regression, with a prior variance for each group of features.

The variances and the noise are those that make the data most likely (MacKay, "Bayesian
interpolation", 1992). A group that the data does not need is thus shrunk to nothing.
"""

import numpy as np

_ITERATIONS = 30
# Both estimates start from these values, which count as a little data so that few rows are safe.
_WEIGHT_VARIANCE = 0.01
_WEIGHT_STRENGTH = 0.02
_NOISE_VARIANCE = 1e-3
_NOISE_STRENGTH = 2.0


def posterior_weights(features: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean weights for `features[row, feature]` and `targets[row]`, both of a size about 1.

    `groups[feature]` numbers the groups.
    """
    gram = features.T @ features
    moments = features.T @ targets
    total = targets @ targets
    variances = np.full(len(groups), _WEIGHT_VARIANCE)
    noise = _NOISE_VARIANCE
    for _ in range(_ITERATIONS):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
        weights = covariance @ moments / noise
        determined = 1 - covariance.diagonal() / variances  # by the data, from 0 to 1
        squares = np.bincount(groups, weights**2) + _WEIGHT_STRENGTH * _WEIGHT_VARIANCE
        variances = (squares / (np.bincount(groups, determined) + _WEIGHT_STRENGTH))[groups]
        residual = max(total - weights @ (2 * moments - gram @ weights), 0)
        freedom = len(targets) - determined.sum()
        noise = (residual + _NOISE_STRENGTH * _NOISE_VARIANCE) / (freedom + _NOISE_STRENGTH)
    return weights
