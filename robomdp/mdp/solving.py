"""Optimal values and policies, and the values of a given policy, under every criterion."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from robomdp.errors import ConfigError, ModelError, unknown
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP
from robomdp.mdp.policies import action_probabilities, unwrapped, with_policy_fixed
from robomdp.mdp.solution import Evaluation, Solution
from robomdp.mdp.solvers.discounted import solve_discounted
from robomdp.mdp.solvers.horizon import follow_schedule, solve_horizon
from robomdp.mdp.solvers.problem import (
    ModelArrays,
    PrecisionError,
    SolverOptions,
    SolverResult,
    UnsolvableStateError,
)

CRITERIA = ("discounted", "finite_horizon", "total", "average")
METHODS = ("auto", "value_iteration", "policy_iteration")
MAX_ITERATIONS = 1_000_000
DEFAULT_TOLERANCE = 1e-6
# With no tolerance given, rounding may leave this share of a typical value, up to an error of 1.
DEFAULT_SHARE = 1e-8


def solve(
    mdp: FiniteMDP,
    discount: float | None = None,
    tolerance: float | None = None,
    *,
    horizon: int | None = None,
    criterion: str | None = None,
    method: str = "auto",
    initial_values: Any = None,
    final_values: Any = None,
    unknown_value: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
) -> Solution:
    """Find optimal values and a policy, with an error bound of at most `tolerance`.

    Args:
        discount: below 1 for the discounted criterion, or 1 for the total reward until
            termination. By default the model's own, or 1 with a horizon.
        tolerance: by default 1e-6, or 8 digits if the values are too large to round so finely.
        horizon: the number of decisions, for the finite-horizon criterion.
        criterion: "average" for the long-run reward a step. The others follow from the above.
        method: "auto", "value_iteration" or "policy_iteration".
        initial_values: a guess, which can speed up the discounted criterion.
        final_values: what each state is worth once the horizon is reached. By default 0.
        unknown_value: what an unknown state is worth; under the average criterion, a step.

    Raises:
        ModelError: if some state has no finite value, or if the tolerance cannot be met.
    """
    criterion, discount = _criterion(mdp, criterion, discount, horizon)
    request = _request(mdp, discount, tolerance, method, max_iterations, horizon, final_values)
    table = _valued_table(mdp, discount, unknown_value)
    if initial_values is not None:
        guess = inputs.per_state("initial_values", initial_values, mdp.state_labels)
        request = request._replace(
            initial_values=np.where(table.widths > 0, guess, table.fixed_values)
        )
    return Solution(mdp, criterion, discount, horizon, *_answer(mdp, table, criterion, request))


def evaluate(
    mdp: FiniteMDP,
    policy: Any,
    discount: float | None = None,
    tolerance: float | None = None,
    *,
    horizon: int | None = None,
    criterion: str | None = None,
    final_values: Any = None,
    unknown_value: float | None = None,
) -> Evaluation:
    """Find the values of a policy. The other arguments are those of `solve`.

    Args:
        policy: policy[s] of action indices, probabilities[s, a], {state: action},
            {state: {action: probability}}, "uniform", or what `solve` returned. With a horizon,
            also integers policy[t, s].
    """
    criterion, discount = _criterion(mdp, criterion, discount, horizon)
    request = _request(mdp, discount, tolerance, "auto", MAX_ITERATIONS, horizon, final_values)
    table = _valued_table(mdp, discount, unknown_value)
    if (schedule := _schedule(mdp, policy, horizon)) is not None:
        answer = _within_tolerance(follow_schedule(table, request, schedule), request)
    else:
        weights = action_probabilities(mdp, policy)
        fixed = replace(with_policy_fixed(mdp, weights).table(), fixed_values=table.fixed_values)
        if np.isin(weights, (0, 1)).all():
            weights = np.where(table.widths > 0, weights.argmax(axis=1), -1)
        answer = _answer(mdp, fixed, criterion, request)._replace(policy=weights)
    return Evaluation(mdp, criterion, discount, horizon, *answer)


def _criterion(
    mdp: FiniteMDP, criterion: str | None, discount: float | None, horizon: int | None
) -> tuple[str, float]:
    if not isinstance(mdp, FiniteMDP):
        raise ModelError(
            f"Expected a FiniteMDP, not a {type(mdp).__name__}. Build one with FiniteMDP(P, R) or "
            "estimate(...). A reward process has its own .evaluate()."
        )
    mdp.table()  # with no rewards, no criterion would help
    if criterion is not None and criterion not in CRITERIA:
        raise ConfigError(unknown("criterion", criterion, CRITERIA))
    if discount is None:
        undiscounted = horizon is not None or criterion not in (None, "discounted")
        if (discount := 1.0 if undiscounted else mdp.discount) is None:
            raise ConfigError(
                "No criterion was chosen. Give a discount (--discount; 1 for the total reward "
                "until termination), a horizon, or the criterion 'average'."
            )
    discount = inputs.fraction("The discount", discount)
    implied = "finite_horizon" if horizon is not None else "discounted" if discount < 1 else "total"
    if criterion not in (None, implied) and (criterion, implied) != ("average", "total"):
        raise ConfigError(
            f"The criterion '{criterion}' does not go with discount {discount} and horizon "
            f"{horizon}. Only 'discounted' needs a discount below 1, and only 'finite_horizon' "
            "needs a horizon; 'total' and 'average' take neither."
        )
    return criterion or implied, discount


def _request(
    mdp: FiniteMDP,
    discount: float,
    tolerance: float | None,
    method: str,
    max_iterations: int,
    horizon: int | None,
    final_values: Any,
) -> SolverOptions:
    is_default = tolerance is None
    tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
    if not (isinstance(tolerance, inputs.NUMBERS) and 0 < tolerance < math.inf):
        raise ConfigError(f"The tolerance must be a number above 0, not {tolerance!r}.")
    if method not in METHODS:
        raise ConfigError(unknown("method", method, METHODS))
    if horizon is not None:
        horizon = inputs.whole_number("The horizon", horizon, least=1)
    if final_values is not None:
        if horizon is None:
            raise ConfigError("final_values are paid at the horizon. Give a horizon too.")
        final_values = inputs.per_state("final_values", final_values, mdp.state_labels)
    max_iterations = inputs.whole_number("max_iterations", max_iterations, least=1)
    return SolverOptions(
        discount, float(tolerance), is_default, method, max_iterations, horizon, final_values
    )


def _valued_table(mdp: FiniteMDP, discount: float, unknown_value: float | None) -> ModelArrays:
    table = mdp.table()
    if unknown_value is not None and not (
        isinstance(unknown_value, inputs.NUMBERS) and abs(unknown_value) <= inputs.LARGEST_REWARD
    ):
        raise ConfigError(f"The unknown value must be a finite number, not {unknown_value!r}.")
    if not (table.can_end and mdp.unknown.any()):
        return table
    if unknown_value is None:
        if discount == 1:
            raise ModelError(
                f"The future of {mdp.unknown.sum()} of the states is unknown, for example of "
                f"{mdp.states[int(mdp.unknown.argmax())]!r}. Without a discount, say what such a "
                "state is worth with unknown_value= (--unknown-value on the command line)."
            )
        unknown_value = mdp.lowest_reward / (1 - discount)
    return replace(table, fixed_values=np.where(mdp.unknown, float(unknown_value), 0.0))


def _schedule(mdp: FiniteMDP, policy: Any, horizon: int | None) -> np.ndarray | None:
    """The checked policy[t, s], if that is the form of the policy."""
    if horizon is None or not isinstance(given := unwrapped(mdp, policy), np.ndarray | list):
        return None
    shape = inputs.numbers("The policy", given).shape
    if shape != (horizon, mdp.n_states) or (schedule := np.array(given)).dtype.kind not in "iu":
        return None
    could_be_probabilities = shape == mdp.available.shape and (schedule.sum(axis=1) == 1).all()
    if could_be_probabilities and given is policy:
        raise ModelError(
            "These integers could be policy[t, s] or probabilities[s, a]. Give probabilities as "
            "floats, or give the solution that the actions came from."
        )
    for rule in schedule:
        action_probabilities(mdp, rule)
    return np.where(mdp.acting, schedule.astype(np.int64), -1)


def _answer(
    mdp: FiniteMDP, table: ModelArrays, criterion: str, request: SolverOptions
) -> SolverResult:
    if criterion == "discounted":
        return _within_tolerance(solve_discounted(table, request), request)
    if criterion == "finite_horizon":
        return _within_tolerance(solve_horizon(table, request), request)
    # The rest load SciPy's graph and factorization libraries, which the others do without.
    from robomdp.mdp.solvers.average import solve_average
    from robomdp.mdp.solvers.rare_escapes import chain_gains, chain_totals
    from robomdp.mdp.solvers.total import solve_total

    try:
        answer = (solve_total if criterion == "total" else solve_average)(table, request)
        return _within_tolerance(answer, request)
    except UnsolvableStateError as error:
        raise ModelError(error.template.format(state=repr(mdp.states[error.state]))) from None
    except PrecisionError:
        if table.available.sum(axis=1).max() > 1:
            raise
    answer = (chain_totals if criterion == "total" else chain_gains)(table)
    return _within_tolerance(answer, request)


def _within_tolerance(answer: SolverResult, request: SolverOptions) -> SolverResult:
    if answer.error_bound <= request.tolerance:
        return answer
    reached = f"{answer.error_bound:.3g}, above the tolerance of {request.tolerance:g}"
    if answer.iterations >= request.max_iterations and request.horizon is None:
        raise ModelError(
            f"After {request.max_iterations} iterations the error bound is still {reached}. "
            "Raise max_iterations or the tolerance, or use the method 'auto'."
        )
    if not math.isfinite(answer.error_bound):
        raise PrecisionError(
            "Some policies take so long to end that rounding leaves no bound on the error. "
            "Use a discount below 1."
        )
    sizes = np.abs(np.atleast_2d(answer.values)[0] if answer.gains is None else answer.gains)
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    if request.is_default_tolerance and answer.error_bound <= min(DEFAULT_SHARE * typical, 1):
        return answer
    raise PrecisionError(
        f"Rounding leaves an error bound of {reached}, with values as large as "
        f"{np.abs(answer.values).max():.3g}. Raise the tolerance, or scale the rewards down."
    )
