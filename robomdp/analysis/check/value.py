"""The policy's value, with its solver error, sampling error and model error.

docs/methods/value-interval.md gives the formulas.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from robomdp.analysis.check.determinism import is_deterministic, share_of_random_pairs
from robomdp.analysis.check.held_out import (
    Fold,
    HeldOutScore,
    held_out_score,
    in_sample_margin,
    solve_policy,
)
from robomdp.analysis.check.model_error import ModelBias, estimate_model_error
from robomdp.analysis.steps import Steps
from robomdp.display import Displayable
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation
from robomdp.mdp.finite import solver_arrays

# Both are fractions of the value's scale.
TOLERANCE = 0.1  # a larger error matters
MAX_HALF_WIDTH = 0.25  # a wider interval is imprecise

REACHED = 1e-9  # a state with no more discounted occupancy is never reached
TRIAL = "trial"
NO_SPLIT = "none"
DETERMINISTIC = "deterministic"
OFF_POLICY = "off-policy"
_MIN_STEPS_TO_CONFIRM = 30
_TRIAL_MARGIN = 0.15  # of the value. From three episodes, a margin is 4.3 standard errors


@dataclass(frozen=True, repr=False)
class ValueEstimate(Displayable):
    """A policy's discounted return from the log's start states, and the errors in it.

    Returns and errors are in units of reward.

    Attributes:
        discount: The discount factor.
        predicted: The return that the full model predicts. It is biased upward, since the policy
            was chosen on the same data.
        held_out: The return on data that the policy was not fitted to.
        low: The lower end of a 95% confidence interval, which assumes that the state is Markov
            and the log is not confounded.
        high: Its upper end.
        solver_error: A bound on the solver's numerical error.
        sampling_error: The half-width of the interval.
        model_error: The error from a state that is not Markov. None if the log never follows the
            policy for two consecutive steps.
        unscored: The fraction of the policy's discounted occupancy with no held-out data.
        scale: The typical size of a return, relative to which errors are judged.
        split: What was held out: half of the "episodes", half of the "stretches" of consecutive
            steps, a learned policy's "trial", or "none". Nothing need be if the log is
            "deterministic", or the value is an "off-policy" one of a given policy.

    Example:
        >>> log = {"state": [0, 1] * 100, "reward": [0, 1] * 100}
        >>> value = robomdp.check(log, discount=0.9).value
        >>> round(value.predicted, 2), value.low < value.held_out < value.high
        (4.74, True)
    """

    discount: float
    predicted: float
    held_out: float
    low: float
    high: float
    solver_error: float
    sampling_error: float
    model_error: ModelBias | None
    unscored: float
    scale: float
    split: str

    @property
    def has_trial(self) -> bool:
        """Whether the held-out data is a trial of the policy itself."""
        return self.split == TRIAL

    @property
    def is_precise(self) -> bool:
        """Whether the interval's half-width is at most 25% of the scale."""
        return self.sampling_error <= MAX_HALF_WIDTH * self.scale

    @property
    def is_optimistic(self) -> bool:
        """Whether the prediction exceeds the held-out value by more than 10% of the scale."""
        return self.predicted - self.held_out > TOLERANCE * self.scale

    @property
    def is_refuted(self) -> bool:
        """Whether the model error exceeds both 10% of the scale and 1.5 times its margin."""
        error = self.model_error
        if error is None:
            return False
        return abs(error.estimate) > max(TOLERANCE * self.scale, 1.5 * error.margin)

    @property
    def is_sound(self) -> bool:
        """Whether it was tested on other data, and is precise, not optimistic and not refuted."""
        is_doubted = self.is_optimistic or self.is_refuted
        return self.split != NO_SPLIT and self.is_precise and not is_doubted

    @property
    def agrees_with_trial(self) -> bool:
        """Whether whole episodes of a trial put the return within 10% of the prediction."""
        error = self.model_error
        if not self.has_trial or error is None or error.run_length is not None or self.is_refuted:
            return False
        size = max(self.scale, abs(self.predicted))
        return abs(error.estimate) <= TOLERANCE * size and error.margin <= _TRIAL_MARGIN * size

    @property
    def is_confirmed(self) -> bool:
        """Whether logged returns show that the model error is within 10% of the scale."""
        error = self.model_error
        return (
            error is not None
            and error.is_measured
            and error.steps >= _MIN_STEPS_TO_CONFIRM
            and not self.is_optimistic
            and abs(error.estimate) + error.margin <= TOLERANCE * self.scale
        )

    def format(self, amount: float, digits: int = 3, sign: str = "") -> str:
        """Write a return, or an error in one, rounded to suit the scale.

        Args:
            amount: The number, in units of reward.
            digits: The significant digits that a number as large as the scale would get.
            sign: "+" to write the sign of a positive number too.
        """
        decimals = digits - 1 - math.floor(math.log10(self.scale or 1))
        rounded = round(amount, decimals) + 0.0  # adding zero turns -0.0 into 0.0
        return f"{rounded:{sign}.12g}"

    def overview(self) -> dict[str, object]:
        text = partial(self.format, digits=4)
        held_out_label = (
            "From the counts" if self.split in (NO_SPLIT, DETERMINISTIC) else "Held out"
        )
        interval = f"{text(self.low)} to {text(self.high)}"
        sampling_error = f"± {text(self.sampling_error)}"
        if self.unscored >= 0.005:
            sampling_error += (
                f"; no held-out data for {self.unscored:.0%} of the policy's occupancy"
            )
        return {
            "Predicted": f"{text(self.predicted)}, on the data that the policy was fitted to",
            held_out_label: f"{text(self.held_out)}, with a 95% interval of {interval}",
            "Solver error": f"at most {self.solver_error:.1g}",
            "Sampling error": sampling_error,
            "Model error": self._model_error_text(),
        }

    def _model_error_text(self) -> str:
        error = self.model_error
        if error is None:
            return "unknown: the log never follows the policy for two consecutive steps"
        estimate = self.format(error.estimate, digits=4, sign="+")
        text = f"{estimate} ± {self.format(error.margin, digits=4)}, from {error.evidence}"
        if error.is_measured:
            return text
        return (
            "not measured, since the log seldom follows the policy for long. A rough indication, "
            f"which is not a bound: {text}"
        )


