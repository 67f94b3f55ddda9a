import re
import shutil

import numpy as np
import pytest
import trimesh
from typer.testing import CliRunner

import robomdp
from robomdp.cli.app import app
from robomdp.errors import ConfigError, FileError
from robomdp.onboarding.ros import xacro_import
from robomdp.onboarding.ros.packages import PackageFinder
from robomdp.robots.body.kinematics import Body

OPENING = '<robot name="bug" xmlns:xacro="http://www.ros.org/wiki/xacro">'
ROBOT = f"""{OPENING}
  <xacro:arg name="femur" default="0.07"/>
  <xacro:property name="sizes" value="${{xacro.load_yaml('$(find bug)/sizes.yaml')}}"/>
  <xacro:include filename="$(find bug_parts)/leg.xacro"/>
  <link name="torso"/>
  <xacro:macro name="pair" params="row x">
    <xacro:leg name="l${{row}}" x="${{x}}" side="1"/>
    <xacro:leg name="r${{row}}" x="${{x}}" side="-1"/>
  </xacro:macro>
  <xacro:pair row="1" x="0.12"/><xacro:pair row="2" x="0"/><xacro:pair row="3" x="-0.12"/>
  <gazebo><parameters>$(find only_for_gazebo)/control.yaml</parameters></gazebo>
  ${{xacro.message('Größe') + xacro.warning('a template may print')}}
</robot>"""
LEG = f"""{OPENING}
  <xacro:macro name="hinge" params="parent child axis *origin">
    <joint name="to_${{child}}" type="revolute">
      <parent link="${{parent}}"/><child link="${{child}}"/><xacro:insert_block name="origin"/>
      <axis xyz="${{axis}}"/><limit lower="-1" upper="1" effort="2" velocity="6"/>
    </joint>
  </xacro:macro>
  <xacro:macro name="leg" params="name x side">
    <xacro:hinge parent="torso" child="${{name}}_coxa" axis="0 0 1">
      <origin xyz="${{x}} ${{side * 0.06}} 0" rpy="0 0 ${{side * pi / 2}}"/>
    </xacro:hinge>
    <xacro:hinge parent="${{name}}_coxa" child="${{name}}_femur" axis="0 1 0">
      <origin xyz="${{sizes.coxa}} 0 0"/>
    </xacro:hinge>
    <xacro:hinge parent="${{name}}_femur" child="${{name}}_tibia" axis="0 1 0">
      <origin xyz="$(arg femur) 0 0"/>
    </xacro:hinge>
    <link name="${{name}}_coxa"/><link name="${{name}}_femur"/>
    <link name="${{name}}_tibia">
      <visual><geometry><mesh filename="package://bug_parts/shin.stl"/></geometry></visual>
    </link>
  </xacro:macro>
</robot>"""


def package(folder, name):
    folder.mkdir(parents=True)
    (folder / "package.xml").write_text(f"<package><name>{name}</name></package>")
    return folder


@pytest.fixture
def template(tmp_path):
    """A workspace of two packages, in folders whose names are not the packages'."""
    own = package(tmp_path / "work space" / "src" / "bug-main", "bug")
    parts = package(own.parent / "vendor" / "parts", "bug_parts")
    (own / "sizes.yaml").write_text("coxa: 0.05")
    (parts / "leg.xacro").write_text(LEG)
    shin = trimesh.creation.box(bounds=[(-0.005, -0.005, -0.125), (0.005, 0.005, 0)])
    shin.export(parts / "shin.stl")
    (own / "urdf").mkdir()
    (own / "urdf" / "bug.urdf.xacro").write_text(ROBOT, encoding="utf-8")
    return own / "urdf" / "bug.urdf.xacro"


def expanded(tmp_path, text, **arguments):
    (tmp_path / "robot.xacro").write_text(text)
    return xacro_import.expand_xacro(PackageFinder(tmp_path / "robot.xacro", {}), arguments)


