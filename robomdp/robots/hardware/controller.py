"""How a real robot gets up, follows a path and lies down. This runs in the device process."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.hardware.clock import LEAD, TickClock
from robomdp.robots.hardware.driver import (
    Driver,
    PowerLossError,
    Reading,
    ServoReleaser,
    SlowReader,
    connect,
    hardware_of,
    read_limit_s,
    require_supply,
    timed_round_trip_s,
)
from robomdp.robots.hardware.link import Link
from robomdp.robots.hardware.poses import collapsed_pose, ramp, rest_pose
from robomdp.robots.hardware.process.loop import Supervisor
from robomdp.robots.hardware.process.watchdog import hang_limit_s
from robomdp.robots.hardware.readings import StepReadings
from robomdp.robots.hardware.wiring import find_wiring
from robomdp.robots.interface import RobotInfo, read_ticks

_BROWN_OUT = 0.75  # below this share of the lowest voltage, servos no longer follow commands
SERVO_LAG_S = 0.1  # servos trail their targets, so the rest pose is held before the release
_SMOOTHING = 0.25  # the weight of the latest reading in the moving average of their durations


class LinkCounts(NamedTuple):
    requests: int
    retries: int


class RobotController:
    """The `Controller` of a whole robot. The device loop decides whether it may move."""

    @classmethod
    def open(cls, port: str, config: Config, body: Body, supervisor: Supervisor) -> Self:
        link, driver = connect(port, config)
        try:
            return cls(link, driver, config, body, supervisor, TickClock(config.timing.tick_s))
        except BaseException:
            link.close()
            raise

    def __init__(
        self,
        link: Link,
        driver: Driver,
        config: Config,
        body: Body,
        supervisor: Supervisor,
        clock: TickClock,
    ) -> None:
        self._link = link
        self._driver = driver
        self._supervisor = supervisor
        self._clock = clock
        self._hardware = hardware_of(config)
        self._body = body
        self._tick_s = config.timing.tick_s
        self._ticks_per_reading = config.timing.ticks_per_reading
        needs_release = self._hardware.on_fault == "walk" or self._hardware.released_legs
        if needs_release and not isinstance(driver, ServoReleaser):
            raise ConfigError(
                f"The driver {self._hardware.driver} cannot release one leg. Remove "
                "hardware.on_fault and hardware.released_legs."
            )
        self._broken_legs = set(map(body.leg_names.index, self._hardware.released_legs))
        self._released_legs = self._broken_legs
        self._device = driver.identify()
        self._virtual = link.virtual
        self._read_s = timed_round_trip_s(link, driver, self._tick_s, self._ticks_per_reading)
        self._read_limit_s = read_limit_s(driver, self._tick_s, self._ticks_per_reading)
        self._last_read_s = 0.0  # the expected duration of the reading that ends a step
        wiring = find_wiring(link, self._device, config, body)
        self._wiring = wiring
        self._slow_reader = driver if isinstance(driver, SlowReader) else None
        self._send = self._slow_reader.send_goals if self._slow_reader else driver.exchange
        self._rest_rad = rest_pose(body, self._hardware.crouch, wiring.lower_rad, wiring.upper_rad)
        # The latest targets or, while the servos are released, the best estimate of the angles.
        self._angles_rad = self._rest_rad
        self._armed = False
        self._powered = False  # True once every servo is powered
        if self._device.warning:
            supervisor.warn(self._device.warning)
        self.idle_limit_s = self._hardware.idle_limit_s
        self.hang_limit_s = hang_limit_s(self._hardware)
        self._channels: tuple[Channel, ...] = ()

    def describe(self) -> RobotInfo:
        """One reading shows what the device measures. Nothing is powered."""
        names = {*self._wiring.measured(self._driver.exchange({})), "reading_time"}
        if self._device.measures_voltage:
            names.add("voltage")
        standard = standard_channels(self._body)
        self._channels = tuple(standard[name] for name in standard if name in names)
        return RobotInfo(
            name="virtual" if self._virtual else self._link.name,
            count=1,
            is_hardware=True,
            channels=self._channels,
            device=f"{self._hardware.driver}-{self._device.serial}",
        )

    def stand_up(self, leg_power_up_s: float, settling_s: float) -> Readings:
        step = StepReadings(self._wiring, ticks=1)
        step.start_s = time.perf_counter()
        if not self._powered:
            self._power_up(leg_power_up_s)
        for angles_rad in self._gentle_path(self._body.stand_rad, settling_s):
            self._send_targets(angles_rad)
        step.add(0, self._last_reading(), time.perf_counter())
        return self._finish(step)

    def walk(self, targets_rad: np.ndarray) -> Readings:
        path_rad = self._wiring.clamp(self._body.clamp(targets_rad))
        step = StepReadings(self._wiring, len(path_rad))
        if self._slow_reader:
            self._walk_with_separate_readings(path_rad, step, self._slow_reader)
        else:
            self._walk_reading_every_tick(path_rad, step)
        readings = self._finish(step)
        readings["targets"] = path_rad[None]
        return readings

    def release_leg(self, leg: int) -> None:
        if self._released_legs - {leg}:
            raise RobotError(
                f"Leg {self._body.leg_names[leg]} has failed, and another is released already. "
                "Check both."
            )
        self._released_legs = {leg}
        self._release_legs()

    def link_counts(self) -> LinkCounts:
        return LinkCounts(self._link.requests, self._link.retries)

    def heartbeat(self) -> None:
        self._require_power(self._driver.exchange({}))

    def take_over(self, angles_rad: np.ndarray | None) -> None:
        self._armed = True
        if self._lowers_itself:
            return
        still_powered = self._driver.arm(self._wiring.ranges(self._rest_rad))
        if still_powered:
            self._set_powered(self._measured_rad())
        elif still_powered is None and angles_rad is not None:  # the driver cannot tell
            self._set_powered(angles_rad)

    def lower_and_release(self, cause: Exception | None) -> None:
        """If one part of lowering fails, the other parts are still tried."""
        if not self._armed:
            return
        self._armed = False
        try:
            if self._powered:
                self._lower(has_collapsed=isinstance(cause, PowerLossError))
        finally:
            self._powered = False
            self._released_legs = self._broken_legs
            self._supervisor.report(None)
            self._release()

    def close(self) -> None:
        self._link.close()

    @property
    def _lowers_itself(self) -> bool:
        return self._device.watchdog and not self._device.halts_only

    def _power_up(self, leg_power_up_s: float) -> None:
        self._link.reopen_if_lost()
        if (self._driver.identify(), self._link.virtual) != (self._device, self._virtual):
            raise RobotError(f"Another device is now on {self._link.name}. Open the robot again.")
        reading = self._driver.exchange({})
        require_supply(reading, self._hardware)
        self._armed = True
        still_powered = self._driver.arm(self._wiring.ranges(self._rest_rad))
        self._release_legs()
        if still_powered:
            # It may be standing, so from here on it must be lowered whatever happens.
            self._set_powered(self._measured_rad())
        else:
            self._set_powered(self._power_leg_by_leg(leg_power_up_s, bool(reading.positions)))
            # Behind a relay, the supply has been unknown until now.
            require_supply(self._driver.exchange({}), self._hardware)

    def _power_leg_by_leg(self, leg_power_up_s: float, is_measured: bool) -> np.ndarray:
        """A servo jumps to its first goal, so that goal is our best estimate of its angle."""
        start_rad = self._angles_rad.copy()
        for first, last in zip(self._body.first_joints, self._body.last_joints, strict=True):
            if is_measured:  # a limp leg may have moved while it waited for its turn
                start_rad[first:] = self._measured_rad()[first:]
            so_far = self._wiring.channels[: last + 1]
            goals = {each: goal for each, goal in self._goals(start_rad).items() if each in so_far}
            for _ in range(self._ticks(leg_power_up_s)):
                self._await_tick()
                self._require_power(self._send(goals))
        return start_rad

    @property
    def _released_channels(self) -> list[int]:
        legs = zip(self._wiring.channels, self._body.leg_of_joint.tolist(), strict=True)
        return [channel for channel, leg in legs if leg in self._released_legs]

    def _release_legs(self) -> None:
        if self._released_legs:
            assert isinstance(self._driver, ServoReleaser)
            self._driver.release_servos(self._released_channels)

    def _goals(self, angles_rad: np.ndarray) -> dict[int, int]:
        """Released servos get none, since a goal would power them."""
        goals = self._wiring.goals(angles_rad)
        for channel in self._released_channels:
            del goals[channel]
        return goals

    def _set_powered(self, angles_rad: np.ndarray) -> None:
        self._powered = True
        self._note_targets(angles_rad)

    def _note_targets(self, angles_rad: np.ndarray) -> None:
        self._angles_rad = angles_rad
        self._supervisor.report(angles_rad)

    def _measured_rad(self) -> np.ndarray:
        return self._wiring.measured(self._driver.exchange({}))["angles"]

    def _walk_reading_every_tick(self, path_rad: np.ndarray, step: StepReadings) -> None:
        for tick, angles_rad in enumerate(path_rad):
            sent_at_s, reading = self._send_targets(angles_rad)
            if tick == 0:
                step.start_s = sent_at_s
            else:  # the reading that comes with a tick's targets shows the end of the tick before
                step.add(tick - 1, reading, time.perf_counter())
                step.convert()
        step.add(len(path_rad) - 1, self._last_reading(), time.perf_counter())

    def _walk_with_separate_readings(
        self, path_rad: np.ndarray, step: StepReadings, reader: SlowReader
    ) -> None:
        def send(tick: int) -> None:
            sent_at_s, partial_reading = self._send_targets(path_rad[tick])
            if tick == 0:
                step.start_s = sent_at_s
            step.convert()
            step.add_partial(tick, partial_reading)

        first_tick = 0
        for last_tick in read_ticks(len(path_rad), self._ticks_per_reading):
            ticks = range(first_tick, last_tick + 1)
            step.add(last_tick, *self._send_and_read(ticks, send, reader))
            first_tick = last_tick + 1

    def _send_and_read(
        self, ticks: range, send: Callable[[int], None], reader: SlowReader
    ) -> tuple[Reading, float]:
        """Send these ticks, and return a reading of the end of the last, and when it arrived.

        A reading that takes several ticks starts early, and the last ticks go out during it.
        """
        overlap = min(int(self._read_s / self._tick_s), len(ticks) - 1)
        waiting = deque(ticks)
        while len(waiting) > overlap:
            send(waiting.popleft())

        def send_if_due() -> None:
            if waiting and self._clock.tick_is_due:
                send(waiting.popleft())

        self._clock.await_reading(self._read_s - overlap * self._tick_s)
        start_s = time.perf_counter()
        reading = self._require_power(reader.read(send_if_due))
        received_at_s = time.perf_counter()
        took_s = received_at_s - start_s
        self._read_s += _SMOOTHING * (min(took_s, self._read_limit_s) - self._read_s)
        for tick in waiting:
            send(tick)
        if reader.reads_in_turns and took_s > self._read_limit_s:  # its first angles are stale
            reading = self._require_power(self._driver.exchange({}))
            received_at_s = time.perf_counter()
        return reading, received_at_s

    def _send_targets(self, angles_rad: np.ndarray) -> tuple[float, Reading]:
        """Wait for the next tick and send these. Returns when they went out, and the reply."""
        goals = self._goals(angles_rad)
        self._await_tick()
        sent_at_s = time.perf_counter()
        reading = self._require_power(self._send(goals))
        self._note_targets(angles_rad)
        return sent_at_s, reading

    def _await_tick(self) -> None:
        self._supervisor.check()
        self._clock.await_tick()

    def _last_reading(self) -> Reading:
        """It starts early by its own duration, so that it takes no time from the next action."""
        self._clock.await_reading(LEAD * self._tick_s + self._last_read_s)
        start_s = time.perf_counter()
        reading = self._driver.exchange({})
        took_s = min(time.perf_counter() - start_s, LEAD * self._tick_s)
        self._last_read_s += _SMOOTHING * (took_s - self._last_read_s)
        return self._require_power(reading)

    def _require_power(self, reading: Reading) -> Reading:
        try:
            require_supply(reading, self._hardware, _BROWN_OUT)
        except RobotError as error:
            raise PowerLossError(str(error)) from error
        return reading

    def _finish(self, step: StepReadings) -> Readings:
        duration_s = self._clock.lap_s()
        readings = step.finish(self._channels)
        readings["duration_s"] = np.array([duration_s])
        return readings

    def _lower(self, has_collapsed: bool) -> None:
        last_rad = self._angles_rad
        path = self._gentle_path(self._rest_rad, SERVO_LAG_S)
        give_up_at_s = time.perf_counter() + 2 * len(path) * self._tick_s + 1
        for angles_rad in path:
            self._clock.await_tick()
            with suppress(Exception):
                self._require_power(self._send(self._goals(angles_rad)))
                self._supervisor.report(angles_rad)
                has_collapsed = False  # the servos follow again
            if time.perf_counter() > give_up_at_s:
                break
        self._angles_rad = self._rest_rad
        if has_collapsed:
            estimate_rad = collapsed_pose(self._body, last_rad, self._rest_rad)
            self._angles_rad = self._wiring.clamp(estimate_rad)

    def _release(self) -> None:
        try:
            self._driver.release()
        except Exception:
            if not self._lowers_itself:
                raise

    def _gentle_path(self, end_rad: np.ndarray, hold_s: float) -> np.ndarray:
        path = ramp(self._angles_rad, end_rad, self._hardware.gentle_speed_rad_s * self._tick_s)
        return np.concatenate([path, path[-1:].repeat(self._ticks(hold_s), axis=0)])

    def _ticks(self, duration_s: float) -> int:
        return max(1, round(duration_s / self._tick_s))
