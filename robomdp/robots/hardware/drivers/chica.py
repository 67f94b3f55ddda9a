"""The driver for a Servo 2040 that runs the Chica firmware.

That firmware stores pulses and reads inputs, and no more. It has no checksum, acknowledgement,
limits, cut-offs or watchdog. So every reading includes the stored pulses, which show whether the
last frame arrived whole and whether the board has restarted, and the safeguards are kept here.
"""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import Device, PowerLossError, Reading, ServoRange, hardware_of
from robomdp.robots.hardware.link import Link, NoReplyError
from robomdp.robots.hardware.poses import ramp

_SET = 0xD3
_GET = 0xC7
_SERVOS = 18
_SWITCHES = 6
_READABLE = 26  # the pulses, the switches, the current and the voltage
_RELAY_INDEX = 26
_CHANNELS = tuple(range(1, _SERVOS + 1))
_LOW_US = 500
_CENTRE_US = 1500
_HIGH_US = 2500
_COUNTS_PER_V = 310.3
_A_PER_COUNT = 0.0814
_COUNTS_AT_0_A = 512
_FULL_SCALE = 1024  # 3.3 V on a sensor header
_MAX_SUPPLY = 12 * _COUNTS_PER_V

_BOOT_S = 2.0
_TRIES = 5
_KEPT_BYTES = 64  # of earlier reads: enough for the start of one reply
_CUT_OFF_S = 1.0  # the voltage dips and current surges of a normal step are shorter
_RELAY_CLOSING_S = 0.2
_UNSUPPLIED = 0.75  # of the lowest voltage; behind an open relay the board reads less than this


