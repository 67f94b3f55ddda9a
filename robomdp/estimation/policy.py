"""A solved policy that acts on raw states, and its file."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import BaseModel

from robomdp.errors import DataError, FileError, ModelError, unknown
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.estimation.signals import (
    as_array,
    as_json,
    as_label,
    commands_of,
    in_order,
    named_entries,
)
from robomdp.files import PathLike, load_archive, read_archive, save_archive, write_archive
from robomdp.logs.flatten import flatten
from robomdp.logs.header import Meaning

if TYPE_CHECKING:
    from robomdp.mdp import FiniteMDP

FORMAT_VERSION = 1
_MOST_REMEMBERED = 100_000  # cells whose row in the table is kept at hand


class Facts(BaseModel, frozen=True):
    """What a policy file says beside its arrays."""

    actions: list[Any]  # the model's labels
    commands: list[Any]  # what `act` returns for each
    meaning: Meaning | None = None
    reward: str = ""
    discount: float | None = None
    predicted_return: float | None = None
    horizon: int | None = None
    discretizer: dict[str, Any] | None = None
    states: list[Any] | None = None  # a hand-written model's labels, in place of a discretizer


class Policy:
    """A table of actions, with the discretizer that finds a state's row in it.

    An action comes back in the form that the data had: an index for a robomdp log, a label for a
    column of labels, and the mean of the logged values in its bin for a continuous column.

    A policy with history or a finite horizon remembers its episode. Call `reset()` before each
    one, or pass `steps`, where 0 begins an episode. Use a `copy()` for each robot or batch.
    """

    def __init__(
        self, facts: Facts, cells: np.ndarray, table: np.ndarray, action_cells: np.ndarray
    ) -> None:
        self._facts, self._action_cells = facts, action_cells
        self.cells = cells  # [known state, integer]
        self.table = table  # [step, known state]: action indices; one row without a horizon
        self.meaning, self.reward, self.discount = facts.meaning, facts.reward, facts.discount
        self.predicted_return, self.horizon = facts.predicted_return, facts.horizon
        self.actions = [as_label(label) for label in facts.actions]
        self.discretizer = Discretizer.from_dict(facts.discretizer) if facts.discretizer else None
        self._labels = {as_label(label): row for row, label in enumerate(facts.states or ())}
        self._commands = as_array(facts.commands, numbers=self.discretizer is not None)
        self._index = CellIndex(cells)
        self._met: dict[bytes, tuple[int, bool]] = {}
        self._calls = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None  # cells and actions

    @classmethod
    def from_solution(cls, model: "FiniteMDP", solution: Any) -> Self:
        """Make a policy from what `solve` gave for an estimated or a hand-written model."""
        from robomdp.estimation.model import EstimatedModel  # acting must not load SciPy

        table = np.atleast_2d(solution.policy).astype(np.int32)
        if not len(known := np.flatnonzero((table >= 0).all(axis=0))):
            raise ModelError("No state of this model has an action, so it has no policy.")
        facts: dict[str, Any] = {"actions": [as_json(label) for label in model.actions]}
        if solution.criterion != "average":
            facts["discount"] = solution.discount
            if model.start is not None:
                begins = np.flatnonzero(model.start)
                values = np.atleast_2d(solution.values)[0]
                facts["predicted_return"] = float(model.start[begins] @ values[begins])
        if np.ndim(solution.policy) == 2:
            facts["horizon"] = len(table)
        if isinstance(model, EstimatedModel):
            cells, action_cells = model.cells[known], model.action_cells
            facts |= {
                "commands": commands_of(model),
                "meaning": model.meaning,
                "reward": model.provenance.header.reward,
                "discretizer": model.discretizer.to_dict(),
            }
        else:
            cells, action_cells = known[:, None], np.arange(len(model.actions))[:, None]
            facts |= {"commands": facts["actions"], "states": [*map(as_json, model.states)]}
        return cls(Facts(**facts), cells, table[:, known], action_cells)

    def __call__(self, observation: Any, step: int | None = None) -> Any:
        """Act on one state: an array, a label, a mapping by name, or a Gymnasium observation."""
        states = [observation] if self.discretizer is None else self._as_row(observation)[None]
        action = self.act(states, np.array([self._calls if step is None else step]))[0][0]
        return action.item() if isinstance(action, np.generic) else action

    def act(
        self, states: Any, steps: np.ndarray | None = None, taken: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give an action for each of `states[row, entry]`, and whether the table knew the state.

        In a cell that was never seen or never left, it acts as in the nearest known one. Past
        its horizon it repeats the last step's rule, and counts no state as known.

        Args:
            steps: Each row's step in its episode. By default, the calls since `reset()`.
            taken: For a policy with history, the index of the action that each row really took
                at the step before, where that may differ from the one returned.
        """
        steps = np.full(len(states), self._calls) if steps is None else np.asarray(steps)
        self._calls += 1
        cells, familiar = self._cells(states)
        if depth := self.discretizer.history if self.discretizer else 0:
            cells = self._with_history(cells, steps, taken)
        rows, known = self._rows(cells)
        known &= familiar
        if self.horizon is not None:
            known &= steps < self.horizon
        actions = self.table[np.minimum(steps, len(self.table) - 1), rows]
        if depth:
            self._last = cells, actions
        return self._commands[actions], known

    def reset(self) -> None:
        """Begin a new episode."""
        self._calls = 0
        self._last = None

    def copy(self) -> Self:
        """The same policy with a memory of its own."""
        return type(self)(self._facts, self.cells, self.table, self._action_cells)

    def save(self, path: PathLike) -> None:
        save_archive(path, "policy", FORMAT_VERSION, *self._record())

    def to_bytes(self) -> bytes:
        """The bytes of the file that `save` writes."""
        write_archive(file := io.BytesIO(), "policy", FORMAT_VERSION, *self._record())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Policy":
        return _rebuilt("The policy", *read_archive(data, "The policy", "policy", FORMAT_VERSION))

    def _record(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"cells": self.cells, "table": self.table, "action_cells": self._action_cells}
        return self._facts.model_dump(mode="json"), arrays

    def _as_row(self, observation: Any) -> np.ndarray:
        assert self.discretizer
        names = self.discretizer.states.state_names
        if hasattr(observation, "keys"):  # a mapping, or a row of a data frame
            observation = tuple(in_order(named_entries(dict(observation)), names))
        if self.discretizer.text_places:
            return np.array(observation, object).ravel()
        return flatten(observation)

    def _cells(self, states: Any) -> tuple[np.ndarray, np.ndarray | bool]:
        """Also whether each state is like those that its cell was fitted to."""
        if self.discretizer is None:
            labels = [as_label(as_json(state)) for state in states]
            if strange := [label for label in labels if label not in self._labels]:
                raise DataError(unknown("state", strange[0], self._labels))
            return np.array([self._labels[label] for label in labels])[:, None], True
        if hasattr(states, "columns"):  # a data frame
            columns = {name: states[name] for name in states.columns}
            chosen = in_order(columns, self.discretizer.states.state_names)
            states = list(zip(*chosen, strict=True))
        cells = self.discretizer.cells(states := self.discretizer.as_numbers(states))
        if isinstance(self.discretizer.states, Clusters):
            return cells, self.discretizer.states.within_reach(states, cells[:, 0])
        return cells, True

    def _with_history(
        self, present: np.ndarray, steps: np.ndarray, taken: np.ndarray | None
    ) -> np.ndarray:
        now = present.shape[1]
        cells = np.full((len(present), self.cells.shape[1]), ABSENT)
        cells[:, :now] = present
        if (goes_on := steps > 0).any():
            if self._last is None or len(self._last[0]) != len(present):
                raise DataError(
                    "This policy uses history. Call it at every step from step 0 on, with the "
                    "same rows each time, and call reset() between episodes."
                )
            before, actions = self._last[0], self._last[1] if taken is None else taken
            past = np.hstack([before[:, :now], self._action_cells[actions], before[:, now:]])
            cells[goes_on, now:] = past[goes_on, : cells.shape[1] - now]
        return cells

    def _rows(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's row in the table or else the nearest, and whether it is its own."""
        if len(cells) == 1:  # a robot asks at every step, and mostly about cells that it has met
            row, is_own = self._row(cells[0])
            return np.array([row]), np.array([is_own])
        rows = self._index.find(cells)
        known = rows >= 0
        rows[~known] = [self._row(cell)[0] for cell in cells[~known]]
        return rows, known

    def _row(self, cell: np.ndarray) -> tuple[int, bool]:
        if (key := cell.tobytes()) not in self._met:
            if len(self._met) >= _MOST_REMEMBERED:
                self._met.clear()
            row = int(self._index.find(cell[None])[0])
            if not (is_own := row >= 0):
                # With no discretizer it is a terminal state, where no action matters.
                row = self.discretizer.nearest(cell, self.cells) if self.discretizer else 0
            self._met[key] = row, is_own
        return self._met[key]


def load_policy(path: PathLike) -> Policy:
    """Load a policy that `Policy.save` wrote. It runs no code."""
    if Path(path).is_file() and _is_another_format(Path(path)):
        raise FileError(
            f"{path} is not a policy that robomdp saved. To run another library's policy, load it "
            "in a Python function that takes states and returns actions, and give that as "
            "file.py:function."
        )
    return _rebuilt(path, *load_archive(path, "policy", FORMAT_VERSION))


def _is_another_format(path: Path) -> bool:
    """Whether it is a file such as a network's weights, and not a damaged one of ours."""
    try:
        with path.open("rb") as file:
            start = file.read(64)  # a zip file begins with its first member's name
    except OSError:  # for the loader to explain
        return False
    if b"robomdp.npy" in start or not start:
        return False
    if path.suffix != ".npz":
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "robomdp.npy" not in archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return False


def _rebuilt(name: PathLike, facts: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Policy:
    try:
        policy = Policy(Facts.model_validate(facts), **arrays)
        states, width = policy.cells.shape
        is_whole = (
            policy.table.shape == (policy.horizon or 1, states)
            and policy.table.dtype.kind == "i"
            and 0 <= policy.table.min() <= policy.table.max() < len(facts["commands"])
            and width == (policy.discretizer.width if policy.discretizer else 1)
        )
        if not is_whole:
            raise ValueError("its table does not fit its states and actions")
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(f"{name} is not a whole policy ({error}). Solve it again.") from error
    return policy
