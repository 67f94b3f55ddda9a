"""A solved policy that acts on raw states, and its file."""

import copy
import io
import zipfile
from collections.abc import Collection, Hashable, Mapping, Sized
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel

from robomdp.display import Displayable, Tabular
from robomdp.errors import ConfigError, DataError, FileError, ModelError, short_list, unknown
from robomdp.estimation.bank.conditions import condition_names
from robomdp.estimation.bank.controller import BankController
from robomdp.estimation.bank.tables import BankTables
from robomdp.estimation.command_tracker import (
    STAND,
    CommandTracker,
    TrackingTables,
    checked_commands,
)
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.estimation.policy_in_model import actions_in_model
from robomdp.estimation.policy_values import (
    as_json,
    as_label,
    command_array,
    commands_of,
    named_entries,
    values_in_order,
)
from robomdp.files import PathLike, load_archive, read_archive, save_archive, write_archive
from robomdp.logs.flatten import flatten
from robomdp.logs.header import Meaning

if TYPE_CHECKING:
    import pyarrow as pa

    from robomdp.estimation.model import EstimatedModel
    from robomdp.mdp import FiniteMDP
    from robomdp.mdp.solution import Solution

FORMAT_VERSION = 3  # of a bank. One that only follows commands is written as 2, and others as 1
_BANK_PREFIX = "bank_"
_MIN_BATCH_SEARCH = 8  # unknown cells; fewer are searched for one by one
_MAX_CACHED_CELLS = 100_000
_MAX_LISTED_NAMES = 8

StateLike: TypeAlias = Hashable | Collection[Any]  # a label, an array, or a mapping by name
StatesLike: TypeAlias = Sized  # an array, a list, or a data frame


class PolicyMetadata(BaseModel, frozen=True):
    """What a policy file holds besides its arrays."""

    actions: list[Any]  # the model's labels
    commands: list[Any]  # what `act` returns for each
    meaning: Meaning | None = None
    reward: str = ""
    discount: float | None = None
    predicted_return: float | None = None
    horizon: int | None = None
    discretizer: dict[str, Any] | None = None
    states: list[Any] | None = None  # a hand-written model's labels, in place of a discretizer
    default_command: tuple[float, float, float] | None = None  # if it follows commands
    legs: tuple[str, ...] = ()  # if it has a bank


