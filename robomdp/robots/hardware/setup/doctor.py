"""The checks of `robomdp robot doctor`. They change and move nothing unless the owner agrees."""

import math
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from functools import partial

from robomdp.config import Config
from robomdp.errors import RobomdpError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import calibration_path
from robomdp.robots.hardware.driver import (
    Device,
    Driver,
    SlowLinkError,
    connect,
    find_driver,
    hardware_of,
    require_supply,
    timed_round_trip_s,
)
from robomdp.robots.hardware.drivers.board_probe import refuse_boards
from robomdp.robots.hardware.drivers.bus import BusDriver, limits
from robomdp.robots.hardware.drivers.bus.diagnostics import explain_voltage
from robomdp.robots.hardware.drivers.bus.discovery import MissingServoError, format_ids
from robomdp.robots.hardware.drivers.chica import Chica
from robomdp.robots.hardware.drivers.own_firmware import OwnFirmware
from robomdp.robots.hardware.link import Link, NoReplyError
from robomdp.robots.hardware.setup import bus_tuning as tuning
from robomdp.robots.hardware.setup.bug_report import Report, recording
from robomdp.robots.hardware.setup.step_response import check_step_response, record_step_response
from robomdp.robots.hardware.wiring import find_wiring
from robomdp.robots.serial_port import usb_id

_CONSENT = "run this at a terminal, or with --yes"


@dataclass(frozen=True)
class DoctorCheck:
    """The result of one check."""

    check: str
    passed: bool
    detail: str  # with the remedy, if it failed


def run_doctor(
    port: str,
    config: Config,
    confirm: tuning.Confirm = lambda _: False,
    move: bool = False,
    report: Report | None = None,
) -> list[DoctorCheck]:
    """Run the checks in order. If the port or the handshake fails, the others are skipped.

    `confirm` is asked before a setting is stored, and `move` allows one small move of one joint.
    A `report` is filled with what a bug report needs.
    """
    find_driver(hardware_of(config).driver)  # a bad config is an error, and not a failed check
    body = Body(config.body)
    facts = {} if report is None else report
    facts["port"] = {"name": port, "usb_id": usb_id(port)}
    facts["config"] = config.portable()
    facts["checks"] = []
    results = []

    def add(result: DoctorCheck) -> None:
        results.append(result)
        facts["checks"].append(asdict(result))

    try:
        link, driver = connect(port, config)
    except RobomdpError as error:
        add(DoctorCheck("port", False, str(error)))
        return results
    with closing(link), nullcontext() if report is None else recording(report, link, driver):
        add(DoctorCheck("port", True, f"{port} is free, and you may use it"))
        try:
            device = _identify(link, driver, confirm)
        except RobomdpError as error:
            add(DoctorCheck("handshake", False, str(error)))
            return results
        facts["device"] = asdict(device)
        checker = _Checks(link, driver, device, config, body, confirm)
        for name, check in checker.checks().items():
            add(run_check(name, check))
    if move:  # in the device process, which needs the port
        add(run_check("move", partial(checker.move, results, facts)))
    return results


def _identify(link: Link, driver: Driver, confirm: tuning.Confirm) -> Device:
    try:
        return driver.identify()
    except NoReplyError:
        if isinstance(driver, Chica | OwnFirmware):  # nothing is known of other drivers' devices
            refuse_boards(link)
        raise
    except MissingServoError as error:
        if not isinstance(driver, BusDriver):
            raise
        ids_by_baud = tuning.find_at_other_bauds(driver)
        if not ids_by_baud:
            raise RobotError(f"{error.problem} None answers at another baud rate.") from error
        if not tuning.set_baud_rates(driver, ids_by_baud, confirm):
            raise RobotError(
                f"Found {tuning.describe(ids_by_baud)}, and hardware.baud is {link.baud:,}. "
                f"To set the servos to it, {_CONSENT}."
            ) from error
    return driver.identify()


def _require_health(bus: BusDriver) -> str:
    reports = bus.error_reports()
    if reports:
        others = f" {len(reports) - 1} more report errors." if len(reports) > 1 else ""
        raise RobotError(reports[0] + others)
    return f"ID {format_ids(bus.servos)} report no error"


def run_check(name: str, check: Callable[[], str]) -> DoctorCheck:
    try:
        return DoctorCheck(name, True, check())
    except RobomdpError as error:
        return DoctorCheck(name, False, str(error))


