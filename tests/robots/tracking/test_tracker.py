"""Measured speeds, lost steps, and the stops that a tracker causes."""

import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.sensors.odometry import travel_between
from robomdp.runtime.observers import RunObserver
from tests.pretend import PORT
from tests.reading import read_log
from tests.tracked import CAMERA, pretend_tracker, with_tracker

CONFIG = with_tracker()


@pytest.fixture
def robots(monkeypatch):
    return pretend_tracker(monkeypatch)


def walk(world, steps):
    cycle = world.description.gaits["tripod"]
    return [world.step([cycle[world.step_numbers[0] % len(cycle)]]) for _ in range(steps)]


def true_velocities(robot, steps):
    poses = np.array(robot.poses[-10 * steps - 1 :])
    return travel_between(poses[None])[0].reshape(steps, 10, 3).sum(axis=1) / 0.2


@pytest.mark.slow
def test_the_speed_from_rendered_frames_is_within_two_percent(monkeypatch):
    robots = pretend_tracker(monkeypatch, renders=True)
    config = with_tracker(tag_offset_m=[0.04, -0.02], tag_height_m=0.2)
    summary = robomdp.run("tripod", robot=PORT, config=config, steps=15, log=False)
    assert summary.speed == pytest.approx(true_velocities(robots[0], 15)[:, 0].mean(), rel=0.02)
    assert (summary.speed_source, summary.turning_source) == ("measured", "measured")


def test_each_step_gets_its_own_motion_in_spite_of_the_delay(robots, tmp_path):
    config = with_tracker(delay_s=0.15)
    robomdp.run("random", robot=PORT, config=config, steps=40, seed=1, log=tmp_path)
    true_m_s = true_velocities(robots[0], 40)[:, 0]
    del robots[0].poses[-8:]
    as_seen_m_s = true_velocities(robots[0], 40)[:, 0]  # with no allowance for the delay
    assert (read_log(tmp_path).speed_m_s - true_m_s).std() < 0.4 * (as_seen_m_s - true_m_s).std()


def test_feet_that_slip_earn_nothing_and_odometry_is_never_called_measured(robots):
    slippery = {"extends": "servo2040", "simulation": {"friction": 0}}
    tracked = robomdp.run("tripod", robot=PORT, config=with_tracker(slippery), steps=30, log=False)
    assert abs(tracked.speed) < 0.003
    assert "(measured)" in str(tracked)
    assert "estimated" not in str(tracked)
    blind = robomdp.run("tripod", robot="mujoco", config=slippery, steps=10)
    assert "measured" not in str(blind)
    assert "estimated" in blind.overview()["Return"]


def test_a_step_with_the_tag_lost_is_marked_earns_nothing_and_is_left_out(robots, tmp_path):
    with open_world(PORT, CONFIG) as world:
        world.log_to(tmp_path)
        world.reset([0])
        walk(world, 4)
        robots[0].is_covered = True
        walk(world, 1)
        robots[0].is_covered = False
        walk(world, 4)
    rows = read_log(tmp_path)
    is_lost = rows.channels["pose_lost"][:, 0]
    assert np.flatnonzero(is_lost).tolist() == [4, 5]  # the second lacks its starting pose
    assert (rows.speed_m_s[is_lost] == 0).all()
    assert np.isnan(rows.channels["tracked_pose"]).any(axis=1).tolist() == is_lost.tolist()
    assert rows.speed_m_s[6:] == pytest.approx(true_velocities(robots[0], 3)[:, 0], abs=0.06)
    assert sum(robomdp.estimate(tmp_path).left_out.values()) == 2


def test_a_summary_counts_lost_steps_apart_and_leaves_them_out_of_the_speed(robots):
    class Hand(RunObserver):
        def on_step(self, rows):
            robots[0].is_covered = rows.step[0] == 7

    summary = robomdp.run("tripod", robot=PORT, config=CONFIG, steps=14, log=False, observer=Hand())
    assert (summary.lost_steps, summary.late_steps) == (2, 0)
    assert summary.speed == pytest.approx(true_velocities(robots[0], 14)[:, 0].mean(), rel=0.05)


