"""The confounding test: did the logger act on something that the cells leave out, and that matters?

Then the model credits an action with what was due to the occasions on which the logger chose it. A
policy that sees only the cell cannot pick those occasions.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.check.confounding.adjustment import (
    Adjustment,
    adjusted,
    probability_shift,
    propensities,
    time_at_extremes,
)
from robomdp.analysis.check.confounding.probabilities import (
    depend_on_cell_alone,
    importance_weights,
    logged_probabilities,
    pools_loggers_of_cells,
)
from robomdp.analysis.check.confounding.screening import (
    CLEAR,
    CLEAR_TREND,
    Screening,
    propensity_scores,
    screen,
    trend,
    z_scores,
)
from robomdp.analysis.check.dependence import Verdict, reward_classes
from robomdp.analysis.check.omitted import MOST_NAMED, Omitted, advice, strata
from robomdp.analysis.check.value import TOLERANCE, WIDEST, Value
from robomdp.analysis.steps import Steps, centred, some_stretches
from robomdp.errors import short_list
from robomdp.mdp import Evaluation

MOST_DOUBT = 0.12  # of the value: how far off the interval of the adjusted value may reach
MOST_EXTRA_AT_EXTREMES = 0.25  # of the policy's time
_MOST_WIDENING = 3  # of the margin, by an adjustment
_MOST_COLUMNS = 6  # that are adjusted for one by one
MOST_ROWS = 100_000
_GRAVITY = {"pass": 0, "inconclusive": 1, "fail": 2}
_UNLOGGED = "whatever set the logged action probabilities"


@dataclass(frozen=True)
class Confounding:
    verdict: Verdict
    summary: str
    columns: tuple[str, ...] = ()  # what the finding is about
    remedy: str | None = None
    adjusted_value: float | None = None
    margin: float | None = None  # half the width of its 95% interval
    consequences: tuple[str, ...] = ()  # columns that were taken for results of the action


@dataclass(frozen=True)
class _Finding:
    verdict: Verdict
    columns: Sequence[Omitted]  # none for the logged probabilities
    sentence: str
    size: float  # by which findings of one verdict are ranked
    adjusted_value: float | None = None
    margin: float | None = None
    moves_outcome: bool = True  # or else the log is too short to tell


def confounding_test(
    omitted: Sequence[Omitted],
    steps: Steps,
    policy: Evaluation | None,
    value: Value | None,
    random: np.random.Generator,
) -> Confounding:
    if len(steps) > MOST_ROWS:
        kept = some_stretches(len(steps), MOST_ROWS)
        steps = replace(steps, rows=steps.rows[kept], is_whole=False)
        omitted = [replace(column, values=column.values[kept]) for column in omitted]
    rows, probabilities = steps.rows, logged_probabilities(steps)
    if len(np.unique(steps.pair)) == len(np.unique(rows.state)):
        return Confounding("pass", "The log has only one action for each state.")
    if value and value.has_trial and value.is_borne_out:
        return Confounding("pass", "The policy's own trial confirms its value.")
    if depend_on_cell_alone(probabilities, steps):
        return Confounding("pass", "The logged action probabilities depend on the state alone.")
    if pools_loggers_of_cells(probabilities, steps):
        # Other columns may still hold what decided each episode's logger, such as the floor.
        omitted = [column for column in omitted if not column.is_state_entry]
        if not omitted:
            summary = "In each run, the logged action probabilities depend on the state alone."
            return Confounding("pass", summary)
    importance = importance_weights(probabilities, steps)
    if not omitted and importance is None:
        return Confounding("pass", "The log holds nothing that the state leaves out.")

    choices, outcomes = {"action": rows.action}, {"next state": steps.outcome}
    if rows.reward is not None:
        outcomes["reward"] = reward_classes(rows.reward, random)
    errors = None
    if policy and value:
        # Two classes need far less data than a class for every action does.
        choices["the policy's action"] = steps.taking(policy.policy)
        errors = centred(steps.targets(policy.values, policy.discount), steps.pair)
        errors[(np.abs(errors) < 1e-6 * value.scale) | ~rows.is_counted] = 0  # rounding is no sign
        outcomes["return"] = errors > 0
    found = screen(omitted, steps, probabilities, choices, outcomes, errors, random)
    if policy and value and errors is not None:
        findings = [*_value_findings(found, omitted, steps, policy, value, random)]
        findings += _joint_findings(found, steps, policy, value)
        if importance is not None:
            weighted = adjusted(policy, steps, importance=importance)
            if weighted.is_clear or trend(1 / importance, errors, steps) > CLEAR_TREND:
                findings.append(_weighed([], weighted, value))
    else:
        findings = [*_probability_findings(found, importance, steps, outcomes, random)]
    return _result(findings, found)


def _value_findings(
    found: Screening,
    omitted: Sequence[Omitted],
    steps: Steps,
    policy: Evaluation,
    value: Value,
    random: np.random.Generator,
) -> Iterator[_Finding]:
    state = steps.rows.state
    if not (columns := [*found.of_both, *found.of_action][:_MOST_COLUMNS]):
        return
    plain = adjusted(policy, steps)
    for column in columns:
        adjustment = adjusted(policy, steps, strata(column.values, state))
        is_confounder = column in found.of_both or adjustment.is_clear
        if is_confounder:
            yield _weighed([column], adjustment, value)
        elif _is_too_rough(adjustment, plain, value):
            finding = _weighed([column], adjustment, value)
            yield replace(finding, verdict="inconclusive", moves_outcome=False)
        share = time_at_extremes(column.values, steps, adjustment.weights)
        extra = share - time_at_extremes(column.values, steps, plain.weights)
        if extra > MOST_EXTRA_AT_EXTREMES and (
            is_confounder or _moves_within_cells(column, omitted, steps, random)
        ):
            sentence = (
                f"The logger kept it in check, but the policy would spend {share:.0%} of its time "
                "at or beyond its extremes in the log, so the log cannot show what that costs."
            )
            yield _Finding("inconclusive", [column], sentence, (1 + extra) * value.scale)


def _is_too_rough(adjustment: Adjustment, plain: Adjustment, value: Value) -> bool:
    """Whether a column that predicts the action could move the value far without showing it.

    One that all but determines the action is far more often a reading of it, and is let through.
    """
    is_rough = abs(adjustment.shift) + adjustment.margin > WIDEST * _size(adjustment, value)
    return is_rough and adjustment.margin < _MOST_WIDENING * plain.margin


def _size(adjustment: Adjustment, value: Value) -> float:
    return min(value.scale, abs(value.predicted), abs(value.predicted + adjustment.shift))


def _joint_findings(
    found: Screening, steps: Steps, policy: Evaluation, value: Value
) -> Iterator[_Finding]:
    """Columns may matter only together, and each may move the outcome too little to show."""
    everything = [*found.of_both, *found.of_action]
    for columns in (found.of_both, everything) if found.of_action else (everything,):
        if len(columns) < 2:
            continue
        for score in propensity_scores(columns, steps, policy.policy):
            adjustment = adjusted(policy, steps, strata(score, steps.rows.state))
            if len(columns) == len(found.of_both) or adjustment.is_clear:
                yield _weighed(columns, adjustment, value)


def _weighed(columns: Sequence[Omitted], adjustment: Adjustment, value: Value) -> _Finding:
    worth = value.predicted + adjustment.shift
    size = _size(adjustment, value)
    shift, margin = abs(adjustment.shift), adjustment.margin
    verdict: Verdict = "pass"
    if shift > max(TOLERANCE * size, margin):
        verdict = "fail"
    elif shift > TOLERANCE * size or shift + margin > MOST_DOUBT * size:
        verdict = "inconclusive"
    sentence = (
        f"Allowing for that, the policy is worth {value.text(worth)} ± {value.text(margin)}, "
        f"against the predicted {value.text(value.predicted)}."
    )
    return _Finding(verdict, columns, sentence, shift, worth, margin)


def _moves_within_cells(
    column: Omitted, omitted: Sequence[Omitted], steps: Steps, random: np.random.Generator
) -> bool:
    """Whether it predicts where in its cell the next state lies. Wide cells hide any other sign."""
    state = steps.rows.state
    positions = {
        other.name: np.where(steps.follows, strata(other.values, state), -1)
        for other in omitted
        if other.is_binned
    }
    ahead = {name: np.roll(position, -1) for name, position in positions.items()}
    return bool(ahead) and z_scores([column.values], steps.pair, ahead, steps, random)[0] > CLEAR


def _probability_findings(
    found: Screening,
    importance: np.ndarray | None,
    steps: Steps,
    outcomes: dict[str, np.ndarray],
    random: np.random.Generator,
) -> Iterator[_Finding]:
    """With no value to go by, weigh the change in the outcomes' probabilities."""
    weightings = [
        ([column], 1 / propensities(steps, strata(column.values, steps.rows.state)))
        for column in found.of_both[:_MOST_COLUMNS]
    ]
    if (
        importance is not None
        and z_scores([importance], steps.pair, outcomes, steps, random) > CLEAR
    ):
        weightings.append(([], importance))
    for columns, weights in weightings:
        shift = max(probability_shift(steps, outcome, weights) for outcome in outcomes.values())
        sentence = f"Allowing for that moves {shift:.0%} of the probability to other outcomes."
        yield _Finding("fail" if shift > TOLERANCE else "pass", columns, sentence, shift)


