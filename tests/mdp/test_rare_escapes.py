"""States that are left once in 1e20 steps, against closed forms and exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from robomdp.errors import ModelError
from robomdp.mdp import (
    FiniteMDP,
    MarkovChain,
    MarkovRewardProcess,
    evaluate,
    solve,
)
from robomdp.mdp.solvers import elimination, stationary
from robomdp.mdp.solvers.problem import PrecisionError
from tests.mdp import oracles

# Stands in for a discount of 1, also for chains that take 1e100 steps to settle.
ALMOST_ONE = 1 - Fraction(1, 2**600)


def walk(size, outward):
    """Steps toward the nearer end with the probability `outward`. It cannot pass an end."""
    states = np.arange(size)
    up = np.where(states < size // 2, 1 - outward, outward)
    down = np.where(states < size // 2, outward, 1 - outward)
    up[size // 2] = down[size // 2] = 0.5
    places = np.r_[states, states], np.r_[states + 1, states - 1].clip(0, size - 1)
    return sparse.csr_array((np.r_[up, down], places))


def detailed_balance(P):
    logs = np.r_[0, np.log(P.diagonal(1) / P.diagonal(-1)).cumsum()]
    shares = np.exp(logs - logs.max())
    return shares / shares.sum()


def rare_model(seed, n_actions, terminal=()):
    """Each row has one or two likely successors, and one with a chance from 1e-6 to 1e-20."""
    random = np.random.default_rng(seed)
    n_states = random.integers(2, 6 if n_actions == 1 else 4)
    P = np.zeros((n_states, n_actions, n_states))
    for row in P.reshape(-1, n_states):
        row[random.integers(n_states, size=random.integers(1, 3))] = 1
        row[random.integers(n_states)] += 10 ** -random.uniform(6, 20)
        row /= row.sum()
    rewards = random.choice([0, 0, 1, -1, 0.3], (n_states, n_actions))
    if terminal:  # paid on ending, so that totals stay small however long that takes
        rewards = rewards * P[:, :, 0]
    return FiniteMDP(P, rewards, terminal=terminal)


@pytest.fixture(params=["dense", "sparse"])
def either_elimination(request, monkeypatch):
    monkeypatch.setattr(elimination, "_PANEL", 2)
    if request.param == "sparse":
        monkeypatch.setattr(elimination, "ALWAYS_DENSE", 1)
        monkeypatch.setattr(elimination, "MOST_DENSE", 1)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "outward"), [(101, 0.7), (1001, 0.7), (20_001, 0.503)])
def test_two_wells_share_the_time_equally(size, outward):
    P = walk(size, outward)
    shares = MarkovChain(P).stationary_distribution()
    assert shares[: size // 2].sum() == pytest.approx(0.5, abs=1e-10)
    np.testing.assert_allclose(shares, detailed_balance(P), rtol=1e-9)


def test_four_wells_of_a_grid_share_the_time_equally():
    line = walk(41, 0.9)
    shares = MarkovChain(sparse.kronsum(line, line) / 2).stationary_distribution()
    np.testing.assert_allclose(shares, np.kron(*[detailed_balance(line)] * 2), rtol=1e-10)


def test_one_well_may_have_shares_that_underflow():
    P = walk(401, 1e-3)
    shares = MarkovChain(P).stationary_distribution()
    np.testing.assert_allclose(shares, detailed_balance(P), rtol=1e-9, atol=1e-300)


def test_an_escape_whose_probability_underflows_is_refused():
    with pytest.raises(ModelError, match="double precision"):
        MarkovChain(walk(2001, 0.9)).stationary_distribution()


def two_blocks(size, escape):
    """Mixing within each block is doubly stochastic, and the first is left three times as often."""
    random = np.random.default_rng(0)
    states = np.arange(size)
    targets = [np.roll(states, 1), *(random.permutation(size) for _ in range(3))]
    block = sparse.csr_array((np.full(4 * size, 0.25), (np.tile(states, 4), np.ravel(targets))))
    between = [[1 - 3 * escape, 3 * escape], [escape, 1 - escape]]
    return MarkovChain(sparse.kron(between, block, format="csr"))


@pytest.mark.slow
@pytest.mark.parametrize("escape", [1e-2, 1e-6, 1e-9, 1e-12, 1e-15, 1e-30])
def test_well_connected_blocks_are_weighed_by_their_rare_escapes(escape):
    shares = two_blocks(300, escape).stationary_distribution()
    assert np.abs(shares - np.repeat([0.25, 0.75], 300) / 300).sum() < 1e-9


def test_a_chain_too_large_to_eliminate_is_refused_only_if_its_escapes_are_rare(monkeypatch):
    monkeypatch.setattr(elimination, "MOST_DENSE", 10)
    monkeypatch.setattr(elimination, "MOST_WORK", 0)
    assert two_blocks(300, 1e-7).stationary_distribution()[:300].sum() == pytest.approx(0.25)
    with pytest.raises(ModelError, match="too large and well connected"):
        two_blocks(300, 1e-15).stationary_distribution()


def test_an_ordinary_large_chain_needs_no_elimination_or_factorization(monkeypatch):
    monkeypatch.delattr(stationary, "Elimination")
    monkeypatch.delattr("robomdp.mdp.solvers.linear.splu")
    assert two_blocks(5000, 0.01).stationary_distribution()[:5000].sum() == pytest.approx(0.25)


@pytest.mark.parametrize("size", [101, 1001])
def test_absorption_against_a_drift_matches_the_gamblers_ruin(size):
    P, ends = walk(size, 0.3), [0, size - 1]
    chain = MarkovChain(P, terminal=ends)
    assert chain.stationary_distribution(start=size // 2)[ends] == pytest.approx([0.5, 0.5])
    found = MarkovRewardProcess(P, terminal=ends, arrival_reward={0: 1}).evaluate(1)
    odds = np.r_[1, np.cumprod(P.diagonal(-1)[:-1] / P.diagonal(1)[1:])]
    chances = 1 - odds.cumsum()[:-1] / odds.sum()
    assert np.abs(found.values[1:-1] - chances).max() <= found.error_bound < 1e-6


def test_a_hitting_time_of_1e19_steps_needs_a_tolerance_to_match():
    process = MarkovRewardProcess(
        walk(101, 0.3), terminal=[0], transition_reward=np.ones((101, 101))
    )
    with pytest.raises(ModelError, match="Raise the tolerance"):
        process.evaluate(1)
    shares = detailed_balance(walk(101, 0.3))
    time = (shares[::-1].cumsum()[::-1] / shares)[1:51] @ (1 / process.P.diagonal(-1)[:50])
    found = process.evaluate(1, tolerance=1e12)
    assert abs(found.value(50) - time) <= found.error_bound < 1e-8 * time


def test_the_gain_of_two_wells_is_the_mean_of_both():
    process = MarkovRewardProcess(walk(101, 0.7), state_reward=np.arange(101))
    found = process.evaluate(criterion="average")
    assert abs(found.gain - 50) <= found.error_bound < 1e-6
    assert found.value(0) == 0


@pytest.mark.slow
@pytest.mark.parametrize("eliminated", [0, 500])
def test_long_run_shares_match_rational_arithmetic(either_elimination, eliminated, monkeypatch):
    monkeypatch.setattr(stationary, "ALWAYS_ELIMINATED", eliminated)
    for seed in range(25):
        mdp = rare_model(seed, 1)
        shares = MarkovChain.under(mdp).stationary_distribution(start=0)
        for state, pays in enumerate(np.eye(mdp.n_states)):
            paid = FiniteMDP(mdp.P, pays[:, None])
            exact = oracles.exact_optimal_values(paid, ALMOST_ONE)[0] * (1 - ALMOST_ONE)
            noise = 1e-100 if eliminated else 1e-11
            assert shares[state] == pytest.approx(float(exact), rel=1e-13, abs=noise)


def error_of(found):
    truth = oracles.exact_optimal_values(found.mdp, ALMOST_ONE)
    earned = oracles.exact_policy_values(found.mdp, found.policy, ALMOST_ONE)
    if found.gains is None:
        return max(oracles.exact_error(found.values, truth), (truth - earned).max())
    scale = 1 - ALMOST_ONE
    return max(oracles.exact_error(found.gains, truth * scale), (truth - earned).max() * scale)


@pytest.mark.slow
@pytest.mark.parametrize(("criterion", "terminal"), [("average", ()), ("total", (0,))])
def test_a_fixed_policy_is_always_evaluated_within_its_bound(
    either_elimination, criterion, terminal, monkeypatch
):
    models = [rare_model(seed, 1, terminal) for seed in range(40)]
    for mdp in models:
        found = evaluate(mdp, "uniform", criterion=criterion)
        assert error_of(found) <= found.error_bound + 1e-60

    def fail(table, request):
        raise PrecisionError

    monkeypatch.setattr(f"robomdp.mdp.solvers.{criterion}.solve_{criterion}", fail)
    for mdp in models:
        found = evaluate(mdp, "uniform", criterion=criterion)
        assert error_of(found) <= found.error_bound + 1e-60 < 1e-11


@pytest.mark.slow
@pytest.mark.parametrize(("criterion", "terminal"), [("average", ()), ("total", (0,))])
def test_a_model_with_choices_is_solved_within_its_bound_or_refused(criterion, terminal):
    solved = 0
    for seed in range(40):
        try:
            found = solve(rare_model(seed, 2, terminal), criterion=criterion)
        except PrecisionError:
            continue
        assert error_of(found) <= found.error_bound + 1e-60
        solved += 1
    assert solved >= 30
