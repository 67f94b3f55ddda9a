"""The learned `omni` policy: top speed, following commands, response and waypoints.

Every figure is true motion. Each seed learns a policy of its own, on the engine that then runs it.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import gymnasium
import numpy as np

import robomdp
from benchmarks.rates import print_table, run_parts
from robomdp.learning.steering.tracking import STEPS_PER_COMMAND, trial_commands
from robomdp.robots.body.clearance import Clearance
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES
from robomdp.runtime.actor import Actor
from robomdp.runtime.observers import RunObserver

ROBOT_TIME_S = 60
COMMANDS = 20
BODIES = {
    "sound": {},
    "slow": {"lag_scale": 2, "mass_scale": 1.3, "zero_error_rad": float(np.radians(5))},
    "lopsided": {
        "weak_legs": {"left_middle": 0.25},
        "payload_kg": 0.5,
        "payload_offset_m": [0.03, 0.05, 0.03],
    },
}


class Motion(RunObserver):
    """Keeps the true motion of a run's steps."""

    needs = ("true_angles", "true_pose", "contacts")

    def __init__(self) -> None:
        self.ticks = {name: [] for name in self.needs}

    def on_step(self, rows) -> None:
        for name, parts in self.ticks.items():
            parts.append(rows.channels[name][0])

    def joined(self, name: str) -> np.ndarray:
        return np.concatenate(self.ticks[name])

    @property
    def support(self) -> float:
        return float((self.joined("contacts").sum(axis=1) >= 3).mean())

    def clearance_m(self, config) -> float:
        body = Body(robomdp.load_config(config).body)
        return Clearance(body).smallest(self.joined("true_angles")).distance_m


class CommandTrial(Motion):
    """Keeps only the learned policy's walk through the commands, which is the second of three."""

    def on_begin(self, title: str, description, steps: int) -> None:
        super().__init__()

    def joined(self, name: str) -> np.ndarray:
        third = len(self.ticks[name]) // 3
        return np.concatenate(self.ticks[name][third : 2 * third])


def body_config(body: str, seed: int) -> dict:
    """Each seed is another robot, whose joint zeros are off in its own way."""
    return {"extends": "omni", "simulation": BODIES[body] | {"zero_error_seed": seed}}


def learned(config, engine: str, seed: int, **options) -> robomdp.LearningResult:
    steps = int(ROBOT_TIME_S / robomdp.load_config(config).timing.step_s)
    with tempfile.TemporaryDirectory() as folder:
        return robomdp.learn(folder, steps, robot=engine, config=config, seed=seed, **options)


def over_seeds(measure, quick: bool, *arguments) -> np.ndarray:
    """`[seed, figure]`"""
    seeds = range(1 if quick else 10)
    with ProcessPoolExecutor() as pool:
        return np.array(
            list(pool.map(measure, *zip(*product(seeds, *zip(arguments)), strict=True)))
        )


def spread(values: np.ndarray, form: str) -> str:
    return f"{values.mean():{form}} ({values.min():{form}} to {values.max():{form}})"


def _top_speed(seed: int, engine: str) -> list[float]:
    policy = learned("omni", engine, seed, trial_steps=0).policy
    motion = Motion()
    run = {"robot": engine, "config": "omni", "steps": 100, "seed": 1000 + seed}
    speed_m_s = robomdp.run(policy, **run, observer=motion).speed
    scripted_m_s = robomdp.run("tripod", **run).speed
    return [speed_m_s, scripted_m_s, motion.support, motion.clearance_m("omni")]


def top_speed(quick: bool) -> None:
    """Over 100 steps from standing."""
    rows = []
    for engine in ENGINES:
        speed, scripted, support, clearance = over_seeds(_top_speed, quick, engine).T
        steady = f"{support.min():.1%}", f"{1000 * clearance.min():.0f}"
        rows.append((engine, spread(speed, ".3f"), spread(scripted, ".3f"), *steady))
    heads = ["Engine", "Learned, m/s", "Scripted, m/s", "Least support", "Least clearance, mm"]
    print_table(heads, rows)