def _result(findings: Sequence[_Finding], found: Screening) -> Confounding:
    """The gravest finding decides. Among equals, one that names the fewest columns, but some."""
    consequences = tuple(column.name for column in found.consequences)
    if not findings:
        summary = "Nothing that the state leaves out predicts both the action and the outcome."
        return Confounding("pass", summary, consequences=consequences)
    worst = max(
        findings,
        key=lambda f: (
            _GRAVITY[f.verdict],
            f.moves_outcome,
            len(f.columns) == 1,
            bool(f.columns),
            f.size,
        ),
    )
    subject = short_list([column.subject for column in worst.columns], MOST_NAMED) or _UNLOGGED
    opening = "The action, and perhaps the outcome, depends"
    if worst.moves_outcome:
        opening = "The action and the outcome both depend"
    summary = f"{opening} on {subject}, which the state leaves out. {worst.sentence}"
    remedy = None
    if worst.verdict != "pass":
        remedy = advice(worst.columns) or "log what the logger acts on, and add that to the state"
        if doubtful := [column.name for column in worst.columns if not column.is_state_entry]:
            summary += f" If {doubtful[0]} is a result of the action, say --ignore {doubtful[0]}."
    names = tuple(column.name for column in worst.columns)
    return Confounding(
        worst.verdict, summary, names, remedy, worst.adjusted_value, worst.margin, consequences
    )
