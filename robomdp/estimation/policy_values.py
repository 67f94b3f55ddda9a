"""A policy's inputs and outputs: states given by name, and the command for each action."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.logs.flatten import entry_names, leaves, normalized_name

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel

_MAX_LISTED_NAMES = 30


def named_entries(observation: Mapping[Any, Any]) -> dict[str, Any]:
    """An observation's values, under every name that a source could have given them."""
    entries = {}
    for key, leaf in leaves(observation, ""):
        if leaf.size == 1:
            entries[key] = leaf.item()
        entries |= zip(entry_names(key, leaf.shape), leaf.ravel().tolist(), strict=True)
    return {f"state_{name}": value for name, value in entries.items()} | entries


def values_in_order(given: Mapping[Any, Any], names: Sequence[str]) -> list[Any]:
    """The value of each name, whatever the letter case and spacing of its key."""
    normalized = {normalized_name(str(key)): value for key, value in given.items()}
    for name in names:
        if normalized_name(name) not in normalized:
            listed = ", ".join(names[:_MAX_LISTED_NAMES])
            raise DataError(f"The state has no '{name}'. Give {listed}.")
    return [given[name] if name in given else normalized[normalized_name(name)] for name in names]


def commands_of(model: "EstimatedModel") -> list[Any]:
    """What a policy returns for each of the model's actions."""
    if model.meaning.finite_actions:
        numbered = enumerate(model.actions)
        return [label if isinstance(label, int) else index for index, label in numbered]
    counts = model.transition_counts
    means = counts.action_sum / np.bincount(counts.action, counts.count)[:, None]
    rows = CellIndex(counts.action_cells).find(model.action_cells)
    commands = []
    for label, row in zip(model.actions, rows, strict=True):
        parts: list[Any] = list(label) if isinstance(label, tuple) else [label]
        for column, edges in enumerate(model.discretizer.actions.edges.values()):
            if edges is None:
                continue
            is_logged = row >= 0  # or else only a known row has this action
            value = means[row, column] if is_logged else _middle_of_bin(edges, parts[column])
            parts[column] = float(value)
        is_vector = len(parts) > 1 or model.meaning.action_names == ("action_0",)
        commands.append(parts if is_vector else parts[0])
    return commands


def _middle_of_bin(edges: np.ndarray, index: int) -> float:
    """For an open-ended bin, its one edge."""
    return edges[max(index - 1, 0) : index + 1].mean()


def command_array(commands: list[Any], allow_floats: bool) -> np.ndarray:
    """Numbers make a numeric array. Other labels stay Python objects."""
    is_integers = all(type(command) is int for command in commands)
    if is_integers or (allow_floats and np.array(commands).dtype.kind in "if"):
        return np.array(commands)
    return np.fromiter(map(as_label, commands), object, len(commands))


def as_json(label: Any) -> Any:
    """A label as JSON can hold it."""
    if isinstance(label, tuple | list | np.ndarray):
        return [as_json(part) for part in label]
    label = label.item() if isinstance(label, np.generic) else label
    return label if label is None or type(label) in (str, int, float, bool) else str(label)


def as_label(label: Any) -> Hashable:
    """Invert `as_json`: lists become tuples."""
    return tuple(map(as_label, label)) if isinstance(label, list) else label
