"""What the MuJoCo engine promises beyond the suite that all engines share."""

import importlib.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engine_interface import InitialConditions
from robomdp.robots.sim.mujoco.body import free_position
from robomdp.robots.sim.mujoco.engine import MujocoEngine, poses_of
from robomdp.runtime.viewers.video import FrameViewer
from robomdp.task.gaits import GAITS
from tests.reading import assert_same_trajectory
from tests.robots.meshes import write_meshed_urdf

ROBOT, FULL_TORQUE = np.array([0]), np.full((1, 18), 2.0)


def standing_engine(settings=None, mass_scale=1.0):
    config = robomdp.load_config(settings)
    engine = MujocoEngine(config, Body(config.body), 1)
    engine.place(0, InitialConditions(np.zeros(18), 0, 1, mass_scale))
    return engine, engine.track(ROBOT, np.zeros((1, 25, 18)), FULL_TORQUE)


def speed(gait, robot="mujoco", **config):
    return robomdp.run(gait, robot=robot, config=config, steps=24, seed=0).speed


def test_joints_arrive_at_each_point_by_the_end_of_its_tick():
    path = np.cumsum(np.random.default_rng(0).uniform(-0.01, 0.01, (1, 10, 18)), axis=1)
    truth = standing_engine()[0].track(ROBOT, path, FULL_TORQUE)
    np.testing.assert_allclose(truth.angles_rad, path, atol=1e-4)


def test_a_rotor_speeds_up_at_its_torque_limit_over_its_inertia():
    """A lifted shin adds next to nothing to a rotor of 0.1 kg m²."""
    engine, _ = standing_engine({"servo": {"rotor_inertia_kg_m2": 0.1}})
    path = np.zeros((1, 30, 18))
    path[0, :, 1], path[0, 25:, 2] = np.minimum(np.arange(30) * 0.02, 0.3), 0.9
    truth = engine.track(ROBOT, path, FULL_TORQUE)
    assert truth.velocities_rad_s[0, -1, 2] == pytest.approx(2 / 0.1 * 5 * 0.02, rel=0.02)


@pytest.mark.parametrize("mass_scale", [1, 2])
def test_the_feet_carry_the_weight(mass_scale):
    _, truth = standing_engine(mass_scale=mass_scale)
    assert truth.foot_forces_n[0, -1].sum() == pytest.approx(1.96 * 9.81 * mass_scale, rel=1e-3)


def test_loaded_feet_have_the_configs_stiffness():
    config = {"simulation": {"foot_stiffness_n_m": 40_000}, "servo": {"max_torque_nm": 20}}
    depth_m = 0.105 - standing_engine(config, mass_scale=7)[1].pose[0, -1, 2]
    assert depth_m == pytest.approx(7 * 1.96 * 9.81 / 6 / 40_000, rel=0.05)


def test_results_do_not_depend_on_threads(monkeypatch):
    def walk(cores, count):
        monkeypatch.setattr("robomdp.robots.sim.mujoco.engine.usable_cores", lambda: cores)
        with open_world("mujoco", "rough", count=count) as world:
            world.reset(range(count))
            world.reset(range(count), np.arange(count) % 3 == 0)
            return [world.step([action] * count) for action in (6, 9, 15)][-1]

    assert_same_trajectory(threaded := walk(3, 25), walk(1, 25))
    assert_same_trajectory(threaded[:1], walk(1, 1))


def test_the_order_of_the_legs_in_the_config_changes_nothing():
    legs = robomdp.load_config().model_dump(mode="json")["body"]["legs"]
    backward = speed("tripod", body={"legs": dict(reversed(legs.items()))})
    assert backward == pytest.approx(speed("tripod"), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("gait", GAITS)
def test_distances_are_those_of_a_run_at_1_khz_and_of_pybullet(gait):
    assert speed(gait) == pytest.approx(speed(gait, simulation={"mujoco_step_s": 0.001}), rel=0.05)
    if importlib.util.find_spec("pybullet"):
        assert speed(gait) == pytest.approx(speed(gait, "pybullet"), rel=0.1)


def test_divergence_is_a_fault_that_logs_nothing_and_a_reset_recovers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with open_world("mujoco", count=2) as world:
        world.log_to("log")
        first = world.reset([0, 1])
        world.robot.engine._velocities[1, 0] = 1e11
        with pytest.raises(RobotError, match="diverged"):
            world.step([0, 0])
        np.testing.assert_equal(world.reset([0, 1]), first)
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_exported_urdf_with_meshes_and_fixed_joints_walks_and_is_drawn(tmp_path):
    body = {"urdf": str(write_meshed_urdf(tmp_path))}
    assert speed("tripod", body=body) == pytest.approx(speed("tripod"), rel=0.1)
    with open_world("mujoco", {"body": body}) as world:
        camera = FrameViewer(world)
        world.add_observer(camera)
        world.reset([0])
        red, green, blue = camera.picture()[115, 240].astype(int)
    assert red > green > blue + 50  # the orange torso


def test_a_missing_mesh_is_named(tmp_path):
    urdf = write_meshed_urdf(tmp_path)
    next(tmp_path.rglob("foot.obj")).unlink()
    with pytest.raises(ConfigError, match="foot.obj"):
        open_world("mujoco", {"body": {"urdf": str(urdf)}})


@given(st.floats(-3, 3), st.floats(-1.5, 1.5), st.floats(-3, 3))
def test_poses_turn_about_fixed_axes(roll, pitch, yaw):
    position = free_position(pose := np.array([1, 2, 3, roll, pitch, yaw]))
    turn = Rotation.from_quat(position[3:], scalar_first=True)
    assert turn.approx_equal(Rotation.from_euler("xyz", pose[3:]))
    np.testing.assert_allclose(poses_of(position), pose, atol=1e-9)
