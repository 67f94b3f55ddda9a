"""Putting the simulated conditions together into a bank. See docs/methods/faults.md."""

import itertools
from collections.abc import Sequence

import numpy as np

from robomdp.config.simulation import FAULT_KINDS
from robomdp.estimation.bank.conditions import (
    LEARNED,
    NO_LEG,
    SOUND,
    UNKNOWN,
    failed_legs,
    fault_condition,
)
from robomdp.estimation.bank.tables import NONE, TRIPOD_GAIT, BankTables
from robomdp.learning.faults.estimates import (
    steady_velocities,
    transition_counts,
    transition_probabilities,
)
from robomdp.learning.faults.experience import SimulatedCondition
from robomdp.learning.faults.layout import BankLayout

# The legs' observations are not independent, so the product of their likelihoods is too sure.
_EVIDENCE_WEIGHT = 0.7
# The probability in one step of a change to each hidden state of a kind.
_NEW_GROUND = 1e-3
_NEW_SLIPPERY = 1e-10
# Bumps can pass for a short or a weak leg, so those need more evidence.
_NEW_FAULT = {"limp": 1e-6, "locked": 3e-6, "weak": 1e-7, "short": 1e-8}
_NEW_KIND = 1e-6  # in the same leg, as when hardware releases it
_NEW_UNKNOWN = 1e-16
_SECOND_FAULT = 1e-9
_START_STEPS = 30  # an episode starts with the belief that this many unseen steps would leave


def bank_tables(layout: BankLayout, simulated: Sequence[SimulatedCondition]) -> BankTables:
    """The first of `simulated` is the sound robot on flat ground.

    The hidden states are the simulated ones, and then the unknown ones: any two failed legs, and
    a robot whose legs all behave as in any condition.
    """
    legs = np.arange(len(layout.legs))
    known = np.array([one.condition for one in simulated])
    counts = np.array([transition_counts(layout, one.varied) for one in simulated])
    # Each condition has the same weight in these, however long it was walked.
    shares = counts / np.maximum(counts.sum(axis=(-2, -1), keepdims=True), 1)
    is_failed = failed_legs(known) == legs[:, None]  # [leg, hidden state]
    _pool_kinds(layout, counts, is_failed)
    uniform = np.array(1 / counts.shape[-1])
    any_leg = transition_probabilities(30 * shares.sum(axis=0), uniform)
    failed_counts = 30 * np.einsum("hcflab,lh->cflab", shares, is_failed)
    models = [transition_probabilities(one, any_leg) for one in counts]
    models += [any_leg, transition_probabilities(failed_counts, any_leg)]

    pairs = [(), *itertools.combinations(legs, 2)]
    in_pair = np.array([np.isin(legs, pair) for pair in pairs]).T
    own_models = np.tile(np.arange(len(known)), (len(legs), 1))
    conditions = np.r_[known, np.full(len(pairs), UNKNOWN)]
    has_failed = np.hstack([is_failed, in_pair])
    changes = _changes(conditions, has_failed)
    gaits = np.array([layout.gait_sparing(leg) for leg in failed_legs(_all_conditions(layout))])
    gaits[[UNKNOWN, LEARNED]] = NONE
    return BankTables(
        conditions=conditions,
        start=np.linalg.matrix_power(changes, _START_STEPS)[0],
        changes=changes,
        feature_entries=layout.feature_entries,
        report_entries=layout.report_entries,
        edges=layout.edges,
        contexts=layout.contexts,
        log_likelihoods=(_EVIDENCE_WEIGHT * np.log(np.stack(models, axis=-1))).astype(np.float16),
        leg_models=np.hstack([own_models, len(known) + in_pair]),
        has_failed=has_failed,
        cycle_actions=layout.cycles.actions,
        stride_gaits=layout.cycles.gaits,
        velocities=_velocities(layout, simulated),
        gaits=gaits,
    )


def _pool_kinds(layout: BankLayout, counts: np.ndarray, is_failed: np.ndarray) -> None:
    """Once a leg is spared, only its own angles tell its kinds of fault apart.

    All else gets the same counts for each kind, or noise in them would decide in the long run.
    """
    cycles = layout.cycles
    for gait, leg in list(enumerate(layout.spared_legs))[TRIPOD_GAIT + 1 :]:
        actions = cycles.actions[cycles.gaits == gait]
        contexts = np.unique(layout.contexts[actions[actions != NONE]])
        own = np.ix_(np.flatnonzero(is_failed[leg]), contexts)
        is_telling = np.outer(
            np.array(layout.features) != "contact_share", np.arange(len(is_failed)) == leg
        )
        counts[own] = np.where(is_telling[..., None, None], counts[own], counts[own].sum(axis=0))


def _all_conditions(layout: BankLayout) -> np.ndarray:
    return np.arange(fault_condition(len(layout.legs), 0))


def _changes(conditions: np.ndarray, has_failed: np.ndarray) -> np.ndarray:
    """A floor may change at any time, and a leg may fail. No leg heals."""
    legs = failed_legs(conditions)
    is_unknown = conditions == UNKNOWN
    is_fault = legs != NO_LEG
    is_sound = ~is_fault & ~is_unknown
    keeps_failures = (has_failed[:, :, None] <= has_failed[:, None]).all(axis=0)
    rates = [
        _NEW_GROUND,
        _NEW_SLIPPERY,
        0,
        0,
        *[_NEW_FAULT[kind] for kind in FAULT_KINDS] * len(has_failed),
    ]
    changes = np.outer(is_sound, np.take(rates, conditions))
    changes += _NEW_KIND * np.outer(is_fault, is_fault) * keeps_failures
    changes += _NEW_UNKNOWN * is_unknown
    changes += _SECOND_FAULT * np.outer(is_fault, is_unknown) * keeps_failures
    np.fill_diagonal(changes, 0)
    return changes + np.diag(1 - changes.sum(axis=1))


def _velocities(layout: BankLayout, simulated: Sequence[SimulatedCondition]) -> np.ndarray:
    """An unknown robot is taken to move as a sound one."""
    by_condition: dict[int, np.ndarray] = {}
    for one in simulated:
        if one.condition not in by_condition:
            velocities = steady_velocities(layout, one.varied, layout.ideal_velocities)
            if one.nominal:
                velocities = steady_velocities(layout, one.nominal, velocities)
            by_condition[one.condition] = velocities
    rows = [by_condition.get(each, by_condition[SOUND]) for each in _all_conditions(layout)]
    return np.array(rows, np.float32)
