"""Everything that can follow a state and an action, one outcome at a time."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from robomdp.errors import ModelError
from robomdp.mdp.inputs import WHOLE_NUMBERS
from robomdp.mdp.labels import Labels
from robomdp.mdp.solvers.rows import SparseRows, listed_rows


class Outcome(NamedTuple):
    """One line of a hand-written model. Lines that differ only in reward make it random."""

    state: Hashable
    action: Hashable
    next_state: Hashable
    probability: float
    reward: float = 0.0
    terminated: bool = False


@dataclass(frozen=True)
class Outcomes:
    """Outcomes as arrays of positions, sorted by `pairs`, which holds s * A + a."""

    pairs: np.ndarray
    successors: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray

    @classmethod
    def sorted(cls, pairs: np.ndarray, *columns: np.ndarray) -> "Outcomes":
        order = np.argsort(pairs, kind="stable")
        return cls(pairs[order].astype(np.int64), *(column[order] for column in columns))

    def draw(self, pair: int, random: np.random.Generator) -> tuple[int, float, bool]:
        """Sample the next state, the reward, and whether the transition itself terminates."""
        span = slice(*self.pairs.searchsorted((pair, pair + 1)))
        k = span.start + draw_index(self.probabilities[span], random)
        return int(self.successors[k]), float(self.rewards[k]), bool(self.terminated[k])

    def rows(self, weights: np.ndarray, shape: tuple[int, int]) -> SparseRows:
        return listed_rows(self.pairs, self.successors, weights, shape)


def draw_index(probabilities: np.ndarray, random: np.random.Generator) -> int:
    totals = probabilities.cumsum()
    return int(totals.searchsorted(random.random() * totals[-1], side="right"))


def index_outcomes(
    lines: Iterable[Sequence[Any]],
    states: Sequence[Hashable] | None,
    actions: Sequence[Hashable] | None,
) -> tuple[Outcomes, list[Hashable], list[Hashable]]:
    """Give named outcomes their positions."""
    outcomes = [_checked(line) for line in lines]
    if not outcomes:
        raise ModelError("There are no outcomes. Give at least one.")
    origins, choices, landings, probabilities, rewards, terminated = zip(*outcomes, strict=True)
    states, state_positions = _positions("state", origins + landings, states)
    actions, action_positions = _positions("action", choices, actions)
    numbered = Outcomes.sorted(
        state_positions[: len(origins)] * len(actions) + action_positions,
        state_positions[len(origins) :],
        np.array(probabilities, float),
        np.array(rewards, float),
        np.array(terminated, bool),
    )
    return numbered, states, actions


def _checked(line: Sequence[Any]) -> Outcome:
    try:
        outcome = Outcome(*line)
        hash(outcome[:3])
        probability, reward = float(outcome.probability), float(outcome.reward)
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


def _positions(
    kind: str, used: Sequence[Hashable], given: Sequence[Hashable] | None
) -> tuple[list[Hashable], np.ndarray]:
    names: list[Any] = list(dict.fromkeys(used) if given is None else given)
    if given is None and all(isinstance(name, WHOLE_NUMBERS) for name in names):
        names.sort()  # so that values[3] belongs to state 3
    labels = Labels(kind, names, len(names))
    return names, np.array([labels.index(name) for name in used])
