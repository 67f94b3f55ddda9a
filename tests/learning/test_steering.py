"""One model for every command: learning it, and following commands through each interface."""

import gymnasium
import numpy as np
import pytest
from PIL import Image
from scipy import stats

import robomdp
from robomdp.errors import ConfigError, FileError, MismatchError
from robomdp.estimation.command_tracker import alternating_pairs
from robomdp.files import load_archive, save_archive
from robomdp.learning.steering.motion import ideal_velocities, tracking_tables
from robomdp.learning.steering.regression import posterior_weights
from robomdp.report.learning_page import write_learning_page
from robomdp.task.task import Task
from tests.reading import read_log

SLOW = {"extends": "omni", "simulation": {"lag_scale": 2, "mass_scale": 1.3}}
COMMAND = (0.1, -0.03, 0.25)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("steering")


@pytest.fixture(scope="module")
def learned(folder):
    return robomdp.learn(folder, 300, robot="mujoco", config=SLOW, seed=0, trial_steps=200)


def run(policy, **options):
    return robomdp.run(policy, robot="mujoco", seed=1, **{"config": SLOW} | options)


def test_the_regression_finds_the_features_that_matter():
    random = np.random.default_rng(0)
    features = random.standard_normal((80, 40))
    targets = 0.3 * features[:, 0] + 0.02 * random.standard_normal(80)
    weights = posterior_weights(features, targets, np.r_[0, np.ones(39, int)])
    assert weights[0] == pytest.approx(stats.linregress(features[:, 0], targets).slope, abs=0.003)
    least_squares = np.linalg.lstsq(features, targets)[0]
    assert np.linalg.norm(weights[1:]) < 0.7 * np.linalg.norm(least_squares[1:])


def test_an_ideal_step_is_credited_with_exactly_its_stride():
    steps = Task(robomdp.load_config("omni")).actions.table
    ideal = ideal_velocities(steps)
    tables = tracking_tables(steps, robomdp.StepMotion(ideal, ideal, np.zeros((18, 3)), 0 * ideal))
    states, actions = np.nonzero(alternating_pairs(steps.swinging))
    expected = steps.strides / steps.step_s
    np.testing.assert_allclose(
        tables.step_velocities[states, actions], expected[actions], atol=1e-6
    )
    np.testing.assert_allclose(tables.steady_velocities, expected, atol=1e-12)


@pytest.mark.slow
def test_learning_follows_commands_that_the_scripted_tripod_misses(learned):
    ours, scripted, _ = learned.tracking.values()
    assert max(ours.linear_error, ours.turning_error) < 0.08
    assert min(scripted.linear_error, scripted.turning_error) > 0.15
    assert learned.trial.speed > 0.95 * learned.baselines[0].trial.speed
    assert learned.walks
    assert "command error" in learned.comparison()["Scripted tripod"]


@pytest.mark.slow
def test_the_saved_policy_follows_a_command_for_any_number_of_workers(learned, folder):
    alone = run(folder / "policy.npz", command=COMMAND, episodes=2)
    np.testing.assert_allclose(alone.velocity, COMMAND, rtol=0.08, atol=0.005)
    assert alone.predicted_return is None
    assert run(folder / "policy.npz", command=COMMAND, episodes=2, workers=2) == alone


@pytest.mark.slow
def test_a_command_beyond_reach_gives_the_top_speed_in_its_direction(learned):
    assert run(learned.policy, command=(9, 0, 0)).speed == pytest.approx(
        run(learned.policy).speed, rel=0.01
    )
    velocity = run(learned.policy, command=(-9, 9, 0)).velocity
    np.testing.assert_allclose(velocity, learned.policy.within_reach((-9, 9, 0)), atol=0.03)


@pytest.mark.slow
def test_the_summary_says_when_a_command_was_scaled_down(learned):
    assert run(learned.policy, command=(0.2, 0, 0.3)).scaled_command is None
    summary = run(learned.policy, command=(9, 0, 0))
    assert summary.scaled_command == pytest.approx((summary.speed, 0, 0), abs=0.03)
    assert "beyond reach" in str(summary)


@pytest.mark.slow
def test_a_stuck_observation_does_not_make_it_run(learned):
    policy = learned.policy.copy()
    with gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", config=SLOW) as env:
        observation, _ = env.reset(seed=0)
        speeds = [
            env.step(policy(observation, command=(0.08, 0, 0)))[-1]["speed_m_s"] for _ in range(60)
        ]
    assert 0.04 < np.mean(speeds) < 0.16


