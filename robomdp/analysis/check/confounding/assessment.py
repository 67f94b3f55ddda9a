"""Assessing how much the suspected confounders change the policy's value, or the probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.check.confounding.adjustment import (
    Adjustment,
    adjust_value,
    occupancy_in_tails,
    probability_shift,
    propensities,
)
from robomdp.analysis.check.confounding.screening import (
    TREND_Z_THRESHOLD,
    Z_THRESHOLD,
    Screening,
    propensity_scores,
    trend_z_score,
    z_scores,
)
from robomdp.analysis.check.independence import Verdict
from robomdp.analysis.check.omitted import OmittedVariable, stratify
from robomdp.analysis.check.value import MAX_HALF_WIDTH, TOLERANCE, ValueEstimate
from robomdp.analysis.steps import Steps
from robomdp.mdp import Evaluation

_MAX_SHIFT_WITH_MARGIN = 0.12  # as a fraction of the value
_MAX_EXTRA_TAIL_OCCUPANCY = 0.25
_MAX_MARGIN_RATIO = 3  # of the adjusted value's margin to the unadjusted one's
_MAX_VARIABLES = 6  # that are assessed one at a time


@dataclass(frozen=True)
class ConfounderAssessment:
    """The effect of adjusting for one variable, or for several together."""

    verdict: Verdict
    variables: Sequence[OmittedVariable]  # empty for an adjustment by the logged probabilities
    sentence: str
    severity: float  # ranks assessments that have the same verdict
    adjusted_value: float | None = None
    margin: float | None = None
    predicts_outcome: bool = True  # False if the log is too short to tell


def assess_each_variable(
    screening: Screening,
    omitted: Sequence[OmittedVariable],
    steps: Steps,
    evaluation: Evaluation,
    value: ValueEstimate,
    random: np.random.Generator,
) -> Iterator[ConfounderAssessment]:
    variables = [*screening.confounders, *screening.action_only][:_MAX_VARIABLES]
    if not variables:
        return
    unadjusted = adjust_value(evaluation, steps)
    for variable in variables:
        adjustment = adjust_value(evaluation, steps, stratify(variable.values, steps.rows.state))
        is_confounder = variable in screening.confounders or adjustment.is_significant
        if is_confounder:
            yield _assess([variable], adjustment, value)
        elif _may_hide_large_shift(adjustment, unadjusted, value):
            assessment = _assess([variable], adjustment, value)
            yield replace(assessment, verdict="inconclusive", predicts_outcome=False)

        in_tails = occupancy_in_tails(variable.values, steps, adjustment.weights)
        increase = in_tails - occupancy_in_tails(variable.values, steps, unadjusted.weights)
        if increase > _MAX_EXTRA_TAIL_OCCUPANCY and (
            is_confounder or _predicts_position_in_next_cell(variable, omitted, steps, random)
        ):
            sentence = (
                f"The logging policy kept it in a narrow range. The model's policy would spend "
                f"{in_tails:.0%} of its time at or beyond the ends of that range, where the log "
                "cannot show what happens."
            )
            severity = (1 + increase) * value.scale
            yield ConfounderAssessment("inconclusive", [variable], sentence, severity)


def assess_variables_jointly(
    screening: Screening, steps: Steps, evaluation: Evaluation, value: ValueEstimate
) -> Iterator[ConfounderAssessment]:
    """Several variables may matter together, although each alone has too small an effect."""
    variable_sets = [screening.confounders]
    if screening.action_only:
        variable_sets.append([*screening.confounders, *screening.action_only])
    for variables in variable_sets:
        if len(variables) < 2:
            continue
        for score in propensity_scores(variables, steps, evaluation.policy):
            adjustment = adjust_value(evaluation, steps, stratify(score, steps.rows.state))
            if variables is screening.confounders or adjustment.is_significant:
                yield _assess(variables, adjustment, value)


def assess_importance_weights(
    importance: np.ndarray,
    residuals: np.ndarray,
    steps: Steps,
    evaluation: Evaluation,
    value: ValueEstimate,
) -> Iterator[ConfounderAssessment]:
    """The logged probabilities can reveal a confounder that no column holds."""
    adjustment = adjust_value(evaluation, steps, importance=importance)
    has_trend = trend_z_score(1 / importance, residuals, steps) > TREND_Z_THRESHOLD
    if adjustment.is_significant or has_trend:
        yield _assess([], adjustment, value)


def assess_without_value(
    screening: Screening,
    importance: np.ndarray | None,
    steps: Steps,
    outcomes: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> Iterator[ConfounderAssessment]:
    """With no value to adjust, measure the change in the outcomes' probabilities instead."""
    weightings = [
        ([variable], 1 / propensities(steps, stratify(variable.values, steps.rows.state)))
        for variable in screening.confounders[:_MAX_VARIABLES]
    ]
    if importance is not None:
        (score,) = z_scores([importance], steps.pair, outcomes, steps, random)
        if score > Z_THRESHOLD:
            weightings.append(([], importance))
    for variables, weights in weightings:
        shift = max(probability_shift(steps, outcome, weights) for outcome in outcomes.values())
        verdict: Verdict = "fail" if shift > TOLERANCE else "pass"
        sentence = f"Adjusting for that moves {shift:.0%} of the probability to other outcomes."
        yield ConfounderAssessment(verdict, variables, sentence, shift)


def _assess(
    variables: Sequence[OmittedVariable], adjustment: Adjustment, value: ValueEstimate
) -> ConfounderAssessment:
    adjusted_value = value.predicted + adjustment.shift
    reference = _reference_size(adjustment, value)
    shift = abs(adjustment.shift)
    margin = adjustment.margin
    verdict: Verdict = "pass"
    if shift > max(TOLERANCE * reference, margin):
        verdict = "fail"
    elif shift > TOLERANCE * reference or shift + margin > _MAX_SHIFT_WITH_MARGIN * reference:
        verdict = "inconclusive"
    sentence = (
        f"Adjusted for that, the policy's return is {value.format(adjusted_value)} ± "
        f"{value.format(margin)}, against the predicted {value.format(value.predicted)}."
    )
    return ConfounderAssessment(verdict, variables, sentence, shift, adjusted_value, margin)


def _reference_size(adjustment: Adjustment, value: ValueEstimate) -> float:
    """The size relative to which a shift is judged."""
    return min(value.scale, abs(value.predicted), abs(value.predicted + adjustment.shift))


def _may_hide_large_shift(
    adjustment: Adjustment, unadjusted: Adjustment, value: ValueEstimate
) -> bool:
    """Whether the log is too short to rule out a large shift by a variable.

    A variable that almost determines the action widens the margin greatly. It is much more often a
    measurement of the action than a cause, so it does not count.
    """
    largest_shift = abs(adjustment.shift) + adjustment.margin
    is_large = largest_shift > MAX_HALF_WIDTH * _reference_size(adjustment, value)
    return is_large and adjustment.margin < _MAX_MARGIN_RATIO * unadjusted.margin


def _predicts_position_in_next_cell(
    variable: OmittedVariable,
    omitted: Sequence[OmittedVariable],
    steps: Steps,
    random: np.random.Generator,
) -> bool:
    """With wide cells, this can be the only evidence that a variable affects the outcome."""
    next_positions = {
        other.name: np.where(
            steps.has_next, np.roll(stratify(other.values, steps.rows.state), -1), -1
        )
        for other in omitted
        if other.is_binned
    }
    if not next_positions:
        return False
    (score,) = z_scores([variable.values], steps.pair, next_positions, steps, random)
    return score > Z_THRESHOLD
