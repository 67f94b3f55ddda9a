"""What passes between a policy and its user: states by name, and the commands for actions."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from robomdp.errors import DataError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.logs.flatten import entry_names, leaves, normalized_name

if TYPE_CHECKING:
    from robomdp.estimation.model import EstimatedModel


def named_entries(observation: Mapping[Any, Any]) -> dict[str, Any]:
    """An observation's values, under every name that a source could have given them."""
    entries = {}
    for key, leaf in leaves(observation, ""):
        if leaf.size == 1:
            entries[key] = leaf.item()
        entries |= zip(entry_names(key, leaf.shape), leaf.ravel().tolist(), strict=True)
    return {f"state_{name}": value for name, value in entries.items()} | entries


def in_order(given: Mapping[Any, Any], names: Sequence[str]) -> list[Any]:
    by_plain = {normalized_name(str(key)): value for key, value in given.items()}
    if lacking := [name for name in names if normalized_name(name) not in by_plain]:
        raise DataError(f"The state has no '{lacking[0]}'. Give {', '.join(names[:30])}.")
    return [given[name] if name in given else by_plain[normalized_name(name)] for name in names]


def commands_of(model: "EstimatedModel") -> list[Any]:
    """What to send for each of the model's actions."""
    if model.meaning.finite_actions:
        return [label if isinstance(label, int) else i for i, label in enumerate(model.actions)]
    tally, edges = model.transition_counts, model.discretizer.actions.edges.values()
    means = tally.action_sum / np.bincount(tally.action, tally.count)[:, None]
    commands = []
    for label, row in zip(
        model.actions, CellIndex(tally.action_cells).find(model.action_cells), strict=True
    ):
        parts: list[Any] = list(label) if isinstance(label, tuple) else [label]
        for place, inner in enumerate(edges):
            if inner is not None and row >= 0:
                parts[place] = float(means[row, place])
            elif inner is not None:  # only a known row has it, so take the middle of its bin
                parts[place] = float(inner[max(parts[place] - 1, 0) : parts[place] + 1].mean())
        is_vector = len(parts) > 1 or model.meaning.action_names == ("action_0",)
        commands.append(parts if is_vector else parts[0])
    return commands


def as_array(commands: list[Any], numbers: bool) -> np.ndarray:
    """Numbers make a plain array. Other labels stay the objects that they are."""
    is_integers = all(type(command) is int for command in commands)
    if is_integers or (numbers and np.array(commands).dtype.kind in "if"):
        return np.array(commands)
    return np.fromiter(map(as_label, commands), object, len(commands))


def as_json(label: Any) -> Any:
    """A label as JSON can hold it."""
    if isinstance(label, tuple | list | np.ndarray):
        return [as_json(part) for part in label]
    label = label.item() if isinstance(label, np.generic) else label
    return label if label is None or type(label) in (str, int, float, bool) else str(label)


def as_label(label: Any) -> Hashable:
    return tuple(map(as_label, label)) if isinstance(label, list) else label
