import json

import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, DataError, FileError, MismatchError, RobotError
from robomdp.learning.online.learner import Learner
from tests.learning.running import ScriptedOperator, as_json, learn
from tests.reading import assert_same_trajectory, read_log

TRIPOD_RETURN = 2.71  # forward, and also backward and turning with the tripod of those tasks


def earned(policy, config=None):
    return robomdp.run(policy, robot="mujoco", config=config, seed=9).discounted_return


def test_it_beats_the_tripod_and_earns_its_predicted_return(walked):
    trial = walked[1].trial
    assert trial.speed > 1.15 * robomdp.run("tripod", robot="mujoco", seed=0).speed
    assert trial.discounted_return == pytest.approx(trial.predicted_return, rel=0.05)


def test_steps_in_states_unlike_any_seen_are_counted(walked):
    limping = {"simulation": {"disabled_legs": ["left_front", "left_middle"]}}
    elsewhere = robomdp.run(walked[0] / "policy.npz", robot="mujoco", config=limping, seed=0)
    assert walked[1].trial.unknown_steps < 5
    assert elsewhere.unknown_steps > elsewhere.steps / 2


def test_a_degree_of_sensor_error_makes_no_state_unseen(walked):
    noisy = {"simulation": {"angle_noise_rad": 0.017}}
    assert not robomdp.run(
        walked[0] / "policy.npz", robot="mujoco", config=noisy, seed=0
    ).unknown_steps


def test_a_policy_that_earns_its_predicted_return_gets_one_trial_and_no_note(walked):
    assert len(read_log(walked[0] / "trial")) == 100
    assert not walked[1].notes


def test_check_judges_the_log_in_the_learners_own_cells(walked):
    shown = as_json("check", walked[0], "--discretizer", walked[0] / "model.npz")
    assert shown["coverage"]["states"] == walked[1].model.n_states


def test_the_saved_counts_are_those_of_the_log_alone(walked):
    model = robomdp.load_model(walked[0] / "model.npz")
    plain = robomdp.estimate(walked[0] / "log", discretizer=model.discretizer)
    assert model.n_transitions == 250
    assert (model.N != plain.N).nnz == 0
    assert model.available.sum() > plain.available.sum()


def test_repeating_an_action_is_assumed_to_stand_still(walked):
    model = walked[1].model
    pairs, reached = model.N.nonzero()
    again = reached * model.n_actions + pairs % model.n_actions
    untried = model.visits.flat[again] == 0
    assert untried.any()
    np.testing.assert_allclose(model.P[again[untried], reached[untried]], 1)
    # The stride before still pays 0.035 into such a step, but only once.
    assert model.R.flat[again[untried]].max() < 0.015


def test_solving_the_saved_model_gives_the_saved_forecast(walked):
    model, policy = robomdp.load_model(walked[0] / "model.npz"), walked[0] / "policy.npz"
    forecast = robomdp.load_policy(policy).predicted_return
    assert model.start @ robomdp.solve(model).values == pytest.approx(forecast, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("config", ["backward", "turn"])
def test_the_same_settings_learn_other_tasks(tmp_path, config):
    assert earned(learn(tmp_path, 80, config=config).policy, config) > 0.9 * TRIPOD_RETURN


@pytest.mark.slow
def test_it_walks_with_a_limp_leg_and_earns_its_predicted_return(tmp_path, walked):
    limping = {"simulation": {"disabled_legs": ["left_middle"], "friction": 0.9}}
    policy = learn(tmp_path, 150, config=limping, prior=walked[1].model).policy
    assert earned(policy, limping) > 2 * earned("tripod", limping)
    assert earned(policy, limping) == pytest.approx(policy.predicted_return, rel=0.25)


@pytest.mark.slow
def test_it_learns_on_four_legs_with_no_mirror_and_no_contacts(tmp_path):
    legs = robomdp.load_config().body.legs
    kept = ["left_front", "left_rear", "right_middle", "right_rear"]
    config = {
        "body": {"legs": {name: legs[name].model_dump() for name in kept}},
        "actions": {"groups": {"a": kept[::2], "b": kept[1::2]}},
        "sensing": {"contacts": "absent"},
        "grid": {"edges": {"a_swing": [0.0]}},
        "reward": {"few_feet": 0.0},
    }
    assert earned(learn(tmp_path, 80, config=config).policy, config) > earned("random", config)


@pytest.mark.slow
def test_a_seed_repeats_a_run_also_through_a_server(tmp_path, serve):
    here = learn(tmp_path / "here", 30)
    there = learn(tmp_path / "there", 30, robot=serve("mujoco").url)
    assert_same_trajectory(read_log(tmp_path / "here/log"), read_log(tmp_path / "there/log"))
    assert here.policy.predicted_return == there.policy.predicted_return


@pytest.mark.slow
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), RobotError("The supply sagged.")])
def test_a_stopped_run_leaves_all_it_learned_and_resumes(tmp_path, failure):
    with pytest.raises(type(failure)):
        learn(tmp_path, 100, observer=ScriptedOperator(fail_at=14, failure=failure))
    assert robomdp.load_model(tmp_path / "model.npz").n_transitions == 14
    assert np.isfinite(earned(tmp_path / "policy.npz"))
    assert [point.steps for point in learn(tmp_path, 10).curve] == [10, 14, 24]