@pytest.mark.slow
def test_packages_includes_and_meshes_are_found_around_the_file(quick_init, template, capfd):
    result, body = quick_init(template)
    foot_m = body.feet(np.zeros(18))[0]
    assert foot_m == pytest.approx([0.12, 0.06 + 0.05 + 0.07, -0.12], abs=1e-3)
    assert "defaults: femur." in result.assumptions[0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_the_command_takes_arguments_and_the_folder_of_a_distant_package(
    template, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr("robomdp.onboarding.gait_choice.run_walk_trials", lambda *_: ())
    distant = tmp_path_factory.mktemp("far") / "away"
    shutil.move(template.parents[2] / "vendor" / "parts", distant)
    with pytest.raises(ConfigError, match="package 'bug_parts'.*--package bug_parts=FOLDER"):
        robomdp.init(template, out="my.toml")
    line = ["init", str(template), "--out", "my.toml", "--no-tune", "--arg", "femur:=0.09"]
    done = CliRunner().invoke(app, [*line, "--package", f"bug_parts={distant}"])
    assert done.exit_code == 0
    foot_m = Body(robomdp.load_config("my.toml").body).feet(np.zeros(18))[0]
    assert foot_m == pytest.approx([0.12, 0.06 + 0.05 + 0.09, -0.12], abs=1e-3)


@pytest.mark.slow
def test_options_that_would_have_no_effect_are_refused(quick_init, template):
    with pytest.raises(ConfigError, match="Did you mean 'femur'"):
        quick_init(template, xacro_args={"femer": 0.09})
    with pytest.raises(ConfigError, match="plain URDF"):
        quick_init(robomdp.load_config().body.urdf, xacro_args={"femur": 0.09})
    with pytest.raises(FileError, match="not a folder"):
        quick_init(template, packages={"bug_parts": "nowhere"})
    with pytest.raises(ConfigError, match="only define macros"):
        quick_init(template.parents[2] / "vendor" / "parts" / "leg.xacro")


MISTAKES = {
    "Give --arg legs=VALUE": '<link name="$(arg legs)"/>',
    "name 'femur' is not defined": '<link name="${femur}"/>',
    "lost.xacro": '<xacro:include filename="lost.xacro"/>',
    "without end": '<xacro:macro name="again"><xacro:again/></xacro:macro><xacro:again/>',
    "line 1": "<link>",
}


@pytest.mark.slow
@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_in_a_template_is_named(tmp_path, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        expanded(tmp_path, f"{OPENING}{MISTAKES[message]}</robot>")


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_a_template_is_read_in_the_encoding_that_it_declares(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{OPENING}<link name="Fuß${{1+1}}"/></robot>'
    (tmp_path / "robot.xacro").write_text(text, encoding=encoding)
    urdf, _ = xacro_import.expand_xacro(PackageFinder(tmp_path / "robot.xacro", {}), {})
    assert '<link name="Fuß2"/>' in urdf.decode()


def test_a_template_that_never_finishes_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(xacro_import, "MAX_SECONDS", 0.5)
    with pytest.raises(ConfigError, match="limit of 0.5 s"):
        expanded(tmp_path, OPENING + "${python.sum(python.range(10**15))}</robot>")


def test_the_nearest_package_wins_and_an_installed_one_comes_last(tmp_path, monkeypatch):
    own = package(tmp_path / "ws" / "src" / "robot" / "description", "description")
    near = package(own.parent / "legs", "parts")
    package(tmp_path / "ws" / "src" / "other" / "parts", "parts")
    for name in ("parts", "sensors"):
        package(tmp_path / "ros" / "share" / name, name)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    finder = PackageFinder(own / "urdf" / "robot.xacro", {})
    assert finder.folder("description") == own
    assert finder.folder("parts") == near
    assert finder.folder("sensors") == tmp_path / "ros" / "share" / "sensors"
    assert finder.folder("legs") is None  # that folder's package.xml gives another name
    assert finder.file(f"package://{'x' * 5000}/shin.stl") is None
