"""The engines and conditions in which gaits are tried."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from robomdp.config import Config
from robomdp.learning.tuning.gait import Gait
from robomdp.learning.tuning.manoeuvres import plan_walk
from robomdp.learning.tuning.simulation import WalkMeasures, WalkSimulator
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import require_engine

_CYCLES = 5
_LONG_CYCLES = 30  # rocking can take long to build up
_LONG_SEEDS = range(4)  # and it may do so from some starts only
_ENGINES = ("mujoco", "pybullet")  # the first that is installed searches, and MuJoCo is quicker
_MAX_MUJOCO_STEP_S = 0.01  # with a longer one, the engines disagree on the contacts of fast gaits
_DISTURBANCES = ("roughness_m", "slope_rad", "stair_height_m", "push_force_n", "start_angle_rad")
# Factors that widen the config's own ranges.
_FRICTION = (0.75, 1.0)
_MASS = (0.9, 1.2)
_LAG = (0.8, 1.3)
_ZERO_ERROR_RAD = 0.015


class GaitTrial(NamedTuple):
    """A simulator, and the seeds that draw its conditions."""

    simulator: WalkSimulator
    seeds: Sequence[int]
    is_long: bool = False  # a long trial only walks forward

    @property
    def cycles(self) -> int:
        return _LONG_CYCLES if self.is_long else _CYCLES

    def measure(self, gait: Gait, manoeuvres: Sequence[str]) -> dict[str, WalkMeasures]:
        """The mean over the seeds, by manoeuvre. Sideways and turning speeds lose their signs."""
        walks = [
            plan_walk(gait, name, self.cycles, seed) for name in manoeuvres for seed in self.seeds
        ]
        unsigned = (
            one._replace(left_m_s=abs(one.left_m_s), turn_rad_s=abs(one.turn_rad_s))
            for one in self.simulator.measure(walks, [*self.seeds] * len(manoeuvres))
        )
        return {
            name: WalkMeasures.mean([next(unsigned) for _ in self.seeds]) for name in manoeuvres
        }


class Trials(NamedTuple):
    """One trial of each kind for each installed engine. The first engine searches."""

    randomized: list[GaitTrial]
    nominal: list[GaitTrial]  # under the config's own conditions

    @property
    def of_first_engine(self) -> list[GaitTrial]:
        return [self.randomized[0], self.nominal[0]]

    @property
    def of_all_engines(self) -> list[GaitTrial]:
        """The quickest first."""
        long = [trial._replace(is_long=True, seeds=_LONG_SEEDS) for trial in self.nominal]
        return [self.randomized[0], *self.nominal, *long, *self.randomized[1:]]


@contextmanager
def open_trials(config: Config, body: Body, seeds: Sequence[int]) -> Iterator[Trials]:
    """The trials of a config that `on_level_floor` has prepared."""
    engines = [name for name in _ENGINES if importlib.util.find_spec(name)]
    if not engines:
        require_engine(_ENGINES[0])
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))  # on small matrices, threads only spin

        def simulator(engine: str, conditions: Config) -> WalkSimulator:
            return stack.enter_context(closing(WalkSimulator(engine, conditions, body)))

        trials = Trials([], [])
        for engine in engines:
            trials.randomized.append(GaitTrial(simulator(engine, _randomized(config)), seeds))
            trials.nominal.append(GaitTrial(simulator(engine, config), seeds[:1]))
        yield trials


def on_level_floor(config: Config) -> Config:
    """The config's own robot on a level floor, undisturbed, and with physics fit for speed."""
    calm = dict.fromkeys(_DISTURBANCES, 0.0)
    if not config.servo.has_motor_model:  # which chooses its own step
        calm["mujoco_step_s"] = min(config.simulation.mujoco_step_s, _MAX_MUJOCO_STEP_S)
    return config.model_copy(update={"simulation": config.simulation.model_copy(update=calm)})


def _randomized(config: Config) -> Config:
    """The config with wider ranges of friction, mass, lag and servo zeros."""
    simulation = config.simulation
    wider = {
        "friction": tuple(np.multiply(simulation.friction, _FRICTION)),
        "mass_scale": tuple(np.multiply(simulation.mass_scale, _MASS)),
        "lag_scale": tuple(np.multiply(simulation.lag_scale, _LAG)),
        "zero_error_rad": max(simulation.zero_error_rad, _ZERO_ERROR_RAD),
    }
    return config.model_copy(update={"simulation": simulation.model_copy(update=wider)})
