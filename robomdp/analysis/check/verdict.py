"""One verdict from all the evidence."""

from dataclasses import dataclass
from typing import Literal

from robomdp.analysis.check.confounding.detection import Confounding
from robomdp.analysis.check.coverage import Coverage
from robomdp.analysis.check.dependence import MOST_EFFECT_TO_PASS
from robomdp.analysis.check.drift import Drift, LateSteps
from robomdp.analysis.check.markov import LEVEL, MarkovTest
from robomdp.analysis.check.omitted import MOST_NAMED
from robomdp.analysis.check.value import NO_SPLIT, TRIAL, Value
from robomdp.errors import short_list
from robomdp.estimation.model import EstimatedModel

Overall = Literal["pass", "qualified", "fail", "inconclusive"]

MOST_THIN = 0.2  # without a value to go by: the share of steps that may lie in thin pairs
MOST_WITHOUT_CHOICE = 0.5
_GRAVEST_FIRST = ("fail", "inconclusive", "qualified", "pass")
_OPENINGS = {"fail": "Do not trust this model.", "pass": "No check speaks against this model."}


@dataclass(frozen=True)
class Reason:
    verdict: Overall  # the best that it allows
    sentence: str


def judge(
    coverage: Coverage,
    markov: MarkovTest,
    confounding: Confounding,
    value: Value | None,
    drift: Drift,
    late: LateSteps,
    model: EstimatedModel,
) -> tuple[Overall, str]:
    """The gravest reason decides. The summary names every test that failed."""
    of_model = _of_model(coverage, markov, value, model)
    others = [_of_confounding(confounding), _of_drift(drift, markov, model), _of_late_steps(late)]
    reasons = [reason for reason in (of_model, *others) if reason]
    reasons.sort(key=lambda reason: _GRAVEST_FIRST.index(reason.verdict))
    verdict = reasons[0].verdict
    is_trusted = verdict in ("pass", "qualified")
    if not is_trusted and of_model.verdict != verdict:
        reasons.remove(of_model)
        if markov.verdict == "fail":
            reasons.append(Reason(verdict, "The state is not Markov."))
    elif verdict == "qualified":
        reasons.sort(key=lambda reason: reason is not of_model)  # what holds, then its limits
    sentences = [_OPENINGS.get(verdict, ""), *(reason.sentence for reason in reasons)]
    remedy = confounding.remedy
    if not remedy and markov.remedies and drift.verdict != "fail":
        remedy = markov.remedies[0].advice
    if remedy and not is_trusted:
        sentences.append(f"What would help most: {remedy}.")
    return verdict, " ".join(filter(None, sentences))


def _of_confounding(confounding: Confounding) -> Reason | None:
    if confounding.verdict == "pass":
        return None
    cause = short_list(confounding.columns, MOST_NAMED) or "something outside the state"
    sentence = f"The log may be confounded: the action depends on {cause}."
    if confounding.verdict == "fail":
        sentence = f"The log is confounded: both the action and the outcome depend on {cause}."
    return Reason(confounding.verdict, sentence)


def _of_drift(drift: Drift, markov: MarkovTest, model: EstimatedModel) -> Reason | None:
    if drift.verdict == "pass" or not drift.is_significant:
        return None
    if len(robots := model.provenance.robots) > 1:
        sentence = f"Outcomes change over the log, which pools {len(robots)} robots."
        return Reason("fail", f"{sentence} Estimate them apart, with --robot.")
    if drift.verdict == "inconclusive":
        return Reason("qualified", "Outcomes change over the log, but so does the logging policy.")
    # Either can pass for the other, so beside memory only strong drift is taken for the cause.
    if markov.verdict == "fail" and drift.effect <= max(markov.effect or 0, MOST_EFFECT_TO_PASS):
        return Reason("fail", "Outcomes change over the log, through drift or long memory.")
    return Reason(
        "fail",
        "Outcomes change over the log, so it averages different systems. Estimate the log's parts "
        "apart.",
    )


def _of_late_steps(late: LateSteps) -> Reason | None:
    if late.verdict != "fail":
        return None
    return Reason(
        "qualified", f"{late.share:.1%} of the steps were late, and turned out differently."
    )


