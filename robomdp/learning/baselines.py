"""What the robot does with no learning at all, for every learned figure to stand beside."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from robomdp.learning.online.kinematic_features import Footwork
from robomdp.mdp import FiniteMDP, solve
from robomdp.runtime.actor import Actor
from robomdp.runtime.results import Summary
from robomdp.task.description import Description

GEOMETRY, TRIPOD = "geometry", "tripod"
TITLES = {GEOMETRY: "Geometry alone", TRIPOD: "Scripted tripod"}
MOTIONS = ("forward", "sideways", "turn")  # the reward terms that ask the robot to go somewhere
_LEAST_PROGRESS = 1 / 8  # of a stride in each step: 0.019 m/s on the default task


@dataclass(frozen=True)
class Baseline:
    """A fixed cycle of actions, chosen without a step on the robot."""

    name: str
    cycle: tuple[int, ...]
    ideal: dict[str, float]  # the means of MOTIONS, calculated for ideal servos and no weight
    trial: Summary | None = None  # on the learned policy's episodes; never run on hardware

    def actor(self, description: Description) -> Actor:
        return Actor(self.name, replace(description, gaits={self.name: self.cycle}))


def reward_weights(description: Description) -> dict[str, float]:
    """Empty if the reward is the user's function, whose aim is unknown."""
    reward = description.header.config["reward"]
    if reward.get("function"):
        return {}
    return {term: reward[term] for term in description.header.term_names}


def gets_anywhere(description: Description, mean_terms: dict[str, float]) -> bool | None:
    """Whether a trial moved as the reward asks. None if it asks for no motion, or is unknown."""
    weights = reward_weights(description)
    if not any(weights.get(motion) for motion in MOTIONS):
        return None
    speed_m_s, rate_rad_s = Footwork(description.kinematics).stride_speeds(description.step_s)
    full = {"forward": speed_m_s, "sideways": speed_m_s, "turn": rate_rad_s}
    achieved = sum(weights[motion] * mean_terms[motion] for motion in MOTIONS)
    possible = sum(abs(weights[motion]) * full[motion] for motion in MOTIONS)
    return achieved > _LEAST_PROGRESS * possible


def find_baselines(description: Description) -> list[Baseline]:
    """The best cycle by geometry, and the tripod gait, as far as the task has them."""
    footwork, cycles = Footwork(description.kinematics), {}
    if weights := reward_weights(description):
        cycles[GEOMETRY] = _best_cycle(footwork, weights, description)
    if TRIPOD in description.gaits:
        cycles[TRIPOD] = description.gaits[TRIPOD]
    return [
        Baseline(name, cycle, _ideal_motion(footwork, cycle, description.step_s))
        for name, cycle in cycles.items()
    ]


def _best_cycle(
    footwork: Footwork, weights: dict[str, float], description: Description
) -> tuple[int, ...]:
    """Solve the MDP whose state is the previous action, and whose rewards come from geometry."""

    def rewards(feet_m: np.ndarray) -> np.ndarray:
        terms = footwork.reward_terms(feet_m, description.step_s)
        return np.sum([weights.get(name, 0) * term for name, term in terms.items()], axis=0)

    poses_m, discount = footwork.offsets_m, description.header.discount
    pairs = np.arange(len(poses_m) ** 2)
    P = sparse.csr_array((np.ones(len(pairs)), (pairs, pairs % len(poses_m))))
    solution = solve(FiniteMDP(P, np.array([rewards(pose) for pose in poses_m])), discount)
    from_standing = rewards(np.zeros_like(poses_m[0])) + discount * solution.values
    path = [int(from_standing.argmax())]
    while (action := int(solution.policy[path[-1]])) not in path:
        path.append(action)
    cycle = path[path.index(action) :]
    first = int(from_standing[cycle].argmax())
    return (*cycle[first:], *cycle[:first])


def _ideal_motion(footwork: Footwork, cycle: tuple[int, ...], step_s: float) -> dict[str, float]:
    steps = [
        (footwork.reward_terms(footwork.offsets_m[before], step_s), action)
        for before, action in zip(np.roll(cycle, 1), cycle, strict=True)
    ]
    return {
        motion: float(np.mean([terms[motion][action] for terms, action in steps]))
        for motion in MOTIONS
    }
