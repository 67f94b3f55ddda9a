"""Steps of robot time until commands are followed within 5%: `learn` against SAC and PPO.

The body is the slow one of `benchmarks.steering`, on MuJoCo. Stable-Baselines3's learners get what
ours has: the state, the command, the last stride, and the scripted tripod with its kinematics and
error diffusion. They only learn a correction to its command, so untrained they are that tripod,
which is the zero-step baseline. They train on commands like those of the test. Their settings are
the best of a few on a seed of its own, whose steps are not charged.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gymnasium
import numpy as np

import robomdp
from benchmarks.rates import print_table
from benchmarks.steering import COMMANDS, body_config, learned
from robomdp.learning.steering.tracking import STEPS_PER_COMMAND, Tracking, trial_commands
from robomdp.runtime.actor import Actor

TARGET = 0.05
OUR_STEPS = [12, 25, 50, 100, 200, 400]
PEER_STEPS = [100, 200, 400, 800, 1600, 3200, 6400, 12_800]
TUNING_SEED = 100
TUNING_STEPS = [1600]
TRAINING_HOLD = 10  # steps for each command
SETTINGS = {
    "SAC": [
        {"is_gain": is_gain, "learning_rate": rate, "gamma": gamma, "learning_starts": 50}
        | {"batch_size": 128, "ent_coef": "auto_0.05"}
        for is_gain in (True, False)
        for rate, gamma in ((1e-3, 0.5), (3e-3, 0.5), (1e-3, 0.8))
    ],
    "PPO": [
        {"is_gain": is_gain, "learning_rate": rate, "gamma": gamma, "n_steps": 100}
        | {"batch_size": 50}
        for is_gain in (True, False)
        for rate, gamma in ((3e-4, 0.5), (1e-3, 0.5), (3e-4, 0.8))
    ],
}


def open_env(seed: int) -> gymnasium.Env:
    config = body_config("slow", seed) | {"episode": {"max_steps": "unlimited"}}
    return gymnasium.make("robomdp/Hexapod-v0", robot="mujoco", config=config)


def velocity_of(info: dict) -> np.ndarray:
    return np.array([info["reward_terms"][name] for name in ("forward", "sideways", "turn")])


class CorrectedTripod(gymnasium.Wrapper):
    """An action scales each axis of the tripod's command, or else adds to it."""

    def __init__(self, seed: int, commands: np.ndarray, hold: int, is_gain: bool) -> None:
        super().__init__(open_env(seed))
        self._steps = self.unwrapped.description.steps
        self._tripod = self._steps.scripted_tracker()
        self._commands = np.repeat(commands, hold, axis=0)
        self._is_gain = is_gain
        self._fastest = self._steps.longest_strides / self._steps.step_s
        self._time = 0
        entries = self.unwrapped.description.entries
        self._state_scale = np.array([0.2 if entry.unit == "rad/s" else 1 for entry in entries])
        self.action_space = gymnasium.spaces.Box(-1, 1, (3,))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (len(entries) + 7,))

    def reset(self, *, seed=None, options=None):
        state, info = self.env.reset(seed=seed)
        self._tripod.reset(0)
        return self._observation(state, 0), info

    def step(self, action):
        command = self._command
        correction = action * (command if self._is_gain else self._fastest / 4)
        (step,), _ = self._tripod.act((command + correction)[None], np.array([False]))
        state, _, fell, _, info = self.env.step(step)
        error = (velocity_of(info) - command) * self._steps.weights / self._fastest[0]
        self._time += 1
        return self._observation(state, step), -10 * np.linalg.norm(error), fell, False, info

    @property
    def _command(self) -> np.ndarray:
        return self._commands[self._time % len(self._commands)]

    def _observation(self, state: np.ndarray, step: int) -> np.ndarray:
        last = [*self._steps.relative_strides[step], self._steps.swinging[step]]
        parts = state * self._state_scale, 4 * self._command / self._fastest, last
        return np.concatenate(parts, dtype=np.float32)


