"""Masses, inertias, limits and shapes that both engines can use, in place of those they cannot."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robomdp.onboarding.anatomy import Anatomy
from robomdp.onboarding.limbs import Limb, has_limits
from robomdp.onboarding.notes import Notes, some
from robomdp.onboarding.parts import Lump, Part, Shape, shifted, unit
from robomdp.robots.body.meshes import is_drawable

# A walker's mass over the cube of its leg's length: what is usual, and what can be believed.
_USUAL_KG_M3, _BELIEVED_KG_M3 = 180, (8, 4000)
_FREE_RAD = np.pi / 2  # how far from standing a joint without limits may turn
_ORANGE, _BLUE, _DARK = (0.95, 0.55, 0.1, 1), (0.25, 0.5, 0.8, 1), (0.22, 0.24, 0.28, 1)


def mend_body(anatomy: Anatomy, mass_kg: float | None, notes: Notes) -> Anatomy:
    _note_feet(anatomy, notes)
    size_m = float(np.mean([leg.lengths_m.sum() for leg in anatomy.legs.values()]))
    parts = [_shaped_torso(anatomy, size_m)]
    parts += [part for leg in anatomy.legs.values() for part in _shaped_leg(leg, size_m)]
    masses_kg = _masses(parts, size_m, mass_kg, notes)
    weighed, doubted = [], []
    for part, kg in zip(parts, masses_kg, strict=True):
        lump = part.lump
        lump = Lump(kg, lump.centre_m, lump.inertia_kg_m2 * kg / (lump.mass_kg or 1))
        if not _is_believable(lump, part.points_m):
            doubted.append(part.name)
            lump = _solid(lump, part.points_m, keep_centre=bool(part.lumps))
        weighed.append(replace(part, lumps=(lump,)))
    if doubted:
        notes.mend(f"These links get the inertia of a solid, as theirs cannot be: {some(doubted)}.")
    rest = iter(weighed[1:])
    legs = {
        name: replace(leg, parts=tuple(next(rest) for _ in leg.parts))
        for name, leg in anatomy.legs.items()
    }
    return Anatomy(weighed[0], legs)


def mend_limits(anatomy: Anatomy, stand_rad: dict[str, np.ndarray], notes: Notes) -> Anatomy:
    legs = {}
    for name, leg in anatomy.legs.items():
        near_rad = (stand_rad[name] + [[-_FREE_RAD], [_FREE_RAD]]).clip(*leg.limits_rad)
        joints = (
            joint if has_limits(joint) else replace(joint, limits_rad=tuple(limits))
            for joint, limits in zip(leg.joints, near_rad.T, strict=True)
        )
        legs[name] = replace(leg, joints=tuple(joints))
    if free := [j.name for leg in anatomy.legs.values() for j in leg.joints if not has_limits(j)]:
        notes.mend(f"These joints have no real limits, and get 90° each way: {some(free)}.")
    return replace(anatomy, legs=legs)


def _note_feet(anatomy: Anatomy, notes: Notes) -> None:
    sources = {leg.foot.source: leg for leg in anatomy.legs.values()}
    parts = [anatomy.torso, *(part for leg in anatomy.legs.values() for part in leg.parts)]
    has_meshes = any(shape.collides and shape.mesh for part in parts for shape in part.shapes)
    if set(sources) != {"ball"} or has_meshes:
        notes.mend("Only the torso, and a ball at the end of each leg, touch the floor.")
    for source, how in (("mass", "put at twice its centre of mass"), ("guess", "a guess")):
        if leg := sources.get(source):
            notes.warnings.append(
                f"No shape shows where {leg.parts[-1].name} ends, so its foot is {how}, "
                f"{leg.lengths_m[-1]:.3f} m from the joint. Before you drive the real robot, put "
                "the meshes beside the URDF or give --foot X,Y,Z."
            )


def _is_drawn(shape: Shape) -> bool:
    return not shape.collides and (shape.mesh is None or is_drawable(shape.mesh))


def _shaped_torso(anatomy: Anatomy, size_m: float) -> Part:
    """Its collision meshes become boxes. With no shape at all, it is a slab between the hips."""
    hips_m = np.array([leg.hip_m for leg in anatomy.legs.values()])
    slab = _box(np.vstack([hips_m + 0.07 * size_m, hips_m - 0.07 * size_m]))
    shapes = anatomy.torso.shapes
    solids = [_box(s.points_m) if s.mesh else s for s in shapes if s.collides] or [slab]
    looks = list(filter(_is_drawn, shapes)) or [replace(s, collides=False) for s in solids]
    frames_m = hips_m  # not the file's root, which may be on the floor or far away
    return replace(anatomy.torso, shapes=(*looks, *solids), frames_m=frames_m, children=())


def _shaped_leg(leg: Limb, size_m: float) -> Iterator[Part]:
    """Only its foot collides. A link that cannot be drawn is shown as a rod."""
    ends_m = [*(joint.origin[:3, 3] for joint in leg.joints[1:]), leg.foot.centre_m]
    for part, end_m in zip(leg.parts, ends_m, strict=True):
        is_last = part is leg.parts[-1]
        rod = _rod(
            end_m, leg.foot.radius_m if is_last else 0.04 * size_m, _DARK if is_last else _BLUE
        )
        shapes = list(filter(_is_drawn, part.shapes)) or [rod]
        if is_last:
            shapes.append(Shape("sphere", (leg.foot.radius_m,), shifted(end_m), collides=True))
        yield replace(
            part, shapes=tuple(shapes), frames_m=np.array([0 * end_m, end_m]), children=()
        )


def _box(points_m: np.ndarray) -> Shape:
    low, high = points_m.min(axis=0), points_m.max(axis=0)
    return Shape(
        "box", tuple(np.maximum(high - low, 1e-3)), shifted((low + high) / 2), True, _ORANGE
    )


def _rod(end_m: np.ndarray, radius_m: float, rgba: tuple[float, ...]) -> Shape:
    along = unit(end_m) if end_m.any() else np.eye(3)[2]
    across = unit(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
    pose = shifted(end_m / 2)
    pose[:3, :3] = np.column_stack([across, np.cross(along, across), along])
    return Shape(
        "cylinder", (radius_m, max(float(np.linalg.norm(end_m)), radius_m)), pose, False, rgba
    )


def _masses(parts: list[Part], size_m: float, wanted_kg: float | None, notes: Notes) -> np.ndarray:
    """The mass of each part, the torso first."""
    masses_kg = np.array([part.lump.mass_kg for part in parts], float)
    low_kg, high_kg = np.array(_BELIEVED_KG_M3) * size_m**3
    if high_kg < masses_kg.sum() and low_kg < masses_kg.sum() / 1000 < high_kg:
        notes.mend(f"Masses are in grams, as they sum to {masses_kg.sum():.0f}.")
        masses_kg /= 1000
    values = {lump.mass_kg for part in parts for lump in part.lumps}
    if len(values) < 2 or not masses_kg[0] or not low_kg < masses_kg.sum() < high_kg:
        total_kg = wanted_kg or float(f"{_USUAL_KG_M3 * size_m**3:.2g}")
        remedy = "" if wanted_kg else " Weigh the robot, and give --mass."
        notes.mend(f"The masses are placeholders, so {total_kg:g} kg is shared out.{remedy}")
        return total_kg / 2 * np.append(1, np.full(len(parts) - 1, 1 / (len(parts) - 1)))
    least_kg = masses_kg.sum() / 2000
    if light := [part.name for part, kg in zip(parts, masses_kg, strict=True) if kg < least_kg]:
        notes.mend(f"These links have next to no mass, and get {least_kg:.2g} kg: {some(light)}.")
        masses_kg = np.maximum(masses_kg, least_kg)
    if wanted_kg and not np.isclose(wanted_kg, masses_kg.sum(), rtol=1e-3):
        notes.mend(f"The masses are scaled from {masses_kg.sum():.3g} kg to {wanted_kg:g} kg.")
        masses_kg *= wanted_kg / masses_kg.sum()
    return masses_kg


def _is_believable(lump: Lump, points_m: np.ndarray) -> bool:
    """Some solid has this inertia, and it is about as large as the part."""
    least, middle, most = np.linalg.eigvalsh(lump.inertia_kg_m2 / lump.mass_kg)
    across_m = np.linalg.norm(np.ptp(points_m, axis=0))
    is_near = np.linalg.norm(lump.centre_m - points_m.mean(axis=0)) < 2 * across_m
    is_solid = least > 0 and least + middle >= most * (1 - 1e-3)
    return bool(is_near and is_solid and (0.02 * across_m) ** 2 < most < across_m**2)


def _solid(lump: Lump, points_m: np.ndarray, keep_centre: bool) -> Lump:
    """A uniform box around the points."""
    box = _box(points_m)
    sides_m = np.maximum(box.size, 0.15 * max(box.size))
    middle_m, squares = box.pose[:3, 3], sides_m**2
    is_inside = keep_centre and (np.abs(lump.centre_m - middle_m) <= sides_m / 2).all()
    inertia = np.diag(squares.sum() - squares) * lump.mass_kg / 12
    return Lump(lump.mass_kg, lump.centre_m if is_inside else middle_m, inertia)
