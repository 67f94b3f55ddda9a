"""How a real robot gets up, follows a path and lies down. This runs in the device process."""

import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.hardware.clock import LEAD, TickClock
from robomdp.robots.hardware.driver import (
    Driver,
    PowerLossError,
    Reading,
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
from robomdp.robots.hardware.wiring import find_wiring
from robomdp.robots.interface import RobotInfo, read_ticks

_BROWN_OUT = 0.75  # below this share of the lowest voltage, servos no longer follow commands
SERVO_LAG_S = 0.1  # servos trail their targets, so the rest pose is held before the release
_PACE_SHARE = 0.25  # of each reading's duration, in the forecast for the next


class LinkCounts(NamedTuple):
    requests: int
    retries: int


class RobotController:
    """The `Controller` of a whole robot. Whether it may move is for the device loop to say."""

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
        self._link, self._driver, self._supervisor, self._clock = link, driver, supervisor, clock
        self._hardware, self._body = hardware_of(config), body
        self._tick_s = config.timing.tick_s
        self._ticks_per_reading = config.timing.ticks_per_reading
        self._device = driver.identify()
        self._virtual = link.virtual
        self._read_s = timed_round_trip_s(link, driver, self._tick_s, self._ticks_per_reading)
        self._read_limit_s = read_limit_s(driver, self._tick_s, self._ticks_per_reading)
        self._last_read_s = 0.0  # a forecast for the reading that ends a step
        self._wiring = wiring = find_wiring(link, self._device, config, body)
        self._slow_reader = driver if isinstance(driver, SlowReader) else None
        self._send = self._slow_reader.send_goals if self._slow_reader else driver.exchange
        self._rest_rad = rest_pose(body, self._hardware.crouch, wiring.lower_rad, wiring.upper_rad)
        # The latest targets or, while the servos are released, the best estimate of the angles.
        self._angles_rad = self._rest_rad
        self._armed = False
        self._powered = False  # all servos are
        if self._device.warning:
            supervisor.warn(self._device.warning)
        self.idle_limit_s = self._hardware.idle_limit_s
        self.hang_limit_s = hang_limit_s(self._hardware)
        standard = standard_channels(body)
        offered = wiring.measured(driver.exchange({}))
        self.info = RobotInfo(
            name="virtual" if link.virtual else link.name,
            count=1,
            is_hardware=True,
            channels=tuple(standard[name] for name in standard if name in offered),
            device=f"{self._hardware.driver}-{self._device.serial}",
        )

    def stand_up(self, leg_power_up_s: float, settling_s: float) -> Readings:
        if not self._powered:
            self._power_up(leg_power_up_s)
        self._follow(self._gentle_path(self._body.stand_rad, settling_s))
        return self._channels_of([self._last_reading()])

    def walk(self, targets_rad: np.ndarray) -> Readings:
        path_rad = self._wiring.clamp(self._body.clamp(targets_rad))
        return self._channels_of(self._readings_along(path_rad)) | {"targets": path_rad[None]}

    def link_counts(self) -> LinkCounts:
        return LinkCounts(self._link.requests, self._link.retries)

    def heartbeat(self) -> None:
        self._supplied(self._driver.exchange({}))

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
        """Whatever fails on the way down, the rest is still tried."""
        if not self._armed:
            return
        self._armed = False
        try:
            if self._powered:
                self._lower(has_collapsed=isinstance(cause, PowerLossError))
        finally:
            self._powered = False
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
            raise RobotError(f"Another device is now on {self._link.name}. Connect afresh.")
        reading = self._driver.exchange({})
        require_supply(reading, self._hardware)
        self._armed = True
        if self._driver.arm(self._wiring.ranges(self._rest_rad)):
            # It may be standing, so from here on every way out must lower it.
            self._set_powered(self._measured_rad())
        else:
            self._set_powered(self._power_leg_by_leg(leg_power_up_s, bool(reading.positions)))
            # Behind a relay, the supply has been unknown until now.
            require_supply(self._driver.exchange({}), self._hardware)

    def _power_leg_by_leg(self, leg_power_up_s: float, is_measured: bool) -> np.ndarray:
        """A servo jumps to its first goal, so that is where the joint is thought to lie."""
        start_rad = self._angles_rad.copy()
        for first, last in zip(self._body.first_joints, self._body.last_joints, strict=True):
            if is_measured:  # a limp leg may have moved while it waited for its turn
                start_rad[first:] = self._measured_rad()[first:]
            goals = dict(list(self._wiring.goals(start_rad).items())[: last + 1])
            for _ in range(self._ticks(leg_power_up_s)):
                self._tick(goals)
        return start_rad

    def _set_powered(self, angles_rad: np.ndarray) -> None:
        self._powered = True
        self._note_targets(angles_rad)

    def _note_targets(self, angles_rad: np.ndarray) -> None:
        self._angles_rad = angles_rad
        self._supervisor.report(angles_rad)

    def _measured_rad(self) -> np.ndarray:
        return self._wiring.measured(self._driver.exchange({}))["angles"]

    def _readings_along(self, path_rad: np.ndarray) -> Sequence[Reading | None]:
        if not self._slow_reader:
            # The reading that comes with a tick's targets is that of the end of the tick before.
            return [*self._follow(path_rad)[1:], self._last_reading()]
        readings: list[Reading | None] = []
        for tick in read_ticks(len(path_rad), self._ticks_per_reading):
            stretch_rad = path_rad[len(readings) : tick + 1]
            readings += [None] * (len(stretch_rad) - 1)
            readings.append(self._follow_and_read(stretch_rad, self._slow_reader))
        return readings

    def _follow_and_read(self, path_rad: np.ndarray, reader: SlowReader) -> Reading:
        """The reading starts in time to end with the path, whose last ticks go out during it."""
        overlap = min(int(self._read_s / self._tick_s), len(path_rad) - 1)
        self._follow(path_rad[: len(path_rad) - overlap])
        waiting = deque(path_rad[len(path_rad) - overlap :])

        def tick_if_due() -> None:
            if waiting and self._clock.tick_is_due:
                self._follow([waiting.popleft()])

        self._clock.await_reading(self._read_s - overlap * self._tick_s)
        start_s = time.perf_counter()
        reading = self._supplied(reader.read(tick_if_due))
        took_s = time.perf_counter() - start_s
        self._read_s += _PACE_SHARE * (min(took_s, self._read_limit_s) - self._read_s)
        self._follow(waiting)
        if reader.reads_in_turns and took_s > self._read_limit_s:  # its first angles are stale
            return self._supplied(self._driver.exchange({}))
        return reading

    def _follow(self, path_rad: Iterable[np.ndarray]) -> list[Reading]:
        readings = []
        for angles_rad in path_rad:
            readings.append(self._tick(self._wiring.goals(angles_rad)))
            self._note_targets(angles_rad)
        return readings

    def _tick(self, goals: Mapping[int, int]) -> Reading:
        self._supervisor.check()
        self._clock.await_tick()
        return self._supplied(self._send(goals))

    def _last_reading(self) -> Reading:
        """It starts early by its own duration, or the next action would have less time."""
        self._clock.await_reading(LEAD * self._tick_s + self._last_read_s)
        start_s = time.perf_counter()
        reading = self._driver.exchange({})
        took_s = min(time.perf_counter() - start_s, LEAD * self._tick_s)
        self._last_read_s += _PACE_SHARE * (took_s - self._last_read_s)
        return self._supplied(reading)

    def _supplied(self, reading: Reading) -> Reading:
        try:
            require_supply(reading, self._hardware, _BROWN_OUT)
        except RobotError as error:
            raise PowerLossError(str(error)) from error
        return reading

    def _channels_of(self, readings: Sequence[Reading | None]) -> Readings:
        """What a tick's reading lacks is NaN."""
        channels = {"duration_s": np.array([self._clock.lap_s()])}
        ticks = [self._wiring.measured(reading) if reading else {} for reading in readings]
        for channel in self.info.channels:
            missing = np.full(len(channel.components), np.nan)
            channels[channel.name] = np.array([[tick.get(channel.name, missing) for tick in ticks]])
        return channels

    def _lower(self, has_collapsed: bool) -> None:
        last_rad, path = self._angles_rad, self._gentle_path(self._rest_rad, SERVO_LAG_S)
        give_up_at_s = time.perf_counter() + 2 * len(path) * self._tick_s + 1
        for angles_rad in path:
            self._clock.await_tick()
            with suppress(Exception):
                self._supplied(self._send(self._wiring.goals(angles_rad)))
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
