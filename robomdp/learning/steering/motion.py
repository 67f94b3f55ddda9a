"""What every step does after every other, estimated from a log. See docs/methods/commands.md."""

from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from robomdp.estimation.command_tracker import STAND, TrackingTables, alternating_pairs, swing_signs
from robomdp.estimation.step_motion import StepMotion
from robomdp.learning.steering.features import StepFeatures, step_features
from robomdp.learning.steering.regression import posterior_weights
from robomdp.logs.transitions import Transitions
from robomdp.robots.sensors.odometry import PLANAR_MIRROR
from robomdp.runtime.commands import best_velocities, sensed_velocities
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable
from robomdp.terms.rewards import command_reward

_UNKNOWN = -1  # in place of the action of a step that is not in the log
# Mean velocities matter more than how a displacement is shared between two steps. So the rows are
# smoothed along time, and each counts with this share in the next.
_SMOOTHING = 0.6
_ODOMETRY_ERROR = 0.04  # with measured angles, as a share of the speed of the longest stride


class MotionEstimator:
    """Regresses how far the steps differ from a prior model or, with none, from their strides."""

    def __init__(self, description: Description, symmetry: bool, prior: StepMotion | None) -> None:
        assert description.steps
        steps = description.steps
        self._steps = steps
        self._header = description.header
        self._uses_mirror = symmetry and description.mirror is not None
        # Regressions work on numbers of a size about 1.
        self._scales = steps.longest_strides[0] / steps.step_s / np.array([1, 1, steps.radius_m])
        self._is_moving = alternating_pairs(steps.swinging)
        self._is_moving[STAND, STAND] = False
        previous, actions = np.nonzero(self._is_moving)
        self._pair_features = step_features(steps, previous, previous, actions)
        ideal = ideal_velocities(steps)
        no_weights = np.zeros((len(description.kinematics.stand_rad), 3))
        self._has_prior = prior is not None
        self._prior = prior or StepMotion(ideal, ideal, no_weights, np.zeros_like(ideal))

    def estimate(self, rows: Transitions) -> tuple[StepMotion, np.ndarray]:
        """Also returns the part of the reward that no command changes, as `[state, action]`."""
        prior = self._prior
        rows = rows[np.lexsort((rows.step, rows.episode, rows.seed))]
        previous = actions_before(rows, 1)
        earlier = actions_before(rows, 2)
        is_usable = (previous != _UNKNOWN) & (earlier != _UNKNOWN) & ~rows.late & ~rows.terminated
        is_usable &= self._is_moving[previous, rows.action]
        rows = rows[is_usable]
        pairs = previous[is_usable], rows.action
        features = step_features(self._steps, earlier[is_usable], *pairs)

        sensed = sensed_velocities(rows, self._header)
        sensed_change, _ = self._fit_velocities(features, sensed - prior.sensed_velocities[pairs])
        weights = self._header.config["reward"]
        other_rewards = rows.reward - command_reward(weights, sensed, rows.channels["command"])
        other_table, _ = self._fit(features, other_rewards, mirror_sign=1)
        if self._has_prior and not measures_motion(rows):
            return self._prior_corrected_by_odometry(sensed_change), other_table
        unexpected = best_velocities(rows, self._header) - prior.velocities[pairs]
        change, _ = self._fit_velocities(features, unexpected)

        # The same again, now also knowing how the joints moved during each step.
        changes_rad = (rows.next_state - rows.state)[:, : len(prior.angle_weights)]
        changes_rad = changes_rad * swing_signs(self._steps.swinging, *pairs)[:, None]
        unexpected -= changes_rad @ prior.angle_weights - prior.angle_offsets[pairs]
        change_given_angles, angle_weights = self._fit_velocities(features, unexpected, changes_rad)
        motion = StepMotion(
            velocities=(prior.velocities + change).astype(np.float32),
            sensed_velocities=(prior.sensed_velocities + sensed_change).astype(np.float32),
            angle_weights=prior.angle_weights + angle_weights,
            angle_offsets=(prior.angle_offsets + change - change_given_angles).astype(np.float32),
        )
        return motion, other_table

    def _prior_corrected_by_odometry(self, sensed_change: np.ndarray) -> StepMotion:
        """Only what odometry's own errors cannot explain counts. From commanded angles, nothing."""
        prior = self._prior
        change = np.zeros_like(sensed_change)
        if self._header.config["sensing"]["angles"] == "measured":
            error = _ODOMETRY_ERROR * self._scales
            change = sensed_change - sensed_change.clip(-error, error)
        return replace(
            prior,
            velocities=(prior.velocities + change).astype(np.float32),
            sensed_velocities=(prior.sensed_velocities + sensed_change).astype(np.float32),
            angle_offsets=(prior.angle_offsets + change).astype(np.float32),
        )

    def _fit_velocities(
        self, features: StepFeatures, velocities: np.ndarray, more: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `_fit`, for each of the three axes."""
        axes = zip((velocities / self._scales).T, PLANAR_MIRROR, strict=True)
        fits = [self._fit(features, targets, sign, more) for targets, sign in axes]
        table, weights = (np.stack(parts, axis=-1) for parts in zip(*fits, strict=True))
        return table * self._scales, weights * self._scales

    def _fit(
        self,
        features: StepFeatures,
        targets: np.ndarray,
        mirror_sign: int,
        more: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features' part as a table `[state, action]`, and the weights of `more[row, :]`."""
        more = np.zeros((len(targets), 0)) if more is None else more
        # Features that a symmetric robot would not need form groups of their own.
        breaks_symmetry = self._uses_mirror & (features.mirror_signs != mirror_sign)
        groups = 2 * features.groups + breaks_symmetry
        all_groups = np.r_[groups, np.full(more.shape[1], groups.max() + 1)]
        weighted = np.column_stack([targets, features.values, more]) / features.noise[:, None]
        smoothed = lfilter([1], [1, -_SMOOTHING], weighted, axis=0)
        weights = posterior_weights(smoothed[:, 1:], smoothed[:, 0], all_groups)
        table = np.zeros(self._is_moving.shape)
        table[self._is_moving] = self._pair_features.values @ weights[: len(groups)]
        return table, weights[len(groups) :]


def measures_motion(rows: Transitions) -> bool:
    """Whether the steps hold a simulator's truth or a tracker's pose, and not only odometry."""
    return "true_velocity" in rows.channels or "tracked_pose" in rows.channels


def ideal_velocities(steps: StepTable) -> np.ndarray:
    """`[previous action, action, 3]` with ideal servos: the body moves as the planted feet push."""
    takes_turns = alternating_pairs(steps.swinging)[..., None]
    pushed_before = np.where(takes_turns, 1, -1) * steps.strides[:, None]
    return (pushed_before + steps.strides) / 2 / steps.step_s


def actions_before(rows: Transitions, age: int) -> np.ndarray:
    """The action `age` steps before each of the sorted rows. Before an episode it is standing."""
    sources = np.roll(np.arange(len(rows)), age)
    is_logged = (rows.episode[sources] == rows.episode) & (rows.step[sources] == rows.step - age)
    return np.where(rows.step < age, STAND, np.where(is_logged, rows.action[sources], _UNKNOWN))


def tracking_tables(steps: StepTable, motion: StepMotion) -> TrackingTables:
    """Credit each step with all the motion that it causes, half of which comes in the next step."""
    velocities = motion.velocities
    actions = np.arange(len(velocities))
    partners = steps.partners
    onward = velocities[actions, partners]
    steady = (onward + onward[partners]) / 2
    # What is still to come in each state if the robot then stands. The last term cancels the sway
    # from one step to the next, so that a steady walk leaves no error to make up.
    to_stand = velocities[:, STAND]
    to_come = (to_stand + to_stand[partners]) / 2 + (onward - steady) / 2
    step_velocities = velocities + to_come - to_come[:, None]
    return TrackingTables(
        step_velocities,
        steady,
        steps.swinging,
        steps.weights,
        motion.angle_weights,
        motion.angle_offsets,
    )
