import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

import robomdp
from benchmarks.calibration import pendulum_log
from tests.analysis.check.walks import coin, noise, walk


def test_a_deterministic_series_with_rare_histories_has_nothing_to_test():
    found = robomdp.check({"state": [2, 0, 1, 0, 1, 0, 1]})
    assert found.verdict == found.markov.verdict == "inconclusive"
    assert "nothing to test" in found.markov.summary


def test_a_pattern_of_period_four_has_an_effect_of_ln_2_nats():
    markov = robomdp.check({"state": [0, 0, 1, 1] * 50}).markov
    assert markov.verdict == "fail"
    assert markov.effect == pytest.approx(np.log(2), abs=0.02)
    assert (markov.remedies[0].kind, markov.remedies[0].name) == ("history", "1")


def test_the_advised_history_makes_the_pattern_markov():
    assert robomdp.check({"state": [0, 0, 1, 1] * 50}, history=1).markov.verdict == "pass"


def test_the_effect_is_the_g_statistic_minus_its_degrees_of_freedom():
    random = np.random.default_rng(0)
    series = [0, 0]
    for draw in random.random(5000):
        series.append(int(draw < 0.25 + 0.5 * series[-2]))
    counts = np.zeros((2, 2, 2))
    np.add.at(counts, (series[1:-1], series[:-2], series[2:]), 1)
    G = sum(chi2_contingency(t, correction=False, lambda_="log-likelihood")[0] for t in counts)
    effect = robomdp.check({"state": series}).markov.effect
    assert effect == pytest.approx((G - 2) / (2 * counts.sum()), abs=1e-3)


def test_a_dependence_on_two_steps_earlier_is_found():
    random = np.random.default_rng(0)
    series = [0, 1, 0]
    for draw in random.random(2000):
        series.append(series[-3] ^ int(draw < 0.1))
    assert robomdp.check({"state": series}).markov.remedies[0].advice == "keep 2 steps of history"


def test_a_markov_process_passes():
    found = robomdp.check(walk(coin))
    assert found.verdict == found.markov.verdict == "pass"
    assert found.markov.effect_at_most < 0.01


def test_a_significant_but_small_effect_passes_and_is_reported():
    def step(state, previous, action, random):
        return (random.random(len(state)) < 0.47 + 0.06 * previous).astype(int), 0.0 * state

    markov = robomdp.check(walk(step, episodes=500, actions=1)).markov
    assert (markov.verdict, markov.p_value) == ("pass", 1 / 200)
    assert "close to Markov" in markov.summary


@pytest.mark.slow
def test_sparse_tables_are_never_passed_and_seldom_failed():
    logs = (walk(noise(30), episodes=10, length=20, seed=seed) for seed in range(60))
    verdicts = [robomdp.check(log, seed=seed).markov.verdict for seed, log in enumerate(logs)]
    assert "pass" not in verdicts
    assert verdicts.count("fail") <= 7  # 3 are expected


def test_a_pendulum_without_velocity_fails_and_is_told_to_add_it():
    log = pendulum_log(30, np.random.default_rng(0))
    log["dice"] = np.random.default_rng(1).random(len(log["position"]))
    found = robomdp.check(log, bins={"position": 12}, wrap="position")
    assert found.verdict == found.markov.verdict == "fail"
    assert found.markov.remedies[0].name == "velocity"
    assert "dice" not in [remedy.name for remedy in found.markov.remedies]
    assert "≤ position <" in found.markov.worst_states[0].state


def test_the_worst_state_is_the_one_that_depends_on_the_past():
    def step(state, previous, action, random):
        return np.where(state == 2, previous % 2, random.integers(3, size=len(state))), 0.0 * state

    assert [worst.state for worst in robomdp.check(walk(step)).markov.worst_states] == ["2"]


def test_shuffled_rows_are_not_mistaken_for_a_markov_process():
    series = np.array([0, 0, 1, 1] * 500)
    order = np.random.default_rng(0).permutation(1999)
    table = {"state": series[:-1][order], "next_state": series[1:][order]}
    assert robomdp.check(table).markov.verdict == "inconclusive"


@pytest.mark.slow
@settings(max_examples=10)
@given(st.permutations(range(20)))
def test_episode_ids_and_interleaving_change_nothing(ids):
    log = walk(coin, episodes=20, length=10)
    order = np.arange(200).reshape(20, 10).T.ravel()
    mixed = {name: column[order] for name, column in log.items()}
    mixed["episode"] = np.array(ids)[mixed["episode"]]
    assert robomdp.check(mixed, discount=0.9) == robomdp.check(log, discount=0.9)


def test_hidden_state_that_shows_only_in_the_rewards_is_found():
    """One cell holds two hidden modes, which last about ten steps and pay differently."""
    mode = np.cumsum(np.random.default_rng(0).random(1000) < 0.1) % 2
    markov = robomdp.check({"state": 0 * mode, "reward": mode}).markov
    assert markov.verdict == "fail"
    assert "previous reward" in markov.summary
    assert markov.effect == pytest.approx(
        np.log(2) + 0.1 * np.log(0.1) + 0.9 * np.log(0.9), abs=0.06
    )
