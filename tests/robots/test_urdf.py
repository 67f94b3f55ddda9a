"""The URDF loader, which `init`, the engines and the identity digests share."""

import re

import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.body.urdf import MAX_FILE_BYTES, Urdf
from robomdp.robots.interface import RobotInfo
from robomdp.task.identity import identify
from robomdp.task.task import Task
from tests.robots.meshes import write_meshed_urdf

HEXAPOD = load_config().body.urdf.read_text()
ARM = """<robot name="arm">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.1" rpy="0 0 1.5707963268"/><mass value="2"/>
      <inertia ixx="1" iyy="2" izz="3"/>
    </inertial>
    <visual>
      <geometry><cylinder radius="0.1" length="0.2"/></geometry><material name="red"/>
    </visual>
    <collision>
      <geometry><mesh filename="package://arm/base.obj" scale="2 2 2"/></geometry>
    </collision>
  </link>
  <link name="upper"><visual><geometry><torus/></geometry></visual></link>
  <link name="lower"><collision><geometry><mesh filename="lost.stl"/></geometry></collision></link>
  <joint name="elbow" type="continuous">
    <parent link="upper"/><child link="lower"/><mimic joint="shoulder"/>
  </joint>
  <joint name="shoulder" type="revolute">
    <parent link="base"/><child link="upper"/><origin xyz="0 0 0.2"/><axis xyz="0 2 0"/>
    <limit lower="-1" upper="2" effort="3" velocity="inf"/>
  </joint>
</robot>"""


def written(folder, text):
    path = folder / "robot.urdf"
    path.write_text(text)
    return path


def test_a_chain_runs_from_the_root_whatever_the_order_of_the_file(tmp_path):
    shoulder, elbow = Urdf(written(tmp_path, ARM)).chain("lower")
    assert (shoulder.limits_rad, shoulder.effort_nm, shoulder.is_mimic) == ((-1, 2), 3, False)
    assert shoulder.axis.tolist() == [0, 1, 0]
    assert shoulder.origin[:3, 3].tolist() == [0, 0, 0.2]
    assert (elbow.limits_rad, elbow.is_mimic) == ((-np.pi, np.pi), True)


def test_a_link_gives_its_shapes_and_its_inertia_in_its_own_frame(tmp_path):
    urdf = Urdf(written(tmp_path, ARM))
    (visual, collision), (inertial,), has_unknown_shapes = urdf.link("base")
    assert (visual.size, visual.rgba, visual.collides) == ((0.1, 0.2), (1, 0, 0, 1), False)
    assert (collision.kind, collision.size, collision.collides) == ("mesh", (2, 2, 2), True)
    np.testing.assert_allclose(inertial.inertia_kg_m2, np.diag([2, 1, 3]), atol=1e-9)
    assert not has_unknown_shapes
    assert urdf.link("upper").has_unknown_shapes


def test_only_the_meshes_that_exist_are_listed(tmp_path):
    (tmp_path / "base.obj").touch()
    assert Urdf(written(tmp_path, ARM)).collision_mesh_paths() == [tmp_path / "base.obj"]


def test_an_edit_shows_in_the_xml_and_not_in_the_next_load(tmp_path):
    urdf = Urdf(written(tmp_path, ARM))
    urdf.robot.set("name", "edited")
    assert 'name="edited"' in urdf.to_xml()
    assert 'name="edited"' not in Urdf(urdf.path).to_xml()


BAD_FILES = {
    "line 1": "<robot>",
    "holds <sdf>": "<sdf/>",
    "is a xacro file": HEXAPOD.replace('"0.07 0 0"', '"${femur} 0 0"'),
    'xyz="0,07 0 0"': HEXAPOD.replace('"0.07 0 0"', '"0,07 0 0"'),
    "no attribute 'type'": HEXAPOD.replace(' type="revolute"', ""),
    "its own ancestor": HEXAPOD.replace('parent link="torso"', 'parent link="left_front_tibia"'),
    "nests": f"<robot>{'<a>' * 5000}{'</a>' * 5000}</robot>",
    "The limit is 10,000,000": HEXAPOD + " " * MAX_FILE_BYTES,
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_config_that_names_a_bad_urdf_is_refused_with_the_cause(tmp_path, message):
    config = load_config({"body": {"urdf": str(written(tmp_path, BAD_FILES[message]))}})
    with pytest.raises(ConfigError, match=re.escape(message)):
        Task(config)


def test_xacro_that_the_joints_do_not_depend_on_does_not_stop_a_config(tmp_path):
    text = HEXAPOD.replace("</robot>", '<gazebo reference="${name}"/></robot>')
    config = load_config({"body": {"urdf": str(written(tmp_path, text))}})
    assert len(Task(config).body.joint_names) == 18


def test_the_digests_are_those_that_stored_logs_hold(tmp_path):
    meshed = load_config({"body": {"urdf": str(write_meshed_urdf(tmp_path))}})
    simulated = identify(meshed, RobotInfo("mujoco", 1, is_hardware=False))
    assert (simulated.body, simulated.meshes) == ("b9c4f922", "b7bf4f2b")
    real = identify(load_config(), RobotInfo("COM3", 1, is_hardware=True))
    assert real.kinematics == "8854cee9"
