"""Evaluating a `Policy` in a model, and using a model with no actions as a Markov chain."""

import numpy as np
import pytest

import robomdp
from robomdp.errors import MismatchError, ModelError
from tests.analysis.check.walks import COIN_VALUE, coin, walk


def solved(model, **keywords):
    return robomdp.Policy.from_solution(model, robomdp.solve(model, **keywords))


def test_an_estimated_policy_is_evaluated_in_the_true_model():
    truth = robomdp.FiniteMDP([[[0.7, 0.3], [0.2, 0.8]]] * 2, [[0, 0], [1, 1]])
    policy = solved(robomdp.estimate(walk(coin)), discount=0.9)
    assert robomdp.evaluate(truth, policy, 0.9).value(0) == pytest.approx(COIN_VALUE)


@pytest.mark.parametrize("keywords", [{"discount": 0.9}, {"horizon": 3}])
@pytest.mark.parametrize("options", [{}, {"history": 1}, {"bins": {"state": [0.5]}}])
def test_a_policy_is_worth_its_prediction_in_its_own_model(keywords, options):
    model = robomdp.estimate(walk(coin), **options)
    policy = solved(model, **keywords)
    found = robomdp.evaluate(model, policy, **keywords)
    assert model.start @ np.atleast_2d(found.values)[0] == pytest.approx(policy.predicted_return)


def test_texts_are_matched_whatever_their_order():
    rows = [("a", "stay", 0, "a"), ("a", "go", 0, "b"), ("b", "stay", 1, "b"), ("b", "go", 0, "a")]
    first, second = (
        robomdp.estimate(
            dict(zip(("state", "action", "reward", "next_state"), np.array(log).T, strict=True))
            | {"reward": [row[2] for row in log]}
        )
        for log in ([*rows, ("c", "go", 0, "a")], rows[::-1])
    )
    found = robomdp.evaluate(second, solved(first, discount=0.5), 0.5)
    assert (found.value("a"), found.value("b")) == pytest.approx((1, 2))


def test_a_policy_that_the_model_cannot_follow_is_refused():
    log = walk(coin)
    policy = solved(robomdp.estimate(log), discount=0.9)
    with pytest.raises(MismatchError, match="bin their data differently"):
        robomdp.evaluate(robomdp.estimate(log, bins={"state": [0.5]}), policy, 0.9)
    with pytest.raises(ModelError, match=r"lacks the policy's action in 1 .* check\("):
        robomdp.evaluate(robomdp.estimate(log | {"action": log["state"]}), policy, 0.9)


def test_a_model_with_no_actions_is_a_chain():
    model = robomdp.estimate({"state": ["sun", "sun", "sun", "rain"] * 10 + ["sun"]})
    assert model.stationary_distribution() == pytest.approx([0.25, 0.75])
    assert model.distribution(2, start="rain") == pytest.approx([1 / 3, 2 / 3])
    assert model.probability(["sun", "rain", "sun"]) == pytest.approx(1 / 3)
    assert list(model.sample(1, start="rain", seed=0).states) == ["rain", "sun"]


def test_a_state_that_was_never_left_is_not_silently_taken_for_the_long_run():
    model = robomdp.estimate({"state": ["sun", "rain"] * 10 + ["snow"]})
    with pytest.warns(UserWarning, match="100% .* never left, such as 'snow'"):
        model.stationary_distribution()


def test_a_model_with_actions_is_no_chain():
    with pytest.raises(ModelError, match=r"MarkovChain\.under"):
        robomdp.estimate(walk(coin)).stationary_distribution()
