"""What every environment must do, here and behind a server."""

import re
import warnings
from contextlib import ExitStack, closing

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import robomdp
from robomdp.errors import ActionError, ConfigError, EpisodeError, RobotError
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from tests.reading import assert_same_trajectory, read_log

FINITE, JOINTS = "robomdp/Hexapod-v0", "robomdp/HexapodJoints-v0"
SHORT = {"episode": {"max_steps": 3}}


@pytest.fixture(scope="module")
def url():
    with (
        closing(ServedWorlds("mujoco", SHORT)) as worlds,
        Server(worlds, "127.0.0.1:0", None) as server,
    ):
        yield server.url


@pytest.fixture(params=["local", "remote"])
def make(request, url):
    robot = url if request.param == "remote" else None
    with ExitStack() as stack:
        yield lambda name=FINITE, **keywords: stack.enter_context(
            gymnasium.make(name, robot=robot, config=SHORT, **keywords)
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", [FINITE, JOINTS])
def test_check_env_passes_with_no_warning(make, name, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    env = make(name).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env)


def test_rendering_needs_no_screen(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with gymnasium.make(FINITE, render_mode="rgb_array") as env:
        env.reset()
        assert env.render().std() > 10


@pytest.mark.slow
def test_an_episode_is_logged_as_it_was_seen(make, tmp_path):
    env = make(log=tmp_path)
    first, _ = env.reset(seed=5)
    observations, rewards, _, truncations, infos = zip(*map(env.step, [3, 9, 1]), strict=True)
    seen = np.array(observations)
    observations[0][:] = 0  # which must not reach the log
    env.close()
    rows = read_log(tmp_path)
    np.testing.assert_equal(rows.state, [first, *seen[:-1]])
    np.testing.assert_equal(rows.next_state, seen)
    assert (rows.action.tolist(), rows.seed[0]) == ([3, 9, 1], 5)
    assert (tuple(rows.reward), truncations) == (rewards, (False, False, True))
    assert {info["cell"] for info in infos} <= set(robomdp.estimate(tmp_path).states)


def test_seed_0_differs_from_no_seed(make):
    env = make()
    assert not np.array_equal(env.reset()[0], env.reset(seed=0)[0])
    np.testing.assert_equal(env.reset()[0], (env.reset(seed=0), env.reset())[1][0])


def test_a_step_needs_a_running_episode(make):
    env = make()
    with pytest.raises(EpisodeError, match="No episode has started"):
        env.step(0)
    env.reset()
    for _ in range(3):
        env.step(0)
    with pytest.raises(EpisodeError, match="has ended"):
        env.step(0)


@pytest.mark.parametrize(
    ("name", "action", "message"),
    [
        (FINITE, 16, "no action 16. Give a whole number from 0 to 15"),
        (FINITE, -1, "no action -1"),
        (FINITE, 1.5, "no action 1.5"),
        (FINITE, np.nan, "no action nan"),
        (FINITE, "left", "not numeric"),
        (FINITE, [1, 2], "shape (2,)"),
        (JOINTS, [0] * 17, "Give 18 joint angles"),
        (JOINTS, [0, 1.1] + [0] * 16, "left_front_knee_target is 1.1. Give an angle from -1 to 1"),
        (JOINTS, [np.nan] * 18, "is nan"),
        (JOINTS, [np.inf] * 18, "is inf"),
    ],
)
def test_a_bad_action_is_refused_and_the_episode_goes_on(make, name, action, message):
    env = make(name)
    env.reset(seed=0)
    with pytest.raises(ActionError, match=re.escape(message)):
        env.step(action)
    assert env.step(env.action_space.sample())[0] in env.observation_space


def test_a_bad_seed_is_refused(make):
    with pytest.raises(ConfigError, match="seed is -3"):
        make().reset(seed=-3)


def test_after_a_stop_steps_give_the_reason_and_a_reset_recovers(make):
    env = make()
    env.reset()
    env.unwrapped.world.stop("the door opened")
    with pytest.raises(RobotError, match="the door opened"):
        env.step(0)
    env.reset()
    assert env.step(0)[0] in env.observation_space


def test_the_cell_wrapper_observes_the_cell(make):
    env = robomdp.CellObservation(make())
    cell, info = env.reset(seed=0)
    assert cell == info["cell"]
    assert cell in env.observation_space


@pytest.mark.slow
@pytest.mark.parametrize("actions", ["feet", "joints"])
def test_remote_trajectories_are_the_local_ones(serve, tmp_path, actions):
    server = serve(config=SHORT, log=tmp_path / "server")
    for name, robot in {"local": None, "remote": server.url}.items():
        robomdp.run(
            robot=robot, config=SHORT, actions=actions, steps=8, seed=3, log=tmp_path / name
        )
    local = read_log(tmp_path / "local")
    assert_same_trajectory(local, read_log(tmp_path / "remote"))
    assert_same_trajectory(local, read_log(tmp_path / "server" / actions.replace("feet", "")))
