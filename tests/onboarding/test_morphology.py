import re
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks.bodies import ANT, BENT, BODIES, SIX, STRAIGHT, Walker
from robomdp import load_config
from robomdp.errors import ConfigError
from robomdp.files import configs_folder
from robomdp.robots.body.kinematics import Body
from tests.onboarding.scrambling import scrambled
from tests.robots.meshes import write_meshed_urdf

HEXAPOD = (configs_folder() / "hexapod.urdf").read_text()
BUNDLED = Body(load_config().body)
SEEDS = st.integers(0, 2**32)


def test_the_bundled_body_gives_the_bundled_legs_and_needs_no_copy(quick_init):
    result, body = quick_init(configs_folder() / "hexapod.urdf")
    assert result.urdf == configs_folder() / "hexapod.urdf"
    assert load_config(result.config).body == load_config().body
    assert body.joint_names == BUNDLED.joint_names


@pytest.mark.slow
@settings(max_examples=6)
@given(SEEDS, st.sampled_from(["ant: head, jaws and tail, y forward", "dog", "radial, six legs"]))
def test_a_scrambled_body_has_the_same_legs_and_stands_the_same(quick_init, seed, name):
    _, plain = quick_init(BODIES[name].urdf())
    _, body = quick_init(scrambled(BODIES[name].urdf(), seed))
    assert body.leg_names == plain.leg_names
    np.testing.assert_allclose(body.stand_feet_m, plain.stand_feet_m, atol=1e-4)
    np.testing.assert_allclose(np.abs(body.stand_rad), np.abs(plain.stand_rad), atol=1e-3)


@pytest.mark.slow
@settings(max_examples=6)
@given(SEEDS, st.sampled_from(list(Rotation.create_group("O"))))
def test_up_and_forward_are_found_along_any_axes(quick_init, seed, turn):
    _, body = quick_init(scrambled(HEXAPOD, seed, turn))
    np.testing.assert_allclose(body.stand_feet_m, BUNDLED.stand_feet_m, atol=1e-4)


def test_flags_overrule_what_was_assumed(quick_init):
    result, body = quick_init(HEXAPOD, forward="-x", mass_kg=3)
    assert body.joint_names[0] == "right_rear_hip"
    assert not any("Forward" in line for line in result.assumptions)
    masses = re.findall(r'mass value="(.*?)"', result.urdf.read_text())
    assert sum(map(float, masses)) == pytest.approx(3)
    assert "left_middle" not in quick_init(HEXAPOD, ignore=["left_middle_hip"])[1].leg_names
    with pytest.raises(ConfigError, match="vertical"):
        quick_init(HEXAPOD, forward="z")


def test_a_head_jaws_and_a_tail_as_long_as_a_leg_are_not_legs(quick_init):
    result, body = quick_init(ANT.urdf())
    assert body.leg_names == BUNDLED.leg_names
    assert "Forward is +y in the file. If not, give --forward." in result.assumptions


@pytest.mark.parametrize("lost", [0, 4, 5])  # a front, a middle and a rear one
def test_legs_keep_their_names_when_one_is_missing(quick_init, lost):
    result, body = quick_init(Walker(SIX[:lost] + SIX[lost + 1 :], BENT).urdf())
    assert body.leg_names == BUNDLED.leg_names[:lost] + BUNDLED.leg_names[lost + 1 :]
    assert f"A leg is missing: {BUNDLED.leg_names[lost]}." in result.assumptions


def test_millimetres_and_placeholders_give_the_body_that_clean_figures_do(quick_init):
    _, clean = quick_init(Walker(SIX, STRAIGHT, limit='lower="-2.6" upper="2.6"').urdf())
    _, careless = quick_init(BODIES["CAD export: mm, y up, placeholders"].urdf())
    np.testing.assert_allclose(careless.stand_feet_m, clean.stand_feet_m, atol=2e-3)


