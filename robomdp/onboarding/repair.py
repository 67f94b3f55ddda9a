"""Replacing the shapes, masses, inertias and joint limits that the engines cannot use."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robomdp.onboarding.diagnostics import Diagnostics, first_few
from robomdp.onboarding.limbs import FootEvidence, Limb, has_real_limits
from robomdp.onboarding.morphology import Morphology
from robomdp.onboarding.parts import Part, Shape
from robomdp.robots.body.meshes import is_drawable
from robomdp.robots.body.transforms import normalized, translation
from robomdp.robots.body.urdf import Inertial

# A walking robot's mass, divided by the cube of its legs' length.
_TYPICAL_KG_M3 = 180
_PLAUSIBLE_KG_M3 = (8, 4000)
_DEFAULT_RANGE_RAD = np.pi / 2  # how far from standing a joint without limits may turn
_ORANGE = (0.95, 0.55, 0.1, 1)
_BLUE = (0.25, 0.5, 0.8, 1)
_DARK_GREY = (0.22, 0.24, 0.28, 1)
_UNCERTAIN_FEET: dict[FootEvidence, str] = {
    "mass": "put twice as far out as its centre of mass",
    "guess": "a guess",
}


def repair_links(
    morphology: Morphology, mass_kg: float | None, diagnostics: Diagnostics
) -> Morphology:
    """Give every part usable shapes and one plausible inertial. `mass_kg` is the given total."""
    _report_feet(morphology, diagnostics)
    leg_length_m = float(np.mean([leg.length_m for leg in morphology.legs.values()]))
    parts = [_torso_with_usable_shapes(morphology, leg_length_m)]
    for leg in morphology.legs.values():
        parts += _leg_parts_with_usable_shapes(leg, leg_length_m)
    masses_kg = _repair_masses(parts, leg_length_m, mass_kg, diagnostics)

    repaired = iter(_repair_inertials(parts, masses_kg, diagnostics))
    torso = next(repaired)
    legs = {
        name: replace(leg, parts=tuple(next(repaired) for _ in leg.parts))
        for name, leg in morphology.legs.items()
    }
    return Morphology(torso, legs)


def repair_limits(
    morphology: Morphology, stand_rad: dict[str, np.ndarray], diagnostics: Diagnostics
) -> Morphology:
    """Give each joint that has no real limits a range around its standing angle."""
    legs = {}
    repaired_names = []
    for name, leg in morphology.legs.items():
        lower_rad = (stand_rad[name] - _DEFAULT_RANGE_RAD).clip(*leg.limits_rad)
        upper_rad = (stand_rad[name] + _DEFAULT_RANGE_RAD).clip(*leg.limits_rad)
        joints = list(leg.joints)
        for index, joint in enumerate(leg.joints):
            if not has_real_limits(joint):
                joints[index] = replace(joint, limits_rad=(lower_rad[index], upper_rad[index]))
                repaired_names.append(joint.name)
        legs[name] = replace(leg, joints=tuple(joints))
    if repaired_names:
        diagnostics.add_repair(
            f"These joints have no real limits, and get 90° each way: {first_few(repaired_names)}."
        )
    return replace(morphology, legs=legs)


def _report_feet(morphology: Morphology, diagnostics: Diagnostics) -> None:
    leg_by_evidence = {leg.foot.evidence: leg for leg in morphology.legs.values()}
    shapes = [shape for part in morphology.parts for shape in part.shapes]
    has_collision_meshes = any(shape.collides and shape.mesh for shape in shapes)
    if set(leg_by_evidence) != {"sphere"} or has_collision_meshes:
        diagnostics.add_repair(
            "Only the torso, and a sphere at the end of each leg, collide with the floor."
        )
    for evidence, method in _UNCERTAIN_FEET.items():
        if evidence in leg_by_evidence:
            leg = leg_by_evidence[evidence]
            diagnostics.add_warning(
                f"No shape shows where {leg.parts[-1].name} ends, so its foot is {method}, "
                f"{leg.lengths_m[-1]:.3f} m from the joint. Before you drive the real robot, put "
                "the meshes beside the URDF or give --foot X,Y,Z."
            )


def _drawable_visuals(part: Part) -> list[Shape]:
    visuals = [shape for shape in part.shapes if not shape.collides]
    return [shape for shape in visuals if shape.mesh is None or is_drawable(shape.mesh)]


def _torso_with_usable_shapes(morphology: Morphology, leg_length_m: float) -> Part:
    """Collision meshes become boxes. A torso with no collision shape gets a box around the hips."""
    torso = morphology.torso
    hips_m = np.array([leg.hip_m for leg in morphology.legs.values()])
    collisions = [
        _bounding_box(shape.points_m) if shape.mesh else shape
        for shape in torso.shapes
        if shape.collides
    ]
    if not collisions:
        margin_m = 0.07 * leg_length_m
        collisions = [_bounding_box(np.vstack([hips_m + margin_m, hips_m - margin_m]))]
    visuals = _drawable_visuals(torso) or [replace(shape, collides=False) for shape in collisions]
    # The hips show its extent better than the file's root, which may be on the floor or far away.
    return replace(torso, shapes=(*visuals, *collisions), link_origins_m=hips_m, children=())


def _leg_parts_with_usable_shapes(leg: Limb, leg_length_m: float) -> Iterator[Part]:
    """Only the foot collides. A link that cannot be drawn is shown as a rod."""
    for part, end_m in zip(leg.parts, leg.link_ends_m, strict=True):
        if part is leg.parts[-1]:
            visuals = _drawable_visuals(part) or [_rod(end_m, leg.foot.radius_m, _DARK_GREY)]
            foot = Shape("sphere", (leg.foot.radius_m,), translation(end_m), collides=True)
            shapes = [*visuals, foot]
        else:
            shapes = _drawable_visuals(part) or [_rod(end_m, 0.04 * leg_length_m, _BLUE)]
        ends_m = np.array([np.zeros(3), end_m])
        yield replace(part, shapes=tuple(shapes), link_origins_m=ends_m, children=())


def _bounding_box(points_m: np.ndarray) -> Shape:
    low = points_m.min(axis=0)
    high = points_m.max(axis=0)
    sides_m = tuple(np.maximum(high - low, 1e-3))
    return Shape("box", sides_m, translation((low + high) / 2), collides=True, rgba=_ORANGE)


def _rod(end_m: np.ndarray, radius_m: float, rgba: tuple[float, ...]) -> Shape:
    """A visual cylinder from the origin to `end_m`."""
    along = normalized(end_m) if end_m.any() else np.array([0.0, 0.0, 1.0])
    across = normalized(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
    pose = translation(end_m / 2)
    pose[:3, :3] = np.column_stack([across, np.cross(along, across), along])
    length_m = max(float(np.linalg.norm(end_m)), radius_m)
    return Shape("cylinder", (radius_m, length_m), pose, collides=False, rgba=rgba)


def _repair_masses(
    parts: list[Part], leg_length_m: float, given_kg: float | None, diagnostics: Diagnostics
) -> np.ndarray:
    """The mass of each part. The first part is the torso."""
    masses_kg = np.array([part.inertial.mass_kg for part in parts], float)
    low_kg, high_kg = np.array(_PLAUSIBLE_KG_M3) * leg_length_m**3
    if masses_kg.sum() > high_kg and low_kg < masses_kg.sum() / 1000 < high_kg:
        diagnostics.add_repair(
            f"Masses are taken to be grams, since they sum to {masses_kg.sum():.0f}."
        )
        masses_kg /= 1000

    distinct_masses = {inertial.mass_kg for part in parts for inertial in part.inertials}
    torso_has_mass = masses_kg[0] > 0
    if len(distinct_masses) < 2 or not torso_has_mass or not low_kg < masses_kg.sum() < high_kg:
        total_kg = given_kg or float(f"{_TYPICAL_KG_M3 * leg_length_m**3:.2g}")
        remedy = "" if given_kg else " Weigh the robot, and give --mass."
        diagnostics.add_repair(
            f"The masses are placeholders, so {total_kg:g} kg is spread over the links.{remedy}"
        )
        # Half goes to the torso, and the parts of the legs share the other half.
        leg_parts = len(parts) - 1
        return total_kg / 2 * np.append(1, np.full(leg_parts, 1 / leg_parts))

    min_kg = masses_kg.sum() / 2000
    too_light = [part.name for part, kg in zip(parts, masses_kg, strict=True) if kg < min_kg]
    if too_light:
        diagnostics.add_repair(
            f"These links have almost no mass, and get {min_kg:.2g} kg: {first_few(too_light)}."
        )
        masses_kg = np.maximum(masses_kg, min_kg)
    if given_kg and not np.isclose(given_kg, masses_kg.sum(), rtol=1e-3):
        diagnostics.add_repair(
            f"The masses are scaled from {masses_kg.sum():.3g} kg to {given_kg:g} kg."
        )
        masses_kg *= given_kg / masses_kg.sum()
    return masses_kg


def _repair_inertials(
    parts: list[Part], masses_kg: np.ndarray, diagnostics: Diagnostics
) -> list[Part]:
    """Scale each part's inertia to its new mass, and replace it if it is not plausible."""
    repaired = []
    implausible = []
    for part, mass_kg in zip(parts, masses_kg, strict=True):
        old = part.inertial
        inertial = Inertial(mass_kg, old.centre_m, old.inertia_kg_m2 * mass_kg / (old.mass_kg or 1))
        if not _is_plausible(inertial, part.points_m):
            implausible.append(part.name)
            inertial = _box_inertial(inertial, part.points_m, keep_centre=bool(part.inertials))
        repaired.append(replace(part, inertials=(inertial,)))
    if implausible:
        diagnostics.add_repair(
            "These links have an implausible inertia, and get that of a solid box: "
            f"{first_few(implausible)}."
        )
    return repaired


