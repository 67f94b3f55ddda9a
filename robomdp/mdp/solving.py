"""Optimal values and policies, and the values of a given policy, under every criterion."""

import math
from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from robomdp.errors import ConfigError, ModelError, unknown
from robomdp.mdp import inputs
from robomdp.mdp.finite import FiniteMDP, evidence_of, solver_arrays
from robomdp.mdp.inputs import PerState
from robomdp.mdp.policies import PolicyLike, action_probabilities, unwrap_policy, with_policy_fixed
from robomdp.mdp.solution import Criterion, Evaluation, SafeSolution, Solution
from robomdp.mdp.solvers.discounted import solve_discounted
from robomdp.mdp.solvers.horizon import evaluate_schedule, solve_horizon
from robomdp.mdp.solvers.problem import (
    ModelArrays,
    PrecisionError,
    SolverOptions,
    SolverResult,
    UnsolvableStateError,
)

Method = Literal["auto", "value_iteration", "policy_iteration"]
CRITERIA = get_args(Criterion)
METHODS = get_args(Method)
MAX_ITERATIONS = 1_000_000
DEFAULT_TOLERANCE = 1e-6
# With no tolerance given, rounding may leave this share of the median value, up to an error of 1.
DEFAULT_RELATIVE_TOLERANCE = 1e-8
_SAFE_ROUNDS = 2  # penalties depend on the values: first the logger's, then the improved ones


def solve(
    mdp: FiniteMDP,
    discount: float | None = None,
    tolerance: float | None = None,
    *,
    horizon: int | None = None,
    criterion: Criterion | None = None,
    method: Method = "auto",
    initial_values: PerState | None = None,
    final_values: PerState | None = None,
    unknown_value: float | None = None,
    max_iterations: int = MAX_ITERATIONS,
    safe: bool = False,
) -> Solution:
    """Find the optimal values and a best policy, with a guaranteed bound on the error.

    Args:
        mdp: A hand-written or estimated model with rewards.
        discount: Below 1 for the discounted criterion, or 1 for the total reward until
            termination. By default the model's own, or 1 with a horizon.
        tolerance: The largest error bound to accept, in units of reward. By default 1e-6, or
            8 digits if the values are too large for that.
        horizon: The number of decisions, for the finite-horizon criterion.
        criterion: "average" for the long-run reward per step. The others follow from `discount`
            and `horizon`.
        method: "auto", "value_iteration" or "policy_iteration".
        initial_values: A guess for each state, which can speed up the discounted criterion.
        final_values: The value of each state once the horizon is reached. By default 0.
        unknown_value: The value of a state whose future is unknown. Under the average criterion
            it is a reward per step.
        max_iterations: The most sweeps and policy improvements to make.
        safe: For an estimated model and a discount below 1: depart from the logger's usual action
            only where the data supports it. The result is then a `SafeSolution`, which has a 95%
            lower bound on the policy's value.

    Returns:
        The values, the action values, the policy and the error bound.

    Raises:
        ModelError: If some state has no finite value, or if the tolerance cannot be met.

    Example:
        >>> best = robomdp.solve(robomdp.mdp.examples.student(), discount=1)
        >>> best.action("Class 3"), round(best.value("Class 1"), 6)
        ('Study', 6.0)
    """
    criterion, discount = _choose_criterion(mdp, criterion, discount, horizon)
    options = _options(mdp, discount, tolerance, method, max_iterations, horizon, final_values)
    model = _with_unknown_values(mdp, discount, unknown_value)
    if initial_values is not None:
        guess = inputs.per_state("initial_values", initial_values, mdp.state_labels)
        guess = np.where(model.has_action, guess, model.fixed_values)
        options = options._replace(initial_values=guess)
    if safe:
        return _solve_safely(mdp, model, criterion, options)
    result = _run_solver(mdp, model, criterion, options)
    return Solution(mdp, criterion, discount, horizon, *result)


