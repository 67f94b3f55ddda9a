"""A robot with a tracker stays inside its polygon, and steers back only when that is safe."""

import time

import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.runtime.way_back import WayBack
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from tests.pretend import PORT, tuned_hardware
from tests.tracked import pretend_tracker, with_tracker

CONFIG = with_tracker()
TUNED = with_tracker(tuned_hardware())
REACH_M = 0.2  # of the feet, at least


@pytest.fixture
def robots(monkeypatch):
    return pretend_tracker(monkeypatch)


def clearance_m(robot):
    positions_m = np.array(robot.poses)[:, :2]
    return np.minimum(positions_m, [2, 1.2] - positions_m).min()


def walk_to_the_edge(world):
    cycle = world.description.gaits["tripod"]
    world.reset([0])
    while not world.step([cycle[world.step_numbers[0] % len(cycle)]]).truncated[0]:
        pass
    assert world.at_distance_limit


def test_it_halts_short_of_the_edge_by_its_stopping_distance_and_waits(robots):
    with pytest.raises(RobotError, match="edge of its area.*--retrace"):
        robomdp.run("tripod", robot=PORT, config=CONFIG, episodes=2, log=False)
    assert REACH_M + 0.1 < clearance_m(robots[0]) < 0.5


def test_the_distance_limit_counts_measured_travel_only(robots):
    near = {"extends": "servo2040", "hardware": {"max_distance_m": 0.2}}
    assert robomdp.run("tripod", robot=PORT, config=with_tracker(near), log=False).steps < 10
    slippery = with_tracker(near | {"simulation": {"friction": 0}, "episode": {"max_steps": 30}})
    assert robomdp.run("tripod", robot=PORT, config=slippery, log=False).steps == 30


@pytest.mark.parametrize("left_m", [None, 0.06, 0.0])
def test_it_steers_back_to_its_start_and_heading_from_a_curve(robots, left_m):
    config = CONFIG if left_m is None else TUNED | {"steps": TUNED["steps"] | {"left_m": left_m}}
    with open_world(PORT, config) as world:
        start = robots[0].poses[-1]
        walk = walk_to_the_edge if left_m is None else walk_a_curve
        walk(world)
        world.retrace()
        error = robots[0].poses[-1] - start
        assert np.hypot(*error[:2]) < 0.06
        assert abs(error[5]) < 0.25
        assert not world.at_distance_limit
    assert clearance_m(robots[0]) > REACH_M


def walk_a_curve(world):
    table = world.description.steps
    world.reset([0])
    while not world.at_distance_limit:
        world.step([table.nearest(np.array([0.03, 0, 0.09]), world.step_numbers[0] % 2)])


@pytest.mark.slow
@pytest.mark.parametrize("config", [CONFIG, TUNED], ids=["untuned", "tuned"])
def test_learning_needs_nobody_and_stays_inside(robots, tmp_path, config):
    learned = robomdp.learn(
        tmp_path / "learned", 100, robot=PORT, config=config, retrace=True, trial_steps=30, seed=0
    )
    assert learned.trial.speed_source == "measured"
    assert clearance_m(robots[0]) > REACH_M


def test_it_does_not_start_near_the_edge(robots):
    with open_world(PORT, CONFIG) as world:
        robots[0].shift[1] = 0.3
        with pytest.raises(RobotError, match="nearer the middle"):
            world.reset([0])
        assert not robots[0].is_up


@pytest.mark.parametrize("event", ["stop", "discard", "moved", "lifted", "covered"])
def test_it_never_sets_off_by_itself_after(robots, event):
    with open_world(PORT, CONFIG) as world:
        walk_to_the_edge(world)
        robot = robots[0]
        robot.shift[:3] = -0.3 * (event == "moved"), 0, 0.3 * (event == "lifted")
        robot.is_covered = event == "covered"
        robot.idle(1)
        if event in ("stop", "discard"):
            getattr(world, event)()
        moves = robot.moves
        for attempt in (world.retrace, world.retrace, lambda: world.reset([0])):
            with pytest.raises(RobotError):
                attempt()
        assert (robot.moves, robot.is_up) == (moves, False)


def test_after_a_fall_it_stays_down_until_it_is_brought_back(robots, monkeypatch):
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 1, robot=PORT, config=CONFIG, log=False)
    envs.reset()
    with monkeypatch.context() as patch:
        patch.setattr(envs.world.task, "terminated", lambda _: np.ones(1, bool))
        assert envs.step([0])[2][0]
    assert not robots[0].is_up
    for options in (None, {"retrace": True}):
        with pytest.raises(RobotError, match="has fallen"):
            envs.reset(options=options)
    assert not robots[0].is_up
    envs.reset(options={"brought_back": True})
    assert robots[0].is_up
    envs.close()


@pytest.mark.parametrize(("sign", "message"), [(0, "stuck"), (-1, "strayed")])
def test_a_way_back_that_leads_nowhere_is_given_up(robots, monkeypatch, sign, message):
    command = WayBack._command
    monkeypatch.setattr(WayBack, "_command", lambda *arguments: sign * command(*arguments))
    with open_world(PORT, CONFIG) as world:
        walk_to_the_edge(world)
        with pytest.raises(RobotError, match=message):
            world.retrace()
        assert world.at_distance_limit
        assert not robots[0].is_up
    assert clearance_m(robots[0]) > 0.1


def test_an_operator_cannot_steer_it_out_but_can_steer_it_back(robots):
    with open_world(PORT, TUNED) as world:
        table = world.description.steps
        world.is_steered = True
        world.reset([0])

        def push(left_m, steps):
            for step in range(steps):
                world.last_input_s = time.monotonic()
                row = world.step([table.nearest(np.array([0, left_m, 0]), step % 2)])
            return row.action[0]

        assert push(0.03, 30) == table.STAND
        assert clearance_m(robots[0]) > REACH_M + 0.1
        assert push(-0.03, 4) != table.STAND


@pytest.mark.slow
def test_a_server_keeps_the_area_for_every_client(robots):
    with Server(ServedWorlds(PORT, CONFIG), "127.0.0.1:0", None, None) as server:
        summary = robomdp.run("tripod", robot=server.url, episodes=2, retrace=True, log=False)
        assert (summary.episodes, summary.speed_source) == (2, "measured")
        with pytest.raises(RobotError, match="edge of its area"):
            robomdp.run("tripod", robot=server.url, retrace=True, log=False)
    assert clearance_m(robots[0]) > REACH_M
