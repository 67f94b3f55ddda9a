"""The driver for every family of bus servos. It writes to their RAM only."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import (
    Device,
    Reading,
    ServoRange,
    SilenceError,
    hardware_of,
    read_limit_s,
)
from robomdp.robots.hardware.drivers.bus import limits
from robomdp.robots.hardware.drivers.bus.diagnostics import (
    error_causes,
    explain_error,
    reports_error,
    why_slow,
)
from robomdp.robots.hardware.drivers.bus.discovery import (
    ServoFinder,
    ServoSettings,
    settings_checksum,
)
from robomdp.robots.hardware.drivers.bus.families import LEG_ERRORS, Family, Register
from robomdp.robots.hardware.drivers.bus.line import Line, RegisterValues
from robomdp.robots.hardware.link import Link, NoReplyError

_WATCHDOG_UNIT_S = 0.02
_EXPIRED = -1  # the watchdog register's value once it has halted the servo
_QUIET_S = 0.03  # after a longer pause, even a read starts with a check for a restart
_LONGEST_EXTRAPOLATION_S = 0.05
_LOW_VOLTAGE_S = 1.0
# A reading includes every load only if it then occupies the bus for at most this share of the
# time that it may take. The rest is for USB.
_MAX_BUS_SHARE = 0.5


class BusDriver:
    """A goal turns torque on, so before each write one servo in turn is checked for a restart.

    After a fault, goals still reach the servos that can lower the body, and every call raises.
    """

    def __init__(self, family: Family, link: Link, config: Config) -> None:
        self.family = family
        self._hardware = hardware_of(config)
        self._config = config
        self.line = Line(link, family, self._hardware.max_silence_s)
        self.finder = ServoFinder(self.line, family, config)
        self.reads_in_turns = not family.sync_read
        self.servos: dict[int, ServoSettings] = {}
        self._limits_v = (self._hardware.min_voltage_v, math.inf)  # until the servos are known
        self._reads_all_loads = False  # or else one servo's, with each check for a restart
        has_fault_gaits = bool(config.steps and config.steps.fault_gaits)
        self._walks_on = has_fault_gaits and self._hardware.on_fault == "walk"
        self._checks = 0
        self._heard_at_s = 0.0
        self._disarm()

    def _disarm(self) -> None:
        self._ranges: dict[int, tuple[int, int]] = {}  # of the servos that may be given goals
        self._names: dict[int, str] = {}
        self._powered: set[int] = set()
        self._reporting: set[int] = set()  # servos with an error that is left to the policy
        self._fault: RobotError | None = None
        self._low_since_s = math.inf

    def identify(self) -> Device:
        self._disarm()
        self.servos = self.finder.find_all()
        self._limits_v = limits.supply_limits_v(self.servos, self._hardware.min_voltage_v)
        self._reads_all_loads = self._has_time_for_all_loads()
        warning = ""
        slow_ids = limits.slow_to_accelerate(self.servos, self._config)
        if slow_ids:
            problem = limits.explain_slow_acceleration(self.servos, slow_ids)
            warning = f"{problem} `robomdp robot doctor` offers to raise it."
        models = " and ".join(sorted({servo.model.name for servo in self.servos.values()}))
        serial_parts = [self.line.link.usb_serial(), settings_checksum(self.servos)]
        return Device(
            name=f"a bus of {models}",
            serial="-".join(filter(None, serial_parts)),
            channels=tuple(self.servos),
            count_range=(0, self.family.top_count),
            switches=0,
            watchdog=self.family.watchdog,
            halts_only=self.family.watchdog,
            warning=warning,
        )

    def arm(self, calibrated: Mapping[int, ServoRange]) -> bool:
        """A servo whose torque is on already keeps it, since it may be holding the body up."""
        self._disarm()
        family = self.family
        line = self.line
        ids = list(calibrated)
        self._names = {
            servo: f"{servo_range.joint} (ID {servo})" for servo, servo_range in calibrated.items()
        }
        self._undo_shutdowns(ids)
        states = line.read(ids, family.torque, family.position)
        positions = {servo: state[family.position] for servo, state in states.items()}
        ranges = {
            servo: limits.allowed_counts(
                self._names[servo],
                self.servos[servo],
                calibrated[servo],
                positions[servo],
                family.top_count,
                self._hardware.counts_per_rad,
            )
            for servo in ids
        }
        self._clear_watchdogs(ids)
        self._ranges = ranges
        holding = {servo: positions[servo] for servo in ids if states[servo][family.torque]}
        try:
            # Otherwise the new speed cap would send it to whatever goal it was left with.
            self._set_goals(self._clamped(holding))
            for register in family.ramp_registers:
                line.write_and_verify(register, dict.fromkeys(ids, 0))
            line.write_and_verify(
                family.restart_marker, {servo: self._marker_value(servo) for servo in ids}
            )
        except RobotError:
            self._disarm()
            raise
        self._check(ids)
        return bool(holding)

    def send_goals(self, goals: Mapping[int, int]) -> Reading:
        if not self._ranges and not self._fault:
            raise RobotError("The servos are not armed. Reset the robot.")
        if self._fault:
            self.line.write(self.family.goal, self._clamped(goals))
            raise self._fault
        checked = self._check_next()
        goals = self._clamped(goals)
        unpowered = {servo: goals[servo] for servo in goals.keys() - self._powered}
        if unpowered:
            self._set_goals(unpowered)
            self.line.write_and_verify(self.family.torque, dict.fromkeys(unpowered, 1))
            self._powered |= unpowered.keys()
        self.line.write(self.family.goal, goals)
        return checked

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        if not goals:
            return self.read()
        voltage_v = self.send_goals(goals).voltage_v
        return replace(self.read(), voltage_v=voltage_v)

    def read(self, meanwhile: Callable[[], None] | None = None) -> Reading:
        family = self.family
        if self._fault:
            raise self._fault
        voltage_v = loads = None
        if not self._ranges or time.perf_counter() - self._heard_at_s > _QUIET_S:
            checked = self._check_next()
            voltage_v = checked.voltage_v
            loads = checked.loads
        answers = self._read_and_check(self.finder.ids, *self._registers, meanwhile=meanwhile)
        positions: dict[int, float] = {}
        velocities = {}
        for servo, answer in answers.items():
            positions[servo] = answer[family.position]
            velocities[servo] = answer[family.velocity] * self.servos[servo].velocity_unit_counts_s
        if meanwhile and self.reads_in_turns:  # the first have moved on while the last were read
            for servo, answer in answers.items():
                age_s = min(self._heard_at_s - answer.heard_at_s, _LONGEST_EXTRAPOLATION_S)
                positions[servo] += velocities[servo] * age_s
        return Reading(
            positions=positions,
            velocities=velocities,
            voltage_v=voltage_v,
            voltage_limits_v=self._limits_v,
            loads=self._loads(answers) if self._reads_all_loads else loads,
            errors=frozenset(self._reporting) if self._walks_on else None,
        )

    def release_servos(self, channels: Collection[int]) -> None:
        for servo in channels:
            self._ranges.pop(servo, None)
        self.line.write_and_verify(self.family.torque, dict.fromkeys(channels, 0))

    def release(self) -> None:
        self._disarm()
        torque = self.family.torque
        ids = self.finder.ids
        present: Sequence[int] = ids
        try:
            self.line.write_and_verify(torque, dict.fromkeys(ids, 0))
        except NoReplyError:
            present = list(self.line.scan(ids, len(ids), torque))
            self.line.write_and_verify(torque, dict.fromkeys(present, 0))
        self._clear_watchdogs(present)  # which the next program would not expect
        silent = [servo for servo in ids if servo not in present]
        if silent:
            raise RobotError(f"{self._named(silent)} did not confirm that torque is off.")

    def why_slow(self, read_s: float) -> str:
        return why_slow(self.line, self.family, self.servos, self._registers, read_s)

    def error_reports(self) -> list[str]:
        """What the servos report about themselves, one sentence each."""
        answers = self.line.read(self.finder.ids, self.family.torque)
        return [
            self._error_report(servo, answer)
            for servo, answer in answers.items()
            if reports_error(self.family, answer)
        ]

    @property
    def _registers(self) -> tuple[Register, ...]:
        """Those of a full reading."""
        motion = (self.family.position, self.family.velocity)
        return (*motion, self.family.load) if self._reads_all_loads else motion

    def _has_time_for_all_loads(self) -> bool:
        """Calculated and not timed, so that the same robot always logs the same values."""
        family = self.family
        timing = self._config.timing
        bus_s = self.line.wire_s(self.finder.ids, family.position, family.velocity, family.load)
        bus_s += sum(servo.delay_s for servo in self.servos.values())
        return bus_s <= _MAX_BUS_SHARE * read_limit_s(self, timing.tick_s, timing.ticks_per_reading)

    def _loads(self, answers: Mapping[int, RegisterValues]) -> dict[int, float]:
        return {
            servo: answer[self.family.load] / self.servos[servo].model.full_load
            for servo, answer in answers.items()
        }

    def _undo_shutdowns(self, ids: list[int]) -> None:
        """If the cause of a shutdown is still there, the servo reports it again."""
        family = self.family
        line = self.line
        answers = line.read(ids, family.torque, *family.torque_limit or ())
        down = [servo for servo, answer in answers.items() if reports_error(self.family, answer)]
        if family.torque_limit:
            limit, usual = family.torque_limit
            down = [servo for servo in ids if servo in down or not answers[servo][limit]]
        # Torque goes off first, or a servo that recovers would jump to its old goal.
        line.write_and_verify(family.torque, dict.fromkeys(down, 0))
        if family.torque_limit:
            line.write_and_verify(limit, {servo: answers[servo][usual] for servo in down})
        elif family.error_register:
            line.reboot(down)

    def _clamped(self, goals: Mapping[int, int]) -> dict[int, int]:
        return {
            servo: min(max(goals[servo], low), high)
            for servo, (low, high) in self._ranges.items()
            if servo in goals
        }

    def _set_goals(self, goals: Mapping[int, int]) -> None:
        """Some firmware lets the goal follow the joint while torque is off, hence the tolerance."""
        self.line.write_and_verify(
            self.family.goal, goals, round(limits.NEAR_RAD * self._hardware.counts_per_rad)
        )

    def _marker_value(self, servo: int) -> int:
        if self.family.full_speed is None:
            return math.ceil(self._hardware.max_silence_s / _WATCHDOG_UNIT_S)
        return round(
            self.family.full_speed
            * self.family.velocity_unit_counts_s
            / self.servos[servo].velocity_unit_counts_s
        )

    def _clear_watchdogs(self, ids: Sequence[int]) -> None:
        if self.family.watchdog:
            self.line.write_and_verify(self.family.restart_marker, dict.fromkeys(ids, 0))

    def _check_next(self) -> Reading:
        """Check the next servo in turn."""
        ids = list(self._ranges or self.servos)
        self._checks += 1
        return self._check([ids[self._checks % len(ids)]])

    def _check(self, ids: list[int]) -> Reading:
        """Check that these have not restarted. The reading has the lowest voltage among them."""
        family = self.family
        lowest_v, highest_v = self._limits_v
        # The load lies between the other two in every control table, so it adds no byte.
        answers = self._read_and_check(ids, family.restart_marker, family.load, family.voltage)
        self._require_markers(answers)
        voltage_v, servo = min((answers[id_][family.voltage] / 10, id_) for id_ in answers)
        is_low = self._ranges and voltage_v < lowest_v
        self._low_since_s = min(self._low_since_s, self._heard_at_s) if is_low else math.inf
        if self._heard_at_s - self._low_since_s > _LOW_VOLTAGE_S:
            self._fail(
                f"The supply stayed below {lowest_v:g} V: {self._names[servo]} has "
                f"{voltage_v:g} V. Charge the battery, to no more than {highest_v:g} V."
            )
        loads = None if self._reads_all_loads else self._loads(answers)
        return Reading(voltage_v=voltage_v, voltage_limits_v=self._limits_v, loads=loads)

    def _read_and_check(
        self, ids: Sequence[int], *registers: Register, meanwhile: Callable[[], None] | None = None
    ) -> dict[int, RegisterValues]:
        """Read. While armed, an error bit, a restart or a missing reply is a fault."""
        line = self.line
        try:
            answers = line.read(ids, *registers, meanwhile=meanwhile)
            for servo, answer in answers.items():
                if answer.error and servo in self._ranges and reports_error(self.family, answer):
                    self._note_error(servo, answer)
            if line.stalled:
                line.stalled = False
                self._require_markers(line.read(list(self._ranges), self.family.restart_marker))
        except NoReplyError as error:
            if not self._ranges:
                raise
            self._fail(str(error))
        self._heard_at_s = time.perf_counter()
        return answers

    def _note_error(self, servo: int, answer: RegisterValues) -> None:
        if self._walks_on:
            causes = error_causes(self.line, self.family, servo, answer)
            if causes and LEG_ERRORS.issuperset(causes):
                self._reporting.add(servo)
                return
        self._fail(self._error_report(servo, answer))

    def _require_markers(self, answers: Mapping[int, RegisterValues]) -> None:
        marker = self.family.restart_marker
        if self._ranges and any(answers[id_][marker] != self._marker_value(id_) for id_ in answers):
            self._fail("A servo has lost its settings. See that no other program uses the bus.")

    def _fail(self, symptom: str) -> NoReturn:
        """Ask every servo, to find the cause and those that can still lower the body."""
        restart_marker = self.family.restart_marker
        ranges = self._ranges
        self._fault = RobotError(symptom)
        self._ranges = {}
        answers = self.line.scan(list(ranges), len(ranges), restart_marker)
        markers = {servo: answer[restart_marker] for servo, answer in answers.items()}
        expired = [servo for servo in markers if markers[servo] == _EXPIRED]
        usable = [
            servo for servo in markers if markers[servo] in (_EXPIRED, self._marker_value(servo))
        ]
        silent = [servo for servo in ranges if servo not in markers]
        restarted = [servo for servo in markers if servo not in usable]
        if silent:
            self._fault = RobotError(
                f"{self._named(silent)} stopped answering. Check the cables and the power."
            )
        elif restarted:
            self._fault = RobotError(
                f"{self._named(restarted)} restarted. Check the cables, and that the supply can "
                "carry the load."
            )
        elif expired:
            self._fault = SilenceError(
                f"The servos heard nothing for {self._hardware.max_silence_s:g} s and halted. "
                "Check the cable, and that this computer is not overloaded."
            )
        with suppress(RobotError):
            self._clear_watchdogs(expired)
            self.line.write_and_verify(
                restart_marker, {servo: self._marker_value(servo) for servo in expired}
            )
        self._ranges = {servo: ranges[servo] for servo in usable if servo in self._powered}
        raise self._fault

    def _error_report(self, servo: int, answer: RegisterValues) -> str:
        error = explain_error(self.line, self.family, servo, self.servos[servo], answer)
        return f"{self._named([servo])} reports {error}"

    def _named(self, ids: Sequence[int]) -> str:
        if len(ids) == len(self.servos) > 1:
            return "Every servo"
        first = self._names.get(ids[0], f"Servo {ids[0]}")
        return f"{first} and {len(ids) - 1} more" if len(ids) > 1 else first
