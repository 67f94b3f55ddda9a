"""Train Stable-Baselines3's PPO on the 18 joint targets. Needs `pip install stable-baselines3`.

python examples/train_ppo.py [TRANSITIONS]
"""

import sys

import gymnasium
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

import robomdp

REACH_RAD = 0.4  # the network's actions, from -1 to 1, move a joint this far from standing


class Robots(VecEnv):
    """Stable-Baselines3 has its own interface for vector environments."""

    def __init__(self, count):
        self.envs = gymnasium.make_vec("robomdp/HexapodJoints-v0", count, robot="mujoco")
        actions = gymnasium.spaces.Box(-1, 1, self.envs.single_action_space.shape)
        super().__init__(count, self.envs.single_observation_space, actions)

    def reset(self):
        return self.envs.reset(seed=self._seeds)[0]

    def step_async(self, actions):
        self.targets_rad = REACH_RAD * actions

    def step_wait(self):
        states, rewards, terminated, truncated, info = self.envs.step(self.targets_rad)
        infos = [{"TimeLimit.truncated": cut} for cut in truncated]
        for robot in np.flatnonzero(terminated | truncated):
            infos[robot]["terminal_observation"] = info["final_obs"][robot]
        return states, rewards, terminated | truncated, infos

    def close(self):
        self.envs.close()

    def get_attr(self, attr_name, indices=None):
        return [getattr(self.envs, attr_name)] * self.num_envs

    def set_attr(self, attr_name, value, indices=None):
        setattr(self.envs, attr_name, value)

    def env_method(self, method_name, *args, indices=None, **kwargs):
        return [getattr(self.envs, method_name)(*args, **kwargs)]

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs


envs = VecNormalize(VecMonitor(Robots(64)), gamma=0.9)
agent = PPO("MlpPolicy", envs, 1e-3, n_steps=32, batch_size=256, gamma=0.9, seed=0, verbose=1)
agent.learn(int(sys.argv[1]) if sys.argv[1:] else 150_000, log_interval=10)
envs.close()


def walk(state):
    actions, _ = agent.predict(envs.normalize_obs(state.array), deterministic=True)
    return REACH_RAD * actions


# It has only ever met MuJoCo, so the default engine, pybullet, is a fair test.
for robot in ("mujoco", None):
    result = robomdp.run(walk, robot=robot, actions="joints", episodes=3, seed=0)
    print(f"{result.robot}: {result.speed:.3f} m/s, {result.falls} falls")
