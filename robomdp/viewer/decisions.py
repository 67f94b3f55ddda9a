"""A step as a model sees it: the cell, the best actions, and the expected and actual outcome."""

from abc import ABC, abstractmethod
from functools import lru_cache

import numpy as np

from robomdp.analysis.naming import action_words, state_text
from robomdp.errors import MismatchError
from robomdp.estimation.command_tracker import STAND
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.model import EstimatedModel
from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.mdp import solve
from robomdp.runtime.commands import sensed_velocities
from robomdp.terms.rewards import command_reward

UNSEEN = -1  # in place of a state that the model does not have
_ACTIONS_SHOWN = 4
_USUAL_PROBABILITY = 0.5  # a likelier outcome is no surprise


class Decisions(ABC):
    """`source` says where the model came from."""

    value_name: str

    def __init__(self, model: EstimatedModel, header: Header, source: str) -> None:
        self._model = model
        self._header = header
        self.source = source
        self._state_text = lru_cache(4096)(self._describe_state)

    def section(self, row: Transitions, before: Transitions | None) -> dict[str, object]:
        state = self._state(row, before)
        (action,) = self._actions(row)
        actions = []
        if state != UNSEEN:
            values = np.where(self._model.available[state], self._values(state, row), -np.inf)
            best = np.argsort(-values, kind="stable")[:_ACTIONS_SHOWN]
            shown = [each for each in best.tolist() if np.isfinite(values[each])]
            shown += [action] if action not in (*shown, UNSEEN) else []
            actions = [
                {
                    "name": action_words(self._model, each),
                    "value": round(float(values[each]), 4) if np.isfinite(values[each]) else None,
                    "count": int(self._model.visits[state, each]),
                    "is_taken": bool(each == action),
                }
                for each in shown
            ]
        predicted, actual = self._outcome_texts(state, int(action), row)
        return {
            "source": self.source,
            "cell": self._state_text(state),
            "value_name": self.value_name,
            "actions": actions,
            "predicted": predicted,
            "actual": actual,
        }

    @abstractmethod
    def surprises(self, rows: Transitions, previous_actions: np.ndarray) -> np.ndarray:
        """`[row]`: larger for an outcome that is less likely. NaN for one that is as expected."""

    @abstractmethod
    def surprise_text(self, surprise: float) -> str: ...

    @abstractmethod
    def _state(self, row: Transitions, before: Transitions | None) -> int: ...

    @abstractmethod
    def _values(self, state: int, row: Transitions) -> np.ndarray: ...

    @abstractmethod
    def _outcome_texts(self, state: int, action: int, row: Transitions) -> tuple[str, str]: ...

    def _actions(self, rows: Transitions) -> np.ndarray:
        return np.where(rows.action < self._model.n_actions, rows.action, UNSEEN)

    def _describe_state(self, state: int) -> str:
        return (
            "A cell that the model has not seen"
            if state == UNSEEN
            else state_text(self._model, state)
        )


class CellDecisions(Decisions):
    """Values are those of the model's best policy, and outcomes are next cells."""

    value_name = "Value"

    def __init__(self, model: EstimatedModel, header: Header, source: str) -> None:
        super().__init__(model, header, source)
        self._q = solve(model).q
        self._P = model.P

    def surprises(self, rows: Transitions, previous_actions: np.ndarray) -> np.ndarray:
        """One minus the probability. A pair that was never tried predicts nothing."""
        states = self._states(rows.state)
        actions = self._actions(rows)
        pairs = states * self._model.n_actions + actions
        is_tried = (
            (states != UNSEEN) & (actions != UNSEEN) & self._model.available.flat[pairs.clip(0)]
        )
        probabilities = self._probability(pairs.clip(0), self._states(rows.next_state))
        return np.where(is_tried & (probabilities < _USUAL_PROBABILITY), 1 - probabilities, np.nan)

    def surprise_text(self, surprise: float) -> str:
        return f"probability {1 - surprise:.2g}"

    def _states(self, states: np.ndarray) -> np.ndarray:
        return self._model.states.find(self._model.discretizer.cells(states))

    def _state(self, row: Transitions, before: Transitions | None) -> int:
        return int(self._states(row.state)[0])

    def _values(self, state: int, row: Transitions) -> np.ndarray:
        return self._q[state]

    def _probability(self, pairs: np.ndarray, successors: np.ndarray) -> np.ndarray:
        return np.where(successors == UNSEEN, 0, self._P[pairs, successors.clip(0)])

    def _outcome_texts(self, state: int, action: int, row: Transitions) -> tuple[str, str]:
        successor = self._states(row.next_state)
        actual = self._state_text(int(successor[0]))
        if UNSEEN in (state, action) or not self._model.available[state, action]:
            return "None: this action was never tried here", actual
        pair = state * self._model.n_actions + action
        likeliest = int(self._P[[pair]].argmax())
        chance, actual_chance = self._probability(np.array([pair] * 2), np.r_[likeliest, successor])
        return f"{self._state_text(likeliest)} ({chance:.0%})", f"{actual} ({actual_chance:.0%})"


