"""The finite-horizon criterion: backward induction, in which only rounding makes errors."""

import numpy as np

from robomdp.errors import ConfigError
from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.problem import ModelArrays, SolverOptions, SolverResult

MOST_VALUES = 500_000_000


def solve_horizon(model: ModelArrays, options: SolverOptions) -> SolverResult:
    values = _allocate_values(model, options)
    horizon = len(values) - 1
    has_action = model.has_action
    policy = np.empty((horizon, model.n_states), np.int64)
    bellman = BellmanOperator(model, options.discount)
    bound = 0.0
    for t in reversed(range(horizon)):
        sweep = bellman.sweep(values[t + 1])
        values[t] = np.where(has_action, sweep.values, model.fixed_values)
        policy[t] = bellman.policy
        bound = options.discount * bound + 2 * sweep.noise
    return SolverResult(values, policy, bound, horizon)


def evaluate_schedule(
    model: ModelArrays, options: SolverOptions, schedule: np.ndarray
) -> SolverResult:
    """The values of taking the action schedule[t, s] in state s at step t."""
    values = _allocate_values(model, options)
    has_action = model.has_action
    states = np.arange(model.n_states)
    bound = 0.0
    for t in reversed(range(len(schedule))):
        q = model.action_values(values[t + 1], options.discount)
        values[t] = np.where(has_action, q[states, schedule[t]], model.fixed_values)
        largest_value = float(np.abs(values[t : t + 2]).max())  # before and after the backup
        bound = options.discount * bound + model.rounding * largest_value
    return SolverResult(values, schedule, bound, len(schedule))


def _allocate_values(model: ModelArrays, options: SolverOptions) -> np.ndarray:
    """The array values[t, s], with the final values in its last row."""
    assert options.horizon is not None
    if (options.horizon + 1) * model.n_states > MOST_VALUES:
        raise ConfigError(
            f"A horizon of {options.horizon} over {model.n_states} states needs more than "
            f"{MOST_VALUES} values. Shorten it, or leave it out and use a discount."
        )
    values = np.zeros((options.horizon + 1, model.n_states))
    if options.final_values is not None:
        values[-1] = options.final_values * model.has_action
    return values
