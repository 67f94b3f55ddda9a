"""The finite-horizon criterion: backward induction, in which only rounding makes errors."""

import numpy as np

from robomdp.errors import ConfigError
from robomdp.mdp.solvers.bellman import BellmanOperator
from robomdp.mdp.solvers.problem import ModelArrays, SolverOptions, SolverResult

MOST_VALUES = 500_000_000


def solve_horizon(table: ModelArrays, request: SolverOptions) -> SolverResult:
    values, idle = _last_values(table, request), table.widths == 0
    policy = np.empty((len(values) - 1, len(idle)), np.int64)
    sweeper, bound = BellmanOperator(table, request.discount), 0.0
    for t in reversed(range(len(policy))):
        sweep = sweeper.sweep(values[t + 1])
        values[t], policy[t] = np.where(idle, table.fixed_values, sweep.values), sweeper.policy
        bound = request.discount * bound + 2 * sweep.noise
    return SolverResult(values, policy, bound, len(policy))


def follow_schedule(
    table: ModelArrays, request: SolverOptions, schedule: np.ndarray
) -> SolverResult:
    """The values of taking the action schedule[t, s]."""
    values, idle, bound = _last_values(table, request), table.widths == 0, 0.0
    for t in reversed(range(len(schedule))):
        q = table.action_values(values[t + 1], request.discount)
        values[t] = np.where(idle, table.fixed_values, q[np.arange(len(q)), schedule[t]])
        bound = request.discount * bound + table.rounding * float(np.abs(values[t : t + 2]).max())
    return SolverResult(values, schedule, bound, len(schedule))


def _last_values(table: ModelArrays, request: SolverOptions) -> np.ndarray:
    """Room for values[t, s], with the last row filled in."""
    assert request.horizon is not None
    shape = (request.horizon + 1, len(table.available))
    if shape[0] * shape[1] > MOST_VALUES:
        raise ConfigError(
            f"A horizon of {request.horizon} over {shape[1]} states needs more than {MOST_VALUES} "
            "values. Shorten it, or leave it out and use a discount."
        )
    values = np.zeros(shape)
    if request.final_values is not None:
        values[-1] = request.final_values * (table.widths > 0)
    return values
