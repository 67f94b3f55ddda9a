"""The Markov test: given the state and action, does the past still predict what happens next?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.dependence import (
    LEAST_EFFECT,
    Dependence,
    Verdict,
    classes,
    dependence,
    reward_classes,
)
from robomdp.analysis.check.omitted import Omitted, advice
from robomdp.analysis.naming import short_state_text
from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.grouping import group_rows
from robomdp.estimation.model import EstimatedModel

LEVEL = 0.05
SHOWN = 5
_LAST_STEP = "previous step"
_MOST_REMEDY_NUMBERS = 5_000_000  # rows times candidates


@dataclass(frozen=True)
class WorstState:
    state: str
    steps: int
    effect: float  # nats a step, in this state


@dataclass(frozen=True)
class Remedy:
    kind: str  # "column" to add, "history" to keep, or "bins" to refine
    name: str  # the column, or the length of the history
    gain: float  # nats a step that it tells about the outcome
    advice: str


@dataclass(frozen=True)
class MarkovTest:
    verdict: Verdict
    summary: str
    steps: int = 0  # those with a step before them
    p_value: float | None = None
    effect: float | None = None  # nats a step that the past adds
    effect_at_most: float | None = None
    worst_states: tuple[WorstState, ...] = ()
    remedies: tuple[Remedy, ...] = ()  # the best first


def markov_test(
    model: EstimatedModel, steps: Steps, omitted: Sequence[Omitted], random: np.random.Generator
) -> MarkovTest:
    chosen = np.flatnonzero(steps.follows & steps.rows.is_counted)
    if not len(chosen):
        return MarkovTest(
            "inconclusive",
            "There is nothing to test: no step is known to follow another. Keep each episode's "
            "rows in order, with a column that tells episodes apart.",
        )
    last = steps.earlier(steps.pair)[chosen]
    pasts = {
        _LAST_STEP: last,
        "last two steps": group_rows([last, steps.earlier(steps.pair, 2)[chosen]])[1],
    }
    parts = {}
    if model.n_actions > 1:  # each of these alone needs far less data than the two together
        parts = {
            "previous state": last // model.n_actions,
            "previous action": last % model.n_actions,
        }
    if steps.rows.reward is not None:  # it can show what no earlier cell does
        parts["previous reward"] = reward_classes(steps.rows.reward[chosen - 1], random)
    found = dependence(steps, chosen, pasts | parts, random)
    verdict, limit = found.verdict(_LAST_STEP, LEVEL), found.at_most(_LAST_STEP)
    if verdict == "inconclusive" and found.noise.max() < 1e-9 and found.p_value > LEVEL:
        summary = "There is nothing to test: no state and action has two pasts and two outcomes."
        return MarkovTest(verdict, summary, len(chosen))
    return MarkovTest(
        verdict,
        _summary(verdict, found, limit),
        steps=len(chosen),
        p_value=found.p_value,
        effect=found.size,
        effect_at_most=limit,
        worst_states=_worst_states(model, steps, chosen, found) if found.p_value <= LEVEL else (),
        remedies=_remedies(model, steps, omitted, chosen, pasts, random)
        if verdict == "fail"
        else (),
    )


def _summary(verdict: Verdict, found: Dependence, limit: float | None) -> str:
    outcome, clue = found.strongest
    told = f"{found.size:.2g} nats a step about the {found.outcomes[outcome]}"
    p_value = f"p = {found.p_value:.2g}"
    if verdict == "fail":
        return f"The state is not Markov: knowing the {found.clues[clue]} adds {told} ({p_value})."
    if verdict == "pass" and found.p_value <= LEVEL:
        return f"The state is close to Markov: the past adds only {told} ({p_value})."
    if verdict == "pass":
        return f"No sign of memory ({p_value}): the past adds at most {limit:.2g} nats a step."
    cause = (
        f"the past could still add {limit:.2g} nats a step"
        if limit
        else "most steps have a past that was seen only once"
    )
    return f"Too little data to tell whether the state is Markov ({p_value}): {cause}."


def _worst_states(
    model: EstimatedModel, steps: Steps, chosen: np.ndarray, found: Dependence
) -> tuple[WorstState, ...]:
    """The states in which the past tells the most in all."""
    nats = np.bincount(found.pairs // model.n_actions, found.by_pair[:, *found.strongest])
    visits = np.bincount(steps.rows.state[chosen])
    return tuple(
        WorstState(
            short_state_text(model, state), int(visits[state]), float(nats[state] / visits[state])
        )
        for state in np.argsort(-nats, kind="stable")[:SHOWN]
        if nats[state] > max(nats.max() / 20, 1e-6)
    )


def _remedies(
    model: EstimatedModel,
    steps: Steps,
    omitted: Sequence[Omitted],
    chosen: np.ndarray,
    pasts: dict[str, np.ndarray],
    random: np.random.Generator,
) -> tuple[Remedy, ...]:
    """Rank what could join the state by what it would tell of the outcome, on this much data."""
    stride = 1 + len(chosen) * (len(omitted) + 2) // _MOST_REMEDY_NUMBERS
    chosen, state = chosen[::stride], steps.rows.state[chosen[::stride]]
    offers: dict[str, tuple[str, str]] = {}
    clues: dict[str, np.ndarray] = {}
    for column in omitted:
        text = advice([column])
        offers[text] = ("bins" if column.is_binned else "column", column.name)
        values = column.values[chosen]
        if column.is_binned:
            clues[text] = centred(values.astype(np.float64), state) > 0
        else:
            clues[text] = classes(values)
    for depth, past in enumerate(pasts.values(), model.discretizer.history + 1):
        text = f"keep {depth} step{'s' * (depth > 1)} of history"
        offers[text], clues[text] = ("history", str(depth)), past[::stride]
    found = dependence(steps, chosen, clues, random, shuffles=19)
    gains = found.effect[found.strongest[0]].copy()
    is_clear = gains > np.maximum(3 * found.noise[found.strongest[0]], LEAST_EFFECT)
    is_clear[-1] &= gains[-1] > 1.2 * gains[-2]  # a second step of history must earn its cost
    # Any history multiplies the states by far more than a column does.
    rank = gains * np.where([kind == "history" for kind, _ in offers.values()], 0.8, 1)
    return tuple(
        Remedy(*offers[found.clues[place]], float(gains[place]), found.clues[place])
        for place in np.argsort(-rank, kind="stable")
        if is_clear[place]
    )[:SHOWN]
