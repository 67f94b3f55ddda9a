"""From the steps in one condition to what each step shows there, and how fast it goes."""

import numpy as np

from robomdp.estimation.bank.tables import binned
from robomdp.learning.faults.experience import Experience
from robomdp.learning.faults.layout import BankLayout

_PSEUDO_COUNTS = 6.0
_OUTLIER_SHARE = 0.004  # so that no single observation can decide
_RIDGE = 0.1


def transition_counts(layout: BankLayout, experience: Experience) -> np.ndarray:
    """`[context, feature, leg, bin before, bin after]`, over the steps that continue a gait."""
    actions = experience.actions
    bins = binned(experience.features, layout.edges)
    robots, steps = np.nonzero(layout.cycles.continues(actions[:, :-1], actions[:, 1:]))
    contexts = layout.contexts[actions[robots, steps + 1], None, None]
    features, legs = np.indices(layout.feature_entries.shape)
    size = layout.edges.shape[1] + 1
    counts = np.zeros((layout.contexts.max() + 1, *features.shape, size, size))
    np.add.at(counts, (contexts, features, legs, bins[robots, steps], bins[robots, steps + 1]), 1)
    return counts


def transition_probabilities(counts: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Shaped as `counts`. Where those are few, it falls back on coarser counts, then on `prior`.

    The coarser counts ignore the length of the stride, and then also the bin before.
    """
    either_stride = counts.reshape(-1, 2, *counts.shape[1:]).sum(axis=1).repeat(2, axis=0)
    probabilities = prior
    for level in (either_stride.sum(axis=-2, keepdims=True), either_stride, counts):
        totals = level.sum(axis=-1, keepdims=True) + _PSEUDO_COUNTS
        probabilities = (level + _PSEUDO_COUNTS * probabilities) / totals
    return (1 - _OUTLIER_SHARE) * probabilities + _OUTLIER_SHARE / counts.shape[-1]


def stride_features(shares: np.ndarray) -> np.ndarray:
    """`[stride, feature]`: 1, and the shares, their sizes and their products."""
    first, second = np.triu_indices(3)
    products = shares[:, first] * shares[:, second]
    return np.column_stack([np.ones(len(shares)), shares, np.abs(shares), products])


def cycle_velocities(layout: BankLayout, experience: Experience) -> tuple[np.ndarray, np.ndarray]:
    """The stride and the mean velocity of each whole cycle that follows a step of that stride."""
    cycles = layout.cycles
    strides = cycles.places[experience.actions, 0]
    found = []
    means = []
    for length in np.unique(cycles.lengths).tolist():
        windows = np.lib.stride_tricks.sliding_window_view(strides, length + 1, axis=1)
        first = windows[..., 0]
        is_steady = (
            (np.ptp(windows, axis=2) == 0) & (cycles.lengths[first] == length) & (first >= 0)
        )
        robots, steps = np.nonzero(is_steady)
        found.append(first[is_steady])
        during = experience.velocities[robots[:, None], steps[:, None] + 1 + np.arange(length)]
        means.append(during.mean(axis=1))
    return np.concatenate(found), np.concatenate(means)


def steady_velocities(layout: BankLayout, experience: Experience, prior: np.ndarray) -> np.ndarray:
    """`[stride, 3]`: for each gait, a ridge regression of the difference from `prior`."""
    strides, measured = cycle_velocities(layout, experience)
    features = stride_features(layout.shares)
    gaits = layout.cycles.gaits
    velocities = prior.copy()
    for gait in np.unique(gaits[strides]):
        is_own = gaits[strides] == gait
        seen = features[strides[is_own]]
        gram = seen.T @ seen + _RIDGE * np.eye(seen.shape[1])
        weights = np.linalg.solve(gram, seen.T @ (measured - prior[strides])[is_own])
        velocities[gaits == gait] += features[gaits == gait] @ weights
    return velocities
