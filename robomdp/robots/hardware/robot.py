"""A `Robot` made of a driver: when it may move, and how it gets up and lies down."""

import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from robomdp.config import Config
from robomdp.config.hardware import Hardware
from robomdp.errors import ActionError, ConfigError, RobotError
from robomdp.robots.body import Body
from robomdp.robots.hardware.calibration import (
    Wiring,
    calibration_path,
    load_calibration,
    nominal_calibration,
)
from robomdp.robots.hardware.clock import TickClock
from robomdp.robots.hardware.driver import (
    Device,
    Driver,
    Reading,
    SilenceError,
    SlowReader,
    connect,
    hardware_of,
    read_limit_s,
    timed_round_trip_s,
)
from robomdp.robots.hardware.keeper import Keeper
from robomdp.robots.hardware.link import Link
from robomdp.robots.hardware.poses import ramp, rest_pose
from robomdp.robots.seam import Motion, RobotInfo, read_ticks
from robomdp.robots.simulator import SETTLING_S

_LEG_POWER_UP_S = 0.1  # between legs, so that their inrush currents do not add up
_BROWN_OUT = 0.75  # below this share of the lowest voltage, servos no longer follow commands
_PACE_SHARE = 0.25  # of each reading's duration, in the forecast for the next
_ASKED = "The robot was asked to stop."


def open_hardware(port: str, config: Config, body: Body) -> "HardwareRobot":
    """Connect to the robot on a serial port. Nothing moves until it is reset."""
    link, driver = connect(port, config)
    try:
        device = driver.identify()
        timing = config.timing
        read_s = timed_round_trip_s(link, driver, timing.tick_s, timing.ticks_per_reading)
        wiring = find_wiring(link, device, config, body)
        return HardwareRobot(link, driver, device, wiring, config, body, read_s)
    except BaseException:
        link.close()
        raise


def find_wiring(link: Link, device: Device, config: Config, body: Body) -> Wiring:
    hardware, feet = hardware_of(config), config.sensing.contacts == "measured"
    require_room(device, body, feet)
    if link.virtual:
        calibration = nominal_calibration(body, device, hardware.counts_per_rad)
    else:
        calibration = load_calibration(calibration_path(hardware, device), device)
    return Wiring(calibration, body, device, feet)


def require_room(device: Device, body: Body, feet: bool) -> None:
    if len(device.channels) < len(body.joint_names):
        raise ConfigError(
            f"The body has {len(body.joint_names)} joints, and {device.name} has "
            f"{len(device.channels)} servos. Use the config of this robot."
        )
    if feet and device.switches < len(body.leg_names):
        raise ConfigError(
            f"The body has {len(body.leg_names)} feet, and {device.name} reads "
            f'{device.switches} switches. Set sensing.contacts = "estimated".'
        )


def require_supply(reading: Reading, hardware: Hardware, share: float = 1) -> None:
    if reading.voltage_v is not None and reading.voltage_v < share * hardware.min_voltage_v:
        raise RobotError(
            f"The servos' supply is at {reading.voltage_v:.1f} V, and hardware.min_voltage_v is "
            f"{hardware.min_voltage_v:g}. Switch it on, or charge the battery."
        )


