"""The logged points that are a smooth model's states, and sharing an outcome among them."""

import numpy as np

from robomdp.estimation.smooth.neighbours import TREE_COORDINATES, NeighbourSearch

_DENSITY_RANK = 8
_THINNING = 2.0  # a point's chance grows with this power of the distance to its neighbours
_UNIFORM_SHARE = 0.25  # of the points, so that a tight cluster of states is never left without one
_AROUND_MEAN = 8  # how many points near the mean outcome may get a share
_AROUND_MEAN_WEIGHT = 0.1  # of all these together, before the tilt
_NEWTON_STEPS = 4
_TILT_RIDGE = 0.01  # keeps the tilt finite where the mean lies outside its points
_LEAST_SHARE = 0.005
_REACH_QUANTILE = 0.99
_REACH_FACTOR = 1.5
_MISS_LOSS = 0.1  # the part that is lost where the shares miss their mean by the reach


def choose_points(logged: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The rows of up to `count` distinct points. Dense regions are thinned the most."""
    _, rows = np.unique(logged, axis=0, return_index=True)
    if len(rows) <= count:
        return rows
    rows = random.permutation(rows)
    if logged.shape[1] > TREE_COORDINATES:  # the search below then takes quadratic time
        rows = rows[: 2 * count]
    points = logged[rows]
    spacing = NeighbourSearch(points).nearest(points, _DENSITY_RANK)[0][:, -1]
    # The smallest of exponential draws, each over its weight, are a weighted sample.
    keys = random.exponential(size=len(rows)) / (spacing**_THINNING + np.finfo(float).eps)
    keys[: int(_UNIFORM_SHARE * count)] = 0
    return np.sort(rows[np.argpartition(keys, count)[:count]])


class Interpolator:
    """Turns outcomes, which fall between the points, into probabilities of points."""

    def __init__(self, points: np.ndarray, logged_next: np.ndarray) -> None:
        self._points = points
        self._search = NeighbourSearch(points)
        # A logged point that is a state has a distance of 0, so take each one's second nearest.
        gaps = self._search.nearest(logged_next, 2)[0][:, -1]
        self._reach = _REACH_FACTOR * np.quantile(gaps, _REACH_QUANTILE) + 1e-9

    def shares(
        self, mean: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Share out the outcomes `mean[pair] + residuals[pair, outcome]`.

        Returns:
            Points `[pair, candidate]`, which may repeat; their shares, which sum to 1; and the
            part of each pair's outcomes that lies beyond the data.
        """
        n_pairs, n_outcomes, width = residuals.shape
        outcomes = mean[:, None] + residuals
        gaps, hit = self._search.nearest(outcomes.reshape(-1, width), 1)
        reach = self._reach + np.sqrt(np.sum(residuals**2, axis=2).mean(axis=1))
        beyond = (gaps.reshape(n_pairs, -1) / reach[:, None] - 1).clip(0, 1).mean(axis=1)
        _, around = self._search.nearest(mean, _AROUND_MEAN)
        candidates = np.hstack([hit.reshape(n_pairs, -1), around])
        by_rank = 1 / np.arange(1, around.shape[1] + 1)
        weights = np.r_[
            np.ones(n_outcomes) / n_outcomes, _AROUND_MEAN_WEIGHT * by_rank / by_rank.sum()
        ]
        offsets = self._points[candidates] - mean[:, None]
        shares = _tilted(weights, offsets)
        miss = np.linalg.norm((shares[:, None] @ offsets)[:, 0], axis=1) / reach
        beyond = np.maximum(beyond, (_MISS_LOSS * miss**2).clip(max=1))
        shares[shares < _LEAST_SHARE] = 0
        return candidates, shares / shares.sum(axis=1, keepdims=True), beyond


def _tilted(weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Shares ∝ weights × exp(tilt · offset), whose mean offset `[pair, candidate]` is nearly 0.

    Without the tilt, a step shorter than the spacing of the points would get nowhere.
    """
    size = np.sqrt(np.mean(offsets**2, axis=(1, 2), keepdims=True))
    offsets = offsets / (size + 1e-12)
    n_pairs, _, width = offsets.shape
    tilt = np.zeros((n_pairs, width, 1))
    shares = np.tile(weights / weights.sum(), (n_pairs, 1))[..., None]
    for _ in range(_NEWTON_STEPS):
        weighted = (shares * offsets).transpose(0, 2, 1)
        mean = weighted.sum(axis=2, keepdims=True)
        curvature = weighted @ offsets - mean * mean.transpose(0, 2, 1)
        step = np.linalg.solve(curvature + _TILT_RIDGE * np.eye(width), mean + _TILT_RIDGE * tilt)
        change = offsets @ step
        # A full step can overshoot, so no share may change by a factor of more than e³.
        tilt -= step / np.maximum(np.ptp(change, axis=1, keepdims=True) / 3, 1)
        exponents = offsets @ tilt
        shares = weights[:, None] * np.exp(exponents - exponents.max(axis=1, keepdims=True))
        shares /= shares.sum(axis=1, keepdims=True)
    return shares[..., 0]
