"""What a task's reward is made of, and what geometry alone says that steps will earn."""

import numpy as np

from robomdp.learning.online.kinematic_features import KinematicFeatures
from robomdp.task.description import Description
from robomdp.terms.rewards import VELOCITY_TERMS


def reward_weights(description: Description) -> dict[str, float]:
    """The weight of each reward term. Empty if the reward is the user's own function."""
    reward = description.header.config["reward"]
    if reward.get("function"):
        return {}
    return {term: reward[term] for term in description.header.term_names}


def stride_reward(description: Description) -> float:
    """The reward for moving one stride in each step. It is 0 if the weights ask for no motion."""
    weights = reward_weights(description)
    speed_m_s, rate_rad_s = KinematicFeatures(description.kinematics).stride_speeds(
        description.step_s
    )
    one_stride = {"forward": speed_m_s, "sideways": speed_m_s, "turn": rate_rad_s}
    return sum(abs(weights.get(motion, 0)) * one_stride[motion] for motion in VELOCITY_TERMS)


def geometry_rewards(
    kinematics: KinematicFeatures, description: Description, feet_m: np.ndarray
) -> np.ndarray:
    """Each action's reward on a weightless body, from the feet's offsets `[foot, 3]`."""
    weights = reward_weights(description)
    terms = kinematics.reward_terms(feet_m, description.step_s)
    forward, left, turn = description.header.default_command
    terms["velocity_error"] = np.hypot(terms["forward"] - forward, terms["sideways"] - left)
    terms["turn_error"] = np.abs(terms["turn"] - turn)
    return np.sum([weights.get(name, 0) * term for name, term in terms.items()], axis=0)
