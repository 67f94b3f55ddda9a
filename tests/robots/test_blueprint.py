import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.blueprint import Blueprint, outward_hip
from robomdp.robots.body.kinematics import Body

HIPS = outward_hip(0, 0.07), outward_hip(0.12, 0.06), outward_hip(-0.12, 0.06)


def test_the_measurements_of_the_bundled_hexapod_build_its_twin(tmp_path):
    blueprint = Blueprint(0.05, 0.07, 0.1, HIPS)
    urdf = tmp_path / "twin.urdf"
    urdf.write_text(blueprint.urdf())
    twin = Body(load_config({"body": {"urdf": str(urdf)}}).body)
    bundled = Body(load_config().body)
    angles = np.random.default_rng(0).uniform(-1, 1, (5, 18))
    assert twin.joint_names == bundled.joint_names
    np.testing.assert_allclose(twin.feet(angles), bundled.feet(angles), atol=1e-6)


def test_a_blueprint_prints_its_links_and_left_hips():
    text = repr(Blueprint(0.05, 0.07, 0.1, HIPS))
    assert "coxa 0.05 m, femur 0.07 m, tibia 0.1 m" in text
    assert "left_middle  0 m forward, 0.07 m left, 0 m up; 90° left of forward" in text
    assert "right_" not in text


def test_millimetres_are_not_taken_for_metres():
    with pytest.raises(ConfigError, match="coxa is 50 m"):
        Blueprint(50, 70, 100, HIPS)
