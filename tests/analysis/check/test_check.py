import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import robomdp
from benchmarks.calibration import FAST_MOVES, POSITIONS_ONLY, judge_many
from benchmarks.families import MARKOV, FrozenLake
from robomdp.analysis import steps
from robomdp.errors import ConfigError
from tests.analysis.check.walks import COIN_VALUE, coin, lever, noise, walk


@pytest.mark.slow
@pytest.mark.parametrize(
    ("episodes", "length", "split"), [(100, 40, "episodes"), (1, 4000, "stretches")]
)
def test_the_interval_holds_the_closed_form_value(episodes, length, split):
    found = robomdp.check(walk(coin, episodes, length), discount=0.9)
    value = found.value
    assert (found.verdict, value.split) == ("pass", split)
    assert value.low < COIN_VALUE < value.high
    # Half of the log has 1,000 steps of the best action, each worth 0.9 or 0, for 10 steps.
    assert value.sampling_error == pytest.approx(1.96 * 10 * 0.9 * 0.4 / 1000**0.5, rel=0.2)
    assert value.solver_error < 1e-5


@pytest.mark.slow
def test_intervals_cover_the_truth_on_random_mdps():
    names = ("all actions nearly tied", "tiny log", "FrozenLake, 2,000 steps")
    for logs in judge_many({name: MARKOV[name] for name in names}, logs=20, seed=0).values():
        assert np.mean([log["Value covered"] for log in logs]) >= 0.9


@pytest.mark.slow
def test_an_action_that_the_policy_never_takes_sets_neither_the_scale_nor_the_interval():
    logs = [FrozenLake(10_000, cost)(np.random.default_rng(0)).log for cost in (1, 1e6)]
    cheap, costly = (robomdp.check(log, discount=0.99).value for log in logs)
    assert 0 < costly.low < costly.high < 1  # the goal pays 1, once
    assert (costly.scale, costly.low, costly.high) == pytest.approx(
        (cheap.scale, cheap.low, cheap.high), abs=1e-3
    )


def test_a_policy_that_avoids_every_cost_passes():
    log = walk(coin)
    found = robomdp.check(log | {"reward": log["action"] - 1.0}, discount=0.9)
    assert found.verdict == "pass"
    assert "return is 0 to 0 " in found.summary


def test_a_log_with_only_zero_rewards_does_not_pass():
    log = walk(coin)
    found = robomdp.check(log | {"reward": 0 * log["reward"]}, discount=0.9)
    assert found.verdict == "inconclusive"
    assert "no reward" in found.summary


def test_a_policy_that_only_fits_noise_does_not_pass():
    found = robomdp.check(walk(noise(3), episodes=60, actions=12), discount=0.9)
    assert found.value.predicted > 1.5  # and every policy is worth 0
    assert found.value.low < 0 < found.value.high
    assert found.verdict == "inconclusive"


@pytest.mark.slow
def test_model_error_is_what_the_policy_would_really_lose():
    found = robomdp.check(walk(lever, episodes=2000, length=60), discount=0.9)
    value = found.value
    assert found.verdict == "fail"
    assert value.predicted > 14  # 1.5 a step; but holding the lever pays for only two steps
    assert value.model_error.is_measured
    assert value.predicted + value.model_error.estimate == pytest.approx(3 + 0.9 * 3, abs=0.5)


def test_a_non_markov_state_with_a_correct_value_gives_a_qualified_verdict():
    def step(state, previous, action, random):
        return previous ^ (random.random(len(state)) < 0.2), action * 1.0

    found = robomdp.check(walk(step, episodes=200), discount=0.9)
    assert (found.verdict, found.markov.verdict) == ("qualified", "fail")
    assert found.value.predicted == pytest.approx(10)


def test_whole_episodes_reveal_a_dependence_too_long_for_the_markov_test():
    """A corridor whose 60 cells look alike, with a prize at the end."""
    step = np.tile(np.arange(60), 50)
    log = {
        "state": 0 * step,
        "next_state": 0 * step,
        "reward": step // 59,
        "terminated": step == 59,
    }
    found = robomdp.check(log, discount=0.95)
    assert found.verdict == "fail"
    assert found.value.predicted + found.value.model_error.estimate == pytest.approx(
        0.95**59, abs=0.05
    )