@pytest.mark.slow
def test_each_robot_of_a_vector_environment_follows_its_own_command(learned):
    commands = np.array([COMMAND, (-0.1, 0.05, 0), (0, 0, 0)])
    policy = learned.policy.copy()
    envs = gymnasium.make_vec("robomdp/Hexapod-v0", 3, robot="mujoco", config=SLOW)
    states, _ = envs.reset(seed=0, options={"command": commands})
    velocities = []
    for _ in range(80):
        actions, _ = policy.act(states, command=commands)
        states, *_, info = envs.step(actions)
        velocities.append([info["reward_terms"][name] for name in ("forward", "sideways", "turn")])
    envs.close()
    np.testing.assert_allclose(np.mean(velocities, axis=0).T, commands, rtol=0.08, atol=0.02)


@pytest.mark.slow
@pytest.mark.parametrize("route", [[(2, 0)], [(0.5, 0.5), (-0.6, 0.3)]])
def test_it_stands_at_the_last_waypoint_by_the_engines_own_pose(learned, tmp_path, route):
    config = {"extends": "omni", "simulation": SLOW["simulation"] | {"start_heading_rad": 0}}
    summary = run(learned.policy, config=config, to=route, log=tmp_path)
    rows = read_log(tmp_path)
    path_m = rows.channels["pose"][:, :2]
    assert summary.arrived
    assert summary.episodes == 1
    assert np.linalg.norm(path_m[-1] - route[-1]) < 0.05
    assert np.linalg.norm(path_m - route[0], axis=1).min() < 0.08
    assert rows.action[-2:].tolist() == [0, 0]


@pytest.mark.slow
def test_check_judges_the_table_by_its_trial(learned, folder):
    checked = robomdp.check(folder)
    assert checked.value.has_trial
    assert checked.verdict != "fail"
    assert "fitted gains" in write_learning_page(folder, learned).read_text()


@pytest.mark.slow
def test_a_prior_is_kept_where_there_is_no_new_data(learned, folder, tmp_path):
    options = {"robot": "mujoco", "config": SLOW, "seed": 2, "trial_steps": 0}
    policy = robomdp.learn(tmp_path, 5, prior=folder / "model.npz", **options).policy
    np.testing.assert_allclose(run(policy, command=COMMAND).velocity, COMMAND, rtol=0.15, atol=0.01)
    with pytest.raises(MismatchError, match="no velocities"):
        robomdp.learn(tmp_path / "b", 5, prior=robomdp.estimate(folder / "log"), **options)


@pytest.mark.slow
def test_a_policy_whose_tables_do_not_fit_is_refused(learned, folder, tmp_path):
    facts, arrays = load_archive(folder / "policy.npz", "policy", 2)
    arrays["steady_velocities"] = arrays["steady_velocities"][1:]
    save_archive(tmp_path / "cut.npz", "policy", 2, facts, arrays)
    with pytest.raises(FileError, match="not a whole policy"):
        robomdp.load_policy(tmp_path / "cut.npz")


@pytest.mark.slow
def test_a_body_with_no_sideways_steps_learns_and_reaches_a_point_beside_it(tmp_path):
    config = {"extends": "omni", "steps": {"left_m": 0}}
    options = {"robot": "mujoco", "config": config, "seed": 0}
    policy = robomdp.learn(tmp_path, 100, trial_steps=0, **options).policy
    assert robomdp.run(policy, to=(0, 0.5), **options).arrived


@pytest.mark.slow
def test_a_video_shows_the_path_beside_the_robot(tmp_path):
    run("tripod", command=(0.3, 0, 0), steps=4, video=tmp_path / "walk.gif")
    with Image.open(tmp_path / "walk.gif") as film:
        first = np.array(film.convert("RGB"))[:, -film.height :]
        film.seek(film.n_frames - 1)
        last = np.array(film.convert("RGB"))[:, -film.height :]
    is_blue = [(frame[..., 2] > frame[..., 0].astype(int) + 80).sum() for frame in (first, last)]
    assert is_blue[0] < 20 < is_blue[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"config": "hexapod", "command": COMMAND}, "robomdp tune"),
        ({"policy": "random", "command": COMMAND}, "follows no commands"),
        ({"command": (1, 2)}, "three numbers"),
        ({"to": (1, 2, 3)}, "pairs of numbers"),
        ({"to": (1, np.nan)}, "pairs of numbers"),
        ({"to": (1, 0), "command": COMMAND}, "makes its own commands"),
    ],
)
def test_a_run_that_cannot_be_steered_is_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        robomdp.run(robot="mujoco", **options)


def test_a_plain_table_refuses_a_command():
    model = robomdp.FiniteMDP.from_outcomes([("home", "rest", "home", 1.0, 2.0)])
    policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9))
    with pytest.raises(ConfigError, match="follows no commands"):
        policy("home", command=COMMAND)


def test_a_run_that_does_not_arrive_says_so():
    summary = run("tripod", to=(2, 0), steps=3)
    assert summary.arrived is False
    assert summary.distance_to_goal_m > 1.5
