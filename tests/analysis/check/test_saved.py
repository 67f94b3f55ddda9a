import shutil

import pytest

import robomdp
from robomdp.errors import FileError
from robomdp.estimation.policy import Policy


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    return folder, robomdp.learn(folder, 100, robot="mujoco", seed=0, trial_steps=200)


@pytest.fixture
def folder(learned, tmp_path):
    return shutil.copytree(learned[0], tmp_path / "copy")


@pytest.mark.slow
def test_the_saved_policy_is_evaluated_on_its_trial(learned):
    folder, result = learned
    found = robomdp.check(folder)
    assert (found.model.P != result.model.P).nnz == 0
    assert found.value.predicted == pytest.approx(result.policy.predicted_return, abs=1e-3)
    assert found.value.split == "trial"
    assert found.value.held_out == pytest.approx(result.trial.discounted_return, rel=0.03)
    assert found.coverage.pairs - found.coverage.unvisited_pairs == (result.model.visits > 0).sum()
    assert "This checks model.npz and policy.npz" in found.notes[0]


@pytest.mark.slow
def test_one_short_episode_gives_a_wide_interval_that_holds_a_longer_trials_value(
    learned, tmp_path
):
    robomdp.learn(tmp_path, 100, robot="mujoco", seed=0, trial_steps=50)
    short, whole = robomdp.check(tmp_path).value, robomdp.check(learned[0]).value
    assert short.split == "trial"
    assert short.low < whole.held_out < short.high
    assert short.sampling_error > 0.05 * short.scale


def test_a_saved_model_that_overestimates_the_return_fails(folder):
    model = robomdp.load_model(folder / "model.npz")
    model.guesses.reward[:] += 1
    model.save(folder / "model.npz")
    assert robomdp.check(folder).verdict == "fail"


def test_another_policy_is_not_credited_with_the_trial(folder):
    model = robomdp.load_model(folder / "model.npz")
    first = robomdp.evaluate(model, model.available.argmax(axis=1))
    Policy.from_solution(model, first).save(folder / "policy.npz")
    found = robomdp.check(folder)
    assert found.value.predicted == pytest.approx(first.objective, abs=1e-3)
    assert found.value.split == "none"
    assert found.verdict in ("fail", "inconclusive")


def test_options_that_ask_for_another_model_get_it_and_a_note(folder):
    found = robomdp.check(folder, clusters=5)
    assert found.model.n_states == 5
    assert "With `clusters`" in found.notes[0]


def test_a_policy_of_other_cells_is_refused(folder):
    model = robomdp.estimate(folder, clusters=5)
    Policy.from_solution(model, robomdp.solve(model)).save(folder / "policy.npz")
    with pytest.raises(FileError, match="not a discounted policy of"):
        robomdp.check(folder)


@pytest.mark.slow
def test_a_policy_that_follows_commands_is_trusted_if_its_trial_agrees(tmp_path):
    result = robomdp.learn(tmp_path, config="omni", robot="mujoco", seed=0)
    found = robomdp.check(tmp_path)
    assert found.value.held_out == pytest.approx(result.trial.discounted_return, rel=0.03)
    # Correct every reward by the same amount, so that the prediction is 3% off the trial's return.
    model = found.model
    shift = (1.03 * found.value.held_out - found.value.predicted) * (1 - model.discount)
    model.guesses.reward[:] += shift
    model.transition_counts.reward_sum[:] += shift * model.transition_counts.count
    model.save(tmp_path / "model.npz")
    assert robomdp.check(tmp_path).verdict in ("pass", "qualified")
    of_log = robomdp.check(tmp_path / "log")
    assert of_log.verdict == "qualified" or of_log.summary.endswith(f"robomdp check {tmp_path}")
