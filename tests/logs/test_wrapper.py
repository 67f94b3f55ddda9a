import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from robomdp import LogTransitions, estimate, solve
from robomdp.errors import ActionError, ConfigError, EpisodeError, MismatchError
from robomdp.estimation.policy import Policy
from tests.estimation.logs import outcomes


def wander(env, steps):
    env.action_space.seed(0)
    env.reset(seed=0)
    for _ in range(steps):
        if any(env.step(env.action_space.sample())[2:4]):
            env.reset()
    env.close()


def policy_from(folder, **keywords):
    model = estimate(folder, **keywords)
    return Policy.from_solution(model, solve(model, discount=0.9))


class Counter(gymnasium.Env):
    """Counts 0, 1, 2 and ends. It hands out the same array every time."""

    observation_space = spaces.Box(0, 2, (1,))
    action_space = spaces.Discrete(2, start=-1)

    def __init__(self, resets_itself=False):
        self.count, self.resets_itself = np.zeros(1, np.float32), resets_itself

    def reset(self, *, seed=None, options=None):
        self.count[:] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        ended, info = bool(self.count[0] == 2), {}
        if ended and self.resets_itself:
            info = {"final_obs": self.count.copy()}
            self.reset()
        return self.count, float(action), ended, False, info


def test_a_log_of_frozen_lake_gives_its_true_table(tmp_path):
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    wander(LogTransitions(lake, tmp_path), 2000)
    model = estimate(tmp_path)
    assert model.n_transitions == 2000
    for state, action, after in outcomes(model):
        assert lake.unwrapped.P[state][action][0][1] == after
    with pytest.raises(MismatchError, match="is_slippery"):
        LogTransitions(gymnasium.make("FrozenLake-v1"), tmp_path)


@pytest.mark.parametrize(
    ("make", "steps"),
    [(lambda: gymnasium.wrappers.Autoreset(Counter()), 8), (lambda: Counter(True), 6)],
)
def test_a_reset_is_never_counted_as_a_transition(tmp_path, make, steps):
    with LogTransitions(make(), tmp_path) as env:
        env.reset()
        for _ in range(steps):
            env.step(-1)
    assert outcomes(estimate(tmp_path)) == {(0, -1, 1): 3, (1, -1, 2): 3}


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_members_of_a_vector_environment_log_no_resets(tmp_path, mode):
    members = [lambda: LogTransitions(Counter(), tmp_path)] * 2
    vector = gymnasium.vector.SyncVectorEnv(members, autoreset_mode=mode)
    with pytest.raises(ConfigError, match="wrap each member"):
        LogTransitions(vector, tmp_path)
    vector.reset()
    for _ in range(6):
        vector.step([0, 0])
    vector.close()
    assert set(outcomes(estimate(tmp_path))) == {(0, 0, 1), (1, 0, 2)}


def test_steps_outside_an_episode_and_strange_actions_are_refused(tmp_path):
    with LogTransitions(Counter(), tmp_path) as env:
        with pytest.raises(EpisodeError):
            env.step(0)
        env.reset()
        with pytest.raises(ActionError):
            env.step(1)
        env.step(0)
        env.step(0)
        with pytest.raises(EpisodeError):
            env.step(0)
    assert policy_from(tmp_path)([0.0]) == 0


def nested_cart():
    space = spaces.Dict(pole=spaces.Box(-9, 9, (2,)), cart=spaces.Tuple([spaces.Discrete(2)]))
    return gymnasium.wrappers.TransformObservation(
        gymnasium.make("CartPole-v1"), lambda s: {"pole": s[2:], "cart": (int(s[0] > 0),)}, space
    )


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda: gymnasium.make("Blackjack-v1"), ("state_0", "state_1", "state_2")),
        (lambda: gymnasium.make("Pendulum-v1"), ("state_0", "state_1", "state_2")),
        (nested_cart, ("cart_0", "pole_0", "pole_1")),
    ],
)
def test_a_policy_takes_the_observations_and_gives_the_actions_of_its_env(tmp_path, make, names):
    wander(LogTransitions(make(), tmp_path), 200)
    policy, env = policy_from(tmp_path, bins=3), make()
    assert policy.meaning.state_names == names
    action = policy(env.reset(seed=1)[0])
    assert np.asarray(action, env.action_space.dtype) in env.action_space
