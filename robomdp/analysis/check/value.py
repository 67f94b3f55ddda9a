"""What the solved policy is worth, and the three ways in which that figure can be wrong."""

import math
import numbers
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.check.held_out import Half, Score, fitted_margin, score, solved
from robomdp.analysis.check.model_error import ModelBias, model_error
from robomdp.analysis.steps import Steps
from robomdp.errors import ConfigError
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation

TOLERANCE = 0.1  # an error matters once it is this share of the return's scale
WIDEST = 0.25  # and an interval says little once its half-width is this share
TRIAL, NO_SPLIT = "trial", "none"
_FEWEST_STEPS = 30  # that can bear a value out


@dataclass(frozen=True)
class Value:
    """The discounted return from the log's start states."""

    discount: float
    predicted: float  # by the whole model, whose policy was chosen on the same data
    held_out: float  # the mean over both halves of the log, each scoring the other's policy
    low: float  # a 95% interval, which holds if the state is Markov
    high: float
    solver_error: float
    sampling_error: float  # half the interval's width
    model_error: ModelBias | None  # None if the log never follows the policy twice in a row
    unscored: float  # the share of the policy's time in pairs that the held-out half lacked
    scale: float  # the discounted sum of the rewards' sizes, against which errors are weighed
    split: str  # halves of "episodes" or "stretches"; for a saved policy its "trial", or "none"

    def text(self, amount: float, digits: int = 3, sign: str = "") -> str:
        """Write a return, or an error in one, to the decimal that holds `digits` of the scale."""
        decimals = digits - 1 - math.floor(math.log10(self.scale or 1))
        return f"{round(amount, decimals) + 0.0:{sign}.12g}"

    @property
    def has_trial(self) -> bool:
        return self.split == TRIAL

    @property
    def is_precise(self) -> bool:
        return self.sampling_error <= WIDEST * self.scale

    @property
    def is_optimistic(self) -> bool:
        return self.predicted - self.held_out > TOLERANCE * self.scale

    @property
    def is_refuted(self) -> bool:
        """The model error is large, and three standard errors from zero."""
        error = self.model_error
        least = max(TOLERANCE * self.scale, 1.5 * error.margin) if error else 0
        return error is not None and abs(error.estimate) > least

    @property
    def is_borne_out(self) -> bool:
        """The log follows the policy for long enough to show that the model error is small."""
        error = self.model_error
        return (
            error is not None
            and error.is_measured
            and error.steps >= _FEWEST_STEPS
            and not self.is_optimistic
            and abs(error.estimate) + error.margin <= TOLERANCE * self.scale
        )


def require_discount(discount: float | None) -> None:
    if discount is not None and not (isinstance(discount, numbers.Real) and 0 <= discount < 1):
        raise ConfigError(
            f"The discount is {discount!r}. Give a number from 0 to below 1. For the total reward "
            "of episodes that end, take one close to 1, such as 0.999."
        )


def policy_value(
    model: EstimatedModel,
    best: Evaluation,
    steps: Steps,
    halves: tuple[Half, Half],
    split: str,
    min_count: int,
) -> Value:
    """Of the policy that is solved from the model of these steps."""
    scores = []
    for fitted, held in (halves, halves[::-1]):
        policy = fitted.spread_out(solved(fitted.model, best.discount, min_count).policy, -1)
        scores.append(score(model, best, steps, policy, held))
    # The two scores are not independent, so their mean keeps the margin of one.
    held_out = Score(*np.mean(scores, axis=0).tolist())
    # A policy from half of the data tends to earn less than this one, so the upper limit also
    # goes by the prediction, which errs the other way.
    ceiling = best.objective + fitted_margin(model, best, steps)
    scale = value_scale(model, best, steps)
    error = model_error(best, steps, TOLERANCE / 2 * scale)
    return scored_value(model, best, steps, held_out, ceiling, error, split)


def scored_value(
    model: EstimatedModel,
    best: Evaluation,
    steps: Steps,
    held_out: Score,
    ceiling: float,
    error: ModelBias | None,
    split: str,
) -> Value:
    """The interval reaches up to `ceiling` at least, but never beyond what the rewards allow."""
    limits = np.r_[0, _rewards(model, steps)] / (1 - best.discount)
    low = max(held_out.value - held_out.margin, float(limits.min()))
    high = max(held_out.value + held_out.margin + held_out.unknown_margin, ceiling)
    low, high = min(low, held_out.value), max(min(high, float(limits.max())), held_out.value)
    return Value(
        discount=best.discount,
        predicted=best.objective,
        held_out=held_out.value,
        low=low,
        high=high,
        solver_error=float(best.error_bound),
        sampling_error=(high - low) / 2,
        model_error=error,
        unscored=held_out.unscored,
        scale=value_scale(model, best, steps),
        split=split,
    )


def value_scale(model: EstimatedModel, best: Evaluation, steps: Steps) -> float:
    """The discounted sum of the sizes of the policy's rewards, or their spread if that is larger.

    Where nothing terminates, what every step earns alike is left out. It changes no policy and no
    error, and would only make each error look small.
    """
    assert model.R is not None
    rewards, time = _rewards(model, steps), best.occupancy
    can_end = model.ending is not None and model.ending.nnz
    common = 0 if can_end else np.clip(0, rewards.min(), rewards.max())
    earned = (time * np.abs(model.R - common)).sum()
    deviations = (model.R - np.average(model.R, weights=time)) ** 2
    spread = np.sqrt(np.average(deviations + np.nan_to_num(model.R_variance), weights=time))
    rounding = max(1e-6 * (time * np.abs(model.R)).sum(), 100 * best.error_bound)
    return float(max(earned, spread, rounding))


def _rewards(model: EstimatedModel, steps: Steps) -> np.ndarray:
    assert model.R is not None
    assert steps.rows.reward is not None
    return np.r_[model.R[model.available], steps.rows.reward]
