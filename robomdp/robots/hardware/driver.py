"""What a driver provides, and how one is found by name.

A driver works with servo channels and counts. A servo channel is a board's header or a bus servo's
ID. A count is a µs of pulse or an encoder step. The controller deals with joints, radians, timing
and lowering the robot.
"""

import pkgutil
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Protocol, runtime_checkable

from robomdp.config import Config, bundled_names, load_config
from robomdp.config.hardware import HardwareConfig
from robomdp.errors import ConfigError, RobotError, unknown
from robomdp.robots.hardware.clock import GRACE, LEAD
from robomdp.robots.hardware.link import Link
from robomdp.robots.hardware.process.safety import IdleStopError
from robomdp.robots.serial_port import LATENCY_REMEDY

ENTRY_POINTS = "robomdp.drivers"
_BUILT_IN = {
    "robomdp": "robomdp.robots.hardware.drivers.own_firmware:OwnFirmware",
    "chica": "robomdp.robots.hardware.drivers.chica:Chica",
    "feetech": "robomdp.robots.hardware.drivers.bus:feetech",
    "dynamixel-ax": "robomdp.robots.hardware.drivers.bus:dynamixel_ax",
    "dynamixel-x": "robomdp.robots.hardware.drivers.bus:dynamixel_x",
}
_MOST_TICKS_A_READING = 3  # or its first angles would be too old for the state
# The round trip is timed at least 5 times, and then until it is fast enough or a limit is reached.
_FEWEST_TIMINGS = 5
_MOST_TIMINGS = 25
_LONGEST_TIMING_S = 1.0


class SilenceError(IdleStopError):
    """The device stopped because the host fell silent. Nothing is wrong with the robot."""


class PowerLossError(RobotError):
    """The servos went limp where they were, without being lowered first."""


class SlowLinkError(RobotError):
    """The config asks for a rate that the link cannot hold."""


@dataclass(frozen=True)
class Device:
    """What a handshake tells about a board or a bus."""

    name: str
    serial: str  # ties a calibration to one robot
    channels: tuple[int, ...]  # its servo channels, numbered as they are labelled
    count_range: tuple[int, int]  # the lowest and the highest count of any servo
    switches: int  # the number of inputs for foot switches
    watchdog: bool  # whether it stops by itself when the host dies
    halts_only: bool = False  # whether its watchdog leaves the servos powered
    warning: str = ""  # about a setting that spoils the walk, with its remedy
    # Set this if a reading may lack the voltage before `arm`, as with a supply behind a relay.
    measures_voltage: bool = False


@dataclass(frozen=True)
class Reading:
    """What a device measures at one moment. What it does not measure is None."""

    switches: tuple[bool, ...] = ()  # whether each input is high
    positions: Mapping[int, float] | None = None  # counts, by servo channel
    velocities: Mapping[int, float] | None = None  # counts a second
    tilt_rad: tuple[float, float] | None = None
    voltage_v: float | None = None
    current_a: float | None = None
    # The cut-off and the highest safe supply, if the servos tell them. This cut-off replaces the
    # config's.
    voltage_limits_v: tuple[float, float] | None = None
    # How hard each servo pushes, from -1 to 1, positive toward higher counts. Some may be missing.
    loads: Mapping[int, float] | None = None
    # The servos that report an error of their own, if the config lets the robot walk on with one.
    errors: Collection[int] | None = None


@dataclass(frozen=True)
class ServoRange:
    """Where one servo may go, in counts."""

    joint: str  # for messages
    low: int
    high: int
    rest: int | None  # where it goes before it is released, if anywhere


class Driver(Protocol):
    """Made from a `Link` and the `Config`, and used by one thread. A fault raises `RobotError`."""

    def identify(self) -> Device:
        """Do the handshake. Nothing is powered."""

    def arm(self, ranges: Mapping[int, ServoRange]) -> bool | None:
        """Clear faults and start the device's own safeguards. This powers nothing.

        A supply that cannot be read before arming is checked here.
        A driver that reads positions returns True if an earlier program left servos powered.
        """

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        """Power these servos, send them to their goals, and take a new reading.

        With no goals, only read.
        Once the device has restarted or stopped itself, this powers nothing until the next `arm`.
        """

    def release(self) -> None:
        """Take the power off every servo."""


