"""Where the data is thin, and where more of it would help most."""

from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.held_out import Z, overall_variance, variances
from robomdp.analysis.naming import action_text, short_state_text
from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation

THIN = 10  # a pair with fewer visits is thin
SHOWN = 5


@dataclass(frozen=True)
class Coverage:
    """Of the whole source. Pairs are those of states that were left."""

    states: int
    actions: int
    pairs: int
    unvisited_pairs: int
    thin_pairs: int
    steps_in_thin_pairs: float  # as a share of all steps
    unknown_states: int  # reached, but never left
    states_without_choice: int  # only one of several actions was tried there
    steps_without_choice: float  # as a share of all steps

    @property
    def summary(self) -> str:
        things = "pairs" if self.actions > 1 else "states"
        parts = [
            f"{self.pairs - self.unvisited_pairs:,} of {self.pairs:,} {things} were tried",
            f"{self.thin_pairs:,} of them fewer than {THIN} times "
            f"({self.steps_in_thin_pairs:.0%} of the steps).",
        ]
        text = ", ".join(parts)
        if self.unknown_states:
            text += f" States reached but never left: {self.unknown_states:,}."
        if self.states_without_choice:
            text += (
                f" States with only one action tried: {self.states_without_choice:,} "
                f"({self.steps_without_choice:.0%} of the steps)."
            )
        return text


@dataclass(frozen=True)
class Wanted:
    state: str
    action: str | None
    visits: int


def coverage(model: EstimatedModel) -> Coverage:
    visits = model.visits
    choices = ((visits > 0) | model.is_known).sum(axis=1)  # pseudo-counts are no tries
    is_thin = (visits > 0) & (visits < THIN) & ~model.is_known
    pairs = int((choices > 0).sum()) * model.n_actions
    without_choice = (choices == 1) & (model.n_actions > 1)
    return Coverage(
        states=model.n_states,
        actions=model.n_actions,
        pairs=pairs,
        unvisited_pairs=pairs - int(choices.sum()),
        thin_pairs=int(is_thin.sum()),
        steps_in_thin_pairs=float(visits[is_thin].sum() / visits.sum()),
        unknown_states=int(model.unknown.sum()),
        states_without_choice=int(without_choice.sum()),
        steps_without_choice=float(visits[without_choice].sum() / visits.sum()),
    )


def sample_next(model: EstimatedModel, best: Evaluation | None, steps: Steps) -> tuple[Wanted, ...]:
    """Rank pairs by how much one more visit would cut the variance w² σ² / n.

    With a policy, w is its time in the state, and only actions that may yet be the best count.
    Without one, w is the log's own time there.
    """
    count = model.visits
    if best is None:
        worth = (count.sum(axis=1, keepdims=True) + model.unknown[:, None]) ** 2.0
    else:
        counted = steps.rows.is_counted
        targets = steps.targets(best.values, best.discount)
        overall = overall_variance(steps, targets, best.policy, best.occupancy.sum(axis=1))
        variance = variances(steps.pair[counted], targets[counted], count.size, overall)[1]
        variance = variance.reshape(count.shape)
        hope = model.table().action_values(best.values, best.discount)
        hope = hope + Z * np.sqrt(variance / np.maximum(count, 1))
        may_be_best = (hope >= best.values[:, None] - best.error_bound) | ~model.available
        arrivals = model.table().matrix.T @ best.occupancy.ravel()
        time = np.where(model.unknown, best.discount * arrivals, best.occupancy.sum(axis=1))
        worth = time[:, None] ** 2 * variance * may_be_best
    worth = worth / ((count + 1.0) * (count + 2)) * ~model.is_known
    # Two actions a state at most, or one state's untried actions would fill the list.
    np.put_along_axis(worth, np.argsort(-worth, kind="stable")[:, 2:], 0, axis=1)
    worth = worth.ravel()
    top = np.flatnonzero((worth > 0) & (worth >= np.sort(worth)[-SHOWN:][0]))
    return tuple(
        Wanted(
            short_state_text(model, state), action_text(model, action), int(count[state, action])
        )
        for pair in top[np.argsort(-worth[top], kind="stable")[:SHOWN]].tolist()
        for state, action in [divmod(pair, model.n_actions)]
    )
