"""Many small ridge regressions at once, each about its own query."""

import numpy as np

_INTERCEPT_RIDGE = 1e-12  # keeps a fit with no weight solvable


def local_linear_fit(
    offsets: np.ndarray, targets: np.ndarray, weights: np.ndarray, ridge: float | np.ndarray
) -> np.ndarray:
    """Weighted least squares of `targets[query, step, target]` on `offsets[query, step, input]`.

    `ridge` acts on the slopes, and is one number or one for each query.

    Returns:
        `[query, 1 + input, target]`: the prediction at an offset of 0, and then the slopes.
    """
    design = with_ones(offsets)
    weighted = (design * weights[..., None]).transpose(0, 2, 1)
    gram = weighted @ design
    slopes = np.arange(1, design.shape[2])
    gram[:, 0, 0] += _INTERCEPT_RIDGE
    gram[:, slopes, slopes] += np.reshape(ridge, (-1, 1))
    return np.linalg.solve(gram, weighted @ targets)


def with_ones(inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([np.ones((*inputs.shape[:-1], 1)), inputs], axis=-1)
