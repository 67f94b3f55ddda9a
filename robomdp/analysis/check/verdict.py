"""Combining the results of all the tests into one verdict, and a summary that gives the reasons."""

from dataclasses import dataclass
from typing import Literal

from robomdp.analysis.check.confounding.detection import ConfoundingTest
from robomdp.analysis.check.coverage import Coverage
from robomdp.analysis.check.drift import DriftTest, LateStepTest
from robomdp.analysis.check.independence import MAX_EFFECT_TO_PASS
from robomdp.analysis.check.markov import SIGNIFICANCE_LEVEL, MarkovTest
from robomdp.analysis.check.model_error import MIN_COVERED
from robomdp.analysis.check.omitted import MAX_NAMES_SHOWN
from robomdp.analysis.check.value import DETERMINISTIC, NO_SPLIT, TOLERANCE, TRIAL, ValueEstimate
from robomdp.errors import short_list
from robomdp.estimation.model import EstimatedModel

OverallVerdict = Literal["pass", "qualified", "fail", "inconclusive"]

_MAX_STEPS_IN_THIN_PAIRS = 0.2  # as a fraction; it applies only if no value was estimated
_MAX_STEPS_IN_THIN_PAIRS_TO_GROW = 0.5
_MAX_STEPS_WITHOUT_CHOICE = 0.5
WORST_FIRST = ("fail", "inconclusive", "qualified", "pass")
TRUSTED = ("qualified", "pass")
_OPENINGS = {"fail": "Do not trust this model.", "pass": "No test found a problem."}
_DRIFTS = "Outcomes change over the log"
_NOT_MARKOV = "The state is not Markov."


@dataclass(frozen=True)
class VerdictReason:
    verdict: OverallVerdict  # the best overall verdict that this reason allows
    sentence: str


def overall_verdict(
    main_reason: VerdictReason,
    markov: MarkovTest,
    confounding: ConfoundingTest | None,
    drift: DriftTest,
    late: LateStepTest,
    model: EstimatedModel,
    drift_excuse: str | None = None,
) -> tuple[OverallVerdict, str]:
    """The worst result decides the verdict. The summary names every test that failed.

    `drift_excuse` says why a failed drift test would only qualify the verdict, if it would.
    """
    drift_reason = _drift_reason(drift, markov, model)
    if drift_reason and drift_excuse and len(model.provenance.robots) <= 1:
        drift_reason = VerdictReason("qualified", f"{_DRIFTS}, but {drift_excuse}.")
    other_reasons = [_confounding_reason(confounding), drift_reason, _late_step_reason(late)]
    reasons = [reason for reason in (main_reason, *other_reasons) if reason]
    reasons.sort(key=lambda reason: WORST_FIRST.index(reason.verdict))
    verdict = reasons[0].verdict
    is_trusted = verdict in TRUSTED
    if not is_trusted and main_reason.verdict != verdict:
        # It would quote a value that the other failure makes unreliable.
        reasons.remove(main_reason)
        if markov.verdict == "fail":
            reasons.append(VerdictReason(verdict, _NOT_MARKOV))
    elif verdict == "qualified":  # first the result, then its qualifications
        reasons.sort(key=lambda reason: reason is not main_reason)

    sentences = [_OPENINGS.get(verdict, ""), *(reason.sentence for reason in reasons)]
    return verdict, " ".join(filter(None, sentences))


def untried_advice(
    markov: MarkovTest, confounding: ConfoundingTest, drift: DriftTest, coverage: Coverage
) -> str:
    """What the tests suggest. A larger state is no help if most steps lie in thin pairs."""
    remedy = confounding.remedy
    if not remedy and markov.remedies and drift.verdict != "fail":
        is_thin = coverage.steps_in_thin_pairs > _MAX_STEPS_IN_THIN_PAIRS_TO_GROW
        is_mild = (markov.effect or 0) <= MAX_EFFECT_TO_PASS
        remedy = "collect more data" if is_thin and is_mild else markov.remedies[0].advice
    return f"What would help most: {remedy}." if remedy else ""


def _confounding_reason(confounding: ConfoundingTest | None) -> VerdictReason | None:
    if confounding is None or confounding.verdict == "pass":
        return None
    cause = short_list(confounding.columns, MAX_NAMES_SHOWN) or "something outside the state"
    if confounding.verdict == "fail":
        sentence = f"The log is confounded: both the action and the outcome depend on {cause}."
    else:
        sentence = f"The log may be confounded: the action depends on {cause}."
    return VerdictReason(confounding.verdict, sentence)