@runtime_checkable
class SlowReader(Protocol):
    """A driver whose readings are so slow that goals and readings are separate calls."""

    reads_in_turns: bool  # whether goals can go out in the middle of a reading

    def send_goals(self, goals: Mapping[int, int]) -> Reading:
        """As `exchange`, but the reading holds at most the supply and some loads."""

    def read(self, meanwhile: Callable[[], None]) -> Reading:
        """As `exchange({})`. Between two servos it calls `meanwhile`, which may send goals."""

    def why_slow(self, read_s: float) -> str:
        """Name the setting that makes a reading take this long, and the remedy."""


@runtime_checkable
class DryRunner(Protocol):
    """A driver whose device takes longer over goals than over a reading."""

    def dry_run(self) -> None:
        """Have the device answer a full set of goals that it will not follow. Not while armed."""


@runtime_checkable
class ServoReleaser(Protocol):
    """A driver that can take the power off some servos while the others go on."""

    def release_servos(self, channels: Collection[int]) -> None:
        """Until the next `arm`, these get no goals. Their power is off by the next tick."""


def hardware_of(config: Config) -> HardwareConfig:
    if config.hardware is None:
        names = ", ".join(name for name in bundled_names() if load_config(name).hardware)
        raise ConfigError(
            f"This config has no [hardware] section, so it cannot drive a robot. These do: "
            f"{names}. To steer one of them, first run `robomdp tune --config NAME --out FILE`. "
            "For a body of your own, run `robomdp init` with --hardware NAME, and learn on that."
        )
    return config.hardware


def require_supply(reading: Reading, hardware: HardwareConfig, share: float = 1) -> None:
    """Refuse a supply below this share of the cut-off. The advice never harms a servo."""
    cut_off_v, highest_v = reading.voltage_limits_v or (hardware.min_voltage_v, None)
    if reading.voltage_v is not None and reading.voltage_v < share * cut_off_v:
        highest = f"{highest_v:g} V" if highest_v else "they are rated for"
        raise RobotError(
            f"The servos' supply is at {reading.voltage_v:.1f} V, below the cut-off of "
            f"{cut_off_v:g} V. Switch it on or charge the battery, but give them no more than "
            f"{highest}. If the supply is meant to be this low, lower hardware.min_voltage_v."
        )


def find_driver(name: str) -> Callable[[Link, Config], Driver]:
    if name in _BUILT_IN:
        return pkgutil.resolve_name(_BUILT_IN[name])
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        choices = [*_BUILT_IN, *sorted(installed.names)]
        raise ConfigError(f"hardware.driver: {unknown('driver', name, choices)}")
    return installed[name].load()


def connect(port: str, config: Config) -> tuple[Link, Driver]:
    """Open the port for the config's driver. Nothing is sent yet."""
    hardware = hardware_of(config)
    make_driver = find_driver(hardware.driver)
    link = Link(port, hardware.baud, retry_s=GRACE * config.timing.tick_s)
    return link, make_driver(link, config)


def read_limit_s(driver: Driver, tick_s: float, ticks_per_reading: int) -> float:
    """The longest that a full reading may take."""
    if not isinstance(driver, SlowReader):
        return (LEAD + GRACE) * tick_s
    ticks = min(ticks_per_reading, _MOST_TICKS_A_READING) if driver.reads_in_turns else 1
    return ticks * (1 - LEAD / 2) * tick_s


def timed_round_trip_s(
    link: Link, driver: Driver, tick_s: float, ticks_per_reading: int = 1
) -> float:
    """Time the slowest request of a walk, and refuse a link on which it takes too long.

    That is a full read or, if the driver has one, a dry run of a move. Nothing moves.
    """
    request = driver.dry_run if isinstance(driver, DryRunner) else lambda: driver.exchange({})
    limit_s = read_limit_s(driver, tick_s, ticks_per_reading)
    times_s = []
    for _ in range(_MOST_TIMINGS):
        start_s = time.perf_counter()
        request()
        times_s.append(time.perf_counter() - start_s)
        is_decided = min(times_s) <= limit_s or sum(times_s) > _LONGEST_TIMING_S
        if is_decided and len(times_s) >= _FEWEST_TIMINGS:
            break
    best_s = min(times_s)
    if best_s <= limit_s:
        return best_s
    remedy = f"{LATENCY_REMEDY}, or raise hardware.baud or timing.tick_s."
    if isinstance(driver, SlowReader):
        remedy = driver.why_slow(best_s)
    elif isinstance(driver, DryRunner):
        remedy = f"Old firmware is slower: run `robomdp robot flash`. If that is not it: {remedy}"
    raise SlowLinkError(
        f"A round trip to {link.name} takes {1000 * best_s:.0f} ms, and the config leaves "
        f"{1000 * limit_s:.0f} ms for it. {remedy}"
    )
