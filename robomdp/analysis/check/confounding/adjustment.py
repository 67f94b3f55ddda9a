"""A policy's value, adjusted for a variable that the logging policy used and the state omits.

Each state is split into strata of that variable. The policy, which still sees only the state, is
evaluated on the Markov chain of the strata. This is the g-formula of Robins (1986). If action
probabilities were logged, each step can instead be weighted by their inverse.

Let e be a step's TD residual: r + γ V(s') minus the mean of that over the policy's steps in the
state. The value then changes by Σ w e, where w is the step's share of the policy's discounted
occupancy in the new chain.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robomdp.analysis.check.held_out import Z_95
from robomdp.analysis.steps import Steps, centred
from robomdp.estimation.grouping import group_rows
from robomdp.mdp import Evaluation
from robomdp.mdp.finite import solver_arrays
from robomdp.mdp.solvers.linear import sum_over_time


@dataclass(frozen=True)
class Adjustment:
    shift: float  # the adjusted value minus the predicted one
    margin: float  # the half-width of a 95% confidence interval of the adjusted value
    weights: np.ndarray  # [row]: its share of the policy's occupancy, after the adjustment

    @property
    def is_significant(self) -> bool:
        """Whether the shift is about three standard errors from zero, or more."""
        return abs(self.shift) > 1.5 * self.margin


def adjust_value(
    evaluation: Evaluation,
    steps: Steps,
    strata: np.ndarray | None = None,
    importance: np.ndarray | None = None,
) -> Adjustment:
    """Adjust by `strata`, or by `importance` weights. Each has one entry for each row."""
    model = evaluation.mdp
    policy = evaluation.policy
    discount = evaluation.discount
    rows = steps.rows
    assert model.start is not None
    first_row, stratum = group_rows([rows.state] if strata is None else [rows.state, strata])
    stratum_state = rows.state[first_row]
    # The chain has a node for each stratum, and then one for each state. A state's node stands for
    # arriving in that state with the stratum unknown.
    n_strata = len(first_row)
    n_nodes = n_strata + model.n_states
    shape = n_nodes, n_nodes

    # Each logged step that took the policy's action is an edge.
    used = steps.is_on_policy(policy)
    source = stratum[used]
    target = np.where(steps.has_next, np.roll(stratum, -1), n_strata + rows.next_state)[used]
    step_discount = discount * ~rows.terminated[used]
    probability = np.ones(len(source)) if importance is None else importance[used]
    probability = probability / np.bincount(source, probability)[source]
    chain = sparse.csr_array((probability * step_discount, (source, target)), shape)

    # A stratum in which the policy's action was never taken uses the model's row for its state.
    is_untried = np.bincount(source, minlength=n_strata) == 0
    untried = np.flatnonzero(is_untried & (policy[stratum_state] >= 0))
    untried_states = stratum_state[untried].astype(np.int64)
    untried_pairs = untried_states * model.n_actions + policy[untried_states]
    entries = solver_arrays(model).matrix[untried_pairs].tocoo()
    edges = untried[entries.row], n_strata + entries.col
    chain += sparse.csr_array((discount * entries.data, edges), shape)

    # A state's node leads to its strata, with their frequencies in the log.
    frequency = np.bincount(stratum) / np.bincount(rows.state)[stratum_state]
    chain += sparse.csr_array((frequency, (n_strata + stratum_state, np.arange(n_strata))), shape)

    residual = centred(steps.td_targets(evaluation.values, discount)[used], rows.state[used])
    shifts = sum_over_time(chain, np.bincount(source, probability * residual, n_nodes))
    occupancy = sum_over_time(chain.T, np.r_[np.zeros(n_strata), model.start]).clip(0)
    weight = occupancy[source] * probability
    variance = weight**2 @ (residual + step_discount * shifts[target] - shifts[source]) ** 2
    # As in `counts_and_variances`, each stratum gets a pseudo-observation with the pooled variance.
    pooled = weight @ residual**2 / max(weight.sum(), 1e-300)
    variance += pooled * (weight**2 @ probability)
    margin = Z_95 * (np.sqrt(variance) + occupancy[untried].sum() * np.sqrt(pooled))
    row_weights = np.zeros(len(steps))
    row_weights[used] = weight / occupancy[:n_strata].sum()
    return Adjustment(float(model.start @ shifts[n_strata:]), float(margin), row_weights)


def occupancy_in_tails(values: np.ndarray, steps: Steps, weights: np.ndarray) -> float:
    """The total weight of the steps after which a variable is in its lowest or highest 5%."""
    low, high = np.nanquantile(values, [0.05, 0.95])
    is_in_tail = (values < low) | (values > high)
    return float(np.roll(weights, 1) @ (is_in_tail & steps.has_previous))


def probability_shift(steps: Steps, outcome: np.ndarray, importance: np.ndarray) -> float:
    """The mean total variation distance between the weighted and unweighted outcomes of a pair."""
    _, pair = group_rows([steps.pair])
    _, pair_and_outcome = group_rows([pair, outcome])
    mean_importance = np.bincount(pair, importance) / np.bincount(pair)
    change = importance / mean_importance[pair] - 1
    return float(np.abs(np.bincount(pair_and_outcome, change)).sum() / 2 / len(steps))


def propensities(steps: Steps, strata: np.ndarray) -> np.ndarray:
    """For each row, the relative frequency of its action in its state and stratum."""
    _, stratum = group_rows([steps.rows.state, strata])
    _, stratum_and_action = group_rows([stratum, steps.rows.action])
    return np.bincount(stratum_and_action)[stratum_and_action] / np.bincount(stratum)[stratum]
