"""The driver for boards that run robomdp's firmware."""

import math
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.firmware import codec
from robomdp.robots.hardware.driver import (
    Device,
    PowerLossError,
    Reading,
    ServoRange,
    SilenceError,
    hardware_of,
    require_supply,
)
from robomdp.robots.hardware.link import Link, NoReplyError

_BOOT_S = 2.0  # some boards restart when their port is opened
_QUIT_S = 0.3
_RELAY_CLOSING_S = 0.2
_NO_SUPPLY_V = 1.0
# A real move takes half as long again as a dry run, and a garbage collection may come on top.
_REPLY_PER_DRY_RUN = 3
_LARGEST_WORD = 0x7FFF
_IDENTITY_BYTES = 10  # five words, before the serial number and the name
_FLASH = "Run `robomdp robot flash`."
_ERRORS = {
    codec.SILENCE: SilenceError,
    codec.BOOTED: PowerLossError,
    codec.HIGH_CURRENT: PowerLossError,
}


class OwnFirmware:
    def __init__(self, link: Link, config: Config) -> None:
        self._link = link
        # The firmware has one speed limit, which must not hold back the fastest joint.
        others_rad_s = [table.max_speed_rad_s or 0 for table in config.servo.joints.values()]
        self._max_speed_rad_s = max([config.servo.max_speed_rad_s, *others_rad_s])
        self._hardware = hardware_of(config)
        self._decoder = codec.Decoder()
        self._sequence = 0
        self._armed = False
        self._reply_s = 0.0  # after which a reply is overdue

    def identify(self) -> Device:
        # Always the same bytes, which neither interrupt a booting MicroPython nor mean anything
        # to the Chica firmware.
        self._sequence = 0
        self._armed = False
        try:
            payload = self._ask(codec.HELLO, [], codec.IDENTITY, _BOOT_S)
        except NoReplyError as error:
            raise NoReplyError(
                f"No robomdp firmware answers on {self._link.name}. If this is the right port, "
                "press the board's reset button. For the Chica firmware or bus servos, give their "
                "--config. For a bare board, run `robomdp robot flash`."
            ) from error
        words = codec.unpack(payload[:_IDENTITY_BYTES])
        self._channels, self._switches, self._senses, low, high = words
        serial, _, name = payload[_IDENTITY_BYTES:].decode(errors="replace").partition(" ")
        self._measure_reply_time()
        return Device(
            name=name,
            serial=serial,
            channels=tuple(range(1, self._channels + 1)),
            count_range=(low, high),
            switches=self._switches,
            watchdog=True,
            measures_voltage=bool(self._senses & codec.POWER),
        )

    def dry_run(self) -> None:
        if self._armed:
            raise RobotError("A dry run would switch the servos off. Release them first.")
        self._status(codec.MOVE, [0] * self._channels)

    def arm(self, ranges: Mapping[int, ServoRange]) -> None:
        """The board closes the supply's relay, if it has one, but sends no pulse yet."""
        self.release()
        hardware = self._hardware
        settings = [
            1000 * hardware.max_silence_s,
            hardware.counts_per_rad * self._max_speed_rad_s,
            hardware.counts_per_rad * hardware.gentle_speed_rad_s,
            1000 * hardware.min_voltage_v,
            1000 * hardware.max_current_a,
        ]
        words = [min(math.ceil(setting), _LARGEST_WORD) for setting in settings]
        for servo_range in map(ranges.get, range(1, self._channels + 1)):
            words += (
                [servo_range.low, servo_range.high, servo_range.rest or 0]
                if servo_range
                else [0, 0, 0]
            )
        state, cause, *_ = self._status(codec.ARM, words)
        if state != codec.ARMED:
            raise RobotError(self._explain(cause))
        self._armed = True
        self._await_supply()

    def read_supply(self) -> Reading:
        """Arm for a moment with every servo off, so that a relay closes. Nothing moves."""
        self.arm({})
        reading = self.exchange({})
        self.release()
        return reading

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        pulses = [goals.get(channel + 1, 0) for channel in range(self._channels)] if goals else []
        state, cause, switch_bits, *words = self._status(
            codec.MOVE if goals else codec.READ, pulses
        )
        if state != codec.ARMED and (self._armed or goals):
            raise _ERRORS.get(cause, RobotError)(self._explain(cause))
        voltage_v = current_a = tilt_rad = None
        if self._senses & codec.POWER:
            voltage_v = words.pop(0) / 1000
            current_a = words.pop(0) / 1000
            if not self._armed and voltage_v < self._hardware.min_voltage_v:
                voltage_v = None  # it may be behind the open relay
        if self._senses & codec.TILT:
            tilt_rad = words.pop(0) / 1000, words.pop(0) / 1000
        return Reading(
            switches=tuple(bool(switch_bits >> switch & 1) for switch in range(self._switches)),
            positions=dict(enumerate(words, 1)) if self._senses & codec.POSITIONS else None,
            tilt_rad=tilt_rad,
            voltage_v=voltage_v,
            current_a=current_a,
        )

    def release_servos(self, channels: Collection[int]) -> None:
        """There is nothing to send: a servo that has no goal gets no pulses."""

    def release(self) -> None:
        """The board first lowers the body, if it is not down yet."""
        self._armed = False
        deadline_s = time.perf_counter() + 1 + 2 * math.pi / self._hardware.gentle_speed_rad_s
        while self._status(codec.STOP, [])[0] != codec.RELEASED:
            if time.perf_counter() > deadline_s:
                raise RobotError("The board does not release the servos. Switch their power off.")
            time.sleep(0.01)

    def quit(self) -> None:
        """If firmware of any version is running, make it leave for MicroPython's prompt."""
        self._sequence = 0
        with suppress(RobotError):  # there is none, or it is of another version
            self._ask(codec.QUIT, [], codec.STATUS, _BOOT_S)
        time.sleep(_QUIT_S)

    def _measure_reply_time(self) -> None:
        """Firmware 0.1.0 is twice as slow and executes each repeat, so early ones overload it."""
        self._reply_s = math.inf
        times_s = []
        for _ in range(3):
            start_s = time.perf_counter()
            self.dry_run()
            times_s.append(time.perf_counter() - start_s)
        self._reply_s = _REPLY_PER_DRY_RUN * min(times_s)

    def _await_supply(self) -> None:
        """Give the relay time to close, and then refuse a supply that is too low."""
        deadline_s = time.perf_counter() + _RELAY_CLOSING_S
        is_overdue = False
        while not is_overdue:
            is_overdue = time.perf_counter() > deadline_s
            reading = self.exchange({})
            if reading.voltage_v is None or reading.voltage_v >= self._hardware.min_voltage_v:
                return
        self.release()
        if (reading.voltage_v or 0) < _NO_SUPPLY_V:
            raise RobotError(
                f"The servos' supply is at {reading.voltage_v:.1f} V. Switch it on. If it goes "
                f"through a relay, the board's firmware may be too old to close that. {_FLASH}"
            )
        require_supply(reading, self._hardware)

    def _status(self, kind: int, words: list[int]) -> list[int]:
        self._sequence = self._sequence % 0xFFFF + 1
        return codec.unpack(self._ask(kind, words, codec.STATUS, self._hardware.max_silence_s))

    def _ask(self, kind: int, words: list[int], reply_kind: int, patience_s: float) -> bytes:
        def find_reply(data: bytes) -> bytes | None:
            for version, found_kind, sequence, payload in self._decoder.feed(data):
                if (found_kind, sequence) != (reply_kind, self._sequence):
                    continue
                if version != codec.VERSION:
                    raise RobotError(
                        f"The board speaks protocol {version}, and this robomdp speaks "
                        f"{codec.VERSION}. {_FLASH}"
                    )
                return payload
            return None

        request = codec.encode(kind, self._sequence, codec.pack(words))
        reply_s = min(self._reply_s, patience_s / 4)  # there must be time left for repeats
        return self._link.ask(request, find_reply, patience_s, reply_s=reply_s)

    def _explain(self, cause: int) -> str:
        hardware = self._hardware
        return {
            codec.BOOTED: "The board restarted. Check that the servos do not starve it of power.",
            codec.ASKED: "The board was told to stop, by its button or another program.",
            codec.SILENCE: f"The board heard nothing for {hardware.max_silence_s:g} s and lay "
            "down. Check the cable, and that this computer is not overloaded.",
            codec.LOW_VOLTAGE: f"The supply stayed below {hardware.min_voltage_v:g} V. "
            "Charge the battery.",
            codec.HIGH_CURRENT: f"The current stayed above {hardware.max_current_a:g} A. "
            "Look for a jammed leg.",
        }.get(cause, f"The board stopped, with the unknown cause {cause}. {_FLASH}")
