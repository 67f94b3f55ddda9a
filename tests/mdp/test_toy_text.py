"""Gymnasium's tables are loaded only where they describe their environment."""

import gymnasium
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv

from robomdp import FiniteMDP, LogTransitions
from robomdp.errors import ModelError


@pytest.mark.slow
def test_a_fickle_passenger_is_refused_and_rain_is_not():
    with pytest.raises(ModelError, match="does not describe it.*fickle_passenger=False"):
        FiniteMDP.from_gymnasium(TaxiEnv(fickle_passenger=True))
    assert len(FiniteMDP.from_gymnasium(TaxiEnv(is_rainy=True)).successors(241, 0)) == 3


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, lambda reward: reward - 1),
        lambda env: wrappers.StickyAction(env, 0.25),
        wrappers.FlattenObservation,
        wrappers.Autoreset,
    ],
)
def test_a_wrapper_that_changes_the_process_is_refused_by_name(wrap):
    env = wrap(gymnasium.make("FrozenLake-v1"))
    with pytest.raises(ModelError, match=f"{type(env).__name__}.*env.unwrapped"):
        FiniteMDP.from_gymnasium(wrappers.TimeLimit(env, 9))
    assert FiniteMDP.from_gymnasium(env.unwrapped).n_states == 16


def test_wrappers_that_change_nothing_are_accepted(tmp_path):
    env = gymnasium.Wrapper(wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1")))
    with LogTransitions(env, tmp_path) as logged:
        assert FiniteMDP.from_gymnasium(logged).n_states == 16


def test_a_subclass_with_its_own_step_is_refused():
    class WindyLake(FrozenLakeEnv):
        def step(self, action):
            return super().step(0)

    with pytest.raises(ModelError, match="WindyLake has a step.*env.P"):
        FiniteMDP.from_gymnasium(WindyLake())
    assert FiniteMDP.from_gymnasium(WindyLake().P).n_states == 16
