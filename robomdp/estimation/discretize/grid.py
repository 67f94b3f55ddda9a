"""The grid: a cell is one bin of each feature."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.estimation.discretize.features import NO_SUMMARIES, Features, Summaries

if TYPE_CHECKING:
    from robomdp.logs.dataset import Columns

_MAX_COMPARED_EDGES = 128  # with more edges, a binary search is faster than comparing with each
_MIN_COMPARED_VALUES = 2048  # and so it is for fewer values
_BLOCK_VALUES = 1 << 16  # that stay in the cache while they are compared with every edge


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
            name: None if inner is None else _checked_edges(name, inner)
            for name, inner in edges.items()
        }
        self.binned = [name for name, inner in self.edges.items() if inner is not None]
        self.binned_indices = [self.feature_names.index(name) for name in self.binned]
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
            # A robot asks at every step, and plain numbers are far quicker than arrays of one row.
            values = self.values(dict(zip(self.state_names, states[0].tolist(), strict=True)))
            return np.array([list(map(bisect_right, self._edge_lists, values.values()))])
        bins = self.cell_columns(self.columns_of(states))
        return np.array(bins, np.int64).reshape(self.width, len(states)).T

    def cell_columns(self, columns: "Columns") -> list[np.ndarray]:
        values = self.values(columns)
        return [
            _whole_numbers(name, values[name])
            if edges is None
            else bin_indices(values[name], edges)
            for name, edges in self.edges.items()
        ]

    def ranges(self, cell: Sequence[int]) -> dict[str, tuple[float, float]]:
        """The lowest and highest value of each feature in a cell."""
        ranges: dict[str, tuple[float, float]] = {}
        for (name, edges), index in zip(self.edges.items(), cell, strict=True):
            if edges is None:
                ranges[name] = (index, index)
            else:
                limit = np.pi if name in self.wrap else np.inf
                bounds = [-limit, *edges.tolist(), limit]
                ranges[name] = (bounds[index], bounds[index + 1])
        return ranges

    def distances(self, cell: np.ndarray, others: np.ndarray, text: Collection[str]) -> np.ndarray:
        """Squared distances in bins. Angles go the short way round, and all texts are 1 apart."""
        distance = np.abs(others - cell.astype(np.float64))
        for index, (name, edges) in enumerate(self.edges.items()):
            if name in text:
                distance[:, index] = distance[:, index] > 0
            elif name in self.wrap and edges is not None:
                distance[:, index] = np.minimum(
                    distance[:, index], len(edges) + 1 - distance[:, index]
                )
        return (distance**2).sum(axis=1)

    def describe(self) -> list[str]:
        """The features' names, each with its number of bins if it has any."""
        descriptions = []
        for name, edges in self.edges.items():
            if edges is None:
                descriptions.append(name)
            else:
                noun = "bins" if len(edges) else "bin"
                descriptions.append(f"{name} ({len(edges) + 1:,} {noun})")
        return descriptions

    def to_dict(self) -> dict[str, Any]:
        edges = {
            name: None if inner is None else inner.tolist() for name, inner in self.edges.items()
        }
        return super().to_dict() | {"edges": edges}


def bin_indices(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Count the edges at or below each value."""
    if len(edges) > _MAX_COMPARED_EDGES or len(values) < _MIN_COMPARED_VALUES:
        bins = edges.searchsorted(values, "right")
        return bins.astype(np.uint8 if len(edges) < 256 else np.int32)
    if values.dtype == np.float32:
        edges = _rounded_up_to_float32(edges)
    bins = np.zeros(len(values), np.uint8)
    for start in range(0, len(values), _BLOCK_VALUES):
        block = np.ascontiguousarray(values[start : start + _BLOCK_VALUES], edges.dtype)
        block_bins = bins[start : start + _BLOCK_VALUES]
        for edge in edges:
            block_bins += (block >= edge).view(np.uint8)
    return bins


def _rounded_up_to_float32(edges: np.ndarray) -> np.ndarray:
    """A float32 reaches the rounded edge exactly if it reaches the edge, and compares faster."""
    with np.errstate(over="ignore"):
        rounded = edges.astype(np.float32)
        return np.where(rounded < edges, np.nextafter(rounded, np.float32(np.inf)), rounded)


def _checked_edges(name: str, inner: Sequence[float]) -> np.ndarray:
    edges = np.array(inner, np.float64)
    if edges.ndim != 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise ConfigError(
            f"The edges of '{name}' are {edges.tolist()}. Give finite numbers in rising order; "
            "the first and last bins are open-ended."
        )
    return edges


def _whole_numbers(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "biu":
        return values
    not_whole = values[(values != np.round(values)) | (np.abs(values) > 2.0**53)]
    if len(not_whole):
        raise DataError(
            f"'{name}' holds {not_whole[0]}, so it is continuous and needs bins. Give "
            f"bins={{'{name}': 10}} (--bins {name}=10), or bins='auto' (--bins auto). "
            "To estimate a continuous state without bins, give smooth=True (--smooth)."
        )
    return values.astype(np.int64)
