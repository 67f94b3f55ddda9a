from collections import Counter

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import splu

from robomdp.errors import ConfigError, ModelError
from robomdp.mdp import (
    FiniteEnv,
    FiniteMDP,
    MarkovChain,
    MarkovRewardProcess,
    evaluate,
    examples,
    probability,
    q_learning,
    sample,
    solve,
)


@pytest.mark.parametrize("steps", [0, 1, 7, 10**9])
def test_n_step_distributions_follow_the_closed_form(steps):
    chain = MarkovChain([[0.7, 0.3], [0.1, 0.9]], ["dry", "wet"])
    dry = 0.25 + 0.75 * 0.6**steps
    assert chain.distribution(steps, start="dry") == pytest.approx([dry, 1 - dry])


@pytest.mark.parametrize("n", [2, 900])
def test_a_periodic_chain_has_a_stationary_distribution(n):
    cycle = sparse.csr_array((np.ones(n), (np.arange(n), np.roll(np.arange(n), 1))))
    assert MarkovChain(cycle).stationary_distribution() == pytest.approx(1 / n)


def test_with_several_recurrent_classes_the_start_decides():
    chain = MarkovChain([[1, 0, 0], [0.2, 0.2, 0.6], [0, 0, 1]], ["lose", "play", "win"])
    assert chain.stationary_distribution(start="play") == pytest.approx([0.25, 0, 0.75])
    with pytest.raises(ModelError, match="'lose' and 'win'"):
        chain.stationary_distribution()


def test_an_episode_that_has_ended_stays_where_it_ended():
    chain = MarkovChain.under(FiniteMDP([[[0, 1]], [[1, 0]]], ending=[[[0, 0.5]], [[0, 0]]]))
    assert chain.distribution(2, start=0) == pytest.approx([0.5, 0.5])
    assert chain.stationary_distribution() == pytest.approx([0, 1])
    assert chain.probability([0, 1]) == 1
    assert chain.probability([0, 1, 0]) == 0.5


def test_the_probability_of_a_trajectory_is_the_product_of_its_steps():
    days = ["Class 1", "Class 2", "Class 3", "Pass", "Sleep"]
    assert examples.student_reward_process().probability(days) == pytest.approx(0.5 * 0.8 * 0.6)
    assert examples.student_reward_process().probability([*days, "Sleep"]) == 0
    trip = ["Home", "Late", "Work"], ["bus", "arrive"]
    assert probability(examples.commute(), "uniform", *trip) == pytest.approx(0.5 * 0.8)


def test_sampled_returns_average_to_the_value():
    process, random = examples.student_reward_process(), np.random.default_rng(0)
    walks = [process.sample(500, seed=random) for _ in range(1_000)]
    returns = [walk.discounted_return(0.9) for walk in walks]
    assert all(walk.terminated and walk.states[-1] == "Sleep" for walk in walks)
    assert abs(np.mean(returns) + 5.012729) < 4 * np.std(returns) / len(walks) ** 0.5


def test_random_rewards_are_sampled_with_their_outcomes():
    walk = sample(examples.commute(), {"Home": "bus", "Work": "bus"}, 6_000, seed=1)
    steps = zip(walk.states, walk.states[1:], walk.rewards, strict=False)
    seen = Counter((landing, reward) for state, landing, reward in steps if state == "Home")
    shares = {outcome: count / seen.total() for outcome, count in seen.items()}
    assert shares == pytest.approx(
        {("Late", -1): 0.4, ("Late", -4): 0.4, ("Work", 5): 0.2}, abs=0.04
    )
    assert not walk.terminated


def test_a_seed_fixes_the_trajectory_and_a_start_is_needed():
    process = MarkovRewardProcess(np.full((2, 2), 0.5), transition_reward=[[0, 1], [2, 3]])
    walk = process.sample(30, start=0, seed=0)
    assert walk == process.sample(30, start=0, seed=0) != process.sample(30, start=0, seed=1)
    assert walk.rewards == [2 * walk.states[t] + walk.states[t + 1] for t in range(30)]
    with pytest.raises(ConfigError, match="start="):
        process.sample(1)


def test_fixing_a_policy_gives_a_reward_process():
    mdp, policy = examples.commute(), {"Home": {"bus": 0.5, "underground": 0.5}, "Work": "bus"}
    process = MarkovRewardProcess.under(mdp, policy)
    assert process.successors("Home") == pytest.approx({"Late": 0.45, "Work": 0.55})
    assert process.R.tolist() == pytest.approx([(-1 + 0.4) / 2, 0, 5])
    expected = np.linalg.solve(np.eye(3) - 0.9 * process.P.toarray(), process.R)
    assert process.evaluate(0.9).values == pytest.approx(expected)
    gain = process.stationary_distribution() @ process.R
    assert evaluate(mdp, policy, criterion="average").gain == pytest.approx(gain)


def test_a_bad_row_of_a_chain_is_refused_by_state():
    with pytest.raises(ModelError, match="of state 'b' sum to 0.9"):
        MarkovChain([[1, 0], [0.4, 0.5]], ["a", "b"])


def test_any_number_of_steps_keeps_the_distribution_and_the_phase():
    mixing = MarkovChain([[0.9, 0.1], [0.3, 0.7]])
    assert mixing.distribution(10**30, start=0) == pytest.approx([0.75, 0.25], abs=1e-12)
    ring = MarkovChain(np.roll(np.eye(7), 1, axis=1))
    assert ring.distribution(10**30, start=0)[10**30 % 7] == 1
    with pytest.raises(ConfigError, match="stationary_distribution"):
        MarkovChain(sparse.eye_array(100_000)).distribution(10**30, start=0)


@pytest.mark.parametrize("bad", [-1, 1.5, "1"])
def test_a_bad_seed_or_step_is_refused_by_its_value(bad):
    forest = examples.forest()
    for call in (
        lambda: examples.commute_chain().sample(3, start="Home", seed=bad),
        lambda: examples.commute_chain().sample(bad, start="Home"),
        lambda: FiniteEnv(forest).reset(seed=bad),
        lambda: q_learning(FiniteEnv(forest), discount=0.9, steps=3, seed=bad),
        lambda: solve(forest, horizon=3).action(0, step=bad),
    ):
        with pytest.raises(ConfigError, match=str(bad)):
            call()


def test_a_state_that_all_others_lead_to_does_not_fill_the_factorization(monkeypatch):
    factors = []

    def noted(*arguments, **keywords):
        factors.append(splu(*arguments, **keywords))
        return factors[-1]

    monkeypatch.setattr("robomdp.mdp.solvers.linear.splu", noted)
    size, burning = 5_000, 0.001
    ages = np.arange(size)
    places = np.r_[ages, ages], np.r_[np.minimum(ages + 1, size - 1), 0 * ages]
    P = sparse.csr_array((np.repeat([1 - burning, burning], size), places))
    shares = MarkovChain(P).stationary_distribution()
    np.testing.assert_allclose(shares[:-1], burning * (1 - burning) ** ages[:-1], rtol=1e-6)
    assert factors[-1].nnz < 20 * size  # in the plain order, size ** 2 / 2
