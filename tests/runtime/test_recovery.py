"""A real robot in a small room, played by the virtual one."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError, ServiceError, UserCodeError
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.observers import Operator
from tests.boards import eventually, hurry, settings
from tests.reading import read_log

pytestmark = pytest.mark.slow

SMALL_ROOM = settings(max_distance_m=0.16)  # no whole number of half strides, which are 0.03 m


@pytest.fixture(autouse=True)
def _quick_to_get_up(monkeypatch):
    hurry(monkeypatch, settling=True)


def test_with_nobody_to_carry_it_the_robot_stops_at_the_limit(tmp_path):
    with pytest.raises(RobotError, match=r"max_distance_m.*Carry it back"):
        robomdp.run("tripod", robot="virtual", config=SMALL_ROOM, episodes=2, log=tmp_path)
    rows = read_log(tmp_path)
    assert 0.09 < rows.speed_m_s.sum() * 0.2 < 0.21
    assert (rows.truncated[-1], len(set(rows.episode))) == (True, 1)
    assert "pose" not in rows.channels


def test_retracing_brings_the_robot_back_and_is_not_logged(tmp_path):
    with open_world("virtual", SMALL_ROOM) as world:
        world.log_to(tmp_path)
        loop, places = EpisodeLoop(world, retrace=True), []
        for _ in loop.run(Actor("tripod", world.description), episode_seeds(0, 2)):
            places.append(world.robot.device.snapshot().pose[:2])
    assert np.linalg.norm(places[0]) > 0.09
    assert np.linalg.norm(places[1] - places[0]) < 0.08
    assert set(read_log(tmp_path).action) == set(world.description.gaits["tripod"])


def test_a_robot_that_lay_down_while_it_waited_gets_up_to_retrace():
    with open_world("virtual", settings(max_distance_m=0.16, idle_limit_s=1.0)) as world:
        list(EpisodeLoop(world).run(Actor("tripod", world.description), episode_seeds(0, 1)))
        eventually(lambda: not world.robot.device.snapshot().powered.any())
        world.retrace()
        assert np.linalg.norm(world.robot.device.snapshot().pose[:2]) < 0.07


def test_a_trail_too_long_to_keep_or_a_late_stop_leaves_the_robot_down(monkeypatch):
    monkeypatch.setattr("robomdp.runtime.local_world.LONGEST_TRAIL", 3)
    with open_world("virtual", SMALL_ROOM) as world:
        world.reset([0])
        for action in (0, 1):
            world.step([action])
        with pytest.raises(RobotError, match="too many steps"):
            world.retrace()
        assert not world.robot.device.snapshot().powered.any()
        world.reset([0])
        world.step([0])
        get_up = world.robot.reset

        def get_up_after_a_stop(*arguments):
            world.stop("the cat")
            return get_up(*arguments)

        monkeypatch.setattr(world.robot, "reset", get_up_after_a_stop)
        with pytest.raises(RobotError, match="the cat"):
            world.retrace()
        assert not world.robot.device.snapshot().powered.any()


def test_a_served_robot_has_one_driver_and_anyone_may_stop_it(serve):
    url = serve("virtual", SMALL_ROOM).url
    with open_world(url) as holder, robomdp.Client(url) as other:
        holder.reset([0])
        with pytest.raises(ServiceError, match="busy"):
            open_world(url)
        assert other.describe().is_hardware
        assert other.stop("mind the stairs") == 1
        with pytest.raises(RobotError, match="mind the stairs"):
            holder.step([0])
    assert robomdp.run(robot=url, steps=1).speed_source == "estimated"


def test_a_discarded_episode_leaves_both_logs_and_its_steps_are_taken_again(serve, tmp_path):
    class Clumsy(Operator):
        asked = 0

        def wants_discard(self):
            self.asked += 1
            return self.asked == 2

        def wait_until_carried_back(self, reason):
            return "discarded" in reason

    url = serve("virtual", SMALL_ROOM, tmp_path / "server").url
    summary = robomdp.run("tripod", robot=url, steps=3, log=tmp_path / "client", observer=Clumsy())
    assert (summary.steps, summary.episodes) == (3, 1)
    for log in ("server", "client"):
        assert read_log(tmp_path / log).step.tolist() == [0, 1, 2]


def test_at_a_terminal_d_discards_and_enter_goes_on(tmp_path):
    quick = "hardware = {gentle_speed_rad_s = 6.0, max_silence_s = 2.0}"
    (tmp_path / "room.toml").write_text(f'extends = "servo2040"\n{quick}')
    keys, terminal = pty.openpty()
    line = ["run", "--robot", "virtual", "--config", "room.toml", "--steps", "2", "--log", "log"]
    with subprocess.Popen(
        [sys.executable, "-m", "robomdp", *line],
        cwd=tmp_path,
        stdin=terminal,
        stderr=subprocess.PIPE,
    ) as run:
        for remark in run.stderr:
            if b"Press D" in remark:
                os.write(keys, b"d")
            elif b"press Enter" in remark:
                os.write(keys, b"\n")
    os.close(keys)
    os.close(terminal)
    assert run.returncode == 0
    assert len(list(tmp_path.glob("log/*.discarded"))) == 1
    assert read_log(tmp_path / "log").step.tolist() == [0, 1]


def test_a_reward_that_fails_lays_the_robot_down_at_once(tmp_path):
    (tmp_path / "mine.py").write_text("def reward(*_): return 1 / 0")
    config = SMALL_ROOM | {"reward": {"function": f"{tmp_path / 'mine.py'}:reward"}}
    with open_world("virtual", config) as world:
        world.reset([0])
        standing_m = world.robot.device.snapshot().pose[2]
        with pytest.raises(UserCodeError, match="ZeroDivisionError"):
            world.step([0])
        assert world.robot.device.snapshot().pose[2] < 0.6 * standing_m


def test_a_feature_that_fails_at_the_reset_lays_the_robot_down_at_once(tmp_path):
    (tmp_path / "mine.py").write_text("def f(_): return 1 / 0")
    with open_world("virtual", SMALL_ROOM | {"features": {"f": f"{tmp_path}/mine.py:f"}}) as world:
        with pytest.raises(UserCodeError, match="ZeroDivisionError"):
            world.reset([0])
        assert not world.robot.device.snapshot().powered.any()