@pytest.mark.slow
def test_a_discarded_episode_leaves_the_model(tmp_path, hardware):
    operator = ScriptedOperator(discard_at=14)
    assert learn(tmp_path, 20, observer=operator).model.n_transitions == 20
    assert operator.steps == 24


@pytest.mark.slow
def test_a_discarded_trial_leaves_the_policy_untried(tmp_path, hardware):
    assert (
        learn(tmp_path, 10, trial_steps=None, observer=ScriptedOperator(discard_at=12)).trial
        is None
    )


@pytest.mark.slow
def test_hardware_is_never_fitted_in_mid_episode_and_its_trial_is_short(
    tmp_path, hardware, monkeypatch
):
    fit, was_walking = Learner.fit, []

    def watched(learner, rows):
        was_walking.append(hardware[0]._running.any())
        return fit(learner, rows)

    monkeypatch.setattr(Learner, "fit", watched)
    trial = learn(tmp_path, 100, trial_steps=None, observer=ScriptedOperator()).trial
    assert set(was_walking) == {False}
    assert (trial.episodes, trial.steps <= 50) == (1, True)
    assert trial.discounted_return == pytest.approx(trial.predicted_return, rel=0.1)


def test_a_good_prior_walks_at_once(tmp_path, walked):
    assert earned(learn(tmp_path, 30, prior=walked[0] / "model.npz").policy) > TRIPOD_RETURN


@pytest.mark.slow
def test_counts_overrule_a_prior_that_wants_the_opposite(tmp_path, walked):
    learned = learn(tmp_path, 150, config="backward", prior=walked[1].model)
    assert earned(learned.policy, "backward") > 0.9 * TRIPOD_RETURN


@pytest.mark.slow
def test_a_model_on_a_grid_serves_as_a_prior(tmp_path, walked):
    """Its rows have few counts, so any one run of 30 steps is a matter of luck."""
    prior = robomdp.estimate(walked[0] / "log")
    runs = [learn(tmp_path / str(seed), 30, prior=prior, seed=seed) for seed in range(5)]
    assert np.median([earned(run.policy) for run in runs]) > TRIPOD_RETURN


def test_a_model_that_was_made_otherwise_is_not_replaced(tmp_path, walked):
    robomdp.estimate(walked[0]).save(tmp_path / "model.npz")
    with pytest.raises(FileError, match="would replace it"):
        learn(tmp_path, 10)


@pytest.mark.slow
def test_late_steps_alone_are_refused_and_a_later_run_goes_on(tmp_path, monkeypatch):
    with monkeypatch.context() as slow:
        slow.setattr("robomdp.runtime.local_world.LATE_FACTOR", 0)
        with pytest.raises(DataError, match="All 10 steps were late"):
            learn(tmp_path, 50)
        with pytest.raises(RobotError, match="sagged"):  # which the lateness must not hide
            learn(
                tmp_path, 50, observer=ScriptedOperator(fail_at=2, failure=RobotError("It sagged."))
            )
    model = learn(tmp_path, 20).model
    assert (model.n_transitions, model.left_out) == (20, {"late steps": 12})


def test_bad_requests_are_refused_before_anything_moves(tmp_path, walked):
    with pytest.raises(MismatchError, match="The prior and the task differ in foot positions"):
        learn(tmp_path, 10, config="turn", prior=walked[1].model)
    with pytest.raises(FileError, match="none.npz"):
        learn(tmp_path, 10, prior=tmp_path / "none.npz")
    with pytest.raises(ConfigError, match="-1 steps"):
        learn(tmp_path, 10, trial_steps=-1)
    each_leg = {leg: [leg] for leg in robomdp.load_config().body.legs}
    config = {"actions": {"groups": each_leg}, "grid": {"edges": {"feet_down": [2.5]}}}
    with pytest.raises(ConfigError, match="4096 actions"):
        learn(tmp_path, 10, config=config)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("steps", [1, 40])
def test_the_command_ends_with_a_trial_and_a_page(tmp_path, steps):
    line = f"learn --robot mujoco --steps {steps} --trial-steps 20 --seed 0 --out"
    shown = as_json(*line.split(), tmp_path)
    assert (shown["transitions"], shown["steps"]) == (steps, 20)
    assert "Learning curve" in (tmp_path / shown["report"]).read_text(encoding="utf-8")


@pytest.mark.slow
def test_without_its_page_the_command_loads_no_plotting_or_compiler(command, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    line = "learn --robot mujoco --steps 10 --trial-steps 5 --out walk --seed 0 --no-report --json"
    done = command(*line.split(), check=True)
    assert json.loads(done.stdout)["report"] is None
    assert "scipy" in done.stderr
    assert "matplotlib" not in done.stderr
    assert "numba" not in done.stderr
