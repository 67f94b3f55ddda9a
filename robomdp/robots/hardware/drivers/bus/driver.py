"""The driver for every family of bus servos. It writes to their RAM only."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Device, Reading, ServoRange, SilenceError, hardware_of
from robomdp.robots.hardware.drivers.bus import limits
from robomdp.robots.hardware.drivers.bus.diagnostics import explain_error, reports_error, why_slow
from robomdp.robots.hardware.drivers.bus.discovery import ServoFinder, ServoSettings, signature
from robomdp.robots.hardware.drivers.bus.families import Family, Register
from robomdp.robots.hardware.drivers.bus.line import Line, RegisterValues
from robomdp.robots.hardware.link import Link, NoReplyError

_WATCHDOG_UNIT_S, _EXPIRED = 0.02, -1
_QUIET_S = 0.03  # after a longer pause, even a read starts with a check
_LONGEST_FORECAST_S = 0.05
_LOW_VOLTAGE_S = 1.0
_STRAY_RAD = 0.5  # a joint that is further outside its limits belies its calibration
_NEAR_RAD = 0.05


class BusDriver:
    """A goal turns torque on, so before each write one servo in turn is checked for a restart.

    After a fault, goals still reach the servos that can lower the body, and every call raises.
    """

    def __init__(self, family: Family, link: Link, config: Config) -> None:
        self.family, self._hardware = family, hardware_of(config)
        self._config = config
        self.line = Line(link, family, self._hardware.max_silence_s)
        self.finder = ServoFinder(self.line, family, config)
        self.reads_in_turns = not family.sync_read
        self.servos: dict[int, ServoSettings] = {}
        self._limits_v = (self._hardware.min_voltage_v, math.inf)  # until the servos are known
        self._turn, self._heard_at_s = 0, 0.0
        self._disarm()

    def _disarm(self) -> None:
        self._ranges: dict[int, tuple[int, int]] = {}  # of the servos that may be given goals
        self._names: dict[int, str] = {}
        self._powered: set[int] = set()
        self._fault: RobotError | None = None
        self._low_since_s = math.inf

    def identify(self) -> Device:
        self._disarm()
        self.servos = self.finder.find_all()
        self._limits_v = limits.supply_limits_v(self.servos, self._hardware.min_voltage_v)
        warning = ""
        if sluggish := limits.sluggish(self.servos, self._config):
            problem = limits.explain_sluggish(self.servos, sluggish)
            warning = f"{problem} `robomdp robot doctor` offers to raise it."
        models = " and ".join(sorted({servo.model.name for servo in self.servos.values()}))
        marks = [self.line.link.usb_serial(), signature(self.servos)]
        return Device(
            name=f"a bus of {models}",
            serial="-".join(filter(None, marks)),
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
        family, line, ids = self.family, self.line, list(calibrated)
        self._names = {
            servo: f"{servo_range.joint} (ID {servo})" for servo, servo_range in calibrated.items()
        }
        self._revive(ids)
        states = line.read(ids, family.torque, family.position)
        places = {servo: state[family.position] for servo, state in states.items()}
        ranges = {servo: self._range(servo, calibrated[servo], places[servo]) for servo in ids}
        self._clear_watchdogs(ids)
        self._ranges = ranges
        holding = {servo: places[servo] for servo in ids if states[servo][family.torque]}
        try:
            # Or the new speed cap would send it off to whatever goal it was left with.
            self._aim(self._clamped(holding))
            for register in family.ramps:
                line.write_and_verify(register, dict.fromkeys(ids, 0))
            line.write_and_verify(family.mark, {servo: self._mark(servo) for servo in ids})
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
        voltage_v, goals = self._check_next(), self._clamped(goals)
        if fresh := {servo: goals[servo] for servo in goals.keys() - self._powered}:
            self._aim(fresh)
            self.line.write_and_verify(self.family.torque, dict.fromkeys(fresh, 1))
            self._powered |= fresh.keys()
        self.line.write(self.family.goal, goals)
        return Reading(voltage_v=voltage_v, voltage_limits_v=self._limits_v)

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        if not goals:
            return self.read()
        voltage_v = self.send_goals(goals).voltage_v
        return replace(self.read(), voltage_v=voltage_v)

    def read(self, meanwhile: Callable[[], None] | None = None) -> Reading:
        family, voltage_v = self.family, None
        if self._fault:
            raise self._fault
        if not self._ranges or time.perf_counter() - self._heard_at_s > _QUIET_S:
            voltage_v = self._check_next()
        answers = self._watch(
            self.finder.ids, family.position, family.velocity, meanwhile=meanwhile
        )
        positions: dict[int, float] = {s: a[family.position] for s, a in answers.items()}
        velocities = {s: a[family.velocity] * self.servos[s].counts_s for s, a in answers.items()}
        if meanwhile and self.reads_in_turns:  # the first have moved on while the last were read
            for servo, answer in answers.items():
                age_s = min(self._heard_at_s - answer.heard_at_s, _LONGEST_FORECAST_S)
                positions[servo] += velocities[servo] * age_s
        return Reading(
            positions=positions,
            velocities=velocities,
            voltage_v=voltage_v,
            voltage_limits_v=self._limits_v,
        )

    def release(self) -> None:
        self._disarm()
        torque, ids = self.family.torque, self.finder.ids
        present: Sequence[int] = ids
        try:
            self.line.write_and_verify(torque, dict.fromkeys(ids, 0))
        except NoReplyError:
            present = list(self.line.scan(ids, len(ids), torque))
            self.line.write_and_verify(torque, dict.fromkeys(present, 0))
        self._clear_watchdogs(present)  # which the next program would not expect
        if silent := [servo for servo in ids if servo not in present]:
            raise RobotError(f"{self._named(silent)} did not confirm that torque is off.")

    def why_slow(self, read_s: float) -> str:
        return why_slow(self.line, self.family, self.servos, read_s)

    def complaints(self) -> list[str]:
        """What the servos report about themselves, one sentence each."""
        answers = self.line.read(self.finder.ids, self.family.torque)
        return [self._complaint(s, a) for s, a in answers.items() if reports_error(self.family, a)]

    def _revive(self, ids: list[int]) -> None:
        """Undo shutdowns. If the cause is still there, the servo reports it again."""
        family, line = self.family, self.line
        answers = line.read(ids, family.torque, *family.torque_limit or ())
        down = [servo for servo, answer in answers.items() if reports_error(self.family, answer)]
        if family.torque_limit:
            limit, usual = family.torque_limit
            down = [servo for servo in ids if servo in down or not answers[servo][limit]]
        line.write_and_verify(
            family.torque, dict.fromkeys(down, 0)
        )  # or it would jump to its old goal
        if family.torque_limit:
            line.write_and_verify(limit, {servo: answers[servo][usual] for servo in down})
        elif family.error_register:
            line.reboot(down)

    def _range(self, servo: int, servo_range: ServoRange, place: int) -> tuple[int, int]:
        """The servo_range, widened to where the joint is now, so that it need not jump into it."""
        own, name = self.servos[servo], self._names[servo]
        stray_rad, barred_rad = (
            max(bounds.low - place, place - bounds.high) / self._hardware.counts_per_rad
            for bounds in (servo_range, own)
        )
        if servo_range.low < own.low or servo_range.high > own.high:
            raise RobotError(
                f"{name} is calibrated from count {servo_range.low} to {servo_range.high}, and its "
                f"servo is set to stay within {own.low} to {own.high}. Calibrate it again."
            )
        if not 0 <= place <= self.family.top_count:
            raise RobotError(
                f"{name} reads {place}, so it has counted past one turn and would unwind it. "
                "Move it within its limits, and switch the servos off and on."
            )
        if stray_rad > _STRAY_RAD:
            raise RobotError(
                f"{name} is {math.degrees(stray_rad):.0f}° outside its limits. Move it back by "
                "hand. If it is not, this calibration is another robot's, or the horn has slipped."
            )
        if barred_rad > _NEAR_RAD or place not in own.turn:
            raise RobotError(
                f"{name} is at count {place}, and its servo would jump to within {own.low} to "
                f"{own.high}. Move it toward the middle of its range by hand."
            )
        return max(own.low, min(servo_range.low, place)), min(
            own.high, max(servo_range.high, place)
        )

    def _clamped(self, goals: Mapping[int, int]) -> dict[int, int]:
        return {s: min(max(goals[s], lo), hi) for s, (lo, hi) in self._ranges.items() if s in goals}

    def _aim(self, goals: Mapping[int, int]) -> None:
        """Some firmware lets the goal follow the joint while torque is off, hence the tolerance."""
        self.line.write_and_verify(
            self.family.goal, goals, round(_NEAR_RAD * self._hardware.counts_per_rad)
        )

    def _mark(self, servo: int) -> int:
        if self.family.full_speed is None:
            return math.ceil(self._hardware.max_silence_s / _WATCHDOG_UNIT_S)
        return round(self.family.full_speed * self.family.counts_s / self.servos[servo].counts_s)

    def _clear_watchdogs(self, ids: Sequence[int]) -> None:
        if self.family.watchdog:
            self.line.write_and_verify(self.family.mark, dict.fromkeys(ids, 0))

    def _check_next(self) -> float:
        ids, self._turn = list(self._ranges or self.servos), self._turn + 1
        return self._check([ids[self._turn % len(ids)]])

    def _check(self, ids: list[int]) -> float:
        """See that these are as they were armed. Returns the lowest voltage among them."""
        family = self.family
        lowest_v, highest_v = self._limits_v
        answers = self._watch(ids, family.mark, family.voltage)
        self._require_marks(answers)
        voltage_v, servo = min((a[family.voltage] / 10, s) for s, a in answers.items())
        low = self._ranges and voltage_v < lowest_v
        self._low_since_s = min(self._low_since_s, self._heard_at_s) if low else math.inf
        if self._heard_at_s - self._low_since_s > _LOW_VOLTAGE_S:
            self._fail(
                f"The supply stayed below {lowest_v:g} V: {self._names[servo]} has "
                f"{voltage_v:g} V. Charge the battery, to no more than {highest_v:g} V."
            )
        return voltage_v

    def _watch(
        self, ids: Sequence[int], *registers: Register, meanwhile: Callable[[], None] | None = None
    ) -> dict[int, RegisterValues]:
        """Read and, while armed, heed what the replies and their absence tell."""
        line, mark = self.line, self.family.mark
        try:
            answers = line.read(ids, *registers, meanwhile=meanwhile)
            for servo, answer in answers.items():
                if answer.error and servo in self._ranges and reports_error(self.family, answer):
                    self._fail(self._complaint(servo, answer))
            if line.stalled:
                line.stalled = False
                self._require_marks(line.read(list(self._ranges), mark))
        except NoReplyError as error:
            if not self._ranges:
                raise
            self._fail(str(error))
        self._heard_at_s = time.perf_counter()
        return answers

    def _require_marks(self, answers: Mapping[int, RegisterValues]) -> None:
        if self._ranges and any(a[self.family.mark] != self._mark(s) for s, a in answers.items()):
            self._fail("A servo has lost its settings. See that no other program uses the bus.")

    def _fail(self, symptom: str) -> NoReturn:
        """Ask every servo, to find the cause and those that can still lower the body."""
        mark, ranges = self.family.mark, self._ranges
        self._fault, self._ranges = RobotError(symptom), {}
        marks = {s: a[mark] for s, a in self.line.scan(list(ranges), len(ranges), mark).items()}
        expired = [servo for servo, value in marks.items() if value == _EXPIRED]
        fit = [servo for servo, value in marks.items() if value in (_EXPIRED, self._mark(servo))]
        if silent := [servo for servo in ranges if servo not in marks]:
            self._fault = RobotError(
                f"{self._named(silent)} stopped answering. Check the cables and the power."
            )
        elif restarted := [servo for servo in marks if servo not in fit]:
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
            self.line.write_and_verify(mark, {servo: self._mark(servo) for servo in expired})
        self._ranges = {servo: ranges[servo] for servo in fit if servo in self._powered}
        raise self._fault

    def _complaint(self, servo: int, answer: RegisterValues) -> str:
        error = explain_error(self.line, self.family, servo, self.servos[servo], answer)
        return f"{self._named([servo])} reports {error}"

    def _named(self, ids: Sequence[int]) -> str:
        if len(ids) == len(self.servos) > 1:
            return "Every servo"
        first = self._names.get(ids[0], f"Servo {ids[0]}")
        return f"{first} and {len(ids) - 1} more" if ids[1:] else first
