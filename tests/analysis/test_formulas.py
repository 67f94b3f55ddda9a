"""The formulas in docs/methods/, written out for a log with one state, give the same numbers."""

import numpy as np
import pytest
from scipy import stats

import robomdp

DISCOUNT = 0.9
OCCUPANCY = 1 / (1 - DISCOUNT)
EPISODES = 20
STEPS = 50


def one_state_log(seed, mean_reward=1.0):
    state = np.zeros(EPISODES * STEPS, int)
    return {
        "episode": np.arange(len(state)) // STEPS,
        "state": state,
        "reward": np.random.default_rng(seed).normal(mean_reward, 1, len(state)),
        "next_state": state,
    }


def test_the_margin_of_the_held_out_value():
    log = one_state_log(0)
    rewards = log["reward"][:STEPS]
    log["reward"] = np.tile(rewards, EPISODES)  # so that it does not matter how the log is split
    n = EPISODES * STEPS // 2
    variance = (n * rewards.var() + rewards.var()) / n
    margin = 1.96 * np.sqrt(OCCUPANCY**2 * variance / n)
    value = robomdp.check(log, discount=DISCOUNT).value
    assert (value.low, value.high) == pytest.approx(
        OCCUPANCY * rewards.mean() + np.array([-margin, margin])
    )


def test_the_model_error_from_whole_episodes():
    log = one_state_log(0, mean_reward=20)
    residuals = (log["reward"] - log["reward"].mean()).reshape(EPISODES, STEPS)
    discounts = DISCOUNT ** np.arange(STEPS)
    covered = discounts.sum() / OCCUPANCY
    sums = residuals @ discounts / covered
    margin = stats.t.ppf(0.975, EPISODES - 1) * stats.sem(sums)
    error = robomdp.check(log, discount=DISCOUNT).value.model_error
    assert (error.estimate, error.margin, error.seen) == pytest.approx(
        (sums.mean(), margin, covered), rel=1e-5
    )


def test_the_size_of_a_difference_and_the_interval_of_the_change_in_value():
    a = one_state_log(0)
    b = one_state_log(1, mean_reward=2)
    n = EPISODES * STEPS
    difference = b["reward"].mean() - a["reward"].mean()
    variance = np.r_[a["reward"], b["reward"]].var(ddof=1)
    h = n * n / (n + n)
    ratio = h * difference**2 / variance
    result = robomdp.compare(a, b, discount=DISCOUNT)
    assert result.differences[0].size == pytest.approx(np.sqrt((ratio - 1) * variance / h))

    value_variance = 0
    for log in (a, b):
        errors = OCCUPANCY * (log["reward"] - log["reward"].mean()) / np.sqrt(n * (n - 1))
        value_variance += EPISODES * errors.reshape(EPISODES, STEPS).sum(axis=1).var(ddof=1)
    margin = stats.t.ppf(0.975, EPISODES - 1) * np.sqrt(value_variance)
    assert (result.value.low, result.value.high) == pytest.approx(
        OCCUPANCY * difference + np.array([-margin, margin])
    )
