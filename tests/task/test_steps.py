"""Steps as actions: their geometry, and the table of their strides."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robomdp
from robomdp.errors import ConfigError
from robomdp.task.step_table import StepTable
from robomdp.task.task import Task

CONFIG = robomdp.load_config("omni")
TASK = Task(CONFIG)
TABLE = TASK.actions.table
actions = st.integers(0, len(TABLE.strides) - 1)
commands = st.tuples(*[st.floats(-9, 9, allow_subnormal=False)] * 3).map(np.array)
seeded = settings(max_examples=40, derandomize=True, deadline=None)


def feet_during(previous, action):
    return TASK.body.feet(TASK.actions.targets(np.array([previous]), np.array([action]))[0])


@seeded
@given(actions, actions, actions)
def test_a_step_ends_with_every_foot_down_and_in_a_pose_of_its_own(first, second, action):
    end_m = feet_during(first, action)[-1]
    np.testing.assert_allclose(end_m[:, 2], TASK.body.stand_feet_m[:, 2], atol=1e-5)
    np.testing.assert_allclose(end_m, feet_during(second, action)[-1], atol=1e-5)


@seeded
@given(actions, actions)
def test_three_feet_stay_down_and_keep_their_distances(previous, action):
    feet_m = feet_during(previous, action)
    is_down = np.isclose(feet_m[..., 2], TASK.body.stand_feet_m[:, 2], atol=1e-5).all(axis=0)
    assert is_down.sum() == (6 if previous == action == StepTable.STAND else 3)
    planted_m = feet_m[:, is_down]
    distances_m = np.linalg.norm(planted_m[:, :, None] - planted_m[:, None], axis=-1)
    assert np.ptp(distances_m, axis=0).max() < 1e-5


def test_the_planted_feet_push_one_stride_in_a_steady_walk():
    first, second = TASK.actions.gaits["tripod"]
    moves_m = feet_during(first, second)[-1] - feet_during(second, first)[-1]
    stride_m = CONFIG.steps.forward_m
    np.testing.assert_allclose(
        np.sort(moves_m[:, 0]), np.repeat([-stride_m, stride_m], 3), atol=1e-5
    )


@seeded
@given(commands)
def test_a_command_is_scaled_down_along_its_direction_once(command):
    scaled = TABLE.within_reach(command)
    np.testing.assert_allclose(np.cross(scaled, command), 0, atol=1e-9)
    assert 0 <= scaled @ command <= command @ command
    shares = scaled * CONFIG.timing.step_s / CONFIG.steps.longest_strides
    assert np.hypot(*shares[:2]) + abs(shares[2]) <= 1 + 1e-6
    np.testing.assert_array_equal(TABLE.within_reach(scaled), scaled)


def test_the_cap_says_what_it_allows_and_what_the_next_stride_needs():
    steps = CONFIG.steps.model_copy(update={"forward_m": 0.08, "levels": 4})
    table = StepTable(steps, 0.16, TASK.body.stand_feet_m, 0.3)
    assert table.cap_text.endswith("allows 0.25 m/s forward. The next stride needs 0.38.")


def test_a_cap_below_the_shortest_step_is_refused():
    with pytest.raises(ConfigError, match="max_speed_m_s is 0.01.*steps.levels"):
        StepTable(CONFIG.steps, CONFIG.timing.step_s, TASK.body.stand_feet_m, 0.01)


def test_steps_need_two_groups():
    groups = {leg: [leg] for leg in CONFIG.body.legs}
    with pytest.raises(ConfigError, match="two groups"):
        robomdp.load_config({"extends": "omni", "actions": {"groups": groups}})


def test_a_policy_for_another_swing_is_refused():
    other = Task(robomdp.load_config({"extends": "omni", "steps": {"lift_m": 0.012}}))
    assert "swing path" in TASK.meaning.difference(other.meaning)
