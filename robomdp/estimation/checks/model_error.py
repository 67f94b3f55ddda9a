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

from robomdp.estimation.checks.held_out import Z, variances
from robomdp.estimation.checks.steps import Steps
from robomdp.mdp import Solution

RUN_LENGTHS = (9, 5, 3, 2)
LONG_RUN = 5
ENOUGH_SEEN = 0.8
_FEWEST_EPISODES = 10


@dataclass(frozen=True)
class ModelBias:
    estimate: float  # negative if the policy would earn less than predicted
    margin: float  # half the width of a 95% interval
    run_length: (
        int | None
    )  # how many steps on end the log followed the policy; None: from the start
    steps: int  # how many steps ended such runs
    seen: float  # the share of the policy's time that is in the states of those steps
    is_measured: bool  # the runs are long and widespread enough to take the estimate at its word


def model_error(best: Solution, steps: Steps, wanted_margin: float) -> ModelBias | None:
    """Use the longest runs that give the `wanted_margin`, or else the shortest."""
    rows, visits = steps.rows, best.occupancy.sum(axis=1)
    agrees = rows.action == best.policy[rows.state]
    used = agrees & rows.is_counted
    targets = steps.targets(best.values, best.discount)
    count, variance = variances(rows.state[used], targets[used], len(visits), 0)
    mean = np.bincount(rows.state[used], targets[used], len(visits)) / np.maximum(count, 1)
    surprise = np.where(used, targets - mean[rows.state], 0)

    place = np.arange(len(steps))
    begins = np.where(~steps.follows | ~np.roll(agrees, 1), place, 0)
    before = place - np.maximum.accumulate(begins)  # the steps just before that agreed
    from_start = used & (before == rows.step)
    found = _from_the_start(steps, from_start, surprise, best.discount, visits.sum())
    if found and found.margin <= wanted_margin:
        return found
    pooled = float(surprise[used].var()) if used.any() else 0.0
    for length in RUN_LENGTHS if steps.follows.any() else ():
        ends = from_start | (used & (before >= length - 1))
        runs, within = variances(rows.state[ends], surprise[ends], len(visits), pooled)
        # A state whose every visit ends a run has nothing to be compared with, and no error.
        seen, runs = runs > 0, np.maximum(runs, 1)
        gap = np.bincount(rows.state[ends], surprise[ends], len(visits)) / runs
        noise = np.maximum(variance, within) * (1 / runs - 1 / np.maximum(count, 1))
        share = min(float(visits[seen].sum() / visits.sum()), 1.0)
        found = ModelBias(
            estimate=float(visits @ gap),
            margin=float(Z * np.sqrt((visits**2 * noise)[seen].sum())),
            run_length=length,
            steps=int(ends.sum()),
            seen=share,
            is_measured=length >= LONG_RUN and share >= ENOUGH_SEEN,
        )
        if found.seen >= ENOUGH_SEEN and found.margin <= wanted_margin:
            break
    return found if found and found.steps else None


def _from_the_start(
    steps: Steps, followed: np.ndarray, surprise: np.ndarray, discount: float, horizon: float
) -> ModelBias | None:
    """Where whole episodes follow the policy, this is their return less the prediction."""
    rows = steps.rows
    episodes = rows.episode[followed & (rows.step == 0)]
    if len(episodes) < _FEWEST_EPISODES:
        return None
    weight = discount ** rows.step[followed].astype(np.float64)
    if (seen := min(weight.sum() / len(episodes) / horizon, 1.0)) < ENOUGH_SEEN:
        return None
    sums = np.bincount(rows.episode[followed], weight * surprise[followed])[episodes] / seen
    margin = Z * sums.std(ddof=1) / np.sqrt(len(sums) - 2)  # a little more, for few episodes
    return ModelBias(
        float(sums.mean()), float(margin), None, int(followed.sum()), float(seen), True
    )
