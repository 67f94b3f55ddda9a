"""The features from which a step's velocity is predicted. See docs/methods/commands.md."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from robomdp.estimation.command_tracker import swing_signs
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.task.step_table import StepTable

_SMALL_STRIDE = 0.1  # the scale on which backlash and friction take effect, of the longest stride


@dataclass(frozen=True)
class StepFeatures:
    values: np.ndarray  # [step, feature]
    groups: np.ndarray  # [feature]: those of one kind share a prior variance
    mirror_signs: np.ndarray  # [feature]: what a left-right mirror multiplies it by
    noise: np.ndarray  # [step]: the expected error, which grows with the stride and its change


def step_features(
    steps: StepTable, earlier: np.ndarray, previous: np.ndarray, actions: np.ndarray
) -> StepFeatures:
    """The features of each of `actions`, given the action before it and the one before that."""
    strides = steps.relative_strides
    signs = np.array(PLANAR_MIRROR)
    mean = _Terms((strides[actions] + strides[previous]) / 2, signs)
    change = _Terms((strides[actions] - strides[previous]) / 2, signs)
    earlier_change = _Terms((strides[previous] - strides[earlier]) / 2, signs)
    length = np.linalg.norm(mean.values, axis=1, keepdims=True)
    size = _Terms(length, np.ones(1))
    inverse_size = _Terms(_SMALL_STRIDE / (length + _SMALL_STRIDE), np.ones(1))
    one = _Terms(np.ones_like(length), np.ones(1))
    # A mirror swaps the two groups.
    side = _Terms(swing_signs(steps.swinging, previous, actions)[:, None], -np.ones(1))
    speeds = _Terms(np.abs(mean.values), np.ones(3))
    # Backlash takes as much from a short stride as from a long one.
    now, before, before_that = (np.sign(strides[each]) / 4 for each in (actions, previous, earlier))
    directions = _Terms(np.hstack([now, before]), np.tile(signs, 2))
    direction_changes = _Terms(
        np.hstack([now - before, before - before_that]) / 2, directions.signs
    )
    kinds = [
        [one, size],
        [mean],
        [change, earlier_change],
        [mean.power(2)],
        [mean.power(3), mean * size],
        [mean * speeds],
        [mean * inverse_size],
        [_Terms((now + before) / 2, signs)],
        [direction_changes],
        [_Terms(np.abs(directions.values), np.ones(6))],
        [earlier_change * size],
        [change * mean, change.power(2)],
        [change * size, change * change.squared_length(), mean * change.squared_length()],
        [side, side * size, side * mean, side * change],
        [side * mean.power(2), side * change * mean],
        [side * directions],
        [side * speeds],
        [side * earlier_change],
    ]
    changes = np.linalg.norm([change.values, earlier_change.values], axis=2).max(axis=0)
    terms = [(group, term) for group, kind in enumerate(kinds) for term in kind]
    return StepFeatures(
        values=np.hstack([term.values for _, term in terms]),
        groups=np.concatenate([np.full(len(term.signs), group) for group, term in terms]),
        mirror_signs=np.concatenate([term.signs for _, term in terms]),
        noise=0.5 + 2 * length[:, 0] + 4 * changes,
    )


@dataclass(frozen=True)
class _Terms:
    """Some features, and what a mirror multiplies each by."""

    values: np.ndarray
    signs: np.ndarray

    def __mul__(self, other: "_Terms") -> "_Terms":
        """Every product of one of these and one of the other."""
        signs = np.outer(self.signs, other.signs).ravel()
        products = self.values[:, :, None] * other.values[:, None]
        return _Terms(products.reshape(len(products), len(signs)), signs)

    def power(self, degree: int) -> "_Terms":
        """The monomials of this degree."""
        factors = np.array(list(combinations_with_replacement(range(len(self.signs)), degree)))
        return _Terms(self.values[:, factors].prod(axis=2), self.signs[factors].prod(axis=1))

    def squared_length(self) -> "_Terms":
        return _Terms((self.values**2).sum(axis=1, keepdims=True), np.ones(1))
