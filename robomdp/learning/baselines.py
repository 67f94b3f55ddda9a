"""Baselines: gaits that need no learning, with which a learned policy is compared."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from robomdp.display import Displayable
from robomdp.learning.online.kinematic_features import KinematicFeatures
from robomdp.learning.online.task_rewards import geometry_rewards, reward_weights, stride_reward
from robomdp.mdp import FiniteMDP, solve
from robomdp.runtime.actor import TRIPOD, Actor
from robomdp.runtime.results import Summary
from robomdp.task.description import Description
from robomdp.terms.rewards import VELOCITY_TERMS

GEOMETRY = "geometry"
TITLES = {GEOMETRY: "Geometry alone", TRIPOD: "Scripted tripod"}
_LEAST_PROGRESS = 1 / 8  # of a stride in each step: 0.019 m/s on the default task


@dataclass(frozen=True, repr=False)
class Baseline(Displayable):
    """A fixed cycle of actions that was chosen with no step on the robot.

    Attributes:
        name: "geometry" for the best cycle on a weightless body, or "tripod" for the scripted gait.
        cycle: The indices of its actions.
        ideal: Its mean "forward" and "sideways" speed in m/s and "turn" rate in rad/s, calculated
            for ideal servos and no weight.
        trial: What it did in the learned policy's trial episodes. None with no trial, and on
            hardware, where baselines are never run.

    Example:
        >>> learned = robomdp.learn("baselines", 10, robot="mujoco", seed=0, trial_steps=0)
        >>> tripod = learned.baselines[-1]
        >>> tripod.name, round(tripod.ideal["forward"], 2)
        ('tripod', 0.15)
    """

    name: str
    cycle: tuple[int, ...]
    ideal: dict[str, float]
    trial: Summary | None = None

    def overview(self) -> dict[str, object]:
        """The cycle, and its motion by calculation and in the trial, as they are printed."""
        return {
            "Name": TITLES[self.name],
            "Actions": ", ".join(map(str, self.cycle)),
            "Ideal speed": f"{self.ideal['forward']:.3f} m/s forward",
            "Speed in the trial": self.trial.overview()["Speed"] if self.trial else None,
            "Return": self.trial.overview()["Return"] if self.trial else None,
        }


def baseline_actor(baseline: Baseline, description: Description) -> Actor:
    """Walks the baseline's cycle of actions."""
    return Actor(baseline.name, replace(description, gaits={baseline.name: baseline.cycle}))


def makes_progress(description: Description, mean_terms: dict[str, float]) -> bool | None:
    """Whether a trial moved as the reward asks. None if it asks for no motion, or is unknown."""
    if description.steps and description.is_steerable:
        wanted = description.steps.weights * description.header.default_command
        moved = description.steps.weights * [mean_terms[motion] for motion in VELOCITY_TERMS]
        return bool(moved @ wanted > _LEAST_PROGRESS * wanted @ wanted) if wanted.any() else None
    weights = reward_weights(description)
    if not any(weights.get(motion) for motion in VELOCITY_TERMS):
        return None
    achieved = sum(weights[motion] * mean_terms[motion] for motion in VELOCITY_TERMS)
    return achieved > _LEAST_PROGRESS * stride_reward(description)


def find_baselines(description: Description) -> list[Baseline]:
    """The best cycle by geometry, and the tripod gait, as far as the task has them."""
    if description.steps:
        cycle = description.gaits[TRIPOD]
        ideal = dict(zip(VELOCITY_TERMS, description.header.default_command, strict=True))
        return [Baseline(TRIPOD, cycle, ideal)]
    kinematics = KinematicFeatures(description.kinematics)
    weights = reward_weights(description)
    cycles = {}
    if weights:
        cycles[GEOMETRY] = _best_cycle(kinematics, description)
    if TRIPOD in description.gaits:
        cycles[TRIPOD] = description.gaits[TRIPOD]
    return [
        Baseline(name, cycle, _ideal_motion(kinematics, cycle, description.step_s))
        for name, cycle in cycles.items()
    ]


def _best_cycle(kinematics: KinematicFeatures, description: Description) -> tuple[int, ...]:
    """Solve the MDP whose state is the previous action, and whose rewards come from geometry."""
    rewards = partial(geometry_rewards, kinematics, description)
    poses_m = kinematics.offsets_m
    discount = description.header.discount
    pairs = np.arange(len(poses_m) ** 2)
    P = sparse.csr_array((np.ones(len(pairs)), (pairs, pairs % len(poses_m))))
    solution = solve(FiniteMDP(P, np.array([rewards(pose) for pose in poses_m])), discount)
    q_from_standing = rewards(np.zeros_like(poses_m[0])) + discount * solution.values

    # Follow the policy until an action repeats.
    path: list[int] = []
    action = int(q_from_standing.argmax())
    while action not in path:
        path.append(action)
        action = int(solution.policy[action])
    cycle = path[path.index(action) :]
    first = int(q_from_standing[cycle].argmax())  # begin with the best action from standing
    return (*cycle[first:], *cycle[:first])


def _ideal_motion(
    kinematics: KinematicFeatures, cycle: tuple[int, ...], step_s: float
) -> dict[str, float]:
    steps = [
        (kinematics.reward_terms(kinematics.offsets_m[before], step_s), action)
        for before, action in zip(np.roll(cycle, 1), cycle, strict=True)
    ]
    return {
        motion: float(np.mean([terms[motion][action] for terms, action in steps]))
        for motion in VELOCITY_TERMS
    }
