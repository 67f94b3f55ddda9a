"""`check`: estimate a model from any source, and test how far it can be trusted."""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Unpack

import numpy as np

from robomdp.analysis.check.confounding.detection import ConfoundingTest, confounding_test
from robomdp.analysis.check.coverage import (
    Coverage,
    SamplingSuggestion,
    measure_coverage,
    sampling_suggestions,
)
from robomdp.analysis.check.drift import DriftTest, LateStepTest, drift_test, late_step_test
from robomdp.analysis.check.figure_data import FigureData, figure_data, return_calibration
from robomdp.analysis.check.footfall import last_footfall
from robomdp.analysis.check.held_out import Fold, solve_policy, solver_tolerance, split_in_halves
from robomdp.analysis.check.markov import MarkovTest, markov_test
from robomdp.analysis.check.omitted import omitted_variables
from robomdp.analysis.check.saved import SavedModelAndPolicy, learn_folder, saved_policy_value
from robomdp.analysis.check.value import ValueEstimate, cross_validated_value
from robomdp.analysis.check.verdict import OverallVerdict, overall_verdict
from robomdp.analysis.naming import estimation_notes
from robomdp.analysis.policies import policy_actions, require_discount
from robomdp.analysis.steps import sample_steps
from robomdp.display import Displayable
from robomdp.errors import ConfigError
from robomdp.estimation.indexed import indexed_transitions
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.mdp import Evaluation, evaluate

_KEYWORDS_THAT_KEEP_THE_SAVED_MODEL = ("seed", "pool", "robot")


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
        value: The policy's return and its errors. None without rewards or a discount.
        drift: Whether outcomes change over the log.
        late: Whether late steps have different outcomes.
        sample_next: Where more data would help most, the best first.
        notes: What was left out or not checked, and why.
        seed: The seed that reproduces this result.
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
    model: EstimatedModel = field(compare=False)
    figure_data: FigureData = field(compare=False)

    def __str__(self) -> str:
        return self.summary

    def overview(self) -> dict[str, object]:
        return {
            "Verdict": self.verdict,
            "Summary": self.summary,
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
            return asdict(value) if is_dataclass(value) else value  # type: ignore[arg-type]

        names = [item.name for item in fields(self) if item.compare]
        return {name: to_json(getattr(self, name)) for name in names}


@lists_options
def check(
    source: TransitionSource,
    *,
    discount: float | None = None,
    min_count: int = 1,
    ignore: str | Collection[str] = (),
    **keywords: Unpack[EstimateKeywords],
) -> CheckResult:
    """Estimate a model as `estimate` does, and test how far it can be trusted.

    Given a folder that `learn` wrote, it tests the model and the policy that are saved there.

    Args:
        source: The logs or tables, as for `estimate`.
        discount: The discount factor for the policy's value, from 0 to below 1. By default the
            log's own. If there is none, no value is estimated.
        min_count: Test the policy of `model.cautious(min_count)`, which avoids state-action pairs
            with fewer visits.
        ignore: Columns that are results of the action, and so neither confounders nor remedies.
        **keywords: The options of `estimate`. Its `seed` also seeds the tests, and is 0 by default.

    Returns:
        The verdict, with the result of each test.

    Example:
        >>> result = robomdp.check({"state": [0, 0, 1, 1] * 50})
        >>> result.verdict, result.markov.remedies[0].advice
        ('fail', 'keep 1 step of history')
        >>> robomdp.check({"state": [0, 0, 1, 1] * 50}, history=1).markov.verdict
        'pass'
    """
    require_discount(discount)
    if not (isinstance(min_count, numbers.Integral) and min_count >= 1):
        raise ConfigError(f"min_count is {min_count!r}. Give a whole number from 1 up.")
    saved, notes = _load_saved(source, keywords, min_count)
    if saved:
        model = saved.model
        batches = saved.batches(keywords)
    else:
        model, read_batches = indexed_transitions(source, **keywords)
        batches = read_batches()
    seed = int(keywords.get("seed") or 0)
    random = np.random.default_rng(seed)
    steps = sample_steps(batches, model, random)
    omitted = omitted_variables(model, steps, [ignore] if isinstance(ignore, str) else ignore)
    n_tested = int(steps.rows.is_counted.sum())
    discount = model.discount if discount is None else float(discount)

    notes += estimation_notes(model)
    if not steps.is_complete:
        notes.append(
            f"The tests and the held-out value use {n_tested:,} of the {model.n_transitions:,} "
            "transitions, in episodes drawn at random. Coverage and the prediction use them all."
        )
    evaluation: Evaluation | None = None
    value = returns = None
    in_second_half, split = split_in_halves(steps, random)
    if model.R is None:
        notes.append("The data has no rewards, so only the probabilities were checked.")
    elif discount is None:
        notes.append("No policy was checked, since the data names no discount. Give --discount.")
    elif saved:
        actions = policy_actions(saved.policy, model, model.acting)
        evaluation = evaluate(model, actions, discount, solver_tolerance(model, discount))
        value = saved_policy_value(saved, evaluation, steps)
    elif len(np.unique(in_second_half[steps.rows.is_counted])) < 2:
        notes.append("No policy was checked, since there are too few steps to hold any out.")
    else:
        evaluation = solve_policy(model, discount, min_count)
        folds = Fold(model, steps, ~in_second_half), Fold(model, steps, in_second_half)
        value = cross_validated_value(model, evaluation, steps, folds, split, min_count)
        returns = return_calibration(steps, folds, discount)

    # Each test has its own generator, so that giving a discount does not change the Markov test.
    markov_random, drift_random, late_random, confounding_random = random.spawn(4)
    confounding = confounding_test(omitted, steps, evaluation, value, confounding_random)
    candidates = [variable for variable in omitted if variable.name not in confounding.consequences]
    markov = markov_test(model, steps, candidates, markov_random)
    drift = drift_test(steps, markov.verdict == "pass", drift_random)
    late = late_step_test(steps, late_random)
    coverage = measure_coverage(model)
    if drift.verdict == markov.verdict == "fail":
        notes.append(
            "Drift can make the Markov test fail, and a long-lasting dependence on the past can "
            "make the drift test fail."
        )
    verdict, summary = overall_verdict(coverage, markov, confounding, value, drift, late, model)

    footfall_source = saved.folder / "trial" if saved and value and value.has_trial else source
    footfall = last_footfall(footfall_source, model.provenance.header)
    return CheckResult(
        verdict=verdict,
        summary=summary,
        transitions=model.n_transitions,
        transitions_tested=n_tested,
        coverage=coverage,
        markov=markov,
        confounding=confounding,
        value=value,
        drift=drift,
        late=late,
        sample_next=sampling_suggestions(model, evaluation, steps),
        notes=tuple(notes),
        seed=seed,
        model=model,
        figure_data=figure_data(model, evaluation, returns, footfall),
    )


def _load_saved(
    source: object, keywords: Mapping[str, Any], min_count: int
) -> tuple[SavedModelAndPolicy | None, list[str]]:
    """Load what `learn` saved in the source, unless an option asks for a different model.

    Also returns a note that says which model is checked.
    """
    folder = learn_folder(source)
    if folder is None:
        return None, []
    files = f"model.npz and policy.npz in {folder}"
    options = [
        name
        for name, value in keywords.items()
        if value is not None and name not in _KEYWORDS_THAT_KEEP_THE_SAVED_MODEL
    ]
    if min_count > 1:
        options.append("min_count")
    if options:
        note = f"With `{options[0]}`, this checks a new model estimated from the log, not {files}."
        return None, [note]
    return SavedModelAndPolicy.load(folder), [f"This checks {files}."]