def _tracking(seed: int, engine: str, body: str) -> list[float]:
    config = body_config(body, seed)
    motion = CommandTrial()
    steps = COMMANDS * STEPS_PER_COMMAND
    result = learned(config, engine, seed, trial_steps=steps, observer=motion)
    errors = [(each.linear_error, each.turning_error) for each in result.tracking.values()]
    return [*np.ravel(errors), result.trial.speed, motion.support, motion.clearance_m(config)]


def tracking(quick: bool) -> None:
    """Linear / turning error after 60 s of learning, as the mean over seeds and the worst seed."""
    rows = []
    for body, engine in product(BODIES, ENGINES):
        figures = over_seeds(_tracking, quick, engine, body)
        *errors, speed, support, clearance = figures.T
        means = [f"{a.mean():.1%} / {b.mean():.1%}" for a, b in np.reshape(errors, (3, 2, -1))]
        worst = f"{errors[0].max():.1%} / {errors[1].max():.1%}"
        steady = spread(support, ".1%"), f"{1000 * clearance.min():.0f}"
        rows.append((body, engine, means[0], worst, *means[1:], f"{speed.mean():.3f}", *steady))
    heads = ["Body", "Engine", "Learned", "Worst seed", "Scripted", "With gains", "Top speed, m/s"]
    print_table([*heads, "Support", "Least clearance, mm"], rows)


def _response(seed: int, engine: str) -> list[float]:
    """The share of a change of command that the velocity has made, in each step after it."""
    policy = learned("omni", engine, seed, trial_steps=0).policy
    config = {"extends": "omni", "episode": {"max_steps": "unlimited"}}
    held = 10
    with gymnasium.make("robomdp/Hexapod-v0", robot=engine, config=config) as env:
        description = env.unwrapped.description
        commands = trial_commands(description.steps, Actor(policy, description), COMMANDS)
        observation, _ = env.reset(seed=seed)
        velocities = []
        for command in np.repeat(commands, held, axis=0):
            env.unwrapped.set_command(command)
            observation, *_, info = env.step(policy(observation, command=command))
            velocities.append(
                [info["reward_terms"][name] for name in ("forward", "sideways", "turn")]
            )
    weights = description.steps.weights
    changes = np.diff(commands, axis=0) * weights
    made = (np.reshape(velocities, (-1, held, 3))[1:] - commands[:-1, None]) * weights
    return list(np.einsum("csk,ck->s", made, changes)[:4] / (changes**2).sum())


def response(quick: bool) -> None:
    rows = []
    for engine in ENGINES:
        shares = over_seeds(_response, quick, engine).mean(axis=0)
        rows.append((engine, *(f"{share:.0%}" for share in shares)))
    print_table(["Change made in step", 1, 2, 3, 4], rows)


def _waypoint(seed: int, engine: str) -> list[float]:
    """2 m away, in another direction for each seed."""
    policy = learned("omni", engine, seed, trial_steps=0).policy
    goal_m = 2 * np.exp(2j * np.pi * seed / 10)
    motion = Motion()
    to = (goal_m.real, goal_m.imag)
    robomdp.run(policy, robot=engine, config="omni", to=to, seed=seed, observer=motion)
    start, *_, end = poses = motion.joined("true_pose")
    walked_m = complex(*(end - start)[:2]) * np.exp(-1j * start[5])
    duration_s = len(poses) * robomdp.load_config("omni").timing.tick_s
    return [abs(walked_m - goal_m), duration_s, motion.support]


def waypoint(quick: bool) -> None:
    rows = []
    for engine in ENGINES:
        miss_m, duration_s, support = over_seeds(_waypoint, quick, engine).T
        least = f"{support.min():.1%}"
        rows.append((engine, spread(100 * miss_m, ".1f"), spread(duration_s, ".1f"), least))
    print_table(["Engine", "Distance left, cm", "Time, s", "Least support"], rows)


if __name__ == "__main__":
    run_parts(__doc__, top_speed, tracking, response, waypoint)
