"""A short simulation, which shows whether a config stands and walks."""

import importlib.util
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_simulator
from robomdp.running import run

_STEPS, _UNSTEADY_STEPS = 24, 100  # on two feet at a time, a wobble takes long to build up
_STANDING_S = 1.0
_LEVEL_RAD, _SAG = 0.1, 0.15
_WALKING = 0.15  # the least share of the speed that feet would give if they never slipped


@dataclass(frozen=True)
class Trial:
    """How the scripted tripod gait did on one engine. With four legs, that is a trot."""

    engine: str
    stands: bool
    fell: bool
    speed_m_s: float
    ideal_m_s: float  # if no foot slipped or dragged

    @property
    def walks(self) -> bool:
        return self.stands and not self.fell and self.speed_m_s > _WALKING * self.ideal_m_s


def try_out(config: Config, seed: int) -> tuple[Trial, ...]:
    """On each engine that is installed."""
    ideal_m_s = config.actions.positions["front_down"].forward_m / config.timing.step_s
    steps = _STEPS if config.reward.min_feet_down > 2 else _UNSTEADY_STEPS
    trials = []
    for engine in filter(importlib.util.find_spec, ENGINES):
        try:
            stands = _stands(engine, config, seed)
            walk = run("tripod", robot=engine, config=config, steps=steps, seed=seed)
            trials.append(Trial(engine, stands, bool(walk.falls), walk.speed, ideal_m_s))
        except RobotError:  # the physics has diverged
            trials.append(Trial(engine, False, True, 0, ideal_m_s))
    return tuple(trials)


def _stands(engine: str, config: Config, seed: int) -> bool:
    body, ticks = Body(config.body), round(_STANDING_S / config.timing.tick_s)
    with closing(open_simulator(engine, config, body)) as robot:
        robot.reset(np.array([seed]), np.array([True]))
        poses = robot.move(np.tile(body.stand_rad, (1, ticks, 1)))["true_pose"]
    assert poses is not None
    _, _, height_m, roll, pitch, _ = poses[0, -1]
    is_up = height_m > (1 - _SAG) * -body.stand_feet_m[:, 2].mean()
    return bool(is_up and np.hypot(roll, pitch) < _LEVEL_RAD)
