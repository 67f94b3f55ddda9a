"""The policy that is to be valued, whichever form it was given in."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from robomdp.analysis.check.off_policy.policy_tables import (
    action_number,
    is_table,
    read_policy_table,
    table_probabilities,
)
from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.errors import ConfigError, MismatchError, UserCodeError
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy, load_policy
from robomdp.estimation.policy_in_model import has_same_cells, policy_table
from robomdp.estimation.policy_values import as_json, as_label, commands_of
from robomdp.files import PathLike
from robomdp.mdp.policies import PolicyLike
from robomdp.user_code import NamedArrays, UserFunction, is_function_reference

GivenPolicy: TypeAlias = Policy | PathLike | Callable[..., Any] | PolicyLike
_BATCH_ROWS = 10_000
_FORMS = "Give a policy file, a table with the columns state and action, or file.py:function."


def load_given_policy(policy: GivenPolicy) -> Any:
    """Open a file or a function. This needs no data, so a mistake shows before the log is read."""
    if isinstance(policy, str | os.PathLike) and str(policy) != "uniform":
        name = os.fspath(policy)
        if is_function_reference(name):
            return UserFunction(name)
        if not Path(name).suffix and not Path(name).is_file():
            raise ConfigError(f"The policy '{name}' is not a file. {_FORMS}")
        policy = read_policy_table(Path(name)) if is_table(Path(name)) else load_policy(name)
    if isinstance(policy, Policy):
        if policy.horizon is not None:
            raise ConfigError(
                f"This policy has a horizon of {policy.horizon} steps, and `check` values a "
                "discounted return. Use evaluate(model, policy, horizon=...)."
            )
        return policy.copy()
    return UserFunction(policy) if callable(policy) else policy


def remembers(policy: object) -> bool:
    """Whether it is a `Policy` whose action depends on more than the present state."""
    if not isinstance(policy, Policy):
        return False
    return policy.follows_commands or bool(policy.discretizer and policy.discretizer.history)


class TargetPolicy(ABC):
    """Its probabilities are over the model's actions, so they leave out any that the log lacks."""

    def __init__(self, model: EstimatedModel) -> None:
        self._model = model
        self._logged: sparse.csr_array | None = None

    @property
    def can_be_simulated(self) -> bool:
        return True

    @abstractmethod
    def probabilities(self, states: np.ndarray, step: int = 0) -> sparse.csr_array:
        """π[row, action] for `states[row, entry]`."""

    def logged_probabilities(self, raw: RawSteps) -> sparse.csr_array:
        """π[row, action] in the state of each logged step. Every call must give the same steps."""
        if self._logged is None:
            self._logged = self._at_logged_steps(raw)
        return self._logged

    def _at_logged_steps(self, raw: RawSteps) -> sparse.csr_array:
        batches = np.array_split(raw.state, 1 + len(raw.state) // _BATCH_ROWS)
        return sparse.vstack([self.probabilities(batch) for batch in batches], "csr")

    def draw(self, states: np.ndarray, step: int, random: np.random.Generator) -> np.ndarray:
        """Actions like `RawSteps.action`. An index of -1 is an action that the log lacks."""
        cumulative = self.probabilities(states, step).toarray().cumsum(axis=1)
        is_reached = cumulative > random.random((len(states), 1)) * (1 - 1e-9)
        actions = np.where(is_reached.any(axis=1), is_reached.argmax(axis=1), -1)
        if not self._model.discretizer.actions.binned:
            return actions
        commands = np.array(commands_of(self._model), float).reshape(self._model.n_actions, -1)
        return np.where(actions[:, None] < 0, np.nan, commands[actions])


class TablePolicy(TargetPolicy):
    """A policy over the model's own states."""

    def __init__(self, model: EstimatedModel, probabilities: sparse.csr_array) -> None:
        super().__init__(model)
        no_action = sparse.csr_array((1, model.n_actions))  # for a cell that the model lacks
        self._table = sparse.vstack([probabilities, no_action], "csr")

    @property
    def can_be_simulated(self) -> bool:
        return not self._model.discretizer.history

    def probabilities(self, states: np.ndarray, step: int = 0) -> sparse.csr_array:
        return self._table[self._model.states.find(self._model.discretizer.cells(states))]

    def _at_logged_steps(self, raw: RawSteps) -> sparse.csr_array:
        return self._table[raw.steps.rows.state]


class ActingPolicy(TargetPolicy):
    """A `Policy` or a user's function, which sees the states as they were logged."""

    def __init__(self, model: EstimatedModel, policy: Policy | UserFunction) -> None:
        super().__init__(model)
        self._policy = policy
        names = model.meaning.state_names
        self._entries = list(range(len(names)))
        if isinstance(policy, Policy) and policy.discretizer:
            needed = policy.discretizer.states.state_names
            for name in needed:
                if name not in names:
                    raise MismatchError(
                        f"The policy acts on '{name}', which is not in the log's state. Add it "
                        "with --state, or give a log of the same task."
                    )
            self._entries = [names.index(name) for name in needed]
        if isinstance(policy, Policy) and policy.meaning and policy.meaning.finite_actions:
            is_named = isinstance(policy.actions[0], str) and isinstance(model.actions[0], str)
            if is_named and model.meaning.finite_actions and policy.actions != list(model.actions):
                raise MismatchError(
                    "The policy and the log have different actions. Give a log of the same task."
                )

    def probabilities(self, states: np.ndarray, step: int = 0) -> sparse.csr_array:
        model = self._model
        chosen = self._call(states, step)
        grid = model.discretizer.actions
        if grid.binned:
            cells = grid.cells(self._as_continuous(chosen))
            return _one_hot(CellIndex(model.action_cells).find(cells), model.n_actions)
        if chosen.ndim == 2 and chosen.shape[1] not in (1, grid.width):
            return self._as_probabilities(chosen)
        labels: list[Hashable] = [as_label(as_json(action)) for action in chosen.tolist()]
        numbers = {label: action_number(model, label) for label in set(labels)}
        return _one_hot(np.array([numbers[label] for label in labels]), model.n_actions)

    def draw(self, states: np.ndarray, step: int, random: np.random.Generator) -> np.ndarray:
        if self._model.discretizer.actions.binned:
            return self._as_continuous(self._call(states, step))
        return super().draw(states, step, random)

    def _at_logged_steps(self, raw: RawSteps) -> sparse.csr_array:
        if isinstance(self._policy, Policy) and remembers(self._policy):
            return _table_of(self._policy, self._model)[raw.steps.rows.state]
        return super()._at_logged_steps(raw)

    def _call(self, states: np.ndarray, step: int) -> np.ndarray:
        policy = self._policy
        states = self._with_texts(states)
        if isinstance(policy, UserFunction):
            chosen = policy.unchecked(NamedArrays(self._model.meaning.state_names, states))
            if chosen.ndim == 0:
                return np.full(len(states), chosen)
            if chosen.ndim > 2 or len(chosen) != len(states):
                raise self._wrong_result(f"shape {chosen.shape} for {len(states):,} states")
            if chosen.dtype.kind == "f" and not np.isfinite(chosen).all():
                raise self._wrong_result(str(chosen[~np.isfinite(chosen)][0]))
            return chosen
        steps = np.full(len(states), step)
        if policy.discretizer:
            return policy.act(states[:, self._entries], steps)[0]
        labels = [row[0] if len(row) == 1 else tuple(row) for row in states.tolist()]
        return policy.act(labels, steps)[0]

    def _with_texts(self, states: np.ndarray) -> np.ndarray:
        """The states as the user logged them: with texts, and with whole numbers as integers."""
        cells = self._model.discretizer
        if not cells.states.binned and len(cells.feature_names) == states.shape[1]:
            states = states.astype(np.int64)
        if not cells.text_indices:
            return states
        decoded = states.astype(object)
        for index in cells.text_indices:
            texts = np.array(cells.labels[cells.states.state_names[index]], object)
            decoded[:, index] = texts[states[:, index].astype(int)]
        return decoded

    def _as_continuous(self, chosen: np.ndarray) -> np.ndarray:
        width = self._model.discretizer.actions.width
        try:
            return np.array(chosen.tolist(), float).reshape(len(chosen), width)
        except ValueError:
            raise self._wrong_result(f"{chosen[0]!r} for a state") from None

    def _as_probabilities(self, given: np.ndarray) -> sparse.csr_array:
        model = self._model
        is_numeric = given.dtype.kind in "biuf"
        if not is_numeric or given.min() < 0 or np.abs(given.sum(axis=1) - 1).max() > 1e-5:
            raise self._wrong_result("rows that are not probabilities that sum to 1")
        if not (model.meaning.finite_actions or isinstance(model.actions[0], int)):
            raise self._wrong_result("probabilities, but the log's actions are not numbered")
        numbers = np.array([action_number(model, column) for column in range(given.shape[1])])
        if len(numbers) < model.n_actions or (numbers >= 0).sum() < model.n_actions:
            raise self._wrong_result(f"probabilities of the actions 0 to {len(numbers) - 1}")
        normalized = given / given.sum(axis=1, keepdims=True, dtype=float)
        return sparse.csr_array(normalized) @ _one_hot(numbers, model.n_actions)

    def _wrong_result(self, result: str) -> UserCodeError:
        actions = self._model.overview()["Actions"]
        return UserCodeError(
            f"The policy returned {result}. For each state return an action as the log has it, "
            f"or a probability for each action number from 0 up. The log's actions: {actions}."
        )


def target_policy(policy: Any, model: EstimatedModel) -> TargetPolicy:
    """`policy` is what `load_given_policy` returned."""
    if remembers(policy):
        if not has_same_cells(policy, model.discretizer):
            raise MismatchError(
                "This policy remembers earlier steps, so it is valued in its own cells. Leave out "
                "bins, clusters, history and discretizer."
            )
        if policy.follows_commands:  # its table is for its default command
            return TablePolicy(model, _table_of(policy, model))
    if isinstance(policy, Policy | UserFunction):
        return ActingPolicy(model, policy)
    if not (hasattr(policy, "__len__") or hasattr(policy, "policy")):
        raise ConfigError(f"The policy is {policy!r}. {_FORMS}")
    return TablePolicy(model, sparse.csr_array(table_probabilities(policy, model)))


def _table_of(policy: Policy, model: EstimatedModel) -> sparse.csr_array:
    return _one_hot(policy_table(policy, model, ~model.terminal)[0], model.n_actions)


def _one_hot(actions: np.ndarray, n_actions: int) -> sparse.csr_array:
    """π[row, action] of a deterministic choice. An action of -1 gives an empty row."""
    rows = np.flatnonzero(actions >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, actions[rows])), (len(actions), n_actions))
