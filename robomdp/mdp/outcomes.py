"""A model as a list of outcomes: each next state and reward that can follow an action."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.inputs import WHOLE_NUMBERS
from robomdp.mdp.labels import Labels


class Outcome(NamedTuple):
    """One line of a hand-written model. Lines that differ only in reward make the reward random.

    Attributes:
        state: The label of the state.
        action: The label of the action.
        next_state: The label of the next state.
        probability: The probability of this outcome, given the state and the action.
        reward: The reward of this outcome.
        terminated: Whether this outcome ends the episode.

    Example:
        >>> win = robomdp.mdp.Outcome("start", "go", "goal", 1.0, reward=5, terminated=True)
        >>> robomdp.FiniteMDP.from_outcomes([win]).reward("start", "go")
        5.0
    """

    state: Hashable
    action: Hashable
    next_state: Hashable
    probability: float
    reward: float = 0.0
    terminated: bool = False


@dataclass(frozen=True)
class Outcomes:
    """All outcomes of a model as arrays of equal length, sorted by `pairs`.

    Attributes:
        pairs: s * A + a, for the state index s and the action index a.
        successors: The index of the next state.
        probabilities: The probability of the outcome, given its pair.
        rewards: The reward of the outcome.
        terminated: Whether the transition itself ends the episode.

    Example:
        >>> outcomes = robomdp.mdp.examples.commute().outcomes
        >>> outcomes.rewards[outcomes.pairs == 0].tolist()
        [-1.0, -4.0, 5.0]
    """

    pairs: np.ndarray
    successors: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray

    @classmethod
    def sorted(cls, pairs: np.ndarray, *columns: np.ndarray) -> "Outcomes":
        """Build it from unsorted outcomes: `pairs`, and then the other four arrays as `columns`."""
        order = np.argsort(pairs, kind="stable")
        return cls(pairs[order].astype(np.int64), *(column[order] for column in columns))

    def draw(self, pair: int, random: np.random.Generator) -> tuple[int, float, bool]:
        """Sample one outcome.

        Args:
            pair: s * A + a, for the state index s and the action index a.
            random: The generator to draw with.

        Returns:
            The next state's index, the reward, and whether the transition itself terminates.
        """
        start, end = self.pairs.searchsorted((pair, pair + 1))
        k = start + draw_index(self.probabilities[start:end], random)
        return int(self.successors[k]), float(self.rewards[k]), bool(self.terminated[k])


def draw_index(probabilities: np.ndarray, random: np.random.Generator) -> int:
    totals = probabilities.cumsum()
    return int(totals.searchsorted(random.random() * totals[-1], side="right"))


def index_outcomes(
    lines: Iterable[Sequence[Any]],
    states: Sequence[Hashable] | None,
    actions: Sequence[Hashable] | None,
) -> tuple[Outcomes, list[Hashable], list[Hashable]]:
    """Replace labels with indices. Returns the outcomes, and the states and actions in order."""
    outcomes = [_checked(line) for line in lines]
    if not outcomes:
        raise ModelError("There are no outcomes. Give at least one.")
    origins, taken, targets, probabilities, rewards, terminated = zip(*outcomes, strict=True)
    states, state_indices = _indices("state", origins + targets, states)
    actions, action_indices = _indices("action", taken, actions)
    indexed = Outcomes.sorted(
        state_indices[: len(origins)] * len(actions) + action_indices,
        state_indices[len(origins) :],
        np.array(probabilities, float),
        np.array(rewards, float),
        np.array(terminated, bool),
    )
    return indexed, states, actions


def _checked(line: Sequence[Any]) -> Outcome:
    try:
        outcome = Outcome(*line)
        hash((outcome.state, outcome.action, outcome.next_state))
        probability = float(outcome.probability)
        reward = float(outcome.reward)
    except (TypeError, ValueError):
        raise ModelError(
            f"{line!r} is not an outcome. Write (state, action, next state, probability, reward), "
            "with hashable labels."
        ) from None
    if not (probability >= 0 and np.isfinite(reward)):
        raise ModelError(
            f"An outcome of state {outcome.state!r}, action {outcome.action!r} has probability "
            f"{probability} and reward {reward}. Both must be finite, and the first not negative."
        )
    if outcome.terminated not in (False, True):
        raise ModelError(f"The outcome {line!r} must end in True or False, for terminated.")
    return outcome


def _indices(
    kind: str, used: Sequence[Hashable], given: Sequence[Hashable] | None
) -> tuple[list[Hashable], np.ndarray]:
    names: list[Any] = list(dict.fromkeys(used) if given is None else given)
    if given is None and all(isinstance(name, WHOLE_NUMBERS) for name in names):
        names.sort()  # so that values[3] belongs to state 3
    labels = Labels(kind, names, len(names))
    return names, np.array([labels.index(name) for name in used])
