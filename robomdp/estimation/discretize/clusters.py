"""Cells fitted to the data by k-means."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from robomdp.estimation.discretize.features import NO_SUMMARIES, Features, Summaries
from robomdp.logs.dataset import Columns

if TYPE_CHECKING:
    from scipy.spatial import KDTree

_MAX_ITERATIONS = 25
_POINTS_PER_CELL = 100  # more hardly move a centre
_MIN_POINTS = 10_000
_DISTANCES_PER_BLOCK = 1 << 15  # of a nearest-centre search: they stay in the cache
_TREE_CENTRES = 1000  # from this many on, a k-d tree searches batches faster
_TREE_BATCH = 16  # smaller ones, such as a robot's, are not worth loading SciPy for
_TREE_COORDINATES = 12
_SPACING_SAMPLES = 100  # about how many centres have the distance to their neighbour measured
_REACH_FACTOR = 2  # how many times farther out than the data a state may lie, and count as seen
_MIN_REACH = 0.2  # of the data's spread: a simulator repeats its poses more exactly than a robot


class Clusters(Features):
    """A cell is the region nearest to one centre.

    Each feature is measured in units of its `scale`. An angle is a point on the unit circle, so
    it takes two of a centre's coordinates. A state farther than `reach` from every centre still
    has a cell, but a policy reports it as unknown.
    """

    width = 1

    def __init__(
        self,
        state_names: Sequence[str],
        feature_names: Sequence[str],
        centres: Any,
        scale: Any,
        summaries: Summaries = NO_SUMMARIES,
        wrap: Collection[str] = (),
        reach: float | None = None,
    ) -> None:
        super().__init__(state_names, feature_names, summaries, wrap)
        self.centres = np.array(centres, np.float64)  # [cell, coordinate], in the features' units
        self.scale = np.array(scale, np.float64)  # [coordinate]
        self.reach = reach
        self.binned = list(self.feature_names)  # as in a grid: those of which a cell holds a range

    @classmethod
    def fit(cls, features: Features, values: Columns, cells: int, seed: int = 0) -> Self:
        """Place up to `cells` centres among a sample of the features' values."""
        points = coordinates(values, features.wrap)
        spread = points.std(axis=0)
        scale = np.where(spread > 0, spread, 1.0)
        n_linear = len(values) - len(features.wrap)
        scale[n_linear:] = np.sqrt(0.5)  # that of the cosine and sine of a uniform angle
        random = np.random.default_rng(seed)
        points = random.permutation(points)[: max(cells * _POINTS_PER_CELL, _MIN_POINTS)] / scale
        centres = _k_means(points, cells, random) * scale
        centres = centres[np.lexsort(centres.T[::-1])]
        fitted = cls(
            feature_names=features.feature_names, centres=centres, scale=scale, **features.to_dict()
        )
        fitted.fit_reach(points * scale)
        return fitted

    def fit_reach(self, points: np.ndarray) -> None:
        """Set `reach` from the farthest point or, if cells hold one point each, their spacing."""
        points = points / self.scale
        centres = self.centres / self.scale
        farthest = np.linalg.norm(points - centres[self._nearest_centres(points)], axis=1).max()
        spacings = []
        for centre in centres[:: 1 + len(centres) // _SPACING_SAMPLES]:
            to_itself_and_neighbour = np.sort(np.linalg.norm(centres - centre, axis=1))[:2]
            spacings.append(to_itself_and_neighbour.max())
        minimum = _MIN_REACH * np.sqrt(points.var(axis=0).sum())
        self.reach = float(max(_REACH_FACTOR * max(farthest, np.median(spacings)), minimum))

    def within_reach(self, states: np.ndarray, cells: np.ndarray) -> np.ndarray:
        points = self.points(self.values(self.columns_of(states)))
        distance = np.linalg.norm(points - self.centres[cells] / self.scale, axis=1)
        return distance <= (np.inf if self.reach is None else self.reach)

    def squared_distances(self, states: np.ndarray) -> np.ndarray:
        """`[row, cell]`, in units of `scale`. A row's do not depend on the other rows."""
        points = self.points(self.values(self.columns_of(states)))
        differences = points[:, None] - self.centres / self.scale
        return np.einsum("rck,rck->rc", differences, differences)

    def cells(self, states: np.ndarray) -> np.ndarray:
        """Turn `states[row, entry]` into the number of the nearest centre, as `[row, 1]`."""
        return self.cell_columns(self.columns_of(states))[0][:, None]

    def cell_columns(self, columns: Columns) -> list[np.ndarray]:
        return [self.nearest(self.values(columns))]

    def nearest(self, values: Columns) -> np.ndarray:
        return self._nearest_centres(self.points(values))

    def _nearest_centres(self, points: np.ndarray) -> np.ndarray:
        n_centres, width = self.centres.shape
        if n_centres >= _TREE_CENTRES and len(points) >= _TREE_BATCH and width <= _TREE_COORDINATES:
            return np.asarray(self._tree.query(points)[1])
        return self._search.nearest(points)

    @cached_property
    def _search(self) -> "_FullSearch":
        return _FullSearch(self.centres / self.scale)

    @cached_property
    def _tree(self) -> "KDTree":
        from scipy.spatial import KDTree

        return KDTree(self.centres / self.scale, balanced_tree=False)

    def points(self, values: Columns) -> np.ndarray:
        """`[row, coordinate]`, in units of `scale`."""
        chosen = {name: values[name] for name in self.feature_names}
        return coordinates(chosen, self.wrap) / self.scale

    def ranges(self, cell: Sequence[int]) -> dict[str, tuple[float, float]]:
        """The cell's centre, as ranges of no width."""
        values = self.centre_values(slice(cell[0], cell[0] + 1))
        return {name: (value.item(), value.item()) for name, value in values.items()}

    def centre_values(self, cells: slice = slice(None)) -> dict[str, np.ndarray]:
        """By feature, its value at each centre."""
        centres = self.centres[cells].T
        linear = [name for name in self.feature_names if name not in self.wrap]
        cosines, sines = np.split(centres[len(linear) :], 2)
        values = [*centres[: len(linear)], *np.arctan2(sines, cosines)]
        by_name = dict(zip([*linear, *self.wrap], values, strict=True))
        return {name: by_name[name] for name in self.feature_names}

    def distances(self, cell: np.ndarray, others: np.ndarray, text: Collection[str]) -> np.ndarray:
        distance = (self.centres - self.centres[cell[0]]) / self.scale
        return (distance**2).sum(axis=1)[others[:, 0]]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "feature_names": self.feature_names,
            "centres": self.centres.tolist(),
            "scale": self.scale.tolist(),
            "reach": self.reach,
        }


