import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import robomdp
from robomdp.errors import ActionError, EpisodeError
from robomdp.mdp import FiniteEnv, FiniteMDP, examples, solve


def test_it_passes_gymnasiums_checks():
    check_env(FiniteEnv(examples.slippery_grid(), max_steps=20), skip_render_check=True)


def test_steps_outside_an_episode_or_the_mask_are_refused():
    env = FiniteEnv(examples.student(), max_steps=1)
    with pytest.raises(EpisodeError):
        env.step(0)
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 0, 0, 0]
    for action in (2, -1, 0.5, "Study"):
        with pytest.raises(ActionError, match="'Class 1' does not offer"):
            env.step(action)
    assert env.step(0)[:4] == (1, -2, False, True)
    with pytest.raises(EpisodeError):
        env.step(0)


def test_an_unknown_state_truncates():
    env = FiniteEnv(FiniteMDP([[[0, 1]], [[0, 0]]], [[1], [0]], unknown=[False, True]))
    env.reset(seed=0)
    assert env.step(0)[:4] == (1, 1, False, True)


@pytest.mark.slow
def test_a_logged_model_is_estimated_close_to_the_truth(tmp_path):
    truth = examples.student()
    with robomdp.LogTransitions(FiniteEnv(truth, max_steps=10), tmp_path) as env:
        env.action_space.seed(0)
        info = env.reset(seed=0)[1]
        for _ in range(8_000):
            *_, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
            if terminated or truncated:
                info = env.reset()[1]
    model = robomdp.estimate(tmp_path)
    for s, a in np.argwhere(truth.available).tolist():
        row = truth.successors(truth.states[s], truth.actions[a])
        expected = {truth.state_index(state): chance for state, chance in row.items()}
        assert model.successors(s, a) == pytest.approx(expected, abs=0.08)
        assert model.reward(s, a) == pytest.approx(truth.R[s, a])
    estimated = solve(model, 1)
    assert [estimated.value(s) for s in range(5)] == pytest.approx(solve(truth, 1).values)
