"""What an estimated model rests on, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

THIN_COUNT = 10  # a pair with fewer steps behind it is a thin row


class ListedOutcomes(NamedTuple):
    """One entry for each distinct outcome of a state-action pair."""

    pair: np.ndarray  # state * n_actions + action
    next_state: np.ndarray
    terminated: np.ndarray
    weight: np.ndarray
    reward: np.ndarray  # the mean
    variance: np.ndarray  # of the reward

    def where(self, mask: np.ndarray) -> "ListedOutcomes":
        return ListedOutcomes(*(array[mask] for array in self))

    def backups(self, values: np.ndarray, discount: float) -> np.ndarray:
        """r + γ V(s') for each outcome."""
        return self.reward + discount * np.where(self.terminated, 0, values[self.next_state])


@dataclass(frozen=True)
class Evidence:
    """Pseudo-counts are in none of this but `modelled`."""

    support: np.ndarray  # [s, a]: how many logged steps each row rests on
    is_known: np.ndarray  # [s, a]: the user gave the row, so it has no error
    modelled: ListedOutcomes  # of which P and R are made
    observed: ListedOutcomes  # weighted by their counts or, in known rows, their probabilities
    n_starts: int  # how many episodes the start distribution rests on
    # If states have too few steps each: ways to pool them, given the steps that count in each.
    poolings: Callable[[np.ndarray], Sequence[np.ndarray]] | None = None


def shared_offset(rewards: np.ndarray, terminated: np.ndarray) -> float:
    """The part of all rewards that no policy can change. It is 0 if an episode can end early."""
    if terminated.any() or not np.ptp(rewards):
        return 0.0
    return float(np.clip(0, rewards.min(), rewards.max()))


def thin_share(
    evidence: Evidence, start: np.ndarray, policy: np.ndarray, discount: float, n_steps: int
) -> float:
    """The discounted share of a policy's first decisions that rest on thin rows."""
    chosen = np.arange(len(policy)), policy
    acts = policy >= 0
    is_thin = acts & (evidence.support[chosen] < THIN_COUNT) & ~evidence.is_known[chosen]
    if not is_thin.any():
        return 0.0
    state, action = np.divmod(evidence.modelled.pair, evidence.support.shape[1])
    is_chosen = action == policy[state]
    outcomes = evidence.modelled.where(is_chosen)
    state = state[is_chosen]
    going_on = outcomes.weight * ~outcomes.terminated / np.bincount(state, outcomes.weight)[state]
    visits = np.zeros(len(policy))
    present = start
    for _ in range(n_steps):
        visits += present
        present = discount * np.bincount(outcomes.next_state, present[state] * going_on, len(start))
    return float(visits[is_thin].sum() / visits[acts].sum())
