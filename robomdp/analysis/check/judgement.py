"""Running the tests that a policy's value rests on, for the model's own policy or a given one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robomdp.analysis.check.confounding.detection import ConfoundingTest, confounding_test
from robomdp.analysis.check.confounding.probabilities import logged_probabilities
from robomdp.analysis.check.coverage import Coverage, measure_coverage
from robomdp.analysis.check.determinism import is_deterministic
from robomdp.analysis.check.drift import DriftTest, LateStepTest
from robomdp.analysis.check.independence import MAX_EFFECT_TO_PASS
from robomdp.analysis.check.markov import MarkovTest, markov_test
from robomdp.analysis.check.off_policy.given_policy import (
    allowing_for_fit,
    confounding_outside_the_state,
    nearest_policy_in_cells,
    value_from_counts,
    value_from_simulation,
)
from robomdp.analysis.check.off_policy.policy_value import PolicyValue
from robomdp.analysis.check.off_policy.policy_verdict import (
    doubt_of_short_runs,
    given_policy_reason,
    simulation_reason,
)
from robomdp.analysis.check.off_policy.raw_steps import raw_steps
from robomdp.analysis.check.off_policy.simulation import LogSimulator
from robomdp.analysis.check.off_policy.target import ActingPolicy, TargetPolicy
from robomdp.analysis.check.off_policy.unbinned_markov import unbinned_markov_test
from robomdp.analysis.check.omitted import OmittedVariable
from robomdp.analysis.check.value import REACHED, ValueEstimate, is_binned
from robomdp.analysis.check.verdict import (
    TRUSTED,
    OverallVerdict,
    VerdictReason,
    logger_may_do_better,
    markov_and_value_reason,
    overall_verdict,
)
from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.mdp import Evaluation

_NO_DRIFT_UNBINNED = "only when the state is binned"


@dataclass(frozen=True)
class Judgement:
    """All that the verdict rests on, but for the tests of drift and of late steps."""

    reason: VerdictReason
    evaluation: Evaluation | None
    value: ValueEstimate | None
    markov: MarkovTest
    confounding: ConfoundingTest
    simulated: PolicyValue | None = None
    is_confounding_allowed_for: bool = False  # so that the verdict need not heed that test
    drift_excuse: str | None = None

    @property
    def rests_on_short_runs(self) -> bool:
        """Whether only a few steps at a time confirm a state that is clearly not Markov."""
        error = self.value.model_error if self.value else None
        has_memory = (
            self.markov.verdict == "fail" and (self.markov.effect or 0) > MAX_EFFECT_TO_PASS
        )
        return bool(self.reason.verdict in TRUSTED and has_memory and error and error.run_length)

    def verdict(
        self, drift: DriftTest, late: LateStepTest, model: EstimatedModel
    ) -> tuple[OverallVerdict, str]:
        confounding = None if self.is_confounding_allowed_for else self.confounding
        return overall_verdict(
            self.reason, self.markov, confounding, drift, late, model, self.drift_excuse
        )


@dataclass(frozen=True)
class Judge:
    """A log's model and steps. To value a policy off the log, the steps must keep raw columns."""

    model: EstimatedModel
    steps: Steps
    omitted: Sequence[OmittedVariable]
    in_second_half: np.ndarray
    split: str
    discount: float | None
    seed: int
    # Each test has its own generator, so that giving a discount does not change the Markov test.
    markov_random: np.random.Generator
    confounding_random: np.random.Generator

    @cached_property
    def coverage(self) -> Coverage:
        return measure_coverage(self.model)

    @cached_property
    def simulator(self) -> LogSimulator:
        assert self.discount is not None
        raw = raw_steps(self.model, self.steps)
        return LogSimulator(raw, self.in_second_half, self.discount, self.seed)

    def own_policy(self, evaluation: Evaluation | None, value: ValueEstimate | None) -> Judgement:
        """Judge the model with its policy, or with None for both, its probabilities alone."""
        model = self.model
        steps = self.steps
        confounding = confounding_test(
            self.omitted, steps, evaluation, value, self.confounding_random
        )
        markov = self._markov_test(confounding)
        is_markov_on_policy = False
        if evaluation and value and value.is_sound and markov.verdict != "pass":
            is_markov_on_policy = not is_binned(model) and self._is_markov_on_policy(evaluation)
        never_varies = not (value or is_binned(model)) and is_deterministic(steps)
        reason = markov_and_value_reason(
            self.coverage, markov, value, model, never_varies, is_markov_on_policy
        )
        drift_excuse = None
        if value and value.agrees_with_trial:
            drift_excuse = "the trial came last, and agrees with the prediction"
        return Judgement(reason, evaluation, value, markov, confounding, drift_excuse=drift_excuse)

    def with_simulation(self, judgement: Judgement, policy: Policy) -> Judgement:
        """Let a simulation of the unbinned log confirm or refute a binned model's prediction.

        It is left out unless the unbinned state is Markov, and nothing outside it confounds.
        """
        evaluation = judgement.evaluation
        value = judgement.value
        assert evaluation
        assert value
        markov = unbinned_markov_test(self.simulator)
        if markov.verdict != "pass" or self._outside_state(evaluation, value).verdict != "pass":
            return judgement
        simulated = value_from_simulation(self.simulator, ActingPolicy(self.model, policy), markov)
        reason = simulation_reason(value.predicted, simulated)
        if reason is None and judgement.rests_on_short_runs:
            reason = doubt_of_short_runs(value.predicted, simulated)
        judgement = replace(judgement, simulated=simulated, drift_excuse=_NO_DRIFT_UNBINNED)
        if reason is None or (value.is_refuted and reason.verdict != "fail"):
            return judgement
        return replace(
            judgement, reason=reason, is_confounding_allowed_for=reason.verdict in TRUSTED
        )

    def given_policy(self, policy: TargetPolicy) -> Judgement:
        assert self.discount is not None
        raw = raw_steps(self.model, self.steps)
        in_cells = nearest_policy_in_cells(raw, policy, self.discount)
        evaluation = in_cells.evaluation
        if is_binned(self.model) and policy.can_be_simulated:
            markov = unbinned_markov_test(self.simulator)
            value = value_from_simulation(self.simulator, policy, markov)
            return Judgement(
                given_policy_reason(value, markov, None),
                evaluation,
                value,
                markov,
                self._outside_state(evaluation, in_cells.value),
                drift_excuse=_NO_DRIFT_UNBINNED if markov.verdict == "pass" else None,
            )

        confounding = confounding_test(
            self.omitted, self.steps, evaluation, in_cells.value, self.confounding_random
        )
        markov = self._markov_test(confounding)
        value = value_from_counts(raw, policy, self.discount, markov)
        value = allowing_for_fit(value, in_cells, self.steps, self.in_second_half, self.split)
        can_confirm = in_cells.is_the_same and not logger_may_do_better(self.coverage, self.model)
        reason = given_policy_reason(value, markov, in_cells.value if can_confirm else None)
        # A probability of 1 says that the logging policy left no chance to the other actions.
        is_reweighted = bool((logged_probabilities(self.steps) < 1).all())
        is_allowed_for = confounding.verdict != "pass" and is_reweighted
        if is_allowed_for and reason.verdict in TRUSTED:
            remark = "The log may be confounded, which the logged action probabilities correct."
            reason = VerdictReason("qualified", f"{reason.sentence} {remark}")
        return Judgement(reason, evaluation, value, markov, confounding, None, is_allowed_for)

    def _markov_test(self, confounding: ConfoundingTest) -> MarkovTest:
        causes = [item for item in self.omitted if item.name not in confounding.consequences]
        return markov_test(self.model, self.steps, causes, self.markov_random)

    def _is_markov_on_policy(self, evaluation: Evaluation) -> bool:
        """Pairs that the policy never reaches cannot move its value."""
        is_reached = evaluation.occupancy.ravel()[self.steps.pair] > REACHED
        test = markov_test(self.model, self.steps, (), self.markov_random, is_reached)
        return test.verdict == "pass"

    def _outside_state(self, evaluation: Evaluation, value: ValueEstimate) -> ConfoundingTest:
        return confounding_outside_the_state(
            self.omitted, self.steps, evaluation, value, self.confounding_random
        )


def with_prediction(judgement: Judgement, predicted: float) -> Judgement:
    """Judge a smooth model by whether its policy's simulated value bears out its prediction."""
    value = judgement.value
    assert isinstance(value, PolicyValue)
    prediction = f"The model predicts {value.format(predicted)}."
    reason = judgement.reason
    if reason.verdict not in TRUSTED:
        return replace(
            judgement, reason=replace(reason, sentence=f"{prediction} {reason.sentence}")
        )
    unconfirmed = f"{reason.sentence} {prediction} That is not confirmed, so use the interval."
    reason = simulation_reason(predicted, value) or VerdictReason("inconclusive", unconfirmed)
    return replace(judgement, reason=reason)
