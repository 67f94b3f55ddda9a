"""The firmware's core: it answers requests, and keeps the servos safe with or without a host.

A MOVE has a few milliseconds on an RP2040. There `min` and `max` take five times as long as a
comparison, so its code does without them.
"""

from array import array

from . import codec
from .board import Board, Stream

TYPE_CHECKING = False  # MicroPython has no `typing`
if TYPE_CHECKING:
    from collections.abc import Callable

MAX_SILENCE_MS = 2000  # the longest that a host may ask for
SUSTAINED_MS = 1000  # every step causes shorter voltage dips and current surges
_PULSE_PERIOD_MS = 20
_UPDATE_MS = 5
_SETTINGS = 5  # words of an ARM request before those of the servo channels


def _since(now_ms: int, then_ms: int) -> int:
    return (now_ms - then_ms) & 0x3FFFFFFF  # MicroPython's clock wraps after 12 days


class Firmware:
    """Call `poll` every few milliseconds, for as long as `running` is true."""

    def __init__(self, clock_ms: "Callable[[], int]", stream: Stream, board: Board) -> None:
        self.state, self.cause = codec.RELEASED, codec.BOOTED
        self._clock_ms, self._stream, self._board = clock_ms, stream, board
        self._decoder = codec.Decoder()
        self._quitting = False
        self._last_request: tuple[int, int, int, bytes] | None = None
        self._last_reply = b""
        self._now = self._heard_at = self._driven_at = self._checked_at = clock_ms()
        self._release(codec.BOOTED)

    @property
    def running(self) -> bool:
        return not self._quitting or self.state != codec.RELEASED

    def poll(self) -> None:
        data = self._stream.read()
        self._now = self._clock_ms()
        if data:
            for request in self._decoder.feed(data):
                self._answer(request)
        if self.state == codec.RELEASED:
            return
        if _since(self._now, self._heard_at) >= self._silence_ms:
            self._lower(codec.SILENCE)
        if self.state == codec.LOWERING:
            self._continue_lowering()
        self._slew()
        if _since(self._now, self._checked_at) >= _PULSE_PERIOD_MS:
            self._check_power()

    def quit(self) -> None:
        """Lower the body, release the servos, and then stop `running`."""
        self._quitting = True
        self._lower(codec.ASKED)

    def _answer(self, request: tuple[int, int, int, bytes]) -> None:
        version, kind, sequence, payload = request
        # HELLO and QUIT work across versions, so that old firmware can be named and replaced.
        if kind == codec.HELLO:
            self._lower(codec.ASKED)  # a new host does not inherit a standing robot
            self._last_request = None
            self._stream.write(codec.encode(codec.IDENTITY, sequence, self._identity()))
            return
        if request != self._last_request:  # a repeat gets the same reply, and costs no more work
            if not self._obey(version, kind, payload):
                return
            self._last_request = request
            self._last_reply = codec.encode(codec.STATUS, sequence, self._status())
        self._heard_at = self._now
        self._stream.write(self._last_reply)

    def _obey(self, version: int, kind: int, payload: bytes) -> bool:
        """Returns whether the request is valid."""
        channels = self._board.channels
        if kind == codec.QUIT:
            self.quit()
        elif version != codec.VERSION:
            return False
        elif kind == codec.MOVE and len(payload) == 2 * channels:
            self._move(array("h", payload))  # a list would take 0.2 ms to make
        elif kind == codec.ARM and len(payload) == 2 * (_SETTINGS + 3 * channels):
            self._arm(codec.unpack(payload))
        elif kind == codec.STOP:
            self._lower(codec.ASKED)
        elif kind != codec.READ:
            return False
        return True

    def _identity(self) -> bytes:
        board = self._board
        senses = codec.POWER if board.read_power() else 0
        senses |= codec.TILT if board.read_tilt() else 0
        senses |= codec.POSITIONS if board.read_positions() else 0
        low, high = board.pulse_range_us
        words = [board.channels, board.switches, senses, low, high]
        return codec.pack(words) + (board.serial + " " + board.name).encode()

    def _status(self) -> bytes:
        board = self._board
        words = [self.state, self.cause, board.read_switches()]
        return codec.pack(words + board.read_power() + board.read_tilt() + board.read_positions())

    def _arm(self, words: list[int]) -> None:
        if any(self._pulses) or self._quitting or min(words[:3]) < 1:
            return
        self._silence_ms = min(words[0], MAX_SILENCE_MS)
        self._slew_us_s, self._lowering_us_s, self._min_mv, self._max_ma = words[1:_SETTINGS]
        low, high = self._board.pulse_range_us
        bounded = [word and min(max(word, low), high) for word in words[_SETTINGS:]]
        self._limits = [bounded[at : at + 3] for at in range(0, len(bounded), 3)]
        self._voltage_good_at = self._current_good_at = self._now
        self.state = codec.ARMED
        self._board.switch_supply(True)

    def _move(self, pulses_us: "array[int]") -> None:
        if self.state != codec.ARMED:
            return
        targets, limits = self._targets, self._limits
        for channel in range(len(targets)):
            pulse = pulses_us[channel]
            low, high, _ = limits[channel]
            if not (pulse and low):
                pulse = 0
            elif pulse > high:
                pulse = high
            elif pulse < low:
                pulse = low
            targets[channel] = pulse
        self._slew()

    def _slew(self) -> None:
        """Move toward the targets under the slew limit, by one pulse period's travel at most."""
        pulses, targets = self._pulses, self._targets
        waited_ms = _since(self._now, self._driven_at)
        if waited_ms < _UPDATE_MS or pulses == targets:
            return
        if waited_ms > _PULSE_PERIOD_MS:
            waited_ms = _PULSE_PERIOD_MS
        reach = self._slew_us_s * waited_ms // 1000 or 1
        for channel in range(len(pulses)):
            pulse, target = pulses[channel], targets[channel]
            # The position of a servo that was off is unknown, so it goes straight to its target.
            if pulse and target:
                if target > pulse + reach:
                    target = pulse + reach
                elif target < pulse - reach:
                    target = pulse - reach
            pulses[channel] = target
        self._driven_at = self._now
        self._board.drive(self._pulses)

    def _lower(self, cause: int) -> None:
        if self.state != codec.ARMED:
            return
        self.state, self.cause = codec.LOWERING, cause
        self._last_request = None  # its reply no longer holds
        self._lowering_at, self._lowering_from = self._now, self._pulses[:]
        self._rest = self._pulses[:]
        farthest_us = 0
        for channel, (low, high, rest) in enumerate(self._limits):
            if self._pulses[channel] and rest:
                self._rest[channel] = min(max(rest, low), high)
                farthest_us = max(farthest_us, abs(self._rest[channel] - self._pulses[channel]))
        self._lowering_ms = 1 + 1000 * farthest_us // self._lowering_us_s

    def _continue_lowering(self) -> None:
        """All joints arrive together, so the body stays level."""
        if self._pulses == self._rest:
            self._release(self.cause)
            return
        done_ms = min(_since(self._now, self._lowering_at), self._lowering_ms)
        for channel, start in enumerate(self._lowering_from):
            travel = self._rest[channel] - start
            self._targets[channel] = start + travel * done_ms // self._lowering_ms

    def _check_power(self) -> None:
        self._checked_at, power = self._now, self._board.read_power()
        if not power or power[0] >= self._min_mv:
            self._voltage_good_at = self._now
        if not power or power[1] <= self._max_ma:
            self._current_good_at = self._now
        if _since(self._now, self._current_good_at) >= SUSTAINED_MS:
            self._release(codec.HIGH_CURRENT)  # something is jammed, and lowering would force it
        elif _since(self._now, self._voltage_good_at) >= SUSTAINED_MS:
            self._lower(codec.LOW_VOLTAGE)

    def _release(self, cause: int) -> None:
        self.state, self.cause = codec.RELEASED, cause
        self._last_request = None
        self._pulses, self._targets = [0] * self._board.channels, [0] * self._board.channels
        self._board.drive(self._pulses)
        self._board.switch_supply(False)
