import gymnasium
import numpy as np
import pytest

import robomdp
from robomdp.errors import ConfigError, DataError, ModelError
from robomdp.mdp import (
    FiniteEnv,
    FiniteMDP,
    evaluate,
    examples,
    monte_carlo,
    q_learning,
    sarsa,
    solve,
    td_zero,
)

LEARNERS = pytest.mark.parametrize(
    "learn",
    [
        lambda env, **keywords: monte_carlo(env, "uniform", **keywords),
        lambda env, **keywords: td_zero(env, "uniform", **keywords),
        q_learning,
        sarsa,
    ],
)


@LEARNERS
def test_truncation_is_bootstrapped_and_termination_is_not(learn):
    endless = FiniteEnv(FiniteMDP([[[1]]], [[1]]), max_steps=10)
    assert learn(endless, discount=0.9, steps=5_000).values == {0: pytest.approx(10, abs=0.02)}
    ending = FiniteEnv(FiniteMDP([[[1]]], [[5]], ending=[[[1]]]), max_steps=1)
    assert learn(ending, discount=0.9, steps=50).values == {0: 5}


@pytest.mark.slow
@pytest.mark.parametrize("learn", [monte_carlo, td_zero])
@pytest.mark.parametrize("max_steps", [None, 6])
def test_a_policys_values_are_learned(learn, max_steps):
    mdp = examples.student()
    exact = evaluate(mdp, "uniform", 0.9)
    learned = learn(FiniteEnv(mdp, max_steps), exact.policy, discount=0.9, steps=8_000, seed=0)
    assert learned.values == pytest.approx(dict(enumerate(exact.values[:4])), abs=0.7)


@pytest.mark.slow
def test_q_learning_finds_the_optimum_and_sarsa_the_cost_of_exploring():
    mdp = examples.student()
    env = FiniteEnv(mdp)
    best, explorer = solve(mdp, 0.9), evaluate(mdp, "uniform", 0.9)
    for learn, exact in ((q_learning, best), (sarsa, explorer)):
        learned = learn(env, discount=0.9, steps=10_000, epsilon=1, seed=0)
        assert np.array([learned.q[s] for s in range(4)]) == pytest.approx(exact.q[:4], abs=0.7)
    greedy = q_learning(env, discount=0.9, steps=3_000, epsilon=0.3, seed=0)
    assert greedy.policy == dict(enumerate(best.policy[:4]))


@LEARNERS
def test_tuples_are_states_and_a_seed_fixes_the_run(learn):
    first, again, other = (
        learn(gymnasium.make("Blackjack-v1"), discount=1, steps=200, seed=seed).values
        for seed in (0, 0, 1)
    )
    assert first == again != other


def test_q_learning_runs_on_the_hexapods_cells():
    with robomdp.CellObservation(gymnasium.make("robomdp/Hexapod-v0")) as env:
        learned = q_learning(env, discount=0.9, steps=20, seed=0)
    assert sum(tried.sum() for tried in learned.visits.values()) == 20
    assert np.isfinite(list(learned.values.values())).all()


def test_spaces_that_are_not_tabular_are_refused():
    with pytest.raises(DataError, match="ndarray"):
        q_learning(gymnasium.make("CartPole-v1"), discount=0.9, steps=1)
    with pytest.raises(ConfigError, match="Discrete"):
        sarsa(gymnasium.make("Pendulum-v1"), discount=0.9, steps=1)
    with pytest.raises(ModelError, match="No episode terminated"):
        monte_carlo(FiniteEnv(FiniteMDP([[[1]]], [[1]]), 5), [0], discount=1, steps=20)


def test_a_model_in_place_of_an_environment_is_refused_with_a_remedy():
    with pytest.raises(ConfigError, match="FiniteEnv"):
        q_learning(examples.student(), discount=1, steps=10)
