"""A check's evidence in words, for the terminal and the page alike."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from robomdp.errors import short_list

if TYPE_CHECKING:
    from robomdp.analysis.check.check import Check
    from robomdp.analysis.check.confounding.detection import Confounding
    from robomdp.analysis.check.value import Value


@dataclass(frozen=True)
class Listing:
    caption: str
    rows: tuple[tuple[str, str], ...]  # a subject, and what is said of it


@dataclass(frozen=True)
class Finding:
    title: str
    sentence: str
    verdict: str | None = None
    listings: list[Listing] = field(default_factory=list)


def findings(check: "Check") -> dict[str, Finding]:
    """By the name of the check's field, in the order in which to read them."""
    markov = check.markov
    remedies = tuple((f"{r.gain:.2g} nats a step", r.advice) for r in markov.remedies)
    worst = tuple(
        (f"{w.effect:.2g} nats × {w.steps:,} steps", w.state) for w in markov.worst_states
    )
    memory = [Listing("What would help", remedies), Listing("Worst states", worst)]
    wanted = tuple(
        (
            f"{w.visits:,} so far",
            w.state if w.action is None else f"action {w.action} in state {w.state}",
        )
        for w in check.sample_next
    )
    is_doubted = check.confounding.verdict != "pass" or check.drift.verdict == "fail"
    found = {
        "markov": Finding(
            "Markov test", markov.summary, markov.verdict, [m for m in memory if m.rows]
        ),
        "confounding": _confounding(check.confounding),
        "value": _value(check.value, is_doubted) if check.value else None,
        "coverage": Finding("Coverage", check.coverage.summary),
        "drift": Finding("Drift", check.drift.summary, check.drift.verdict),
        "late": Finding("Late steps", check.late.summary, check.late.verdict),
        "sample_next": Finding(
            "Sample next", "More visits would help most here.", listings=[Listing("", wanted)]
        )
        if wanted
        else None,
    }
    return {name: finding for name, finding in found.items() if finding}


def _confounding(found: "Confounding") -> Finding:
    rows = {
        "What would help": found.remedy,
        "Results of the action": short_list(found.consequences, 10),
    }
    listing = Listing("", tuple((subject, said) for subject, said in rows.items() if said))
    return Finding("Confounding", found.summary, found.verdict, [listing] if listing.rows else [])


def _value(value: "Value", is_doubted: bool) -> Finding:
    text = partial(value.text, digits=4)
    model_error = "unknown: the log never follows the policy for two steps"
    if error := value.model_error:
        runs = f"ending runs of {error.run_length}" if error.run_length else "of whole episodes"
        model_error = (
            f"{text(error.estimate, sign='+')} ± {text(error.margin)}, from {error.steps:,} steps "
            f"{runs} that follow the policy, in states that hold {error.seen:.0%} of its time"
        )
        if not error.is_measured:
            model_error = (
                "not measured, since the log seldom follows the policy for long. A first sign, "
                f"which bounds nothing: {model_error}"
            )
    sampling = f"± {text(value.sampling_error)}"
    if value.unscored >= 0.005:
        sampling += f"; {value.unscored:.0%} of the policy's time lacked held-out data"
    rows = (
        ("Predicted", f"{text(value.predicted)}, on the data that chose the policy"),
        (
            "By the counts" if value.split == "none" else "Held out",
            f"{text(value.held_out)}, with a 95% interval of {text(value.low)} to "
            f"{text(value.high)}",
        ),
        ("Solver error", f"at most {value.solver_error:.1g}"),
        ("Sampling error", sampling),
        ("Model error", model_error),
    )
    method = {
        "trial": "It is scored on its trial, from which nothing was learned.",
        "none": "It has had no trial, so no steps are held out, and the interval may be too high.",
    }.get(
        value.split,
        f"The log is split in two by {value.split}, and each half scores the other's policy.",
    )
    sentence = f"The policy's return from the start, discounted by {value.discount:g}. {method}"
    if is_doubted:
        sentence += (
            " These figures allow for neither confounding nor drift, so do not rely on them."
        )
    return Finding("Value", sentence, listings=[Listing("", rows)])
