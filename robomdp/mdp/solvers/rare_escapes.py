"""Totals and gains of a model with no choice to make, for when its states are rarely left.

The usual bounds multiply a residual by the time spent, which may be 1e20 steps. Elimination has a
bound of its own that does not depend on that time.
"""

import numpy as np

from robomdp.mdp.solvers.average import without_endings
from robomdp.mdp.solvers.elimination import Elimination
from robomdp.mdp.solvers.graphs import recurrent_classes
from robomdp.mdp.solvers.pairs import StateActionPairs
from robomdp.mdp.solvers.problem import ModelArrays, SolverResult
from robomdp.mdp.solvers.stationary import AnchoredChain


def chain_totals(table: ModelArrays) -> SolverResult:
    """Closed classes must pay nothing, which `solve_total` has checked."""
    choices = StateActionPairs.of(table)
    classes = recurrent_classes(choices.matrix, choices.ends)
    closed, passing = np.flatnonzero(classes >= 0), np.flatnonzero(classes < 0)
    rows, rewards = choices.matrix[passing], choices.rewards[passing]
    elimination = Elimination(rows[:, passing], choices.ends[passing] + rows[:, closed].sum(axis=1))
    values = np.zeros(choices.n_states)
    values[passing] = elimination.totals(rewards)
    share = _relative_error(choices, elimination.relative_error)
    errors = elimination.totals(share * np.abs(rewards) + choices.reward_error)
    return SolverResult(values, choices.actions, float(errors.max(initial=0.0)), 1)


def chain_gains(table: ModelArrays) -> SolverResult:
    choices = without_endings(StateActionPairs.of(table))
    classes = recurrent_classes(choices.matrix, choices.ends)
    closed = np.flatnonzero(classes >= 0)
    chain = AnchoredChain(choices.matrix, classes)
    earned = chain.shares() * choices.rewards
    gains = chain.expected(np.bincount(classes[closed], earned[closed], choices.n_states))
    values = chain.totals(choices.rewards - gains)
    values -= chain.expected(values)  # 0 in the first state of each class
    # The visits, their sum and the chance of reaching the class each bring that error once.
    share = 3 * _relative_error(choices, chain.relative_error)
    bound = share * np.bincount(classes[closed], np.abs(earned[closed])).max()
    own = slice(len(table.available))
    return SolverResult(
        values[own], choices.actions[own], float(bound + choices.reward_error), 1, gains[own]
    )


def _relative_error(choices: StateActionPairs, of_elimination: float) -> float:
    """With the rounding of the chances themselves, and doubled to cover second-order terms."""
    return 2 * (of_elimination + 2 * choices.n_states * choices.rounding)
