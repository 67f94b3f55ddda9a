"""Policies that are given as tables: mappings, arrays, data frames and files."""

import ast
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from robomdp.errors import ConfigError, FileError, MismatchError, ModelError
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy_values import as_label
from robomdp.mdp import inputs

_SUFFIXES = (".csv", ".tsv", ".parquet")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def read_policy_table(path: Path) -> Mapping[Any, Any]:
    suffix = path.suffix.lower()
    try:
        if suffix == ".parquet":
            return _from_rows(pyarrow.parquet.read_table(path))
        options = pyarrow.csv.ParseOptions(delimiter="\t" if suffix == ".tsv" else ",")
        return _from_rows(pyarrow.csv.read_csv(path, parse_options=options))
    except (OSError, pa.ArrowException) as error:
        raise FileError(f"The policy {path} cannot be read ({error}). Check the file.") from error


def table_probabilities(policy: Any, model: EstimatedModel) -> np.ndarray:
    """π[s, a] over the model's states and actions. It leaves out what either one lacks."""
    if isinstance(policy, str):  # "uniform"
        return np.full(model.visits.shape, 1 / model.n_actions)
    probabilities = np.zeros(model.visits.shape)
    has_common_state = False
    for state, choice in _as_mapping(policy, model).items():
        by_action = choice if isinstance(choice, Mapping) else {choice: 1.0}
        weights = inputs.numbers("The policy", list(by_action.values()))
        inputs.require_distribution(f"The policy's probabilities in state {state!r}", weights)
        label = state if state in model.states else _parsed(state)
        if label not in model.states:
            continue
        has_common_state = True
        row = probabilities[model.state_index(label)]
        for action, weight in zip(by_action, weights, strict=True):
            number = action_number(model, action)
            if number < 0:
                number = action_number(model, _parsed(action))
            if number >= 0:
                row[number] += weight
    if not has_common_state:
        raise MismatchError(
            f"The policy lists none of the log's states, which are {model.states!r}. Use those "
            "labels, or give a function of the logged state."
        )
    return probabilities


def action_number(model: EstimatedModel, action: Hashable) -> int:
    """The index of an action in the model, or -1 if the log lacks it."""
    if isinstance(action, bool | float) and float(action).is_integer():
        action = int(action)
    try:
        return model.action_index(action)
    except ModelError:
        return -1


def _as_mapping(policy: Any, model: EstimatedModel) -> Mapping[Any, Any]:
    if hasattr(policy, "policy"):  # a result, such as a solution
        source = getattr(policy, "mdp", None)
        if source is None or not isinstance(policy.policy, np.ndarray):
            return _as_mapping(policy.policy, model)
        if getattr(policy, "horizon", None):
            raise ConfigError(
                "This policy has a horizon. Use evaluate(model, policy, horizon=...)."
            )
        cells = getattr(source, "discretizer", None)
        if cells and cells.states.to_dict() != model.discretizer.states.to_dict():
            raise MismatchError(
                "This solution has other bins. Give Policy.from_solution(model, solution)."
            )
        return _from_array(policy.policy, source.states, source.actions)
    is_columns = isinstance(policy, Mapping) and {"state", "action"} <= policy.keys()
    if is_columns or hasattr(policy, "columns"):
        return _from_rows(pa.table(policy))
    if isinstance(policy, Mapping):
        return policy
    array = inputs.numbers("The policy", policy)
    states = _numbered(model.states, len(array), "state")
    if array.ndim == 2:
        return _from_array(array, states, _numbered(model.actions, array.shape[1], "action"))
    if array.ndim != 1 or (array != array.round()).any():
        raise ModelError("An array holds action numbers policy[s], or probabilities[s, a].")
    n_actions = max(int(array.max()) + 1, model.n_actions)
    is_numbered = isinstance(model.actions[0], int)
    actions = range(n_actions) if is_numbered else _numbered(model.actions, n_actions, "action")
    return _from_array(array.astype(int), states, actions)


def _numbered(labels: Any, count: int, kind: str) -> Any:
    """What an array's axis stands for: the log's own numbers, or else the model's order."""
    if all(isinstance(label, int) and 0 <= label < count for label in labels if label != "<end>"):
        return range(count)
    if count != len(labels):
        raise ModelError(
            f"The policy's array has {count:,} {kind}s, and the log's model {len(labels):,}. "
            "Give {state: action}, in the log's labels."
        )
    return labels


def _from_array(table: np.ndarray, states: Any, actions: Any) -> Mapping[Any, Any]:
    """States with no action, which have -1 or a row of zeros, are left out."""
    rows = zip(states, table.tolist(), strict=True)
    if table.ndim == 1:
        return {state: actions[action] for state, action in rows if action >= 0}
    return {state: dict(zip(actions, row, strict=True)) for state, row in rows if any(row)}


def _from_rows(table: pa.Table) -> Mapping[Any, Any]:
    if not {"state", "action"} <= set(table.column_names) or "step" in table.column_names:
        raise ConfigError(
            f"The policy's table has the columns {', '.join(table.column_names)}. Give it state "
            "and action, and for a random policy also probability."
        )
    policy: dict[Hashable, dict[Hashable, float]] = {}
    for row in table.to_pylist():
        choices = policy.setdefault(as_label(row["state"]), {})
        choices[as_label(row["action"])] = row.get("probability", 1.0)
    return policy


def _parsed(label: Any) -> Any:
    """A table holds a tuple as text, such as "(2, 0)"."""
    try:
        return as_label(ast.literal_eval(label)) if isinstance(label, str) else label
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return label
