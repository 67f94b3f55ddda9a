"""From transitions to a finite MDP, its best policy, and a policy for exploring.

The formulas are in docs/methods/learner.md.
"""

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
from robomdp.learning.online.inputs import InputSpace, farthest_points
from robomdp.learning.online.kernel import RewardKernel
from robomdp.learning.online.odometry_guard import FIRST_ROUND_STEPS, OdometryGuard
from robomdp.learning.online.prior import PriorModel
from robomdp.learning.online.pseudo_counts import PseudoCounts
from robomdp.learning.online.regression import Regression
from robomdp.logs.transitions import Transitions
from robomdp.mdp import FiniteMDP, Solution, solve
from robomdp.mdp.solvers.compiled import stop_interpreting
from robomdp.runtime.actor import RANDOM, Actor
from robomdp.task.description import Description

MOST_ACTIONS = 1024
# There are two cells for each action, within these limits.
FEWEST_CELLS = 200
MOST_CELLS = 400
OPTIMISM = 2.0  # standard errors that are added to a reward while exploring
PESSIMISM = 0.5  # standard errors that are taken from a pseudo-count's reward in the saved model
# After this many steps optimism grows, or a gait found early would hide a better one. From then
# on, each round also begins by evaluating the policy.
EARLY_STEPS = 80
EVALUATION_SHARE = 1 / 24  # of the steps so far, which is a third of a round
FIRST_EPSILON = 0.2  # the probability of a random action while following a prior's policy
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class LearnerFit:
    model: EstimatedModel
    policy: Policy
    explorer: Actor
    evaluation_steps: int  # the explorer follows the policy for these first steps
    keeps_prior: bool = False  # the policy is the prior's, since odometry cannot show a better one


@dataclass(frozen=True)
class _EarlierValues:
    cells: Clusters
    pessimistic: np.ndarray
    optimistic: np.ndarray


def warm_up_solver(description: Description) -> None:
    """Load and compile the solver now, and not while a real robot stands waiting."""
    stop_interpreting()
    for states in (2, FEWEST_CELLS):
        pairs = np.arange(states * len(description.meaning.action_names))
        P = sparse.csr_array((np.ones(len(pairs)), (pairs, pairs % states)))
        mdp = FiniteMDP(P, np.sin(pairs).reshape(states, -1))
        solve(mdp, description.header.discount, _TOLERANCE)
    gc.collect()  # after so much loading a full collection is due, and would delay a tick


