"""A standing pose with room for a stride, from the geometry of the legs alone."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.errors import ConfigError
from robomdp.onboarding.anatomy import Anatomy
from robomdp.onboarding.limbs import Limb
from robomdp.onboarding.notes import Notes
from robomdp.onboarding.parts import unit
from robomdp.robots.blueprint import outward_hip
from robomdp.robots.body.kinematics import Body

# Lengths are shares of a leg's reach: from the joint that lifts it, to its foot.
_STRIDE = 0.177  # forward, back and up, as on the bundled hexapod
_SHARES = np.array([1, 0.85, 0.7, 0.55, 0.4, 0.25])  # of that stride, for legs that have less room
# Places for a foot, as (down, out), the best first. Set low and wide, a body is hard to tip.
_SPRAWLING = list(itertools.product((0.6, 0.5, 0.7, 0.4, 0.8, 0.9), (0.4, 0.55, 0.25, 0.7)))
_UPRIGHT = list(itertools.product((0.6, 0.7, 0.5, 0.8, 0.9), (0.2, 0.0)))
_CLEARANCE, _LOWEST, _MISS = 0.1, 0.3, 5e-4
_ENOUGH = 0.8  # of the longest stride that any pose allows
_MARGIN_RAD = 0.03  # from the limits, at the ends of a stride
_CORNERS = np.array([(x, 0, z) for x in (-1, 0, 1) for z in (0, 1)])[:, None]


@dataclass(frozen=True)
class Stance:
    angles_rad: dict[str, np.ndarray]  # by leg
    reach_m: float
    stride_m: float  # how far a foot can go forward, back and up


@dataclass(frozen=True)
class _Build:
    """How one leg is put together, seen in its neutral pose."""

    neutral_rad: np.ndarray
    foot_m: np.ndarray
    pivot_m: np.ndarray  # the joint that lifts it
    reach_m: float
    outward: np.ndarray  # if it sprawls
    sprawls: bool  # like an insect's, from a hip with an upright axis

    def foot(self, floor_m: float, out: float) -> np.ndarray:
        if not self.sprawls:
            aside_m = np.copysign(out * self.reach_m, self.pivot_m[1])
            return np.array([self.pivot_m[0], self.foot_m[1] + aside_m, floor_m])
        shift_m = out * self.reach_m - (self.foot_m - self.pivot_m) @ self.outward
        return np.append((self.foot_m + shift_m * self.outward)[:2], floor_m)


def find_stance(
    anatomy: Anatomy, body: Body, centred_rad: Sequence[float] | None, notes: Notes
) -> Stance:
    """Try the file's own pose and then others, and take the first with about the longest stride.

    `centred_rad` is the pose of a leg with its servos centred, where that is known.
    """
    legs = anatomy.legs.values()
    builds = [_build(leg, np.array(centred_rad or leg.neutral_rad)) for leg in legs]
    reach_m = float(np.mean([build.reach_m for build in builds]))
    neutral_rad = np.concatenate([build.neutral_rad for build in builds])
    feet_m = _footprints(anatomy, builds, reach_m)
    for ways_m in (feet_m[:2], feet_m):  # most bodies need look no further than the first
        angles_rad = _poses(anatomy, body, ways_m, neutral_rad, reach_m)
        shares = _room(body, angles_rad, reach_m) if len(angles_rad) else np.zeros(1)
        if shares.max() >= _ENOUGH:
            break
    if not shares.any():
        raise ConfigError(
            "Within their limits, these legs cannot hold the torso off the floor and take a step. "
            "Check the joints' limits and axes, or give --up, --forward or --foot."
        )
    best = int(np.argmax(shares >= _ENOUGH * shares.max()))
    stand_rad = angles_rad[best].round(4) + 0.0
    if np.abs(stand_rad - np.resize(centred_rad or 0, len(stand_rad))).max() > 0.02:
        notes.assume("The legs cannot stride well from their zero pose, so they stand in another.")
    by_leg = dict(zip(anatomy.legs, np.split(stand_rad, body.first_joints[1:]), strict=True))
    return Stance(by_leg, reach_m, float(shares[best] * _STRIDE * reach_m))


def _build(leg: Limb, neutral_rad: np.ndarray) -> _Build:
    axes = leg.axes_at(neutral_rad)
    sprawls = bool(abs(axes[0, 2]) > 0.7)
    pivot = 1 if sprawls else int(np.argmax(np.abs(axes[:-1, 1]) > 0.7))
    outward = np.zeros(3)
    if sprawls:
        x_m, y_m, _ = leg.hip_m
        yaw = np.copysign(outward_hip(x_m, abs(y_m)).yaw_rad, y_m)
        away = np.array([np.cos(yaw), np.sin(yaw), 0]) if abs(y_m) > 0.1 * abs(x_m) else leg.hip_m
        outward = _outward(leg, neutral_rad, unit(away))
        if outward @ unit(away) < 0.3:  # drawn with every leg pointing one way
            neutral_rad[0] += np.arctan2(np.cross(outward, away) @ axes[0], outward @ away)
            neutral_rad = neutral_rad.clip(*leg.limits_rad)
            outward = _outward(leg, neutral_rad, unit(away))
    pivot_m = leg.poses(neutral_rad)[pivot, :3, 3]
    reach_m = float(leg.lengths_m[pivot:].sum())
    return _Build(neutral_rad, leg.foot_at(neutral_rad), pivot_m, reach_m, outward, sprawls)


def _outward(leg: Limb, angles_rad: np.ndarray, away: np.ndarray) -> np.ndarray:
    """The level direction of the plane in which a sprawling leg bends."""
    along = unit(np.cross(leg.axes_at(angles_rad)[1], (0, 0, 1)))
    joints_m = leg.poses(angles_rad)[:, :3, 3] - leg.hip_m
    return along * (np.sign(along @ (joints_m.sum(axis=0) + 1e-3 * away)) or 1)


def _footprints(anatomy: Anatomy, builds: list[_Build], reach_m: float) -> np.ndarray:
    """Ways to stand, as `[way, leg, 3]`: the neutral pose made level, and then the usual ones."""
    hips_m = np.mean([build.pivot_m[2] for build in builds])
    neutral_m = np.array([build.foot_m for build in builds])
    neutral_m[:, 2] = neutral_m[:, 2].mean()
    sprawls = all(build.sprawls for build in builds)
    usual = _SPRAWLING if sprawls else _UPRIGHT
    ways = [[b.foot(hips_m - down * reach_m, out) for b in builds] for down, out in usual]
    lowered = [neutral_m * (1, 1, 0) + (0, 0, hips_m - down * reach_m) for down, _ in _UPRIGHT[::2]]
    feet_m = np.array([neutral_m, *ways, *lowered] if sprawls else [*ways, neutral_m, *lowered])
    highest_m = min(anatomy.belly_m - _CLEARANCE * reach_m, hips_m - _LOWEST * reach_m)
    return feet_m[feet_m[:, 0, 2] <= max(highest_m, feet_m[:, 0, 2].min())]


def _poses(
    anatomy: Anatomy, body: Body, feet_m: np.ndarray, neutral_rad: np.ndarray, reach_m: float
) -> np.ndarray:
    """`[way, joint]`, for the ways to stand that the legs can reach."""
    angles_rad = _bent_well(list(anatomy.legs.values()), body, feet_m, neutral_rad, reach_m)
    # To trot, it needs its weight amid its feet.
    for _ in range(2 if len(anatomy.legs) == 4 else 0):
        ahead_m = _centre_of_mass(anatomy, body, angles_rad)[:, 0] - feet_m[..., 0].mean(axis=1)
        feet_m = feet_m + ahead_m[:, None, None] * (1, 0, 0)
        angles_rad = body.reach(feet_m, angles_rad)
    is_there = _misses(body, angles_rad, feet_m).max(axis=1) < _MISS * reach_m
    return angles_rad[is_there]


def _room(body: Body, angles_rad: np.ndarray, reach_m: float) -> np.ndarray:
    """For each pose, the largest share of the usual stride that every leg can take."""
    offsets_m = _SHARES[:, None, None, None] * _STRIDE * reach_m * _CORNERS  # [share, corner, 1, 3]
    starts_rad = angles_rad[:, None, None]
    feet_m = body.feet(starts_rad)
    ends_m = feet_m + offsets_m
    ends_rad = body.reach(ends_m, starts_rad)
    margins_rad = np.minimum(ends_rad - body.lower_rad, body.upper_rad - ends_rad)
    fits = _misses(body, ends_rad, ends_m).max(axis=(2, 3)) < _MISS * reach_m
    fits &= margins_rad.min(axis=(2, 3)) > _MARGIN_RAD
    # Near a straight or folded knee, a short move of the foot is a long one of the joints.
    fits &= np.abs(ends_rad - starts_rad).max(axis=(2, 3)) < 0.8
    # Neighbours step toward each other, and in the engines they would pass through.
    one, other = np.triu_indices(len(body.leg_names), 1)
    x, y, _ = np.moveaxis(np.abs(feet_m[..., one, :] - feet_m[..., other, :])[:, 0], -1, 0)
    gaps_m = np.hypot(np.maximum(x - 2 * offsets_m[:, -1, :, 0], 0), y)  # [pose, share, pair]
    fits &= gaps_m.min(axis=2) > _CLEARANCE * reach_m
    return (_SHARES * fits).max(axis=1)


def _centre_of_mass(anatomy: Anatomy, body: Body, angles_rad: np.ndarray) -> np.ndarray:
    """From `[way, joint]` to `[way, 3]`."""
    moment = anatomy.torso.lump.mass_kg * anatomy.torso.lump.centre_m
    for index, leg in enumerate(anatomy.legs.values()):
        lumps = [part.lump.mass_kg * np.append(part.lump.centre_m, 1) for part in leg.parts]
        poses = leg.poses(angles_rad[:, body.leg_of_joint == index])
        moment = moment + np.einsum("wjab,jb->wa", poses[..., :3, :], lumps)
    return moment / anatomy.mass_kg


def _bent_well(
    legs: list[Limb], body: Body, feet_m: np.ndarray, neutral_rad: np.ndarray, reach_m: float
) -> np.ndarray:
    """`[way, joint]`: of the angles that put a foot there, those with the knee high.

    The search starts from both sides of neutral, so it does not matter which way an axis points.
    """
    depths = np.arange(len(neutral_rad)) - body.first_joints[body.leg_of_joint]
    bends = np.array(list(itertools.product([0], *[(0, -1, 1)] * min(depths.max(), 3))))
    starts_rad = body.clamp(neutral_rad + 1.2 * np.pad(bends, ((0, 0), (0, 3)))[:, depths])
    targets_m = feet_m[:, None].repeat(len(starts_rad), axis=1)
    angles_rad = body.reach(targets_m, starts_rad)  # [way, start, joint]
    misses = _misses(body, angles_rad, targets_m) > _MISS * reach_m
    best = []
    for index, leg in enumerate(legs):
        own = body.leg_of_joint == index
        x, _, z = np.moveaxis(leg.poses(angles_rad[..., own])[..., :3, 3].mean(axis=-2), -1, 0)
        turned = ((angles_rad - neutral_rad)[..., own] ** 2).mean(axis=-1)
        # Where nothing else decides, a knee points backward.
        costs = 100 * misses[..., index] + 0.15 * turned + (0.02 * x - 4 * z) / reach_m
        best.append(angles_rad[np.arange(len(feet_m)), costs.argmin(axis=1)][:, own])
    return np.hstack(best)


def _misses(body: Body, angles_rad: np.ndarray, feet_m: np.ndarray) -> np.ndarray:
    return np.linalg.norm((body.feet(angles_rad) - feet_m) * body.steered, axis=-1)
