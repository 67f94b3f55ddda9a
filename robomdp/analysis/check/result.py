"""What `check` returns."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from robomdp.analysis.check.confounding.detection import ConfoundingTest
from robomdp.analysis.check.coverage import Coverage, SamplingSuggestion
from robomdp.analysis.check.drift import DriftTest, LateStepTest
from robomdp.analysis.check.figure_data import FigureData
from robomdp.analysis.check.markov import MarkovTest
from robomdp.analysis.check.off_policy.policy_value import PolicyValue
from robomdp.analysis.check.remedies.trials import TriedRemedy
from robomdp.analysis.check.value import ValueEstimate
from robomdp.analysis.check.verdict import OverallVerdict
from robomdp.display import Displayable
from robomdp.estimation.model import EstimatedModel


@dataclass(frozen=True, repr=False)
class CheckResult(Displayable):
    """The verdict of `check`, with the evidence for it. `str()` gives the summary.

    Attributes:
        verdict: "pass", "qualified", "inconclusive" or "fail".
        summary: The reasons for the verdict, and what would help most.
        transitions: The number of transitions in the model.
        transitions_tested: The number that the tests used. It is lower for a very large source.
        coverage: How well the data covers the state-action pairs.
        markov: Whether the state is Markov.
        confounding: Whether the logging policy acted on something that the state omits.
        value: The policy's return and its errors. None without rewards or a discount. For a
            given policy it is a `PolicyValue`.
        drift: Whether outcomes change over the log.
        late: Whether late steps have different outcomes.
        sample_next: Where more data would help most, the best first.
        notes: What was left out or not checked, and why.
        seed: The seed that reproduces this result.
        simulated: What the policy of a doubtful binned model earns in a simulation of the unbinned
            log. None if it was not simulated.
        remedies: The changes that were tried on a binned model that is not trusted, the best first.
        model: The model that was checked.
        figure_data: The numbers that the report's figures show.

    Example:
        >>> result = robomdp.check({"state": [0, 0, 1, 1] * 50})
        >>> result.verdict, result.transitions
        ('fail', 199)
    """

    verdict: OverallVerdict
    summary: str
    transitions: int
    transitions_tested: int
    coverage: Coverage
    markov: MarkovTest
    confounding: ConfoundingTest
    value: ValueEstimate | None
    drift: DriftTest
    late: LateStepTest
    sample_next: tuple[SamplingSuggestion, ...]
    notes: tuple[str, ...]
    seed: int
    simulated: PolicyValue | None
    remedies: tuple[TriedRemedy, ...]
    model: EstimatedModel = field(compare=False)
    figure_data: FigureData = field(compare=False)

    def __str__(self) -> str:
        return self.summary

    @property
    def command(self) -> str | None:
        """What applies the best of the `remedies`. None if none of them helps."""
        return self.remedies[0].command if self.remedies and self.remedies[0].helps else None

    def overview(self) -> dict[str, object]:
        return {
            "Verdict": self.verdict,
            "Summary": self.summary,
            "Command": self.command,
            "Transitions": f"{self.transitions:,}",
            "Markov test": self.markov.verdict,
            "Confounding": self.confounding.verdict,
            "Drift": self.drift.verdict,
            "Late steps": self.late.verdict,
            **(self.value.overview() if self.value else {}),
            "Coverage": self.coverage.summary,
            "Notes": " ".join(self.notes) or None,
        }

    def as_dict(self) -> dict[str, Any]:
        """The attributes, except the model, as `robomdp check --json` prints them."""

        def to_json(value: Any) -> Any:
            if isinstance(value, tuple):
                return [to_json(item) for item in value]
            if not is_dataclass(value):
                return value
            names = [item.name for item in fields(value) if item.compare]
            return {name: to_json(getattr(value, name)) for name in names}

        return to_json(self)
