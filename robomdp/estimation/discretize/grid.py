"""The grid: a cell is one bin of each feature."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.estimation.discretize.features import NO_SUMMARIES, Features, Summaries
from robomdp.estimation.grouping import bin_indices

if TYPE_CHECKING:
    from robomdp.logs.dataset import Columns


class Grid(Features):
    """Bins each feature by its inner edges: bin i holds edges[i - 1] <= value < edges[i].

    The first and last bins are open-ended. A feature whose edges are None holds whole numbers,
    which are their own bins.
    """

    def __init__(
        self,
        state_names: Sequence[str],
        edges: Mapping[str, Sequence[float] | None],
        summaries: Summaries = NO_SUMMARIES,
        wrap: Collection[str] = (),
    ) -> None:
        super().__init__(state_names, edges, summaries, wrap)
        self.edges = {
            name: None if inner is None else _checked(name, inner) for name, inner in edges.items()
        }
        self.binned = [name for name, inner in self.edges.items() if inner is not None]
        lists = [inner.tolist() for inner in self.edges.values() if inner is not None]
        self._edge_lists = lists if len(lists) == len(self.edges) else None

    @property
    def width(self) -> int:
        """How many integers make a cell."""
        return len(self.edges)

    def cells(self, states: np.ndarray) -> np.ndarray:
        """Turn `states[row, entry]` into bin indices `[row, feature]`."""
        states = np.asarray(states)
        if states.shape == (1, len(self.state_names)) and self._edge_lists:
            # A robot asks at every step, and arrays of one row cost ten times what numbers do.
            values = self.values(dict(zip(self.state_names, states[0].tolist(), strict=True)))
            return np.array([list(map(bisect_right, self._edge_lists, values.values()))])
        bins = self.cell_columns(self.columns_of(states))
        return np.array(bins, np.int64).reshape(self.width, len(states)).T

    def cell_columns(self, columns: "Columns") -> list[np.ndarray]:
        values = self.values(columns)
        return [
            _whole(name, values[name]) if edges is None else bin_indices(values[name], edges)
            for name, edges in self.edges.items()
        ]

    def ranges(self, cell: Sequence[int]) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each feature in a cell."""
        ranges: dict[str, tuple[float, float]] = {}
        for (name, edges), index in zip(self.edges.items(), cell, strict=True):
            if edges is None:
                ranges[name] = (index, index)
            else:
                reach = np.pi if name in self.wrap else np.inf
                bounds = [-reach, *edges.tolist(), reach]
                ranges[name] = (bounds[index], bounds[index + 1])
        return ranges

    def distances(self, cell: np.ndarray, others: np.ndarray, text: Collection[str]) -> np.ndarray:
        """Squared distances in bins. Angles go the short way round, and all texts are 1 apart."""
        apart = np.abs(others - cell.astype(np.float64))
        for place, (name, edges) in enumerate(self.edges.items()):
            if name in text:
                apart[:, place] = apart[:, place] > 0
            elif name in self.wrap and edges is not None:
                apart[:, place] = np.minimum(apart[:, place], len(edges) + 1 - apart[:, place])
        return (apart**2).sum(axis=1)

    def to_dict(self) -> dict[str, Any]:
        edges = {name: None if e is None else e.tolist() for name, e in self.edges.items()}
        return super().to_dict() | {"edges": edges}


def _checked(name: str, inner: Sequence[float]) -> np.ndarray:
    edges = np.array(inner, np.float64)
    if edges.ndim != 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise ConfigError(
            f"The edges of '{name}' are {edges.tolist()}. Give finite numbers in rising order; "
            "the first and last bins are open-ended."
        )
    return edges


def _whole(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biu":
        return values
    if len(odd := values[(values != np.round(values)) | (np.abs(values) > 2.0**53)]):
        raise DataError(
            f"'{name}' holds {odd[0]}, so it is continuous and needs bins. Give "
            f"bins={{'{name}': 10}} (--bins {name}=10), or bins='auto' (--bins auto)."
        )
    return values.astype(np.int64)