@pytest.mark.slow
def test_a_hexapod_whose_moves_outlast_a_step_is_flagged_from_random_steps(tmp_path):
    robomdp.run(steps=2000, config=FAST_MOVES, seed=0, log=tmp_path, robot="mujoco")
    found = robomdp.check(tmp_path, bins=POSITIONS_ONLY)
    assert found.verdict == found.markov.verdict == "fail"
    assert found.figure_data.footfall.is_down.shape == (25 * 3, 6)


@pytest.mark.slow
def test_drift_is_found_and_named():
    def worn(state, previous, action, random):
        return coin(state, previous, 1 - action, random)

    new = walk(coin)
    old = walk(worn, seed=1)
    found = robomdp.check([new, old], discount=0.9)
    assert found.verdict == found.drift.verdict == "fail"
    assert "change over the log" in found.summary
    assert robomdp.check([new, walk(coin, seed=1)]).drift.verdict == "pass"


@pytest.mark.slow
def test_drift_fails_the_model_even_if_the_mean_value_is_right():
    def remembering(bonus):
        def step(state, previous, action, random):
            flips = random.random(len(state)) < 0.1
            return previous ^ flips, action + bonus * (random.random(len(state)) < 0.3)

        return step

    logs = [walk(remembering(0.0), episodes=200), walk(remembering(0.2), episodes=200, seed=1)]
    found = robomdp.check(logs, discount=0.9)
    assert (found.markov.verdict, found.drift.verdict) == ("fail", "fail")
    assert found.value.is_confirmed
    assert found.markov.effect > found.drift.effect
    assert found.verdict == "fail"
    assert "change over the log" in found.summary
    assert "close to the predicted" not in found.summary


@pytest.mark.slow
def test_an_intact_and_a_damaged_robot_fail_when_pooled_and_can_be_checked_separately(tmp_path):
    lame = {"simulation": {"disabled_legs": ["left_front", "right_rear"]}}
    logs = [tmp_path / "sound", tmp_path / "lame"]
    for log, config in zip(logs, (None, lame), strict=True):
        robomdp.run(
            "tripod", epsilon=0.3, steps=600, seed=0, log=log, robot="mujoco", config=config
        )
    pooled = robomdp.check(logs, pool=True)
    assert pooled.verdict == "fail"
    assert "pools 2 robots" in pooled.summary
    sound = robomdp.check(logs, robot=pooled.model.provenance.robots[0].name)
    assert (sound.transitions, sound.drift.verdict) == (600, "pass")
    assert sound.figure_data.footfall


def test_a_change_of_policy_is_not_taken_for_drift():
    def holding(state, previous, action, random):
        action[:] = random.random(len(state)) < 0.95
        return lever(state, previous, action, random)

    drift = robomdp.check([walk(lever), walk(holding)]).drift
    assert (drift.verdict, drift.p_value) == ("inconclusive", 1 / 200)


@pytest.mark.parametrize(("extra", "verdict"), [(0.0, "pass"), (0.5, "fail")])
def test_late_steps_that_are_correlated_with_termination_are_found(extra, verdict):
    log = walk(coin)
    random = np.random.default_rng(1)
    log["terminated"] = random.random(4000) < 0.05
    log["late"] = random.random(4000) < 0.05 + extra * log["terminated"]
    late = robomdp.check(log, discount=0.9).late
    assert late.verdict == verdict
    assert late.terminated_when_late == pytest.approx(log["terminated"][log["late"]].mean())


def test_even_a_few_late_steps_that_differ_qualify_the_verdict():
    log = walk(coin)
    random = np.random.default_rng(1)
    log["terminated"] = random.random(4000) < 0.05
    log["late"] = random.random(4000) < 0.01 + 0.3 * log["terminated"]
    found = robomdp.check(log, discount=0.9)
    assert (found.verdict, found.late.verdict) == ("qualified", "fail")
    assert found.late.share < 0.05
    assert "were late" in found.summary


def test_coverage_counts_what_the_data_lacks():
    log = {
        "state": [*"aaaaaaaaaa", "a", "b"],
        "action": [0] * 10 + [1, 0],
        "next_state": [*"a" * 10, "b", "c"],
    }
    found = robomdp.check(log)
    covered = found.coverage
    assert (covered.pairs, covered.unvisited_pairs, covered.thin_pairs) == (4, 1, 2)
    assert (covered.unknown_states, covered.states_without_choice) == (1, 1)
    assert (found.sample_next[0].state, found.sample_next[0].action) == ("a", "1")


