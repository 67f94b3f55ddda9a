"""The Gaussian process's kernel: the covariance of the rewards of two state-action pairs.

    k(x, y) = 1 + trend * features(x) · features(y)
                + amplitude * (m(x, y) + symmetry * m(x, mirror of y))

m is the Matérn 3/2 function of a distance that has a weight for each group of coordinates. Rewards
are in units of their standard deviation. See docs/methods/learner.md, and Rasmussen and Williams,
Gaussian Processes for Machine Learning, sections 4.2 and 5.4.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize

from robomdp.learning.online.inputs import InputPoints, InputSpace, squared_distances

# The optimizer's variables have a standard normal prior about their defaults, and this limit.
_LARGEST_DEVIATION = 3.5
_ITERATIONS = 12


@dataclass(frozen=True)
class Hyperparameters:
    weights: np.ndarray  # of each group of coordinates
    trend: float = 0.2  # the variance of the linear part
    amplitude: float = 0.3  # the variance of the Matérn part
    noise: float = 0.02  # the variance of the noise
    symmetry: float = 0.5  # from -1 to 1, so data that contradicts the mirror switches it off

    def to_vector(self) -> np.ndarray:
        """As the optimizer's variables, which may take any real value."""
        logarithms = np.log([*self.weights, self.trend, self.amplitude, self.noise])
        return np.append(logarithms, np.arctanh(self.symmetry))

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> Self:
        *logarithms, artanh_symmetry = vector
        *weights, trend, amplitude, noise = np.exp(logarithms)
        return cls(np.array(weights), trend, amplitude, noise, np.tanh(artanh_symmetry))


class RewardKernel:
    """The kernel for one vector of hyperparameters. `variances` holds each group's."""

    def __init__(self, vector: np.ndarray, space: InputSpace, variances: np.ndarray) -> None:
        self._vector = vector
        self.parameters = Hyperparameters.from_vector(vector)
        self.scale = np.sqrt(variances / self.parameters.weights)[space.group]  # [coordinate]

    @classmethod
    def fit(
        cls,
        space: InputSpace,
        variances: np.ndarray,
        points: InputPoints,
        targets: np.ndarray,
        earlier: Self | None,
    ) -> Self:
        """Maximize the posterior of the hyperparameters, starting from those of `earlier`."""
        default = Hyperparameters(space.default_weights).to_vector()
        masks = [space.group == group for group in range(space.n_groups)]
        distances = [
            [squared_distances(points.coordinates[:, m], image[:, m]).ravel() for m in masks]
            for image in points.images
        ]
        feature_products = (points.features @ points.features.T).ravel()
        best = optimize.minimize(
            negative_log_posterior,
            earlier._vector if earlier else default,
            (default, distances / variances[:, None], feature_products, targets),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(default - _LARGEST_DEVIATION, default + _LARGEST_DEVIATION),
            options={"maxiter": _ITERATIONS, "ftol": 1e-4},
        )
        return cls(best.x, space, variances)

    def between(self, these: InputPoints, those: InputPoints) -> np.ndarray:
        """The kernel matrix `[these, those]`."""
        distances = [self.squared_distances(these.coordinates, image) for image in those.images]
        return self.from_distances(distances, these.features @ those.features.T)

    def diagonal(self, points: InputPoints) -> np.ndarray:
        """k(x, x): the variance before any data."""
        differences = [(points.coordinates - image) / self.scale for image in points.images]
        distances = [(difference**2).sum(axis=1) for difference in differences]
        return self.from_distances(distances, (points.features**2).sum(axis=1))

    def squared_distances(
        self, these: np.ndarray, those: np.ndarray, coordinates: slice = slice(None)
    ) -> np.ndarray:
        """Weighted squared distances over some coordinates. Those of several parts add up."""
        return squared_distances(these / self.scale[coordinates], those / self.scale[coordinates])

    def from_distances(
        self, distances: list[np.ndarray], feature_products: np.ndarray
    ) -> np.ndarray:
        """The kernel, from squared distances to points and perhaps to their mirror images."""
        parameters = self.parameters
        total = 1 + parameters.trend * feature_products
        for factor, to_image in zip((1, parameters.symmetry), distances, strict=False):
            matern, _ = _matern(to_image)
            total += parameters.amplitude * factor * matern
        return total


def _matern(squared_distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Matérn 3/2 function, and its derivative with respect to the squared distance."""
    scaled = 2 * np.sqrt(squared_distance)
    decay = np.exp(-scaled)
    return (1 + scaled) * decay, -2 * decay


def negative_log_posterior(
    vector: np.ndarray,
    default: np.ndarray,
    distances: np.ndarray,  # [image, group, pair of points], squared and not yet weighted
    feature_products: np.ndarray,  # [pair of points]
    targets: np.ndarray,
) -> tuple[float, np.ndarray]:
    """Its value for a vector of hyperparameters, up to a constant, and its gradient."""
    parameters = Hyperparameters.from_vector(vector)
    size = len(targets)
    has_mirror = len(distances) > 1
    amplitudes = parameters.amplitude * np.array([1, parameters.symmetry] if has_mirror else [1])
    matern, matern_slope = _matern(parameters.weights @ distances)
    smooth_part = amplitudes @ matern
    kernel = (1 + parameters.trend * feature_products + smooth_part).reshape(size, size)
    cholesky, is_lower = linalg.cho_factor(kernel + parameters.noise * np.eye(size))
    inverse = linalg.cho_solve((cholesky, is_lower), np.eye(size))
    alpha = inverse @ targets
    deviation = vector - default
    value = targets @ alpha / 2 + np.log(cholesky.diagonal()).sum() + deviation @ deviation / 2

    # Each `by_` is the derivative of the negative log likelihood with respect to that variable.
    by_covariance = (inverse - np.outer(alpha, alpha)).ravel() / 2
    by_image_and_weight = (distances @ (by_covariance * matern_slope)[..., None])[..., 0]
    by_log_weights = parameters.weights * (amplitudes @ by_image_and_weight)
    by_log_trend = parameters.trend * (by_covariance @ feature_products)
    by_log_amplitude = by_covariance @ smooth_part
    by_log_noise = parameters.noise * by_covariance.reshape(size, size).trace()
    by_artanh_symmetry = 0.0
    if has_mirror:
        tanh_slope = 1 - parameters.symmetry**2
        by_artanh_symmetry = parameters.amplitude * tanh_slope * (by_covariance @ matern[1])
    gradient = np.r_[
        by_log_weights, by_log_trend, by_log_amplitude, by_log_noise, by_artanh_symmetry
    ]
    return value, gradient + deviation
