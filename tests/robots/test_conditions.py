"""Slopes, stairs, payloads, pushes, zero errors and weak legs, in every engine."""

import importlib.util
from contextlib import closing

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_renderer, open_simulator
from robomdp.robots.sim.pushes import Pushes
from tests.robots.meshes import write_meshed_urdf

each_engine = pytest.mark.parametrize("engine", list(filter(importlib.util.find_spec, ENGINES)))
each_servo = pytest.mark.parametrize("base", ["hexapod", "servo2040"])
QUIET = {"angle_noise_rad": 0, "tilt_noise_rad": 0, "start_angle_rad": 0, "start_heading_rad": 0}
MASS_KG = 1.96
BODY = Body(robomdp.load_config().body)


def stand(engine, base="hexapod", seed=0, ticks=25, body=None, **simulation):
    """The ground truth and the readings of a robot that is told to stand."""
    table = {"extends": base, "simulation": QUIET | simulation, "body": body or {}}
    config = robomdp.load_config(table)
    with closing(open_simulator(engine, config, Body(config.body))) as simulator:
        simulator.reset(np.array([seed]), np.array([True]))
        truth = simulator.drive(np.zeros((1, ticks, 18)))
        return truth, simulator.read(np.array([0]), truth)


@each_engine
@each_servo
@pytest.mark.parametrize("slope_rad", [0.3, -0.2])
def test_on_a_slope_the_torso_tilts_and_friction_holds_it(engine, base, slope_rad):
    truth, readings = stand(engine, base, ticks=50, slope_rad=slope_rad)
    assert readings["tilt"][0, -1] == pytest.approx([0, -slope_rad], abs=0.015)
    normal_n = MASS_KG * 9.81 * np.cos(slope_rad)
    assert truth.foot_forces_n[0, -1].sum() == pytest.approx(normal_n, rel=0.02)
    assert truth.pose[0, -1, 0] == pytest.approx(truth.pose[0, 24, 0], abs=0.001)


@each_engine
def test_without_friction_it_slides_down_at_g_sin_slope(engine):
    x_m = stand(engine, slope_rad=0.2, friction=0, start_heading_rad=3)[0].pose[0, ::10, 0]
    expected_m_s2 = -9.81 * np.sin(0.2) * np.cos(0.2)
    assert np.diff(x_m, 2) / 0.2**2 == pytest.approx(expected_m_s2, rel=0.02)


@each_engine
@pytest.mark.slow
def test_the_tripod_climbs_stairs(engine):
    """The third stair is from 1.7 to 2.4 m, and all feet are on it after 68 steps."""
    stairs = {"stair_height_m": 0.01, "stair_length_m": 0.7, "stairs_start_m": 0.3}
    with open_world(engine, {"simulation": QUIET | stairs}) as world:
        world.reset([0])
        rows = [world.step([action]) for action in world.description.gaits["tripod"] * 17]
    x_m, _, z_m = rows[-1].channels["pose"][0, :3]
    assert 1.9 < x_m < 2.2
    assert z_m == pytest.approx(0.104 + 3 * 0.01, abs=0.002)


@each_engine
def test_stairs_under_the_starting_feet_are_refused(engine):
    with pytest.raises(ConfigError, match="stairs_start_m is 0.1"):
        stand(engine, stair_height_m=0.01, stairs_start_m=0.1)


@each_engine
@each_servo
def test_a_payload_adds_its_weight_and_moves_the_centre_of_pressure(engine, base):
    truth, _ = stand(engine, base, payload_kg=1, payload_offset_m=[0.06, -0.03, 0.02])
    forces_n = truth.foot_forces_n[0, -1]
    assert forces_n.sum() == pytest.approx((MASS_KG + 1) * 9.81, rel=0.01)
    centre_m = forces_n @ BODY.feet(truth.angles_rad[0, -1])[:, :2] / forces_n.sum()
    assert centre_m == pytest.approx(np.array([0.06, -0.03]) / (MASS_KG + 1), abs=0.002)


