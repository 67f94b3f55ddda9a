"""Finding the nearest of some points."""

import numpy as np
from scipy.spatial import KDTree

TREE_COORDINATES = 12  # with more, a tree visits most points, and a matrix product is faster
_SLACK = 0.5  # a tree's neighbour may be this share farther than the true one of its rank
_DISTANCES_PER_BLOCK = 1 << 20


class NeighbourSearch:
    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self.width = points.shape[1]
        self._tree = KDTree(points, balanced_tree=False) if self.width <= TREE_COORDINATES else None

    def nearest(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The distances and rows `[query, rank]` of the `count` nearest, or of all there are."""
        count = min(count, len(self._points))
        if self._tree is None:
            return self._among_all(queries, count)
        distances, rows = self._tree.query(queries, count, eps=_SLACK)
        shape = len(queries), count
        return np.reshape(distances, shape), np.reshape(rows, shape)

    def _among_all(self, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        middle = self._points.mean(axis=0)  # far from the origin, the products would lose digits
        points = (self._points - middle).astype(np.float32)
        half_norms = (points**2).sum(axis=1) / 2
        rows = np.empty((len(queries), count), np.int64)
        distances = np.empty(rows.shape)
        block = max(1, _DISTANCES_PER_BLOCK // len(points))
        for first in range(0, len(queries), block):
            some = slice(first, first + block)
            scores = half_norms - (queries[some] - middle).astype(np.float32) @ points.T
            if count == 1:
                rows[some, 0] = scores.argmin(axis=1)
            else:
                rows[some] = scores.argpartition(count - 1, axis=1)[:, :count]
            distances[some] = np.linalg.norm(self._points[rows[some]] - queries[some, None], axis=2)
        order = distances.argsort(axis=1)
        return np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1)
