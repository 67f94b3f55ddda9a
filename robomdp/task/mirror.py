"""The left-right mirror image of a state, worked out from the body's geometry."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.channels import Channel
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels

FLIP = np.array([1.0, -1.0, 1.0])  # mirrors a point or a direction
_TOLERANCE = 0.02  # as a share of the body's size


@dataclass(frozen=True)
class Mirror:
    """Entry i of the image is `signs[i] * state[entries[i]] + offsets[i]`.

    An entry with no known image, such as a user's feature, stays as it is.
    """

    entries: tuple[int, ...]
    signs: tuple[float, ...]
    offsets: tuple[float, ...]
    feet: tuple[int, ...]  # the foot opposite each foot

    def states(self, states: np.ndarray) -> np.ndarray:
        return states[..., list(self.entries)] * self.signs + self.offsets

    def poses(self, poses_m: np.ndarray) -> np.ndarray:
        """Mirror `[..., foot, 3]`."""
        return poses_m[..., list(self.feet), :] * FLIP


def find_mirror(
    body: Body, observed: Iterable[Channel], state_names: Sequence[str]
) -> Mirror | None:
    """Pair legs by where they stand, and joints by how they move feet. None if asymmetric."""
    feet_m = body.stand_feet_m
    slopes = body.jacobian(body.stand_rad)
    tolerance_m = _TOLERANCE * np.abs(feet_m).max()
    gaps_m = np.linalg.norm(feet_m[:, None] * FLIP - feet_m, axis=2)
    legs = gaps_m.argmin(axis=1)
    lengths = body.last_joints - body.first_joints
    if gaps_m.min(axis=1).max() > tolerance_m or (lengths != lengths[legs]).any():
        return None
    shifts = body.first_joints[legs] - body.first_joints
    joints = np.arange(len(slopes)) + shifts[body.leg_of_joint]
    signs = np.where((slopes * FLIP * slopes[joints]).sum(axis=1) < 0, -1.0, 1.0)
    if np.abs(slopes * FLIP - signs[:, None] * slopes[joints]).max() > tolerance_m:
        return None

    images = {}  # for each entry: the entry that its image is made from, a sign and an offset
    for channel in observed:
        size = len(channel.components)
        sources = np.arange(size)
        own_signs = np.ones(size)
        offsets = np.zeros(size)
        match channel.mirror:
            case "joint_angles":
                sources = joints
                own_signs = signs
                offsets = body.stand_rad - signs * body.stand_rad[joints]
            case "joint_rates":
                sources = joints
                own_signs = signs
            case "feet":
                sources = legs
            case tuple(given_signs) if given_signs:
                own_signs = np.array(given_signs, float)
        for index, name in enumerate(channel.components):
            source = channel.components[sources[index]]
            images[name] = (source, own_signs.item(index), offsets.item(index))

    def image(name: str) -> tuple[int, float, float]:
        present = re.sub(r"_\d+_ago$", "", name)
        source, sign, offset = images.get(present, (present, 1.0, 0.0))
        source += name.removeprefix(present)
        return state_names.index(source if source in state_names else name), sign, offset

    entries, entry_signs, entry_offsets = zip(*map(image, state_names), strict=True)
    return Mirror(entries, entry_signs, entry_offsets, tuple(legs.tolist()))


def opposite_legs(config: Config, body: Body) -> tuple[int, ...] | None:
    """The leg opposite each leg, or None unless the simulated robot is the same on both sides."""
    angles = standard_channels(body)["angles"]
    mirror = find_mirror(body, [angles], angles.components)
    simulation = config.simulation
    has_side_load = simulation.payload_kg * simulation.payload_offset_m[1]
    if not mirror or simulation.weak_legs or simulation.joints or has_side_load:
        return None
    servos = np.array(list(vars(config.servo.per_joint(body.joint_names)).values()))
    return mirror.feet if np.array_equal(servos, servos[:, mirror.entries]) else None
