"""The numbers behind the report's figures, cut down to what a figure can show."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robomdp.analysis.check.footfall import Footfall
from robomdp.analysis.check.held_out import Half
from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation, evaluate

MOST_STATES = 30
MOST_ACTIONS = 32
_RETURN_GROUPS = 12


@dataclass(frozen=True)
class Returns:
    """Steps in groups of like predictions. Each half of the log predicts for the other."""

    predicted: np.ndarray  # [group]: what the model expects of the logged actions, averaged
    observed: np.ndarray  # the discounted return that followed, averaged
    low: np.ndarray  # its quartiles
    high: np.ndarray


@dataclass(frozen=True)
class Pictures:
    """The most visited states and the most used actions, in the model's order."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    share: float  # of all steps, those that began in these states
    visits: np.ndarray  # [state, action]
    transitions: np.ndarray  # [state, next state], under the log's own mix of actions
    ending: np.ndarray  # [state]: the chance of terminating, which `transitions` leaves out
    values: np.ndarray | None  # [state]
    policy: tuple[str, ...] | None  # [state]
    returns: Returns | None
    footfall: Footfall | None


def pictures(
    model: EstimatedModel,
    best: Evaluation | None,
    returns: Returns | None,
    footfall: Footfall | None,
) -> Pictures:
    assert model.ending is not None
    by_state = model.visits.sum(axis=1)
    going = np.flatnonzero(~model.terminal)
    states = going[_most(by_state[going], MOST_STATES)]
    actions = _most(model.visits.sum(axis=0), MOST_ACTIONS)
    mix = model.visits[states] / np.maximum(by_state[states, None], 1)
    pairs = (states[:, None] * model.n_actions + np.arange(model.n_actions)).ravel()
    mixing = sparse.csr_array(
        (mix.ravel(), np.arange(mix.size), np.arange(len(mix) + 1) * mix.shape[1])
    )
    # Many environments end an episode in the state that it was in, which is no staying put.
    ending = mixing @ model.ending[pairs]
    policy = None
    if best and model.n_actions > 1:
        policy = tuple(_shown(model.actions[a]) if a >= 0 else "" for a in best.policy[states])
    return Pictures(
        states=tuple(_shown(model.states[state]) for state in states),
        actions=tuple(_shown(model.actions[action]) for action in actions),
        share=float(by_state[states].sum() / by_state.sum()),
        visits=model.visits[np.ix_(states, actions)],
        transitions=(mixing @ model.P[pairs] - ending)[:, states].toarray().round(12),
        ending=ending.sum(axis=1),
        values=best.values[states] if best else None,
        policy=policy,
        returns=returns,
        footfall=footfall,
    )


def _shown(label: object) -> str:
    return str(label[0] if isinstance(label, tuple) and len(label) == 1 else label)


def _most(counts: np.ndarray, limit: int) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[:limit])


def held_out_returns(steps: Steps, halves: tuple[Half, Half], discount: float) -> Returns | None:
    """Each step's discounted return, against what the other half expects of the logged actions.

    The two differ by the discounted sum of the surprises r + γ V(s') - Q(s, a), whose mean is zero
    in a right model, even if the logging policy changes. Where the log is cut off, or comes to a
    pair that the other half lacks, V stands in for the rest of both.
    """
    rows = steps.rows
    assert rows.reward is not None
    tolerance = 1e-6 * (np.abs(rows.reward).max() or 1) / (1 - discount) ** 2
    targets, expected, side = np.zeros((3, len(steps)))
    for number, (fitted, held) in enumerate((halves, halves[::-1]), 1):
        model, own = fitted.model, held.counted
        weights = np.maximum(model.visits, model.available)
        mix = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
        logger = evaluate(model, mix, discount, tolerance, unknown_value=0)
        usual = float(np.average(logger.values, weights=weights.sum(axis=1)))
        if model.unknown.any():
            logger = evaluate(model, mix, discount, tolerance, unknown_value=usual)
        values = fitted.spread_out(logger.values, usual)
        q = fitted.spread_out(logger.q, -np.inf)[rows.state[own], rows.action[own]]
        own = own[np.isfinite(q)]
        expected[own] = q[np.isfinite(q)]
        targets[own], side[own] = steps.targets(values, discount)[own], number
    if not side.any():
        return None

    # Sum by doubling: after each round, the sums look twice as far ahead.
    goes_on = np.append(steps.follows[1:] & (side[1:] == side[:-1]), False)
    sums = np.stack([np.where(goes_on, rows.reward, targets), targets - expected])
    carry, reach = discount * goes_on, 1
    while carry.max() > 1e-9:
        sums += carry * np.roll(sums, -reach, axis=1)
        carry, reach = carry * np.roll(carry, -reach), 2 * reach
    observed, surprises = sums[:, side > 0]
    predicted = observed - surprises
    # `predicted` depends on where the steps led, so grouping by it would bend even a right model.
    first = expected[side > 0]
    place = np.quantile(first, np.arange(1, _RETURN_GROUPS) / _RETURN_GROUPS).searchsorted(first)
    groups = [place == number for number in np.unique(place)]
    low, high = np.array([np.quantile(observed[group], [0.25, 0.75]) for group in groups]).T
    means = np.array([(predicted[group].mean(), observed[group].mean()) for group in groups])
    return Returns(means[:, 0], means[:, 1], low, high)
