"""The result of `compare`."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from robomdp.analysis.compare.value import ValueChange
from robomdp.display import Displayable
from robomdp.errors import short_list

ComparisonVerdict = Literal["different", "no difference", "too little overlap"]


@dataclass(frozen=True, repr=False)
class OutcomeDifference(Displayable):
    """An outcome whose mean, after the same state and action, differs between two logs.

    Attributes:
        outcome: The name of a state entry, or "next state", "terminated" or "reward".
        leg: The leg that the state entry belongs to, if any.
        unit: The unit of `size`. It is "probability" for categories and flags.
        size: The root mean square difference of the logs' means over the shared state-action
            pairs, corrected for sampling noise.
        relative: `size` in standard deviations of the outcome over all steps.
        p_value: Adjusted for all the outcomes and pairs that were tested.

    Example:
        >>> a = {"state": [0, 1] * 100, "reward": [1, 1] * 100}
        >>> b = {"state": [0, 1] * 100, "reward": [2, 2] * 100}
        >>> difference = robomdp.compare(a, b).differences[0]
        >>> difference.outcome, round(difference.size, 1)
        ('reward', 1.0)
    """

    outcome: str
    leg: str | None
    unit: str
    size: float
    relative: float
    p_value: float

    def overview(self) -> dict[str, object]:
        return {
            "Outcome": self.outcome,
            "Leg": self.leg,
            "RMS difference": f"{self.size:.3g} {self.unit}".strip(),
            "In SDs": f"{self.relative:.2f}",
            "p": f"{self.p_value:.3f}",
        }


@dataclass(frozen=True, repr=False)
class StateActionDifference(Displayable):
    """A state-action pair in which two logs differ, with the outcome that differs most there.

    Attributes:
        state: The state's label, or the ranges of its bins.
        action: The same for the action. None if the data has no actions.
        outcome: What was measured, such as "reward" or "going to hall".
        unit: The unit of `a` and `b`.
        a: The outcome's mean in log A.
        b: Its mean in log B.
        steps: The number of steps behind each of the two means.
        p_value: Adjusted for all the outcomes and pairs that were tested.

    Example:
        >>> a = {"state": [0, 1] * 100, "reward": [1, 1] * 100}
        >>> b = {"state": [0, 1] * 100, "reward": [1, 3] * 100}
        >>> place = robomdp.compare(a, b).places[0]
        >>> place.state, place.outcome, place.a, place.b
        ('1', 'reward', 1.0, 3.0)
    """

    state: str
    action: str | None
    outcome: str
    unit: str
    a: float
    b: float
    steps: tuple[int, int]
    p_value: float

    @property
    def summary(self) -> str:
        """The outcome and its two means, in words."""
        unit = f" ({self.unit})" if self.unit else ""
        steps_a, steps_b = self.steps
        return (
            f"{self.outcome}{unit}: {self.a:.4g} in A, {self.b:.4g} in B, over {steps_a:,} and "
            f"{steps_b:,} steps (p = {self.p_value:.3f})"
        )

    def overview(self) -> dict[str, object]:
        return {"State": self.state, "Action": self.action, "Difference": self.summary}


@dataclass(frozen=True, repr=False)
class Comparison(Displayable):
    """Where the dynamics of two logs, A and B, differ. `str()` gives the summary.

    Attributes:
        verdict: "different", "no difference" or "too little overlap".
        summary: The verdict in words.
        p_value: The lowest adjusted p-value. None if too few steps could be matched to test.
        leg: The one leg that differs clearly where the others do not, if there is one.
        differences: The outcomes that differ, the largest first.
        doubtful: Significant differences that do not count, because different policies or too few
            episodes could explain them.
        places: Up to 20 state-action pairs that differ significantly on their own.
        value: A policy's return in each log's model. If it is None, `notes` or `verdict` says why.
        transitions: The number of transitions in A and in B.
        shared_pairs: The number of state-action pairs that both logs tried.
        overlap: The fractions of A's and of B's steps that lie in those pairs.
        policies_differ: Whether the logs take different actions in the same states.
        notes: Limits of this comparison.
        seed: The seed that reproduces this result.

    Example:
        >>> log = {"state": [0, 1] * 100, "reward": [0, 1] * 100}
        >>> result = robomdp.compare(log, log)
        >>> result.verdict, result.shared_pairs, result.overlap
        ('no difference', 2, (1.0, 1.0))
    """

    verdict: ComparisonVerdict
    summary: str
    p_value: float | None
    leg: str | None
    differences: tuple[OutcomeDifference, ...]
    doubtful: tuple[OutcomeDifference, ...]
    places: tuple[StateActionDifference, ...]
    value: ValueChange | None
    transitions: tuple[int, int]
    shared_pairs: int
    overlap: tuple[float, float]
    policies_differ: bool
    notes: tuple[str, ...]
    seed: int

    def __str__(self) -> str:
        return self.summary

    def overview(self) -> dict[str, object]:
        logs = {
            name: f"{count:,} transitions, {share:.0%} of them in shared pairs"
            for name, count, share in zip("AB", self.transitions, self.overlap, strict=True)
        }
        outcomes = [difference.outcome for difference in self.differences]
        return {
            "Verdict": self.verdict,
            "Summary": self.summary,
            **logs,
            "Shared": f"{self.shared_pairs:,} state-action pairs",
            **(self.value.overview() if self.value else {}),
            "What differs": short_list(outcomes, 5) or None,
            "Notes": " ".join(self.notes) or None,
        }

    def as_dict(self) -> dict[str, Any]:
        """The attributes, as `robomdp compare --json` prints them."""
        return asdict(self)
