"""The result of each test of `check` in words, for both the terminal and the HTML page."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from robomdp.analysis.check.coverage import SamplingSuggestion
from robomdp.analysis.check.markov import MarkovTest
from robomdp.analysis.check.off_policy.policy_value import PolicyValue
from robomdp.analysis.check.result import CheckResult
from robomdp.analysis.check.value import DETERMINISTIC, NO_SPLIT, ValueEstimate
from robomdp.analysis.check.verdict import TRUSTED

REMEDIES_TITLE = "Remedies tried"


@dataclass(frozen=True)
class Listing:
    """A table of two columns."""

    caption: str
    rows: tuple[tuple[str, str], ...]  # each is a label and its text


@dataclass(frozen=True)
class CheckFinding:
    title: str
    sentence: str
    verdict: str | None = None
    listings: list[Listing] = field(default_factory=list)


def findings(check: CheckResult) -> dict[str, CheckFinding]:
    """Keyed by the name of the result's attribute, in reading order."""
    confounding = check.confounding
    found = {
        "markov": _markov(check.markov),
        "confounding": CheckFinding(
            "Confounding", confounding.summary, confounding.verdict, _tables(confounding.overview())
        ),
    }
    if check.value:
        is_unreliable = confounding.verdict != "pass" or check.drift.verdict == "fail"
        is_unreliable &= check.verdict not in TRUSTED
        found["value"] = _value(check.value, is_unreliable)
    if check.simulated:
        sentence = "The same policy, played in a local model of the unbinned steps."
        listings = _tables(check.simulated.overview())
        found["simulated"] = CheckFinding("Simulated value", sentence, listings=listings)
    if check.remedies:
        found["remedies"] = _remedies(check)
    found["coverage"] = CheckFinding("Coverage", check.coverage.summary)
    found["drift"] = CheckFinding("Drift", check.drift.summary, check.drift.verdict)
    found["late"] = CheckFinding("Late steps", check.late.summary, check.late.verdict)
    if check.sample_next:
        listing = Listing("", tuple(map(_suggestion_row, check.sample_next)))
        sentence = "More visits would help most here."
        found["sample_next"] = CheckFinding("Sample next", sentence, listings=[listing])
    return found


def _tables(overview: Mapping[str, object]) -> list[Listing]:
    """A table of what an overview adds to the verdict and the summary, if it adds anything."""
    rows = tuple(
        (label, str(text))
        for label, text in overview.items()
        if text is not None and label not in ("Verdict", "Summary")
    )
    return [Listing("", rows)] if rows else []


def _markov(markov: MarkovTest) -> CheckFinding:
    remedies = tuple(
        (f"{remedy.gain:.2g} nats per step", remedy.advice) for remedy in markov.remedies
    )
    worst_states = tuple(
        (f"{worst.effect:.2g} nats × {worst.steps:,} steps", worst.state)
        for worst in markov.worst_states
    )
    listings = [Listing("What would help", remedies), Listing("Worst states", worst_states)]
    listings = [listing for listing in listings if listing.rows]
    return CheckFinding("Markov test", markov.summary, markov.verdict, listings)


def _value(value: ValueEstimate, is_unreliable: bool) -> CheckFinding:
    if isinstance(value, PolicyValue):
        method = "The interval allows for any return once the policy has left the logged data."
    elif value.split == DETERMINISTIC:
        method = "Each state and action always had the same outcome, so no steps are held out."
    elif value.has_trial:
        method = "It comes from the policy's trial, whose steps were not used for learning."
    elif value.split == NO_SPLIT:
        method = "The policy had no trial, so no steps are held out. The interval may be too high."
    else:
        unit = "stretches of consecutive steps" if value.split == "stretches" else value.split
        method = (
            f"The log is split in two by {unit}, and the policy from each half is evaluated on "
            "the other."
        )
    sentence = f"The policy's return from the start, discounted by {value.discount:g}. {method}"
    if is_unreliable:
        sentence += (
            " These figures do not account for confounding or drift, so do not rely on them."
        )
    return CheckFinding("Value", sentence, listings=_tables(value.overview()))


def _remedies(check: CheckResult) -> CheckFinding:
    if check.remedies[0].verdict:
        sentence = "Each was checked as this model was."
    else:
        sentence = (
            "Each policy was solved from one half of the log, and simulated in the other. Once it "
            "leaves the data, it is taken to earn the least possible."
        )
    if not check.command:
        sentence += " None did clearly better than the present options."
    rows = tuple((remedy.result, remedy.advice) for remedy in check.remedies)
    return CheckFinding(REMEDIES_TITLE, sentence, listings=[Listing("", rows)])


def _suggestion_row(suggestion: SamplingSuggestion) -> tuple[str, str]:
    where = suggestion.state
    if suggestion.action is not None:
        names_its_column = "action" in suggestion.action.split()
        action = suggestion.action if names_its_column else f"action {suggestion.action}"
        where = f"{action} in state {suggestion.state}"
    return f"{suggestion.visits:,} so far", where
