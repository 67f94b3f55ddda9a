"""Whether outcomes change over the log, or go with steps that ran late."""

from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.dependence import (
    MOST_EFFECT_TO_PASS,
    Verdict,
    dependence,
    shuffle_test,
)
from robomdp.analysis.steps import Steps

LEVEL = 0.01  # stricter than the Markov test's, since their false alarms add up


@dataclass(frozen=True)
class Drift:
    verdict: Verdict
    summary: str
    p_value: float
    effect: float  # nats a step that a step's place in the log tells about its outcome

    @property
    def is_significant(self) -> bool:
        return self.p_value <= LEVEL


@dataclass(frozen=True)
class LateSteps:
    verdict: Verdict
    summary: str
    share: float = 0.0
    p_value: float | None = None
    terminated_when_late: float | None = None
    terminated_when_punctual: float | None = None


def drift_test(steps: Steps, is_markov: bool, random: np.random.Generator) -> Drift:
    """Compare the outcomes of each pair between the log's halves, and among its fifths."""
    chosen = np.flatnonzero(steps.rows.is_counted)
    place = np.arange(len(chosen))
    parts = {"half": place * 2 // len(chosen), "fifth": place * 5 // len(chosen)}
    found = dependence(steps, chosen, parts, random)
    verdict, p_value = found.verdict("half", LEVEL), f"p = {found.p_value:.2g}"
    pair = steps.pair[chosen]
    early, later = pair[parts["half"] == 0], pair[parts["half"] == 1]
    if verdict == "pass" and np.isin(later, early).sum() < len(later) / 4:
        verdict = "inconclusive"
    if verdict == "fail" and not is_markov:
        actions = {"action": steps.rows.action[chosen]}
        change = shuffle_test(steps.rows.state[chosen], actions, parts, random)
        if change.p_value <= LEVEL and change.size > MOST_EFFECT_TO_PASS:
            summary = (
                f"Outcomes change over the log ({p_value}), but so does the policy. In a state "
                "that may not be Markov, that alone can explain it."
            )
            return Drift("inconclusive", summary, found.p_value, found.size)
    summary = {
        "pass": f"Outcomes change over the log by only {found.size:.2g} nats a step ({p_value})."
        if found.p_value <= LEVEL
        else f"No sign that outcomes change over the log ({p_value}).",
        "fail": f"The {found.outcomes[found.strongest[0]]} after the same state and action changes "
        f"over the log, by {found.size:.2g} nats a step ({p_value}).",
        "inconclusive": "The log's halves share too few steps of the same kind to compare them.",
    }[verdict]
    return Drift(verdict, summary, found.p_value, found.size)


def late_test(steps: Steps, random: np.random.Generator) -> LateSteps:
    """Late steps are usually few, so any clear dependence counts, however small over all steps."""
    late, terminated = steps.rows.late, steps.rows.terminated
    if not late.any():
        return LateSteps("pass", "The data marks no step as late.")
    share = f"{late.sum():,} of {len(late):,} steps were late"
    if late.all():
        return LateSteps("inconclusive", f"{share}.", 1.0)
    found = dependence(steps, np.arange(len(steps)), {"late": late}, random)
    rates = float(terminated[late].mean()), float(terminated[~late].mean())
    verdict: Verdict
    if found.p_value <= LEVEL:
        verdict = "fail"
        summary = f"{share}, and their outcomes differ from the rest (p = {found.p_value:.2g})."
        if terminated.any():
            summary += f" {rates[0]:.1%} of them terminated, against {rates[1]:.1%}."
        summary += " The model keeps their terminations and leaves out where the others led."
    elif np.isin(steps.pair[late], steps.pair[~late]).sum() >= 20:
        verdict, summary = "pass", f"{share}, with outcomes like the rest."
    else:
        verdict, summary = "inconclusive", f"{share}: too few to compare with the rest."
    return LateSteps(verdict, summary, float(late.mean()), found.p_value, *rates)
