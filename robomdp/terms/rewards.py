"""The terms of the reward. A config gives each its weight, under its name in [reward]."""

from collections.abc import Mapping

import numpy as np

from robomdp.channels import Readings
from robomdp.terms.reward_term import RewardTerm

VELOCITY_TERMS = ("forward", "sideways", "turn")  # together they are the channel "velocity"


def _mean(values: np.ndarray) -> np.ndarray:
    """Over axis 1. On arrays this small, `np.mean` takes three times as long."""
    return np.add.reduce(values, axis=1) / values.shape[1]


def _velocity_error_m_s(readings: Readings) -> np.ndarray:
    error = readings["velocity"] - readings["command"]
    return np.hypot(error[:, 0], error[:, 1])


def _turn_error_rad_s(readings: Readings) -> np.ndarray:
    return np.abs(readings["velocity"][:, 2] - readings["command"][:, 2])


REWARD_TERMS = [
    RewardTerm(
        "forward",
        "speed along the heading, m/s",
        ("velocity",),
        lambda readings: readings["velocity"][:, 0],
    ),
    RewardTerm(
        "sideways",
        "speed to the left, m/s",
        ("velocity",),
        lambda readings: readings["velocity"][:, 1],
    ),
    RewardTerm(
        "turn",
        "turning rate to the left, rad/s",
        ("velocity",),
        lambda readings: readings["velocity"][:, 2],
    ),
    RewardTerm(
        "veer",
        "turning rate either way, rad/s",
        ("velocity",),
        lambda readings: np.abs(readings["velocity"][:, 2]),
    ),
    RewardTerm(
        "drift",
        "sideways speed either way, m/s",
        ("velocity",),
        lambda readings: np.abs(readings["velocity"][:, 1]),
    ),
    RewardTerm(
        "tilt",
        "the torso's mean angle from level, rad",
        ("inclination",),
        lambda readings: _mean(readings["inclination"][..., 0]),
    ),
    RewardTerm(
        "slip",
        "mean speed at which planted feet slide, m/s",
        ("slip",),
        lambda readings: _mean(readings["slip"]),
    ),
    RewardTerm(
        "effort",
        "mean joint speed, rad/s",
        ("mean_velocities",),
        lambda readings: _mean(np.abs(readings["mean_velocities"])),
    ),
    RewardTerm(
        "few_feet",
        "share of ticks with fewer than `min_feet_down` feet down",
        ("supported",),
        lambda readings: _mean(~readings["supported"][..., 0]),
    ),
    RewardTerm(
        "fall",
        "1 if the step ends in a fall",
        (),
        lambda readings: readings["terminated"],
    ),
    RewardTerm(
        "velocity_error",
        "distance between the commanded and the actual velocity over the floor, m/s",
        ("velocity", "command"),
        _velocity_error_m_s,
    ),
    RewardTerm(
        "turn_error",
        "difference between the commanded and the actual turning rate, rad/s",
        ("velocity", "command"),
        _turn_error_rad_s,
    ),
]


def command_reward(
    weights: Mapping[str, float], velocities: np.ndarray, commands: np.ndarray
) -> np.ndarray:
    """The part of each step's reward that depends on the command, from `velocities[step, 3]`."""
    readings = {"velocity": velocities, "command": np.broadcast_to(commands, velocities.shape)}
    terms = [term for term in REWARD_TERMS if "command" in term.needs]
    return np.sum([weights.get(term.name, 0) * term.value(readings) for term in terms], axis=0)
