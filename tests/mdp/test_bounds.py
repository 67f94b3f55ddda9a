"""On random models, the bound contains the true error under every criterion."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp.errors import ModelError
from robomdp.mdp import evaluate, solve
from tests.mdp import oracles

pytestmark = pytest.mark.slow

quick = settings(max_examples=80, derandomize=True, deadline=None)
methods = st.sampled_from(["auto", "value_iteration", "policy_iteration"])
# The accuracy of the floating-point linear program itself.
ORACLE_ERROR = 1e-8
# Stands in for a discount of 1 in rational arithmetic, for chains that never end too.
ALMOST_ONE = 1 - Fraction(1, 10**40)


@quick
@given(
    oracles.models(states=[1, 2, 7, 30, 70, 120]),
    st.sampled_from([0, 0.5, 0.9, 0.99]),
    st.sampled_from([1, 1e-2, 1e-6]),
    methods,
)
def test_discounted_values_and_policy_match_the_linear_program(mdp, discount, tolerance, method):
    best = solve(mdp, discount, tolerance, method=method)
    truth = oracles.linear_program_values(mdp, discount)
    earned = evaluate(mdp, best.policy, discount, 1e-9).values
    assert best.error_bound <= tolerance
    assert np.abs(best.values - truth).max() <= best.error_bound + ORACLE_ERROR
    assert (truth - earned).max() <= best.error_bound + ORACLE_ERROR


@quick
@given(
    oracles.models(states=[1, 2, 4], reward_scale=[1e-9, 1, 10]),
    st.sampled_from([0.3, 0.99, 0.9999, 0.999999]),
)
def test_the_discounted_bound_covers_rounding(mdp, discount):
    best = solve(mdp, discount)
    truth = oracles.exact_optimal_values(mdp, discount)
    assert oracles.exact_error(best.values, truth) <= best.error_bound <= 1e-6
    earned = oracles.exact_policy_values(mdp, best.policy, discount)
    assert (truth - earned).max() <= best.error_bound


@quick
@given(oracles.models(states=[70, 100]), st.integers(0, 99), st.sampled_from([1, 1e4]))
def test_any_warm_start_gives_the_same_answer(mdp, seed, scale):
    guess = np.random.default_rng(seed).normal(0, scale, mdp.n_states)
    best = solve(mdp, 0.95, initial_values=guess)
    truth = oracles.linear_program_values(mdp, 0.95)
    assert np.abs(best.values - truth).max() <= best.error_bound + ORACLE_ERROR


@quick
@given(oracles.models(states=[1, 3, 6]), st.sampled_from([0.7, 1]), st.integers(1, 12))
def test_the_finite_horizon_bound_covers_rounding(mdp, discount, horizon):
    P, R, offered = oracles.dense(mdp)
    P, R = (np.vectorize(Fraction)(table) for table in (P, R))
    best, truth = solve(mdp, discount, horizon=horizon), np.full(mdp.n_states, Fraction(0))
    for t in reversed(range(horizon)):
        truth = np.where(offered, R + Fraction(discount) * (P @ truth), -1000).max(axis=1)
        assert oracles.exact_error(best.values[t], truth) <= best.error_bound < 1e-11
    followed = evaluate(mdp, best, discount, horizon=horizon)
    assert followed.values == pytest.approx(best.values, abs=1e-11)


@quick
@given(oracles.models(states=[2, 3, 4], terminals=[1]), methods)
def test_total_reward_is_exact_or_rightly_refused(mdp, method):
    truth = oracles.exact_optimal_values(mdp, ALMOST_ONE)
    try:
        best = solve(mdp, 1, method=method)
    except ModelError as error:
        refusal = str(error)
    else:
        assert oracles.exact_error(best.values, truth) <= best.error_bound + 1e-30
        earned = oracles.exact_policy_values(mdp, best.policy, ALMOST_ONE)
        assert (truth - earned).max() <= best.error_bound + 1e-30
        return
    can_cancel = mdp.R[mdp.available].min() < 0 < mdp.R[mdp.available].max()
    assert np.abs(truth).max() > 1e20 or (can_cancel and "undefined" in refusal)


@quick
@given(oracles.models(states=[10, 40], terminals=[4]), methods)
def test_shortest_paths_match_the_linear_program(mdp, method):
    costly = type(mdp)(mdp.P, -np.abs(mdp.R) - 0.1, terminal=mdp.terminal, available=mdp.available)
    truth = oracles.linear_program_values(costly, 1)
    if truth is None:
        with pytest.raises(ModelError, match="never ends"):
            solve(costly, 1, method=method)
    else:
        best = solve(costly, 1, method=method)
        assert np.abs(best.values - truth).max() <= best.error_bound + ORACLE_ERROR


@quick
@given(oracles.models(states=[1, 2, 5, 12, 40]), methods)
def test_gains_match_the_linear_program(mdp, method):
    best = solve(mdp, criterion="average", method=method)
    truth = oracles.linear_program_gains(mdp)
    assert np.abs(best.gains - truth).max() <= best.error_bound + ORACLE_ERROR
    assert evaluate(mdp, best, criterion="average").gains == pytest.approx(truth, abs=1e-7)


@quick
@given(oracles.models(states=[2, 4]))
def test_the_gain_bound_covers_rounding(mdp):
    best = solve(mdp, criterion="average")
    truth = oracles.exact_optimal_values(mdp, ALMOST_ONE) * (1 - ALMOST_ONE)
    assert oracles.exact_error(best.gains, truth) <= best.error_bound + 1e-30
