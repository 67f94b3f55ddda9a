"""Finding a standing pose that leaves room for a stride, from the geometry of the legs alone.

A leg's reach is its length from the joint that lifts it to its foot. A sprawling leg swings about
a vertical axis, as an insect's does. An upright leg is below the body, as a dog's is.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.errors import ConfigError
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.limbs import Limb
from robomdp.onboarding.morphology import Morphology
from robomdp.robots.blueprint import outward_hip
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.transforms import normalized

# These lengths are fractions of a leg's reach.
_FULL_STRIDE = 0.177  # forward, back and up, as on the bundled hexapod
_MIN_CLEARANCE = 0.1  # between the belly and the floor, and between two feet
_MIN_HIP_HEIGHT = 0.3
_FOOT_TOLERANCE = 5e-4
# Foot positions as (down, out), in order of preference. A low and wide stance is hard to tip over.
_SPRAWLING_FEET = list(itertools.product((0.6, 0.5, 0.7, 0.4, 0.8, 0.9), (0.4, 0.55, 0.25, 0.7)))
_UPRIGHT_DEPTHS = (0.6, 0.7, 0.5, 0.8, 0.9)
_UPRIGHT_FEET = list(itertools.product(_UPRIGHT_DEPTHS, (0.2, 0.0)))

_STRIDE_FRACTIONS = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.25])  # of the full stride
_GOOD_ENOUGH = 0.8  # as a fraction of the longest stride that any pose allows
_LIMIT_MARGIN_RAD = 0.03  # the joints stay this far from their limits during a stride
_MAX_STRIDE_RAD = 0.8  # a joint that must turn further is near a straight or folded knee
# `[point, 1, 3]`: a foot goes back, to the middle and forward, both on the floor and lifted.
_STRIDE_POINTS = np.array([(x, 0, z) for x in (-1, 0, 1) for z in (0, 1)])[:, None]


@dataclass(frozen=True)
class Stance:
    angles_rad: dict[str, np.ndarray]  # by leg
    reach_m: float  # the mean over the legs
    stride_m: float  # how far a foot can go forward, back and up


@dataclass(frozen=True)
class _LegGeometry:
    """One leg in its neutral pose, in the torso's frame."""

    neutral_rad: np.ndarray
    foot_m: np.ndarray
    lift_joint_m: np.ndarray
    reach_m: float
    is_sprawling: bool
    outward: np.ndarray  # the horizontal direction of a sprawling leg

    def foot_on_floor(self, floor_z_m: float, out: float) -> np.ndarray:
        """The position of the foot when it is moved outward by the fraction `out` of the reach."""
        out_m = out * self.reach_m
        if self.is_sprawling:
            shift_m = out_m - (self.foot_m - self.lift_joint_m) @ self.outward
            x_m, y_m, _ = self.foot_m + shift_m * self.outward
        else:
            x_m = self.lift_joint_m[0]
            y_m = self.foot_m[1] + np.copysign(out_m, self.lift_joint_m[1])
        return np.array([x_m, y_m, floor_z_m])


def find_stance(
    morphology: Morphology,
    body: Body,
    centred_rad: Sequence[float] | None,
    diagnostics: Diagnostics,
) -> Stance:
    """Try candidate poses in order of preference, and take the first with a long enough stride.

    `centred_rad` holds the angles of a leg whose servos are centred, if those are known.
    """
    legs = [
        _leg_geometry(leg, np.array(centred_rad or leg.neutral_rad))
        for leg in morphology.legs.values()
    ]
    reach_m = float(np.mean([leg.reach_m for leg in legs]))
    neutral_rad = np.concatenate([leg.neutral_rad for leg in legs])
    candidates_m = _candidate_feet(morphology, legs, reach_m)
    # One of the first two suits most bodies, which saves solving for all of them.
    for feet_m in (candidates_m[:2], candidates_m):
        poses_rad = _reachable_poses(morphology, body, feet_m, neutral_rad, reach_m)
        strides = _longest_strides(body, poses_rad, reach_m) if len(poses_rad) else np.zeros(1)
        if strides.max() >= _GOOD_ENOUGH:
            break
    if not strides.any():
        raise ConfigError(
            "Within their limits, these legs cannot hold the torso off the floor and take a step. "
            "Check the joints' limits and axes, or give --up, --forward or --foot."
        )
    best = int(np.argmax(strides >= _GOOD_ENOUGH * strides.max()))
    stand_rad = poses_rad[best].round(4) + 0.0  # adding zero turns -0.0 into 0.0
    if np.abs(stand_rad - np.resize(centred_rad or 0, len(stand_rad))).max() > 0.02:
        diagnostics.add_assumption(
            "The legs cannot stride well from their zero pose, so they stand in another pose."
        )
    by_leg = dict(zip(morphology.legs, np.split(stand_rad, body.first_joints[1:]), strict=True))
    return Stance(by_leg, reach_m, float(strides[best] * _FULL_STRIDE * reach_m))


