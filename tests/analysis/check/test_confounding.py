import gymnasium
import numpy as np
import pytest

import robomdp
from benchmarks.calibration import judge_many
from benchmarks.families import CONFOUNDED, HARMLESS, CartPole
from robomdp.analysis.check.confounding import detection as confounding
from robomdp.errors import ConfigError
from tests.analysis.check.walks import coin, cued, walk


def test_a_column_that_predicts_action_and_outcome_fails_and_is_named():
    found = robomdp.check(cued(), discount=0.9)
    assert found.value.predicted > 9
    assert (found.verdict, found.markov.verdict) == ("fail", "pass")
    assert found.confounding.columns == ("cue",)
    assert found.confounding.adjusted_value == pytest.approx(5, abs=0.6)
    assert found.summary.endswith("What would help most: add cue to the state.")
    assert "Markov" not in found.summary


def test_a_long_log_is_tested_on_a_sample_of_segments(monkeypatch):
    monkeypatch.setattr(confounding, "MAX_ROWS", 4000)
    found = robomdp.check(cued(rows=9000), discount=0.9).confounding
    assert found.adjusted_value == pytest.approx(5, abs=0.6)


def test_following_the_remedy_passes():
    log = cued()
    del log["next_state"]
    assert robomdp.check(log, state=["state", "cue"], discount=0.9).verdict == "pass"


def test_the_position_within_a_bin_is_named():
    log = cued()
    del log["next_state"]
    log["state"] = log["state"] + 0.25 + log.pop("cue") / 2
    found = robomdp.check(log, bins={"state": [1, 2]}, discount=0.9)
    assert (found.verdict, found.confounding.remedy) == ("fail", "bin state more finely")


@pytest.mark.parametrize("discount", [0.9, None])
def test_logged_probabilities_show_a_confounder_that_was_not_logged(discount):
    log = cued()
    log["action_probability"] = np.where(log["action"] == log.pop("cue"), 0.95, 0.05)
    found = robomdp.check(log, discount=discount)
    assert (found.verdict, found.confounding.columns) == ("fail", ())
    if discount:
        assert found.confounding.adjusted_value == pytest.approx(5, abs=1)


def test_confounded_probabilities_fail_without_a_value():
    found = robomdp.check(cued())
    assert (found.verdict, found.confounding.columns) == ("fail", ("cue",))
    assert "moves 4" in found.confounding.summary  # 95% paid, and 50% would


def test_a_confounder_that_the_reward_determines_is_not_mistaken_for_a_copy_of_it():
    log = cued()
    log["reward"] = np.array([[1.0, 0.0], [-1.0, 2.0]])[log["cue"], log["action"]]
    assert robomdp.check(log, discount=0.9).confounding.verdict == "fail"


def test_a_deterministic_logging_policy_leaves_the_value_unknown():
    log = cued(epsilon=0)
    strength = np.random.default_rng(1).random(3000)
    log["cue"], log["reward"] = (2 * log["cue"] - 1) * strength, strength
    assert robomdp.check(log, discount=0.9).verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "verdict"), [(1000, "inconclusive"), (20_000, "pass")])
def test_a_column_that_affects_only_the_action_passes_if_the_log_is_long_enough(rows, verdict):
    log = cued(epsilon=0.2, rows=rows)
    log["reward"] = log["action"] + np.random.default_rng(1).normal(0, 1.5, rows)
    assert robomdp.check(log, discount=0.9).confounding.verdict == verdict


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0.05, 0.3, 1])
def test_a_measurement_of_the_action_is_harmless(noise):
    log = walk(coin)
    log["torque"] = np.random.default_rng(1).normal(log["action"], noise)
    assert robomdp.check(log, discount=0.9).verdict == "pass"


@pytest.mark.slow
def test_confounders_that_matter_only_together_are_found():
    log = cued(rows=20_000)
    random = np.random.default_rng(1)
    cues = random.choice([-1, 1], (3, 20_000))
    log["action"] = 1 * (random.random(20_000) < 0.5 + 0.13 * cues.sum(axis=0))
    log["reward"] = (
        1 + 0.2 * (2 * log["action"] - 1) * cues.sum(axis=0) + random.normal(0, 0.3, 20_000)
    )
    found = robomdp.check(log | dict(zip("abc", cues, strict=True)), discount=0.9)
    assert (found.verdict, set(found.confounding.columns)) == ("fail", {"a", "b", "c"})
    assert found.confounding.adjusted_value == pytest.approx(10, abs=0.5)


