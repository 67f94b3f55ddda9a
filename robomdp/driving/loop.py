"""The drive loop: an operator's input becomes commands, and a policy turns those into steps."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from robomdp.driving.controls import Controls, OperatorInput
from robomdp.logs.transitions import Transitions
from robomdp.runtime.actor import Actor
from robomdp.runtime.commands import best_velocities
from robomdp.runtime.episodes import EpisodeTotals
from robomdp.runtime.limits.steering import input_lifetime_s
from robomdp.runtime.observers import RunObserver
from robomdp.runtime.results import Episode
from robomdp.runtime.world import World
from robomdp.task.step_table import StepTable

_STANDING_STEPS = 3  # one to the standing pose, and two to come to rest. Then the log pauses
_AVERAGED_STEPS = 4  # two cycles, over which the body's sway cancels
_POLL_S = 0.01
_BEYOND_REACH = 1000.0  # m/s or rad/s
_RESTING_AFTER = 0.9  # of `hardware.idle_limit_s`, at which the robot lies down by itself


class DriveState(Enum):
    GETTING_UP = "getting up"
    WALKING = "walking"
    STANDING = "standing"
    RESTING = "resting"  # hardware has idled, and lies down
    FALLEN = "fallen"


@dataclass(frozen=True)
class DriveStatus:
    """Velocities are m/s forward, m/s to the left and rad/s to the left."""

    state: DriveState
    throttle: float
    commanded: np.ndarray
    achieved: np.ndarray  # its source is `Description.turning_source`
    is_stopped: bool = False  # by the page's stop button
    condition: str | None = None  # as a policy with a bank names it


class Dashboard(RunObserver):
    """What the operator sees. This one shows nothing."""

    def on_drive_status(self, status: DriveStatus) -> None:
        """Called after each step, and many times a second between steps."""


class DriveLoop:
    """Steers one robot until the operator quits. The first of `controls` with fresh input counts.

    The world checks the age of the input too, so no fault in here can keep the robot walking.
    """

    def __init__(
        self,
        world: World,
        actor: Actor,
        controls: Sequence[Controls],
        dashboard: Dashboard,
        on_status: Callable[[DriveStatus], None] | None = None,
    ) -> None:
        description = world.description
        self._lifetime_s = input_lifetime_s(description)
        self._world = world
        self._actor = actor
        self._controls = controls
        self._dashboard = dashboard
        self._on_status = on_status
        self._highest = _reach_on_each_axis(actor, _BEYOND_REACH)
        self._lowest = _reach_on_each_axis(actor, -_BEYOND_REACH)
        self._resting_after_s = np.inf
        if description.is_hardware:
            idle_limit_s = description.header.config["hardware"]["idle_limit_s"]
            self._resting_after_s = _RESTING_AFTER * idle_limit_s
        self._episodes: list[EpisodeTotals] = []
        self._input = OperatorInput()
        self._state = DriveState.GETTING_UP
        self._moved_at_s = time.monotonic()

    @property
    def episodes(self) -> list[Episode]:
        """As far as they went, also after Ctrl-C or a fault."""
        return [totals.result(interrupted=True) for totals in self._episodes if totals.steps]

    def run(self, seeds: Iterator[int], brought_back: bool = False) -> None:
        self._world.has_time_limit = False
        self._world.is_steered = True
        self._get_up(next(seeds), unless_stopped=True, brought_back=brought_back)
        while True:
            self._input = self._read_controls()
            is_idle_for_long = time.monotonic() - self._moved_at_s > self._resting_after_s
            if is_idle_for_long and self._state is not DriveState.FALLEN:
                self._state = DriveState.RESTING
            if self._input.quits:
                break
            self._act(seeds)
            self._show()
        if self._state in (DriveState.WALKING, DriveState.STANDING):
            self._step(np.zeros(3), last=True)

    def _act(self, seeds: Iterator[int]) -> None:
        command = self._command()
        match self._state:
            case DriveState.FALLEN if self._is_confirmed():
                self._get_up(next(seeds), unless_stopped=False)
            case DriveState.RESTING if command.any():  # a stop or a fault meanwhile still holds
                self._get_up(next(seeds), unless_stopped=True)
            case DriveState.WALKING | DriveState.STANDING if command.any() or self._steps_to_rest:
                self._step(command)
            case _:
                time.sleep(_POLL_S)

    def _read_controls(self) -> OperatorInput:
        inputs = [controls.read() for controls in self._controls]
        chosen = next((each for each in inputs if self._is_fresh(each.at_s)), inputs[0])
        return OperatorInput(
            shares=chosen.shares,
            throttle=chosen.throttle,
            at_s=chosen.at_s,
            confirmed_at_s=max(each.confirmed_at_s for each in inputs),
            stopped_at_s=max(each.stopped_at_s for each in inputs),
            quits=any(each.quits for each in inputs),
        )

    def _is_fresh(self, at_s: float) -> bool:
        return time.monotonic() - at_s <= self._lifetime_s

    def _is_confirmed(self) -> bool:
        at_s = self._input.confirmed_at_s
        return at_s > self._moved_at_s and self._is_fresh(at_s)

    def _is_stopped(self) -> bool:
        return self._input.stopped_at_s > self._input.confirmed_at_s

    def _command(self) -> np.ndarray:
        shares = np.array(self._input.shares)
        if self._is_stopped() or not (shares.any() and self._is_fresh(self._input.at_s)):
            return np.zeros(3)
        top_speeds = np.where(shares > 0, self._highest, -self._lowest)
        return self._actor.within_reach(shares * top_speeds) * self._input.throttle

    def _get_up(self, seed: int, unless_stopped: bool, brought_back: bool = False) -> None:
        self._state = DriveState.GETTING_UP
        self._commanded = np.zeros(3)
        self._velocities: deque[np.ndarray] = deque(maxlen=_AVERAGED_STEPS)
        self._show()
        self._world.reset([seed], unless_stopped=unless_stopped, brought_back=brought_back)
        self._episodes.append(EpisodeTotals(self._world.description, seed))
        self._random = np.random.default_rng([seed, 1])
        self._last_row: Transitions | None = None
        self._steps_to_rest = 1  # so that the page has a step to show
        self._moved_at_s = time.monotonic()
        self._step_ends_at_s = self._moved_at_s
        self._state = DriveState.STANDING

    def _step(self, command: np.ndarray, last: bool = False) -> None:
        world = self._world
        totals = self._episodes[-1]
        world.set_commands(command)
        world.last_input_s = self._input.at_s
        taken = self._last_row.action if self._last_row else None
        unknown_before = self._actor.unknown_steps
        choice = self._actor(world.states, totals.steps, self._random, world.commands, taken)
        totals.unknown_steps += self._actor.unknown_steps - unknown_before
        start_s = time.monotonic()
        with world.observed_by(totals):
            row = world.step(*choice, last=last, beliefs=self._actor.beliefs)
        self._keep_real_time(start_s)
        self._note_step(row)
        if row.terminated[0]:
            self._state = DriveState.FALLEN
            self._velocities.clear()
            world.stop_for_carrying()
        self._moved_at_s = time.monotonic()

    def _note_step(self, row: Transitions) -> None:
        self._last_row = row
        self._commanded = row.channels["command"][0]
        self._velocities.append(best_velocities(row, self._world.description.header)[0])
        if row.action[0] == StepTable.STAND and not self._commanded.any():
            self._state = DriveState.STANDING
            self._steps_to_rest = max(self._steps_to_rest - 1, 0)
        else:
            self._state = DriveState.WALKING
            self._steps_to_rest = _STANDING_STEPS
        if not self._steps_to_rest:
            self._velocities.clear()

    def _keep_real_time(self, start_s: float) -> None:
        """A simulator waits for the clock. It does not catch up after a pause."""
        description = self._world.description
        if not description.is_hardware:
            is_on_time = start_s - self._step_ends_at_s < description.tick_s
            if not is_on_time:
                self._step_ends_at_s = start_s
            self._step_ends_at_s += description.step_s
            time.sleep(max(self._step_ends_at_s - time.monotonic(), 0))

    def _show(self) -> None:
        achieved = np.mean(self._velocities, axis=0) if self._velocities else np.zeros(3)
        condition = self._episodes[-1].condition if self._episodes else None
        status = DriveStatus(
            self._state,
            self._input.throttle,
            self._commanded,
            achieved,
            self._is_stopped(),
            condition,
        )
        self._dashboard.on_drive_status(status)
        if self._on_status:
            self._on_status(status)


def _reach_on_each_axis(actor: Actor, speed: float) -> np.ndarray:
    return np.array([actor.within_reach(command) for command in speed * np.eye(3)]).diagonal()
