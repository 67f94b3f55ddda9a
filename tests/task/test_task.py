import numpy as np
import pytest

import robomdp
from robomdp.config import load_config
from robomdp.envs.opening import open_world
from robomdp.errors import MismatchError, UserCodeError
from robomdp.task.task import Task
from tests.reading import read_log

CODE = """
import numpy as np
def lean(state): return state["torso_roll"] - state["torso_pitch"]
def feet(state): return state["*_contact"].sum(axis=1)
def backward(state, action, next_state): return -next_state["term.forward"] + action
def scalar(state): return 1.0
def misspelt(state): return state["torso_rol"]
"""


@pytest.fixture
def code(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


def logged(folder, policy="random", **keywords):
    robomdp.run(policy, log=folder / "log", seed=0, **keywords)
    return read_log(folder / "log")


def test_the_default_task_has_the_stated_state_and_actions():
    meaning = Task(load_config()).meaning
    assert meaning.state_units == ("rad",) * 18 + ("rad/s",) * 18 + ("flag",) * 6 + ("rad",) * 2
    assert (len(set(meaning.action_names)), meaning.period_s) == (16, 0.2)


def test_an_action_moves_each_tripod_along_a_straight_line():
    task = Task(load_config())
    start, end = map(task.actions.names.index, ["a:back_down b:back_up", "a:front_up b:back_down"])
    (targets,) = task.actions.targets(np.array([start]), np.array([end]))
    offsets = task.body.feet(targets) - task.body.stand_feet_m
    a, b = [-0.03, 0, 0], [-0.03, 0, 0.03]
    line = np.linspace([a, b] * 3, [[0.03, 0, 0.03], a] * 3, 11)[1:]
    np.testing.assert_allclose(offsets, line, atol=1e-5)


def test_a_turning_set_needs_no_code():
    up = {"up_m": 0.03}
    front, back = {"turn_rad": 0.15}, {"turn_rad": -0.15}
    positions = {
        "front_down": front,
        "back_down": back,
        "front_up": front | up,
        "back_up": back | up,
    }
    with open_world(None, {"actions": {"positions": positions}}) as world:
        world.reset([0])
        rows = [world.step([action]) for action in world.description.gaits["tripod"] * 3]
    assert rows[11].channels["pose"][0, 5] - rows[3].channels["pose"][0, 5] == pytest.approx(
        4 * 0.3, rel=0.1
    )


def test_the_reward_is_the_weighted_sum_of_the_logged_terms(tmp_path):
    rows = logged(tmp_path, steps=20)
    weights = list(load_config().reward.weights.values())
    np.testing.assert_allclose(rows.reward, rows.reward_terms @ weights)
    np.testing.assert_allclose(
        rows.reward_terms[:, -2], (rows.channels["contacts"].sum(axis=2) < 3).mean(axis=1)
    )


@pytest.mark.slow
@pytest.mark.parametrize("angles", ["measured", "commanded"])
def test_odometry_is_near_the_true_speed_but_is_not_it(tmp_path, angles):
    rows = logged(
        tmp_path, "tripod", steps=24, config={"sensing": {"speed": "estimated", "angles": angles}}
    )
    assert rows.reward_terms[:, 0].sum() == pytest.approx(rows.speed_m_s.sum(), rel=0.1)
    assert (rows.reward_terms[:, 0] != rows.speed_m_s).all()


def test_estimated_contacts_mostly_match_measured_ones(tmp_path):
    measured = logged(tmp_path / "m", "ripple", steps=12)
    estimated = logged(
        tmp_path / "e", "ripple", steps=12, config={"sensing": {"contacts": "estimated"}}
    )
    assert (measured.channels["contacts"] == estimated.channels["contacts"]).mean() > 0.9


def test_an_absent_field_is_left_out_of_the_state():
    config = {
        "sensing": {"velocities": "absent", "orientation": "absent"},
        "reward": {"tilt": 0},
        "grid": {"edges": {"feet_down": [3.5]}},
    }
    with open_world(None, config) as world:
        assert world.reset([0]).shape == (1, 24)
        assert "tilt" not in world.description.header.term_names


def test_a_time_limit_truncates(tmp_path):
    rows = logged(tmp_path, episodes=2, config={"episode": {"max_steps": 3}})
    assert rows.truncated.tolist() == [False, False, True] * 2
    assert not rows.terminated.any()
    assert len(set(rows.episode)) == 2


@pytest.mark.slow
def test_a_continuing_task_has_no_limit(tmp_path):
    rows = logged(tmp_path, steps=110, config={"episode": {"max_steps": "unlimited"}})
    assert rows.step.tolist() == list(range(110))


def test_a_fall_terminates_even_on_the_last_step():
    with open_world(None, {"episode": {"fall_tilt_rad": 0.1, "max_steps": 1}}, "joints") as world:
        world.reset([0])
        row = world.step([[0, 1, 0] * 3 + [0, -1, 0] * 3])
    assert (row.terminated.item(), row.truncated.item(), row.reward_terms[0, -1]) == (
        True,
        False,
        1,
    )


def test_without_an_imu_a_fall_is_seen_from_contacts():
    config = {"sensing": {"orientation": "absent"}, "reward": {"tilt": 0}}
    with open_world(None, config, "joints") as world:
        world.reset([0])
        falls = [world.step([[0, 1, 1] * 6]).terminated.item() for _ in range(2)]  # onto its belly
    assert falls == [False, True]


def test_history_holds_earlier_states_and_actions(tmp_path):
    rows = logged(tmp_path, steps=4, config={"state": {"history": 2}})
    earlier = np.column_stack([rows.state[:, :44], rows.action])
    np.testing.assert_equal(rows.state[2:, 44:], np.hstack([earlier[1:-1], earlier[:-2]]))
    assert rows.state[0, 88] == -1


def test_own_features_join_the_state_and_the_grid(tmp_path, code):
    config = {
        "features": {"lean": f"{code}:lean", "feet": f"{code}:feet"},
        "grid": {"edges": {"lean": [0]}},
    }
    rows = logged(tmp_path, steps=30, config=config)
    np.testing.assert_equal(rows.state[:, 44], rows.state[:, 42] - rows.state[:, 43])
    np.testing.assert_equal(rows.state[:, 45], rows.state[:, 36:42].sum(axis=1))
    code.unlink()  # so estimating can run none of it
    assert len(robomdp.estimate(tmp_path / "log").states) == 2


def test_an_own_reward_replaces_the_terms(tmp_path, code):
    rows = logged(tmp_path, steps=5, config={"reward": {"function": f"{code}:backward"}})
    np.testing.assert_allclose(rows.reward, rows.action - rows.speed_m_s)


@pytest.mark.parametrize(
    ("name", "message"),
    [("scalar", "one number per row"), ("misspelt", "torso_roll"), ("leen", "Did you mean 'lean'")],
)
def test_faulty_own_code_is_named(code, name, message):
    with pytest.raises(UserCodeError, match=message):
        robomdp.run(config={"features": {"mine": f"{code}:{name}"}})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"timing": {"ticks_per_step": 5}}, "seconds per step"),
        ({"sensing": {"angles": "commanded"}}, "sensing of angles"),
        ({"actions": {"groups": {"a": ["left_front"], "b": ["left_rear"]}}}, "foot positions"),
        ({"reward": {"forward": -1}}, "reward"),
    ],
)
def test_runs_that_mean_different_things_share_no_log(tmp_path, config, cause):
    logged(tmp_path, steps=1)
    logged(
        tmp_path, steps=1, config={"simulation": {"friction": 0.3, "disabled_legs": ["left_rear"]}}
    )
    with pytest.raises(MismatchError, match=cause):
        logged(tmp_path, steps=1, config=config)