def _is_plausible(inertial: Inertial, points_m: np.ndarray) -> bool:
    """Whether a solid of about the part's size and position can have this inertia."""
    smallest, middle, largest = np.linalg.eigvalsh(inertial.inertia_kg_m2 / inertial.mass_kg)
    diagonal_m = np.linalg.norm(np.ptp(points_m, axis=0))
    is_near = np.linalg.norm(inertial.centre_m - points_m.mean(axis=0)) < 2 * diagonal_m
    # The principal moments of any solid obey the triangle inequality.
    is_physical = smallest > 0 and smallest + middle >= largest * (1 - 1e-3)
    fits_size = (0.02 * diagonal_m) ** 2 < largest < diagonal_m**2
    return bool(is_near and is_physical and fits_size)


def _box_inertial(inertial: Inertial, points_m: np.ndarray, keep_centre: bool) -> Inertial:
    """That of a uniform box around the points. A centre of mass outside the box is never kept."""
    box = _bounding_box(points_m)
    sides_m = np.maximum(box.size, 0.15 * max(box.size))
    centre_m = box.pose[:3, 3]
    if keep_centre and (np.abs(inertial.centre_m - centre_m) <= sides_m / 2).all():
        centre_m = inertial.centre_m
    squares = sides_m**2
    inertia = np.diag(squares.sum() - squares) * inertial.mass_kg / 12
    return Inertial(inertial.mass_kg, centre_m, inertia)
