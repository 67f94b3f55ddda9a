import itertools

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import lsq_linear

from robomdp.config import load_config
from robomdp.errors import DataError
from robomdp.robots.body.bounding_shapes import bounding_shapes, enclosing_capsule
from robomdp.robots.body.clearance import Clearance, segment_distances_m
from robomdp.robots.body.kinematics import Body

BODY = Body(load_config().body)
CLEARANCE = Clearance(BODY)
COORDINATES = st.integers(-4, 4).map(lambda number: number / 20)  # often parallel, or equal


def body_with(tmp_path, old, new):
    text = BODY.urdf.read_text()
    assert old in text
    (tmp_path / "body.urdf").write_text(text.replace(old, new))
    return Body(load_config({"body": {"urdf": str(tmp_path / "body.urdf")}}).body)


@given(arrays(float, (4, 3), elements=COORDINATES))
def test_the_distance_of_two_segments_is_that_of_bounded_least_squares(points):
    a, b, c, d = points
    directions = np.column_stack([b - a, c - d])
    shares = lsq_linear(directions, c - a, bounds=(0, 1), method="bvls").x
    found = segment_distances_m(points[:2].T[None, ..., None], points[2:].T[None, ..., None])
    assert found.item() == pytest.approx(np.linalg.norm(directions @ shares - c + a), abs=1e-7)


@given(arrays(float, (9, 3), elements=COORDINATES))
def test_a_capsule_encloses_its_points(points):
    ends, radius = enclosing_capsule(points)
    axes = np.tile(ends.T[None, ..., None], (len(points), 1, 1, 1))
    as_segments = points[:, :, None, None].repeat(2, axis=2)
    assert segment_distances_m(axes, as_segments).max() <= radius + 1e-7


def test_a_box_gets_the_capsule_through_its_corners():
    shapes = bounding_shapes(BODY)
    assert shapes.capsule_radii_m[1] == pytest.approx(np.hypot(0.011, 0.01))
    assert sorted(shapes.capsule_ends_m[1, 0]) == pytest.approx([0, 0.07])
    assert shapes.torso_depth_m == pytest.approx(0.02)


def mujoco_distances(poses, as_capsules):
    """For each pose the least distance between two legs, and from a tibia to the torso."""
    mujoco = pytest.importorskip("mujoco")
    from robomdp.robots.sim.mujoco.body import body_spec

    spec = body_spec(BODY, load_config().simulation, looks=True)
    links = [spec.joint(name).parent for name in BODY.joint_names]
    for index, link in enumerate(links):
        link.geoms[0].name = f"box{index}"
        link.add_geom(
            name=f"capsule{index}",
            type=mujoco.mjtGeom.mjGEOM_CAPSULE,
            fromto=CLEARANCE.shapes.capsule_ends_m[index].T.ravel(),
            size=(CLEARANCE.shapes.capsule_radii_m[index], 0, 0),
        )
    spec.body("torso").geoms[0].name = "torso"
    model = spec.compile()
    data = mujoco.MjData(model)
    kind = "capsule" if as_capsules else "box"
    geoms = [model.geom(f"{kind}{index}").id for index in range(18)]
    between = [
        (geoms[i], geoms[j]) for i, j in itertools.combinations(range(18), 2) if i // 3 < j // 3
    ]
    to_torso = [(geom, model.geom("torso").id) for geom in geoms[2::3]]
    distances = []
    for pose in poses:
        for name, angle in zip(BODY.joint_names, pose, strict=True):
            data.joint(name).qpos = angle
        mujoco.mj_kinematics(model, data)
        distances.append(
            [
                min(mujoco.mj_geomDistance(model, data, *pair, 1, None) for pair in pairs)
                for pairs in (between, to_torso)
            ]
        )
    return np.array(distances)


POSES = np.random.default_rng(0).uniform(-1.3, 1.3, (160, 18))


def test_distances_between_legs_are_those_of_mujoco():
    expected = mujoco_distances(POSES, as_capsules=True)[:, 0]
    gaps = [CLEARANCE.smallest(pose) for pose in POSES]
    found = np.array([gap.distance_m for gap in gaps])
    are_legs = np.array([gap.other_leg is not None for gap in gaps])
    assert are_legs.sum() > 50
    assert (expected < 0).sum() > 5
    np.testing.assert_allclose(found[are_legs], expected[are_legs], atol=1e-6)
    assert (found[~are_legs] <= expected[~are_legs]).all()


def test_the_true_shapes_are_never_nearer_than_the_clearance():
    true = mujoco_distances(POSES, as_capsules=False).min(axis=1)
    found = np.array([CLEARANCE.smallest(pose).distance_m for pose in POSES])
    assert (found <= true + 1e-6).all()
    assert np.median(true - found) < 0.015


def test_a_foot_under_the_belly_is_as_far_from_the_torso_as_mujoco_says():
    pose = np.zeros(18)
    pose[3:6] = 0, -1, -1.3
    gap = CLEARANCE.smallest(pose)
    assert gap.parts == "leg left_middle and the torso"
    assert gap.distance_m == pytest.approx(mujoco_distances([pose], True)[0, 1], abs=1e-3)


def test_many_poses_give_the_narrowest_of_them_and_its_place():
    poses = np.random.default_rng(1).uniform(-0.2, 0.2, (30, 100, 18))
    poses[25, 7, [0, 3]] = -1, 1
    gap = CLEARANCE.smallest(poses)
    assert gap.distance_m == pytest.approx(CLEARANCE.smallest(poses[25, 7]).distance_m)
    assert (gap.parts, gap.pose) == ("legs left_front and left_middle", 2507)
    with pytest.raises(DataError, match="true_angles"):
        CLEARANCE.smallest(np.empty((0, 18)))


@pytest.mark.parametrize("suffix", ["stl", "obj"])
def test_a_mesh_is_measured_like_the_box_that_it_shows(tmp_path, suffix):
    trimesh.creation.box((70, 22, 20)).export(tmp_path / f"femur.{suffix}")
    mesh = f'<mesh filename="femur.{suffix}" scale="0.001 0.001 0.001"/>'
    body = body_with(tmp_path, '<box size="0.07 0.022 0.02"/>', mesh)
    np.testing.assert_allclose(
        bounding_shapes(body).capsule_radii_m, CLEARANCE.shapes.capsule_radii_m
    )


def test_a_collision_shape_that_covers_its_link_goes_before_the_visual(tmp_path):
    rod = '<origin xyz="0 0 -0.05"/><geometry><cylinder radius="0.004" length="0.1"/></geometry>'
    foot = '<origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry>'
    assert bounding_shapes(body_with(tmp_path, foot, rod)).capsule_radii_m[2] == pytest.approx(
        0.004
    )
    assert CLEARANCE.shapes.capsule_radii_m[2] == pytest.approx(np.hypot(0.007, 0.007))


def test_a_link_with_no_shape_is_a_thin_rod(tmp_path):
    body = body_with(tmp_path, '<box size="0.07 0.022 0.02"/>', '<mesh filename="missing.stl"/>')
    shapes = bounding_shapes(body)
    assert shapes.capsule_radii_m[1] == pytest.approx(0.03 * 0.22)
    assert sorted(shapes.capsule_ends_m[1, 0]) == pytest.approx([0, 0.07])
