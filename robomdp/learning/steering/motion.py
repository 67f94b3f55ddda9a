"""What every step does after every other, estimated from a log. See docs/methods/commands.md."""

from dataclasses import dataclass

import numpy as np

from robomdp.estimation.command_tracker import STAND, TrackingTables, alternating_pairs
from robomdp.estimation.model import EstimatedModel
from robomdp.learning.steering.features import step_features
from robomdp.learning.steering.regression import posterior_weights
from robomdp.logs.transitions import Transitions
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.runtime.commands import best_velocities, sensed_velocities
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable
from robomdp.terms.rewards import command_reward

_UNKNOWN = -1  # in place of the action of a step that is not in the log


@dataclass(frozen=True)
class Motion:
    """Each array is `[previous action, action, ...]`, and is estimated for alternating pairs."""

    velocities: np.ndarray
    sensed_velocities: np.ndarray  # as the reward sees them
    other_rewards: np.ndarray  # the part of the reward that no command changes


class MotionEstimator:
    """Regresses how far the steps differ from a prior model or, with none, from their strides."""

    def __init__(
        self, description: Description, symmetry: bool, prior: EstimatedModel | None
    ) -> None:
        assert description.steps
        self._steps = steps = description.steps
        self._header = description.header
        self._uses_mirror = symmetry and description.mirror is not None
        # Regressions work on numbers of a size about 1.
        self._scales = steps.longest_strides[0] / steps.step_s / np.array([1, 1, steps.radius_m])
        self._is_moving = alternating_pairs(steps.swinging)
        self._is_moving[STAND, STAND] = False
        previous, actions = np.nonzero(self._is_moving)
        self._pair_features = step_features(steps, previous, previous, actions)
        ideal = ideal_velocities(steps)
        self._expected = ideal
        self._expected_sensed = ideal
        if prior is not None:
            assert prior.velocities is not None
            assert prior.sensed_velocities is not None
            self._expected = prior.velocities
            self._expected_sensed = prior.sensed_velocities

    def estimate(self, rows: Transitions) -> Motion:
        previous = actions_before(rows, 1)
        earlier = actions_before(rows, 2)
        is_usable = (previous != _UNKNOWN) & (earlier != _UNKNOWN) & ~rows.late & ~rows.terminated
        is_usable &= self._is_moving[previous, rows.action]
        rows = rows[is_usable]
        pairs = previous[is_usable], rows.action
        features = step_features(self._steps, earlier[is_usable], *pairs).values

        sensed = sensed_velocities(rows, self._header)
        correction = self._fit_velocities(features, sensed - self._expected_sensed[pairs])
        sensed_table = self._expected_sensed + correction
        # A robot with no true velocity keeps what its prior knew about the errors of odometry.
        if "true_velocity" in rows.channels:
            true = best_velocities(rows, self._header)
            correction = self._fit_velocities(features, true - self._expected[pairs])
        weights = self._header.config["reward"]
        other_rewards = rows.reward - command_reward(weights, sensed, rows.channels["command"])
        return Motion(
            self._expected + correction, sensed_table, self._fit(features, other_rewards, 1)
        )

    def _fit_velocities(self, features: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        axes = zip(velocities.T, self._scales, PLANAR_MIRROR, strict=True)
        tables = [scale * self._fit(features, values / scale, sign) for values, scale, sign in axes]
        return np.stack(tables, axis=-1)

    def _fit(self, features: np.ndarray, targets: np.ndarray, mirror_sign: int) -> np.ndarray:
        """Features that a symmetric robot would not need form groups of their own."""
        pair_features = self._pair_features
        breaks_symmetry = self._uses_mirror & (pair_features.mirror_signs != mirror_sign)
        groups = 2 * pair_features.groups + breaks_symmetry
        table = np.zeros(self._is_moving.shape)
        table[self._is_moving] = pair_features.values @ posterior_weights(features, targets, groups)
        return table


def ideal_velocities(steps: StepTable) -> np.ndarray:
    """`[previous action, action, 3]` with ideal servos: the body moves as the planted feet push."""
    takes_turns = alternating_pairs(steps.swinging)[..., None]
    pushed_before = np.where(takes_turns, 1, -1) * steps.strides[:, None]
    return (pushed_before + steps.strides) / 2 / steps.step_s


def actions_before(rows: Transitions, age: int) -> np.ndarray:
    """The action `age` steps before each row's. Before its episode the robot stands."""
    order = np.lexsort((rows.step, rows.episode))
    sources = np.empty(len(rows), int)
    sources[order] = np.roll(order, age)
    is_logged = (rows.episode[sources] == rows.episode) & (rows.step[sources] == rows.step - age)
    return np.where(rows.step < age, STAND, np.where(is_logged, rows.action[sources], _UNKNOWN))


def tracking_tables(steps: StepTable, velocities: np.ndarray) -> TrackingTables:
    """Credit each step with all the motion that it causes, half of which comes in the next step."""
    actions = np.arange(len(velocities))
    partners = steps.partners
    onward = velocities[actions, partners]
    steady = (onward + onward[partners]) / 2
    # What is still to come in each state if the robot then stands. The last term cancels the sway
    # from one step to the next, so that a steady walk leaves no error to make up.
    to_stand = velocities[:, STAND]
    to_come = (to_stand + to_stand[partners]) / 2 + (onward - steady) / 2
    step_velocities = velocities + to_come - to_come[:, None]
    return TrackingTables(step_velocities.astype(np.float32), steady, steps.swinging, steps.weights)
