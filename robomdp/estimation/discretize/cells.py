"""Looking up cells among a model's states, and making their labels on demand."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from robomdp.estimation.discretize.discretizer import Discretizer

_MAX_SHOWN = 20


class CellIndex:
    """Looks rows up in `cells[state, integer]`, which are distinct and in ascending order."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells

    def find(self, cells: np.ndarray) -> np.ndarray:
        """The index of each row, or -1."""
        if not self.cells.shape[1]:
            return np.zeros(len(cells), np.int64)
        wanted = _as_bytes(cells)
        indices = np.minimum(self._sorted_bytes.searchsorted(wanted), len(self.cells) - 1)
        return np.where(self._sorted_bytes[indices] == wanted, indices, -1)

    @cached_property
    def _sorted_bytes(self) -> np.ndarray:
        return _as_bytes(self.cells)


def _as_bytes(cells: np.ndarray) -> np.ndarray:
    """One string for each row, such that the strings sort as the rows do."""
    unsigned = cells.astype(np.int64).view(np.uint64) ^ np.uint64(1 << 63)
    return unsigned.astype(">u8", order="C").view(f"S{8 * cells.shape[1]}")[:, 0]


class StateLabels(CellIndex, Sequence[Hashable]):
    """A model's states, as a sequence that compares equal to the list of its labels."""

    def __init__(self, cells: np.ndarray, discretizer: Discretizer) -> None:
        super().__init__(cells)
        self._discretizer = discretizer

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._discretizer.state_label(cell) for cell in self.cells[index].tolist()]
        return self._discretizer.state_label(self.cells[index].tolist())

    def index(self, label: Any, start: int = 0, stop: int | None = None) -> int:
        index = int(self.find(np.array([self._discretizer.state_cell(label)]))[0])
        if index not in range(len(self))[start:stop]:
            raise ValueError(f"{label!r} was not visited")
        return index

    def __contains__(self, label: object) -> bool:
        try:
            self.index(label)
        except ValueError:
            return False
        return True

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self[:] == list(other)

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self[:_MAX_SHOWN]))
        rest = f", ... {len(self)} states in all" if len(self) > _MAX_SHOWN else ""
        return f"[{shown}{rest}]"