def cross_validated_value(
    model: EstimatedModel,
    evaluation: Evaluation,
    steps: Steps,
    folds: tuple[Fold, Fold],
    split: str,
    min_count: int,
) -> ValueEstimate:
    """Estimate the value of the model's optimal policy by two-fold cross-validation."""
    target_margin = TOLERANCE / 2 * value_scale(model, evaluation, steps)
    error = estimate_model_error(evaluation, steps, target_margin)
    exact = _deterministic_score(model, evaluation, steps)
    if exact:
        return value_from_score(model, evaluation, steps, exact, error, DETERMINISTIC)
    scores = []
    for training, test in (folds, folds[::-1]):
        solution = solve_policy(training.model, evaluation.discount, min_count)
        policy = training.expand(solution.policy, fill=-1)
        scores.append(held_out_score(model, evaluation, steps, policy, test))
    # The two scores are not independent, so averaging them does not narrow the margin.
    score = HeldOutScore(*np.mean(scores, axis=0).tolist())
    # A policy from half of the data tends to earn less than the full model's. So the interval
    # also reaches up to the bound of the prediction, which is biased the other way.
    min_high = evaluation.objective + in_sample_margin(model, evaluation, steps)
    return value_from_score(model, evaluation, steps, score, error, split, min_high)


def _deterministic_score(
    model: EstimatedModel, evaluation: Evaluation, steps: Steps
) -> HeldOutScore | None:
    """Where outcomes never vary, the solver has no noise to exploit, so nothing is held out.

    Other states may be random, if the policy never reaches them and each of its pairs was repeated.
    """
    if is_binned(model) or model.provenance.prior or not steps.is_complete:
        return None
    occupancy = evaluation.occupancy
    is_used = np.ones(len(steps), bool)
    if not is_deterministic(steps):
        is_used = occupancy.sum(axis=1)[steps.rows.state] > REACHED
        if model.visits[occupancy > REACHED].min() < 2 or not is_deterministic(steps, is_used):
            return None
    margin = in_sample_margin(model, evaluation, steps, share_of_random_pairs(steps, is_used))
    arrivals = evaluation.discount * solver_arrays(model).matrix.T @ occupancy.ravel()
    room_above = (evaluation.values[model.acting].max() - evaluation.values).clip(0)
    unknown_margin = float((arrivals * room_above)[model.unknown].sum())
    return HeldOutScore(evaluation.objective, margin, unknown_margin, unscored=0.0)


def is_binned(model: EstimatedModel) -> bool:
    """Whether a state or an action of the model stands for many of the log's."""
    return bool(model.discretizer.states.binned or model.discretizer.actions.binned)


def value_from_score(
    model: EstimatedModel,
    evaluation: Evaluation,
    steps: Steps,
    score: HeldOutScore,
    model_error: ModelBias | None,
    split: str,
    min_high: float = -np.inf,
) -> ValueEstimate:
    """Build the interval: up to `min_high` at least, but within what the rewards make possible."""
    possible = np.r_[0, _all_rewards(model, steps)] / (1 - evaluation.discount)
    low = score.value - score.margin
    high = max(score.value + score.margin + score.unknown_margin, min_high)
    low = min(max(low, float(possible.min())), score.value)
    high = max(min(high, float(possible.max())), score.value)
    return ValueEstimate(
        discount=evaluation.discount,
        predicted=evaluation.objective,
        held_out=score.value,
        low=low,
        high=high,
        solver_error=float(evaluation.error_bound),
        sampling_error=(high - low) / 2,
        model_error=model_error,
        unscored=score.unscored,
        scale=value_scale(model, evaluation, steps),
        split=split,
    )


def value_scale(model: EstimatedModel, evaluation: Evaluation, steps: Steps) -> float:
    """The discounted sum of the policy's absolute rewards, or their standard deviation if larger.

    If nothing terminates, an offset that all rewards share is subtracted first. It changes neither
    the policy nor any error, and would only make the errors look small.
    """
    assert model.R is not None
    rewards = _all_rewards(model, steps)
    occupancy = evaluation.occupancy
    can_terminate = model.ending is not None and model.ending.nnz
    offset = 0 if can_terminate else np.clip(0, rewards.min(), rewards.max())
    absolute_return = (occupancy * np.abs(model.R - offset)).sum()
    between_pairs = (model.R - np.average(model.R, weights=occupancy)) ** 2
    within_pairs = np.nan_to_num(model.R_variance)
    reward_std = np.sqrt(np.average(between_pairs + within_pairs, weights=occupancy))
    numerical_error = max(1e-6 * (occupancy * np.abs(model.R)).sum(), 100 * evaluation.error_bound)
    return float(max(absolute_return, reward_std, numerical_error))


def _all_rewards(model: EstimatedModel, steps: Steps) -> np.ndarray:
    """The model's mean rewards, and the logged ones."""
    assert model.R is not None
    assert steps.rows.reward is not None
    return np.r_[model.R[model.available], steps.rows.reward]