def evaluate(
    mdp: FiniteMDP,
    policy: PolicyLike,
    discount: float | None = None,
    tolerance: float | None = None,
    *,
    horizon: int | None = None,
    criterion: Criterion | None = None,
    final_values: PerState | None = None,
    unknown_value: float | None = None,
) -> Evaluation:
    """Find the values of a given policy, with a guaranteed bound on the error.

    Args:
        mdp: A hand-written or estimated model with rewards.
        policy: policy[s] of action indices, probabilities[s, a], {state: action},
            {state: {action: probability}}, "uniform", a `Policy`, or what `solve` returned. With
            a horizon, also integers policy[t, s].
        discount: As for `solve`.
        tolerance: As for `solve`.
        horizon: As for `solve`.
        criterion: As for `solve`.
        final_values: As for `solve`.
        unknown_value: As for `solve`.

    Returns:
        The values, the action values and the error bound.

    Example:
        >>> found = robomdp.evaluate(robomdp.mdp.examples.student(), "uniform", discount=1)
        >>> round(found.value("Class 3"), 2)
        7.38
    """
    criterion, discount = _choose_criterion(mdp, criterion, discount, horizon)
    options = _options(mdp, discount, tolerance, "auto", MAX_ITERATIONS, horizon, final_values)
    model = _with_unknown_values(mdp, discount, unknown_value)
    schedule = _as_schedule(mdp, policy, horizon)
    if schedule is not None:
        result = _within_tolerance(evaluate_schedule(model, options, schedule), options)
        return Evaluation(mdp, criterion, discount, horizon, *result)

    probabilities = action_probabilities(mdp, policy)
    chain = replace(
        solver_arrays(with_policy_fixed(mdp, probabilities)), fixed_values=model.fixed_values
    )
    result = _run_solver(mdp, chain, criterion, options)
    is_deterministic = np.isin(probabilities, (0, 1)).all()
    if is_deterministic:
        actions = np.where(model.has_action, probabilities.argmax(axis=1), -1)
        result = result._replace(policy=actions)
    else:
        result = result._replace(policy=probabilities)
    return Evaluation(mdp, criterion, discount, horizon, *result)


def _solve_safely(
    mdp: FiniteMDP, model: ModelArrays, criterion: Criterion, options: SolverOptions
) -> SafeSolution:
    from robomdp.mdp.safe.bound import lower_bound  # loads SciPy's factorizations
    from robomdp.mdp.safe.penalties import departure_penalties

    evidence = evidence_of(mdp)
    if evidence is None or mdp.start is None:
        raise ConfigError(
            "A hand-written model has no logger and no counts. Leave out safe (--safe)."
        )
    if criterion != "discounted":
        raise ConfigError(
            f"A safe policy is for the discounted criterion, not '{criterion}'. Give a discount "
            "below 1, such as 0.99, and no horizon."
        )

    def solved(arrays: ModelArrays, guess: np.ndarray | None) -> SolverResult:
        return _run_solver(mdp, arrays, criterion, options._replace(initial_values=guess))

    def followed(probabilities: np.ndarray) -> SolverResult:
        chain = solver_arrays(with_policy_fixed(mdp, probabilities))
        return solved(replace(chain, fixed_values=model.fixed_values), None)

    # Where only pseudo-counts offer actions, all of those stay.
    tried = np.where(evidence.is_known, evidence.support.clip(1), evidence.support) * mdp.available
    tried = np.where(tried.any(axis=1, keepdims=True), tried, mdp.available)
    logger = followed(tried / tried.sum(axis=1, keepdims=True).clip(1))
    best = logger
    for _ in range(_SAFE_ROUNDS):
        penalties = departure_penalties(evidence, best.values, options.discount)
        cautious = replace(model, rewards=model.rewards - penalties, available=tried > 0)
        best = solved(cautious, best.values)
    result = followed(action_probabilities(mdp, best.policy))._replace(policy=best.policy)
    forecast = float(mdp.start @ result.values)
    return SafeSolution(
        mdp,
        criterion,
        options.discount,
        None,
        *result,
        lower_bound=lower_bound(evidence, mdp.start, best.policy, options.discount, forecast),
        logger_value=float(mdp.start @ logger.values),
    )


def _choose_criterion(
    mdp: FiniteMDP, criterion: Criterion | None, discount: float | None, horizon: int | None
) -> tuple[Criterion, float]:
    """Returns the criterion and the discount, with the defaults filled in."""
    if not isinstance(mdp, FiniteMDP):
        raise ModelError(
            f"Expected a FiniteMDP, not a {type(mdp).__name__}. Build one with FiniteMDP(P, R) or "
            "estimate(...). A reward process has its own .evaluate()."
        )
    solver_arrays(mdp)  # reports missing rewards first, since no criterion would help then
    if criterion is not None and criterion not in CRITERIA:
        raise ConfigError(unknown("criterion", criterion, CRITERIA))
    if discount is None:
        is_undiscounted = horizon is not None or criterion not in (None, "discounted")
        discount = 1.0 if is_undiscounted else mdp.discount
    if discount is None:
        raise ConfigError(
            "No criterion was chosen. Give a discount (--discount; 1 for the total reward "
            "until termination), a horizon, or the criterion 'average'."
        )
    discount = inputs.fraction("The discount", discount)
    implied: Criterion
    if horizon is not None:
        implied = "finite_horizon"
    elif discount < 1:
        implied = "discounted"
    else:
        implied = "average" if criterion == "average" else "total"
    if criterion not in (None, implied):
        raise ConfigError(
            f"The criterion '{criterion}' does not go with discount {discount} and horizon "
            f"{horizon}. Only 'discounted' needs a discount below 1, and only 'finite_horizon' "
            "needs a horizon; 'total' and 'average' take neither."
        )
    return implied, discount


