"""Verdicts that use a log's structure, and the remedies that `check` tries."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import robomdp
from benchmarks.offline_logs import CLASSIC
from tests.analysis.check.walks import point, walk
from tests.cli.conftest import printed  # noqa: F401


def ring(state, previous, action, random):
    """Action 1 goes on round 60 states, and pays 1. Action 0 skips six, and pays nothing."""
    return (state + np.where(action, 1, 7)) % 60, 1.0 * action


def test_deterministic_pairs_need_few_visits():
    log = walk(ring, episodes=1, length=700)
    found = robomdp.check(log, discount=0.9)
    assert found.coverage.steps_in_thin_pairs > 0.5
    assert (found.verdict, found.value.split) == ("pass", "deterministic")
    assert 9.5 < found.value.low <= 10 + 1e-4
    assert robomdp.check(log).verdict == "pass"


def test_the_same_few_visits_are_too_few_if_outcomes_vary():
    log = walk(ring, episodes=1, length=700)
    log["reward"] += np.random.default_rng(0).normal(0, 2, 700)
    assert robomdp.check(log, discount=0.9).verdict == "inconclusive"


def test_memory_in_pairs_that_the_policy_never_reaches_does_not_matter():
    def step(state, previous, action, random):
        is_good = action == 0
        next_state = np.where(is_good, random.integers(2, size=len(state)), previous)
        return next_state ^ ~is_good, is_good * (1.0 + state)

    found = robomdp.check(walk(step, episodes=200, length=20, actions=6), discount=0.9)
    assert (found.markov.verdict, found.verdict) == ("fail", "qualified")
    assert "pairs that the policy reaches" in found.summary
    assert found.value.low < 1 + 1.5 * 9 < found.value.high


@pytest.mark.slow
@pytest.mark.parametrize(("stake", "verdict"), [(0.0, "qualified"), (3.0, "inconclusive")])
def test_mild_memory_is_accepted_only_if_it_is_shown_not_to_move_the_value(stake, verdict):
    def step(state, previous, action, random):
        next_state = previous ^ (random.random(len(state)) < 0.4)
        return next_state, (action == 0) * (1 + stake * random.normal(size=len(state)))

    found = robomdp.check(walk(step, episodes=400, actions=8), discount=0.9)
    assert (found.markov.verdict, found.verdict) == ("fail", verdict)


@pytest.mark.slow
def test_a_simulation_of_the_unbinned_log_confirms_fine_bins_and_refutes_coarse_ones():
    def found_with(bins):
        log = point(episodes=600)
        log["reward"] = np.exp(4 * log["reward"])
        return robomdp.check(log, state="x", bins=bins, discount=0.8, remedies=False)

    fine = found_with({"x": 15, "action": 5})
    assert (fine.markov.verdict, fine.verdict) == ("fail", "qualified")
    assert fine.simulated.predicted == pytest.approx(fine.value.predicted, rel=0.1)
    coarse = found_with({"x": [0.0], "action": [0.0]})
    assert coarse.verdict == "fail"
    assert coarse.simulated.predicted > 1.1 * coarse.value.predicted


@pytest.mark.slow
def test_short_runs_do_not_confirm_a_pole_that_falls_slowly(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.offline_logs.CACHE", tmp_path)
    task = CLASSIC["CartPole"]
    log = task.log("epsilon", 0, 20_000)
    found = robomdp.check(log, bins="auto", discount=0.99, remedies=False, **task.keywords)
    policy = robomdp.Policy.from_solution(found.model, robomdp.solve(found.model, 0.99))
    assert found.value.is_confirmed
    assert task.returns(policy).discounted < 0.85 * found.value.predicted
    assert found.verdict == "inconclusive"


@pytest.mark.slow
def test_the_printed_command_gives_a_better_policy(printed, tmp_path):  # noqa: F811
    """With one edge at 0.8, the policy cannot tell which way 0 lies."""
    pyarrow.csv.write_csv(pa.table(point()), tmp_path / "my log.csv")
    flags = ["--state", "x", "--bins", "x=0.8", "--bins", "action=-0.2,0.2", "--discount", 0.8]
    text = printed("check", "my log.csv", *flags)
    (command,) = [line for line in text.splitlines() if "robomdp estimate" in line]
    for part in command.split(" && "):
        printed(*shlex.split(part)[1:])
    policy = robomdp.load_policy(tmp_path / "policy.npz")
    assert policy({"x": -2}) > 0 > policy({"x": 2})


@pytest.mark.slow
def test_a_missing_column_is_tried_and_checked():
    log = point(0.05, inertia=0.8)
    log["push"] = np.where(np.arange(len(log["x"])) % 15, np.roll(log["action"], 1), 0)
    found = robomdp.check(log, state="x", bins={"x": 8, "action": 3}, discount=0.8)
    assert found.simulated is None
    (remedy,) = [remedy for remedy in found.remedies if remedy.advice == "add push to the state"]
    assert robomdp.check(log, discount=0.8, **remedy.options).verdict == remedy.verdict
    assert "robomdp.estimate(source, " in remedy.command


@pytest.mark.slow
def test_a_smooth_model_is_checked_by_simulation_and_tried_as_a_remedy():
    log = point(0.05)
    log["reward"] = np.exp(4 * log["reward"])
    found = robomdp.check(log, state="x", smooth=True, discount=0.8)
    assert found.model.is_smooth
    assert (found.verdict, found.value.method) == ("qualified", "simulation")
    assert 3.5 < found.value.predicted < 5  # a step pays at most 1, and 0 is two steps away at most
    binned = robomdp.check(log, state="x", bins={"x": [0.8], "action": [0.0]}, discount=0.8)
    assert "smooth=True" in binned.command
