from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ServiceError, UserCodeError
from robomdp.runtime.actor import Actor
from robomdp.runtime.episodes import EpisodeLoop, episode_seeds
from robomdp.runtime.local_robots import batch_size
from robomdp.runtime.observers import RunObserver
from tests.reading import assert_same_trajectory, read_log

# Tilts this small are reached by chance, so episodes differ in length.
UNEVEN = {"episode": {"max_steps": 6, "fall_tilt_rad": 0.025}}


class Listener(RunObserver):
    def on_summary(self, summary):
        self.summary = summary


def assert_same_as_one_robot(folder, policy, robots, episodes, steps, actions="feet", seed=3):
    played = []
    for name, count in {"one": 1, "batch": robots}.items():
        with open_world("mujoco", UNEVEN, actions, count) as world:
            world.log_to(folder / name)
            actor = Actor(policy, world.description, epsilon=0.3)
            played.append(list(EpisodeLoop(world).run(actor, episode_seeds(seed, episodes), steps)))
    assert played[0] == played[1]
    assert_same_trajectory(read_log(folder / "one"), rows := read_log(folder / "batch"))
    assert len(set(rows.episode)) == len(played[0])
    return played[0]


@pytest.mark.slow
@settings(max_examples=10)
@given(
    policy=st.sampled_from([("random", "feet"), ("random", "joints"), ("wave", "wave")]),
    robots=st.integers(2, 7),
    length=st.tuples(st.integers(1, 12), st.none()) | st.tuples(st.none(), st.integers(1, 50)),
    seed=st.integers(0, 99),
)
def test_a_batch_gives_the_episodes_and_log_of_one_robot(
    tmp_path_factory, policy, robots, length, seed
):
    folder = tmp_path_factory.mktemp("logs")
    assert_same_as_one_robot(folder, policy[0], robots, *length, policy[1], seed)


def test_each_robot_of_a_batch_has_its_own_history_and_unknown_steps(tmp_path):
    robomdp.run(robot="mujoco", config=UNEVEN, steps=200, seed=0, log=tmp_path / "first")
    model = robomdp.estimate(tmp_path / "first", history=1)
    policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.95))
    episodes = assert_same_as_one_robot(tmp_path, policy, 5, None, 61)
    assert len({episode.unknown_steps for episode in episodes}) > 1
    assert len({episode.steps for episode in episodes}) > 1


@pytest.mark.parametrize(
    ("robot", "max_steps", "episodes", "steps", "workers", "expected"),
    [
        ("mujoco", 100, None, None, 1, 1),
        ("mujoco", 100, 70, None, 1, 35),
        ("mujoco", 100, None, 250, 1, 3),
        ("mujoco", 100, 256, None, 8, 32),
        ("mujoco", 10**6, 256, None, 1, 1),
        ("mujoco", "unlimited", None, 500, 1, 1),
        ("virtual", 100, 256, None, 1, 1),
    ],
)
def test_a_batch_fits_its_run(robot, max_steps, episodes, steps, workers, expected):
    config = {"episode": {"max_steps": max_steps}}
    assert batch_size(robot, config, episodes, steps, workers) == expected


def test_a_policy_that_remembers_sees_one_episode_after_another_and_may_fail(tmp_path):
    seen = []

    def policy(state):
        seen.append(state.array[0].tolist())
        return [6 // (len(seen) < 9)]

    asked = {"robot": "mujoco", "config": UNEVEN, "episodes": 9, "log": tmp_path, "seed": 0}
    with pytest.raises(UserCodeError, match="ZeroDivisionError"):
        robomdp.run(policy, observer=(listener := Listener()), **asked)
    assert read_log(tmp_path).state.tolist() == seen[:8]
    assert listener.summary.steps == 8


def test_the_summary_holds_the_steps_before_a_server_vanished(serve):
    server, listener = serve("mujoco"), Listener()

    steps = iter(range(9))

    def policy(state):
        if next(steps) == 3:
            server.close()
        return [0]

    with pytest.raises(ServiceError):
        robomdp.run(policy, robot=server.url, seed=0, observer=listener)
    whole = robomdp.run(lambda _: [0], robot="mujoco", steps=3, seed=0)
    assert listener.summary == replace(whole, policy="policy")