def _drift_reason(
    drift: DriftTest, markov: MarkovTest, model: EstimatedModel
) -> VerdictReason | None:
    if drift.verdict == "pass" or not drift.is_significant:
        return None
    opening = _DRIFTS
    n_robots = len(model.provenance.robots)
    if n_robots > 1:
        advice = "Estimate a model for each, with --robot."
        return VerdictReason("fail", f"{opening}, which pools {n_robots} robots. {advice}")
    if drift.verdict == "inconclusive":
        return VerdictReason("qualified", f"{opening}, but so does the logging policy.")
    # A state that is not Markov can look like drift, so then only a larger effect is called drift.
    if markov.verdict == "fail" and drift.effect <= max(markov.effect or 0, MAX_EFFECT_TO_PASS):
        cause = "through drift or a long-lasting dependence on the past"
        return VerdictReason("fail", f"{opening}, {cause}.")
    advice = "Estimate a model for each part of the log."
    return VerdictReason("fail", f"{opening}, so the model averages different systems. {advice}")


def _late_step_reason(late: LateStepTest) -> VerdictReason | None:
    if late.verdict != "fail":
        return None
    sentence = f"{late.share:.1%} of the steps were late, and their outcomes differ from the rest."
    return VerdictReason("qualified", sentence)


def markov_and_value_reason(
    coverage: Coverage,
    markov: MarkovTest,
    value: ValueEstimate | None,
    model: EstimatedModel,
    is_deterministic: bool = False,
    is_markov_on_policy: bool = False,
) -> VerdictReason:
    """Judge the Markov test and the value together. The first case that applies decides.

    `is_markov_on_policy` says whether the test passes in the pairs that the policy reaches.
    """
    markov_remark = f" {_NOT_MARKOV}" if markov.verdict == "fail" else ""
    if value and value.is_refuted:
        return VerdictReason("fail", _disagreement_text(value) + markov_remark)
    if value and model.R is not None and not model.R.any():
        sentence = "The log shows no reward, so what a policy can earn is unknown."
        return VerdictReason("inconclusive", f"{sentence}{markov_remark} Collect more data.")

    lacks_choice = coverage.steps_without_choice > _MAX_STEPS_WITHOUT_CHOICE
    may_use_hidden_state = logger_may_do_better(coverage, model)
    is_confirmed = bool(
        value and value.is_confirmed and (value.has_trial or not may_use_hidden_state)
    )
    if value and value.is_sound and not may_use_hidden_state and not is_confirmed:
        interval = f"{value.format(value.low)} to {value.format(value.high)}"
        ending = f"The policy's return is {interval}. Other policies are untested."
        if is_markov_on_policy and markov.verdict != "pass":
            sentence = "The state passes the Markov test only in the pairs that the policy reaches."
            return VerdictReason("qualified", f"{sentence} {ending}")
        if markov.verdict == "fail" and _is_harmless(markov, value):
            sentence = "The past has a small effect on outcomes, which does not move the value."
            return VerdictReason("qualified", f"{sentence} {ending}")
    if value and value.agrees_with_trial and not (value.is_sound and markov.verdict == "pass"):
        sentence = f"In the policy's trial, {_agreement_text(value)}.{markov_remark}"
        return VerdictReason("qualified", f"{sentence} Other policies are untested.")
    if markov.verdict == "fail":
        return _reason_if_not_markov(markov, value, is_confirmed)
    more_data = _more_data_advice(model, value)
    if markov.verdict == "inconclusive":
        opening = "The data cannot tell whether the state is Markov"
        if value and is_confirmed and value.is_precise:
            return VerdictReason("qualified", f"{opening}, but {_agreement_text(value)}.")
        advice = more_data if markov.steps else "It has no consecutive steps."
        return VerdictReason("inconclusive", f"{opening}. {advice}")
    is_thin = coverage.steps_in_thin_pairs > _MAX_STEPS_IN_THIN_PAIRS and not is_deterministic
    return _reason_if_markov(is_thin, markov, value, lacks_choice, more_data)