def _leg_geometry(leg: Limb, neutral_rad: np.ndarray) -> _LegGeometry:
    axes = leg.axes_at(neutral_rad)
    hip_axis = axes[0]
    is_sprawling = bool(abs(hip_axis[2]) > 0.7)
    if is_sprawling:
        lift_joint = 1
        away = _away_from_torso(leg.hip_m)
        outward = _outward(leg, neutral_rad, normalized(away))
        # Some files draw every leg pointing the same way. Turn the hip until the leg points away.
        if outward @ normalized(away) < 0.3:
            neutral_rad[0] += np.arctan2(np.cross(outward, away) @ hip_axis, outward @ away)
            neutral_rad = neutral_rad.clip(*leg.limits_rad)
            outward = _outward(leg, neutral_rad, normalized(away))
    else:
        is_pitch_joint = np.abs(axes[:-1, 1]) > 0.7  # the last joint is a knee or an ankle
        lift_joint = int(np.argmax(is_pitch_joint))
        outward = np.zeros(3)
    return _LegGeometry(
        neutral_rad=neutral_rad,
        foot_m=leg.foot_at(neutral_rad),
        lift_joint_m=leg.poses(neutral_rad)[lift_joint, :3, 3],
        reach_m=float(leg.lengths_m[lift_joint:].sum()),
        is_sprawling=is_sprawling,
        outward=outward,
    )


def _away_from_torso(hip_m: np.ndarray) -> np.ndarray:
    """A vector in the direction in which a leg on this hip should point."""
    x_m, y_m, _ = hip_m
    if abs(y_m) <= 0.1 * abs(x_m):  # on the centre line
        return hip_m
    yaw = np.copysign(outward_hip(x_m, abs(y_m)).yaw_rad, y_m)
    return np.array([np.cos(yaw), np.sin(yaw), 0])


def _outward(leg: Limb, angles_rad: np.ndarray, away: np.ndarray) -> np.ndarray:
    """The horizontal direction in which a sprawling leg extends. `away` breaks a tie."""
    lift_axis = leg.axes_at(angles_rad)[1]
    along = normalized(np.cross(lift_axis, (0, 0, 1)))
    joints_m = leg.poses(angles_rad)[:, :3, 3] - leg.hip_m
    return along * (np.sign(along @ (joints_m.sum(axis=0) + 1e-3 * away)) or 1)


def _candidate_feet(morphology: Morphology, legs: list[_LegGeometry], reach_m: float) -> np.ndarray:
    """`[candidate, leg, 3]`: where the feet could stand, in order of preference."""
    hips_z_m = np.mean([leg.lift_joint_m[2] for leg in legs])
    neutral_m = np.array([leg.foot_m for leg in legs])
    neutral_m[:, 2] = neutral_m[:, 2].mean()
    is_sprawling = all(leg.is_sprawling for leg in legs)
    typical = [
        [leg.foot_on_floor(hips_z_m - down * reach_m, out) for leg in legs]
        for down, out in (_SPRAWLING_FEET if is_sprawling else _UPRIGHT_FEET)
    ]
    neutral_at_other_heights = [
        neutral_m * (1, 1, 0) + (0, 0, hips_z_m - down * reach_m) for down in _UPRIGHT_DEPTHS
    ]
    preferred = [neutral_m, *typical] if is_sprawling else [*typical, neutral_m]
    feet_m = np.array([*preferred, *neutral_at_other_heights])

    # Drop the candidates that hold the body too low, but always keep the one that holds it highest.
    floors_z_m = feet_m[:, 0, 2]
    max_floor_z_m = min(
        morphology.belly_z_m - _MIN_CLEARANCE * reach_m, hips_z_m - _MIN_HIP_HEIGHT * reach_m
    )
    return feet_m[floors_z_m <= max(max_floor_z_m, floors_z_m.min())]


def _reachable_poses(
    morphology: Morphology, body: Body, feet_m: np.ndarray, neutral_rad: np.ndarray, reach_m: float
) -> np.ndarray:
    """`[pose, joint]`: the angles for those candidates that the legs can reach."""
    legs = list(morphology.legs.values())
    angles_rad = _angles_with_high_knees(legs, body, feet_m, neutral_rad, reach_m)
    if len(legs) == 4:
        # To trot, a robot needs its feet centred below its centre of mass. Moving the feet moves
        # the centre of mass too, so this is done twice.
        for _ in range(2):
            centres_m = _centre_of_mass(morphology, body, angles_rad)
            ahead_m = centres_m[:, 0] - feet_m[..., 0].mean(axis=1)
            feet_m = feet_m + ahead_m[:, None, None] * (1, 0, 0)
            angles_rad = body.reach(feet_m, angles_rad)
    is_reached = _foot_errors_m(body, angles_rad, feet_m).max(axis=1) < _FOOT_TOLERANCE * reach_m
    return angles_rad[is_reached]


