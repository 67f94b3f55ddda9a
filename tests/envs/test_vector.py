import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import DictInfoToList

import robomdp
from robomdp.errors import ActionError, ConfigError, EpisodeError, RobotError
from robomdp.robots.sim.engines import default_engine
from robomdp.service.client.remote_world import RemoteWorld
from tests.reading import read_log

# Tilts this small are reached by chance, so the robots' episodes end at different steps.
UNEVEN = {"episode": {"max_steps": 3, "fall_tilt_rad": 0.02}}


def make(count=3, name="Hexapod", robot="mujoco", config=UNEVEN, **keywords):
    return gymnasium.make_vec(f"robomdp/{name}-v0", count, robot=robot, config=config, **keywords)


def trace(envs, steps=7):
    """Everything that the environment returns, with the infos as one dict for each robot."""
    envs = DictInfoToList(envs)
    envs.action_space.seed(0)
    results = [envs.reset(seed=5), *(envs.step(envs.action_space.sample()) for _ in range(steps))]
    envs.close()
    return results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "robot"),
    [("Hexapod", default_engine()), ("Hexapod", "mujoco"), ("HexapodJoints", "mujoco")],
)
def test_it_returns_what_gymnasiums_own_makes_of_single_environments(name, robot):
    same_step = {"autoreset_mode": AutoresetMode.SAME_STEP}
    native = make(3, name, robot)
    assert native.metadata.items() >= same_step.items()
    looped = make(3, name, robot, vectorization_mode="sync", vector_kwargs=same_step)
    assert (native.observation_space, native.action_space) == (
        looped.observation_space,
        looped.action_space,
    )
    np.testing.assert_equal(trace(native), trace(looped))


def test_the_log_holds_every_step_and_no_reset(tmp_path):
    (before, _), *steps = trace(make(log=tmp_path))
    rows = read_log(tmp_path)
    assert len(rows) == 3 * 7
    assert any(0 < (step[2] | step[3]).sum() < 3 for step in steps)
    for number, (after, rewards, _, _, infos) in enumerate(steps):
        logged = rows[3 * number : 3 * number + 3]
        reached = [info.get("final_obs", own) for info, own in zip(infos, after, strict=True)]
        np.testing.assert_equal([logged.state, logged.next_state], [before, np.array(reached)])
        np.testing.assert_equal(logged.reward, rewards)
        before = after


def test_changing_what_was_returned_leaves_the_log_alone(tmp_path):
    envs = make(config=None, log=tmp_path)
    envs.reset(seed=0)
    *arrays, info = envs.step([6, 9, 6])
    for array in (*arrays, info["speed_m_s"], info["reward_terms"]["forward"]):
        array[:] = 7
    envs.close()
    assert not any((column == 7).any() for column in read_log(tmp_path).columns().values())
    assert not read_log(tmp_path).terminated.any()


def test_over_grpc_it_is_the_same_with_one_message_for_each_batch(serve, monkeypatch):
    sent, ask = [], RemoteWorld._ask
    monkeypatch.setattr(
        RemoteWorld, "_ask", lambda w, *limit, **kind: sent.extend(kind) or ask(w, *limit, **kind)
    )
    remote = trace(make(robot=serve("mujoco", UNEVEN).url))
    np.testing.assert_equal(remote, trace(make()))
    assert sent.count("step") == 7


def test_with_autoreset_disabled_the_caller_resets_by_mask():
    envs = make(2, config={"episode": {"max_steps": 1}}, autoreset_mode="Disabled")
    with pytest.raises(EpisodeError, match="Reset all"):
        envs.reset(options={"reset_mask": np.array([True, False])})
    first, _ = envs.reset(seed=[3, 4])
    last, _, _, truncated, _ = envs.step([6, 6])
    assert truncated.all()
    states, _ = envs.reset(seed=[None, 4], options={"reset_mask": np.array([False, True])})
    np.testing.assert_equal(states, np.array([last[0], first[1]]))
    with pytest.raises(EpisodeError, match="has ended"):
        envs.step([6, 6])


def test_a_stop_holds_until_the_caller_resets():
    envs = make()
    envs.reset()
    envs.world.stop()
    with pytest.raises(RobotError, match="has stopped"):
        envs.step([0, 0, 0])
    assert envs.reset()[0] in envs.observation_space


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda: make(0), ConfigError),
        (lambda: make(robot="virtual"), ConfigError),
        (lambda: make(autoreset_mode=AutoresetMode.NEXT_STEP), ConfigError),
        (lambda: make(render_mode="human"), ConfigError),
        (lambda: make().reset(seed=[1, 2]), ConfigError),
        (lambda: make().reset(seed=-1), ConfigError),
        (lambda: make().step([0, 0, 0]), EpisodeError),
        (lambda: ((envs := make()).reset(), envs.step([0, 0])), ActionError),
    ],
)
def test_misuse_is_refused(misuse, error):
    with pytest.raises(robomdp.RobomdpError) as caught:
        misuse()
    assert caught.type is error


def test_a_numpy_count_is_taken_and_an_absurd_one_refused():
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", np.int64(2), robot="mujoco")
    assert len(envs.reset(seed=0)[0]) == 2
    envs.close()
    with pytest.raises(robomdp.RobomdpError, match="is closed"):
        envs.step([0, 0])
    with pytest.raises(robomdp.RobomdpError, match="Give 1 to 16,384"):
        gymnasium.make_vec("robomdp/Hexapod-v0", 10**9, robot="mujoco")