class HardwareRobot:
    """Public methods hand jobs to the keeper, whose thread alone runs those from `_guarded` on."""

    def __init__(
        self,
        link: Link,
        driver: Driver,
        device: Device,
        wiring: Wiring,
        config: Config,
        body: Body,
        read_s: float = 0,
    ) -> None:
        name, driver_name = "virtual" if link.virtual else link.name, hardware_of(config).driver
        self.info = RobotInfo(name, 1, real_time=True, device=f"{driver_name}-{device.serial}")
        self.link, self._driver, self._device, self._wiring = link, driver, device, wiring
        self._hardware, self._body = hardware_of(config), body
        self._tick_s, self._virtual = config.timing.tick_s, link.virtual
        self._read_s, self._ticks_per_reading = read_s, config.timing.ticks_per_reading
        self._read_limit_s = read_limit_s(driver, self._tick_s, self._ticks_per_reading)
        self._slow_reader = driver if isinstance(driver, SlowReader) else None
        self._send = self._slow_reader.send_goals if self._slow_reader else driver.exchange
        self._rest_rad = rest_pose(body, self._hardware.crouch, wiring.lower_rad, wiring.upper_rad)
        self._angles_rad = self._rest_rad  # the latest targets
        self._clock = TickClock(self._tick_s)
        self._armed = self._powered = False  # powered: all servos are
        self._why_down = "The robot is at rest."
        self._fault: str | None = None  # one that came between two jobs
        self._active_at_s = 0.0
        self._stops = self._stops_before_job = 0
        self._keeper = Keeper(self._heartbeat, self._finish)

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Motion:
        return self._run(lambda: self._stand_up(unless_stopped))

    def move(self, targets_rad: np.ndarray) -> Motion:
        if not np.isfinite(targets_rad).all():
            raise ActionError("A joint target is not finite. Give angles in rad.")
        path = self._wiring.clamp(self._body.clamp(targets_rad[0]))
        return replace(self._run(lambda: self._walk(path)), targets_rad=path[None])

    def stop(self) -> None:
        """Returns once the body is down and the servos are released."""
        self._stops += 1
        with suppress(RobotError):  # closed already
            self._keeper.run(self._stop)

    def close(self) -> None:
        self._stops += 1
        self._keeper.close()

    def _run(self, job: Callable[[], Motion]) -> Motion:
        stops = self._stops
        try:
            return self._keeper.run(lambda: self._guarded(job, stops))
        except (KeyboardInterrupt, SystemExit):
            self.stop()
            raise

    def _guarded(self, job: Callable[[], Motion], stops: int) -> Motion:
        self._stops_before_job = stops
        try:
            return job()
        except Exception as error:
            self._lie_down(str(error))
            raise
        finally:
            self._active_at_s = time.perf_counter()

    def _stop(self) -> None:
        self._lie_down(_ASKED)
        self._fault = None  # whoever comes next starts afresh

    def _stand_up(self, unless_stopped: bool) -> Motion:
        self._check_on_it()
        if unless_stopped and self._fault:
            raise RobotError(f"{self._fault} Nothing moves until the next reset.")
        self._fault = None
        if not self._powered:
            self._power_up()
        path = self._gentle_path(self._body.stand_rad)
        self._follow(np.concatenate([path, path[-1:].repeat(self._ticks(SETTLING_S), axis=0)]))
        return self._motion([self._last_reading()])

    def _power_up(self) -> None:
        self.link.reopen_if_lost()
        if (self._driver.identify(), self.link.virtual) != (self._device, self._virtual):
            raise RobotError(f"Another device is now on {self.link.name}. Connect afresh.")
        require_supply(reading := self._driver.exchange({}), self._hardware)
        self._armed = True
        if self._driver.arm(self._wiring.spans(self._rest_rad)):
            start_rad = self._measured_rad()  # it may be standing, so every way out must lower it
        else:
            start_rad = self._power_leg_by_leg(is_measured=bool(reading.positions))
        self._angles_rad, self._powered = start_rad, True

    def _power_leg_by_leg(self, is_measured: bool) -> np.ndarray:
        # A servo jumps to its first goal. Unless we know where it is, rest is the best guess.
        start_rad = self._rest_rad.copy()
        for first, last in zip(self._body.first_joints, self._body.last_joints, strict=True):
            if is_measured:  # a limp leg may have moved while it waited for its turn
                start_rad[first:] = self._measured_rad()[first:]
            goals = dict(list(self._wiring.goals(start_rad).items())[: last + 1])
            for _ in range(self._ticks(_LEG_POWER_UP_S)):
                self._tick(goals)
        return start_rad

    def _measured_rad(self) -> np.ndarray:
        return np.asarray(self._wiring.measured(self._driver.exchange({})).angles_rad)

    def _walk(self, path_rad: np.ndarray) -> Motion:
        if not self._powered:
            raise RobotError(f"{self._why_down} Nothing moves until the next reset.")
        if not self._slow_reader:
            # The reading that comes with a tick's targets is that of the end of the tick before.
            return self._motion([*self._follow(path_rad)[1:], self._last_reading()])
        readings: list[Reading | None] = []
        for tick in read_ticks(len(path_rad), self._ticks_per_reading):
            stretch_rad = path_rad[len(readings) : tick + 1]
            readings += [None] * (len(stretch_rad) - 1)
            readings.append(self._follow_and_read(stretch_rad, self._slow_reader))
        return self._motion(readings)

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
            self._angles_rad = angles_rad
        return readings

    def _tick(self, goals: Mapping[int, int]) -> Reading:
        self._clock.await_tick()
        if self._stops != self._stops_before_job:
            raise RobotError(_ASKED)
        return self._supplied(self._send(goals))

    def _last_reading(self) -> Reading:
        self._clock.await_reading()
        return self._supplied(self._driver.exchange({}))

    def _supplied(self, reading: Reading) -> Reading:
        require_supply(reading, self._hardware, _BROWN_OUT)
        return reading

    def _motion(self, readings: Sequence[Reading | None]) -> Motion:
        elapsed_s = self._clock.lap_s()
        ticks = [vars(self._wiring.measured(reading)) if reading else {} for reading in readings]
        fields = {
            name: np.array([[tick[name] if tick else value * np.nan for tick in ticks]])
            for name, value in ticks[-1].items()
            if value is not None
        }
        return Motion(**fields, elapsed_s=elapsed_s)

    def _heartbeat(self) -> None:
        limit_s = self._hardware.idle_limit_s
        if time.perf_counter() - self._active_at_s > limit_s:
            self._lie_down(f"No action came for {limit_s:g} s, which is hardware.idle_limit_s.")
        self._check_on_it()

    def _check_on_it(self) -> None:
        try:
            if self._powered:
                self._supplied(self._driver.exchange({}))
        except Exception as error:
            self._fault = None if isinstance(error, SilenceError) else str(error)
            self._lie_down(str(error))

    def _lie_down(self, reason: str) -> None:
        """Whatever fails on the way down, the rest is still tried."""
        if not self._armed:
            return
        path = self._gentle_path(self._rest_rad) if self._powered else ()
        self._armed, self._powered, self._why_down = False, False, reason
        give_up_at_s = time.perf_counter() + 2 * len(path) * self._tick_s + 1
        for angles_rad in path:
            self._clock.await_tick()
            with suppress(Exception):
                self._send(self._wiring.goals(angles_rad))
            if time.perf_counter() > give_up_at_s:
                break
        try:
            self._driver.release()
        except Exception as error:
            if self._device.halts_only or not self._device.watchdog:
                self._why_down += f" The servos may still be powered: switch them off. {error}"
                warnings.warn(self._why_down, stacklevel=1)

    def _finish(self) -> None:
        self._lie_down(_ASKED)
        self.link.close()

    def _gentle_path(self, end_rad: np.ndarray) -> np.ndarray:
        return ramp(self._angles_rad, end_rad, self._hardware.gentle_speed_rad_s * self._tick_s)

    def _ticks(self, duration_s: float) -> int:
        return max(1, round(duration_s / self._tick_s))