class StepDecisions(Decisions):
    """For a model of steps, in which an action leads to its own cell, and what varies is how far
    it moves the body. An action's value is its expected reward for the present command.
    """

    value_name = "Reward"

    def __init__(self, model: EstimatedModel, header: Header, source: str) -> None:
        super().__init__(model, header, source)
        assert model.motion
        self._velocities = model.motion.sensed_velocities
        self._entries = slice(len(model.meaning.state_names))
        spread = self._velocities.std(axis=(0, 1))
        self._spread = np.where(spread > 0, spread, np.inf)

    def surprises(self, rows: Transitions, previous_actions: np.ndarray) -> np.ndarray:
        """The error of the predicted velocity, in units of the spread between all steps."""
        is_known = np.maximum(previous_actions, rows.action) < self._model.n_actions
        predicted = self._velocities[previous_actions * is_known, rows.action * is_known]
        errors = (sensed_velocities(rows, self._header) - predicted) / self._spread
        return np.where(is_known, np.linalg.norm(errors, axis=1), np.nan)

    def surprise_text(self, surprise: float) -> str:
        return f"velocity off by {surprise:.0%} of a typical step"

    def _state(self, row: Transitions, before: Transitions | None) -> int:
        if before is not None:
            return int(self._actions(before)[0])
        return STAND if row.step[0] == 0 else self._nearest_cell(row.state)

    def _nearest_cell(self, states: np.ndarray) -> int:
        return int(self._model.discretizer.cells(states[:, self._entries])[0, 0])

    def _values(self, state: int, row: Transitions) -> np.ndarray:
        command = row.channels.get("command", np.array([self._header.default_command]))[0]
        return command_reward(self._header.config["reward"], self._velocities[state], command)

    def _outcome_texts(self, state: int, action: int, row: Transitions) -> tuple[str, str]:
        cells = self._model.discretizer.states
        assert isinstance(cells, Clusters)
        successor = action
        entries = row.next_state[:, self._entries]
        if action == UNSEEN or not cells.within_reach(entries, row.action)[0]:
            successor = self._nearest_cell(row.next_state)
        velocity = _velocity_text(sensed_velocities(row, self._header)[0])
        actual = f"{self._state_text(successor)}. {velocity}"
        if UNSEEN in (state, action):
            return "None: the model does not have this step", actual
        velocity = _velocity_text(self._velocities[state, action])
        return f"{self._state_text(action)}. {velocity}", actual


def _velocity_text(velocity: np.ndarray) -> str:
    forward, left, turn = velocity
    return f"{forward:z.2f} m/s forward, {left:z.2f} m/s left, {turn:z.2f} rad/s"


def _is_of_sound_robot(model: EstimatedModel, header: Header) -> bool:
    """A config with gaits for faults adds state entries and actions after those of its model."""
    own = model.meaning
    return (
        model.motion is not None
        and "belief" in [channel.name for channel in header.channels]
        and header.meaning.state_names[: len(own.state_names)] == own.state_names
        and header.meaning.action_names[: len(own.action_names)] == own.action_names
        and header.meaning.details["standing pose"] == own.details["standing pose"]
    )


def decisions_of(model: EstimatedModel, header: Header, source: str) -> Decisions:
    if _is_of_sound_robot(model, header):
        return StepDecisions(model, header, f"{source}, which is of the sound robot")
    remedy = "Give a model of this task."
    model.meaning.require_same(header.meaning, "The model and the steps", remedy)
    if model.discretizer.history or not header.meaning.finite_actions:
        raise MismatchError("The page cannot show a model with history or binned actions.")
    kind = StepDecisions if model.motion else CellDecisions
    return kind(model, header, source)
