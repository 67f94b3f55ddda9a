"""Model error: the policy's return where the log follows the policy, minus the predicted return.

A step's TD residual is r + γ V(s') minus the mean of that over its state-action pair. If the state
is Markov, the residual has mean zero after any history. If not, its mean after a run of the
policy's own actions, summed over the policy's discounted occupancy, estimates the error in the
policy's value. Choosing the policy by the pairs' means does not bias this estimate.

The dependence on the past can last longer than a short run. So short runs, such as a random log
has, can show that there is an error, but give neither its size nor its sign.
docs/methods/value-interval.md gives the formulas.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from robomdp.analysis.check.held_out import Z_95, counts_and_variances
from robomdp.analysis.steps import Steps, centred
from robomdp.display import Displayable
from robomdp.mdp import Evaluation
from robomdp.mdp.finite import solver_arrays

_RUN_LENGTHS = (9, 5, 3, 2)
_MIN_RELIABLE_RUN = 5
MIN_COVERED = 0.8  # of the policy's discounted occupancy
_MIN_EPISODES = 10
_MIN_TRIAL_EPISODES = 2


@dataclass(frozen=True, repr=False)
class ModelBias(Displayable):
    """The error in a predicted return that comes from a state that is not Markov.

    It is estimated from runs of consecutive logged steps that took the policy's action.

    Attributes:
        estimate: The policy's real return minus the predicted one, in units of reward.
        margin: The half-width of its 95% confidence interval.
        run_length: The least length of the runs, in steps. None if whole episodes were used.
        steps: The number of steps that the estimate rests on.
        seen: The fraction of the policy's discounted occupancy that those steps cover.
        is_measured: Whether the runs are long enough, and cover enough, to rely on `estimate`.

    Example:
        >>> log = {"state": [0, 1] * 100, "reward": [0, 1] * 100}
        >>> error = robomdp.check(log, discount=0.9).value.model_error
        >>> error.is_measured, abs(error.estimate) < 1e-6
        (True, True)
    """

    estimate: float
    margin: float
    run_length: int | None
    steps: int
    seen: float
    is_measured: bool

    @property
    def evidence(self) -> str:
        """The steps that the estimate rests on, in words."""
        runs = f"in runs of {self.run_length} or more" if self.run_length else "in whole episodes"
        return (
            f"{self.steps:,} steps {runs} that follow the policy, covering {self.seen:.0%} of "
            "its occupancy"
        )

    def overview(self) -> dict[str, object]:
        return {
            "Estimate": f"{self.estimate:+.3g} ± {self.margin:.3g}",
            "From": self.evidence,
            "Reliable": "yes" if self.is_measured else "no",
        }


def estimate_model_error(
    evaluation: Evaluation, steps: Steps, target_margin: float, is_trial: bool = False
) -> ModelBias | None:
    """Use the longest runs that achieve the `target_margin`, or else the shortest runs.

    The steps of a trial all follow the policy and are not counted in the model. Their residual is
    r + γ V(s') - V(s), and their whole episodes are used whatever the margin.
    """
    runs = _OnPolicyRuns(evaluation, steps, is_trial)
    error = runs.error_from_episodes(_MIN_TRIAL_EPISODES if is_trial else _MIN_EPISODES)
    if error and is_trial:
        return error
    if steps.has_previous.any():
        for length in _RUN_LENGTHS:
            if error and error.seen >= MIN_COVERED and error.margin <= target_margin:
                break
            error = runs.error_from_runs(length)
    return error if error and error.steps else None


class _OnPolicyRuns:
    """The steps that took the policy's action, each with its position in a run of such steps."""

    def __init__(self, evaluation: Evaluation, steps: Steps, is_trial: bool) -> None:
        self._evaluation = evaluation
        self._occupancy = evaluation.occupancy.sum(axis=1)
        n_states = len(self._occupancy)
        rows = steps.rows
        action = evaluation.policy[rows.state]
        # A policy that follows commands leaves its table now and then, to make up an error.
        follows_policy = action >= 0 if is_trial else rows.action == action
        index = np.arange(len(steps))
        continues_run = steps.has_previous & np.roll(follows_policy, 1)
        run_start = np.maximum.accumulate(np.where(continues_run, 0, index))

        used = follows_policy & rows.is_counted
        self._position_in_run = (index - run_start)[used]
        self._state = rows.state[used]
        self._step = rows.step[used]
        self._episode = rows.episode[used]
        self._is_in_first_run = self._position_in_run == self._step  # of its episode
        targets = steps.td_targets(evaluation.values, evaluation.discount)[used]
        self._visits, self._variance = counts_and_variances(self._state, targets, n_states, 0)
        if is_trial:
            self._residual = targets - evaluation.values[self._state]
            self._visits = np.full(n_states, np.inf)  # V was not estimated from these steps
        else:
            self._residual = centred(targets, self._state)

    def error_from_episodes(self, min_episodes: int) -> ModelBias | None:
        """The mean discounted sum of residuals in episodes that start by following the policy."""
        used = self._is_in_first_run
        episodes, episode = np.unique(self._episode[used], return_inverse=True)
        n_episodes = len(episodes)
        if n_episodes < min_episodes:
            return None
        weight = self._evaluation.discount ** self._step[used].astype(np.float64)
        covered = min(float(weight.sum() / n_episodes / self._occupancy.sum()), 1.0)
        if covered < MIN_COVERED:
            return None
        sums = np.bincount(episode, weight * self._residual[used]) / covered
        margin = stdtrit(n_episodes - 1, 0.975) * sums.std(ddof=1) / np.sqrt(n_episodes)
        return ModelBias(
            estimate=float(sums.mean()),
            margin=float(margin),
            run_length=None,
            steps=len(episode),
            seen=covered,
            is_measured=True,
        )

    def error_from_runs(self, length: int) -> ModelBias:
        """Each state's mean residual at the end of runs of `length`, weighted by its occupancy."""
        model = self._evaluation.mdp
        policy = self._evaluation.policy
        assert model.start is not None
        acting = np.flatnonzero(policy >= 0)
        forward = solver_arrays(model).matrix[acting * model.n_actions + policy[acting]].T
        pooled = float(self._residual.var()) if len(self._residual) else 0.0
        estimate = variance = covered = 0.0
        n_steps = 0

        # An episode's first steps cannot end a run of this length. They are averaged by step.
        distribution = model.start  # of the state at this step, discounted
        remaining = self._occupancy.copy()
        for step in range(length - 1):
            residuals = self._residual[self._is_in_first_run & (self._step == step)]
            if len(residuals) < _MIN_EPISODES:
                break
            weight = distribution[acting].sum()
            estimate += weight * residuals.mean()
            variance += weight**2 * max(residuals.var(), pooled) / len(residuals)
            covered += weight
            n_steps += len(residuals)
            remaining[acting] -= distribution[acting]
            distribution = self._evaluation.discount * (forward @ distribution[acting])

        ends_run = self._position_in_run >= length - 1
        states = self._state[ends_run]
        residuals = self._residual[ends_run]
        count, run_variance = counts_and_variances(states, residuals, len(remaining), pooled)
        remaining = np.where(count > 0, remaining, 0)
        count = np.maximum(count, 1)
        estimate += remaining @ (np.bincount(states, residuals, len(remaining)) / count)
        # A finite-population correction: these steps are among those that the mean is taken over.
        correction = 1 / count - 1 / np.maximum(self._visits, 1)
        variance += remaining**2 @ (np.maximum(self._variance, run_variance) * correction)
        covered = min(float((covered + remaining.sum()) / self._occupancy.sum()), 1.0)
        return ModelBias(
            estimate=float(estimate),
            margin=float(Z_95 * np.sqrt(variance)),
            run_length=length,
            steps=n_steps + len(states),
            seen=covered,
            is_measured=length >= _MIN_RELIABLE_RUN and covered >= MIN_COVERED,
        )
