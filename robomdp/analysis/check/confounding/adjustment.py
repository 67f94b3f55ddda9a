"""A policy's value, adjusted for something that the logger acted on and the cells leave out.

Each cell is split into strata of that variable, and the policy, which still sees only the cell, is
evaluated on the chain of the strata. This is the g-formula of Robins (1986). Logged action
probabilities are used instead by weighting each step with their inverse.

With e = r + γ V(s') less its mean over the policy's steps in the cell, the value changes by Σ w e,
where w is a step's share of the policy's discounted visits in the new chain.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robomdp.analysis.check.held_out import Z
from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.grouping import group_rows
from robomdp.mdp import Evaluation
from robomdp.mdp.solvers.linear import sum_over_time


@dataclass(frozen=True)
class Adjustment:
    shift: float  # the adjusted value less the predicted one
    margin: float  # half the width of a 95% interval of the adjusted value
    weights: np.ndarray  # [row]: its share of the policy's time, after the adjustment

    @property
    def is_clear(self) -> bool:
        """The shift is three standard errors from zero."""
        return abs(self.shift) > 1.5 * self.margin


def adjusted(
    policy: Evaluation,
    steps: Steps,
    strata: np.ndarray | None = None,
    importance: np.ndarray | None = None,
) -> Adjustment:
    """`strata` and `importance` have an entry for each row."""
    model, rows, discount = policy.mdp, steps.rows, policy.discount
    assert model.start is not None
    used = steps.taking(policy.policy)
    first, stratum = group_rows([rows.state] if strata is None else [rows.state, strata])
    cell, count = rows.state[first], len(first)
    size = count + model.n_states  # the strata, then each cell with its stratum not yet known

    source = stratum[used]
    is_followed = np.roll(steps.follows, -1)
    target = np.where(is_followed, np.roll(stratum, -1), count + rows.next_state)[used]
    onward = discount * ~rows.terminated[used]
    share = np.ones(len(source)) if importance is None else importance[used]
    share = share / np.bincount(source, share)[source]
    chain = sparse.csr_array((share * onward, (source, target)), (size, size))

    # A stratum in which the policy's action was never taken goes on as its cell does.
    is_untried = np.bincount(source, minlength=count) == 0
    untried = np.flatnonzero(is_untried & (policy.policy[cell] >= 0))
    pairs = cell[untried].astype(np.int64) * model.n_actions + policy.policy[cell[untried]]
    pooled = model.table().matrix[pairs].tocoo()
    places = untried[pooled.row], count + pooled.col
    chain += sparse.csr_array((discount * pooled.data, places), (size, size))
    frequency = np.bincount(stratum) / np.bincount(rows.state)[cell]
    chain += sparse.csr_array((frequency, (count + cell, np.arange(count))), (size, size))

    error = centred(steps.targets(policy.values, discount)[used], rows.state[used])
    shifts = sum_over_time(chain, np.bincount(source, share * error, size))
    visits = sum_over_time(chain.T, np.r_[np.zeros(count), model.start]).clip(0)
    weight = visits[source] * share
    variance = weight**2 @ (error + onward * shifts[target] - shifts[source]) ** 2
    # As in `variances`, each stratum gets one more observation, with the overall spread.
    overall = weight @ error**2 / max(weight.sum(), 1e-300)
    variance += overall * (weight**2 @ share)
    margin = Z * (np.sqrt(variance) + visits[untried].sum() * np.sqrt(overall))
    weights = np.zeros(len(steps))
    weights[used] = weight / visits[:count].sum()
    return Adjustment(float(model.start @ shifts[count:]), float(margin), weights)


def time_at_extremes(values: np.ndarray, steps: Steps, weights: np.ndarray) -> float:
    """The weight of the steps that lead into a column's lowest or highest 5%."""
    low, high = np.nanquantile(values, [0.05, 0.95])
    return float(np.roll(weights, 1) @ (((values < low) | (values > high)) & steps.follows))


def probability_shift(steps: Steps, outcome: np.ndarray, importance: np.ndarray) -> float:
    """How far weighting the steps moves their pairs' outcomes: the mean total variation."""
    pair = group_rows([steps.pair])[1]
    change = importance / (np.bincount(pair, importance) / np.bincount(pair))[pair] - 1
    return float(np.abs(np.bincount(group_rows([pair, outcome])[1], change)).sum() / 2 / len(steps))


def propensities(steps: Steps, strata: np.ndarray) -> np.ndarray:
    """The frequency of each row's action in its cell and stratum."""
    stratum = group_rows([steps.rows.state, strata])[1]
    choice = group_rows([stratum, steps.rows.action])[1]
    return np.bincount(choice)[choice] / np.bincount(stratum)[stratum]
