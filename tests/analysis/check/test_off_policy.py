"""`check(policy=...)`, against closed forms."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

import robomdp
from robomdp.errors import ConfigError, DataError, MismatchError, ModelError, UserCodeError
from tests.analysis.check.walks import COIN_VALUE, coin, cued, lever, noise, point, walk


@pytest.fixture(scope="module")
def log():
    return walk(coin)


def value_of(log, policy, **keywords):
    return robomdp.check(log, policy=policy, discount=0.9, **keywords).value


def test_every_form_of_a_policy_gives_the_same_value(log, tmp_path):
    model = robomdp.estimate(log)
    solution = robomdp.solve(model, 0.9)
    policy = robomdp.Policy.from_solution(model, solution)
    policy.save(tmp_path / "p.npz")
    pyarrow.csv.write_csv(policy.to_arrow(), tmp_path / "p.csv")
    (tmp_path / "p.py").write_text("def mine(state):\n    return 1 + 0 * state['state']\n")
    files = [tmp_path / "p.npz", str(tmp_path / "p.csv"), f"{tmp_path / 'p.py'}:mine"]
    tables = [solution, {0: 1, 1: 1}, [1, 1], np.array([[0.0, 1], [0, 1]]), policy.to_arrow()]
    for form in [policy, *files, *tables, lambda state: 1]:
        value = value_of(log, form)
        assert value.predicted == pytest.approx(solution.objective, abs=1e-4)
        assert value.low < COIN_VALUE < value.high
        assert value.covered == pytest.approx(1)


@pytest.mark.parametrize("policy", ["uniform", lambda state: np.full((len(state.array), 2), 0.5)])
def test_a_random_policy_is_valued(log, policy):
    found = robomdp.check(log, policy=policy, discount=0.9)
    assert found.verdict == "pass"
    assert found.value.low < 0.55 * 9 < found.value.high < found.value.low + 0.6
    assert json.loads(json.dumps(found.as_dict(), allow_nan=False))["value"]["method"] == "counts"


def test_a_function_sees_and_returns_texts(log):
    names = np.array(["off", "on"])
    texts = log | {name: names[log[name]] for name in ("state", "action", "next_state")}
    flipping = value_of(texts, lambda state: np.where(state["state"] == "on", "off", "on"))
    assert flipping.predicted == pytest.approx(value_of(log, [1, 0]).predicted)


def test_the_interval_allows_for_anything_where_the_log_ends():
    """The log never takes action 1 in state 1, which the policy reaches at its second step."""
    rows = [(0, 1, 1, 1), (1, 0, 0, 0)] * 100
    columns = dict(zip(("state", "action", "reward", "next_state"), np.array(rows).T, strict=True))
    found = robomdp.check(columns, policy={0: 1, 1: 1}, discount=0.9)
    assert found.value.covered == pytest.approx(0.1)
    assert (found.value.low, found.value.high) == pytest.approx((1, 10), abs=0.8)
    assert found.verdict == "inconclusive"
    assert "covers only 10%" in found.summary


def test_logged_probabilities_undo_confounding():
    log = cued(epsilon=0.4, rows=6000)
    probability = np.where(log["action"] == log["cue"], 0.8, 0.2)
    assert robomdp.check(log, policy=[0, 0, 0], discount=0.9).verdict == "fail"
    del log["cue"]
    found = robomdp.check(log | {"action_probability": probability}, policy=[0, 0, 0], discount=0.9)
    assert found.value.is_doubly_robust
    assert 4 < found.value.low < 5 < found.value.high < 6
    assert found.verdict == "qualified"


@pytest.mark.slow
def test_the_doubly_robust_estimate_is_right_where_the_model_is_wrong():
    def mostly_held(state, previous, action, random):
        action[:] = random.random(len(state)) < 0.8
        return lever(state, previous, action, random)

    log = walk(mostly_held, episodes=1500, length=15)
    assert robomdp.check(log, policy=[1, 1], discount=0.6).verdict == "fail"
    log["action_probability"] = np.where(log["action"], 0.8, 0.2)
    found = robomdp.check(log, policy=[1, 1], discount=0.6)
    truth = 3 + 0.6 * 3
    assert abs(found.value.direct - truth) > 0.3
    assert found.value.predicted == pytest.approx(truth, abs=0.1)
    assert found.verdict == "qualified"


def test_a_policy_that_was_fitted_to_the_logs_noise_is_not_credited_with_it():
    log = walk(noise(3), episodes=60, actions=12)
    found = robomdp.check(log, policy=robomdp.solve(robomdp.estimate(log), 0.9), discount=0.9)
    assert found.value.low < 0 < found.value.high
    assert found.verdict == "inconclusive"


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 0.2])
def test_a_linear_controller_is_valued_from_random_continuous_steps(spread):
    """Under u = -0.4 x, x' = 0.5 x + noise, so E[x²] has a closed form."""
    found = robomdp.check(
        point(spread), state="x", policy=lambda state: -0.4 * state["x"], discount=0.7
    )
    settled = spread**2 / 0.75
    truth = -settled / 0.3 - (1 / 3 - settled) / (1 - 0.7 * 0.25)
    assert (found.value.method, found.verdict) == ("simulation", "qualified")
    assert found.value.low < truth < found.value.high
    assert found.value.predicted == pytest.approx(truth, rel=0.15)


@pytest.mark.slow
def test_simulated_episodes_that_are_all_alike_leave_room_for_a_rare_one():
    log = point() | {"reward": np.ones(4500)}
    bins = {"x": 4, "action": 2}
    value = robomdp.check(log, state="x", bins=bins, policy=lambda _: 0.0, discount=0.8).value
    assert (value.low, value.predicted) == pytest.approx((5 * (1 - 3 / 200), 5))


def test_continuous_actions_beyond_the_log_are_not_covered():
    found = robomdp.check(point(), state="x", policy=lambda state: 5.0, discount=0.7)
    assert (found.value.covered, found.verdict) == (0, "inconclusive")


@pytest.mark.slow
def test_a_continuous_state_that_lacks_an_entry_is_not_trusted():
    log = point(inertia=0.8)
    found = robomdp.check(log, state="x", policy=lambda state: -0.4 * state["x"], discount=0.7)
    assert found.markov.verdict == "fail"
    assert found.verdict in ("fail", "inconclusive")


@pytest.mark.parametrize(
    ("policy", "error", "words"),
    [
        ("tripod", ConfigError, "not a file"),
        (3, ConfigError, "Give a policy file"),
        ({"a": 1}, MismatchError, "none of the log's states"),
        ({0: {0: 0.5}}, ModelError, "sum"),
        ([1], ModelError, "1 states"),
        (pa.table({"s": [0]}), ConfigError, "columns s"),
        (lambda state: [1, 1], UserCodeError, r"shape \(2,\)"),
        (lambda state: np.nan * state["state"], UserCodeError, "nan"),
        (lambda state: np.ones((len(state.array), 2)), UserCodeError, "sum to 1"),
    ],
)
def test_a_bad_policy_is_refused(log, policy, error, words):
    with pytest.raises(error, match=words):
        value_of(log, policy)


def test_a_value_needs_rewards_and_a_discount(log):
    with pytest.raises(DataError, match="no rewards"):
        value_of(log, [1, 1], reward="")
    with pytest.raises(ConfigError, match="needs a discount"):
        robomdp.check(log, policy=[1, 1])
