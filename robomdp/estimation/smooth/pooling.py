"""Pooling a smooth model's points into regions that hold enough logged steps to count."""

import numpy as np

_REGIONS_PER_ROOT = (1, 2)  # times the square root of the number of steps
_LEAST_STEPS_TO_SPLIT = 40
_LEAST_SHARE = 0.2  # of a region's steps that each of its parts gets


def poolings(points: np.ndarray, n_steps: np.ndarray) -> list[np.ndarray]:
    """Each gives a region for every point, and one more for the state beyond the data."""
    root = np.sqrt(n_steps.sum())
    sizes = {max(_LEAST_STEPS_TO_SPLIT, root / factor) for factor in _REGIONS_PER_ROOT}
    return [_regions(points, n_steps[:-1], size) for size in sizes]


def _regions(points: np.ndarray, n_steps: np.ndarray, most_steps: float) -> np.ndarray:
    """Halve regions across their widest direction, until none holds over `most_steps`."""
    region = np.zeros(len(points) + 1, np.int64)
    n_regions = 0
    pending = [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if n_steps[rows].sum() > most_steps and len(rows) > 1:
            widest = points[rows].var(axis=0).argmax()
            rows = rows[np.argsort(points[rows, widest])]
            pending += np.split(rows, [_middle(n_steps[rows])])
        else:
            region[rows] = n_regions
            n_regions += 1
    region[-1] = n_regions
    return region


def _middle(n_steps: np.ndarray) -> int:
    """Where to cut: at half of the points, unless that leaves one part too few steps."""
    shares = n_steps.cumsum() / n_steps.sum()
    first, last = np.searchsorted(shares, [_LEAST_SHARE, 1 - _LEAST_SHARE])
    middle = min(max(len(n_steps) // 2, first + 1), last)
    return int(np.clip(middle, 1, len(n_steps) - 1))
