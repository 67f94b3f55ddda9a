"""What every physics engine must do."""

import importlib.util
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import robomdp
from robomdp.envs.opening import open_world
from robomdp.files import configs_folder
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_renderer
from tests.reading import assert_same_trajectory

pytestmark = pytest.mark.parametrize("engine", list(filter(importlib.util.find_spec, ENGINES)))
QUIET = {"angle_noise_rad": 0, "velocity_noise_rad_s": 0, "tilt_noise_rad": 0, "start_angle_rad": 0}
ACTIONS = [6, 9, 15, 1, 0, 13]


def walk(world, seeds, actions=ACTIONS):
    world.reset(seeds)
    rows = [world.step([action] * world.count) for action in actions]
    return type(rows[0]).join(rows)


@pytest.mark.slow
def test_a_trajectory_is_the_same_whatever_ran_before_or_beside_it(engine):
    with open_world(engine) as alone, open_world(engine, count=3) as crowd:
        first = walk(alone, [7])
        walk(alone, [8], ACTIONS[::-1])
        assert_same_trajectory(first, walk(alone, [7]))
        assert_same_trajectory(first, walk(crowd, [1, 7, 2])[1::3])


@pytest.mark.slow
@pytest.mark.parametrize(
    "source",
    [
        {"friction": [0.1, 1]},
        {"start_angle_rad": 0.03},
        {"start_heading_rad": 1},
        {"roughness_m": 0.02},
    ]
    + [{"mass_scale": [1, 2]}, {"lag_scale": [1, 2]}, {"latency_s": [0, 0.05]}]
    + [{noise: 0.01} for noise in QUIET if "noise" in noise],
    ids=str,
)
def test_the_seed_reaches_each_random_source(engine, source):
    fixed = QUIET | {"friction": 1, "start_heading_rad": 0}
    with open_world(engine, {"simulation": fixed}) as world:
        np.testing.assert_equal(walk(world, [0], [6]).next_state, walk(world, [1], [6]).next_state)
    with open_world(engine, {"simulation": fixed | source}) as world:
        first, second = walk(world, [0], [6]), walk(world, [1], [6])
    assert (first.next_state != second.next_state).any() or (
        first.channels["pose"] != second.channels["pose"]
    ).any()


def test_contacts_are_the_feet_that_carry_the_body(engine):
    with open_world(engine, {"simulation": QUIET}) as world:
        assert world.reset([0])[0, 36:42].all()
        lift_a = world.description.meaning.action_names.index("a:front_up b:front_down")
        assert walk(world, [0], [lift_a] * 2).next_state[-1, 36:42].tolist() == [0, 1, 0, 1, 0, 1]


def test_joints_keep_to_the_speed_limit(engine):
    config = {"simulation": QUIET, "servo": {"max_speed_rad_s": 1}, "timing": {"ticks_per_step": 5}}
    with open_world(engine, config, "joints") as world:
        angles = walk(world, [0], [[0, 1, 0] * 6]).next_state[0, 1:18:3]
    assert angles == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("torque_nm", "stands"), [(0.4, True), (0.05, False)])
def test_servos_too_weak_for_the_weight_let_the_body_sink(engine, torque_nm, stands):
    """With tibias upright, each knee bears about a sixth of 1.96 kg at 7 cm: 0.2 N m."""
    with open_world(engine, {"servo": {"max_torque_nm": torque_nm}}, "joints") as world:
        assert (walk(world, [0], [[0] * 18] * 5).channels["pose"][-1, 2] > 0.095) == stands


def test_a_disabled_leg_does_not_follow_its_targets(engine):
    with open_world(engine, {"simulation": {"disabled_legs": ["left_middle"]}}, "joints") as world:
        knees = walk(world, [0], [[0, 0, 0, 0, 0.5, 0, 0, 0, 0] * 2] * 2).next_state[-1, [13, 4]]
    assert knees == pytest.approx([0.5, 0], abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("gait", "stance_steps"), [("tripod", 2), ("ripple", 4), ("wave", 10)])
def test_a_gait_covers_a_stride_in_each_stance(engine, gait, stance_steps):
    walked = robomdp.run(gait, robot=engine, seed=0)
    assert walked.speed == pytest.approx(0.06 / (0.2 * stance_steps), rel=0.08)
    assert walked.supported > 0.9


@pytest.mark.slow
def test_a_film_moves_and_leaves_the_run_as_it_was(engine, tmp_path, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    filmed = robomdp.run("tripod", robot=engine, steps=2, seed=0, video=tmp_path / "walk.gif")
    assert filmed == robomdp.run("tripod", robot=engine, steps=2, seed=0)
    with Image.open(tmp_path / "walk.gif") as film:
        assert film.n_frames == 7  # equal frames would be merged


def test_latency_and_a_slower_servo_leave_the_joints_behind(engine):
    """On a ramp of 2.5 rad/s, each 10 ms costs 0.025 rad."""

    def hip_rad(**simulation):
        with open_world(engine, {"simulation": QUIET | simulation}, "joints") as world:
            return walk(world, [0], [[0.5, 0.5, 0] + [0] * 15]).next_state[0, 0]

    assert hip_rad() - hip_rad(latency_s=0.05) == pytest.approx(0.125, abs=0.01)
    assert hip_rad() - hip_rad(lag_scale=2) == pytest.approx(0.07, abs=0.01)


def test_a_heavier_body_overloads_servos_that_carry_a_light_one(engine):
    config = {"servo": {"max_torque_nm": 0.4}, "simulation": {"mass_scale": 8}}
    with open_world(engine, config, "joints") as world:
        assert walk(world, [0], [[0] * 18] * 5).channels["pose"][-1, 2] < 0.095


@pytest.mark.slow
def test_on_rough_ground_the_body_rides_the_bumps_and_repeats_its_path(engine):
    with open_world(engine, "rough") as world:
        gait = world.description.gaits["tripod"] * 5
        rows = walk(world, [0], gait)
        walk(world, [1], gait)
        assert_same_trajectory(rows, walk(world, [0], gait))
    assert rows.channels["pose"][2::2, 3:5].std() > 0.01
    assert 0.105 < rows.channels["pose"][1::2, 2].mean() < 0.135


def test_a_picture_holds_all_of_a_tall_body(engine, tmp_path):
    mast = (
        '<link name="torso"><visual><origin xyz="0 0 0.3"/><geometry><box size="0.04 0.04 0.6"/>'
        '</geometry><material name="shell"/></visual>'
    )
    text = (configs_folder() / "hexapod.urdf").read_text()
    (urdf := tmp_path / "tall.urdf").write_text(text.replace('<link name="torso">', mast))
    body = Body(robomdp.load_config({"body": {"urdf": str(urdf)}}).body)
    with closing(open_renderer(engine, body, robomdp.load_config().simulation)) as stage:
        picture = stage.picture().astype(int)
    orange_rows = np.flatnonzero((picture[..., 0] > picture[..., 2] + 50).any(axis=1))
    assert 5 < orange_rows[0] < 80
