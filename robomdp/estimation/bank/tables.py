"""What a bank knows of each condition. docs/methods/faults.md says how it is estimated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from robomdp.estimation.bank.conditions import fault_condition

TRIPOD_GAIT = 0  # the fault gaits follow it
NONE = -1  # in place of an index


@dataclass(frozen=True)
class GaitCycles:
    """Every gait's cycle for each of its strides. A stride is a row.

    Attributes:
        actions: `[stride, part]`, padded with NONE where a gait's cycle is shorter.
        gaits: `[stride]`.
    """

    actions: np.ndarray
    gaits: np.ndarray

    @cached_property
    def lengths(self) -> np.ndarray:
        """`[stride]`: the steps in its cycle."""
        return (self.actions != NONE).sum(axis=1)

    @cached_property
    def places(self) -> np.ndarray:
        """`[action, 2]`: its stride and its part, or NONE for standing."""
        places = np.full((self.actions.max() + 1, 2), NONE)
        places[self.actions[self.actions != NONE]] = np.argwhere(self.actions != NONE)
        return places

    def continues(self, earlier: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Whether each action is the next part of the same gait as the earlier one."""
        stride, part = np.moveaxis(self.places[actions], -1, 0)
        earlier_stride, earlier_part = np.moveaxis(self.places[earlier], -1, 0)
        is_same_gait = self.gaits[stride] == self.gaits[earlier_stride]
        is_walking = (stride != NONE) & (earlier_stride != NONE)
        return is_walking & is_same_gait & (part == (earlier_part + 1) % self.lengths[stride])


def binned(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bins of `values[..., feature, leg]`, by `edges[feature, edge]`."""
    return (values[..., None] > edges[:, None]).sum(axis=-1)


@dataclass(frozen=True)
class BankTables:
    """A condition has one or more hidden states, as "sound" has for flat and for rough ground.

    A feature is a number that the state holds for each leg, such as its share of contact.
    """

    conditions: np.ndarray  # [hidden state]
    start: np.ndarray  # [hidden state]: the belief at the start of an episode
    changes: np.ndarray  # [hidden state, next]: the probability in one step
    feature_entries: np.ndarray  # [feature, leg]: where the state holds it
    report_entries: np.ndarray  # [leg]: where it holds the servos' error reports
    edges: np.ndarray  # [feature, edge]
    contexts: np.ndarray  # [action]: actions that give like observations share one
    # [context, feature, leg, bin before, bin after, model]: the weighted log of a probability.
    log_likelihoods: np.ndarray
    leg_models: np.ndarray  # [leg, hidden state]: the model that this leg follows
    has_failed: np.ndarray  # [leg, hidden state]
    cycle_actions: np.ndarray  # these two are as in `GaitCycles`
    stride_gaits: np.ndarray
    velocities: np.ndarray  # [condition, stride, 3], in a steady walk
    gaits: np.ndarray  # [condition]: the gait to walk in it, or NONE to keep the present one

    @cached_property
    def cycles(self) -> GaitCycles:
        return GaitCycles(self.cycle_actions, self.stride_gaits)

    def check(self, entries: int, actions: int, legs: int) -> None:
        """Raise `ValueError` unless the tables fit each other, and a task of these sizes."""
        contexts, features, _, bins, _, models = self.log_likelihoods.shape
        hidden = len(self.conditions)
        strides, parts = self.cycle_actions.shape
        conditions = fault_condition(legs, 0)
        # The shape of each array and, for indices, their range.
        expected = {
            "conditions": ((hidden,), range(conditions)),
            "start": ((hidden,), None),
            "changes": ((hidden, hidden), None),
            "feature_entries": ((features, legs), range(entries)),
            "report_entries": ((legs,), range(entries)),
            "edges": ((features, bins - 1), None),
            "contexts": ((actions,), range(contexts)),
            "log_likelihoods": ((contexts, features, legs, bins, bins, models), None),
            "leg_models": ((legs, hidden), range(models)),
            "has_failed": ((legs, hidden), None),
            "cycle_actions": ((strides, parts), range(NONE, actions)),
            "stride_gaits": ((strides,), range(legs + 1)),
            "velocities": ((conditions, strides, 3), None),
            "gaits": ((conditions,), range(NONE, self.stride_gaits.max() + 1)),
        }
        for name, (shape, indices) in expected.items():
            array = getattr(self, name)
            is_valid = array.shape == shape and np.isfinite(array).all()
            if is_valid and indices:
                is_whole = array.dtype.kind == "i"
                is_valid = is_whole and array.min() in indices and array.max() in indices
            if not is_valid:
                raise ValueError(f"its bank's {name} do not fit")
        if len(self.cycles.places) != actions:
            raise ValueError("its bank's gaits do not fit its actions")
