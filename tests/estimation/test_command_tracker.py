"""Error diffusion, on a grid of whole-numbered velocities."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp.estimation.command_tracker import STAND, CommandTracker, TrackingTables

GRID = [v for v in itertools.product(range(-3, 4), repeat=3) if 0 < np.abs(v).sum() <= 3]
VELOCITIES = np.array([(0, 0, 0), *GRID, *GRID], float)
SWINGING = np.repeat([-1, 0, 1], [1, len(GRID), len(GRID)])
commands = st.tuples(*[st.floats(-4, 4, allow_subnormal=False)] * 3).map(np.array)
seeded = settings(max_examples=30, derandomize=True, deadline=None)


def make_tracker(allowed=None, weights=(1.0, 1.0, 1.0)):
    tables = TrackingTables.ideal(VELOCITIES, SWINGING, np.array(weights))
    return CommandTracker(tables, allowed)


def follow(tracker, command, steps):
    return np.array(
        [tracker.act(np.array([command]), np.array([False]))[0][0] for _ in range(steps)]
    )


@seeded
@given(commands)
def test_the_reach_of_an_octahedron_is_its_closed_form(command):
    expected = command / max(1, np.abs(command).sum() / 3)
    np.testing.assert_allclose(make_tracker().within_reach(command), expected, atol=1e-9)


@seeded
@given(commands)
def test_the_path_stays_within_a_step_of_the_commanded_one(command):
    command = command * min(1, 2.5 / (np.abs(command).sum() + 1e-9))
    actions = follow(make_tracker(), command, 60)
    assert np.abs(np.cumsum(VELOCITIES[actions] - command, axis=0)).max() <= 1
    groups = SWINGING[actions]
    assert ((groups[1:] != groups[:-1]) | (actions[1:] == STAND)).all()


def test_a_long_time_at_the_limit_does_not_delay_the_next_command():
    tracker = make_tracker()
    follow(tracker, (9, 2, 1), 200)
    assert VELOCITIES[follow(tracker, (-2, 0, 0), 1)][0, 0] <= -1
    assert follow(tracker, (0, 0, 0), 3).tolist() == [STAND] * 3


def test_it_keeps_to_the_allowed_actions():
    allowed = np.abs(VELOCITIES).sum(axis=1) <= 1
    actions = follow(make_tracker(allowed), (9, 9, 0), 40)
    assert allowed[actions].all()
    np.testing.assert_allclose(VELOCITIES[actions].mean(axis=0), (0.5, 0.5, 0), atol=0.03)


def test_an_axis_with_no_steps_is_dropped_from_the_command():
    reached = make_tracker(weights=(1.0, 0.0, 1.0)).within_reach(np.array([1.0, 5.0, 0.5]))
    np.testing.assert_allclose(reached, (1, 0, 0.5))


def test_a_replaced_action_sets_whose_turn_it_is():
    tracker = make_tracker()
    command = np.array([[2.0, 0, 0]])
    for taken in (1, 1 + len(GRID)):
        (action,), _ = tracker.act(command, np.array([False]), np.array([taken]))
        assert SWINGING[action] == 1 - SWINGING[taken]


@pytest.mark.parametrize(("own", "other", "expected"), [(0.9, 0, 5), (3, 1, 5), (3, 0.1, 7)])
def test_only_a_clear_observation_overrules_the_last_action(own, other, expected):
    distances = np.full((1, len(VELOCITIES)), 50.0)
    distances[0, [5, 7]] = own, other
    _, states = make_tracker().act(np.ones((1, 3)), np.array([False]), np.array([5]), distances)
    assert states.tolist() == [expected]