def _longest_strides(body: Body, poses_rad: np.ndarray, reach_m: float) -> np.ndarray:
    """For each pose, the largest fraction of the full stride that every leg can take."""
    strides_m = _STRIDE_FRACTIONS * _FULL_STRIDE * reach_m
    # The arrays below have the axes [pose, stride, point], and then [joint] or [leg, 3].
    starts_rad = poses_rad[:, None, None]
    feet_m = body.feet(starts_rad)
    targets_m = feet_m + strides_m[:, None, None, None] * _STRIDE_POINTS
    ends_rad = body.reach(targets_m, starts_rad)
    errors_m = _foot_errors_m(body, ends_rad, targets_m)
    margins_rad = np.minimum(ends_rad - body.lower_rad, body.upper_rad - ends_rad)

    fits = errors_m.max(axis=(2, 3)) < _FOOT_TOLERANCE * reach_m
    fits &= margins_rad.min(axis=(2, 3)) > _LIMIT_MARGIN_RAD
    fits &= np.abs(ends_rad - starts_rad).max(axis=(2, 3)) < _MAX_STRIDE_RAD
    # The engines would let two legs pass through each other, so that is checked here.
    fits &= _smallest_gaps_m(feet_m[:, 0, 0], strides_m) > _MIN_CLEARANCE * reach_m
    return (_STRIDE_FRACTIONS * fits).max(axis=1)


def _smallest_gaps_m(feet_m: np.ndarray, strides_m: np.ndarray) -> np.ndarray:
    """From `[pose, leg, 3]` to `[pose, stride]`: the gap when two feet step toward each other."""
    one, other = np.triu_indices(feet_m.shape[1], 1)
    apart_m = np.abs(feet_m[:, one] - feet_m[:, other])[:, None]  # [pose, 1, pair, 3]
    along_m = np.maximum(apart_m[..., 0] - 2 * strides_m[:, None], 0)
    return np.hypot(along_m, apart_m[..., 1]).min(axis=2)


def _centre_of_mass(morphology: Morphology, body: Body, angles_rad: np.ndarray) -> np.ndarray:
    """From `[pose, joint]` to `[pose, 3]`."""
    torso = morphology.torso.inertial
    moment = torso.mass_kg * torso.centre_m
    for index, leg in enumerate(morphology.legs.values()):
        inertials = [part.inertial for part in leg.parts]
        weighted_centres = [link.mass_kg * np.append(link.centre_m, 1) for link in inertials]
        poses = leg.poses(angles_rad[:, body.leg_of_joint == index])
        moment = moment + np.einsum("pjab,jb->pa", poses[..., :3, :], weighted_centres)
    return moment / morphology.mass_kg


def _angles_with_high_knees(
    legs: list[Limb], body: Body, feet_m: np.ndarray, neutral_rad: np.ndarray, reach_m: float
) -> np.ndarray:
    """`[candidate, joint]`: of the solutions of the inverse kinematics, the one with high knees."""
    starts_rad = _starting_angles(body, neutral_rad)
    targets_m = feet_m[:, None].repeat(len(starts_rad), axis=1)
    angles_rad = body.reach(targets_m, starts_rad)  # [candidate, start, joint]
    is_missed = _foot_errors_m(body, angles_rad, targets_m) > _FOOT_TOLERANCE * reach_m
    best = []
    for index, leg in enumerate(legs):
        in_leg = body.leg_of_joint == index
        mean_joint_m = leg.poses(angles_rad[..., in_leg])[..., :3, 3].mean(axis=-2)
        x_m, _, z_m = np.moveaxis(mean_joint_m, -1, 0)
        off_neutral = ((angles_rad - neutral_rad)[..., in_leg] ** 2).mean(axis=-1)
        # Reaching the target matters most, then high joints. In a tie, the knee points backward.
        costs = 100 * is_missed[..., index] + 0.15 * off_neutral + (0.02 * x_m - 4 * z_m) / reach_m
        best.append(angles_rad[np.arange(len(feet_m)), costs.argmin(axis=1)][:, in_leg])
    return np.hstack(best)


def _starting_angles(body: Body, neutral_rad: np.ndarray) -> np.ndarray:
    """`[start, joint]`: up to three joints after the hip, bent each way in every combination.

    Since both ways are tried, it does not matter which way an axis points.
    """
    index_in_leg = np.arange(len(neutral_rad)) - body.first_joints[body.leg_of_joint]
    after_hip = index_in_leg.max()
    bent = min(after_hip, 3)
    signs = np.array(list(itertools.product((0, -1, 1), repeat=bent)))
    signs = np.pad(signs, ((0, 0), (1, after_hip - bent)))  # the other joints stay neutral
    return body.clamp(neutral_rad + 1.2 * signs[:, index_in_leg])


def _foot_errors_m(body: Body, angles_rad: np.ndarray, feet_m: np.ndarray) -> np.ndarray:
    """`[..., leg]`: how far each foot is from its target, in the directions that it can steer."""
    return np.linalg.norm((body.feet(angles_rad) - feet_m) * body.steered, axis=-1)
