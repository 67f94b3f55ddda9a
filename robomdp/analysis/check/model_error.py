"""Model error: what the policy earns where the log happens to follow it, less what was predicted.

A pair's row in P̂ averages over all the ways in which the log came to it, and the policy will come
to it in its own way. If the state is Markov, that makes no difference: a step's surprise,
r + γ V(s') less its mean over the pair, then averages zero after any past. So the mean surprise
after the policy's own actions, summed over the policy's discounted visits, is the error in its
value. Choosing the policy by the pairs' means does not bias that difference.

Memory can outlast a short run, such as a random log has. Short runs can therefore show that there
is an error, but give neither its size nor its sign.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from robomdp.analysis.check.held_out import Z, variances
from robomdp.analysis.steps import Steps, centred
from robomdp.mdp import Evaluation

RUN_LENGTHS = (9, 5, 3, 2)
LONG_RUN = 5
ENOUGH_SEEN = 0.8
_FEWEST_EPISODES = 10


@dataclass(frozen=True)
class ModelBias:
    estimate: float  # negative if the policy would earn less than predicted
    margin: float  # half the width of a 95% interval
    run_length: int | None  # steps on end that followed the policy; None: from the start
    steps: int  # how many steps ended such runs
    seen: float  # the share of the policy's time that is in the states of those steps
    is_measured: bool  # the runs are long and widespread enough to take the estimate at its word


def model_error(
    best: Evaluation, steps: Steps, wanted_margin: float, is_trial: bool = False
) -> ModelBias | None:
    """Use the longest runs that give the `wanted_margin`, or else the shortest.

    The steps of a trial are the policy's own, and in no count of the model. Their surprise is
    r + γ V(s') - V(s), and their whole episodes are the best evidence that there can be.
    """
    runs = _Runs(best, steps, is_trial)
    found = runs.from_the_start(2 if is_trial else _FEWEST_EPISODES)
    if found and is_trial:
        return found
    for length in RUN_LENGTHS if steps.follows.any() else ():
        if found and found.seen >= ENOUGH_SEEN and found.margin <= wanted_margin:
            break
        found = runs.of_length(length)
    return found if found and found.steps else None


class _Runs:
    """The steps that took the policy's action, and how long the log had been doing so."""

    def __init__(self, best: Evaluation, steps: Steps, is_trial: bool) -> None:
        self._best, self._visits = best, best.occupancy.sum(axis=1)
        agrees = steps.rows.action == best.policy[steps.rows.state]
        place = np.arange(len(steps))
        begins = np.where(steps.follows & np.roll(agrees, 1), 0, place)
        used = agrees & steps.rows.is_counted
        self._before = (place - np.maximum.accumulate(begins))[used]  # earlier steps of its run
        self._state, self._step = steps.rows.state[used], steps.rows.step[used]
        self._episode, self._is_from_start = steps.rows.episode[used], self._before == self._step
        targets, states = steps.targets(best.values, best.discount)[used], len(self._visits)
        self._count, self._variance = variances(self._state, targets, states, 0)
        self._surprise = centred(targets, self._state)
        if is_trial:
            self._surprise = targets - best.values[self._state]
            self._count = np.full(states, np.inf)

    def from_the_start(self, fewest_episodes: int) -> ModelBias | None:
        """Where whole episodes follow the policy, this is their return less the prediction."""
        followed = self._is_from_start
        episode = np.unique(self._episode[followed], return_inverse=True)[1]
        if (episodes := episode.max(initial=0) + 1) < fewest_episodes:
            return None
        weight = self._best.discount ** self._step[followed].astype(np.float64)
        if (seen := min(float(weight.sum() / episodes / self._visits.sum()), 1.0)) < ENOUGH_SEEN:
            return None
        sums = np.bincount(episode, weight * self._surprise[followed]) / seen
        margin = stdtrit(episodes - 1, 0.975) * sums.std(ddof=1) / np.sqrt(episodes)
        return ModelBias(float(sums.mean()), float(margin), None, len(episode), seen, True)

    def of_length(self, length: int) -> ModelBias:
        """An episode's first steps have a shorter past, so each is judged by its own kind."""
        model, visits, surprise = self._best.mdp, self._visits, self._surprise
        assert model.start is not None
        acts = np.flatnonzero(self._best.policy >= 0)
        onward = model.table().matrix[acts * model.n_actions + self._best.policy[acts]].T
        pooled = float(surprise.var()) if len(surprise) else 0.0
        estimate = variance = seen = 0.0
        now, later, steps = model.start, visits.copy(), 0
        for step in range(length - 1):
            early = surprise[self._is_from_start & (self._step == step)]
            if len(early) < _FEWEST_EPISODES:
                break
            weight = now[acts].sum()
            estimate += weight * early.mean()
            variance += weight**2 * max(early.var(), pooled) / len(early)
            seen, steps = seen + weight, steps + len(early)
            later[acts] -= now[acts]
            now = self._best.discount * (onward @ now[acts])

        ends = self._before >= length - 1
        count, within = variances(self._state[ends], surprise[ends], len(visits), pooled)
        later, count = np.where(count > 0, later, 0), np.maximum(count, 1)
        estimate += later @ (np.bincount(self._state[ends], surprise[ends], len(visits)) / count)
        # Runs are among the visits that they are compared with, which takes away some noise.
        share = 1 / count - 1 / np.maximum(self._count, 1)
        variance += later**2 @ (np.maximum(self._variance, within) * share)
        seen = min(float((seen + later.sum()) / visits.sum()), 1.0)
        return ModelBias(
            estimate=float(estimate),
            margin=float(Z * np.sqrt(variance)),
            run_length=length,
            steps=steps + int(ends.sum()),
            seen=seen,
            is_measured=length >= LONG_RUN and seen >= ENOUGH_SEEN,
        )
