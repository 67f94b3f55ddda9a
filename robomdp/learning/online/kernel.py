"""How alike the rewards of two state-action pairs are, fitted by marginal likelihood.

    k(x, y) = 1 + trend * clues(x) · clues(y) + amplitude * (m(x, y) + symmetry * m(x, mirror of y))

m is the Matérn 3/2 function of a squared distance d, which has a weight for each kind of
coordinate. `symmetry` runs from -1 to 1, so data that contradicts the mirror switches it off.
Rewards are in units of their spread. See Rasmussen and Williams, Gaussian Processes for Machine
Learning, sections 4.2 and 5.4.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize

from robomdp.learning.online.inputs import Points, Space, squared_distances

_USUAL_TREND, _USUAL_AMPLITUDE, _USUAL_NOISE, _USUAL_SYMMETRY = 0.2, 0.3, 0.02, 0.5
_LEEWAY = 1.0  # the standard deviation of each parameter about its usual value
_FARTHEST = 3.5  # and how far it may go
_ITERATIONS = 12


@dataclass(frozen=True)
class Kernel:
    # Logarithms of each kind's weight, the trend, the amplitude and the noise; artanh of symmetry.
    parameters: np.ndarray
    scale: np.ndarray  # [coordinate]: the length that adds 1 to d

    @classmethod
    def fit(
        cls,
        space: Space,
        spreads: np.ndarray,
        points: Points,
        targets: np.ndarray,
        earlier: Self | None,
    ) -> Self:
        usual = np.log([*space.usual_weights, _USUAL_TREND, _USUAL_AMPLITUDE, _USUAL_NOISE])
        usual = np.append(usual, np.arctanh(_USUAL_SYMMETRY))
        masks = [space.kind == kind for kind in range(space.n_kinds)]
        distances = [
            [squared_distances(points.coordinates[:, m], side[:, m]).ravel() for m in masks]
            for side in points.sides
        ]
        clue_products = (points.clues @ points.clues.T).ravel()
        best = optimize.minimize(
            surprise,
            earlier.parameters if earlier else usual,
            (usual, distances / spreads[:, None], clue_products, targets),
            method="L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(usual - _FARTHEST, usual + _FARTHEST),
            options={"maxiter": _ITERATIONS, "ftol": 1e-4},
        ).x
        return cls(best, np.sqrt(spreads / np.exp(best[:-4]))[space.kind])

    @property
    def weights(self) -> np.ndarray:
        return np.exp(self.parameters[:-4])

    @property
    def noise(self) -> float:
        return float(np.exp(self.parameters[-2]))

    @property
    def symmetry(self) -> float:
        return float(np.tanh(self.parameters[-1]))

    def between(self, these: Points, those: Points) -> np.ndarray:
        distances = [self.distances(these.coordinates, side) for side in those.sides]
        return self.at(distances, these.clues @ those.clues.T)

    def own(self, points: Points) -> np.ndarray:
        """k(x, x): the variance before any data."""
        gaps = [(points.coordinates - side) / self.scale for side in points.sides]
        return self.at([(gap**2).sum(axis=1) for gap in gaps], (points.clues**2).sum(axis=1))

    def distances(
        self, these: np.ndarray, those: np.ndarray, coordinates: slice = slice(None)
    ) -> np.ndarray:
        """d over some coordinates. The whole is the sum of its parts."""
        return squared_distances(these / self.scale[coordinates], those / self.scale[coordinates])

    def at(self, distances: list[np.ndarray], clue_products: np.ndarray) -> np.ndarray:
        """The kernel, from d to points and perhaps to their mirror images."""
        trend, amplitude = np.exp(self.parameters[-4:-2])
        total = 1 + trend * clue_products
        for share, side in zip((1, self.symmetry), distances, strict=False):
            total += amplitude * share * _matern(side)[0]
        return total


def _matern(squared_distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The function, and its slope."""
    reach = 2 * np.sqrt(squared_distance)
    decay = np.exp(-reach)
    return (1 + reach) * decay, -2 * decay


def surprise(
    parameters: np.ndarray,
    usual: np.ndarray,
    distances: np.ndarray,  # [side, kind, pair of points], before weighting
    clue_products: np.ndarray,
    targets: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The negative log posterior of the parameters, and its gradient."""
    weights, (trend, amplitude, noise) = np.exp(parameters[:-4]), np.exp(parameters[-4:-1])
    symmetry, size = np.tanh(parameters[-1]), len(targets)
    shares = amplitude * np.array([1, symmetry])[: len(distances)]
    near, falling = _matern(weights @ distances)
    smooth = shares @ near
    covariance = (1 + trend * clue_products + smooth).reshape(size, size) + noise * np.eye(size)
    factor = linalg.cho_factor(covariance)
    inverse = linalg.cho_solve(factor, np.eye(size))
    pull = inverse @ targets
    slope = (inverse - np.outer(pull, pull)).ravel() / 2  # with respect to the covariance
    gradient = np.r_[
        weights * (shares @ (distances @ (slope * falling)[..., None])[..., 0]),
        trend * (slope @ clue_products),
        slope @ smooth,
        noise * slope[:: size + 1].sum(),
        amplitude * (1 - symmetry**2) * (slope @ near[1]) if len(near) > 1 else 0,
    ]
    oddness = (parameters - usual) / _LEEWAY
    value = targets @ pull / 2 + np.log(factor[0].diagonal()).sum() + oddness @ oddness / 2
    return value, gradient + oddness / _LEEWAY
