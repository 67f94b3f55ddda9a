"""From steps to a finite MDP with velocities, and to the policy that follows commands with it."""

from dataclasses import replace

import numpy as np

from robomdp.errors import MismatchError
from robomdp.estimation.command_tracker import CommandTracker, alternating_pairs
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.estimate import estimate
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.policy import Policy
from robomdp.estimation.step_motion import StepMotion
from robomdp.learning.online.learner import LearnerFit, warm_up_solver
from robomdp.learning.online.pseudo_counts import PSEUDO_COUNTS
from robomdp.learning.steering.cells import step_cells
from robomdp.learning.steering.motion import MotionEstimator, measures_motion, tracking_tables
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import TRIPOD, Actor
from robomdp.task.description import Description
from robomdp.terms.rewards import command_reward


class SteeringLearner:
    """It explores under random commands: first with the scripted tripod, then with its policy."""

    shortest_round = 50
    first_round = shortest_round

    def __init__(
        self, description: Description, symmetry: bool, prior: EstimatedModel | None
    ) -> None:
        assert description.steps
        if prior is not None and prior.motion is None:
            raise MismatchError(
                "The prior holds no velocities. Give the model.npz that `robomdp learn` wrote for "
                "this config."
            )
        self._description = description
        self._steps = description.steps
        has_angles = description.header.config["sensing"]["angles"] == "measured"
        self._needs_tracker = prior is not None and not has_angles  # to learn beyond the prior
        self._estimator = MotionEstimator(
            description, symmetry, None if prior is None else prior.motion
        )

    def warm_up(self) -> None:
        warm_up_solver(self._description)

    def first_actor(self) -> Actor:
        return Actor(TRIPOD, self._description)

    def fit(self, rows: Transitions) -> LearnerFit:
        cells = step_cells(self._description, rows)
        discretizer = Discretizer(cells, Grid(["action"], {"action": None}))
        counted = estimate((self._description.header, rows), discretizer=discretizer)
        motion, other_rewards = self._estimator.estimate(rows)
        model = EstimatedModel(
            _with_every_cell(counted.transition_counts, len(cells.centres)),
            counted.discretizer,
            counted.provenance,
            guesses=self._pseudo_counts(motion, other_rewards),
            motion=motion,
        )
        tables = tracking_tables(self._steps, motion)
        policy = Policy.from_tracker(model, CommandTracker(tables, self._steps.allowed))
        keeps_prior = self._needs_tracker and not measures_motion(rows)
        return LearnerFit(model, policy, Actor(policy, self._description), 0, keeps_prior)

    def _pseudo_counts(self, motion: StepMotion, other_rewards: np.ndarray) -> WeightedOutcomes:
        """Each action leads to its own cell, with the predicted reward for the task's command."""
        header = self._description.header
        pairs = alternating_pairs(self._steps.swinging) & self._steps.allowed
        command = np.array(header.default_command)
        reward = command_reward(header.config["reward"], motion.sensed_velocities[pairs], command)
        _, actions = np.nonzero(pairs)
        return WeightedOutcomes(
            pair=np.flatnonzero(pairs),
            next_state=actions,
            terminated=np.zeros(len(actions), bool),
            weight=np.full(len(actions), PSEUDO_COUNTS),
            count=np.zeros(len(actions), np.int64),
            reward=reward + other_rewards[pairs],
            variance=np.zeros(len(actions)),
        )


def _with_every_cell(counts: TransitionCounts, n_cells: int) -> TransitionCounts:
    """The same counts, with the cells that were never visited too."""
    visited = counts.cells[:, 0].astype(np.int32)
    start_count = np.zeros(n_cells, counts.start_count.dtype)
    start_count[visited] = counts.start_count
    return replace(
        counts,
        cells=np.arange(n_cells)[:, None],
        start_count=start_count,
        state=visited[counts.state],
        next_state=visited[counts.next_state],
    )
