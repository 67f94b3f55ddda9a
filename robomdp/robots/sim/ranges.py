"""One episode's draw from the ranges of `[simulation]`."""

from statistics import NormalDist

import numpy as np

from robomdp.config.simulation import RANGE_KEYS, SimulationConfig

_OWN_STREAM = 7
# These come from the episode's main stream, in this order, so that stored seeds keep their meaning.
_MAIN_KEYS = ("friction", "mass_scale", "lag_scale", "latency_s")


class RangeSampler:
    """Each value is uniform in its range. Correlated ones are joined by a Gaussian copula."""

    def __init__(self, simulation: SimulationConfig) -> None:
        self._ranges = {key: getattr(simulation, key) for key in RANGE_KEYS}
        self._correlated, correlations = simulation.correlation_matrix()
        variances, directions = np.linalg.eigh(correlations)
        # Rounding may leave a slightly negative variance.
        root = directions * np.sqrt(variances.clip(0)) @ directions.T
        self._mixing = root / np.linalg.norm(root, axis=1, keepdims=True)

    def draw(self, random: np.random.Generator, seed: int) -> dict[str, float]:
        own_random = np.random.default_rng([_OWN_STREAM, seed])
        shares = {key: own_random.random() for key in RANGE_KEYS}
        shares |= {key: random.random() for key in _MAIN_KEYS}
        normals = self._mixing @ own_random.standard_normal(len(self._correlated))
        shares |= zip(self._correlated, map(NormalDist().cdf, normals), strict=True)
        return {key: low + (high - low) * shares[key] for key, (low, high) in self._ranges.items()}