def _options(
    mdp: FiniteMDP,
    discount: float,
    tolerance: float | None,
    method: str,
    max_iterations: int,
    horizon: int | None,
    final_values: PerState | None,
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


def _with_unknown_values(
    mdp: FiniteMDP, discount: float, unknown_value: float | None
) -> ModelArrays:
    """The model's arrays, with a fixed value for each unknown state."""
    model = solver_arrays(mdp)
    if unknown_value is not None and not (
        isinstance(unknown_value, inputs.NUMBERS) and abs(unknown_value) <= inputs.LARGEST_REWARD
    ):
        raise ConfigError(f"The unknown value must be a finite number, not {unknown_value!r}.")
    if not (model.can_end and mdp.unknown.any()):
        return model
    if unknown_value is None:
        if discount == 1:
            raise ModelError(
                f"The future of {mdp.unknown.sum()} of the states is unknown, for example of "
                f"{mdp.states[int(mdp.unknown.argmax())]!r}. Without a discount, say what such a "
                "state is worth with unknown_value= (--unknown-value on the command line)."
            )
        unknown_value = mdp.lowest_reward / (1 - discount)
    return replace(model, fixed_values=np.where(mdp.unknown, float(unknown_value), 0.0))


def _as_schedule(mdp: FiniteMDP, policy: PolicyLike, horizon: int | None) -> np.ndarray | None:
    """The checked array policy[t, s], or None if the policy has another form."""
    if horizon is None:
        return None
    given = unwrap_policy(mdp, policy)
    if not isinstance(given, np.ndarray | list):
        return None
    shape = inputs.numbers("The policy", given).shape
    schedule = np.array(given)
    if shape != (horizon, mdp.n_states) or schedule.dtype.kind not in "iu":
        return None
    could_be_probabilities = shape == mdp.available.shape and (schedule.sum(axis=1) == 1).all()
    if could_be_probabilities and given is policy:
        raise ModelError(
            "These integers could be policy[t, s] or probabilities[s, a]. Give probabilities as "
            "floats, or give the solution that the actions came from."
        )
    for actions in schedule:
        action_probabilities(mdp, actions)  # rejects actions that are not offered
    return np.where(mdp.acting, schedule.astype(np.int64), -1)


def _run_solver(
    mdp: FiniteMDP, model: ModelArrays, criterion: Criterion, options: SolverOptions
) -> SolverResult:
    if criterion == "discounted":
        return _within_tolerance(solve_discounted(model, options), options)
    if criterion == "finite_horizon":
        return _within_tolerance(solve_horizon(model, options), options)
    # Only these two criteria need SciPy's graph and factorization modules, which load slowly.
    from robomdp.mdp.solvers.average import solve_average
    from robomdp.mdp.solvers.rare_escapes import chain_gains, chain_totals
    from robomdp.mdp.solvers.total import solve_total

    solver = solve_total if criterion == "total" else solve_average
    try:
        return _within_tolerance(solver(model, options), options)
    except UnsolvableStateError as error:
        raise ModelError(error.template.format(state=repr(mdp.states[error.state]))) from None
    except PrecisionError:
        has_choice = model.available.sum(axis=1).max() > 1
        if has_choice:
            raise
    by_elimination = chain_totals if criterion == "total" else chain_gains
    return _within_tolerance(by_elimination(model), options)


def _within_tolerance(result: SolverResult, options: SolverOptions) -> SolverResult:
    """Return the result if its error bound is acceptable, or raise an error that says why not."""
    if result.error_bound <= options.tolerance:
        return result
    reached = f"{result.error_bound:.3g}, above the tolerance of {options.tolerance:g}"
    if result.iterations >= options.max_iterations and options.horizon is None:
        raise ModelError(
            f"After {options.max_iterations} iterations the error bound is still {reached}. "
            "Raise max_iterations or the tolerance, or use the method 'auto'."
        )
    if not math.isfinite(result.error_bound):
        raise PrecisionError(
            "Some policies take so long to end that rounding leaves no bound on the error. "
            "Use a discount below 1."
        )
    first_values = np.atleast_2d(result.values)[0]  # with a horizon, those of step 0
    sizes = np.abs(first_values if result.gains is None else result.gains)
    median = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
    relaxed_tolerance = min(DEFAULT_RELATIVE_TOLERANCE * median, 1)
    if options.is_default_tolerance and result.error_bound <= relaxed_tolerance:
        return result
    raise PrecisionError(
        f"Rounding leaves an error bound of {reached}, with values as large as "
        f"{np.abs(result.values).max():.3g}. Raise the tolerance, or scale the rewards down."
    )
