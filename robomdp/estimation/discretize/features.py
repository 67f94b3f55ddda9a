"""Features: the numbers that a discretizer looks at."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import ConfigError, DataError, unknown

if TYPE_CHECKING:
    from robomdp.logs.dataset import Columns

Summaries = Mapping[str, Mapping[str, float]]
NO_SUMMARIES: Summaries = {}


class Features:
    """Chosen state entries and summaries, which are weighted sums of entries.

    Those in `wrap` are angles in radians, and are brought into [-π, π).
    """

    def __init__(
        self,
        state_names: Sequence[str],
        feature_names: Iterable[str],
        summaries: Summaries = NO_SUMMARIES,
        wrap: Collection[str] = (),
    ) -> None:
        self.state_names = tuple(state_names)
        self.feature_names = tuple(feature_names)
        self.summaries = {
            name: dict(summaries[name]) for name in self.feature_names if name in summaries
        }
        self._terms = {
            name: [(entry, float(weight)) for entry, weight in sorted(weights.items())]
            for name, weights in self.summaries.items()
        }
        self.wrap = tuple(name for name in self.feature_names if name in wrap)
        needed = [entry for name in self.feature_names for entry in summaries.get(name, [name])]
        indices = {name: index for index, name in enumerate(self.state_names)}
        for entry in needed:
            if entry not in indices:
                raise ConfigError(unknown("feature", entry, [*summaries, *state_names]))
        self._indices = {entry: indices[entry] for entry in needed}

    def values(self, columns: "Columns") -> dict[str, np.ndarray]:
        return {name: self._value(name, columns) for name in self.feature_names}

    def columns_of(self, states: np.ndarray) -> "Columns":
        """View the entries of `states[row, entry]` that the features need."""
        states = np.asarray(states)
        if states.ndim != 2 or states.shape[1] != len(self.state_names):
            raise DataError(
                f"Got states of shape {states.shape}. Give {len(self.state_names)} entries for "
                f"each state, from '{self.state_names[0]}' to '{self.state_names[-1]}'."
            )
        return {entry: states[:, index] for entry, index in self._indices.items()}

    def describe(self) -> list[str]:
        return list(self.feature_names)

    def to_dict(self) -> dict[str, Any]:
        return {"state_names": self.state_names, "summaries": self.summaries, "wrap": self.wrap}

    def _value(self, name: str, columns: "Columns") -> np.ndarray:
        value: Any
        if name in self.summaries:
            # In a fixed order, because a matrix product's rounding depends on the batch size.
            value = 0
            for entry, weight in self._terms[name]:
                column = columns[entry]
                # NumPy's own number makes arrays sum in double precision. Python's is quicker.
                value = value + column * (weight if type(column) is float else np.float64(weight))
        else:
            value = columns[name]
        if name in self.wrap:
            turn = np.float64(2 * np.pi)
            value = value - turn * np.floor(value / turn + 0.5)
        return value