@pytest.mark.parametrize("fault", ["is_covered", "is_frozen"])
@pytest.mark.parametrize("pause_s", [0, 0.2])
def test_a_pose_that_is_old_or_frozen_stops_the_robot_until_it_is_back(robots, fault, pause_s):
    with gymnasium.make("robomdp/Hexapod-v0", robot=PORT, config=CONFIG, log=False) as env:
        cycle = env.unwrapped.description.gaits["tripod"]
        robot = robots[0]
        env.reset()
        assert not env.step(cycle[0])[4]["pose_lost"]
        setattr(robot, fault, True)

        def walk_blind():
            for step in range(1, 4):
                assert env.step(cycle[step % len(cycle)])[4]["pose_lost"]
                robot.idle(pause_s)

        with pytest.raises(RobotError, match="no pose from the last 0.5 s"):
            walk_blind()
        assert not robot.is_up
        with pytest.raises(RobotError, match="no pose"):
            env.reset()
        assert not robot.is_up
        setattr(robot, fault, False)
        env.reset()
        assert robot.is_up


@pytest.mark.parametrize(
    ("shift", "message"),
    [([0, 0, 0.3, 0, 0, 0], "been lifted"), ([0, 0.3, 0, 0, 0, 0], "farther than its legs")],
)
def test_a_robot_that_is_picked_up_stops(robots, shift, message):
    with open_world(PORT, CONFIG) as world:
        world.reset([0])
        walk(world, 2)
        robots[0].shift[:] = shift
        with pytest.raises(RobotError, match=message):
            walk(world, 1)
        assert not robots[0].is_up


@pytest.mark.parametrize("axis", [0, 2, 5])
def test_no_episode_starts_by_itself_after_it_was_handled_even_if_it_was_put_back(robots, axis):
    with open_world(PORT, CONFIG) as world:
        world.reset([0])
        walk(world, 2)
        robot = robots[0]
        robot.shift[axis] = 0.7
        robot.idle(0.4)
        feed = world._sensors._sensors[-1]._feed
        for sample in feed.take():  # as the feed's thread would have seen them meanwhile
            feed.add(sample)
        robot.shift[axis] = 0
        robot.idle(0.4)
        with pytest.raises(RobotError, match="The robot has been"):
            world.reset([0], unless_stopped=True)
        assert not robot.is_up
        world.reset([0])  # a person asks for it
        assert robot.is_up


def test_the_same_config_runs_in_a_simulator_on_its_true_pose():
    config = CONFIG | {"imu": {"port": "/dev/none"}, "log": {"channels": ["tracked_pose"]}}
    summary = robomdp.run("tripod", robot="mujoco", config=config, steps=10, seed=0)
    assert (summary.speed_source, summary.turning_source) == ("true", "true")
    assert summary.speed > 0.1


def test_configs_without_the_new_sections_are_logged_as_before():
    plain = robomdp.load_config("feetech").portable()
    assert not {"tracker", "imu"} & plain.keys()
    assert "min_carried_weight" not in plain["hardware"]
    assert "camera" not in robomdp.load_config(CONFIG).portable()["tracker"]


@pytest.mark.parametrize(
    ("tracker", "message"),
    [
        ({}, "either a camera"),
        (CAMERA | {"function": "pose.py:pose"}, "either a camera"),
        (CAMERA | {"camera": True}, "a number below 100"),
        ({"camera": 0}, "4 or more floor tags"),
        ({"camera": 0, "corners_m": CAMERA["corners_m"]}, "camera_height_m"),
        (CAMERA | {"tag_height_m": 1.5}, "twice as high"),
        (CAMERA | {"corners_m": CAMERA["corners_m"][::-1]}, "anticlockwise"),
        (CAMERA | {"corners_m": [[0, 0], [2, 0], [1, 0.3], [2, 2], [0, 2]]}, "convex"),
        (CAMERA | {"corners_m": [[0, 0], [1, 0], [2, 0], [3, 0]]}, "convex"),
        (CAMERA | {"corners_m": [[0, 0], [0, 0], [2, 0], [0, 2]]}, "convex"),
    ],
)
def test_a_bad_tracker_is_refused(tracker, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.load_config({"extends": "servo2040", "tracker": tracker})