def coordinates(values: Columns, wrap: Sequence[str]) -> np.ndarray:
    """`[row, coordinate]`: the features that are no angles, then the cosines, then the sines."""
    linear = [column for name, column in values.items() if name not in wrap]
    circular = [function(values[name]) for function in (np.cos, np.sin) for name in wrap]
    return np.column_stack(linear + circular).astype(np.float64)


class _FullSearch:
    """Finds the nearest centre by comparing with all of them."""

    def __init__(self, centres: np.ndarray) -> None:
        # Far from the origin, the products below would lose digits.
        self._middle = centres.mean(axis=0)
        self._centres = centres - self._middle
        self._half_norms = (self._centres**2).sum(axis=1) / 2

    def nearest(self, points: np.ndarray) -> np.ndarray:
        points = points - self._middle
        block = max(1, _DISTANCES_PER_BLOCK // len(self._centres))
        nearest = np.empty(len(points), np.intp)
        for start in range(0, len(points), block):
            scores = points[start : start + block] @ self._centres.T
            scores -= self._half_norms  # higher for a nearer centre
            scores.argmax(axis=1, out=nearest[start : start + block])
        return nearest


def _k_means(points: np.ndarray, n_cells: int, random: np.random.Generator) -> np.ndarray:
    """Lloyd's algorithm from a k-means++ start. Centres that lose all their points are dropped.

    SciPy's `kmeans2` is several times slower from a few hundred centres on, since its k-means++
    takes time quadratic in their number. It also holds all point-centre distances at once.
    """
    chosen = [0]
    squared_distances = np.full(len(points), np.inf)
    while len(chosen) < n_cells:
        to_latest = ((points - points[chosen[-1]]) ** 2).sum(axis=1)
        squared_distances = np.minimum(squared_distances, to_latest)
        if not squared_distances.any():  # every distinct point is a centre already
            break
        probabilities = squared_distances / squared_distances.sum()
        chosen.append(int(random.choice(len(points), p=probabilities)))
    centres = points[chosen]
    for _ in range(_MAX_ITERATIONS):
        assignment = _FullSearch(centres).nearest(points)
        sizes = np.bincount(assignment)
        sums = np.column_stack([np.bincount(assignment, coordinate) for coordinate in points.T])
        previous = centres
        centres = sums[sizes > 0] / sizes[sizes > 0, None]
        if np.array_equal(previous, centres):
            break
    return centres
