"""Which state-action pairs have little data, and where more of it would help most."""

from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.held_out import Z_95, counts_and_variances, pooled_variance
from robomdp.analysis.naming import action_text, state_text
from robomdp.analysis.steps import Steps
from robomdp.display import Displayable
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation
from robomdp.mdp.finite import solver_arrays

THIN_BELOW_VISITS = 10
_MAX_SUGGESTIONS = 5
_MAX_SUGGESTIONS_PER_STATE = 2  # or the untried actions of one state would fill the list


@dataclass(frozen=True, repr=False)
class Coverage(Displayable):
    """How well the data covers the state-action pairs. It counts all of the source.

    Attributes:
        states: The number of states in the model.
        actions: The number of actions.
        pairs: The number of state-action pairs, over the states in which some action was taken.
        unvisited_pairs: How many of those were never tried.
        thin_pairs: How many were tried, but fewer than 10 times.
        steps_in_thin_pairs: The fraction of all steps that lie in thin pairs.
        unknown_states: The number of states that were reached but never left.
        states_without_choice: The number in which only one of several actions was tried.
        steps_without_choice: The fraction of all steps that start in those states.

    Example:
        >>> coverage = robomdp.check({"state": [0, 1] * 20 + [2, 0]}).coverage
        >>> coverage.pairs, coverage.thin_pairs
        (3, 1)
    """

    states: int
    actions: int
    pairs: int
    unvisited_pairs: int
    thin_pairs: int
    steps_in_thin_pairs: float
    unknown_states: int
    states_without_choice: int
    steps_without_choice: float

    @property
    def summary(self) -> str:
        """The counts in words."""
        noun = "state-action pairs" if self.actions > 1 else "states"
        text = (
            f"{self.pairs - self.unvisited_pairs:,} of {self.pairs:,} {noun} were tried, "
            f"{self.thin_pairs:,} of them fewer than {THIN_BELOW_VISITS} times "
            f"({self.steps_in_thin_pairs:.0%} of the steps)."
        )
        if self.unknown_states:
            text += f" States reached but never left: {self.unknown_states:,}."
        if self.states_without_choice:
            text += (
                f" States with only one action tried: {self.states_without_choice:,} "
                f"({self.steps_without_choice:.0%} of the steps)."
            )
        return text

    def overview(self) -> dict[str, object]:
        return {
            "States": f"{self.states:,}",
            "Actions": f"{self.actions:,}",
            "Summary": self.summary,
        }


@dataclass(frozen=True, repr=False)
class SamplingSuggestion(Displayable):
    """A state-action pair in which more data would improve the model most.

    Attributes:
        state: The state's label, or the ranges of its bins.
        action: The same for the action. None if the data has no actions.
        visits: The number of visits so far.

    Example:
        >>> suggestion = robomdp.check({"state": [0, 1] * 20 + [2]}).sample_next[0]
        >>> suggestion.state, suggestion.visits
        ('0', 20)
    """

    state: str
    action: str | None
    visits: int

    def overview(self) -> dict[str, object]:
        return {"State": self.state, "Action": self.action, "Visits": f"{self.visits:,}"}


def measure_coverage(model: EstimatedModel) -> Coverage:
    visits = model.visits
    actions_tried = ((visits > 0) | model.is_known).sum(axis=1)  # pseudo-counts are not visits
    is_thin = (visits > 0) & (visits < THIN_BELOW_VISITS) & ~model.is_known
    pairs = int((actions_tried > 0).sum()) * model.n_actions
    lacks_choice = (actions_tried == 1) & (model.n_actions > 1)
    return Coverage(
        states=model.n_states,
        actions=model.n_actions,
        pairs=pairs,
        unvisited_pairs=pairs - int(actions_tried.sum()),
        thin_pairs=int(is_thin.sum()),
        steps_in_thin_pairs=float(visits[is_thin].sum() / visits.sum()),
        unknown_states=int(model.unknown.sum()),
        states_without_choice=int(lacks_choice.sum()),
        steps_without_choice=float(visits[lacks_choice].sum() / visits.sum()),
    )


def sampling_suggestions(
    model: EstimatedModel, evaluation: Evaluation | None, steps: Steps
) -> tuple[SamplingSuggestion, ...]:
    """Rank pairs by how much one more visit would reduce their term w² σ² / (n + 1) of a variance.

    n is the pair's visits. With no policy, w is the log's visits to the state and σ is 1.
    """
    visits = model.visits
    if evaluation is None:
        weight = (visits.sum(axis=1, keepdims=True) + model.unknown[:, None]) ** 2.0
    else:
        weight = _weights_under_policy(model, evaluation, steps)
    reduction = weight / ((visits + 1.0) * (visits + 2)) * ~model.is_known
    other_actions = np.argsort(-reduction, kind="stable")[:, _MAX_SUGGESTIONS_PER_STATE:]
    np.put_along_axis(reduction, other_actions, 0, axis=1)
    reduction = reduction.ravel()
    threshold = np.sort(reduction)[-_MAX_SUGGESTIONS:].min()
    candidates = np.flatnonzero((reduction > 0) & (reduction >= threshold))
    ranked = candidates[np.argsort(-reduction[candidates], kind="stable")]
    suggestions = []
    for pair in ranked[:_MAX_SUGGESTIONS].tolist():
        state, action = divmod(pair, model.n_actions)
        names = state_text(model, state), action_text(model, action)
        suggestions.append(SamplingSuggestion(*names, int(visits[state, action])))
    return tuple(suggestions)


def _weights_under_policy(
    model: EstimatedModel, evaluation: Evaluation, steps: Steps
) -> np.ndarray:
    """w² σ² for each pair that may be optimal, and 0 for the others.

    w is the policy's discounted occupancy of the state, and σ² the variance of the TD target.
    """
    values = evaluation.values
    discount = evaluation.discount
    occupancy = evaluation.occupancy.sum(axis=1)
    counted = steps.rows.is_counted
    targets = steps.td_targets(values, discount)
    pooled = pooled_variance(steps, targets, evaluation.policy, occupancy)
    _, variance = counts_and_variances(
        steps.pair[counted], targets[counted], model.visits.size, pooled
    )
    variance = variance.reshape(model.visits.shape)
    standard_error = np.sqrt(variance / np.maximum(model.visits, 1))
    upper_bound = solver_arrays(model).action_values(values, discount) + Z_95 * standard_error
    may_be_optimal = (upper_bound >= values[:, None] - evaluation.error_bound) | ~model.available
    # The policy takes no step from an unknown state, so its arrivals there are used instead.
    arrivals = solver_arrays(model).matrix.T @ evaluation.occupancy.ravel()
    occupancy = np.where(model.unknown, discount * arrivals, occupancy)
    return occupancy[:, None] ** 2 * variance * may_be_optimal