def set_frame(first: int, values: Iterable[int]) -> bytes:
    data = [part for value in values for part in (value & 0x7F, value >> 7)]
    return bytes([_SET, first, len(data) // 2, *data])


def get_frame(first: int, count: int) -> bytes:
    return bytes([_GET, first, count])


def decode(data: bytes) -> list[int]:
    return [low | high << 7 for low, high in zip(data[::2], data[1::2], strict=True)]


def to_reading(values: list[int]) -> Reading:
    """From the values of the six switches, the current and the voltage."""
    *switches, current, voltage = values
    return Reading(
        switches=tuple(level > _FULL_SCALE / 2 for level in switches),
        voltage_v=voltage / _COUNTS_PER_V,
        current_a=(current - _COUNTS_AT_0_A) * _A_PER_COUNT,
    )


class Chica:
    def __init__(
        self, link: Link, config: Config, now_s: Callable[[], float] = time.perf_counter
    ) -> None:
        self._link = link
        self._hardware = hardware_of(config)
        self._now_s = now_s
        self._tick_s = config.timing.tick_s
        self._tag = 0  # see `_read`
        self._ranges: Mapping[int, ServoRange] = {}  # none unless armed
        self._pulses: list[int] = []  # as last sent, with 0 for off; none unless enabled
        self._stored = [0] * _SERVOS  # as last read back while enabled
        self._misses = 0
        self._enabled_at_s = self._voltage_fine_at_s = self._current_fine_at_s = math.inf

    def identify(self) -> Device:
        self._disarm()
        try:
            self._read(_BOOT_S)
        except NoReplyError as error:
            raise NoReplyError(
                f"No Chica firmware answers on {self._link.name}. If this is the right port, press "
                "the board's reset button. For another firmware or bus servos, give their --config."
            ) from error
        # The firmware has no serial number, but the RP2040 reports its flash chip's over USB.
        return Device(
            name="Servo 2040 with Chica firmware",
            serial=self._link.usb_serial() or "unknown",
            channels=_CHANNELS,
            count_range=(_LOW_US, _HIGH_US),
            switches=_SWITCHES,
            watchdog=False,
            measures_voltage=True,
        )

    def arm(self, ranges: Mapping[int, ServoRange]) -> bool:
        self._lower_if_left_standing(ranges)
        self.release()
        self._ranges = ranges
        return False

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        if goals and not self._ranges:
            raise RobotError("The servos were released. Nothing moves until the next reset.")
        # Reading comes first, since new pulses would hide a restart.
        stored, reading = self._read()
        pulses = [self._within_range(channel, goals) for channel in _CHANNELS] if goals else []
        if self._pulses:
            if self._has_unexpected_pulse(stored):
                stored, reading = self._read()  # it may be the reply that was damaged
            self._drive(pulses, stored)
            self._enforce_cut_offs(reading)
        elif goals:
            self._enable(pulses, stored)
        relay_is_closed = self._pulses and self._now_s() - self._enabled_at_s > _RELAY_CLOSING_S
        supplied = (reading.voltage_v or 0) >= _UNSUPPLIED * self._hardware.min_voltage_v
        return reading if relay_is_closed or supplied else replace(reading, voltage_v=None)

    def release(self) -> None:
        self._disarm()
        for _ in range(2):  # twice, since the board does not tell whether it obeyed
            self._read(first=set_frame(_RELAY_INDEX, [0]))

    def _disarm(self) -> None:
        self._ranges = {}
        self._pulses = []

    def _lower_if_left_standing(self, ranges: Mapping[int, ServoRange]) -> None:
        """The board does not tell whether it is enabled. If not, these pulses move nothing."""
        rests = {
            channel: servo_range.rest for channel, servo_range in ranges.items() if servo_range.rest
        }
        stored = dict(zip(_CHANNELS, self._read()[0], strict=True))
        start = np.array([stored[channel] for channel in rests])
        end = np.array([*rests.values()])
        if not start.all() or (start == end).all():
            return
        hardware = self._hardware
        move_us = hardware.gentle_speed_rad_s * hardware.counts_per_rad * self._tick_s
        for row in ramp(start, end, move_us).round().astype(int).tolist():
            pulses = dict(zip(rests, row, strict=True))
            self._link.send(set_frame(0, [pulses.get(channel, 0) for channel in _CHANNELS]))
            time.sleep(self._tick_s)

    def _within_range(self, channel: int, goals: Mapping[int, int]) -> int:
        servo_range = self._ranges.get(channel)
        if not servo_range or channel not in goals:
            return 0  # off
        return min(max(goals[channel], servo_range.low), servo_range.high)

    def _enable(self, pulses: list[int], stored: list[int]) -> None:
        """Enabling starts all 18 outputs, so the same USB packet stops those that are not wanted.

        One pulse may slip out between the two, which is why each is given its rest pose first.
        The wanted ones wait 1 µs off their goals, so that reading back shows the packet's arrival.
        """
        rests = {channel: servo_range.rest for channel, servo_range in self._ranges.items()}
        waiting = []
        for channel, pulse, old in zip(_CHANNELS, pulses, stored, strict=True):
            if pulse:
                waiting.append(pulse + 1 if pulse < _CENTRE_US else pulse - 1)
            else:
                waiting.append(rests.get(channel) or old or _CENTRE_US)
        for _ in range(_TRIES):
            self._link.send(set_frame(0, waiting))
            if self._read()[0] == waiting:
                self._link.send(set_frame(_RELAY_INDEX, [1]) + set_frame(0, pulses))
                if _all_stored(pulses, self._read()[0]):
                    self._pulses = pulses
                    self._misses = 0
                    self._enabled_at_s = self._now_s()
                    self._voltage_fine_at_s = self._current_fine_at_s = self._enabled_at_s
                    return
                self._read(first=set_frame(_RELAY_INDEX, [0]))
            self._link.retries += 1
        raise self._not_stored_error()

    def _drive(self, pulses: list[int], stored: list[int]) -> None:
        """Send the new pulses, or else the last ones again if the board has others."""
        if not any(stored):
            self._disarm()
            raise PowerLossError(
                "The board restarted. Check that the servos do not starve it of power."
            )
        unexpected = self._has_unexpected_pulse(stored)
        self._stored = stored
        self._misses = 0 if _all_stored(self._pulses, stored) else self._misses + 1
        if self._misses >= _TRIES:
            self.release()
            raise self._not_stored_error()
        self._link.retries += bool(self._misses)
        if pulses or self._misses:
            self._pulses = pulses or self._pulses
            self._link.send(set_frame(0, self._pulses))
        if unexpected:  # a joint has moved to a wrong place, so the step is spoiled
            raise self._not_stored_error()

    def _has_unexpected_pulse(self, stored: list[int]) -> bool:
        """Whether a pulse is neither the latest, nor what a lost frame would have left."""
        triples = zip(self._pulses, self._stored, stored, strict=True)
        return any(sent and kept not in (sent, earlier) for sent, earlier, kept in triples)

    def _enforce_cut_offs(self, reading: Reading) -> None:
        hardware = self._hardware
        now_s = self._now_s()
        if (reading.voltage_v or 0) >= hardware.min_voltage_v:
            self._voltage_fine_at_s = now_s
        if (reading.current_a or 0) <= hardware.max_current_a:
            self._current_fine_at_s = now_s
        if now_s - self._current_fine_at_s > _CUT_OFF_S:
            self.release()  # where they are, since lowering would strain a jammed leg further
            raise PowerLossError(
                f"The current stayed above {hardware.max_current_a:g} A. Look for a jammed leg."
            )
        if now_s - self._voltage_fine_at_s > _CUT_OFF_S:  # goals still go out, to lower the body
            raise RobotError(
                f"The supply stayed below {hardware.min_voltage_v:g} V. Charge the battery."
            )

    def _read(self, patience_s: float = 0, first: bytes = b"") -> tuple[list[int], Reading]:
        """The stored pulses and the inputs.

        A reply repeats its request's first index. A second, short request with another index each
        time thus tells this reply from a stale one, and shows that no byte was added or dropped.
        """
        self._tag = (self._tag + 1) % _SERVOS
        whole = get_frame(0, _READABLE)
        tag = get_frame(self._tag, 1)
        # Some forks end each reply with one more byte, which has bit 7 set.
        pattern = rb"%b([\0-\x7f]{%d})[\x80-\xff]?%b" % (whole, 2 * _READABLE, re.escape(tag))
        heard = bytearray()

        def find_reply(data: bytes) -> list[int] | None:
            heard[:] = heard[-_KEPT_BYTES:] + data
            return next(filter(_is_plausible, map(decode, re.findall(pattern, heard))), None)

        patience_s = patience_s or self._hardware.max_silence_s
        values = self._link.ask(first + whole + tag, find_reply, patience_s)
        return values[:_SERVOS], to_reading(values[_SERVOS:])

    def _not_stored_error(self) -> RobotError:
        return RobotError(
            f"The board on {self._link.name} does not store the pulses that it is sent. Try "
            "another cable, and close any other program that uses the port."
        )


def _all_stored(sent: list[int], stored: list[int]) -> bool:
    """A pulse of 0 stops an output and leaves its stored pulse alone."""
    return all(pulse in (0, kept) for pulse, kept in zip(sent, stored, strict=True))


def _is_plausible(values: list[int]) -> bool:
    pulses = values[:_SERVOS]
    *levels, voltage = values[_SERVOS:]
    return (
        all(pulse == 0 or _LOW_US <= pulse <= _HIGH_US for pulse in pulses)
        and max(levels) <= _FULL_SCALE
        and voltage <= _MAX_SUPPLY
    )