class Policy(Displayable, Tabular):
    """A table of actions, with the discretizer that finds a state's row in it.

    An action comes back in the form that the data had: an index for a robomdp log, a label for a
    column of labels, and the mean of the logged values in its bin for a continuous column.

    A policy that `learn` made on a tuned config follows velocity commands. Its table holds the
    actions for the config's own command, which by default is top speed forward.

    On a config with fault gaits it also has a bank: it works out the robot's `condition` from the
    states that it is given, and spares a leg that has failed.

    Such a policy remembers its episode, as does one with history or a finite horizon. Call
    `reset()` before each episode, or pass `steps`, where 0 starts one. Use a `copy()` for each
    robot or batch.

    `from_solution` and `load_policy` return one, so you need not call the constructor.

    Args:
        metadata: The action labels, the discretizer, and what the policy was solved for.
        cells: `[known state, integer]`: the cell of each state that has an action.
        table: `[step, known state]`: action indices. It has one row if there is no horizon.
        action_cells: `[action, integer]`: the cell of each action.
        tracker: Chooses the actions of a policy that follows commands.
        bank: Chooses them in its place for a damaged robot.

    Attributes:
        actions: The model's action labels.
        discretizer: Bins the states. It is None for a hand-written model, whose states are labels.
        discount: The discount that it was solved for, if any.
        horizon: The number of steps that it was solved for, if that is finite.
        predicted_return: The model's expected return from its start distribution, if it has one.

    Example:
        >>> log = {"x": [-1.0, 1.0, -2.0], "action": ["right", "left", "right"], "reward": [1] * 3}
        >>> model = robomdp.estimate(log, state="x", bins={"x": [0.0]})
        >>> policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9))
        >>> policy({"x": 0.3})
        'left'
    """

    def __init__(
        self,
        metadata: PolicyMetadata,
        cells: np.ndarray,
        table: np.ndarray,
        action_cells: np.ndarray,
        tracker: CommandTracker | None = None,
        bank: BankController | None = None,
    ) -> None:
        self.cells = cells
        self.table = table
        self.meaning = metadata.meaning
        self.reward = metadata.reward
        self.discount = metadata.discount
        self.predicted_return = metadata.predicted_return
        self.horizon = metadata.horizon
        self.actions = [as_label(label) for label in metadata.actions]
        self.discretizer = None
        if metadata.discretizer:
            self.discretizer = Discretizer.from_dict(metadata.discretizer)
        self.tracker = tracker
        self.bank = bank
        self._metadata = metadata
        self._action_cells = action_cells
        self._labels = {as_label(label): row for row, label in enumerate(metadata.states or ())}
        self._outputs = command_array(metadata.commands, allow_floats=bool(self.discretizer))
        self._index = CellIndex(cells)
        self._row_cache: dict[bytes, tuple[int, bool]] = {}
        self._calls = 0
        self._previous: tuple[np.ndarray, np.ndarray] | None = None  # cells and actions

    @classmethod
    def from_solution(cls, model: "FiniteMDP", solution: "Solution") -> Self:
        """Make a policy that acts as a solution says.

        Args:
            model: An estimated or a hand-written model.
            solution: What `solve` returned for that model.
        """
        from robomdp.estimation.model import EstimatedModel  # acting must not load SciPy

        table = np.atleast_2d(solution.policy).astype(np.int32)
        known = np.flatnonzero((table >= 0).all(axis=0))
        if not len(known):
            raise ModelError("No state of this model has an action, so it has no policy.")
        metadata: dict[str, Any] = {"actions": [as_json(label) for label in model.actions]}
        if solution.criterion != "average":
            metadata["discount"] = solution.discount
            if model.start is not None:
                start_states = np.flatnonzero(model.start)
                values = np.atleast_2d(solution.values)[0]
                metadata["predicted_return"] = float(
                    model.start[start_states] @ values[start_states]
                )
        if np.ndim(solution.policy) == 2:
            metadata["horizon"] = len(table)
        if isinstance(model, EstimatedModel):
            cells = model.cells[known]
            action_cells = model.action_cells
            metadata |= {
                "commands": commands_of(model),
                "meaning": model.meaning,
                "reward": model.provenance.header.reward,
                "discretizer": model.discretizer.to_dict(),
            }
        else:
            cells = known[:, None]
            action_cells = np.arange(len(model.actions))[:, None]
            metadata |= {"commands": metadata["actions"], "states": [*map(as_json, model.states)]}
        return cls(PolicyMetadata(**metadata), cells, table[:, known], action_cells)

    @classmethod
    def from_tracker(cls, model: "EstimatedModel", tracker: CommandTracker) -> Self:
        """Make a policy that follows commands, as `learn` does on a tuned config.

        Args:
            model: A model with one state for each action.
            tracker: Chooses actions by the velocities in that model.
        """
        from robomdp.mdp import evaluate

        header = model.provenance.header
        table = tracker.table(np.array(header.default_command))
        metadata = PolicyMetadata(
            actions=[as_json(label) for label in model.actions],
            commands=commands_of(model),
            meaning=model.meaning,
            reward=header.reward,
            discount=header.discount,
            predicted_return=evaluate(model, table, header.discount).objective,
            discretizer=model.discretizer.to_dict(),
            default_command=header.default_command,
        )
        return cls(metadata, model.cells, table[None], model.action_cells, tracker)

    def with_bank(self, tables: BankTables, meaning: Meaning, legs: tuple[str, ...]) -> "Policy":
        """This policy for the sound robot, with a bank of conditions, as `learn` makes it.

        Args:
            tables: The bank.
            meaning: That of the task with fault gaits, whose states and actions include its own.
            legs: The names of the legs.
        """
        assert self.discretizer
        own = self.discretizer.states
        assert isinstance(own, Clusters)
        cells = Clusters(
            meaning.state_names, own.feature_names, own.centres, own.scale, reach=own.reach
        )
        indices = list(range(len(meaning.action_names)))
        changes = {
            "actions": list(meaning.action_names),
            "commands": indices,
            "meaning": meaning,
            "discretizer": Discretizer(cells, self.discretizer.actions).to_dict(),
            "legs": legs,
        }
        tracker = CommandTracker(self._require_tracker().tables)
        bank = BankController(tables, tracker.tables.weights)
        metadata = self._metadata.model_copy(update=changes)
        return Policy(metadata, self.cells, self.table, np.array(indices)[:, None], tracker, bank)

    @property
    def belief(self) -> dict[str, float] | None:
        """With a bank, each condition's probability at the latest call, for its first row."""
        if not (self.bank and len(self.bank.filter.beliefs)):
            return None
        names = condition_names(self._metadata.legs)
        return dict(zip(names, self.bank.filter.beliefs[0].tolist(), strict=True))

    @property
    def condition(self) -> str | None:
        """The condition that this belief names, such as "sound", "left_front limp" or "unknown"."""
        if not (self.bank and len(self.bank.filter.named)):
            return None
        return condition_names(self._metadata.legs)[self.bank.filter.named[0]]

    @property
    def follows_commands(self) -> bool:
        """Whether it takes a `command`."""
        return self.tracker is not None

    @property
    def default_command(self) -> tuple[float, float, float] | None:
        """The command that it follows when given none, and that `predicted_return` is for."""
        return self._metadata.default_command

    def __call__(
        self, observation: StateLike, step: int | None = None, command: ArrayLike | None = None
    ) -> Any:
        """Choose the action for one state.

        Args:
            observation: An array, a label, a mapping by name, or a Gymnasium observation, in the
                units of the data.
            step: The step's number in its episode. By default, the calls since `reset()`.
            command: m/s forward, m/s to the left and rad/s to the left. One that is beyond reach
                is scaled down along its direction. It may change at every step.
        """
        states = [observation] if self.discretizer is None else self._as_row(observation)[None]
        steps = np.array([self._calls if step is None else step])
        actions, _ = self.act(states, steps, command=command)
        action = actions[0]
        return action.item() if isinstance(action, np.generic) else action

    def act(
        self,
        states: StatesLike,
        steps: np.ndarray | None = None,
        taken: np.ndarray | None = None,
        command: ArrayLike | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Choose the actions for a batch of states.

        In a cell that was never seen or never left, it acts as in the nearest known one. Past
        its horizon it repeats the last step's rule, and counts no state as known.

        Args:
            states: An array `[row, entry]`, a data frame, or a list of labels.
            steps: Each row's step in its episode. By default, the calls since `reset()`.
            taken: For a policy that remembers, the index of the action that each row really took
                at the step before, where that may differ from the one returned.
            command: As for a call, for all rows or for each.

        Returns:
            Each row's action, and whether the table knew its state.
        """
        steps = np.full(len(states), self._calls) if steps is None else np.asarray(steps)
        self._calls += 1
        if self.tracker or command is not None:
            return self._follow(states, steps, taken, command)
        cells, is_near_data = self._cells(states)
        has_history = self.discretizer is not None and self.discretizer.history > 0
        if has_history:
            cells = self._with_history(cells, steps, taken)
        rows, known = self._rows(cells)
        known &= is_near_data
        if self.horizon is not None:
            known &= steps < self.horizon
        actions = self.table[np.minimum(steps, len(self.table) - 1), rows]
        if has_history:
            self._previous = cells, actions
        return self._outputs[actions], known

    def actions_in(self, mdp: "FiniteMDP") -> np.ndarray:
        """The index in a model of its action in each state, as `evaluate` uses it.

        Args:
            mdp: A model with this policy's cells, or one whose states are not binned.

        Returns:
            `[s]`, or with a horizon `[step, s]`. It is -1 where the model offers no action.
        """
        table = actions_in_model(self, mdp)
        return table[0] if self.horizon is None else table

    def within_reach(self, command: ArrayLike) -> tuple[float, ...]:
        """The velocity that it expects to make for `command`: the same, or less in that direction.

        Args:
            command: m/s forward, m/s to the left and rad/s to the left.
        """
        (reached,) = self._require_tracker().within_reach(checked_commands(command, 1))
        return tuple(reached.tolist())

    def reset(self) -> None:
        """Begin a new episode."""
        self._calls = 0
        self._previous = None
        if self.tracker:
            self.tracker.reset(0)
        if self.bank:
            self.bank.reset(0)

    def copy(self) -> Self:
        """The same policy with a memory of its own."""
        duplicate = copy.copy(self)
        duplicate.tracker = copy.copy(self.tracker)
        duplicate.bank = self.bank and self.bank.copy()
        duplicate.reset()
        return duplicate

    def overview(self) -> dict[str, object]:
        """What the policy takes, returns and expects to earn, as it is printed."""
        features = self.discretizer.states.describe() if self.discretizer else []
        history = self.discretizer.history if self.discretizer else 0
        actions = short_list([str(action) for action in self.actions], _MAX_LISTED_NAMES)
        predicted = self.predicted_return
        return {
            "Known states": f"{len(self.cells):,}",
            "Features": short_list(features, _MAX_LISTED_NAMES) or None,
            "History (steps)": history or None,
            "Actions": f"{len(self.actions):,}: {actions}",
            "Follows commands": self._reach_text() if self.tracker else None,
            "Conditions": len(set(self.bank.tables.conditions)) if self.bank else None,
            "Horizon (steps)": self.horizon,
            "Discount": self.discount,
            "Predicted return": None if predicted is None else f"{predicted:.4g}",
        }

    def to_arrow(self) -> "pa.Table":
        """One row for each known state, and with a horizon for each step.

        Returns:
            The columns `state` and `action`, after `step` if there is a horizon. They hold the
            model's labels. Labels other than numbers become text.
        """
        import pyarrow as pa

        from robomdp.mdp.labels import Labels

        if self.discretizer:
            states = [self.discretizer.state_label(cell) for cell in self.cells.tolist()]
        else:
            labels = list(self._labels)
            states = [labels[index] for index in self.cells[:, 0]]
        step, state = np.divmod(np.arange(self.table.size), len(states))
        columns = {
            "state": Labels("state", states, len(states)).column(state),
            "action": Labels("action", self.actions, len(self.actions)).column(self.table.ravel()),
        }
        return pa.table(columns if self.horizon is None else {"step": step, **columns})

    def save(self, path: PathLike) -> None:
        """Write the policy to the npz file `path`, for `load_policy` and `robomdp run --policy`."""
        save_archive(path, "policy", *self._record())

    def to_bytes(self) -> bytes:
        """The bytes of the file that `save` writes."""
        file = io.BytesIO()
        write_archive(file, "policy", *self._record())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Policy":
        """Read a policy from `data`, which `to_bytes` returned."""
        record = read_archive(data, "The policy", "policy", FORMAT_VERSION)
        return _from_record("The policy", *record)

    def _record(self) -> tuple[int, dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"cells": self.cells, "table": self.table, "action_cells": self._action_cells}
        metadata = self._metadata.model_dump(mode="json")
        if self.tracker and self.bank:
            for field in fields(BankTables):
                arrays[_BANK_PREFIX + field.name] = getattr(self.bank.tables, field.name)
            return FORMAT_VERSION, metadata, arrays | vars(self.tracker.tables)
        del metadata["legs"]
        if self.tracker:
            return 2, metadata, arrays | vars(self.tracker.tables)
        del metadata["default_command"]
        return 1, metadata, arrays

    def _require_tracker(self) -> CommandTracker:
        if self.tracker is None:
            raise ConfigError(
                "This policy follows no commands. Learn one that does on a tuned config, such as "
                "omni or one from `robomdp tune`."
            )
        return self.tracker

    def _follow(
        self, states: Any, steps: np.ndarray, taken: np.ndarray | None, command: ArrayLike | None
    ) -> tuple[np.ndarray, np.ndarray]:
        tracker = self._require_tracker()
        assert self.discretizer
        clusters = self.discretizer.states
        assert isinstance(clusters, Clusters)
        states = self._as_numbers(states)
        distances = clusters.squared_distances(states)
        distances /= (clusters.reach or np.inf) ** 2
        command = self.default_command if command is None else command
        commands = checked_commands(command, len(distances))
        angles_rad = states[:, : len(tracker.tables.angle_weights)]  # a state begins with them
        if self.bank:
            taken = self.bank.observe(states, steps == 0, taken)
            taken = np.where(taken < len(clusters.centres), taken, STAND)
        actions, cells = tracker.act(commands, steps == 0, taken, distances, angles_rad)
        is_known = distances[np.arange(len(cells)), cells] <= 1
        if self.bank:  # the cells are those of a sound robot
            return self.bank.act(commands, actions), is_known | ~self.bank.is_sound
        return actions, is_known

    def _reach_text(self) -> str:
        forward, left, turn = (self.within_reach(axis * 1000) for axis in np.eye(3))
        return (
            f"up to {forward[0]:.2f} m/s forward, {left[1]:.2f} m/s to the left "
            f"and {turn[2]:.2f} rad/s"
        )

    def _as_numbers(self, states: Any) -> np.ndarray:
        assert self.discretizer
        if hasattr(states, "columns"):  # a data frame
            columns = {name: states[name] for name in states.columns}
            chosen = values_in_order(columns, self.discretizer.states.state_names)
            states = list(zip(*chosen, strict=True))
        return self.discretizer.as_numbers(states)

    def _as_row(self, observation: Any) -> np.ndarray:
        assert self.discretizer
        names = self.discretizer.states.state_names
        if hasattr(observation, "keys"):  # a mapping, or a row of a data frame
            observation = tuple(values_in_order(named_entries(dict(observation)), names))
        if self.discretizer.text_indices:
            return np.array(observation, object).ravel()
        return flatten(observation)

    def _cells(self, states: Any) -> tuple[np.ndarray, np.ndarray | bool]:
        """Each state's cell, and whether the state is near the data that the cell was fitted to."""
        if self.discretizer is None:
            labels = [as_label(as_json(state)) for state in states]
            for label in labels:
                if label not in self._labels:
                    raise DataError(unknown("state", label, self._labels))
            return np.array([self._labels[label] for label in labels])[:, None], True
        states = self._as_numbers(states)
        cells = self.discretizer.cells(states)
        if isinstance(self.discretizer.states, Clusters):
            return cells, self.discretizer.states.within_reach(states, cells[:, 0])
        return cells, True

    def _with_history(
        self, present: np.ndarray, steps: np.ndarray, taken: np.ndarray | None
    ) -> np.ndarray:
        width = present.shape[1]
        cells = np.full((len(present), self.cells.shape[1]), ABSENT)
        cells[:, :width] = present
        has_past = steps > 0
        if has_past.any():
            if self._previous is None or len(self._previous[0]) != len(present):
                raise DataError(
                    "This policy uses history. Call it at every step from step 0 on, with the "
                    "same rows each time, and call reset() between episodes."
                )
            before, returned = self._previous
            actions = returned if taken is None else taken
            past = np.hstack([before[:, :width], self._action_cells[actions], before[:, width:]])
            cells[has_past, width:] = past[has_past, : cells.shape[1] - width]
        return cells

    def _rows(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's row in the table, and whether it has one. If not, the nearest cell's row."""
        if len(cells) == 1:  # a robot asks at every step, and mostly about cells that it has met
            row, is_known = self._row(cells[0])
            return np.array([row]), np.array([is_known])
        rows = self._index.find(cells)
        known = rows >= 0
        unknown = cells[~known]
        nearest = None
        if self.discretizer and len(unknown) >= _MIN_BATCH_SEARCH:
            nearest = self.discretizer.nearest_each(unknown, self.cells)
        rows[~known] = [self._row(cell)[0] for cell in unknown] if nearest is None else nearest
        return rows, known

    def _row(self, cell: np.ndarray) -> tuple[int, bool]:
        key = cell.tobytes()
        if key not in self._row_cache:
            if len(self._row_cache) >= _MAX_CACHED_CELLS:
                self._row_cache.clear()
            row = int(self._index.find(cell[None])[0])
            is_known = row >= 0
            if not is_known:
                # With no discretizer it is a terminal state, where no action matters.
                row = self.discretizer.nearest(cell, self.cells) if self.discretizer else 0
            self._row_cache[key] = row, is_known
        return self._row_cache[key]


def load_policy(path: PathLike) -> Policy:
    """Load a policy that `Policy.save`, `robomdp solve` or `robomdp learn` wrote. It runs no code.

    Args:
        path: The policy's npz file.

    Returns:
        The policy, ready for the first step of an episode.

    Example:
        >>> model = robomdp.FiniteMDP.from_outcomes([("home", "rest", "home", 1.0, 2.0)])
        >>> robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9)).save("p.npz")
        >>> robomdp.load_policy("p.npz")("home")
        'rest'
    """
    if Path(path).is_file() and _is_another_format(Path(path)):
        raise FileError(
            f"{path} is not a policy that robomdp saved. To run another library's policy, load it "
            "in a Python function that takes states and returns actions, and give that as "
            "file.py:function."
        )
    return _from_record(path, *load_archive(path, "policy", FORMAT_VERSION))


def _is_another_format(path: Path) -> bool:
    """Whether it is a file such as a network's weights, and not a damaged one of ours."""
    try:
        with path.open("rb") as file:
            start = file.read(64)  # a zip file starts with its first member's name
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


