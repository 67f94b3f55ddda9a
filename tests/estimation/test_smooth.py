"""`estimate(smooth=True)`, on systems whose dynamics are known in closed form."""

import json

import gymnasium
import numpy as np
import pytest
from scipy import signal
from typer.testing import CliRunner

import robomdp
from benchmarks.offline_logs import CLASSIC, NOISY
from robomdp.cli.app import app
from robomdp.errors import ConfigError, DataError
from robomdp.estimation.smooth.local_fit import local_linear_fit
from robomdp.estimation.smooth.neighbours import NeighbourSearch
from robomdp.estimation.smooth.points import Interpolator, choose_points


def cli(line):
    return CliRunner().invoke(app, line, catch_exceptions=False)


def line_log(steps=3000, noise=0.0, seed=0):
    """x' = 0.8 x ± 0.1 + noise, and the reward is x."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, steps)
    action = random.integers(2, size=steps)
    after = 0.8 * x + 0.2 * action - 0.1 + random.normal(0, noise, steps)
    return {"state": x, "action": action, "reward": x, "next_state": after}


def next_moments(model, action):
    """The points within ±0.5, and the mean and the standard deviation of their next points."""
    points = model.discretizer.states.centres[:, 0]
    inner = np.flatnonzero(np.abs(points) < 0.5)
    P = model.P[inner * model.n_actions + action][:, :-1]
    mean = P @ points
    return points[inner], mean, np.sqrt((P @ points**2 - mean**2).clip(0))


def solved(model, discount=0.9):
    return robomdp.Policy.from_solution(model, robomdp.solve(model, discount, safe=True))


@pytest.fixture(scope="module")
def line_model():
    return robomdp.estimate(line_log(), smooth=True, clusters=100)


def test_mean_outcomes_are_far_more_exact_than_the_spacing_of_the_points(line_model):
    points, mean, _ = next_moments(line_model, action=1)
    assert np.abs(mean - (0.8 * points + 0.1)).mean() < 0.002  # the spacing is 0.02
    assert line_model.R[:-1, 0] == pytest.approx(
        line_model.discretizer.states.centres[:, 0], abs=2e-3
    )


def test_values_match_the_closed_form(line_model):
    # Always pushing right earns the sum of 0.9ᵗ (0.5 + 0.8ᵗ (x - 0.5)).
    points = line_model.discretizer.states.centres[:, 0]
    exact = 5 + (points - 0.5) / (1 - 0.72)
    assert robomdp.solve(line_model, 0.9).values[:-1] == pytest.approx(exact, abs=0.1)


def test_noise_keeps_its_spread_and_widens_the_neighbourhood(line_model):
    noisy = robomdp.estimate(line_log(noise=0.1), smooth=True, clusters=100)
    assert next_moments(noisy, action=0)[2].mean() == pytest.approx(0.1, rel=0.2)
    assert next_moments(line_model, action=0)[2].mean() < 0.03
    assert (
        noisy.provenance.bandwidths["next_point"] != line_model.provenance.bandwidths["next_point"]
    )


def test_counts_hold_only_logged_steps(line_model):
    assert line_model.is_smooth
    assert line_model.N.sum() == line_model.visits.sum() == line_model.n_transitions == 3000


def test_an_angle_goes_round():
    angle = np.random.default_rng(0).uniform(-np.pi, np.pi, 2000)
    log = {"state": angle, "next_state": (angle + 0.5 + np.pi) % (2 * np.pi) - np.pi}
    model = robomdp.estimate(log, smooth=True, wrap="state", clusters=200)
    on_circle = model.discretizer.states.centres @ [1, 1j]
    turned = np.angle(model.P[:-1, :-1] @ on_circle / on_circle)
    assert turned == pytest.approx(0.5, abs=0.03)


def test_a_continuous_action_is_predicted_at_the_value_that_the_policy_returns():
    x, push = np.random.default_rng(0).uniform(-1, 1, (2, 4000))
    after = 0.5 * x + 0.4 * push
    log = {"state": x, "action": push, "next_state": after, "reward": -(after**2)}
    model = robomdp.estimate(log, smooth=True, clusters=100)
    policy = solved(model)
    points, mean, _ = next_moments(model, action=model.n_actions - 1)
    assert mean == pytest.approx(0.5 * points + 0.4 * policy([-1.0]), abs=0.01)
    assert policy([0.4]) == pytest.approx(-0.5, abs=2 / 9)  # the width of a bin
    assert robomdp.estimate(log, smooth=True, clusters=20, bins={"action": 3}).n_actions == 3


def test_text_actions_keep_their_meaning():
    log = line_log()
    log["action"] = np.where(log["action"] == log["action"][0], "z first", "a second")
    right = log["action"][np.argmax(log["next_state"] - 0.8 * log["state"])]
    assert solved(robomdp.estimate(log, smooth=True, clusters=30))([0.0]) == right


def test_terminations_are_placed_where_they_happen():
    log = line_log()
    model = robomdp.estimate(log | {"terminated": log["state"] > 0.5}, smooth=True, clusters=100)
    points = model.discretizer.states.centres[:, 0]
    ending = model.ending.sum(axis=1).reshape(-1, 2)[:-1, 0]
    assert ending[points > 0.55] == pytest.approx(1)
    assert ending[points < 0.45] == pytest.approx(0)


def test_a_logger_that_never_explores_supports_only_its_own_action():
    log = line_log()
    log["action"] = (log["state"] > 0).astype(int)
    model = robomdp.estimate(log, smooth=True, clusters=100)
    points = model.discretizer.states.centres[:, 0]
    assert (model.available[:-1][points < -0.02] == [True, False]).all()
    assert (model.available[:-1][points > 0.02] == [False, True]).all()


def test_an_outcome_far_from_every_point_lies_beyond_the_data():
    points = np.linspace(0, 1, 11)[:, None]
    successors, shares, beyond = Interpolator(points, points).shares(
        np.array([[0.52], [3.0]]), np.zeros((2, 1, 1))
    )
    assert shares[0] @ points[successors[0], 0] == pytest.approx(0.52, abs=0.002)
    assert beyond == pytest.approx([0, 1], abs=1e-4)


def test_a_tight_cluster_among_scattered_states_gets_points():
    random = np.random.default_rng(0)
    states = np.vstack([random.normal(0, 1e-4, (2000, 4)), random.normal(5, 1, (2000, 4))])
    assert 5 <= (choose_points(states, 100, random) < 2000).sum() <= 25


def test_a_smooth_chain_has_the_stationary_distribution_of_its_process():
    x = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=4000))
    model = robomdp.estimate({"state": x}, smooth=True, clusters=200)
    shares = model.stationary_distribution()
    assert shares[-1] == 0
    points = model.discretizer.states.centres[:, 0]
    assert shares[:-1] @ points**2 == pytest.approx(1 / (1 - 0.8**2), rel=0.2)
    with pytest.raises(DataError, match="--bins in place of --smooth"):
        robomdp.check({"state": x[:100]}, smooth=True)


def test_a_local_fit_is_a_weighted_ridge_regression():
    random = np.random.default_rng(0)
    offsets = random.normal(size=(3, 20, 2))
    targets = random.normal(size=(3, 20, 1))
    weights = random.random((3, 20))
    ridges = np.array([0.0, 0.5, 9.0])
    for query, found in enumerate(local_linear_fit(offsets, targets, weights, ridges)):
        root = np.sqrt(weights[query, :, None])
        design = np.vstack(
            [root * np.c_[np.ones(20), offsets[query]], np.sqrt(ridges[query]) * np.eye(3)[1:]]
        )
        padded = np.vstack([root * targets[query], np.zeros((2, 1))])
        assert found == pytest.approx(np.linalg.lstsq(design, padded)[0])


def test_files_hold_the_same_model_and_policy(line_model, tmp_path):
    line_model.save(tmp_path / "model.npz")
    loaded = robomdp.load_model(tmp_path / "model.npz")
    assert loaded.is_smooth
    assert (loaded.P != line_model.P).nnz == 0
    bounds = [robomdp.solve(each, 0.9, safe=True).lower_bound for each in (loaded, line_model)]
    assert bounds[0] == bounds[1]
    solved(loaded).save(tmp_path / "policy.npz")
    actions, known = robomdp.load_policy(tmp_path / "policy.npz").act(np.array([[0.3], [50.0]]))
    assert (actions[0], *known) == (1, True, False)


def test_a_plain_model_keeps_the_first_file_format():
    model = robomdp.estimate(line_log(), bins=4)
    assert model.format_version == 1
    assert "bandwidths" not in model.to_record()[0]["origin"]


def test_a_discrete_state_is_counted_as_it_is():
    model = robomdp.estimate({"state": [0, 1, 0, 0]}, smooth=True)
    assert not model.is_smooth
    assert model.successors(0) == {0: 0.5, 1: 0.5}


@pytest.mark.parametrize("steps", [1, 2, 3, 10])
@pytest.mark.parametrize("ends", [False, True])
def test_a_tiny_log_gives_a_model_that_can_be_solved(steps, ends):
    log = line_log(steps) | {"terminated": np.full(steps, ends)}
    solution = robomdp.solve(robomdp.estimate(log, smooth=True), 0.9, safe=True)
    assert -10 <= solution.lower_bound <= 10
    assert -10 <= solution.objective <= 10


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"history": 1}, "`history` does not go with `smooth`"),
        ({"prior": 1}, "`prior` does not go with `smooth`"),
        ({"bins": {"state": 4}}, "'state' has bins"),
    ],
)
def test_options_for_bins_are_refused(keywords, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.estimate(line_log(100), smooth=True, **keywords)


def test_what_smoothing_cannot_do_is_refused(line_model):
    with pytest.raises(ConfigError, match="Estimate anew"):
        line_model.updated(line_log(seed=1))
    with pytest.raises(ConfigError, match="compared by their counts"):
        robomdp.compare(line_log(), line_log(seed=1), smooth=True)
    with pytest.raises(ConfigError, match="'room' holds text"):
        robomdp.estimate({"x": [0.5, 1.5], "room": ["a", "b"]}, state=["x", "room"], smooth=True)
    with pytest.raises(DataError, match="has 65 numbers"):
        robomdp.estimate({"state": np.random.default_rng(0).random((9, 65))}, smooth=True)


@pytest.mark.parametrize("count", [1, 5, 500])
def test_wide_states_find_their_exact_neighbours(count):
    points, queries = 1000 + np.random.default_rng(0).normal(size=(2, 200, 20))
    exact = np.linalg.norm(queries[:, None] - points, axis=2)
    distances, rows = NeighbourSearch(points).nearest(queries, count)
    assert (rows == exact.argsort(axis=1)[:, :count]).all()
    assert distances == pytest.approx(np.sort(exact, axis=1)[:, :count])


def test_many_points_are_searched_alike_singly_and_in_batches():
    random = np.random.default_rng(0)
    clusters = robomdp.estimate({"state": random.random((1300, 2))}, smooth=True).discretizer.states
    states = random.random((50, 2))
    nearest = clusters.squared_distances(states).argmin(axis=1).tolist()
    assert clusters.cells(states)[:, 0].tolist() == nearest
    assert [clusters.cells(state[None])[0, 0] for state in states] == nearest


@pytest.mark.parametrize("name", CLASSIC)
def test_the_benchmarks_dynamics_are_gymnasiums(name):
    dynamics = CLASSIC[name].dynamics
    env = gymnasium.make(max(each for each in gymnasium.registry if each.startswith(f"{name}-v")))
    env.reset(seed=0)
    random = np.random.default_rng(0)
    for action in dynamics.random_actions(8, random):
        state = np.array([env.unwrapped.state], float)
        after, reward, _ = dynamics.step(state, np.array([action]), random)
        _, expected, *_ = env.step(action if dynamics.n_actions else [action])
        assert after[0] == pytest.approx(np.array(env.unwrapped.state), abs=1e-5)
        assert reward[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_the_bound_holds_for_a_task_that_costs_until_it_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.offline_logs.CACHE", tmp_path)
    task = NOISY["NoisyAcrobot"]
    model = robomdp.estimate(task.log("expert", 0), smooth=True, clusters=3000, **task.keywords)
    solution = robomdp.solve(model, 0.99, safe=True)
    truth = task.true_value(robomdp.Policy.from_solution(model, solution), episodes=400)
    assert 1.1 * truth < solution.lower_bound < min(truth, solution.objective)


@pytest.mark.slow
def test_a_pendulum_swings_up_better_than_its_logger(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.offline_logs.CACHE", tmp_path)
    task = CLASSIC["Pendulum"]
    model = robomdp.estimate(
        task.log("epsilon", 0, 20_000), smooth=True, clusters=2000, **task.keywords
    )
    solution = robomdp.solve(model, 0.99, safe=True)
    earned = task.returns(robomdp.Policy.from_solution(model, solution))
    assert earned.total > task.logger_returns("epsilon").total
    assert solution.lower_bound < earned.discounted


@pytest.mark.slow
def test_the_commands_make_a_policy_that_the_robot_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    robomdp.run("tripod", robot="mujoco", epsilon=0.2, steps=1500, seed=0, log="log")
    assert json.loads(cli("estimate log --smooth --clusters 200 --out m.npz --json").stdout)[
        "smooth"
    ]
    result = json.loads(cli("solve m.npz --safe --out p.npz --json").stdout)
    walk = robomdp.run("p.npz", robot="mujoco", seed=1)
    assert result["lower_bound"] < walk.discounted_return
    assert walk.discounted_return > result["logger_value"]
    assert "Lower bound" in cli("solve m.npz --safe").stdout
