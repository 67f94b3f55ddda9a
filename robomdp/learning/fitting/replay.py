"""Playing a log's joint targets in a simulator, open loop."""

from contextlib import closing

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import RANGE_KEYS
from robomdp.errors import DataError, MismatchError
from robomdp.logs.header import Header, Meaning
from robomdp.logs.transitions import Transitions
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.sim.engine_interface import GroundTruth
from robomdp.robots.sim.engines import default_engine, open_simulator
from robomdp.robots.sim.simulator import SETTLING_S
from robomdp.task.actions import FEET
from robomdp.task.task import Task

_REMEDY = "Give the config that the log was made with, or one that extends it."


class LoggedTargets:
    """The targets of a log's steps: as logged or, failing that, made again from the actions."""

    def __init__(self, config: Config, header: Header) -> None:
        self._config = config
        self._header = header
        self._task: Task | None = None
        if "timing" not in header.config:
            raise DataError(
                f"The log is of {header.robot}, and not of a robot with a config. Record one "
                "with `robomdp run --log`, or make one from a bag with `robomdp import`."
            )
        tick_s = header.config["timing"]["tick_s"]
        if tick_s != config.timing.tick_s:
            raise MismatchError(
                f"The log has ticks of {tick_s:g} s, and the config of {config.timing.tick_s:g} s. "
                + _REMEDY
            )
        angle_names = standard_channels(Body(config.body))["angles"].components
        if header.meaning.state_names[: len(angle_names)] != angle_names:
            raise MismatchError(f"The log and the config have different joints. {_REMEDY}")

    def of_episode(self, rows: Transitions) -> np.ndarray:
        """`[tick, joint]`, for the consecutive steps of one episode."""
        if "targets" in rows.channels:
            return np.concatenate(rows.channels["targets"], dtype=float)
        actions = self._matching_task().actions
        previous = np.concatenate([actions.standing[None], rows.action[:-1]])
        return np.concatenate(actions.targets(previous, rows.action), dtype=float)

    def _matching_task(self) -> Task:
        if self._task is None:
            logged = self._header.meaning
            task = Task(self._config, logged.details.get("action set", FEET))
            subject = "The log and the config"
            _of_actions(logged).require_same(_of_actions(task.meaning), subject, _REMEDY)
            self._task = task
        return self._task


def _of_actions(meaning: Meaning) -> Meaning:
    """What the robot sensed does not change its targets."""
    details = {
        key: text
        for key, text in meaning.details.items()
        if not key.startswith(("sensing of ", "feature "))
    }
    return meaning.model_copy(update={"state_names": (), "state_units": (), "details": details})


def typical(config: Config) -> Config:
    """The config in the middle of each of its ranges, and with no random start, zeros or pushes."""
    simulation = config.simulation
    fixed = {key: (sum(getattr(simulation, key)) / 2,) * 2 for key in RANGE_KEYS}
    calm = {"start_angle_rad": 0.0, "start_heading_rad": 0.0, "push_force_n": 0.0}
    if simulation.zero_error_seed is None:
        calm["zero_error_rad"] = 0.0
    return config.model_copy(update={"simulation": simulation.model_copy(update=fixed | calm)})


def replay(
    config: Config, body: Body, engine: str, start_rad: np.ndarray, targets_rad: np.ndarray
) -> tuple[GroundTruth, np.ndarray]:
    """Set robots down at `start_rad[robot, joint]`, and play `targets_rad[robot, tick, joint]`.

    Also returns the zero errors `[robot, joint]`, by which true angles exceed sensed ones.
    """
    with closing(open_simulator(engine, config, body, len(targets_rad))) as simulator:
        for robot, angles_rad in enumerate(start_rad):
            simulator.place(robot, 0, angles_rad)
        return simulator.drive(targets_rad), simulator.zero_errors_rad


def replay_episode(
    config: Config, header: Header, rows: Transitions, engine: str | None = None
) -> GroundTruth:
    """What the config's `typical` robot does with the targets of one logged episode.

    It starts standing at the origin, facing along x. The result's arrays are `[tick, ...]`, with
    `ticks_per_step` ticks for each of the rows.
    """
    body = Body(config.body)
    targets_rad = LoggedTargets(config, header).of_episode(rows)
    settling = round(SETTLING_S / config.timing.tick_s)
    played_rad = np.vstack([np.tile(body.stand_rad, (settling, 1)), targets_rad])
    engine = engine or default_engine()
    truth, _ = replay(typical(config), body, engine, body.stand_rad[None], played_rad[None])
    return GroundTruth._make(None if field is None else field[0, settling:] for field in truth)
