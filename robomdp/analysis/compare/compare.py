"""`compare`: find where the dynamics of two logs differ, and how that changes a policy's value."""

import os
from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np

from robomdp.analysis.compare.legs import differing_leg, leg_of_each_entry
from robomdp.analysis.compare.permutation import (
    LARGE_IN_WITHIN_STDS,
    SIGNIFICANCE_LEVEL,
    MeanDifference,
    mean_differences,
)
from robomdp.analysis.compare.result import (
    Comparison,
    ComparisonVerdict,
    OutcomeDifference,
    StateActionDifference,
)
from robomdp.analysis.compare.two_logs import MIN_EPISODES, TwoLogs
from robomdp.analysis.compare.value import ValueChange, require_compatible, value_change
from robomdp.analysis.compare.variables import (
    cells_lose_information,
    outcome_variables,
    policy_variables,
)
from robomdp.analysis.naming import action_text, estimation_notes, state_text
from robomdp.analysis.policies import require_discount
from robomdp.errors import ConfigError
from robomdp.estimation.policy import Policy, load_policy
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.files import PathLike

_MIN_MATCHED_STEPS = 30  # to test anything
_MIN_OVERLAP = 0.25  # of each log's steps, for the verdict "no difference"
_MIN_COVERED = 0.5  # of a policy's occupancy, to report its value
_MAX_PLACES = 20


@lists_options
def compare(
    a: TransitionSource,
    b: TransitionSource,
    *,
    policy: Policy | PathLike | None = None,
    discount: float | None = None,
    **keywords: Unpack[EstimateKeywords],
) -> Comparison:
    """Find where the same state and action lead to different outcomes in two logs.

    Args:
        a: The first log: any source that `estimate` takes.
        b: The second log, with the same columns.
        policy: A solved policy, or its file, to evaluate in both models. By default, the policy
            that takes each action as often as log A did.
        discount: The discount factor for that value, from 0 to below 1. By default the policy's
            own, or else the logs'.
        **keywords: The options of `estimate`, applied to both logs together. Its `seed` also seeds
            the test, and is 0 by default.

    Returns:
        The verdict, with the outcomes and the state-action pairs that differ.

    Example:
        >>> before = {"state": [0, 1] * 100, "reward": [1, 1] * 100}
        >>> after = {"state": [0, 1] * 100, "reward": [1, 3] * 100}
        >>> print(robomdp.compare(before, after))
        The logs differ, most of all in reward.
    """
    require_discount(discount)
    if isinstance(policy, str | os.PathLike):
        policy = load_policy(policy)
    if not isinstance(policy, Policy | None):
        raise ConfigError(
            f"The policy is a {type(policy).__name__}. Give a policy file, or "
            "Policy.from_solution(model, solution)."
        )
    # The sources are read more than once.
    a, b = (list(source) if isinstance(source, Iterator) else source for source in (a, b))
    logs = TwoLogs.read(a, b, keywords)
    seed = int(keywords.get("seed") or 0)
    if policy:
        require_compatible(policy, logs.model)

    on_time = ~logs.steps.rows.late
    visits = np.array(  # [log, pair]
        [np.bincount(logs.pair, on_time & in_log) for in_log in (~logs.in_b, logs.in_b)]
    )
    is_shared = visits.all(axis=0)
    overlap_a, overlap_b = (visits[:, is_shared].sum(axis=1) / visits.sum(axis=1).clip(1)).tolist()
    can_test = visits.min(axis=0).sum() >= _MIN_MATCHED_STEPS
    variables = outcome_variables(logs) if can_test else ()
    pairs, tested = mean_differences(logs, logs.steps.pair, variables, seed)
    _, policy_tests = mean_differences(logs, logs.steps.rows.state, policy_variables(logs), seed)
    policies_differ = any(result.is_significant for result in policy_tests)

    found = [result for result in tested if result.is_significant]
    found.sort(key=lambda result: -result.relative)
    doubtful = []
    bias_notes = list(_bias_notes(logs, policies_differ))
    if bias_notes:
        doubtful = [result for result in found if not result.is_large]
        found = [result for result in found if result.is_large]
    legs = leg_of_each_entry(logs.model.provenance.header)
    leg = differing_leg(tested, legs)
    has_overlap = can_test and min(overlap_a, overlap_b) >= _MIN_OVERLAP
    verdict, summary = _verdict(found, doubtful, leg, has_overlap)

    logs_in_policy_cells = TwoLogs.read(a, b, keywords, policy.discretizer) if policy else logs
    value, value_notes = _value(logs_in_policy_cells, policy, discount) if can_test else (None, [])
    other_notes = _other_notes(logs, policies_differ, has_bias_notes=bool(bias_notes))
    return Comparison(
        verdict=verdict,
        summary=summary,
        p_value=min((result.p_value for result in tested), default=1.0) if can_test else None,
        leg=leg,
        differences=tuple(_outcome_difference(result, legs) for result in found),
        doubtful=tuple(_outcome_difference(result, legs) for result in doubtful),
        places=tuple(_differing_pairs(logs, pairs, found)),
        value=value,
        transitions=logs.transitions,
        shared_pairs=int(is_shared.sum()),
        overlap=(overlap_a, overlap_b),
        policies_differ=policies_differ,
        notes=(*bias_notes, *other_notes, *value_notes),
        seed=seed,
    )