def _from_record(
    name: PathLike, metadata: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> Policy:
    try:
        tables = dict(arrays)
        own = {key: tables.pop(key) for key in ("cells", "table", "action_cells")}
        in_bank = [key for key in tables if key.startswith(_BANK_PREFIX)]
        bank = {key.removeprefix(_BANK_PREFIX): tables.pop(key) for key in in_bank}
        tracker = CommandTracker(TrackingTables(**tables)) if tables else None
        facts = PolicyMetadata.model_validate(metadata)
        policy = Policy(facts, **own, tracker=tracker, bank=None)
        if tracker and policy.discretizer and bank:
            checked = BankTables(**bank)
            checked.check(
                len(policy.discretizer.states.state_names), len(facts.actions), len(facts.legs)
            )
            policy.bank = BankController(checked, tracker.tables.weights)
        n_states, width = policy.cells.shape
        is_consistent = (
            policy.table.shape == (policy.horizon or 1, n_states)
            and policy.table.dtype.kind == "i"
            and 0 <= policy.table.min() <= policy.table.max() < len(metadata["commands"])
            and width == (policy.discretizer.width if policy.discretizer else 1)
        )
        if tracker:
            clusters = policy.discretizer and policy.discretizer.states
            is_consistent &= (
                isinstance(clusters, Clusters)
                and len(clusters.centres) == len(tracker.allowed) <= len(policy.actions)
                and (bool(bank) or len(tracker.allowed) == len(policy.actions))
                and len(tracker.tables.angle_weights) <= len(clusters.state_names)
                and policy.default_command is not None
            )
        if not is_consistent:
            raise ValueError("its table does not fit its states and actions")
    except (KeyError, TypeError, ValueError) as error:
        raise FileError(f"{name} is not a whole policy ({error}). Solve it again.") from error
    return policy