def _of_model(
    coverage: Coverage, markov: MarkovTest, value: Value | None, model: EstimatedModel
) -> Reason:
    """What the Markov test and the value say together. The first finding that applies decides."""
    if value and value.is_refuted:
        return Reason("fail", _refutation(value, markov))
    discretizer = model.discretizer
    lacks_choice = coverage.steps_without_choice > MOST_WITHOUT_CHOICE
    # Within one bin the logger may have steered by what the state leaves out. A policy cannot.
    may_be_steered = bool(discretizer.actions.binned) or lacks_choice
    is_confirmed = bool(value and value.is_borne_out and (value.has_trial or not may_be_steered))
    if value and model.R is not None and not model.R.any():
        not_markov = " The state is not Markov." * (markov.verdict == "fail")
        sentence = "The log shows no reward, so what a policy can earn is unknown."
        return Reason("inconclusive", f"{sentence}{not_markov} Collect more data.")
    if markov.verdict == "fail":
        return _with_memory(markov, value, is_confirmed)
    is_binned = discretizer.states.binned or discretizer.actions.binned
    more = "Collect more data, or use fewer bins." if is_binned else "Collect more data."
    if value and value.split in (TRIAL, NO_SPLIT):  # the learner chose the cells
        more = "Learn for more steps, with a trial of several episodes."
    if markov.verdict == "inconclusive":
        unknown = "The data cannot tell whether the state is Markov"
        if value and is_confirmed and value.is_precise:
            return Reason("qualified", f"{unknown}, but {_agreement(value)}.")
        advice = more if markov.steps else "No step is known to follow another."
        return Reason("inconclusive", f"{unknown}. {advice}")
    return _without_memory(coverage, markov, value, lacks_choice, more)


def _refutation(value: Value, markov: MarkovTest) -> str:
    assert value.model_error
    found = "turn out otherwise"
    if value.model_error.is_measured:
        found = f"point to {value.text(value.predicted + value.model_error.estimate)}"
    return (
        f"It predicts a return of {value.text(value.predicted)}, but where the log follows its "
        f"policy, the steps {found}." + " The state is not Markov." * (markov.verdict == "fail")
    )


def _agreement(value: Value) -> str:
    assert value.model_error
    earned = value.text(value.predicted + value.model_error.estimate)
    return (
        f"where the log follows the policy, it earns {earned} ± "
        f"{value.text(value.model_error.margin)} for a predicted {value.text(value.predicted)}"
    )


def _with_memory(markov: MarkovTest, value: Value | None, is_confirmed: bool) -> Reason:
    if not value:
        return Reason("fail", "The state is not Markov.")
    if is_confirmed:
        return Reason(
            "qualified",
            f"The state is not Markov, but {_agreement(value)}. Other policies are untested.",
        )
    unproven = f"the log cannot confirm the predicted return of {value.text(value.predicted)}"
    if (markov.effect or 0) > MOST_EFFECT_TO_PASS:
        return Reason("fail", f"The state is not Markov, and {unproven}.")
    return Reason(
        "inconclusive",
        f"The state is not quite Markov, and {unproven}. Run the policy, and check both logs "
        "together.",
    )


def _without_memory(
    coverage: Coverage, markov: MarkovTest, value: Value | None, lacks_choice: bool, more: str
) -> Reason:
    looks = "is close to" if (markov.p_value or 1) <= LEVEL else "looks"
    state = f"The state {looks} Markov"
    if not value and coverage.steps_in_thin_pairs > MOST_THIN:
        return Reason("inconclusive", f"{state}, but many probabilities are rough. {more}")
    sound = f"{state}, and the probabilities rest on enough data."
    if value:
        interval = f"{value.text(value.low)} to {value.text(value.high)}"
        doubt = f"{state}, but the predicted return of {value.text(value.predicted)}"
        if value.split == NO_SPLIT:
            return Reason("inconclusive", f"{doubt} has had no trial. Run the policy.")
        if not value.is_precise or value.is_optimistic:
            sentence = f"{doubt} rests on too little data: the policy may be worth {interval}."
            return Reason("inconclusive", f"{sentence} {more}")
        sound = f"{state}, and the policy is worth {interval} on held-out data."
    if lacks_choice:
        return Reason(
            "qualified",
            f"{sound} But the log tried only one action in most states, so the model describes "
            "the logging policy and cannot improve on it.",
        )
    return Reason("pass", sound)
