"""Finding which way is up and forward, from the positions of the hips and the feet."""

import itertools
from typing import NamedTuple

import numpy as np

from robomdp.errors import ConfigError, unknown
from robomdp.onboarding.diagnostics import Diagnostics
from robomdp.onboarding.limbs import Limb
from robomdp.robots.body.transforms import normalized, transform_points

_AXES = {
    prefix + name: sign * axis
    for prefix, sign in (("", 1.0), ("-", -1.0))
    for name, axis in zip("xyz", np.eye(3), strict=True)
}
_HIP_TOLERANCE = 0.06  # as a fraction of the largest distance between two hips


class _CentreLine(NamedTuple):
    direction: np.ndarray
    point_m: np.ndarray


def hip_tolerance_m(legs: list[Limb]) -> float:
    """Two positions of a hip that are closer than this count as the same."""
    hips_m = np.array([leg.hip_m for leg in legs])
    return _HIP_TOLERANCE * float(np.linalg.norm(hips_m[:, None] - hips_m, axis=2).max())


def find_torso_frame(
    legs: list[Limb], up_name: str | None, forward_name: str | None, diagnostics: Diagnostics
) -> np.ndarray:
    """The pose of the file's root frame in the torso's frame.

    The torso's frame is at the centre of the hips, with x forward, y left and z up. `up_name` and
    `forward_name` are axes of the root frame, such as "-y", if the user has given them.
    """
    given_up = _parse_axis("--up", up_name)
    given_forward = _parse_axis("--forward", forward_name)
    up = _find_up(legs) if given_up is None else given_up
    if given_forward is not None and abs(given_forward @ up) > 0.5:
        raise ConfigError(
            f"--forward {forward_name} is vertical, since {_axis_name(up)} is up. Give --up."
        )
    forward, middle_m = _find_centre_line(legs, up, given_forward)
    if given_up is None and _axis_name(up) != "+z":
        diagnostics.add_assumption(
            f"Up is {_axis_name(up)} in the file, away from the feet. If not, give --up."
        )
    if given_forward is None:
        diagnostics.add_assumption(
            f"Forward is {_axis_name(forward)} in the file. If not, give --forward."
        )
    left = np.cross(up, forward)
    frame = np.eye(4)
    frame[:3, :3] = forward, left, up
    x_m, _, z_m = transform_points(frame, np.array([leg.hip_m for leg in legs])).T
    centre_m = np.array([(x_m.min() + x_m.max()) / 2, left @ middle_m, z_m.mean()])
    # Keep the file's origin if it is near. Sideways it must be exact, or left and right differ.
    is_far = np.abs(centre_m) > np.array([1, 0.01, 1]) * hip_tolerance_m(legs)
    frame[:3, 3] = -centre_m * is_far
    if not np.allclose(frame, np.eye(4)):
        diagnostics.add_repair(
            "The torso's frame is moved to the centre of the hips, with x forward and z up."
        )
    return frame


def _find_up(legs: list[Limb]) -> np.ndarray:
    """The normal of the plane of the hips, pointing away from the feet."""
    hips_m = np.array([leg.hip_m for leg in legs])
    _, (length, width, _), (_, _, normal) = np.linalg.svd(hips_m - hips_m.mean(axis=0))
    is_plane = width > 0.05 * length
    normal = _snap_to_axis(normal, within_rad=0.3) if is_plane else _AXES["z"]
    relative_heights = [
        (leg.foot_at(angles) - leg.hip_m) @ normal / leg.length_m
        for leg in legs
        for angles in (leg.neutral_rad, leg.limits_rad.mean(axis=0))
    ]
    # Feet may be drawn level with the hips. +z is the convention, so it takes more to overrule it.
    threshold = 0.15 if normal[2] == 1 else 0.02
    return normal if np.mean(relative_heights) < threshold else -normal


def _find_centre_line(
    legs: list[Limb], up: np.ndarray, given_forward: np.ndarray | None
) -> _CentreLine:
    """The best line of symmetry of the hips, seen from above."""
    tolerance_m = hip_tolerance_m(legs)
    hips_m = np.array([leg.hip_m for leg in legs])
    hips_m = hips_m - np.outer(hips_m @ up, up)

    def horizontal(direction: np.ndarray) -> np.ndarray:
        return normalized(direction - direction @ up * up)

    usual_forward = _AXES["x" if abs(up[0]) < 0.7 else "y"]
    default = horizontal(usual_forward if given_forward is None else given_forward)
    candidates = [_CentreLine(default, hips_m.mean(axis=0))]
    # Any two hips may be mirror images, which makes their perpendicular bisector a candidate.
    for one, other in itertools.combinations(hips_m, 2):
        if np.linalg.norm(one - other) > tolerance_m:
            forward = _snap_to_axis(normalized(np.cross(up, one - other)), within_rad=0.05)
            if given_forward is None or abs(forward @ default) > 0.99:
                candidates.append(_CentreLine(horizontal(forward), (one + other) / 2))
    best = max(candidates, key=lambda line: _symmetry_score(line, hips_m, up, tolerance_m))
    return best if given_forward is None else _CentreLine(default, best.point_m)


def _symmetry_score(
    line: _CentreLine, hips_m: np.ndarray, up: np.ndarray, tolerance_m: float
) -> float:
    """Prefer the line that pairs the most hips, then the longest, then the one nearest to x."""
    forward = line.direction
    left = np.cross(up, forward)
    offsets_m = (hips_m - line.point_m) @ left
    mirrored_m = hips_m - 2 * np.outer(offsets_m, left)
    errors_m = np.linalg.norm(mirrored_m[:, None] - hips_m, axis=2).min(axis=1)
    pairs = ((errors_m < tolerance_m) & (offsets_m > tolerance_m)).sum()
    relative_length = np.ptp(hips_m @ forward) * _HIP_TOLERANCE / (tolerance_m or 1)
    is_on_axis = np.abs(forward).max() > 0.999
    convention = 0.07 * abs(forward[0]) + 0.1 * is_on_axis
    return pairs + 0.5 * relative_length + convention - 0.01 * errors_m.mean() / (tolerance_m or 1)


def _snap_to_axis(direction: np.ndarray, within_rad: float) -> np.ndarray:
    """The nearest positive axis if it is near enough, or else the direction, made positive."""
    nearest = np.abs(direction).argmax()
    if abs(direction[nearest]) > np.cos(within_rad):
        return np.eye(3)[nearest]
    return direction * np.sign(direction[nearest])


def _parse_axis(flag: str, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    key = name.lower().removeprefix("+")
    if key not in _AXES:
        raise ConfigError(f"{flag}: {unknown('axis', name, _AXES)}")
    return _AXES[key]


def _axis_name(direction: np.ndarray) -> str:
    """Such as "+x" or "-z". A direction that is along no axis is given as three numbers."""
    for name, axis in _AXES.items():
        if axis @ direction > 0.9999:
            return name.rjust(2, "+")
    return f"({', '.join(f'{value:z.2f}' for value in direction)})"