@dataclass(frozen=True)
class _Checks:
    """Each check returns what it found, or raises the error that a run would raise."""

    link: Link
    driver: Driver
    device: Device
    config: Config
    body: Body
    confirm: tuning.Confirm

    def checks(self) -> dict[str, Callable[[], str]]:
        checks = {
            "handshake": self.handshake,
            "round trip": self.round_trip,
            "supply": self.supply,
            "switches": self.switches,
            "calibration": self.calibration,
            "watchdog": self.watchdog,
        }
        if isinstance(self.driver, BusDriver):
            checks["servos"] = partial(_require_health, self.driver)
            checks["acceleration"] = partial(self.acceleration, self.driver)
        return checks

    def handshake(self) -> str:
        device = self.device
        return (
            f"{device.name}, serial {device.serial}, with {len(device.channels)} servos "
            f"and {device.switches} switches"
        )

    def round_trip(self) -> str:
        driver = self.driver
        tick_s = self.config.timing.tick_s
        timed_s = partial(
            timed_round_trip_s, self.link, driver, tick_s, self.config.timing.ticks_per_reading
        )
        try:
            best_s = timed_s()
        except SlowLinkError:
            if not isinstance(driver, BusDriver):
                raise
            if not tuning.zero_return_delays(driver, self.confirm):
                raise
            driver.identify()
            best_s = timed_s()
        return f"{1000 * best_s:.1f} ms at best, in a tick of {1000 * tick_s:g}"

    def supply(self) -> str:
        if isinstance(self.driver, OwnFirmware):  # its supply may be behind a relay
            reading = self.driver.read_supply()
        else:
            reading = self.driver.exchange({})
        require_supply(reading, hardware_of(self.config))
        if isinstance(self.driver, BusDriver) and reading.voltage_v:
            weakest = min(self.driver.servos.values(), key=lambda servo: servo.voltage_range_v[1])
            if reading.voltage_v > weakest.voltage_range_v[1]:
                raise RobotError(explain_voltage(weakest, reading.voltage_v))
        values = {"V": reading.voltage_v, "A": reading.current_a}
        parts = [f"{value:.1f} {unit}" for unit, value in values.items() if value is not None]
        if reading.voltage_limits_v:
            cut_off_v, highest_v = reading.voltage_limits_v
            parts.append(f"with a cut-off of {cut_off_v:g} V, for servos of up to {highest_v:g} V")
        return ", ".join(parts) or "not measured"

    def switches(self) -> str:
        levels = self.driver.exchange({}).switches
        if not levels:
            return "there are none"
        states = ", ".join(f"{n} {'high' if high else 'low'}" for n, high in enumerate(levels, 1))
        return f"{states}; press a foot and run this again to see it change"

    def calibration(self) -> str:
        find_wiring(self.link, self.device, self.config, self.body)
        if self.link.virtual:
            return "a virtual robot needs none"
        return str(calibration_path(hardware_of(self.config), self.device))

    def watchdog(self) -> str:
        if self.device.halts_only:
            then = "if the computer dies the servos halt, but stay powered: keep their switch near"
        elif self.device.watchdog:
            then = "if the computer dies, the device stops by itself"
        else:
            then = "on the device there is none, so keep its switch near in case the computer dies"
        return f"this computer lowers the robot if a program is killed or suspended; {then}"

    def acceleration(self, bus: BusDriver) -> str:
        ids = limits.slow_to_accelerate(bus.servos, self.config)
        if ids:
            if not tuning.raise_acceleration(bus, ids, self.confirm):
                raise RobotError(
                    f"{limits.explain_slow_acceleration(bus.servos, ids)} To raise it, "
                    f"{_CONSENT}. To keep it, give it as servo.max_acceleration_rad_s2."
                )
            bus.identify()
        lowest_rad_s2 = min(servo.max_acceleration_rad_s2 for servo in bus.servos.values())
        limit = "no limit" if math.isinf(lowest_rad_s2) else f"up to {lowest_rad_s2:.1f} rad/s²"
        return f"{limit}, by the registers; --move measures it"

    def move(self, results: list[DoctorCheck], report: Report) -> str:
        """Time the first hip, which does not carry the body."""
        if self.config.sensing.angles != "measured":
            return "no move was made, since these servos do not measure their angles"
        failed = [
            result.check
            for result in results
            if not result.passed and result.check != "acceleration"
        ]
        if failed:
            raise RobotError(f"No move was made. First fix what the check '{failed[0]}' reports.")
        wiring = find_wiring(self.link, self.device, self.config, self.body)
        channel, servo_range = next(iter(wiring.ranges(self.body.stand_rad).items()))
        response = record_step_response(self.link.name, self.config, channel, servo_range)
        report["move"] = {
            "times_s": response.times_s.round(4).tolist(),
            "angles_rad": response.positions.round(4).tolist(),
        }
        return check_step_response(response, self.config, servo_range.joint)
