"""Fitting each remedy to one half of the log, and scoring it on the other."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robomdp.analysis.check.held_out import Fold, solve_policy
from robomdp.analysis.check.off_policy.direct import value_limits
from robomdp.analysis.check.off_policy.policy_value import PolicyValue
from robomdp.analysis.check.off_policy.simulation import LogSimulator
from robomdp.analysis.check.off_policy.target import ActingPolicy
from robomdp.analysis.check.remedies.candidates import RemedyCandidate
from robomdp.analysis.check.remedies.commands import remedy_command
from robomdp.analysis.check.verdict import WORST_FIRST, OverallVerdict
from robomdp.analysis.steps import Steps, sample_steps
from robomdp.display import Displayable
from robomdp.errors import RobomdpError
from robomdp.estimation.estimate import estimate
from robomdp.estimation.indexed import indexed_transitions
from robomdp.estimation.policy import Policy
from robomdp.estimation.policy_values import commands_of
from robomdp.mdp import solve

_EPISODES = 32  # that are simulated for each remedy, from the same start states
_MIN_GAIN = 0.02  # of the present return, for a remedy to count as better
_MIN_STANDARD_ERRORS = 2.5  # of that gain. It allows for picking the best of several


@dataclass(frozen=True, repr=False)
class TriedRemedy(Displayable):
    """A change to the options of `estimate` or `solve`, and how it did on held-out data.

    Attributes:
        advice: The change, in words.
        command: The commands that apply it, or the Python if the source is not a file.
        helps: Whether it did better than the options that were given.
        held_out_return: What its policy from one half of the log earns in a simulation of the other
            half, counting the least possible once it leaves the data. None if the unbinned state
            cannot be simulated, and the remedy was checked as a model instead.
        verdict: The result of that check, or None.
        options: All its options of `estimate`.
        min_count: Its option of `solve`.

    Example:
        >>> log = {"x": [0.1, 0.2, 0.8, 0.9] * 50}
        >>> best = robomdp.check(log, bins={"x": [0.5]}).remedies[0]
        >>> best.helps, best.verdict
        (True, 'pass')
    """

    advice: str
    command: str
    helps: bool
    held_out_return: float | None
    verdict: OverallVerdict | None
    options: dict[str, Any] = field(compare=False)
    min_count: int = 1

    @property
    def result(self) -> str:
        """How it did, in a word or two."""
        return self.verdict or f"earns {self.held_out_return:.4g}"

    def overview(self) -> dict[str, object]:
        return {"Advice": self.advice, "Result": self.result, "Command": self.command}


def rank_by_simulation(
    source: Any,
    present: RemedyCandidate,
    candidates: Iterable[RemedyCandidate],
    simulator: LogSimulator,
    simulated: PolicyValue,
    seed: int,
) -> tuple[TriedRemedy, ...]:
    """The best comes first. Options that the data does not allow are passed over.

    `simulated` is the present policy's value. A gain within its margin may be the log's own noise.
    """
    margin = min(simulated.predicted - simulated.low, simulated.high - simulated.predicted)
    min_gain = max(margin, _MIN_GAIN * simulated.scale)
    present_returns = _held_out_returns(source, present, simulator, seed)
    # Half of the log may happen to give a far better policy than the one that the user has.
    luck = max(present_returns.mean() - simulated.high, 0)
    tried = []
    for candidate in candidates:
        with suppress(RobomdpError):
            returns = _held_out_returns(source, candidate, simulator, seed)
            earned = float(returns.mean())
            gains = returns - present_returns
            noise = _MIN_STANDARD_ERRORS * gains.std(ddof=1) / np.sqrt(len(gains))
            helps = bool(gains.mean() > 0 and gains.mean() + luck > max(noise, min_gain))
            remedy = _described(source, candidate, simulator.discount, helps, earned, None)
            tried.append(remedy)
    return tuple(sorted(tried, key=lambda item: (not item.helps, -(item.held_out_return or 0))))


def rank_by_checking(
    source: Any,
    present_verdict: OverallVerdict,
    candidates: Iterable[RemedyCandidate],
    check_candidate: Callable[[RemedyCandidate], tuple[OverallVerdict, float]],
    discount: float | None,
) -> tuple[TriedRemedy, ...]:
    """`check_candidate` gives a verdict, and a score that ranks candidates with the same one."""
    tried = []
    for candidate in candidates:
        with suppress(RobomdpError):
            verdict, score = check_candidate(candidate)
            rank = WORST_FIRST.index(verdict)
            helps = rank > WORST_FIRST.index(present_verdict) and verdict != "inconclusive"
            remedy = _described(source, candidate, discount, helps, None, verdict)
            tried.append(((-rank, -score), remedy))
    return tuple(remedy for _, remedy in sorted(tried, key=lambda item: item[0]))


def _described(
    source: Any,
    candidate: RemedyCandidate,
    discount: float | None,
    helps: bool,
    earned: float | None,
    verdict: OverallVerdict | None,
) -> TriedRemedy:
    command = remedy_command(source, candidate, discount)
    options = dict(candidate.options)
    return TriedRemedy(
        candidate.advice, command, helps, earned, verdict, options, candidate.min_count
    )


def _held_out_returns(
    source: Any, candidate: RemedyCandidate, simulator: LogSimulator, seed: int
) -> np.ndarray:
    if candidate.options.get("smooth"):
        policy = _smooth_policy_of_first_half(simulator, seed)
    else:
        policy = _policy_of_first_half(source, candidate, simulator, seed)
    acting = ActingPolicy(simulator.raw.model, policy)
    episodes = simulator.simulate(acting, simulator.halves[1], _EPISODES)
    lowest, _ = value_limits(simulator.raw, simulator.discount)
    return episodes.returns_if_leaving_pays(lowest)


def _policy_of_first_half(
    source: Any, candidate: RemedyCandidate, simulator: LogSimulator, seed: int
) -> Policy:
    """Only the bins' edges come from the whole log."""
    model, read_batches = indexed_transitions(source, **candidate.options)
    steps = sample_steps(read_batches(), model, np.random.default_rng(seed))
    training = _step_keys(simulator.raw.steps)[~simulator.in_second_half]
    fold = Fold(model, steps, np.isin(_step_keys(steps), training))
    solution = solve_policy(fold.model, simulator.discount, candidate.min_count)
    actions = fold.expand(solution.policy, fill=-1)
    values = fold.expand(solution.values, fill=0)
    return Policy.from_solution(model, replace(solution, policy=actions, values=values))


