"""Totals and gains of a model with one action in each state, when some states are rarely left.

The usual error bounds multiply a residual by the time spent, which may be 1e20 steps. GTH
elimination has a bound of its own that does not depend on that time.
"""

import numpy as np

from robomdp.mdp.solvers.average import with_absorbing_states
from robomdp.mdp.solvers.elimination import Elimination
from robomdp.mdp.solvers.graphs import recurrent_classes
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.problem import ModelArrays, SolverResult
from robomdp.mdp.solvers.stationary import ReducedChain


def chain_totals(model: ModelArrays) -> SolverResult:
    """Recurrent classes must have reward 0, which `solve_total` has checked."""
    pairs = StateActionPairs.from_arrays(model)
    classes = recurrent_classes(pairs.matrix, pairs.ending)
    recurrent = np.flatnonzero(classes >= 0)
    transient = np.flatnonzero(classes < 0)
    rows = pairs.matrix[transient]
    rewards = pairs.rewards[transient]
    exits = pairs.ending[transient] + rows[:, recurrent].sum(axis=1)
    elimination = Elimination(rows[:, transient], exits)
    values = np.zeros(pairs.n_states)
    values[transient] = elimination.totals(rewards)
    relative_error = _relative_error(pairs, elimination.relative_error)
    errors = elimination.totals(relative_error * np.abs(rewards) + pairs.reward_error)
    return SolverResult(values, pairs.actions, float(errors.max(initial=0.0)), 1)


def chain_gains(model: ModelArrays) -> SolverResult:
    pairs = with_absorbing_states(StateActionPairs.from_arrays(model))
    classes = recurrent_classes(pairs.matrix, pairs.ending)
    recurrent = np.flatnonzero(classes >= 0)
    chain = ReducedChain(pairs.matrix, classes)
    weighted_rewards = (chain.stationary() * pairs.rewards)[recurrent]
    gains = chain.expected(np.bincount(classes[recurrent], weighted_rewards, pairs.n_states))
    values = chain.totals(pairs.rewards - gains)
    values -= chain.expected(values)  # 0 in the first state of each class
    # The visits, their sum and the probability of reaching the class each add that error once.
    relative_error = 3 * _relative_error(pairs, chain.relative_error)
    largest_mean = np.bincount(classes[recurrent], np.abs(weighted_rewards)).max()
    bound = float(relative_error * largest_mean + pairs.reward_error)
    original = slice(model.n_states)  # without the added absorbing state
    return SolverResult(values[original], pairs.actions[original], bound, 1, gains[original])


def _relative_error(pairs: StateActionPairs, elimination_error: float) -> float:
    """Add the rounding of the probabilities themselves, and double it for second-order terms."""
    return 2 * (elimination_error + 2 * pairs.n_states * pairs.rounding)
