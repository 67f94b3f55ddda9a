"""From any source to a verdict on its model, with the evidence."""

import numbers
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from typing import Any, Unpack

import numpy as np

from robomdp.analysis.check.confounding.detection import Confounding, confounding_test
from robomdp.analysis.check.coverage import Coverage, Wanted, coverage, sample_next
from robomdp.analysis.check.drift import Drift, LateSteps, drift_test, late_test
from robomdp.analysis.check.footfall import last_footfall
from robomdp.analysis.check.held_out import Half, solved, solver_tolerance
from robomdp.analysis.check.markov import MarkovTest, markov_test
from robomdp.analysis.check.omitted import omitted_columns
from robomdp.analysis.check.pictures import Pictures, held_out_returns, pictures
from robomdp.analysis.check.saved import Saved, learn_folder, policy_actions, saved_value
from robomdp.analysis.check.value import Value, policy_value, require_discount
from robomdp.analysis.check.verdict import Overall, judge
from robomdp.analysis.naming import left_out_notes
from robomdp.analysis.steps import gather, second_half
from robomdp.errors import ConfigError
from robomdp.estimation.indexed import indexed_transitions
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.signatures import EstimateKeywords, TransitionSource, lists_options
from robomdp.mdp import Evaluation, evaluate

_NEUTRAL = ("seed", "pool", "robot")  # keywords that ask for no other model than the saved one


@dataclass(frozen=True)
class Check:
    verdict: Overall
    summary: str
    transitions: int
    transitions_tested: int  # fewer where the source is too large to hold in memory
    coverage: Coverage
    markov: MarkovTest
    confounding: Confounding
    value: Value | None  # None without a reward or a discount
    drift: Drift
    late: LateSteps
    sample_next: tuple[Wanted, ...]
    notes: tuple[str, ...]
    seed: int
    model: EstimatedModel = field(repr=False, compare=False)
    pictures: Pictures = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.summary

    def as_dict(self) -> dict[str, Any]:
        """Everything but the model and the pictures, fit for JSON."""

        def plain(value: Any) -> Any:
            if isinstance(value, tuple):
                return [*map(plain, value)]
            return asdict(value) if is_dataclass(value) else value  # type: ignore[arg-type]

        return {item.name: plain(getattr(self, item.name)) for item in fields(self) if item.repr}


@lists_options
def check(
    source: TransitionSource,
    *,
    discount: float | None = None,
    min_count: int = 1,
    ignore: str | Collection[str] = (),
    **keywords: Unpack[EstimateKeywords],
) -> Check:
    """Estimate a model as `estimate` does, and say how far it can be trusted.

    Of a folder that `learn` left, judge the model and the policy that are saved there.

    Args:
        source, keywords: What `estimate` takes. Its `seed` also repeats the tests.
        discount: For the policy's value. By default the log's own; with none, there is no value.
        min_count: Judge the policy of `model.cautious(min_count)`.
        ignore: Columns that are results of the action, and so neither confounders nor remedies.
    """
    require_discount(discount)
    if not (isinstance(min_count, numbers.Integral) and min_count >= 1):
        raise ConfigError(f"min_count is {min_count!r}. Give a whole number from 1 up.")
    saved, notes = _saved(source, keywords, min_count)
    if saved:
        model, batches = saved.model, saved.batches(keywords)
    else:
        model, read = indexed_transitions(source, **keywords)
        batches = read()
    random = np.random.default_rng(seed := int(keywords.get("seed") or 0))
    steps = gather(batches, model, random)
    omitted = omitted_columns(model, steps, [ignore] if isinstance(ignore, str) else ignore)
    tested = int(steps.rows.is_counted.sum())
    discount = model.discount if discount is None else float(discount)

    notes += left_out_notes(model)
    if not steps.is_whole:
        notes.append(
            f"The tests and the held-out value use {tested:,} of the {model.n_transitions:,} "
            "transitions, in episodes drawn at random. Coverage and the prediction use them all."
        )
    best: Evaluation | None = None
    value = returns = None
    half, split = second_half(steps, random)
    if model.R is None:
        notes.append("The data has no rewards, so only the probabilities were checked.")
    elif discount is None:
        notes.append("No policy was checked, since the data names no discount. Give --discount.")
    elif saved:
        actions = policy_actions(saved.policy, model, model.acting)
        best = evaluate(model, actions, discount, solver_tolerance(model, discount))
        value = saved_value(model, best, steps)
    elif len(np.unique(half[steps.rows.is_counted])) < 2:
        notes.append("No policy was checked, since there are too few steps to hold any out.")
    else:
        best = solved(model, discount, min_count)
        halves = Half(model, steps, ~half), Half(model, steps, half)
        value = policy_value(model, best, steps, halves, split, min_count)
        returns = held_out_returns(steps, halves, discount)

    # Each test has its own stream, so that a discount does not move the Markov test.
    streams = random.spawn(4)
    confounding = confounding_test(omitted, steps, best, value, streams[3])
    causes = [column for column in omitted if column.name not in confounding.consequences]
    covered, markov = coverage(model), markov_test(model, steps, causes, streams[0])
    drift = drift_test(steps, markov.verdict == "pass", streams[1])
    late = late_test(steps, streams[2])
    if drift.verdict == markov.verdict == "fail":
        notes.append("Drift can pass for memory, and long memory for drift.")
    walk = saved.folder / "trial" if saved and value and value.has_trial else source
    return Check(
        *judge(covered, markov, confounding, value, drift, late, model),
        transitions=model.n_transitions,
        transitions_tested=tested,
        coverage=covered,
        markov=markov,
        confounding=confounding,
        value=value,
        drift=drift,
        late=late,
        sample_next=sample_next(model, best, steps),
        notes=tuple(notes),
        seed=seed,
        model=model,
        pictures=pictures(model, best, returns, last_footfall(walk, model.provenance.header)),
    )


def _saved(
    source: Any, keywords: Mapping[str, Any], min_count: int
) -> tuple[Saved | None, list[str]]:
    """What `learn` saved in the source, unless the options ask for another model, and a note."""
    if not (folder := learn_folder(source)):
        return None, []
    files = f"model.npz and policy.npz in {folder}"
    asked = [key for key, given in keywords.items() if given is not None and key not in _NEUTRAL]
    if asked := asked + ["min_count"] * (min_count > 1):
        note = f"With `{asked[0]}`, this judges the model that estimate makes of the log"
        return None, [f"{note}, and not {files}."]
    return Saved.load(folder), [f"This judges {files}."]