def error_of(env: gymnasium.Env, act, commands: np.ndarray) -> float:
    """The larger of the linear and the turning error."""
    velocities = []
    with env:
        observation, _ = env.reset(seed=1000)
        for command in np.repeat(commands, STEPS_PER_COMMAND, axis=0):
            observation, *_, info = env.step(act(observation, command))
            velocities.append(velocity_of(info))
    tracking = Tracking.of(commands, np.array(velocities), "true")
    return max(tracking.linear_error, tracking.turning_error)


def our_errors(commands: np.ndarray, checkpoints: list[int], seed: int) -> list[float]:
    errors = []
    options = {"robot": "mujoco", "config": body_config("slow", seed), "seed": seed}
    for steps in checkpoints:
        with tempfile.TemporaryDirectory() as folder:
            policy = robomdp.learn(folder, steps, **options, trial_steps=0).policy

        def act(observation, command, policy=policy):
            return policy(observation, command=command)

        errors.append(error_of(open_env(seed), act, commands))
    return errors


def peer_errors(
    peer: str, commands: np.ndarray, checkpoints: list[int], settings: dict, seed: int
) -> list[float]:
    """The first `COMMANDS` commands are the test's, and the rest are for training."""
    import stable_baselines3
    import torch

    torch.set_num_threads(1)
    settings = dict(settings)
    is_gain = settings.pop("is_gain")
    training = np.random.default_rng(seed).permutation(commands[COMMANDS:])
    network = {"net_arch": [64, 64]} | ({"log_std_init": -1} if peer == "PPO" else {})
    errors = []
    with CorrectedTripod(seed, training, TRAINING_HOLD, is_gain) as env:
        agent = getattr(stable_baselines3, peer)(
            "MlpPolicy", env, policy_kwargs=network, seed=seed, device="cpu", **settings
        )

        def act(observation, _):
            return agent.predict(observation, deterministic=True)[0]

        for steps in checkpoints:
            agent.learn(steps - agent.num_timesteps, reset_num_timesteps=False)
            test = CorrectedTripod(seed, commands[:COMMANDS], STEPS_PER_COMMAND, is_gain)
            errors.append(error_of(test, act, commands[:COMMANDS]))
    return errors


def zero_step_error(commands: np.ndarray, seed: int) -> float:
    env = CorrectedTripod(seed, commands, STEPS_PER_COMMAND, is_gain=True)
    return error_of(env, lambda *_: np.zeros(3), commands)


def row(name: str, checkpoints: list[int], errors: list[list[float]]) -> tuple[str, str, str]:
    needed = []
    for of_seed in errors:
        reached = [steps for steps, e in zip(checkpoints, of_seed, strict=True) if e <= TARGET]
        needed.append(str(reached[0]) if reached else f"over {checkpoints[-1]}")
    curve = zip(checkpoints, np.mean(errors, axis=0), strict=True)
    return name, ", ".join(needed), ", ".join(f"{steps}: {error:.1%}" for steps, error in curve)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    seeds = range(1 if quick else 3)
    reference = learned(body_config("slow", TUNING_SEED), "mujoco", TUNING_SEED, trial_steps=0)
    with open_env(TUNING_SEED) as env:
        description = env.unwrapped.description
    commands = trial_commands(description.steps, Actor(reference.policy, description), 2000)
    test = commands[:COMMANDS]
    with ProcessPoolExecutor() as pool:
        scripted = [[error] for error in pool.map(partial(zero_step_error, test), seeds)]
        ours = list(pool.map(partial(our_errors, test, OUR_STEPS), seeds))
        rows = [row("Scripted tripod", [0], scripted), row("learn", OUR_STEPS, ours)]
        for peer, choices in SETTINGS.items():
            best = choices[0]
            checkpoints = PEER_STEPS[:1] if quick else PEER_STEPS
            if not quick:
                tune = partial(peer_errors, peer, commands, TUNING_STEPS, seed=TUNING_SEED)
                best = choices[np.argmin(list(pool.map(tune, choices)))]
            print(peer, best, flush=True)
            errors = pool.map(partial(peer_errors, peer, commands, checkpoints, best), seeds)
            rows.append(row(peer, checkpoints, list(errors)))
    print_table(["Learner", "Steps to 5%, by seed", "Mean error after so many steps"], rows)


if __name__ == "__main__":
    main()
