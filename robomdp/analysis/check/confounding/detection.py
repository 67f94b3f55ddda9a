"""The confounding test: do the action and the outcome both depend on something the state omits?

If so, the model attributes to an action what was really due to the situations in which the logging
policy chose it. A policy that sees only the state cannot select those situations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.check.confounding.assessment import (
    ConfounderAssessment,
    assess_each_variable,
    assess_importance_weights,
    assess_variables_jointly,
    assess_without_value,
)
from robomdp.analysis.check.confounding.probabilities import (
    depend_on_state_alone,
    depend_on_state_alone_in_each_run,
    importance_weights,
    logged_probabilities,
)
from robomdp.analysis.check.confounding.screening import Screening, screen
from robomdp.analysis.check.independence import Verdict, reward_categories
from robomdp.analysis.check.omitted import MAX_NAMES_SHOWN, OmittedVariable, advice_to_include
from robomdp.analysis.check.value import ValueEstimate
from robomdp.analysis.steps import Steps, centred, evenly_spaced_segments
from robomdp.display import Displayable
from robomdp.errors import short_list
from robomdp.mdp import Evaluation

MAX_ROWS = 100_000
_BEST_FIRST = ("pass", "inconclusive", "fail")


@dataclass(frozen=True, repr=False)
class ConfoundingTest(Displayable):
    """Whether the logging policy acted on a variable that the state omits, and that matters.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        summary: The result in words.
        columns: The variables that the result is about. Empty if it rests on the logged action
            probabilities alone.
        remedy: How to remove the confounding. None if the test passes.
        adjusted_value: The policy's return after adjusting for those variables, in units of
            reward. None if no adjustment was made.
        margin: The half-width of its 95% confidence interval.
        consequences: The columns that were recognized as results of the action, and not tested.

    Example:
        >>> import numpy as np
        >>> cue, noise = np.random.default_rng(0).integers(2, size=(2, 2000))
        >>> action = np.where(np.arange(2000) % 5, cue, noise)  # it usually follows the cue
        >>> log = {"state": 0 * cue, "cue": cue, "action": action, "reward": 1.0 * (action == cue)}
        >>> confounding = robomdp.check(log, discount=0.9).confounding
        >>> confounding.verdict, confounding.remedy
        ('fail', 'add cue to the state')
    """

    verdict: Verdict
    summary: str
    columns: tuple[str, ...] = ()
    remedy: str | None = None
    adjusted_value: float | None = None
    margin: float | None = None
    consequences: tuple[str, ...] = ()

    def overview(self) -> dict[str, object]:
        return {
            "Verdict": self.verdict,
            "Summary": self.summary,
            "What would help": self.remedy,
            "Results of the action": short_list(self.consequences, 10) or None,
        }


def confounding_test(
    omitted: Sequence[OmittedVariable],
    steps: Steps,
    evaluation: Evaluation | None,
    value: ValueEstimate | None,
    random: np.random.Generator,
) -> ConfoundingTest:
    if len(steps) > MAX_ROWS:
        kept = evenly_spaced_segments(len(steps), MAX_ROWS)
        steps = replace(steps, rows=steps.rows[kept], is_complete=False)
        omitted = [replace(variable, values=variable.values[kept]) for variable in omitted]
    rows = steps.rows
    probabilities = logged_probabilities(steps)
    if len(np.unique(steps.pair)) == len(np.unique(rows.state)):
        return ConfoundingTest("pass", "The log has only one action for each state.")
    if value and value.has_trial and (value.is_confirmed or value.agrees_with_trial):
        return ConfoundingTest("pass", "The policy's own trial confirms its value.")
    if depend_on_state_alone(probabilities, steps):
        return ConfoundingTest("pass", "The logged action probabilities depend on the state alone.")
    if depend_on_state_alone_in_each_run(probabilities, steps):
        # Another column, such as the type of floor, may still have decided each episode's policy.
        omitted = [variable for variable in omitted if not variable.is_state_entry]
        if not omitted:
            summary = "In each run, the logged action probabilities depend on the state alone."
            return ConfoundingTest("pass", summary)
    importance = importance_weights(probabilities, steps)
    if not omitted and importance is None:
        return ConfoundingTest("pass", "The log has no variable that the state omits.")

    actions = {"action": rows.action}
    outcomes = {"next state": steps.outcome}
    if rows.reward is not None:
        outcomes["reward"] = reward_categories(rows.reward, random)
    if not (evaluation and value):
        screening = screen(omitted, steps, probabilities, actions, outcomes, None, random)
        assessments = list(assess_without_value(screening, importance, steps, outcomes, random))
        return _result(assessments, screening)

    residuals = centred(steps.td_targets(evaluation.values, evaluation.discount), steps.pair)
    is_rounding_error = np.abs(residuals) < 1e-6 * value.scale
    residuals[is_rounding_error | ~rows.is_counted] = 0
    # A test with two categories needs far less data than one with a category for every action.
    actions["the policy's action"] = steps.is_on_policy(evaluation.policy)
    outcomes["return"] = residuals > 0
    screening = screen(omitted, steps, probabilities, actions, outcomes, residuals, random)
    assessments = list(assess_each_variable(screening, omitted, steps, evaluation, value, random))
    assessments += assess_variables_jointly(screening, steps, evaluation, value)
    if importance is not None:
        assessments += assess_importance_weights(importance, residuals, steps, evaluation, value)
    return _result(assessments, screening)


def _result(assessments: Sequence[ConfounderAssessment], screening: Screening) -> ConfoundingTest:
    consequences = tuple(variable.name for variable in screening.consequences)
    if not assessments:
        summary = "No variable that the state omits predicts both the action and the outcome."
        return ConfoundingTest("pass", summary, consequences=consequences)
    worst = max(assessments, key=_priority)
    cause = short_list([variable.description for variable in worst.variables], MAX_NAMES_SHOWN)
    cause = cause or "whatever set the logged action probabilities"
    if worst.predicts_outcome:
        opening = "The action and the outcome both depend"
    else:
        opening = "The action, and perhaps the outcome, depends"
    summary = f"{opening} on {cause}, which the state omits. {worst.sentence}"
    remedy = None
    if worst.verdict != "pass":
        remedy = advice_to_include(worst.variables)
        remedy = remedy or "log what the logging policy acts on, and add that to the state"
        names = [variable.name for variable in worst.variables if not variable.is_state_entry]
        if names:
            summary += f" If {names[0]} is a result of the action, pass --ignore {names[0]}."
    return ConfoundingTest(
        verdict=worst.verdict,
        summary=summary,
        columns=tuple(variable.name for variable in worst.variables),
        remedy=remedy,
        adjusted_value=worst.adjusted_value,
        margin=worst.margin,
        consequences=consequences,
    )


def _priority(assessment: ConfounderAssessment) -> tuple[float, ...]:
    """The worst verdict is reported. Among equals, one variable beats several, and those none."""
    return (
        _BEST_FIRST.index(assessment.verdict),
        assessment.predicts_outcome,
        len(assessment.variables) == 1,
        bool(assessment.variables),
        assessment.severity,
    )
