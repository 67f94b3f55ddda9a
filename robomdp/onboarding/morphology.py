"""Finding the torso and the legs in a tree of parts, and naming the legs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.errors import ConfigError, unknown
from robomdp.onboarding.diagnostics import Diagnostics, first_few
from robomdp.onboarding.limbs import Limb, torso_with_limbs
from robomdp.onboarding.parts import Part
from robomdp.onboarding.torso_frame import find_torso_frame, hip_tolerance_m
from robomdp.robots.blueprint import row_names
from robomdp.robots.body.transforms import transform_points

MIN_LEGS = 4
MAX_LEGS = 16
MAX_LEG_JOINTS = 6
MAX_LIMBS = 64


@dataclass(frozen=True)
class Hints:
    """What the user has said about the robot. It overrules what the geometry suggests."""

    forward: str | None = None
    up: str | None = None
    foot_m: Sequence[float] | None = None
    ignore: Sequence[str] = ()
    keep_frame: bool = False  # the root frame is the torso's frame already, as in a blueprint

    @property
    def is_empty(self) -> bool:
        return not (self.forward or self.up or self.ignore) and self.foot_m is None


@dataclass(frozen=True)
class Morphology:
    """A torso and its legs, in a frame at the centre of the hips: x forward, y left, z up."""

    torso: Part
    legs: dict[str, Limb]

    @property
    def parts(self) -> list[Part]:
        """The torso, and then the parts of each leg."""
        return [self.torso, *(part for leg in self.legs.values() for part in leg.parts)]

    @property
    def mass_kg(self) -> float:
        return sum(part.inertial.mass_kg for part in self.parts)

    @property
    def belly_z_m(self) -> float:
        """The z coordinate of the torso's lowest point."""
        return min(shape.points_m[:, 2].min() for shape in self.torso.shapes if shape.collides)


def find_morphology(robot: Part, hints: Hints, diagnostics: Diagnostics) -> Morphology:
    joints = {joint.name: joint for joint in robot.joints()}
    for name in hints.ignore:
        if name not in joints:
            raise ConfigError(f"--ignore: {unknown('joint', name, joints)}")
    ignored = {*hints.ignore, *_joints_below(robot, set(hints.ignore))}
    torso = torso_with_limbs(robot, ignored)
    legs = _find_legs(torso, hints)
    frame = _torso_frame(legs, hints, diagnostics)

    leg_joints = {joint.name for leg in legs for joint in leg.joints}
    others = [name for name in joints if joints[name].kind != "fixed" and name not in leg_joints]
    if others:
        diagnostics.add_repair(
            f"These joints drive no leg, and are held at zero: {first_few(others)}."
        )
    torso = torso.with_only_joints(lambda joint: joint.name in leg_joints).transformed(frame)
    return Morphology(torso, _name_legs([leg.transformed(frame) for leg in legs], diagnostics))


def _joints_below(part: Part, names: set[str]) -> list[str]:
    """The names of all joints that hang from the named ones."""
    below = []
    for joint, child in part.children:
        if joint.name in names:
            below += [lower.name for lower in child.joints()]
        else:
            below += _joints_below(child, names)
    return below


def _find_legs(torso: Part, hints: Hints) -> list[Limb]:
    foot_m = None if hints.foot_m is None else np.array(hints.foot_m, float)
    limbs = [
        Limb.from_chain(joint, part, foot_m) for joint, part in torso.children if part.children
    ]
    limbs = [limb for limb in limbs if len(limb.joints) <= MAX_LEG_JOINTS]
    if len(limbs) > MAX_LIMBS:  # refused here, because the search below compares every pair
        raise _too_many_legs(len(limbs))
    similar = _limbs_of_similar_length(limbs)
    paired = [limb for limb in similar if _has_twin(limb, similar)]
    unpaired = [limb for limb in similar if not _has_twin(limb, similar)]
    _check_leg_count(len(paired), at_least=max(2, MIN_LEGS - len(unpaired)))

    # An unpaired limb on the centre line is a tail or an arm. Anywhere else it is a leg.
    frame = _torso_frame(paired, hints, Diagnostics())
    tolerance_m = hip_tolerance_m(paired)
    legs = list(paired)
    for limb in unpaired:
        _, left_m, _ = transform_points(frame, limb.hip_m)
        if abs(left_m) > tolerance_m:
            legs.append(limb)
    _check_leg_count(len(legs), at_least=MIN_LEGS)
    return legs


