"""Tests of whether outcomes change over the log (drift), or differ when a step runs late."""

from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.independence import (
    MAX_EFFECT_TO_PASS,
    Verdict,
    outcome_independence,
    permutation_test,
)
from robomdp.analysis.steps import Steps
from robomdp.display import Displayable

# Stricter than the Markov test's, since the false positives of all the tests add up.
SIGNIFICANCE_LEVEL = 0.01
_MIN_SHARED = 0.25  # of the second half's steps, whose pairs must also occur in the first half
_MIN_LATE_STEPS = 20  # whose pairs also occur on time


@dataclass(frozen=True, repr=False)
class DriftTest(Displayable):
    """Whether the outcomes of the same state and action change over the log.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        summary: The result in words.
        p_value: For the null hypothesis that nothing changes.
        effect: The information that a step's position in the log gives about its outcome, in
            nats per step.

    Example:
        >>> robomdp.check({"state": [0, 1] * 100 + [0, 0, 0, 1] * 50}).drift.verdict
        'fail'
    """

    verdict: Verdict
    summary: str
    p_value: float
    effect: float

    @property
    def is_significant(self) -> bool:
        """Whether the p-value is at most 0.01, however small the effect."""
        return self.p_value <= SIGNIFICANCE_LEVEL

    def overview(self) -> dict[str, object]:
        return {"Verdict": self.verdict, "Summary": self.summary}


@dataclass(frozen=True, repr=False)
class LateStepTest(Displayable):
    """Whether steps that ran late have different outcomes from those that ran on time.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        summary: The result in words.
        share: The fraction of the steps that were late.
        p_value: For the null hypothesis of equal outcomes. This and the next two are None if no
            step, or every step, was late.
        terminated_when_late: The fraction of the late steps that terminated.
        terminated_when_punctual: The same for the steps that ran on time.

    Example:
        >>> robomdp.check({"state": [0, 1] * 100}).late.summary
        'The data marks no step as late.'
    """

    verdict: Verdict
    summary: str
    share: float = 0.0
    p_value: float | None = None
    terminated_when_late: float | None = None
    terminated_when_punctual: float | None = None

    def overview(self) -> dict[str, object]:
        return {"Verdict": self.verdict, "Summary": self.summary}


def drift_test(steps: Steps, is_markov: bool, random: np.random.Generator) -> DriftTest:
    """Compare the outcomes of each pair between the log's halves, and among its fifths."""
    rows = np.flatnonzero(steps.rows.is_counted)
    position = np.arange(len(rows))
    periods = {"half": position * 2 // len(rows), "fifth": position * 5 // len(rows)}
    test = outcome_independence(steps, rows, periods, random)
    verdict = test.verdict("half", SIGNIFICANCE_LEVEL)
    p_value = f"p = {test.p_value:.2g}"

    def result(verdict: Verdict, summary: str) -> DriftTest:
        return DriftTest(verdict, summary, test.p_value, test.effect)

    if verdict == "fail":
        if not is_markov and _policy_changes(steps, rows, periods, random):
            return result(
                "inconclusive",
                f"Outcomes change over the log ({p_value}), but so does the logging policy. If "
                "the state is not Markov, the change of policy alone can explain that.",
            )
        outcome, _ = test.strongest
        return result(
            "fail",
            f"The {test.outcomes[outcome]} after the same state and action changes over the log, "
            f"by {test.effect:.2g} nats per step ({p_value}).",
        )
    pair = steps.pair[rows]
    is_shared = np.isin(pair[periods["half"] == 1], pair[periods["half"] == 0])
    if verdict == "inconclusive" or is_shared.sum() < _MIN_SHARED * len(is_shared):
        return result(
            "inconclusive", "The log's two halves share too few state-action pairs to compare them."
        )
    if test.p_value <= SIGNIFICANCE_LEVEL:
        return result(
            "pass",
            f"Outcomes change over the log by only {test.effect:.2g} nats per step ({p_value}).",
        )
    return result("pass", f"There is no evidence that outcomes change over the log ({p_value}).")


def _policy_changes(
    steps: Steps, rows: np.ndarray, periods: dict[str, np.ndarray], random: np.random.Generator
) -> bool:
    """Whether the actions taken in the same state differ strongly between periods of the log."""
    actions = {"action": steps.rows.action[rows]}
    test = permutation_test(steps.rows.state[rows], actions, periods, random)
    return test.p_value <= SIGNIFICANCE_LEVEL and test.effect > MAX_EFFECT_TO_PASS


def late_step_test(steps: Steps, random: np.random.Generator) -> LateStepTest:
    """Any significant difference fails. Late steps are few, so the effect per step is small."""
    late = steps.rows.late
    terminated = steps.rows.terminated
    if not late.any():
        return LateStepTest("pass", "The data marks no step as late.")
    opening = f"{late.sum():,} of {len(late):,} steps were late"
    if late.all():
        return LateStepTest("inconclusive", f"{opening}.", share=1.0)
    test = outcome_independence(steps, np.arange(len(steps)), {"late": late}, random)
    when_late = float(terminated[late].mean())
    when_on_time = float(terminated[~late].mean())
    verdict: Verdict
    if test.p_value <= SIGNIFICANCE_LEVEL:
        verdict = "fail"
        summary = f"{opening}, and their outcomes differ from the rest (p = {test.p_value:.2g})."
        if terminated.any():
            summary += f" {when_late:.1%} of them terminated, against {when_on_time:.1%}."
        summary += " The model counts late steps that terminated, and leaves out the other ones."
    elif np.isin(steps.pair[late], steps.pair[~late]).sum() >= _MIN_LATE_STEPS:
        verdict = "pass"
        summary = f"{opening}, with no evidence that their outcomes differ from the rest."
    else:
        verdict = "inconclusive"
        summary = f"{opening}: too few to compare with the rest."
    return LateStepTest(verdict, summary, float(late.mean()), test.p_value, when_late, when_on_time)
