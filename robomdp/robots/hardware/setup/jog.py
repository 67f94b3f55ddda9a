"""Jogging: moving one servo at a time, slowly, for calibration and tests."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.hardware.clock import TickClock
from robomdp.robots.hardware.driver import (
    Device,
    Reading,
    ServoRange,
    connect,
    hardware_of,
    require_supply,
)
from robomdp.robots.hardware.poses import ramp
from robomdp.robots.hardware.process.loop import Supervisor
from robomdp.robots.hardware.process.parent import DeviceProcess
from robomdp.robots.hardware.process.safety import Event
from robomdp.robots.hardware.process.watchdog import hang_limit_s

_SPEED_SHARE = 0.5  # of the gentle speed, since nobody knows yet where the leg may go


class StepResponse(NamedTuple):
    times_s: np.ndarray  # since the goal was sent
    positions: np.ndarray  # counts


class Jog:
    """A servo that is left alone for the idle limit is released, and powered again when moved."""

    def __init__(self, port: str, config: Config) -> None:
        hardware = hardware_of(config)
        speed_counts_s = _SPEED_SHARE * hardware.gentle_speed_rad_s * hardware.counts_per_rad
        self._process = DeviceProcess(partial(JogController, port, config, speed_counts_s))
        self.device: Device = self._process.info
        self._channel = 0
        self._count = 0.0

    def select(self, channel: int) -> float:
        """Release the previous servo. Returns where this one is, or else its centre."""
        self.release()
        positions = self.read().positions
        self._channel = channel
        self._count = positions[channel] if positions else sum(self.device.count_range) / 2
        return self._count

    def go(self, count: float) -> float:
        """Move the selected servo, and return how far it was allowed to go."""
        end = self._within_range(count)
        self._process.call(Event.RESET, "go", self._channel, self._count, end)
        self._count = end
        return end

    def step_response(self, counts: float, duration_s: float) -> StepResponse:
        """Make the goal jump by `counts`, and record the servo. `go` must have powered it."""
        self._count = self._within_range(self._count + counts)
        return self._process.call(
            Event.STEP, "step_response", self._channel, self._count, duration_s
        )

    def read(self) -> Reading:
        return self._process.call(None, "read")

    def release(self) -> None:
        self._process.stop()

    def close(self) -> None:
        self._process.close()

    def _within_range(self, count: float) -> float:
        return float(np.clip(count, *self.device.count_range))


class JogController:
    """The `Controller` behind `Jog`. The robot is on a stand, so there is nothing to lower."""

    def __init__(
        self, port: str, config: Config, speed_counts_s: float, supervisor: Supervisor
    ) -> None:
        self._link, self._driver = connect(port, config)
        self._hardware = hardware_of(config)
        self._supervisor = supervisor
        self._clock = TickClock(config.timing.tick_s)
        self._counts_a_tick = speed_counts_s * config.timing.tick_s
        self._armed = False
        self.idle_limit_s = self._hardware.idle_limit_s
        self.hang_limit_s = hang_limit_s(self._hardware)
        self._device = self._driver.identify()

    def describe(self) -> Device:
        return self._device

    def go(self, channel: int, start: float, end: float) -> None:
        if not self._armed:
            reading = self.read()
            require_supply(reading, self._hardware)
            if reading.positions:  # it may have sagged since it was released
                start = reading.positions[channel]
            self._armed = True
            self._driver.arm(
                {channel: ServoRange(f"servo {channel}", *self._device.count_range, rest=None)}
            )
        for [count] in ramp(np.array([start]), np.array([end]), self._counts_a_tick):
            self._supervisor.check()
            self._clock.await_tick()
            self._driver.exchange({channel: round(count)})

    def step_response(self, channel: int, goal: float, duration_s: float) -> StepResponse:
        start_s = time.perf_counter()
        samples: list[tuple[float, float]] = []  # time and position
        goals = {channel: round(goal)}
        while not samples or samples[-1][0] < duration_s:
            self._supervisor.check()
            positions = self._driver.exchange(goals).positions
            if not positions:
                raise RobotError(f"{self._device.name} does not measure its servos' positions.")
            samples.append((time.perf_counter() - start_s, positions[channel]))
            goals = {}
        return StepResponse(*np.array(samples).T)

    def read(self) -> Reading:
        return self._driver.exchange({})

    def heartbeat(self) -> None:
        self.read()

    def take_over(self, angles_rad: np.ndarray | None) -> None:
        self._armed = True

    def lower_and_release(self, cause: Exception | None) -> None:
        if self._armed:
            self._armed = False
            self._driver.release()

    def close(self) -> None:
        self._link.close()