def _limbs_of_similar_length(limbs: list[Limb]) -> list[Limb]:
    """Of all sets of limbs that have about the same length, the one that is longest in total."""
    sets = [
        [limb for limb in limbs if 0.65 < limb.length_m / reference.length_m < 1.55]
        for reference in limbs
        if reference.length_m > 0
    ]
    return max(sets, key=lambda members: sum(limb.length_m for limb in members), default=[])


def _has_twin(limb: Limb, limbs: list[Limb]) -> bool:
    """Whether another limb has as many links, of nearly the same lengths."""
    return any(
        np.abs(other.lengths_m - limb.lengths_m).sum() < 0.1 * limb.length_m
        for other in limbs
        if other is not limb and len(other.joints) == len(limb.joints)
    )


def _check_leg_count(count: int, at_least: int) -> None:
    if count < at_least:
        raise ConfigError(
            f"This robot has {count or 'no'} legs that can be found, and needs {MIN_LEGS} to walk. "
            f"A leg is a chain of 2 to {MAX_LEG_JOINTS} revolute or continuous joints, and all "
            "legs have about the same length. Check the types of the joints, or build a body from "
            "its measurements with --links and --hip."
        )
    if count > MAX_LEGS:
        raise _too_many_legs(count)


def _too_many_legs(count: int) -> ConfigError:
    return ConfigError(f"This robot has {count} legs. The limit is {MAX_LEGS}: use --ignore.")


def _torso_frame(legs: list[Limb], hints: Hints, diagnostics: Diagnostics) -> np.ndarray:
    if hints.keep_frame:
        return np.eye(4)
    return find_torso_frame(legs, hints.up, hints.forward, diagnostics)


def _name_legs(legs: list[Limb], diagnostics: Diagnostics) -> dict[str, Limb]:
    """The left side from the front, then the right side, then any legs on the centre line."""
    margin_m = hip_tolerance_m(legs) / 2
    legs = sorted(legs, key=lambda leg: -leg.hip_m[0])
    sides = {
        "left": [leg for leg in legs if leg.hip_m[1] > margin_m],
        "right": [leg for leg in legs if leg.hip_m[1] < -margin_m],
        "centre": [leg for leg in legs if abs(leg.hip_m[1]) <= margin_m],
    }
    if not (sides["left"] and sides["right"]):
        raise ConfigError("The legs are not on both sides of the body. Give --forward and --up.")
    # The side with more legs defines the rows, such as front, middle and rear.
    rows_x_m = np.array([leg.hip_m[0] for leg in max(sides["left"], sides["right"], key=len)])
    all_rows = row_names(len(rows_x_m))
    named: dict[str, Limb] = {}
    for side, side_legs in sides.items():
        nearest_rows = [all_rows[np.abs(rows_x_m - leg.hip_m[0]).argmin()] for leg in side_legs]
        is_one_per_row = len(set(nearest_rows)) == len(side_legs)
        rows: Sequence[str] = row_names(len(side_legs))
        if is_one_per_row and len(side_legs) < len(all_rows):
            rows = nearest_rows
            if side != "centre":
                missing = [f"{side}_{row}" for row in all_rows if row not in rows]
                diagnostics.add_assumption(f"A leg is missing: {first_few(missing)}.")
        named |= {f"{side}_{row}": leg for row, leg in zip(rows, side_legs, strict=True)}
    return named