def logger_may_do_better(coverage: Coverage, model: EstimatedModel) -> bool:
    """Whether runs of the policy's actions may have been steered by something outside the state."""
    lacks_choice = coverage.steps_without_choice > _MAX_STEPS_WITHOUT_CHOICE
    return bool(model.discretizer.actions.binned) or lacks_choice


def _is_harmless(markov: MarkovTest, value: ValueEstimate) -> bool:
    """Short runs are evidence enough if the dependence on the past is small to begin with."""
    error = value.model_error
    if error is None or error.seen < MIN_COVERED or (markov.effect or 0) > MAX_EFFECT_TO_PASS:
        return False
    largest_error = abs(error.estimate) + error.margin + max(value.predicted - value.held_out, 0)
    return largest_error <= TOLERANCE * value.scale


def _reason_if_not_markov(
    markov: MarkovTest, value: ValueEstimate | None, is_confirmed: bool
) -> VerdictReason:
    if not value:
        return VerdictReason("fail", _NOT_MARKOV)
    if is_confirmed:
        return VerdictReason(
            "qualified",
            f"The state is not Markov, but {_agreement_text(value)}. Other policies are untested.",
        )
    unconfirmed = f"the log cannot confirm the predicted return of {value.format(value.predicted)}"
    if (markov.effect or 0) > MAX_EFFECT_TO_PASS:
        return VerdictReason("fail", f"The state is not Markov, and {unconfirmed}.")
    return VerdictReason(
        "inconclusive",
        f"The state fails the Markov test with a small effect, and {unconfirmed}. Run the policy, "
        "and check both logs together.",
    )


def _reason_if_markov(
    is_thin: bool,
    markov: MarkovTest,
    value: ValueEstimate | None,
    lacks_choice: bool,
    more_data: str,
) -> VerdictReason:
    if (markov.p_value or 1) <= SIGNIFICANCE_LEVEL:
        opening = "The state is close to Markov"
    else:
        opening = "The state passes the Markov test"
    if value:
        interval = f"{value.format(value.low)} to {value.format(value.high)}"
        doubt = f"{opening}, but the predicted return of {value.format(value.predicted)}"
        if value.split == NO_SPLIT:
            sentence = f"{doubt} has not been tested in a trial. Run the policy."
            return VerdictReason("inconclusive", sentence)
        if not value.is_precise or value.is_optimistic:
            sentence = f"{doubt} rests on too little data: the true return may be {interval}."
            return VerdictReason("inconclusive", f"{sentence} {more_data}")
        evidence = (
            "since outcomes never vary" if value.split == DETERMINISTIC else "on held-out data"
        )
        sentence = f"{opening}, and the policy's return is {interval} {evidence}."
    elif is_thin:
        sentence = f"{opening}, but many probabilities rest on few visits."
        return VerdictReason("inconclusive", f"{sentence} {more_data}")
    else:
        sentence = f"{opening}, and the probabilities rest on enough data."
    if lacks_choice:
        return VerdictReason(
            "qualified",
            f"{sentence} But the log tried only one action in most states, so the model describes "
            "the logging policy and cannot improve on it.",
        )
    return VerdictReason("pass", sentence)


def _more_data_advice(model: EstimatedModel, value: ValueEstimate | None) -> str:
    if value and value.split in (TRIAL, NO_SPLIT):  # the learner chose the cells
        return "Learn for more steps, with a trial of several episodes."
    if model.discretizer.states.binned or model.discretizer.actions.binned:
        return "Collect more data, or use fewer bins."
    return "Collect more data."


def _disagreement_text(value: ValueEstimate) -> str:
    error = value.model_error
    assert error
    if error.is_measured:
        finding = f"indicate a return of {value.format(value.predicted + error.estimate)}"
    else:
        finding = "contradict that"
    if value.has_trial and error.run_length is None:
        finding = f"{finding}. That was measured in the policy's own trial, so rely on it instead"
    return (
        f"It predicts a return of {value.format(value.predicted)}, but the logged steps that "
        f"follow its policy {finding}."
    )


def _agreement_text(value: ValueEstimate) -> str:
    error = value.model_error
    assert error
    return (
        "logged returns are close to the predicted value: "
        f"{value.format(value.predicted + error.estimate)} ± {value.format(error.margin)} where "
        f"the log follows the policy, against {value.format(value.predicted)}"
    )
