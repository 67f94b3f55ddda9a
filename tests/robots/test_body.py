import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from robomdp.config import load_config
from robomdp.config.schema import BodyConfig
from robomdp.robots.body.kinematics import Body

BODY = Body(load_config().body)
ANGLES = arrays(float, 18, elements=st.floats(-0.6, 0.6))

CROOKED = """<robot name="crooked">
  <link name="base"/><link name="mount"/><link name="a"/><link name="b"/><link name="toe"/>
  <link name="stump"/>
  <joint name="bolt" type="fixed"><parent link="base"/><child link="mount"/>
    <origin xyz="0.1 0.02 0" rpy="0.3 -0.2 0.9"/></joint>
  <joint name="one" type="revolute"><parent link="mount"/><child link="a"/>
    <origin xyz="0 0.03 0.01" rpy="1.2 0 0.4"/><axis xyz="0 0.6 0.8"/>
    <limit lower="-2" upper="2" effort="1" velocity="1"/></joint>
  <joint name="two" type="continuous"><parent link="a"/><child link="b"/>
    <origin xyz="0.07 0 0"/></joint>
  <joint name="tip" type="fixed"><parent link="b"/><child link="toe"/>
    <origin xyz="0 0.05 -0.04" rpy="0 1 0"/></joint>
  <joint name="three" type="continuous"><parent link="base"/><child link="stump"/>
    <origin xyz="-0.1 0 0"/><axis xyz="0 0 -1"/></joint>
</robot>"""


def test_the_hexapod_stands_as_its_drawing_says():
    assert BODY.stand_feet_m[1] == pytest.approx([0, 0.07 + 0.05 + 0.07, -0.1], abs=1e-6)
    assert BODY.stand_feet_m[3:] == pytest.approx(BODY.stand_feet_m[:3] * [1, -1, 1])


def test_kinematics_agree_with_pybullet_on_a_crooked_body(tmp_path):
    pybullet = pytest.importorskip("pybullet")
    urdf = tmp_path / "crooked.urdf"
    urdf.write_text(CROOKED)
    legs = {
        "long": {"link": "toe", "stand_rad": [0, 0]},
        "short": {"link": "stump", "foot_m": [0.1, 0, 0], "stand_rad": [0]},
    }
    feet = Body(BodyConfig(urdf=urdf, legs=legs)).feet(np.array([0.7, -1.1, np.pi / 2]))
    client = pybullet.connect(pybullet.DIRECT)
    robot = pybullet.loadURDF(str(urdf), physicsClientId=client)
    pybullet.resetJointState(robot, 1, 0.7, physicsClientId=client)
    pybullet.resetJointState(robot, 2, -1.1, physicsClientId=client)
    toe = pybullet.getLinkState(robot, 3, computeForwardKinematics=1, physicsClientId=client)[4]
    pybullet.disconnect(client)
    np.testing.assert_allclose(feet, [toe, (-0.1, -0.1, 0)], atol=1e-6)


@given(ANGLES)
def test_inverse_kinematics_undo_forward_kinematics(angles):
    np.testing.assert_allclose(BODY.reach(BODY.feet(angles)), angles, atol=1e-4)


def test_a_point_out_of_reach_keeps_the_joints_within_limits():
    assert np.abs(BODY.reach(BODY.stand_feet_m + 1)).max() <= 1


@given(ANGLES)
def test_the_quick_inverse_kinematics_undoes_the_forward_kinematics(angles):
    feet = BODY.feet(angles)
    np.testing.assert_allclose(BODY.feet(BODY.reach_quickly(feet)), feet, atol=3e-5)
    np.testing.assert_allclose(BODY.reach_quickly(feet), angles, atol=2e-3)
