"""`check --policy`: the value of the user's own policy, and the tests that it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robomdp.analysis.check.confounding.detection import ConfoundingTest, confounding_test
from robomdp.analysis.check.confounding.probabilities import logged_probabilities
from robomdp.analysis.check.held_out import (
    Fold,
    held_out_score,
    solve_policy,
    solver_tolerance,
)
from robomdp.analysis.check.markov import MarkovTest
from robomdp.analysis.check.model_error import estimate_model_error
from robomdp.analysis.check.off_policy.policy_value import (
    COUNTS,
    SIMULATION,
    PolicyValue,
    corrected_value,
)
from robomdp.analysis.check.off_policy.raw_steps import RawSteps
from robomdp.analysis.check.off_policy.simulation import LogSimulator
from robomdp.analysis.check.off_policy.tabular import tabular_value
from robomdp.analysis.check.off_policy.target import TargetPolicy
from robomdp.analysis.check.omitted import PROBABILITY_COLUMNS, OmittedVariable
from robomdp.analysis.check.value import (
    NO_SPLIT,
    TOLERANCE,
    ValueEstimate,
    cross_validated_value,
    value_from_score,
    value_scale,
)
from robomdp.analysis.steps import Steps
from robomdp.estimation.model import EstimatedModel
from robomdp.mdp import Evaluation, evaluate

_MIN_AGREEMENT = 0.9  # with the log's own best policy, for a policy to count as fitted to the log


@dataclass(frozen=True)
class PolicyInCells:
    """The deterministic policy over the model's cells that is most like the given one."""

    evaluation: Evaluation
    value: ValueEstimate  # from the counts, with nothing held out
    is_the_same: bool  # whether it acts as the given policy does, in all the steps that it reaches


def nearest_policy_in_cells(raw: RawSteps, policy: TargetPolicy, discount: float) -> PolicyInCells:
    """The tests that work on cells judge a policy by this one."""
    model = raw.model
    steps = raw.steps
    chosen = policy.logged_probabilities(raw).tocoo()
    pairs = steps.rows.state[chosen.row].astype(np.int64) * model.n_actions + chosen.col
    votes = np.bincount(pairs, chosen.data, model.visits.size).reshape(model.visits.shape)
    tie_break = 1e-3 * model.visits / model.visits.max()
    actions = np.where(model.available, votes + tie_break, -1).argmax(axis=1)
    evaluation = evaluate(model, actions, discount, solver_tolerance(model, discount))

    everything = Fold(model, steps, np.ones(len(steps), bool))
    score = held_out_score(model, evaluation, steps, evaluation.policy, everything)
    error = estimate_model_error(
        evaluation, steps, TOLERANCE / 2 * value_scale(model, evaluation, steps)
    )
    visits = np.bincount(steps.rows.state, minlength=model.n_states)
    differs = votes[np.arange(model.n_states), actions] < visits - 1e-6
    return PolicyInCells(
        evaluation,
        value_from_score(model, evaluation, steps, score, error, NO_SPLIT),
        is_the_same=not (evaluation.occupancy[differs] > 1e-9).any(),
    )


def value_from_counts(
    raw: RawSteps, policy: TargetPolicy, discount: float, markov: MarkovTest
) -> PolicyValue:
    probabilities = policy.logged_probabilities(raw)
    direct = tabular_value(raw, probabilities, logged_probabilities(raw.steps), discount)
    return corrected_value(direct, COUNTS, raw, policy, discount, markov.verdict == "fail")


def value_from_simulation(
    simulator: LogSimulator, policy: TargetPolicy, markov: MarkovTest
) -> PolicyValue:
    direct = simulator.value(policy)
    is_doubted = markov.verdict == "fail"
    return corrected_value(
        direct, SIMULATION, simulator.raw, policy, simulator.discount, is_doubted
    )


def allowing_for_fit(
    value: PolicyValue,
    in_cells: PolicyInCells,
    steps: Steps,
    in_second_half: np.ndarray,
    split: str,
) -> PolicyValue:
    """If the policy is the log's own best one, lower the interval to the cross-validated one's.

    It was then most likely solved from this log, which overestimates it.
    """
    model = in_cells.evaluation.mdp
    assert isinstance(model, EstimatedModel)
    occupancy = in_cells.evaluation.occupancy.sum(axis=1) * (model.available.sum(axis=1) > 1)
    if not occupancy.any() or len(np.unique(in_second_half[steps.rows.is_counted])) < 2:
        return value
    best = solve_policy(model, value.discount, min_count=1)
    if occupancy @ (best.policy == in_cells.evaluation.policy) < _MIN_AGREEMENT * occupancy.sum():
        return value
    folds = Fold(model, steps, ~in_second_half), Fold(model, steps, in_second_half)
    own = cross_validated_value(model, best, steps, folds, split, min_count=1)
    low = value.predicted - (own.predicted - own.low)
    if low >= value.low:
        return value
    held_out = min(value.predicted - (own.predicted - own.held_out), value.predicted)
    return replace(value, held_out=held_out, low=low, sampling_error=(value.high - low) / 2)


def confounding_outside_the_state(
    omitted: Sequence[OmittedVariable],
    steps: Steps,
    evaluation: Evaluation,
    value: ValueEstimate,
    random: np.random.Generator,
) -> ConfoundingTest:
    """For a simulation, which sees all of the unbinned state. Only other columns can confound it.

    The logged probabilities vary within a cell, so they are left to `unbinned_markov_test`.
    """
    others = [variable for variable in omitted if not variable.is_state_entry]
    if not others:
        return ConfoundingTest("pass", "The log has no variable that the unbinned state omits.")
    columns = {
        name: values
        for name, values in steps.rows.columns.items()
        if name not in PROBABILITY_COLUMNS
    }
    steps = replace(steps, rows=replace(steps.rows, columns=columns))
    return confounding_test(others, steps, evaluation, value, random)
