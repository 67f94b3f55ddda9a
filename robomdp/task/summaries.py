"""Built-in features that sum up a group of legs. Each is a weighted sum of state entries."""

from dataclasses import dataclass

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError, unknown
from robomdp.robots.body.kinematics import Body


@dataclass(frozen=True)
class DefaultGrid:
    summaries: dict[str, dict[str, float]]
    edges: dict[str, list[float]]


def default_grid(config: Config, body: Body, state_names: tuple[str, ...]) -> DefaultGrid:
    """The summaries that this state allows, and the config's edges checked against them."""
    summaries = {
        name: weights
        for name, weights in _summaries(config, body).items()
        if weights and set(weights) <= set(state_names)
    }
    angle_names = [f"{joint}_angle" for joint in body.joint_names]
    standing = dict(zip(angle_names, body.stand_rad, strict=True))
    edges = {}
    for name, values in (config.grid.edges or _stride_edges(config)).items():
        if name not in summaries and name not in state_names:
            raise ConfigError(f"grid.edges: {unknown('feature', name, [*summaries, *state_names])}")
        # The config counts from standing, where a sum of angles need not be zero.
        weights = summaries.get(name, {})
        zero = sum(weight * standing.get(entry, 0) for entry, weight in weights.items())
        edges[name] = [float(value + zero) for value in values]
    return DefaultGrid(summaries, edges)


def _summaries(config: Config, body: Body) -> dict[str, dict[str, float]]:
    """A group's mean foot offset and speed, to first order about standing, and its feet down."""
    x, y, _ = body.stand_feet_m[body.leg_of_joint].T
    forward, left, up = body.jacobian(body.stand_rad).T
    slopes = {"swing": forward, "lift": up, "turn": (x * left - y * forward) / (x * x + y * y)}
    if config.steps:
        slopes["side"] = left
    summaries = {"feet_down": {f"{leg}_contact": 1.0 for leg in body.leg_names}}
    for group, legs in config.actions.groups.items():
        summaries[f"{group}_feet_down"] = {f"{leg}_contact": 1.0 for leg in legs}
        share = np.isin(body.leg_names, legs)[body.leg_of_joint] / len(legs)
        for motion, slope in slopes.items():
            weights = dict(zip(body.joint_names, (slope * share).round(6).tolist(), strict=True))
            for suffix, entry in (("", "angle"), ("_speed", "velocity")):
                summaries[f"{group}_{motion}{suffix}"] = {
                    f"{joint}_{entry}": weight for joint, weight in weights.items() if weight
                }
    if config.steps:
        first, second = config.actions.groups
        for motion in slopes:
            opposed = {entry: -weight for entry, weight in summaries[f"{second}_{motion}"].items()}
            summaries[f"{motion}_difference"] = summaries[f"{first}_{motion}"] | opposed
    return summaries


def _stride_edges(config: Config) -> dict[str, list[float]]:
    """After a step the groups are one stride apart, and the one that has just landed is higher."""
    assert config.steps
    levels = config.steps.levels
    shares = (np.arange(-levels, levels) + 0.5) / levels
    longest = dict(zip(("swing", "side", "turn"), config.steps.longest_strides, strict=True))
    edges = {
        f"{name}_difference": (size * shares).tolist() for name, size in longest.items() if size
    }
    return edges | {"lift_difference": [0.0]}
