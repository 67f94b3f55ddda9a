"""How states and actions become cells, and what those cells are called."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from robomdp.display import Displayable
from robomdp.errors import DataError, short_list
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.grid import Grid

# Fills the part of a history that lies before the episode, and the whole cell of END.
ABSENT = int(np.iinfo(np.int64).max)
END = "<end>"  # the state after a step that terminated, where the source does not name one
_MAX_EXACT_SQUARE = 1 << 21  # below it, float32 holds the sums of products, and their halves
_PRODUCTS_PER_BLOCK = 1 << 24
_MAX_LISTED_NAMES = 8


@dataclass(frozen=True, repr=False)
class Discretizer(Displayable):
    """Turns states and actions into cells. Give it to `estimate` to bin more data the same way.

    A cell is a row of integers: those of the present state and then, for each step of `history`
    from the latest back, those of that step's state and action.

    Attributes:
        states: The grid or the clusters of the present state.
        actions: The grid of the action's columns.
        history: How many earlier steps a cell holds.
        labels: For each text column, the texts that its integers stand for.

    Example:
        >>> model = robomdp.estimate({"x": [-2.0, 0.5, 3.0]}, state="x", bins={"x": [0.0, 1.0]})
        >>> model.discretizer.cells([[0.2], [7.0]]).tolist()
        [[1], [2]]
        >>> model.discretizer.overview()["State"]
        'x (3 bins)'
    """

    states: Grid | Clusters
    actions: Grid
    history: int = 0
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The entries and summaries that make up the state."""
        return self.states.feature_names

    @property
    def width(self) -> int:
        """How many integers make a state's cell."""
        return self.states.width + self.history * (self.states.width + self.actions.width)

    def cells(self, states: ArrayLike) -> np.ndarray:
        """Turn `states[row, entry]` into cells `[row, integer]`, without their history."""
        return self.states.cells(np.asarray(states))

    def as_numbers(self, states: ArrayLike) -> np.ndarray:
        """Check states from outside, and turn their texts into codes: -1 for one never seen."""
        names = self.states.state_names
        states = np.array(states, object) if self.text_indices else np.asarray(states)
        if states.ndim == 1 and len(names) == 1:
            states = states[:, None]
        try:
            if self.text_indices and states.shape[1:] == (len(names),):
                for index in self.text_indices:
                    codes = self._codes[names[index]]
                    states[:, index] = [codes.get(str(text), -1) for text in states[:, index]]
                states = np.array(states.tolist())
            if np.isfinite(states).all():
                return states
        except (TypeError, ValueError):
            pass
        raise DataError(f"Cannot act on the state {states}. Give finite numbers.")

    @cached_property
    def text_indices(self) -> list[int]:
        """The state's entries that hold text."""
        return [index for index, name in enumerate(self.states.state_names) if name in self.labels]

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {
            name: {text: code for code, text in enumerate(texts)}
            for name, texts in self.labels.items()
        }

    @cached_property
    def action_texts(self) -> list[Sequence[str] | None]:
        """For each integer of an action's cell, the texts that it indexes, if it does."""
        return [self.labels.get(name) for name in self.actions.feature_names]

    @cached_property
    def state_texts(self) -> list[Sequence[str] | None]:
        """Like `action_texts`, for a state's cell."""
        present: list[Sequence[str] | None] = [None]
        if isinstance(self.states, Grid):
            present = [self.labels.get(name) for name in self.feature_names]
        return present + (present + self.action_texts) * self.history

    def state_label(self, cell: Sequence[int]) -> Hashable:
        """The label of a state's cell: a tuple, unless the state is one text or whole number."""
        if cell[0] == ABSENT:
            return END
        parts = _decoded(cell, self.state_texts)
        is_label = isinstance(self.states, Grid) and next(iter(self.states.edges.values())) is None
        return parts[0] if is_label and len(parts) == 1 else parts

    def action_label(self, cell: Sequence[int]) -> Hashable:
        """The label of an action's cell: a tuple for several columns, and 0 in a Markov chain."""
        parts = _decoded(cell, self.action_texts) or (0,)
        return parts[0] if len(parts) == 1 else parts

    def state_cell(self, label: Hashable) -> list[int]:
        """Invert `state_label`. Raises ValueError for what cannot be a label."""
        if isinstance(label, str) and label == END and END not in (self.state_texts[0] or ()):
            return [ABSENT] * self.width
        return _encoded(label, self.state_texts)

    def action_cell(self, label: Hashable) -> list[int]:
        """The cell of the action with this label. It inverts `action_label`."""
        return _encoded(label, self.action_texts) if self.actions.width else []

    def ranges(self, cell: Sequence[int]) -> dict[str, str | float | tuple[float, float]]:
        """A state's cell in physical terms: each feature's text, value or range."""
        if cell[0] == ABSENT:
            return {}
        ranges = self.states.ranges([int(index) for index in cell[: self.states.width]])
        described: dict[str, str | float | tuple[float, float]] = {}
        for name, (low, high) in ranges.items():
            if name in self.labels:
                described[name] = self.labels[name][int(low)]
            else:
                described[name] = low if low == high else (low, high)
        return described

    def nearest(self, cell: np.ndarray, others: np.ndarray) -> int:
        """The row of `others` nearest to `cell` in the present, with ties broken by history."""
        present = self.states.width
        distances = self.states.distances(cell[:present], others[:, :present], self.labels)
        return self._least(distances, cell, others)

    def nearest_each(self, cells: np.ndarray, others: np.ndarray) -> np.ndarray | None:
        """`nearest` among `others` for all `cells`, by matrix products. None if not exact."""
        states = self.states
        has_text = any(name in self.labels for name in states.feature_names)
        if not isinstance(states, Grid) or states.wrap or has_text:
            return None
        points = cells[:, : states.width].astype(np.float32)
        targets = others[:, : states.width].astype(np.float32)
        largest = float(max(np.abs(points).max(), np.abs(targets).max()))
        if states.width * largest**2 > _MAX_EXACT_SQUARE:
            return None
        half_norms = np.einsum("rk,rk->r", targets, targets) / 2
        block = max(1, _PRODUCTS_PER_BLOCK // len(targets))
        nearest = []
        for start in range(0, len(points), block):
            rows = slice(start, start + block)
            for cell, products in zip(cells[rows], points[rows] @ targets.T, strict=True):
                nearest.append(self._least(half_norms - products, cell, others))
        return np.array(nearest)

    def _least(self, distances: np.ndarray, cell: np.ndarray, others: np.ndarray) -> int:
        """Among the rows at the least distance, the one whose history is most like the cell's."""
        present = self.states.width
        closest = np.flatnonzero(distances == distances.min())
        return int(closest[(others[closest, present:] != cell[present:]).sum(axis=1).argmin()])

    def overview(self) -> dict[str, object]:
        """The columns and their bins in brief, as they are printed."""
        return {
            "State": short_list(self.states.describe(), _MAX_LISTED_NAMES),
            "Action": short_list(self.actions.describe(), _MAX_LISTED_NAMES) or None,
            "History (steps)": self.history or None,
        }

    def to_dict(self) -> dict[str, Any]:
        """As it is stored in model and policy files."""
        return {
            "states": self.states.to_dict(),
            "actions": self.actions.to_dict(),
            "history": self.history,
            "labels": dict(self.labels),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild a discretizer from `stored`, which `to_dict` returned."""
        kind = Clusters if "centres" in stored["states"] else Grid
        states = kind(**stored["states"])
        return cls(states, Grid(**stored["actions"]), stored["history"], stored["labels"])


def _decoded(cell: Sequence[int], texts: Sequence[Sequence[str] | None]) -> tuple[Any, ...]:
    return tuple(
        None if index == ABSENT else names[index] if names else int(index)
        for index, names in zip(cell, texts, strict=True)
    )


def _encoded(label: Any, texts: Sequence[Sequence[str] | None]) -> list[int]:
    parts = label if isinstance(label, tuple | list | np.ndarray) else [label]
    cell = []
    for part, names in zip(parts, texts, strict=True):
        if part is None:
            cell.append(ABSENT)
        elif names:
            cell.append(names.index(part))
        elif (
            isinstance(part, int | float | np.number)
            and abs(float(part)) < ABSENT
            and float(part).is_integer()
        ):
            cell.append(int(part))
        else:
            raise ValueError(f"{part!r} is not a whole number")
    return cell