@each_engine
def test_a_body_with_meshes_takes_a_payload(engine, tmp_path):
    urdf = write_meshed_urdf(tmp_path)
    without_extras, _ = urdf.read_text().split('<link name="base_link"/>')  # pybullet refuses them
    urdf.write_text(without_extras + "</robot>")
    truth, _ = stand(engine, body={"urdf": str(urdf)}, payload_kg=1)
    assert truth.foot_forces_n[0, -1].sum() == pytest.approx((MASS_KG + 1) * 9.81, rel=0.05)


@each_engine
@each_servo
def test_a_push_on_ice_gives_its_impulse(engine, base):
    push = {"push_force_n": 3, "push_duration_s": 0.13, "push_interval_s": 0.14}
    truth, _ = stand(engine, base, ticks=7, friction=0, **push)
    speed_m_s = np.linalg.norm(np.diff(truth.pose[0, -2:, :2], axis=0)) / 0.02
    assert 3 * 0.11 / MASS_KG < speed_m_s < 3 * 0.135 / MASS_KG  # it may end in the last tick


@pytest.mark.parametrize("seed", range(5))
def test_each_interval_holds_one_whole_push_whatever_the_tick(seed):
    push = {"push_force_n": 4, "push_duration_s": 0.13, "push_interval_s": 0.6}
    simulation = robomdp.load_config({"simulation": push}).simulation

    def impulses_n_s(tick_s):
        pushes = Pushes(simulation, tick_s, np.random.default_rng(seed))
        forces_n = np.array([pushes.next_force_n() for _ in range(round(3 / tick_s))])
        return forces_n.reshape(5, -1, 3).sum(axis=1) * tick_s

    np.testing.assert_allclose(np.linalg.norm(impulses_n_s(0.02), axis=1), 4 * 0.13)
    np.testing.assert_allclose(impulses_n_s(0.02), impulses_n_s(0.1))
    assert impulses_n_s(0.02)[:, 0].std() > 0.05


@each_engine
def test_zero_errors_move_the_joints_and_not_their_readings(engine):
    truth, readings = stand(engine, zero_error_rad=0.08)
    assert 0.06 < np.abs(truth.angles_rad[0, -1]).max() < 0.081
    np.testing.assert_allclose(readings["angles"][0, -1], 0, atol=0.003)


@each_engine
@pytest.mark.parametrize(("fixed_seed", "are_same"), [(None, False), (0, True)])
def test_zero_errors_are_redrawn_unless_they_have_a_seed(engine, fixed_seed, are_same):
    errors = {"zero_error_rad": 0.08, "zero_error_seed": fixed_seed}
    first, second = (stand(engine, seed=seed, **errors)[0].angles_rad[0, -1] for seed in (1, 2))
    assert np.allclose(first, second, atol=0.001) == are_same


@each_engine
@each_servo
def test_a_weak_leg_carries_no_more_than_its_torque_allows(engine, base):
    """Without friction, a knee of 0.1 N m and its gears hold under 2 N at 7 cm. A sixth is 3.2."""
    truth, _ = stand(engine, base, friction=0, weak_legs={"left_middle": 0.05})
    forces_n = truth.foot_forces_n[0, -1]
    assert forces_n[1] < 2.6 < np.delete(forces_n, 1).min()


@each_engine
@pytest.mark.parametrize(
    "simulation",
    [
        {"slope_rad": 0.2},
        {"stair_height_m": 0.03, "stairs_start_m": 0.3},
        {"payload_kg": 0.5, "payload_offset_m": [0, 0, 0.05]},
    ],
    ids=str,
)
@pytest.mark.slow
def test_pictures_show_the_floor_and_the_payload(engine, simulation):
    def picture(simulation):
        settings = robomdp.load_config({"simulation": simulation}).simulation
        with closing(open_renderer(engine, BODY, settings)) as renderer:
            renderer.set_pose(np.array([0, 0, 0.105, 0, 0, 0]), BODY.stand_rad)
            return renderer.picture()

    assert (picture(simulation) != picture({})).any(axis=2).mean() > 0.005
