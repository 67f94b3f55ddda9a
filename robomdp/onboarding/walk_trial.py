"""Short simulations that show whether a config stands and walks."""

import importlib.util
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from robomdp.config import Config
from robomdp.display import Displayable
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_simulator
from robomdp.running import run

STEADY_SUPPORT = 0.95  # a steady walk has enough feet down on this share of ticks
_STEPS = 24
_LONG_STEPS = 100  # on two feet at a time, or at top speed, a wobble takes long to build up
_STANDING_S = 1.0
_MAX_STANDING_TILT_RAD = 0.1
_MAX_SAG = 0.15  # as a fraction of the standing height
_MIN_SPEED = 0.15  # as a fraction of the ideal speed


@dataclass(frozen=True, repr=False)
class WalkTrial(Displayable):
    """How the scripted tripod gait did on one physics engine. With four legs, the gait is a trot.

    Attributes:
        engine: "mujoco" or "pybullet".
        stands: Whether the robot held its standing pose for a second, level and at its height.
        fell: Whether it fell while it walked.
        speed_m_s: Its mean forward speed, in m/s.
        ideal_m_s: The speed that it would have if no foot slipped or dragged, in m/s.
        supported: The share of ticks with at least three feet down, or two if a group of legs has
            no more. None if the simulation failed.

    Example:
        >>> import robomdp
        >>> trial = robomdp.init(out="bundled.toml", tune=False, force=True).trials[0]
        >>> trial.stands, trial.walks, round(trial.ideal_m_s, 2)
        (True, True, 0.15)
    """

    engine: str
    stands: bool
    fell: bool
    speed_m_s: float
    ideal_m_s: float
    supported: float | None = None

    @property
    def walks(self) -> bool:
        """Whether it stood, did not fall, and went faster than 15% of the ideal speed."""
        return self.stands and not self.fell and self.speed_m_s > _MIN_SPEED * self.ideal_m_s

    @property
    def steady(self) -> bool:
        """Whether it walked, and was supported on at least 95% of ticks."""
        return self.walks and (self.supported or 0) >= STEADY_SUPPORT

    def overview(self) -> dict[str, object]:
        """The outcome in words, labelled with the engine's name."""
        if not self.stands:
            outcome = "DOES NOT STAND"
        elif self.walks:
            outcome = f"stands, and the scripted gait goes forward at {self.speed_m_s:.3f} m/s"
            if self.supported is not None:
                outcome += f", supported on {self.supported:.1%} of ticks"
        elif self.fell:
            outcome = "stands, but DOES NOT WALK: it falls"
        else:
            outcome = f"stands, but DOES NOT WALK: its speed is {self.speed_m_s:.3f} m/s"
        return {self.engine: outcome}


def installed_engines() -> list[str]:
    return list(filter(importlib.util.find_spec, ENGINES))


def run_walk_trials(config: Config, seed: int) -> tuple[WalkTrial, ...]:
    """One trial on each engine that is installed."""
    config = _with_every_sensor(config)
    return tuple(_run_trial(engine, config, seed) for engine in installed_engines())


def _with_every_sensor(config: Config) -> Config:
    """The scripted gait reads no sensor, but a trial must see the true contacts and any fall."""
    sensing = config.sensing.model_copy(update={"contacts": "measured", "orientation": "measured"})
    timing = config.timing.model_copy(update={"ticks_per_reading": 1})
    return config.model_copy(update={"sensing": sensing, "timing": timing, "hardware": None})


def _run_trial(engine: str, config: Config, seed: int) -> WalkTrial:
    longest = config.steps or config.actions.positions["front_down"]
    ideal_m_s = longest.forward_m / config.timing.step_s
    steps = _LONG_STEPS if config.steps or config.reward.min_feet_down < 3 else _STEPS
    try:
        stands = _stands(engine, config, seed)
        walk = run("tripod", robot=engine, config=config, steps=steps, seed=seed)
    except RobotError:  # the physics has diverged
        return WalkTrial(engine, stands=False, fell=True, speed_m_s=0, ideal_m_s=ideal_m_s)
    return WalkTrial(engine, stands, bool(walk.falls), walk.speed, ideal_m_s, walk.supported)


def _stands(engine: str, config: Config, seed: int) -> bool:
    """Whether the robot holds its standing pose for a second, level and at its height."""
    body = Body(config.body)
    ticks = round(_STANDING_S / config.timing.tick_s)
    with closing(open_simulator(engine, config, body)) as robot:
        robot.reset(np.array([seed]), np.array([True]))
        poses = robot.move(np.tile(body.stand_rad, (1, ticks, 1)))["true_pose"]
    _, _, height_m, roll, pitch, _ = poses[0, -1]
    standing_height_m = -body.stand_feet_m[:, 2].mean()
    is_up = height_m > (1 - _MAX_SAG) * standing_height_m
    return bool(is_up and np.hypot(roll, pitch) < _MAX_STANDING_TILT_RAD)
