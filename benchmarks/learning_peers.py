"""Stable-Baselines3's DQN and PPO on our environment, with the settings that tuning draws from."""

from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import robomdp

WIDTHS = {"net_arch": [[64, 64], [256, 256]]}
CHOICES = {
    "DQN": WIDTHS
    | {
        "learning_rate": [5e-4, 1e-3, 3e-3],
        "gamma": [0.7, 0.85, 0.95],
        "gradient_steps": [1, 2, 4],
        "batch_size": [32, 64],
        "target_update_interval": [10, 25, 100],
        "learning_starts": [25, 100],
        "exploring_steps": [100, 300, 1000],
        "exploration_final_eps": [0.05, 0.2],
    },
    "PPO": WIDTHS
    | {
        "learning_rate": [3e-4, 1e-3, 3e-3],
        "gamma": [0.7, 0.85, 0.95],
        "n_steps": [64, 128, 256],
        "n_epochs": [10, 20],
        "gae_lambda": [0.8, 0.95],
        "clip_range": [0.2, 0.4],
        "ent_coef": [0.0, 0.01, 0.03],
    },
}


def drawn_settings(peer: str, count: int) -> list[dict]:
    random = np.random.default_rng(0)
    return [
        {name: values[random.integers(len(values))] for name, values in CHOICES[peer].items()}
        for _ in range(count)
    ]


def train(
    peer: str, settings: dict, robot: str, config: dict, seed: int, checkpoints: list[int]
) -> Iterator[Callable]:
    """Yield the greedy policy after each number of steps."""
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    env, normalized = _normalized(robot, config)
    settings = dict(settings)
    exploring_steps = settings.pop("exploring_steps", None)
    agent = getattr(stable_baselines3, peer)(
        "MlpPolicy",
        env,
        policy_kwargs={"net_arch": settings.pop("net_arch")},
        seed=seed,
        device="cpu",
        **settings | ({"train_freq": 1} if peer == "DQN" else {}),
    )
    if peer == "DQN":  # its own schedule would start again at each checkpoint
        last = agent.exploration_final_eps
        agent.exploration_schedule = lambda _: max(last, 1 - agent.num_timesteps / exploring_steps)

    def policy(state):
        return agent.predict(normalized(np.column_stack([*state.values()])), deterministic=True)[0]

    with env:
        for steps in checkpoints:
            # PPO finishes its rollout, and the steps by which it overshoots are not charged.
            if steps > agent.num_timesteps:
                agent.learn(steps - agent.num_timesteps, reset_num_timesteps=False)
            yield policy


def _normalized(robot: str, config: dict) -> tuple[gymnasium.Env, Callable]:
    """Scale states and rewards by a random walk, whose steps are not charged either."""
    env = gymnasium.make(f"{robomdp.__name__}/Hexapod-v0", robot=robot, config=config)
    random = np.random.default_rng(0)
    states = [env.reset(seed=0)[0]]
    rewards = []
    for _ in range(300):
        state, reward, terminated, truncated, _ = env.step(random.integers(env.action_space.n))
        states.append(state)
        rewards.append(reward)
        if terminated or truncated:
            env.reset()
    mean = np.mean(states, axis=0)
    spread = np.std(states, axis=0) + 1e-3
    reward_spread = np.std(rewards)

    def normalized(state):
        return ((state - mean) / spread).astype(np.float32)

    space = gymnasium.spaces.Box(-np.inf, np.inf, mean.shape)
    scaled = gymnasium.wrappers.TransformObservation(env, normalized, space)
    return gymnasium.wrappers.TransformReward(scaled, lambda r: r / reward_spread), normalized
