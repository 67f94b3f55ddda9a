import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import (
    ActionError,
    ConfigError,
    FileError,
    MismatchError,
    RobotError,
    UserCodeError,
)
from robomdp.estimation.policy import Policy
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.observers import RunObserver
from tests.reading import assert_same_trajectory, read_log

SHORT = {"episode": {"max_steps": 5}}


def test_the_summary_agrees_with_the_log_and_leaves_out_a_cut_episode(tmp_path):
    summary = robomdp.run(steps=12, config=SHORT, log=tmp_path, seed=1)
    rows = read_log(tmp_path)
    assert (summary.steps, summary.episodes, len(rows)) == (12, 3, 12)
    assert summary.speed == pytest.approx(rows.speed_m_s.mean())
    assert summary.discounted_return == pytest.approx(
        (0.95**rows.step * rows.reward)[:10].sum() / 2
    )
    assert rows.truncated[-1]


def test_a_drawn_seed_repeats_the_run(tmp_path):
    first = robomdp.run(steps=7, config=SHORT, log=tmp_path / "a")
    assert robomdp.run(steps=7, config=SHORT, log=tmp_path / "b", seed=first.seed) == first
    assert_same_trajectory(read_log(tmp_path / "a"), read_log(tmp_path / "b"))
    assert robomdp.run(steps=1).seed != first.seed


def test_a_stochastic_policy_is_sampled_and_its_probabilities_logged(tmp_path):
    def two_actions(state):
        return [[0.75, 0.25] + [0] * 14]

    robomdp.run(two_actions, robot="mujoco", epsilon=0.2, steps=300, log=tmp_path, seed=0)
    rows = read_log(tmp_path)
    chances = 0.8 * np.array(two_actions(None)[0]) + 0.2 / 16
    np.testing.assert_allclose(rows.action_probability, chances[rows.action])
    np.testing.assert_allclose(np.bincount(rows.action, minlength=16) / 300, chances, atol=0.08)


def test_an_own_policy_may_give_joint_targets(tmp_path):
    robomdp.run(lambda state: state["*_angle"] / 2, actions="joints", steps=3, log=tmp_path)
    rows = read_log(tmp_path)
    np.testing.assert_equal(rows.action, rows.state[:, :18] / 2)


@pytest.mark.parametrize(
    ("policy", "keywords", "error", "message"),
    [
        ("tripd", {}, ConfigError, "Did you mean 'tripod'"),
        ("random", {"epsilon": 2}, ConfigError, "epsilon is 2"),
        ("random", {"epsilon": "0.1"}, ConfigError, "epsilon is '0.1'"),
        (7, {}, ConfigError, "Unknown policy '7'"),
        ("random", {"steps": 0}, ConfigError, "steps is 0"),
        ("random", {"steps": 2.5}, ConfigError, "steps is 2.5"),
        ("random", {"steps": 1, "episodes": 1}, ConfigError, "not both"),
        ("random", {"seed": -1}, ConfigError, "seed is -1"),
        ("random", {"robot": "pybulet"}, ConfigError, "Did you mean 'pybullet'"),
        ("random", {"video": "walk.mp4"}, ConfigError, ".gif"),
        ("random", {"config": {"episode": {"max_steps": "unlimited"}}}, ConfigError, "of steps"),
        ("random", {"config": {"episode": {"max_steps": 2**40}}}, ConfigError, "less than"),
        (lambda state: [16], {}, ActionError, "no action 16"),
        (lambda state: [[0.5] * 16], {}, UserCodeError, "sum to 1"),
    ],
)
def test_a_bad_run_is_refused(policy, keywords, error, message):
    with pytest.raises(error, match=message):
        robomdp.run(policy, **keywords)


def test_a_policy_runs_only_on_its_task_and_predicts_only_its_reward(tmp_path):
    robomdp.run("ripple", steps=30, log=tmp_path, seed=0)
    model = robomdp.estimate(tmp_path)
    policy = Policy.from_solution(model, robomdp.solve(model, discount=0.95))
    assert robomdp.run(policy, steps=2).predicted_return == policy.predicted_return
    assert robomdp.run(policy, steps=2, config={"reward": {"tilt": 0}}).predicted_return is None
    with pytest.raises(MismatchError, match=r"seconds per step \(0.2 against 0.1\)"):
        robomdp.run(policy, config={"timing": {"ticks_per_step": 5}})


def test_a_stop_between_two_episodes_ends_the_loop():
    with open_world(None, SHORT) as world:
        episodes = EpisodeLoop(world).run(Actor("random", world.description), episode_seeds(0))
        next(episodes)
        world.stop("the cat came in")
        with pytest.raises(RobotError, match="the cat came in"):
            next(episodes)


def test_ctrl_c_keeps_the_steps_so_far(tmp_path):
    class Impatient(RunObserver):
        steps = 0

        def on_progress(self, steps):
            self.steps += steps
            if self.steps == 7:
                raise KeyboardInterrupt

        def on_summary(self, summary):
            self.summary = summary

    with pytest.raises(KeyboardInterrupt):
        robomdp.run(episodes=9, config=SHORT, log=tmp_path, observer=(observer := Impatient()))
    assert observer.summary.steps == len(read_log(tmp_path)) == 7


def test_a_stop_that_overtakes_a_reset_still_halts_the_robot(monkeypatch):
    with open_world() as world:
        calls, reset = [], world.robot.reset

        def overtaken_reset(*arguments):
            world.stop("the cat came in")
            calls.append("reset")
            return reset(*arguments)

        monkeypatch.setattr(world.robot, "reset", overtaken_reset)
        monkeypatch.setattr(world.robot, "stop", lambda: calls.append("stop"))
        with pytest.raises(RobotError, match="the cat came in"):
            world.reset([0], unless_stopped=True)
        assert calls[-1] == "stop"


def test_a_film_that_cannot_be_written_is_refused_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match="Cannot write"):
        robomdp.run(steps=1, video=tmp_path / "file" / "walk.gif", log=tmp_path / "log")
    assert not (tmp_path / "log").exists()


def test_physics_that_diverges_gives_an_error_and_no_rows(tmp_path):
    config = robomdp.load_config()  # no config that loads is this absurd
    absurd = config.simulation.model_copy(update={"mass_scale": (1e300, 1e300)})
    config = config.model_copy(update={"simulation": absurd})
    with pytest.raises(RobotError, match="diverged"):
        robomdp.run(robot="pybullet", config=config, steps=2, log=tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_turning_rate_is_that_of_the_logged_heading(tmp_path):
    summary = robomdp.run("tripod", robot="mujoco", config="turn", seed=0, log=tmp_path)
    headings_rad = np.unwrap(read_log(tmp_path).channels["pose"][:, 5])
    assert summary.turning_rate > 0.3
    assert summary.turning_rate == pytest.approx(np.diff(headings_rad).mean() / 0.2, rel=0.02)
    assert f"{summary.turning_rate:.3f} rad/s to the left (true)" in str(summary)
