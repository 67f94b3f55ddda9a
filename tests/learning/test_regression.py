from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist, pdist

import robomdp
from robomdp.envs.opening import open_world
from robomdp.learning.online.inputs import InputSpace, farthest_points
from robomdp.learning.online.kernel import negative_log_posterior
from robomdp.learning.online.kinematic_features import KinematicFeatures
from robomdp.learning.online.regression import Regression
from robomdp.logs.transitions import Transitions


def walk(actions, config=None):
    with open_world("mujoco", config) as world:
        world.reset([0])
        return world.description, Transitions.join([world.step([action]) for action in actions])


@cache
def random_walk():
    return walk(np.random.default_rng(0).integers(16, size=100))


@cache
def fitted():
    description, rows = random_walk()
    space = InputSpace(description, symmetry=True)
    return space, rows, Regression(space, rows, None, None)


def test_mirrored_actions_lead_to_mirrored_states():
    exact = dict.fromkeys(["start_angle_rad", "angle_noise_rad", "velocity_noise_rad_s"], 0.0)
    config = {"simulation": exact | {"tilt_noise_rad": 0.0}, "state": {"history": 1}}
    actions = np.array([3, 6, 9, 12, 1, 14])
    description, rows = walk(actions, config)
    _, opposite = walk(actions % 4 * 4 + actions // 4, config)  # the tripods trade places
    sensed = [entry.unit != "index" for entry in description.entries]
    images = description.mirror.states(rows.next_state)
    np.testing.assert_allclose(images[:, sensed], opposite.next_state[:, sensed], atol=0.01)


def test_a_lopsided_body_has_no_mirror():
    legs = robomdp.load_config().body.model_dump()["legs"]
    legs["left_front"]["stand_rad"] = [0.3, 0, 0]
    assert walk([0], {"body": {"legs": legs}})[0].mirror is None


@pytest.mark.slow
def test_the_data_decides_what_the_mirror_is_worth():
    space, rows, walking = fitted()
    one_sided = replace(rows, reward=rows.action // 4 - rows.action % 4.0)  # tripod a against b
    lopsided = Regression(space, one_sided, None, None)
    assert lopsided.kernel.parameters.symmetry < 0 < 0.8 < walking.kernel.parameters.symmetry


def test_kinematic_features_explain_most_of_the_true_speed():
    description, rows = random_walk()
    forward = KinematicFeatures(description.kinematics).features(rows.state, rows.action)[:, 0]
    assert np.corrcoef(forward, rows.speed_m_s)[0, 1] > 0.95


@pytest.mark.parametrize("limp", [(), (0,), (1, 5)])
def test_legs_that_do_not_follow_their_targets_are_found(limp):
    legs = [*robomdp.load_config().body.legs]
    config = {"simulation": {"disabled_legs": [legs[foot] for foot in limp]}}
    description, rows = walk(np.random.default_rng(0).integers(16, size=30), config)
    assert KinematicFeatures(description.kinematics).limp_feet(rows.action, rows.next_state) == limp


def test_rewards_and_errors_are_those_of_the_textbook_process():
    space, rows, regression = fitted()
    kernel, states, unit = regression.kernel, rows.next_state[-3:], rows.reward.std()
    seen = space.points(rows.state, rows.action, np.zeros(len(rows)))
    asked = space.points(states.repeat(16, axis=0), np.tile(np.arange(16), 3), np.zeros(48))
    across = kernel.between(asked, seen)
    gain = across @ np.linalg.inv(
        kernel.between(seen, seen) + kernel.parameters.noise * np.eye(len(rows))
    )
    predicted = regression.predict(states)
    mean = rows.reward.mean() + gain @ (rows.reward - rows.reward.mean())
    variance = np.diag(kernel.between(asked, asked) - gain @ across.T)
    np.testing.assert_allclose(predicted.reward.ravel(), mean, atol=1e-3)
    np.testing.assert_allclose(predicted.error.ravel(), unit * np.sqrt(variance), atol=1e-3)


@pytest.mark.parametrize("signs", [[1], [1, -1]])
def test_the_likelihood_has_the_gradient_that_it_claims(signs):
    random = np.random.default_rng(0)
    groups, features = random.normal(size=(2, 12, 1)), random.normal(size=12)
    distances = np.array([[cdist(x, sign * x).ravel() ** 2 for x in groups] for sign in signs])
    given = np.zeros(6), distances, np.outer(features, features).ravel(), random.normal(size=12)
    at = random.normal(size=6) / 2
    slopes = approx_fprime(at, lambda parameters: negative_log_posterior(parameters, *given)[0])
    np.testing.assert_allclose(negative_log_posterior(at, *given)[1], slopes, atol=1e-4)


@given(arrays(float, (30, 2), elements=st.integers(-5, 5)), st.integers(2, 40))
def test_no_point_is_farther_from_the_picked_than_they_are_apart(points, count):
    picked = points[farthest_points(points, count)]
    assert len(picked) == min(count, len(np.unique(points, axis=0)))
    assert cdist(points, picked).min(axis=1).max() <= pdist(picked).min(initial=99) + 1e-9
