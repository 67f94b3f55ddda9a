"""Cells fitted to the data by k-means."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from robomdp.estimation.discretize.features import NO_SUMMARIES, Features, Summaries
from robomdp.logs.dataset import Columns

_ROUNDS = 25
_POINTS_PER_CELL = 100  # more hardly move a centre
_SPACINGS = 100  # about how many centres are asked for the distance to their neighbour
_LEEWAY = 2  # how many times farther out than the data a state may lie, and still count as seen
_LEAST_REACH = 0.2  # of the data's spread: a simulator repeats its poses more exactly than a robot


class Clusters(Features):
    """A cell is the region nearest to one centre.

    Each feature is measured in units of its `scale`. An angle is a point on the unit circle, so
    it takes two of a centre's coordinates. A state beyond `reach` of every centre has a cell like
    any other, but is like none that was seen.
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
        points = _coordinates(values, features.wrap)
        spread = points.std(axis=0)
        scale = np.where(spread > 0, spread, 1.0)
        scale[len(values) - len(features.wrap) :] = np.sqrt(0.5)  # as if spread over the circle
        random = np.random.default_rng(seed)
        points = random.permutation(points)[: max(cells * _POINTS_PER_CELL, 10_000)] / scale
        centres = _k_means(points, cells, random) * scale
        centres = centres[np.lexsort(centres.T[::-1])]
        fitted = cls(
            feature_names=features.feature_names, centres=centres, scale=scale, **features.to_dict()
        )
        fitted.fit_reach(points * scale)
        return fitted

    def fit_reach(self, points: np.ndarray) -> None:
        """From the farthest of the data or, where cells hold one point each, their spacing."""
        points, centres = points / self.scale, self.centres / self.scale
        farthest = np.linalg.norm(points - centres[_nearest(points, centres)], axis=1).max()
        some = centres[:: 1 + len(centres) // _SPACINGS]
        spacings = [np.sort(np.linalg.norm(centres - c, axis=1))[:2].max() for c in some]
        least = _LEAST_REACH * np.sqrt(points.var(axis=0).sum())
        self.reach = float(max(_LEEWAY * farthest, _LEEWAY * np.median(spacings), least))

    def within_reach(self, states: np.ndarray, cells: np.ndarray) -> np.ndarray:
        points = self._points(self.values(self.columns_of(states)))
        apart = np.linalg.norm(points - self.centres[cells] / self.scale, axis=1)
        return apart <= (np.inf if self.reach is None else self.reach)

    def cells(self, states: np.ndarray) -> np.ndarray:
        """Turn `states[row, entry]` into the number of the nearest centre, as `[row, 1]`."""
        return self.cell_columns(self.columns_of(states))[0][:, None]

    def cell_columns(self, columns: Columns) -> list[np.ndarray]:
        return [self.nearest(self.values(columns))]

    def nearest(self, values: Columns) -> np.ndarray:
        return _nearest(self._points(values), self.centres / self.scale)

    def _points(self, values: Columns) -> np.ndarray:
        chosen = {name: values[name] for name in self.feature_names}
        return _coordinates(chosen, self.wrap) / self.scale

    def ranges(self, cell: Sequence[int]) -> dict[str, tuple[float, float]]:
        """The cell's centre, as ranges of no width."""
        centre = self.centres[cell[0]]
        straight = [name for name in self.feature_names if name not in self.wrap]
        cosines, sines = centre[len(straight) :].reshape(2, -1)
        places = [*centre[: len(straight)].tolist(), *np.arctan2(sines, cosines).tolist()]
        at = dict(zip([*straight, *self.wrap], places, strict=True))
        return {name: (at[name], at[name]) for name in self.feature_names}

    def distances(self, cell: np.ndarray, others: np.ndarray, text: Collection[str]) -> np.ndarray:
        apart = (self.centres - self.centres[cell[0]]) / self.scale
        return (apart**2).sum(axis=1)[others[:, 0]]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "feature_names": self.feature_names,
            "centres": self.centres.tolist(),
            "scale": self.scale.tolist(),
            "reach": self.reach,
        }


def _coordinates(values: Columns, wrap: Sequence[str]) -> np.ndarray:
    straight = [column for name, column in values.items() if name not in wrap]
    round_ = [turn(values[name]) for turn in (np.cos, np.sin) for name in wrap]
    return np.column_stack(straight + round_).astype(np.float64)


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    middle = centres.mean(axis=0)  # far from the origin, the products below would lose digits
    points, centres = points - middle, centres - middle
    half_norms = (centres**2).sum(axis=1) / 2
    block = max(1, (1 << 18) // len(centres))
    return np.concatenate(
        [
            (half_norms - points[start : start + block] @ centres.T).argmin(axis=1)
            for start in range(0, max(len(points), 1), block)
        ]
    )


def _k_means(points: np.ndarray, cells: int, random: np.random.Generator) -> np.ndarray:
    """Lloyd's rounds from a k-means++ start."""
    chosen, gaps = [0], np.full(len(points), np.inf)
    while len(chosen) < cells:
        gaps = np.minimum(gaps, ((points - points[chosen[-1]]) ** 2).sum(axis=1))
        if not gaps.any():  # every distinct point is a centre already
            break
        chosen.append(int(random.choice(len(points), p=gaps / gaps.sum())))
    centres = points[chosen]
    for _ in range(_ROUNDS):
        owner = _nearest(points, centres)
        sizes = np.bincount(owner)
        sums = np.column_stack([np.bincount(owner, coordinate) for coordinate in points.T])
        previous, centres = centres, sums[sizes > 0] / sizes[sizes > 0, None]
        if np.array_equal(previous, centres):
            break
    return centres