def _verdict(
    found: Sequence[MeanDifference],
    doubtful: Sequence[MeanDifference],
    leg: str | None,
    has_overlap: bool,
) -> tuple[ComparisonVerdict, str]:
    if leg:
        return "different", f"The logs differ, and the differences point to the leg {leg}."
    if found:
        return "different", f"The logs differ, most of all in {found[0].variable.name}."
    if not has_overlap:
        return "too little overlap", (
            "Too little overlap: the logs seldom take the same action in the same state. Run the "
            "same policy on both, log more steps, or use fewer bins."
        )
    if doubtful:
        return "no difference", (
            "No difference beyond sampling noise, except small ones that could come from how the "
            "logs were recorded."
        )
    return "no difference", "No difference beyond sampling noise."


def _value(
    logs: TwoLogs, policy: Policy | None, discount: float | None
) -> tuple[ValueChange | None, list[str]]:
    """The change in value, or else a note on why there is none."""
    if discount is None:
        discount = policy.discount if policy else logs.model.discount
    if logs.model.R is None:
        return None, ["No value is given, since the data has no rewards."]
    if discount is None or discount == 1:
        return None, ["No value is given, since there is no discount below 1. Give --discount."]
    value = value_change(logs, policy, float(discount))
    if value.covered < _MIN_COVERED:
        return None, [
            f"No value is given, since one log covers only {value.covered:.0%} of the policy's "
            "occupancy. Log that policy on both robots."
        ]
    return value, []


def _bias_notes(logs: TwoLogs, policies_differ: bool) -> Iterator[str]:
    """Reasons why even two long logs of the same robot could show small differences."""
    rule = (
        f"A difference counts only if it exceeds {LARGE_IN_WITHIN_STDS:g} standard deviations of "
        "the outcome within a state-action pair."
    )
    if policies_differ and cells_lose_information(logs):
        yield (
            "The logs take different actions in the same cells, because the policies differ or a "
            "fault has shifted the state. So they may visit different parts of each cell. "
            f"{rule} The value's interval does not account for this."
        )
    if logs.has_few_episodes and logs.model.provenance.header.foot_names:
        yield (
            "A robot's episodes vary, for example in friction, and one log has too few episodes to "
            f"show by how much. {rule} To detect smaller ones, record {MIN_EPISODES} or more "
            "episodes in each log."
        )


def _other_notes(logs: TwoLogs, policies_differ: bool, has_bias_notes: bool) -> Iterator[str]:
    if policies_differ and not has_bias_notes:
        yield "The logs follow different policies, so the result assumes a Markov state."
    if logs.has_few_episodes and not has_bias_notes:
        yield (
            f"A log has fewer than {MIN_EPISODES} episodes, so a difference may be specific to "
            "these episodes rather than to the systems."
        )
    n_used = int(logs.steps.rows.is_counted.sum())
    if n_used < sum(logs.transitions):
        yield f"The comparison uses {n_used:,} transitions, in episodes drawn at random."
    yield from estimation_notes(logs.model)


def _outcome_difference(result: MeanDifference, legs: dict[str, str]) -> OutcomeDifference:
    return OutcomeDifference(
        outcome=result.variable.name,
        leg=legs.get(result.variable.name),
        unit=result.variable.unit,
        size=result.size,
        relative=result.relative,
        p_value=result.p_value,
    )


def _differing_pairs(
    logs: TwoLogs, pairs: np.ndarray, found: Sequence[MeanDifference]
) -> Iterator[StateActionDifference]:
    """The pairs that differ significantly on their own, those that contribute most first."""
    if not found:
        return
    model = logs.model
    # Both are [variable, pair].
    p_values = np.array([result.pair_p_values for result in found])
    squares = np.array([result.relative_squares_by_pair for result in found])
    squares *= p_values <= SIGNIFICANCE_LEVEL
    for index in np.argsort(-squares.max(axis=0))[:_MAX_PLACES]:
        largest = int(squares[:, index].argmax())
        if squares[largest, index] <= 0:
            return
        variable = found[largest].variable
        in_pair = variable.is_valid & (logs.steps.pair == pairs[index])
        a = variable.values[in_pair & ~logs.in_b]
        b = variable.values[in_pair & logs.in_b]
        name = f"change of {variable.name}" if variable.is_change else variable.name
        if variable.is_categorical:  # report the next state whose probability changed most
            outcome = max(np.union1d(a, b), key=lambda k: abs((a == k).mean() - (b == k).mean()))
            next_state, terminated = divmod(outcome, 2)
            name = f"{'ending in' if terminated else 'going to'} {state_text(model, next_state)}"
            a = a == outcome
            b = b == outcome
        state, action = divmod(int(pairs[index]), model.n_actions)
        yield StateActionDifference(
            state=state_text(model, state),
            action=action_text(model, action),
            outcome=name,
            unit=variable.unit,
            a=float(a.mean()),
            b=float(b.mean()),
            steps=(len(a), len(b)),
            p_value=float(p_values[largest, index]),
        )
