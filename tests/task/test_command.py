"""The command selects the reward, and changes nothing else."""

import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, DataError, MismatchError
from robomdp.learning.baselines import find_baselines
from tests.reading import read_log

WEIGHTS = dict.fromkeys(["forward", "veer", "drift", "tilt", "slip", "few_feet"], 0)
TRACKING = {
    "reward": WEIGHTS | {"velocity_error": -1, "turn_error": -0.5},
    "episode": {"command": [0.1, 0, 0]},
}


def make(config=TRACKING, **keywords):
    return gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", config=config, **keywords)


def expected_reward(terms, command):
    forward, left, turn = command
    miss_m_s = np.hypot(terms["forward"] - forward, terms["sideways"] - left)
    return -miss_m_s - 0.5 * abs(terms["turn"] - turn)


def test_the_command_may_change_at_any_step_and_moves_nothing(tmp_path):
    commands = [(0.2, 0.1, -0.3), (0.2, 0.1, -0.3), (0, 0, 1)]
    with make(log=tmp_path) as env, make(None) as plain:
        env.reset(seed=0, options={"command": commands[0]})
        plain.reset(seed=0)
        for step, command in enumerate(commands):
            if step == 2:
                env.unwrapped.set_command(command)
            state, reward, _, _, info = env.step(6 + step)
            assert reward == pytest.approx(expected_reward(info["reward_terms"], command))
            np.testing.assert_array_equal(state, plain.step(6 + step)[0])
        env.reset(seed=0)
        env.step(6)
    np.testing.assert_array_equal(read_log(tmp_path).channels["command"], [*commands, (0.1, 0, 0)])


def test_each_robot_of_a_batch_keeps_its_command_over_automatic_resets():
    config = TRACKING | {"episode": {"max_steps": 1}}
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 2, robot="mujoco", config=config)
    commands = np.array([[0.3, 0, 0], [0, 0.2, 1]])
    envs.reset(seed=0, options={"command": commands})
    for _ in range(2):
        _, rewards, _, _, info = envs.step([6, 6])
        terms = info["final_info"]["reward_terms"]
        np.testing.assert_allclose(rewards, expected_reward(terms, commands.T))
    envs.close()


@pytest.mark.parametrize("command", [(1, 2), "fast", (0, np.nan, 0), [(0, 0, 0)] * 2, (1e9, 0, 0)])
def test_a_bad_command_is_refused(command):
    with make() as env, pytest.raises(ConfigError, match="Give three numbers"):
        env.reset(options={"command": command})


def test_a_reward_that_would_ignore_a_command_refuses_it():
    with make(None) as env, pytest.raises(ConfigError, match="reward.velocity_error"):
        env.reset(options={"command": (0.1, 0, 0)})


def test_a_model_has_the_rewards_of_the_configs_command_whatever_was_commanded(tmp_path):
    with make(log=tmp_path) as env:
        env.reset(seed=0, options={"command": (0, 0, 1)})
        *_, info = env.step(6)
    expected = expected_reward(info["reward_terms"], TRACKING["episode"]["command"])
    assert robomdp.estimate(tmp_path).R.sum() == pytest.approx(expected)


def test_a_users_rewards_for_different_commands_are_not_averaged(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def reward(state, action, after):\n    return -after['term.velocity_error']\n"
    )
    reward = TRACKING["reward"] | {"function": f"{tmp_path}/mine.py:reward"}
    with make(TRACKING | {"reward": reward}, log=tmp_path) as env:
        env.reset(seed=0, options={"command": (0, 0, 1)})
        env.step(6)
    with pytest.raises(DataError, match=r"command \[0.0, 0.0, 1.0\].*--reward"):
        robomdp.estimate(tmp_path)
    model = robomdp.estimate(tmp_path, reward=lambda state, action, after: after["term.forward"])
    assert model.n_transitions == 1


def test_configs_with_different_commands_do_not_share_a_log(tmp_path):
    robomdp.run(robot="mujoco", config=TRACKING, steps=2, log=tmp_path)
    assert robomdp.estimate(tmp_path).n_transitions == 2
    backward = TRACKING | {"episode": {"command": [-0.1, 0, 0]}}
    with pytest.raises(MismatchError, match="command"):
        robomdp.run(robot="mujoco", config=backward, steps=2, log=tmp_path)


def test_a_refused_reset_leaves_the_command_of_the_running_episode(tmp_path):
    with make(log=tmp_path) as env:
        env.reset(seed=0, options={"command": (0, 0, 1)})
        with pytest.raises(ConfigError, match="retrace"):
            env.reset(options={"command": (0.2, 0, 0), "retrace": "yes"})
        with pytest.raises(ConfigError, match="three numbers"):
            env.reset(options={"command": "fast"})
        env.step(6)
    np.testing.assert_array_equal(read_log(tmp_path).channels["command"], [(0, 0, 1)])


def test_a_partial_reset_changes_the_commands_of_its_robots_only():
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 2, robot="mujoco", config=TRACKING)
    envs.reset(seed=0, options={"command": (0, 0, 1)})
    with pytest.raises(ConfigError, match="retrace"):
        envs.reset(options={"command": (0.2, 0, 0), "retrace": "yes"})
    envs.reset(options={"reset_mask": [False, True]})
    np.testing.assert_array_equal(envs.unwrapped.world.commands, [(0, 0, 1), (0.1, 0, 0)])
    envs.close()


@pytest.mark.parametrize("name", ["export.csv", "export.parquet"])
def test_an_export_keeps_the_commands_and_its_mixed_rewards_are_refused(tmp_path, name):
    with make(log=tmp_path / "log") as env:
        env.reset(seed=0)
        env.step(6)
        env.unwrapped.set_command((0, 0, 1))
        env.step(9)
    export = tmp_path / name
    robomdp.export(tmp_path / "log", export.suffix[1:], export)
    with pytest.raises(DataError, match="another command.*--reward"):
        robomdp.estimate(export)
    model = robomdp.estimate(export, reward="next.command.turn_rad_s")
    assert model.n_transitions == 2


def test_an_export_with_only_the_configs_command_needs_no_reward(tmp_path):
    robomdp.run(robot="mujoco", config=TRACKING, steps=2, log=tmp_path / "log")
    robomdp.export(tmp_path / "log", "csv", tmp_path / "export.csv")
    assert robomdp.estimate(tmp_path / "export.csv").n_transitions == 2


@pytest.mark.parametrize("speed_m_s", [0.15, -0.15])
def test_the_baseline_from_geometry_follows_the_command(speed_m_s):
    with make(TRACKING | {"episode": {"command": [speed_m_s, 0, 0]}}) as env:
        geometry, _ = find_baselines(env.unwrapped.description)
    # Each step is judged alone, so its mean speed may stay below the command.
    assert 0.25 < geometry.ideal["forward"] / speed_m_s < 1.25