def test_a_log_with_one_action_per_state_qualifies_the_verdict():
    log = walk(coin, actions=1)
    found = robomdp.check(log | {"action": log["state"]}, discount=0.9)
    assert found.verdict == "qualified"
    assert "only one action" in found.summary


def test_no_reward_or_no_discount_leaves_out_the_value_and_says_why():
    for keywords, cause in [({"reward": ""}, "no rewards"), ({}, "no discount")]:
        found = robomdp.check(walk(coin), **keywords)
        assert found.value is None
        assert cause in found.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize(("episodes", "length"), [(500, 40), (1, 20_000)])
def test_a_large_source_is_sampled_in_whole_episodes(monkeypatch, episodes, length):
    monkeypatch.setattr(steps, "MAX_ROWS", 5000)
    found = robomdp.check(walk(coin, episodes, length), discount=0.9)
    assert (found.verdict, found.transitions) == ("pass", 20_000)
    assert found.transitions_tested == (5000 if episodes > 1 else 4000)
    assert f"{found.transitions_tested:,} of the 20,000" in found.notes[0]


def test_the_same_seed_gives_the_same_result():
    first, again, other = (robomdp.check(walk(coin), discount=0.9, seed=s) for s in (1, 1, 2))
    assert first == again
    assert first.value != other.value


@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_the_unit_of_reward_changes_no_verdict(size):
    log = walk(coin)
    found = robomdp.check(log | {"reward": size * log["reward"]}, discount=0.9)
    assert found.verdict == "pass"
    assert found.value.low < size * COIN_VALUE < found.value.high


@pytest.mark.slow
@pytest.mark.parametrize("bonus", [100, -100])
def test_a_constant_reward_offset_hides_no_error(bonus):
    log = walk(lever, episodes=500, length=60)
    found = robomdp.check(log | {"reward": log["reward"] + bonus}, discount=0.9)
    assert found.verdict == "fail"
    assert f"a return of {found.value.predicted:.1f}" in found.summary


def test_a_reward_that_never_varies_passes_without_rounding_noise():
    log = walk(coin)
    found = robomdp.check(log | {"reward": 0 * log["reward"] + 0.1}, discount=0.9)
    assert found.verdict == "pass"
    assert "return is 1 to 1 " in found.summary


def test_fewer_bins_are_advised_only_where_there_are_bins():
    log = walk(noise(3), episodes=60, actions=12)
    assert robomdp.check(log, discount=0.9).summary.endswith("Collect more data.")
    assert robomdp.check(log, discount=0.9, bins={"state": 3}).summary.endswith("fewer bins.")


@pytest.mark.parametrize("keywords", [{"discount": 1}, {"discount": "x"}, {"min_count": 0}])
def test_bad_settings_are_refused(keywords):
    with pytest.raises(ConfigError, match=next(iter(keywords))):
        robomdp.check(walk(coin, episodes=2), **keywords)


ROW = st.tuples(*[st.integers(0, 3)] * 4, st.booleans(), st.booleans())
EXTRAS = [{}, {"history": 1}, {"prior": 0.5}, {"min_count": 2}, {"action": ""}, {"discount": 0}]


@pytest.mark.slow
@settings(max_examples=100)
@given(st.lists(ROW, min_size=1, max_size=25), st.sampled_from(EXTRAS))
def test_any_small_log_gives_valid_json_and_no_pass(rows, extra):
    names = ("state", "action", "reward", "next_state", "terminated", "late")
    log = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    log["late"][0] = False
    log["spare"], log["action_probability"] = log["reward"][::-1], np.add(log["state"], 1) / 5
    found = robomdp.check(log, **{"discount": 0.9} | extra)
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["verdict"] != "pass"
    assert found.value is None or found.value.low <= found.value.held_out <= found.value.high


def test_an_action_is_named_by_its_ranges_and_labels():
    log = {"state": [0, 0], "torque": [0.7, 0.9], "gear": ["low", "low"]}
    found = robomdp.check(log, action=["torque", "gear"], bins={"torque": [0.5, 1]})
    assert found.sample_next[0].action == "0.5 ≤ torque < 1, gear = low"