def _smooth_policy_of_first_half(simulator: LogSimulator, seed: int) -> Policy:
    raw = simulator.raw
    rows = raw.steps.rows
    cells = raw.model.discretizer
    names = list(cells.states.state_names)
    next_names = [f"next_{name}" for name in names]
    action_names = list(cells.actions.state_names)
    actions = raw.action
    if not raw.has_continuous_actions:
        actions = np.array(commands_of(raw.model))[raw.action, None]
    next_state = np.where(np.isfinite(raw.next_state), raw.next_state, raw.state)
    table = {"episode": rows.episode, "reward": raw.reward, "terminated": rows.terminated}
    table |= zip(names + next_names, np.hstack([raw.state, next_state]).T, strict=True)
    table |= zip(action_names, actions.T, strict=True)
    is_training = rows.is_counted & ~simulator.in_second_half
    model = estimate(
        {name: column[is_training] for name, column in table.items()},
        state=names,
        next_state=next_names,
        action=action_names,
        wrap=[*cells.states.wrap, *cells.actions.wrap],
        smooth=True,
        seed=seed,
    )
    return Policy.from_solution(model, solve(model, simulator.discount, safe=True))


def _step_keys(steps: Steps) -> np.ndarray:
    return (steps.rows.episode.astype(np.int64) << 32) + steps.rows.step
