"""The Markov test: given the state and action, does the past still predict what happens next?

docs/methods/markov-test.md gives the formulas.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.determinism import is_deterministic
from robomdp.analysis.check.independence import (
    MIN_EFFECT_TO_FAIL,
    IndependenceTest,
    Verdict,
    categories,
    outcome_independence,
    reward_categories,
)
from robomdp.analysis.check.omitted import OmittedVariable, advice_to_include
from robomdp.analysis.check.value import is_binned
from robomdp.analysis.naming import state_text
from robomdp.analysis.steps import Steps, centred
from robomdp.display import Displayable
from robomdp.estimation.grouping import group_rows
from robomdp.estimation.model import EstimatedModel

SIGNIFICANCE_LEVEL = 0.05
_MAX_LISTED = 5  # states, and remedies
_PREVIOUS_STEP = "previous step"
_MAX_REMEDY_NUMBERS = 5_000_000  # rows times candidate remedies
_REMEDY_PERMUTATIONS = 19
_HISTORY_WEIGHT = 0.8  # ranks history lower, since it adds far more states than a column does
_SECOND_STEP_GAIN = 1.2  # two steps of history must give this many times the information of one


@dataclass(frozen=True, repr=False)
class NonMarkovState(Displayable):
    """A state in which the past helps to predict the outcome.

    Attributes:
        state: The state's label, or the ranges of its bins.
        steps: The number of tested steps that start in it.
        effect: The information that the past adds there, in nats per step.

    Example:
        >>> result = robomdp.check({"state": [0, 0, 1, 1] * 50})
        >>> sorted(worst.state for worst in result.markov.worst_states)
        ['0', '1']
    """

    state: str
    steps: int
    effect: float

    def overview(self) -> dict[str, object]:
        return {
            "State": self.state,
            "Steps": f"{self.steps:,}",
            "Effect": f"{self.effect:.2g} nats per step",
        }


@dataclass(frozen=True, repr=False)
class MarkovRemedy(Displayable):
    """A change to the state that would bring it closer to Markov.

    Attributes:
        kind: "column" to add a column, "bins" to bin one more finely, or "history".
        name: The column's name, or the number of past steps to keep.
        gain: The information about the outcome that the change adds, in nats per step.
        advice: The change, in words.

    Example:
        >>> robomdp.check({"state": [0, 0, 1, 1] * 50}).markov.remedies[0].advice
        'keep 1 step of history'
    """

    kind: str
    name: str
    gain: float
    advice: str

    def overview(self) -> dict[str, object]:
        return {"Advice": self.advice, "Gain": f"{self.gain:.2g} nats per step"}


@dataclass(frozen=True, repr=False)
class MarkovTest(Displayable):
    """Whether the past predicts a step's outcome, given its state and action.

    Attributes:
        verdict: "pass", "fail" or "inconclusive".
        summary: The result in one sentence.
        steps: The number of steps tested: those whose previous step is in the log.
        p_value: For the null hypothesis that the state is Markov. None if nothing was tested.
        effect: The information about the outcome that the past adds, in nats per step.
        effect_at_most: A rough upper bound on `effect`. None if the data is too sparse for one.
        worst_states: The states in which the past adds the most information in total.
        remedies: Changes to the state, the best first. Empty unless the test fails.

    Example:
        >>> markov = robomdp.check({"state": [0, 0, 1, 1] * 50}).markov
        >>> markov.verdict, round(markov.effect, 2)
        ('fail', 0.69)
    """

    verdict: Verdict
    summary: str
    steps: int = 0
    p_value: float | None = None
    effect: float | None = None
    effect_at_most: float | None = None
    worst_states: tuple[NonMarkovState, ...] = ()
    remedies: tuple[MarkovRemedy, ...] = ()

    def overview(self) -> dict[str, object]:
        return {
            "Verdict": self.verdict,
            "Summary": self.summary,
            "Steps tested": f"{self.steps:,}",
            "What would help": "; ".join(remedy.advice for remedy in self.remedies) or None,
        }


def markov_test(
    model: EstimatedModel,
    steps: Steps,
    omitted: Sequence[OmittedVariable],
    random: np.random.Generator,
    is_tested: np.ndarray | bool = True,
) -> MarkovTest:
    """With `is_tested[row]`, only the outcomes of those steps are tested."""
    rows = np.flatnonzero(steps.has_previous & steps.rows.is_counted & is_tested)
    if not len(rows):
        return MarkovTest(
            "inconclusive",
            "There is nothing to test: the data has no consecutive steps. Keep each episode's "
            "rows in order, with a column that identifies the episode.",
        )
    previous_pair = steps.lagged(steps.pair)[rows]
    _, last_two_pairs = group_rows([previous_pair, steps.lagged(steps.pair, 2)[rows]])
    histories = {_PREVIOUS_STEP: previous_pair, "last two steps": last_two_pairs}
    predictors = dict(histories)
    if model.n_actions > 1:  # either one alone needs far less data than the two together
        predictors["previous state"] = previous_pair // model.n_actions
        predictors["previous action"] = previous_pair % model.n_actions
    if steps.rows.reward is not None:  # it can reveal hidden state that no earlier cell does
        predictors["previous reward"] = reward_categories(steps.rows.reward[rows - 1], random)

    test = outcome_independence(steps, rows, predictors, random)
    verdict = test.verdict(_PREVIOUS_STEP, SIGNIFICANCE_LEVEL)
    upper_bound = test.upper_bound(_PREVIOUS_STEP)
    if verdict == "inconclusive" and not is_binned(model) and is_deterministic(steps):
        summary = "Each state and action always had the same outcome, so the past adds nothing."
        return MarkovTest("pass", summary, len(rows), test.p_value, test.effect)
    is_significant = test.p_value <= SIGNIFICANCE_LEVEL
    if verdict == "inconclusive" and test.null_std.max() < 1e-9 and not is_significant:
        summary = (
            "There is nothing to test: no state-action pair was seen with two different histories "
            "and two different outcomes."
        )
        return MarkovTest(verdict, summary, len(rows))
    remedies: tuple[MarkovRemedy, ...] = ()
    if verdict == "fail":
        remedies = _remedies(model, steps, omitted, rows, histories, random)
    return MarkovTest(
        verdict,
        _summary(verdict, test, upper_bound),
        steps=len(rows),
        p_value=test.p_value,
        effect=test.effect,
        effect_at_most=upper_bound,
        worst_states=_worst_states(model, steps, rows, test) if is_significant else (),
        remedies=remedies,
    )


def _summary(verdict: Verdict, test: IndependenceTest, upper_bound: float | None) -> str:
    outcome, predictor = test.strongest
    effect = f"{test.effect:.2g} nats per step of information about the {test.outcomes[outcome]}"
    p_value = f"p = {test.p_value:.2g}"
    if verdict == "fail":
        cause = test.predictors[predictor]
        return f"The state is not Markov: knowing the {cause} adds {effect} ({p_value})."
    if verdict == "pass" and test.p_value <= SIGNIFICANCE_LEVEL:
        return f"The state is close to Markov: the past adds only {effect} ({p_value})."
    if verdict == "pass":
        return (
            f"There is no evidence that outcomes depend on the past ({p_value}): it adds at most "
            f"{upper_bound:.2g} nats per step."
        )
    if upper_bound:
        cause = f"the past could still add {upper_bound:.2g} nats per step"
    else:
        cause = "most steps have a history that was seen only once"
    return f"There is too little data to tell whether the state is Markov ({p_value}): {cause}."


def _worst_states(
    model: EstimatedModel, steps: Steps, rows: np.ndarray, test: IndependenceTest
) -> tuple[NonMarkovState, ...]:
    """The states in which the past adds the most information, summed over their steps."""
    nats = np.bincount(test.strata // model.n_actions, test.nats_by_stratum[:, *test.strongest])
    visits = np.bincount(steps.rows.state[rows])
    negligible = max(nats.max() / 20, 1e-6)
    return tuple(
        NonMarkovState(
            state_text(model, state), int(visits[state]), float(nats[state] / visits[state])
        )
        for state in np.argsort(-nats, kind="stable")[:_MAX_LISTED]
        if nats[state] > negligible
    )


def _remedies(
    model: EstimatedModel,
    steps: Steps,
    omitted: Sequence[OmittedVariable],
    rows: np.ndarray,
    histories: dict[str, np.ndarray],
    random: np.random.Generator,
) -> tuple[MarkovRemedy, ...]:
    """Rank what could be added to the state by its information about the outcome."""
    stride = 1 + len(rows) * (len(omitted) + len(histories)) // _MAX_REMEDY_NUMBERS
    rows = rows[::stride]
    # Both are keyed by the advice.
    kinds_and_names: dict[str, tuple[str, str]] = {}
    predictors: dict[str, np.ndarray] = {}
    for variable in omitted:
        advice = advice_to_include([variable])
        values = variable.values[rows]
        if variable.is_binned:  # try splitting each cell at its mean
            kinds_and_names[advice] = ("bins", variable.name)
            predictors[advice] = centred(values.astype(np.float64), steps.rows.state[rows]) > 0
        else:
            kinds_and_names[advice] = ("column", variable.name)
            predictors[advice] = categories(values)
    for length, history in enumerate(histories.values(), model.discretizer.history + 1):
        advice = f"keep {length} {'steps' if length > 1 else 'step'} of history"
        kinds_and_names[advice] = ("history", str(length))
        predictors[advice] = history[::stride]

    test = outcome_independence(steps, rows, predictors, random, _REMEDY_PERMUTATIONS)
    outcome, _ = test.strongest
    gains = test.effects[outcome]
    is_useful = gains > np.maximum(3 * test.null_std[outcome], MIN_EFFECT_TO_FAIL)
    *_, one_step, two_steps = range(len(gains))
    is_useful[two_steps] &= gains[two_steps] > _SECOND_STEP_GAIN * gains[one_step]
    is_history = [kind == "history" for kind, _ in kinds_and_names.values()]
    ranking = np.argsort(-gains * np.where(is_history, _HISTORY_WEIGHT, 1), kind="stable")
    remedies = []
    for index in ranking[is_useful[ranking]][:_MAX_LISTED]:
        advice = test.predictors[index]
        remedies.append(MarkovRemedy(*kinds_and_names[advice], float(gains[index]), advice))
    return tuple(remedies)
