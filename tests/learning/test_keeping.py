"""Which policy a folder holds, whatever happens to a later run."""

import itertools
import shutil
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.learning.folder import Checkpoint, LearnFolder
from robomdp.learning.online.learner import Learner
from robomdp.learning.trials import TrialRunner
from robomdp.logs.reader import open_log
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode
from tests.learning.running import ScriptedOperator, learn
from tests.reading import read_log

RELEASED = Path(__file__).parents[1] / "stored" / "version_1" / "learned"
EPISODE = Episode(0, 100, 20.0, 0.0, 0.0, False, False, 0, 0, 100.0)


@pytest.fixture(scope="module")
def tried(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tried")
    assert learn(folder, 40, trial_steps=50).walks
    return folder


def spoil_fits(monkeypatch, after_steps=0):
    """Make the policies learned from more steps than these stand still."""
    fit = Learner.fit

    def spoiled(learner, rows):
        result = fit(learner, rows)
        if len(rows) > after_steps:
            result.policy.table[:] = 0
        return result

    monkeypatch.setattr(Learner, "fit", spoiled)


def assert_same_policy(folder, original):
    ours, theirs = (robomdp.load_policy(path / "policy.npz") for path in (folder, original))
    assert ours.to_bytes() == theirs.to_bytes()
    ours, theirs = (robomdp.load_model(path / "model.npz") for path in (folder, original))
    assert np.array_equal(ours.R, theirs.R)


@pytest.mark.slow
@pytest.mark.parametrize("failure", [KeyboardInterrupt(), RobotError("The supply sagged.")])
@pytest.mark.parametrize("step", [1, 15, 30, 80], ids=["at once", "round", "trial", "second trial"])
def test_a_stopped_resume_leaves_the_kept_policy(tmp_path, tried, monkeypatch, failure, step):
    shutil.copytree(tried, tmp_path, dirs_exist_ok=True)
    spoil_fits(monkeypatch)
    with pytest.raises(type(failure)):
        learn(
            tmp_path, 20, trial_steps=50, observer=ScriptedOperator(fail_at=step, failure=failure)
        )
    assert_same_policy(tmp_path, tried)


class Killed(BaseException):
    """No handler of `learn` catches it."""


@pytest.mark.slow
def test_a_kill_at_any_write_loses_nothing(tmp_path, tried, monkeypatch):
    spoil_fits(monkeypatch)
    rename = Path.replace

    def killing(path, target):
        if threading.current_thread() is threading.main_thread() and next(countdown) == 0:
            raise Killed
        return rename(path, target)

    monkeypatch.setattr(Path, "replace", killing)
    for writes in itertools.count():
        countdown = itertools.count(writes, -1)
        folder = shutil.copytree(tried, tmp_path / str(writes))
        try:
            learn(folder, 1, trial_steps=50)
            break
        except Killed:
            assert_same_policy(folder, tried)
            assert LearnFolder(folder).kept.name == LearnFolder(tried).kept.name
    assert writes > 5


def test_a_kill_between_the_model_and_the_policy_is_repaired(tmp_path, tried, walked):
    shutil.copytree(tried, tmp_path, dirs_exist_ok=True)
    shutil.copy(walked[0] / "policy.npz", tmp_path)
    with pytest.raises(KeyboardInterrupt):
        learn(tmp_path, 10, observer=ScriptedOperator(fail_at=1, failure=KeyboardInterrupt()))
    assert_same_policy(tmp_path, tried)


@pytest.mark.slow
@pytest.mark.parametrize("age", ["today's", "version 1", "without checkpoints"])
def test_a_worse_resume_keeps_the_policy_and_logs_its_trials_apart(
    tmp_path, tried, monkeypatch, age
):
    original = RELEASED if age == "version 1" else tried
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    if age == "without checkpoints":
        shutil.rmtree(tmp_path / "checkpoints")
    spoil_fits(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        learn(tmp_path, 10, observer=ScriptedOperator(fail_at=1, failure=KeyboardInterrupt()))
    learned = learn(tmp_path, 10, trial_steps=50)
    assert_same_policy(tmp_path, original)
    assert learned.curve[-1].steps == 51
    assert "the one learned from 40 transitions" in learned.notes[0]
    kept = read_log(tmp_path / "trial")
    assert np.array_equal(learned.policy.act(kept.state)[0], kept.action)
    (rejected,) = tmp_path.glob("trial/others/51-*")
    assert read_log(rejected).action.tolist() == [0] * 50
    assert open_log(rejected)[0].header.policy == f"solved {rejected.name}"
    assert sum(len(read_log(path)) for path in tmp_path.glob("trial/**/*.arrows")) == 150


@pytest.mark.slow
def test_a_better_resume_replaces_the_policy_and_its_trial(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        spoil_fits(patch)
        learn(tmp_path, 30, trial_steps=50)
    learned = learn(tmp_path, 20, trial_steps=60)
    assert (learned.walks, learned.is_earlier) == (True, False)
    assert robomdp.load_model(tmp_path / "model.npz").n_transitions == 50
    assert len(read_log(tmp_path / "trial")) == 60


@pytest.mark.slow
@pytest.mark.parametrize("trial_steps", [0, 10])
def test_a_run_with_no_full_trial_leaves_the_best_for_the_next(
    tmp_path, tried, monkeypatch, trial_steps
):
    shutil.copytree(tried, tmp_path, dirs_exist_ok=True)
    spoil_fits(monkeypatch)
    untried = learn(tmp_path, 10, trial_steps=trial_steps)
    assert robomdp.load_model(tmp_path / "model.npz").n_transitions == 50
    assert_same_policy(untried.tried_policy.parent, tried)
    assert any(str(untried.tried_policy) in note for note in untried.notes)
    learn(tmp_path, 10, trial_steps=50)
    assert_same_policy(tmp_path, tried)


@pytest.mark.slow
def test_a_policy_seen_to_walk_in_a_round_survives_a_stop(tmp_path, walked, monkeypatch):
    shutil.copytree(walked[0] / "log", tmp_path / "log")
    spoil_fits(monkeypatch, after_steps=250)
    with pytest.raises(KeyboardInterrupt):
        learn(tmp_path, 50, observer=ScriptedOperator(fail_at=12, failure=KeyboardInterrupt()))
    learned = learn(tmp_path, 10, trial_steps=50)
    assert learned.trial.speed > 0.17
    assert learned.trial.discounted_return == pytest.approx(
        learned.trial.predicted_return, rel=0.05
    )
    assert robomdp.load_model(tmp_path / "model.npz").n_transitions == 250


@pytest.mark.slow
def test_discarding_the_kept_policys_trial_does_not_lose_it(tmp_path, hardware, monkeypatch):
    first = learn(tmp_path, 40, trial_steps=None, observer=ScriptedOperator())
    spoil_fits(monkeypatch)
    again = learn(tmp_path, 10, trial_steps=None, observer=ScriptedOperator(discard_at=10 + 50 + 2))
    assert again.trial is None
    assert again.policy.to_bytes() == first.policy.to_bytes()
    assert len(read_log(tmp_path / "trial")) == first.trial.steps


def test_lucky_rounds_do_not_push_out_a_policy_that_had_a_trial(tmp_path, tried):
    kept, folder = LearnFolder(tried).kept, LearnFolder(tmp_path)
    folder.add(kept)
    for number in range(5):
        folder.add(Checkpoint(f"{number}-00000000", kept.model, kept.policy, 10.0 + number))
    names = [checkpoint.name for checkpoint in LearnFolder(tmp_path).checkpoints]
    assert names == [kept.name, "4-00000000", "3-00000000"]
    assert {path.name for path in (tmp_path / "checkpoints").iterdir()} == set(names)


def choice(path, learned, rivals, *outcomes):
    """The winning trial, if the trials give these lists of episodes in turn."""
    folder, outcomes = LearnFolder(path), iter(outcomes)
    latest = Checkpoint.of(learned.model, learned.policy)
    for number, facts in enumerate(rivals):
        folder.add(replace(latest, name=f"{number}-00000000", **facts))

    def run(*_):
        world.reset([0])
        world.step([0])
        return next(outcomes)

    with open_world("mujoco", None) as world:
        trials = TrialRunner(
            world, SimpleNamespace(run=run), RunObserver(), folder, 100, iter([]), 0
        )
        return trials.choose(latest).summary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("had_trial", "returns", "winner"),
    [(False, (2, 1, 2.1, 1), 2), (False, (2, 1, 3, 3.1), 3), (True, (2, 2.01, 2.1, 1), 2.1)],
)
def test_a_rival_that_was_lucky_or_wins_narrowly_is_not_kept(
    tmp_path, walked, had_trial, returns, winner
):
    rivals = [{"mean_reward": 9.0, "had_trial": had_trial}] * 3
    outcomes = ([replace(EPISODE, discounted_return=value)] for value in returns)
    assert choice(tmp_path, walked[1], rivals, *outcomes).discounted_return == winner


def test_a_trial_that_the_distance_limit_cuts_short_does_not_undo_a_full_one(tmp_path, walked):
    outcomes = [replace(EPISODE, discounted_return=2)], [replace(EPISODE, steps=2)]
    choice(tmp_path, walked[1], [{"mean_reward": 9.0, "had_trial": True}], *outcomes)
    kept = LearnFolder(tmp_path).kept
    assert (kept.name, kept.mean_reward) == ("0-00000000", 9.0)


def test_a_forecast_is_of_whole_episodes_and_gets_a_warning_if_they_contradict_it(tmp_path, walked):
    fallen = replace(EPISODE, steps=98, discounted_return=-0.03, fell=True)
    trial = choice(tmp_path, walked[1], [], [fallen, replace(EPISODE, steps=2, cut_short=True)])
    assert trial.predicted_return == walked[1].trial.predicted_return
    forecast, baseline = replace(walked[1], trial=trial).notes
    assert "Do not rely" in forecast
    assert "earned -0.03" in forecast
    assert "Geometry alone did better" in baseline
