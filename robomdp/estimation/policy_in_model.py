"""Finding a policy's actions in a model that may number its states and actions differently."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from robomdp.errors import MismatchError, ModelError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.policy_values import as_json, as_label

if TYPE_CHECKING:
    from robomdp.mdp import FiniteMDP

_USE_CHECK = "To value it from a log, use check(source, policy=...)."


class ActionTable(Protocol):
    """The parts of a `Policy` that are needed here."""

    cells: np.ndarray
    table: np.ndarray
    actions: list[Hashable]
    discretizer: Discretizer | None

    def act(self, states: Any, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...


def actions_in_model(policy: ActionTable, mdp: "FiniteMDP") -> np.ndarray:
    """`[step, state]`: indices into the model's actions, or -1 where it offers none."""
    cells = getattr(mdp, "discretizer", None)
    if cells and has_same_cells(policy, cells):
        table = policy_table(policy, mdp, mdp.acting)
    elif cells is None or (has_plain_states(cells) and not cells.actions.binned):
        table = _table_by_acting(policy, mdp)
    else:
        raise MismatchError(
            "The policy and the model bin their data differently. Estimate the model with "
            f"discretizer=policy.discretizer. {_USE_CHECK}"
        )
    is_offered = (table >= 0) & mdp.available[np.arange(mdp.n_states), table]
    is_missing = mdp.acting & ~is_offered.all(axis=0)
    if is_missing.any():
        state = mdp.states[int(is_missing.argmax())]
        raise ModelError(
            f"The model lacks the policy's action in {is_missing.sum():,} of its states, such as "
            f"{state!r}, which offers only {mdp.available_actions(state)}. {_USE_CHECK}"
        )
    return table


def has_same_cells(policy: ActionTable, cells: Discretizer) -> bool:
    """Whether both bin alike. They may still number their texts differently."""
    if policy.discretizer is None:
        return False
    without_texts = {"labels": None}
    return policy.discretizer.to_dict() | without_texts == cells.to_dict() | without_texts


def has_plain_states(cells: Discretizer) -> bool:
    """Whether a state's label is the logged state itself."""
    states = cells.states
    is_unbinned = isinstance(states, Grid) and not states.binned
    return is_unbinned and states.feature_names == states.state_names and not cells.history


def policy_table(policy: ActionTable, model: Any, is_needed: np.ndarray) -> np.ndarray:
    """`[step, state]`: the index of the policy's action in an estimated model with its cells.

    It is -1 where `is_needed[state]` is False, or the model lacks that action.
    """
    assert policy.discretizer
    # The two may number text values differently, so cells are matched through their labels.
    rows = []
    cells = []
    for row, cell in enumerate(policy.cells.tolist()):
        try:
            cells.append(model.discretizer.state_cell(policy.discretizer.state_label(cell)))
        except ValueError:  # a text that the model's data never had
            continue
        rows.append(row)
    if not rows:
        raise MismatchError("The policy and the model have no state in common. Check the log.")
    policy_cells = np.array(cells)
    order = np.lexsort(policy_cells.T[::-1])
    policy_cells = policy_cells[order]
    found = CellIndex(policy_cells).find(model.cells)
    for state in np.flatnonzero((found < 0) & is_needed):
        found[state] = model.discretizer.nearest(model.cells[state], policy_cells)
    index_of_action = {label: index for index, label in enumerate(model.actions)}
    actions = np.array([index_of_action.get(label, -1) for label in policy.actions])
    return np.where(is_needed, actions[policy.table[:, np.array(rows)[order][found]]], -1)


def _table_by_acting(policy: ActionTable, mdp: "FiniteMDP") -> np.ndarray:
    """Ask the policy what it does in each of the model's states."""
    if policy.discretizer and policy.discretizer.history:
        raise MismatchError(f"The policy uses history, which the model's states lack. {_USE_CHECK}")
    acting = np.flatnonzero(mdp.acting).tolist()
    labels = [mdp.states[state] for state in acting]
    table = np.full((len(policy.table), mdp.n_states), -1)
    for step in range(len(table)):
        actions, _ = policy.act(labels, np.full(len(labels), step))
        table[step, acting] = [mdp.action_index(as_label(as_json(action))) for action in actions]
    return table