class Learner:
    """Each fit starts from the kernel and the values of the one before."""

    shortest_round = 10
    first_round = shortest_round

    def __init__(self, description: Description, symmetry: bool, prior: PriorModel | None) -> None:
        count = len(description.meaning.action_names)
        if count > MOST_ACTIONS:
            raise ConfigError(
                f"The task has {count} actions, and the learner takes up to {MOST_ACTIONS}. "
                "Use fewer groups or positions."
            )
        self._description = description
        self._prior = prior
        self._symmetry = symmetry
        self._space = InputSpace(description, symmetry)
        self._kernel: RewardKernel | None = None
        self._earlier: _EarlierValues | None = None
        self._guard: OdometryGuard | None = None
        if OdometryGuard.is_needed(description):
            self._guard = OdometryGuard(description, prior.policy if prior else None)
            self.first_round = FIRST_ROUND_STEPS if prior else self.shortest_round

    def warm_up(self) -> None:
        warm_up_solver(self._description)

    def first_actor(self) -> Actor:
        if self._prior:
            return Actor(self._prior.policy, self._description, 0 if self._guard else FIRST_EPSILON)
        return Actor(RANDOM, self._description)

    def fit(self, rows: Transitions) -> LearnerFit:
        usable = rows[~rows.late | rows.terminated]
        if not len(usable):
            usable = rows  # so that `estimate` refuses them below, and gives the remedy
        regression = self._fit_regression(usable)
        scale = self._space.cell_scale(regression.variances, regression.kernel.parameters.weights)
        cells = self._make_cells(usable, scale)
        discretizer = Discretizer(cells, Grid(["action"], {"action": None}))
        counted = estimate((self._description.header, rows), discretizer=discretizer)
        centres = cells.centres[counted.cells[:, 0]]
        predicted = regression.predict(centres)
        pseudo_counts = PseudoCounts(counted, centres / cells.scale, self._space.actions, predicted)

        # An action that was never taken may lead where there is no cell, so only exploring uses it.
        pessimistic_reward = predicted.reward - PESSIMISM * predicted.error
        model = pseudo_counts.model(pessimistic_reward, pseudo_counts.was_taken)
        complete = pseudo_counts.model(predicted.reward, np.ones(counted.n_actions, bool))
        bonus = OPTIMISM * (1 + np.log(max(1, len(rows) / EARLY_STEPS))) * predicted.error
        assert complete.R is not None
        optimistic_model = FiniteMDP(complete.P, complete.R + bonus, ending=complete.ending)
        pessimistic_model: FiniteMDP = model
        if self._guard:
            pessimistic_model, optimistic_model = self._guard.capped(
                centres, model, optimistic_model
            )
        best, optimistic = self._solve_both(pessimistic_model, optimistic_model, centres)

        visited = Clusters(cells.state_names, cells.feature_names, centres, cells.scale)
        self._earlier = _EarlierValues(visited, best.values, optimistic.values)
        evaluation_steps = int(EVALUATION_SHARE * len(rows)) if len(rows) >= EARLY_STEPS else 0
        keeps_prior = False
        if self._guard:
            best, keeps_prior = self._guard.choose(model, centres, best, usable)
        explorer = Explorer(
            self._description, visited, optimistic.q, bonus, best.policy, evaluation_steps
        )
        policy = Policy.from_solution(model, best)
        return LearnerFit(model, policy, explorer, evaluation_steps, keeps_prior)

    def _fit_regression(self, rows: Transitions) -> Regression:
        limp = self._space.kinematics.limp_feet(rows.action, rows.next_state)
        if limp != self._space.limp:
            self._space = InputSpace(self._description, self._symmetry, limp)
            self._kernel = None  # its weights were for other groups of coordinates
        regression = Regression(self._space, rows, self._prior, self._kernel)
        self._kernel = regression.kernel
        return regression

    def _make_cells(self, rows: Transitions, scale: np.ndarray) -> Clusters:
        """Cover the visited states evenly. k-means would merge rare poses to split common ones."""
        names = self._description.meaning.state_names
        states = np.vstack([rows.state, rows.next_state[rows.terminated | rows.truncated]])
        count = np.clip(2 * len(self._space.actions), FEWEST_CELLS, MOST_CELLS)
        seeds = states[farthest_points(states / scale, count)]
        nearest = Clusters(names, names, seeds, scale).cells(states)[:, 0]
        centres = [states[nearest == cell].mean(axis=0, dtype=float) for cell in np.unique(nearest)]
        cells = Clusters(names, names, centres, scale)
        cells.fit_reach(states)
        return cells

    def _solve_both(
        self, pessimistic: FiniteMDP, optimistic: FiniteMDP, centres: np.ndarray
    ) -> tuple[Solution, Solution]:
        """Each cell starts from the value of the nearest cell of the fit before."""
        discount = self._description.header.discount
        pessimistic_start = None
        optimistic_start = None
        if self._earlier:
            nearest = self._earlier.cells.cells(centres)[:, 0]
            pessimistic_start = self._earlier.pessimistic[nearest]
            optimistic_start = self._earlier.optimistic[nearest]
        return (
            solve(pessimistic, discount, _TOLERANCE, initial_values=pessimistic_start),
            solve(optimistic, discount, _TOLERANCE, initial_values=optimistic_start),
        )