def test_a_servo_that_counts_from_one_end_stands_within_its_limits(quick_init):
    turned = HEXAPOD.replace(
        'rpy="0 0 0"/><axis xyz="0 -1 0"', 'rpy="0 3.14159 0"/><axis xyz="0 -1 0"'
    )
    limit = r'(0 -1 0"/>\s*<limit) lower="-1" upper="1"'
    _, body = quick_init(re.sub(limit, r'\1 lower="0" upper="6.283"', turned))
    np.testing.assert_allclose(body.stand_feet_m, BUNDLED.stand_feet_m, atol=1e-4)
    assert body.stand_rad[:3] == pytest.approx([0, np.pi, np.pi], abs=1e-3)


def test_feet_are_found_in_the_meshes_of_a_package_under_another_name(quick_init, tmp_path):
    urdf = write_meshed_urdf(tmp_path)
    (tmp_path / "bug").rename(tmp_path / "bug-main")
    result, body = quick_init(tmp_path / "bug-main" / "urdf" / urdf.name)
    (lost,) = (line for line in result.assumptions if "missing" in line)
    assert "head.dae" in lost
    assert "foot.obj" not in lost
    np.testing.assert_allclose(body.stand_feet_m, BUNDLED.stand_feet_m, atol=2e-3)


@pytest.mark.parametrize(("name", "form"), [("shin.stl", "stl_ascii"), ("shin.dae", "dae")])
def test_meshes_that_mujoco_cannot_read_still_show_where_a_foot_is(
    quick_init, tmp_path, name, form
):
    shin = trimesh.creation.box(bounds=[(-0.005, -0.005, -0.125), (0.005, 0.005, 0)])
    shin.export(tmp_path / name, file_type=form)
    ball = '<origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/>'
    urdf = tmp_path / "robot.urdf"
    urdf.write_text(HEXAPOD.replace(ball, f'<geometry><mesh filename="{name}"/>'))
    assert quick_init(urdf)[1].stand_feet_m[:, 2] == pytest.approx(-0.12, abs=1e-3)


def test_a_foot_that_nothing_shows_is_guessed_with_a_warning(quick_init):
    bare = re.sub(r"<(visual|collision|inertial)>.*?</\1>", "", HEXAPOD, flags=re.S)
    assert "--foot" in quick_init(bare)[0].warnings[0]
    result, body = quick_init(bare, foot_m=[0, 0, -0.104])
    assert not result.warnings
    np.testing.assert_allclose(body.stand_feet_m, BUNDLED.stand_feet_m, atol=1e-3)


def test_a_urdf_on_one_line_gets_a_copy_since_pybullet_cannot_read_it(quick_init):
    result, _ = quick_init(HEXAPOD.replace("\n", " "))
    assert result.urdf.name == "robot.mended.urdf"


def chain_of_fixed_links(links):
    joint = '<joint name="j{0}" type="fixed"><parent link="l{0}"/><child link="l{1}"/></joint>'
    parts = [f'<link name="l{i}"/>' + joint.format(i, i + 1) for i in range(links)]
    return f'<robot name="r">{"".join(parts)}<link name="l{links}"/></robot>'


REFUSALS = {
    "Add xmlns:xacro": '<robot name="r"><xacro:leg side="left"/></robot>',
    "'femur' is not defined": HEXAPOD.replace('"0.07 0 0"', '"${femur} 0 0"'),
    "no legs": HEXAPOD.replace("revolute", "fixed"),
    "2 legs": Walker(SIX[::3], BENT).urdf(),
    "holds <sdf>": "<sdf/>",
    "line 1": "<robot>",
    'xyz="0,07 0 0"': HEXAPOD.replace('"0.07 0 0"', '"0,07 0 0"'),
    "nan": HEXAPOD.replace('value="1.0"', 'value="nan"'),
    "two parents": HEXAPOD.replace('child link="left_rear_coxa"', 'child link="left_front_coxa"'),
    "which is not a link": HEXAPOD.replace('link name="torso"', 'link name="body"'),
    "cannot hold the torso": replace(ANT, limit='lower="-0.02" upper="0.02"').urdf(),
    "limit of 100": chain_of_fixed_links(150),
    "limit is 2000": chain_of_fixed_links(2001),
    "nests": f"<robot>{'<a>' * 5000}{'</a>' * 5000}</robot>",
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_walk_is_refused_with_its_cause(quick_init, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        quick_init(REFUSALS[message])
