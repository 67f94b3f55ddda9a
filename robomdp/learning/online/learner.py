"""From transitions to a finite table, and on to two policies: to find out, and to do well."""

import gc
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from robomdp.errors import ConfigError
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.estimate import estimate
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.learning.online.explorer import Explorer
from robomdp.learning.online.inputs import Space, spread_out
from robomdp.learning.online.kernel import Kernel
from robomdp.learning.online.prior import Prior
from robomdp.learning.online.pseudo_counts import Guesses
from robomdp.learning.online.regression import Regression
from robomdp.logs.transitions import Transitions
from robomdp.mdp import FiniteMDP, solve
from robomdp.mdp.solvers.compiled import stop_interpreting
from robomdp.runtime.actor import RANDOM, Actor
from robomdp.task.description import Description

MOST_ACTIONS = 1024
CELLS = 200, 400  # two for each action, within this range
CURIOSITY = 2.0  # standard errors added to a reward while exploring
_DOUBTING_STEPS = 80  # from here on that grows, or an early good gait would hide a better one
PROVING = 1 / 24  # of the steps so far, which is a third of a round
CAUTION = 0.5  # and taken from a guessed one in the result
FIRST_EPSILON = 0.2  # while following a prior's policy
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Fit:
    model: EstimatedModel
    policy: Policy
    explorer: Actor
    proving_steps: int  # for which the explorer first follows the policy


class Learner:
    """Each fit starts from the kernel and the values of the one before."""

    def __init__(self, description: Description, symmetry: bool, prior: Prior | None) -> None:
        if (count := len(description.meaning.action_names)) > MOST_ACTIONS:
            raise ConfigError(
                f"The task has {count} actions, and the learner takes up to {MOST_ACTIONS}. "
                "Use fewer groups or positions."
            )
        self._description, self._prior, self._symmetry = description, prior, symmetry
        self._space = Space(description, symmetry)
        self._kernel: Kernel | None = None
        self._earlier: tuple[Clusters, dict[str, np.ndarray]] | None = None

    def rehearse(self) -> None:
        """Load and compile the solver now, and not while a real robot stands waiting."""
        stop_interpreting()
        for states in (2, CELLS[0]):
            pairs = np.arange(states * len(self._space.actions))
            P = sparse.csr_array((np.ones(len(pairs)), (pairs, pairs % states)))
            mdp = FiniteMDP(P, np.sin(pairs).reshape(states, -1))
            solve(mdp, self._description.header.discount, _TOLERANCE)
        gc.collect()  # loading has made a full collection due, which would stall a tick

    def first_actor(self) -> Actor:
        if self._prior:
            return Actor(self._prior.policy, self._description, FIRST_EPSILON)
        return Actor(RANDOM, self._description)

    def fit(self, rows: Transitions) -> Fit:
        discount = self._description.header.discount
        usable = rows[~rows.late | rows.terminated]
        usable = usable if len(usable) else rows  # for `estimate` to refuse, with the remedy
        limp = self._space.footwork.limp_feet(usable.action, usable.next_state)
        if limp != self._space.limp:
            self._space, self._kernel = Space(self._description, self._symmetry, limp), None
        regression = Regression(self._space, usable, self._prior, self._kernel)
        self._kernel = regression.kernel
        scale = self._space.cell_scale(regression.spreads, self._kernel.weights)
        cells = self._cells(usable, scale)
        discretizer = Discretizer(cells, Grid(["action"], {"action": None}))
        counted = estimate((self._description.header, rows), discretizer=discretizer)
        centres = cells.centres[counted.cells[:, 0]]
        outcomes = regression.outcomes(centres)
        reward, error = outcomes.reward, outcomes.error
        guesses = Guesses(counted, centres / cells.scale, self._space.actions, outcomes)

        # Where an action that was never taken leads, no cell may be: it is only there to explore.
        model = guesses.model(reward - CAUTION * error, guesses.was_taken)
        everything = guesses.model(reward, np.ones(counted.n_actions, bool))
        bonus = CURIOSITY * (1 + np.log(max(1, len(rows) / _DOUBTING_STEPS))) * error
        assert everything.R is not None
        hopeful = FiniteMDP(everything.P, everything.R + bonus, ending=everything.ending)
        solutions = {
            name: solve(mdp, discount, _TOLERANCE, initial_values=self._values(name, centres))
            for name, mdp in {"best": model, "hopeful": hopeful}.items()
        }
        visited = Clusters(cells.state_names, cells.feature_names, centres, cells.scale)
        self._earlier = visited, {name: solution.values for name, solution in solutions.items()}
        proving_steps = int(PROVING * len(rows)) if len(rows) >= _DOUBTING_STEPS else 0
        best, hopes = solutions["best"].policy, solutions["hopeful"].q
        explorer = Explorer(self._description, visited, hopes, bonus, best, proving_steps)
        return Fit(model, Policy.from_solution(model, solutions["best"]), explorer, proving_steps)

    def _cells(self, rows: Transitions, scale: np.ndarray) -> Clusters:
        """Cover the visited states evenly. k-means would merge rare poses to split common ones."""
        names = self._description.meaning.state_names
        states = np.vstack([rows.state, rows.next_state[rows.terminated | rows.truncated]])
        count = np.clip(2 * len(self._space.actions), *CELLS)
        seeds = states[spread_out(states / scale, count)]
        owner = Clusters(names, names, seeds, scale).cells(states)[:, 0]
        centres = [states[owner == cell].mean(axis=0, dtype=float) for cell in np.unique(owner)]
        cells = Clusters(names, names, centres, scale)
        cells.fit_reach(states)
        return cells

    def _values(self, name: str, centres: np.ndarray) -> np.ndarray | None:
        if self._earlier is None:
            return None
        cells, values = self._earlier
        return values[name][cells.cells(centres)[:, 0]]
