"""Pooling a smooth model's points into regions that hold enough logged steps to count."""

import numpy as np

_REGIONS_PER_ROOT = (1, 2)


def poolings(points: np.ndarray, n_steps: np.ndarray) -> list[np.ndarray]:
    """Each gives a region for every point, and one more for the state beyond the data."""
    total = n_steps.sum()
    return [_regions(points, n_steps[:-1], np.sqrt(total) / factor) for factor in _REGIONS_PER_ROOT]


def _regions(points: np.ndarray, n_steps: np.ndarray, most_steps: float) -> np.ndarray:
    """Halve regions across their widest direction, until none holds over `most_steps`."""
    region = np.zeros(len(points) + 1, np.int64)
    n_regions = 0
    pending = [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if n_steps[rows].sum() > most_steps and len(rows) > 1:
            widest = points[rows].var(axis=0).argmax()
            pending += np.array_split(rows[np.argsort(points[rows, widest])], 2)
        else:
            region[rows] = n_regions
            n_regions += 1
    region[-1] = n_regions
    return region
