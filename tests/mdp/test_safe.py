"""`solve(safe=True)`, against MDPs that are known exactly."""

import numpy as np
import pytest

import robomdp
from benchmarks.families import MARKOV
from robomdp.errors import ConfigError
from robomdp.mdp import examples


def bandit(keywords=None, **rewards):
    """One state, with these rewards for each action."""
    actions = [name for name, some in rewards.items() for _ in some]
    log = {"state": [0] * len(actions), "action": actions, "next_state": [0] * len(actions)}
    return robomdp.estimate(log | {"reward": np.concatenate([*rewards.values()])}, **keywords or {})


def test_a_few_lucky_steps_do_not_displace_the_logger():
    model = bandit(usual=[0, 2] * 100, rare=[0, 3])
    assert robomdp.solve(model, 0.9).action(0) == "rare"
    safe = robomdp.solve(model, 0.9, safe=True)
    assert safe.action(0) == "usual"
    assert safe.objective == pytest.approx(10)
    assert safe.logger_value == pytest.approx(203 / 202 * 10)


def test_enough_steps_displace_the_logger():
    assert (
        robomdp.solve(bandit(usual=[0, 2] * 500, rare=[0, 3] * 50), 0.9, safe=True).action(0)
        == "rare"
    )


def test_one_step_is_enough_where_nothing_varies():
    assert robomdp.solve(bandit(usual=[1] * 100, rare=[2]), 0.9, safe=True).action(0) == "rare"


def test_a_constant_in_every_reward_does_not_change_the_choice():
    log = {"state": [0] * 105, "next_state": [0] * 105, "action": ["old"] * 100 + ["new"] * 5}
    for constant in (0, 1000):
        model = robomdp.estimate(log | {"reward": constant + np.repeat([1, 2], [100, 5])})
        assert robomdp.solve(model, 0.5, safe=True).action(0) == "new"


def test_a_logger_with_no_preferences_costs_nothing_to_leave():
    model = robomdp.estimate(MARKOV["sparse: 8 visits a pair"](np.random.default_rng(0)).log)
    assert (robomdp.solve(model, 0.9, safe=True).policy == robomdp.solve(model, 0.9).policy).all()


def test_with_much_data_the_bound_is_two_standard_errors_below():
    safe = robomdp.solve(bandit(only=[0, 2] * 20_000), discount=0, safe=True)
    assert safe.lower_bound == pytest.approx(1 - 2 / np.sqrt(40_000), abs=1e-4)


def test_pseudo_counts_do_not_enter_the_bound():
    log = MARKOV["dense"](np.random.default_rng(0)).log
    del log["action"]  # so that the policy cannot differ
    plain, padded = (
        robomdp.solve(robomdp.estimate(log, prior=n), 0.9, safe=True) for n in (0, 500)
    )
    assert padded.objective != pytest.approx(plain.objective, abs=1e-3)
    assert padded.lower_bound == plain.lower_bound


def test_a_known_row_has_no_error():
    known = [{"state": 0, "action": "sure", "next_state": 0, "reward": 2}]
    safe = robomdp.solve(bandit({"known": known}, usual=[0, 2] * 10), 0.9, safe=True)
    assert safe.action(0) == "sure"
    assert safe.lower_bound == pytest.approx(20)


@pytest.mark.parametrize("chance", [0.005, 0.01, 0.02, 0.03, 0.05, 0.1])
def test_the_bound_allows_for_an_ending_that_the_log_may_not_show(chance):
    """Exact coverage, summed over the binomial number of endings in 100 steps."""
    from scipy.stats import binom

    truth = 1 / (1 - 0.9 * (1 - chance))
    covered = 0
    for endings in range(25):
        log = {"state": [0] * 100, "next_state": [0] * 100, "reward": [1] * 100}
        model = robomdp.estimate(log | {"terminated": np.arange(100) < endings})
        holds = robomdp.solve(model, 0.9, safe=True).lower_bound <= truth
        covered += holds * binom.pmf(endings, 100, chance)
    assert covered >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["dense", "all actions nearly tied", "sparse: 2 visits a pair", "rare rewards, 400 steps"],
)
def test_the_bound_holds_for_the_chosen_policy(name):
    holds = []
    for seed in range(40):
        case = MARKOV[name](np.random.default_rng(seed))
        model = robomdp.estimate(case.log)
        safe = robomdp.solve(model, case.discount, safe=True)
        holds.append(safe.lower_bound <= case.true_value(robomdp.Policy.from_solution(model, safe)))
    assert np.mean(holds) >= 0.93


def test_a_plain_solution_says_when_it_rests_on_thin_rows():
    thin = robomdp.solve(bandit(usual=[1] * 100, rare=[2]), 0.9)
    assert thin.thin_share == 1
    assert "100% of decisions rest on under 10 logged steps" in str(thin)
    sound = robomdp.solve(bandit(usual=[2] * 100, rare=[1]), 0.9)
    assert sound.thin_share == 0
    assert "Thin rows" not in str(sound)
    assert robomdp.solve(examples.forest(), 0.9).thin_share is None


def test_thin_rows_count_by_how_often_the_policy_reaches_them():
    log = {"episode": [0] * 21, "state": [0] + [1] * 20, "next_state": [1] * 21, "reward": [1] * 21}
    assert robomdp.solve(robomdp.estimate(log), 0.75).thin_share == pytest.approx(0.25)


def test_safe_needs_counts_and_a_discount():
    with pytest.raises(ConfigError, match="hand-written model has no logger"):
        robomdp.solve(examples.forest(), 0.9, safe=True)
    with pytest.raises(ConfigError, match="Give a discount below 1"):
        robomdp.solve(bandit(only=[1, 2]), horizon=3, safe=True)
