"""The value of a given policy: a model's estimate, with a doubly robust correction."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from robomdp.analysis.check.confounding.probabilities import logged_probabilities
from robomdp.analysis.check.model_error import MIN_COVERED, ModelBias
from robomdp.analysis.check.off_policy.direct import DirectValue, value_limits
from robomdp.analysis.check.off_policy.doubly_robust import Correction, doubly_robust_correction
from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.analysis.check.off_policy.target import TargetPolicy
from robomdp.analysis.check.value import OFF_POLICY, ValueEstimate
from robomdp.mdp.safe.evidence import shared_offset

COUNTS = "counts"
SIMULATION = "simulation"
_SIGNIFICANT_MARGINS = 1.5  # as for `ValueEstimate.is_refuted`


@dataclass(frozen=True, repr=False)
class PolicyValue(ValueEstimate):
    """What a given policy would earn, estimated from a log of other policies.

    It has the attributes of `ValueEstimate`, where `predicted` and `held_out` are both the best
    estimate. The interval from `low` to `high` allows for any return once the policy has left the
    data. `model_error` is the doubly robust correction in full, if there is one.

    Attributes:
        covered: The share of the policy's discounted steps that come before it leaves the data.
        direct: The model's own estimate, before any correction.
        method: "counts" for finite states, or "simulation" in a local model of continuous ones.
        is_doubly_robust: Whether logged action probabilities were used.

    Example:
        >>> log = {"state": [0] * 200, "action": [0, 1] * 100, "reward": [0, 1] * 100}
        >>> value = robomdp.check(log, policy={0: {0: 0.75, 1: 0.25}}, discount=0.9).value
        >>> round(value.predicted, 2), round(value.covered, 2)
        (2.5, 1.0)
    """

    covered: float
    direct: float
    method: str
    is_doubly_robust: bool

    def overview(self) -> dict[str, object]:
        text = partial(self.format, digits=4)
        interval = f"{text(self.low)} to {text(self.high)}"
        method = "the counts" if self.method == COUNTS else "simulation in a local model"
        correction = None
        if self.is_doubly_robust:
            method += ", doubly robust"
        if self.model_error:
            error = self.model_error
            correction = (
                f"{text(error.estimate, sign='+')} ± {text(error.margin)} from the model's "
                f"{text(self.direct)}, over {error.seen:.0%} of the policy's steps"
            )
        return {
            "Return": f"{text(self.predicted)}, with a 95% interval of {interval}",
            "Covered": f"{self.covered:.0%} of the policy's discounted steps",
            "Method": method,
            "Reweighted episodes": correction,
        }


def corrected_value(
    direct: DirectValue,
    method: str,
    raw: RawSteps,
    policy: TargetPolicy,
    discount: float,
    is_model_doubted: bool,
) -> PolicyValue:
    """A model that is doubted or contradicted gets the whole correction, and others a part."""
    logged = logged_probabilities(raw.steps)
    has_probabilities = bool(np.isfinite(logged).any()) and not raw.has_continuous_actions
    correction = None
    if has_probabilities:
        chosen = policy.logged_probabilities(raw)[np.arange(len(logged)), raw.action]
        ratios = chosen / logged
        correction = doubly_robust_correction(raw.steps, ratios, direct.residuals_of, discount)

    estimate = direct.value
    margin = direct.margin
    if correction:
        is_contradicted = abs(correction.estimate) > _SIGNIFICANT_MARGINS * correction.margin
        weight = 1.0
        if correction.margin and not (is_model_doubted or is_contradicted):
            weight = direct.margin**2 / (direct.margin**2 + correction.margin**2)
        estimate += weight * correction.estimate
        margin = float(np.hypot(margin, weight * correction.margin))
    scale = _scale(direct, raw)
    margin = max(margin, direct.unseen_share * scale)
    lowest, highest = value_limits(raw, discount)
    estimate = float(np.clip(estimate, lowest, highest))
    low = max(estimate - margin - direct.most_lost, lowest)
    high = min(estimate + margin + direct.most_gained, highest)
    return PolicyValue(
        discount=discount,
        predicted=estimate,
        held_out=estimate,
        low=low,
        high=high,
        solver_error=0.0,
        sampling_error=(high - low) / 2,
        model_error=correction and _as_bias(correction, direct),
        unscored=1 - direct.covered,
        scale=scale,
        split=OFF_POLICY,
        covered=direct.covered,
        direct=direct.value,
        method=method,
        is_doubly_robust=has_probabilities and (method == COUNTS or correction is not None),
    )


def _as_bias(correction: Correction, direct: DirectValue) -> ModelBias:
    seen = min(correction.discounted_steps / direct.discounted_steps, 1.0)
    return ModelBias(
        estimate=correction.estimate,
        margin=correction.margin,
        run_length=None,
        steps=correction.steps,
        seen=seen,
        is_measured=seen >= MIN_COVERED,
    )


def _scale(direct: DirectValue, raw: RawSteps) -> float:
    """As `value_scale`: an offset that all rewards share is taken off, if nothing terminates."""
    rewards = raw.reward
    offset = shared_offset(rewards, raw.steps.rows.terminated)
    scale = direct.absolute_return - abs(offset) * direct.discounted_steps
    return float(max(scale, 1e-6 * direct.absolute_return, 1e-6 * np.abs(rewards).max()))