def test_a_controller_that_uses_the_spin_does_not_confirm_a_policy_without_it(tmp_path):
    random = np.random.default_rng(0)
    with robomdp.LogTransitions(gymnasium.make("CartPole-v1"), tmp_path) as env:
        state, _ = env.reset(seed=0)
        for _ in range(3000):
            action = int(state @ [0.1, 0.3, 5, 1] > 0)
            state, _, *ends, _ = env.step(random.integers(2) if random.random() < 0.2 else action)
            if any(ends):
                state, _ = env.reset()
    _, _, angle, spin = robomdp.estimate(tmp_path, bins=1).meaning.state_names
    found = robomdp.check(tmp_path, bins={angle: [-0.1, 0.1]}, discount=0.99)
    assert found.value.predicted == pytest.approx(100)
    assert (found.verdict, found.markov.verdict) == ("inconclusive", "pass")
    assert found.confounding.remedy == f"add {spin} to the state"


def test_the_benchmarks_cart_pole_is_gymnasiums():
    env = gymnasium.make("CartPole-v1")
    state, _ = env.reset(seed=0)
    for action in (1, 1, 0, 1):
        expected = CartPole().step(state[None], np.array([action]), None)[0][0]
        state = env.step(action)[0]
        assert state == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_no_confounded_family_is_trusted_and_every_harmless_one_is():
    for name, logs in judge_many(CONFOUNDED | HARMLESS, logs=1, seed=0).items():
        assert logs[0]["Trusted"] == (name in HARMLESS), name


def test_results_of_the_action_are_recognized():
    log = walk(coin)
    random = np.random.default_rng(1)
    log["reward"] = log["action"] + random.normal(0, 0.5, 4000)
    so_far = log["reward"].reshape(100, 40).cumsum(axis=1)
    results = {
        "label": np.array(["left", "right"])[log["action"]],
        "score": (100 * log["reward"]).round(1),
        "measured": log["reward"] + random.normal(0, 0.3, 4000),
        "good": log["reward"] > 0.7,
        "landed": log["next_state"],
        "change": log["next_state"] - log["state"] + random.normal(0, 0.1, 4000),
    }
    sums = {"so_far": so_far.ravel(), "to_go": (so_far[:, -1:] - so_far).ravel() + log["reward"]}
    found = robomdp.check(log | results | sums, discount=0.9)
    assert (found.verdict, found.confounding.columns) == ("pass", ())
    assert set(found.confounding.consequences) >= set(results)


@pytest.mark.slow
def test_a_mediator_passes_only_with_action_probabilities_or_if_it_is_ignored():
    log = walk(coin)
    random = np.random.default_rng(1)
    log["push"] = log["action"] + random.normal(0, 0.5, 4000)
    log["reward"] = log["push"] + random.normal(0, 0.5, 4000)
    assert "--ignore push" in robomdp.check(log, discount=0.9).confounding.summary
    assert robomdp.check(log, discount=0.9, ignore="push").verdict == "pass"
    chances = {"action_probability": np.full(4000, 0.5)}
    assert robomdp.check(log | chances, discount=0.9).verdict == "pass"
    with pytest.raises(ConfigError, match="Did you mean 'push'"):
        robomdp.check(log, ignore="psuh")


def test_a_random_run_and_a_greedy_run_do_not_confound_each_other():
    def step(state, previous, action, random):
        return (state + action + random.random(len(state))) / 2, state

    def greedy(state, previous, action, random):
        action[:] = 1
        return step(state, previous, action, random)

    logs = [
        walk(step) | {"action_probability": np.full(4000, 0.5)},
        walk(greedy) | {"action_probability": np.ones(4000)},
    ]
    found = robomdp.check(logs, bins={"state": [1.0]}, discount=0.9)
    assert found.confounding.summary.startswith("In each run")


def test_missing_values_and_odd_names_do_not_hide_a_confounder():
    log = cued()
    log["Wind \x1b[2J"] = np.where(np.arange(3000) % 7, log.pop("cue"), np.nan)
    found = robomdp.check(log | {"empty": np.full(3000, np.nan)}, discount=0.9)
    assert found.verdict == "fail"
    assert (found.summary + found.confounding.summary).isprintable()
