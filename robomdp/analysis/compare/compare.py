"""Where the dynamics of two logs differ, and what that does to a policy's value."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Unpack

import numpy as np

from robomdp.analysis.check.value import require_discount
from robomdp.analysis.compare.gaps import CLEAR_SCATTERS, LEVEL, Gap, gaps
from robomdp.analysis.compare.legs import legs_of_entries, odd_leg
from robomdp.analysis.compare.outcomes import cells_hide_something, choices, outcomes
from robomdp.analysis.compare.two_logs import FEWEST_EPISODES, TwoLogs
from robomdp.analysis.compare.value import ValueChange, require_fit, value_change
from robomdp.analysis.naming import action_text, left_out_notes, state_text
from robomdp.errors import ConfigError
from robomdp.estimation.policy import Policy, load_policy
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.files import PathLike

Verdict = Literal["different", "no difference", "too little overlap"]

FEWEST_MATCHED_STEPS = 30
LEAST_OVERLAP = 0.25  # of each log's steps, before "no difference" is said
LEAST_COVERED = 0.5  # of a policy's time, before its value is given
MOST_PLACES = 20


@dataclass(frozen=True)
class Difference:
    """One outcome that differs: a state entry, "next state", "terminated" or "reward"."""

    outcome: str
    leg: str | None
    unit: str
    size: float  # the typical gap between the logs' means after the same state and action
    relative: float  # `size` in standard deviations of the outcome over all steps
    p_value: float  # allowing for all that was tested


@dataclass(frozen=True)
class Place:
    """One state and action that differs, with its outcome that differs most."""

    state: str
    action: str | None
    outcome: str
    unit: str
    a: float  # the outcome's mean in each log
    b: float
    steps: tuple[int, int]
    p_value: float


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    summary: str
    p_value: float | None  # None if nothing could be tested
    leg: str | None  # the one leg that the differences point to, if there is one
    differences: tuple[Difference, ...]  # the largest first
    doubtful: tuple[Difference, ...]  # beyond noise, but how the logs were made could explain them
    places: tuple[Place, ...]
    value: ValueChange | None
    transitions: tuple[int, int]
    shared_pairs: int
    overlap: tuple[float, float]  # the share of each log's steps that lie in shared pairs
    policies_differ: bool
    notes: tuple[str, ...]
    seed: int

    def __str__(self) -> str:
        return self.summary

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@lists_options
def compare(
    a: TransitionSource,
    b: TransitionSource,
    *,
    policy: Policy | PathLike | None = None,
    discount: float | None = None,
    **keywords: Unpack[EstimateKeywords],
) -> Comparison:
    """Bin two logs alike, and find where the same state and action have different outcomes.

    Args:
        a, b, keywords: What `estimate` takes. Its `seed` also repeats the tests.
        policy: The solved policy to value, or its file. By default, acting as log A did.
        discount: For that value. By default the policy's or the logs' own.
    """
    require_discount(discount)
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy)
    if not isinstance(policy, Policy | None):
        raise ConfigError(
            f"The policy is a {type(policy).__name__}. Give a policy file, or "
            "Policy.from_solution(model, solution)."
        )
    a, b = (list(source) if isinstance(source, Iterator) else source for source in (a, b))
    logs, seed = TwoLogs.read(a, b, keywords), int(keywords.get("seed") or 0)
    if policy:
        require_fit(policy, logs.model)

    punctual = ~logs.steps.rows.late
    visits = np.array([np.bincount(logs.pair, punctual & side) for side in (~logs.in_b, logs.in_b)])
    is_shared = visits.all(axis=0)
    in_a, in_b = (visits[:, is_shared].sum(axis=1) / visits.sum(axis=1).clip(1)).tolist()
    can_test = visits.min(axis=0).sum() >= FEWEST_MATCHED_STEPS
    pairs, tested = gaps(logs, logs.steps.pair, outcomes(logs) if can_test else (), seed)
    habits = gaps(logs, logs.steps.rows.state, choices(logs), seed)[1]
    policies_differ = any(gap.p_value <= LEVEL for gap in habits)

    found = sorted((gap for gap in tested if gap.p_value <= LEVEL), key=lambda gap: -gap.relative)
    doubtful = []
    if confounders := list(_confounders(logs, policies_differ)):
        found, doubtful = [g for g in found if g.is_clear], [g for g in found if not g.is_clear]
    legs = legs_of_entries(logs.model.provenance.header)
    leg = odd_leg(tested, legs)

    def described(gap: Gap) -> Difference:
        name, unit = gap.outcome.name, gap.outcome.unit
        return Difference(name, legs.get(name), unit, gap.size, gap.relative, gap.p_value)

    valued = TwoLogs.read(a, b, keywords, policy.discretizer) if policy else logs
    value, why_none = _value(valued, policy, discount) if can_test else (None, [])
    return Comparison(
        *_verdict(found, doubtful, leg, can_test and min(in_a, in_b) >= LEAST_OVERLAP),
        p_value=min((gap.p_value for gap in tested), default=1.0) if can_test else None,
        leg=leg,
        differences=tuple(map(described, found)),
        doubtful=tuple(map(described, doubtful)),
        places=tuple(_places(logs, pairs, found)),
        value=value,
        transitions=logs.transitions,
        shared_pairs=int(is_shared.sum()),
        overlap=(in_a, in_b),
        policies_differ=policies_differ,
        notes=(*confounders, *_caveats(logs, policies_differ, bool(confounders)), *why_none),
        seed=seed,
    )


def _verdict(
    found: Sequence[Gap], doubtful: Sequence[Gap], leg: str | None, overlaps: bool
) -> tuple[Verdict, str]:
    if leg:
        return "different", f"The logs differ, and the differences point to the leg {leg}."
    if found:
        return "different", f"The logs differ, most of all in {found[0].outcome.name}."
    if not overlaps:
        return "too little overlap", (
            "Too little overlap: the logs seldom take the same action in the same state. Run the "
            "same policy on both, log more steps, or use fewer bins."
        )
    beside = " and what the way of logging could explain" if doubtful else ""
    return "no difference", f"No difference beyond sampling noise{beside}."


def _value(
    logs: TwoLogs, policy: Policy | None, discount: float | None
) -> tuple[ValueChange | None, list[str]]:
    """The change in value, or else a note on why there is none."""
    if discount is None:
        discount = policy.discount if policy else logs.model.discount
    if logs.model.R is None:
        return None, ["No policy was valued, since the data has no rewards."]
    if discount is None or discount == 1:
        return None, ["No policy was valued, since there is no discount below 1. Give --discount."]
    if (value := value_change(logs, policy, float(discount))).covered < LEAST_COVERED:
        return None, [
            f"No value is given: one log shows only {value.covered:.0%} of what the policy would "
            "do. Log that policy on both robots."
        ]
    return value, []


def _confounders(logs: TwoLogs, policies_differ: bool) -> Iterator[str]:
    """What can make small gaps between two logs of one robot, however long they are."""
    rule = f"Only gaps over {CLEAR_SCATTERS:g} times the scatter within a cell count."
    if policies_differ and cells_hide_something(logs):
        yield (
            "The logs take different actions in the same cells, because the policies differ or a "
            f"fault has shifted the state, so they may reach different parts of each. {rule} "
            "A value's interval does not allow for this."
        )
    if logs.is_cut and logs.model.provenance.header.foot_names:
        yield (
            "A robot's episodes vary, as in friction, and a log has too few to show how much. "
            f"{rule} To see smaller ones, log {FEWEST_EPISODES} or more episodes of each."
        )


def _caveats(logs: TwoLogs, policies_differ: bool, is_guarded: bool) -> Iterator[str]:
    if policies_differ and not is_guarded:
        yield "The logs follow different policies, so the result assumes a Markov state."
    if logs.is_cut and not is_guarded:
        yield (
            f"A log has fewer than {FEWEST_EPISODES} episodes, so a difference may belong to these "
            "episodes rather than to the systems."
        )
    if (used := int(logs.steps.rows.is_counted.sum())) < sum(logs.transitions):
        yield f"The comparison uses {used:,} transitions, in episodes drawn at random."
    yield from left_out_notes(logs.model)


def _places(logs: TwoLogs, pairs: np.ndarray, found: Sequence[Gap]) -> Iterator[Place]:
    """The pairs that differ even when taken one by one, those that weigh most first."""
    if not found:
        return
    p_values = np.array([gap.pair_p_values for gap in found])
    sizes = np.array([gap.by_pair / gap.spread**2 for gap in found]) * (p_values <= LEVEL)
    for place in np.argsort(-sizes.max(axis=0))[:MOST_PLACES]:
        if sizes[best := sizes[:, place].argmax(), place] <= 0:
            return
        outcome, model = found[best].outcome, logs.model
        here = outcome.counts & (logs.steps.pair == pairs[place])
        a, b = outcome.values[here & ~logs.in_b], outcome.values[here & logs.in_b]
        name = f"change of {outcome.name}" if outcome.is_change else outcome.name
        if outcome.is_class:
            kind = max(np.union1d(a, b), key=lambda k: abs((a == k).mean() - (b == k).mean()))
            name = f"{'ending in' if kind % 2 else 'going to'} {state_text(model, kind // 2)}"
            a, b = a == kind, b == kind
        state, action = divmod(int(pairs[place]), model.n_actions)
        yield Place(
            state=state_text(model, state),
            action=action_text(model, action),
            outcome=name,
            unit=outcome.unit,
            a=float(a.mean()),
            b=float(b.mean()),
            steps=(len(a), len(b)),
            p_value=float(p_values[best, place]),
        )
