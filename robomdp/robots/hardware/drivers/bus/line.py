"""Reading and writing registers on a half-duplex servo bus.

A reply does not say which request it answers, so its size serves as a sequence number. While
replies to an earlier request may still come, the next request asks for one byte more. Bytes never
overtake each other, so once that request is answered, no older reply can follow.

Only one side can send at a time, so nothing is sent while servos may still be answering.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from robomdp.errors import RobotError
from robomdp.robots.hardware.drivers.bus.families import Family, Register
from robomdp.robots.hardware.link import Link, NoReplyError

_PENDING_SIZES = 6  # how many earlier requests' sizes are avoided
_SMALLEST = 3  # in protocol 1.0, the echo of a request looks like a reply of two bytes
_LONGEST_DELAY_S = 0.00051  # that a servo can be set to wait before it answers
_USB_FRAME_S = 0.002  # requests that are closer together may be sent as one, and collide
_STALL_S = 0.04  # no servo restarts faster
_REBOOT_S = 3.0
_WRITE_ATTEMPTS = 12


@dataclass(slots=True)
class RegisterValues:
    """A block of one servo's control table, as it answered. Index it with a `Register`."""

    error: int
    block: bytes
    start: int
    heard_at_s: float

    def __getitem__(self, register: Register) -> int:
        return register.decode(self.block, self.start)


class Line:
    def __init__(self, link: Link, family: Family, patience_s: float) -> None:
        self.link = link
        self._family = family
        self._framing = family.framing
        self._patience_s = patience_s
        self._pending_sizes: list[int] = []
        self._written_at_s = 0.0  # when the writes so far will have left the adapter
        self.stalled = False  # set here when a servo was silent for long enough to have restarted

    def read(
        self,
        servos: Sequence[int],
        *registers: Register,
        meanwhile: Callable[[], None] | None = None,
    ) -> dict[int, RegisterValues]:
        """Read all these servos, or raise `NoReplyError`. `meanwhile` runs between requests."""
        start, size = _extent(registers)
        answers: dict[int, RegisterValues] = {}
        for group in self.groups(servos):
            if answers and meanwhile:
                meanwhile()
            answers |= self._ask(group, start, self._unused_size(size))
        return answers

    def scan(
        self, servos: Sequence[int], enough: int, *registers: Register
    ) -> dict[int, RegisterValues]:
        """Read those servos that answer, up to `enough`. Silent ones cost little time."""
        start, size = _extent(registers)
        size = self._unused_size(size)
        collector = _ReplyCollector(self._family, servos, enough, start, size)
        self._pending_sizes.append(size)
        busy_s = self._busy_s(self._framing.read([0], start, size), 1, size)
        time.sleep(self._backlog_s())
        empty_rounds = 0
        while empty_rounds < 2 and not collector.full:
            before = len(collector.answers)
            for servo in servos:
                if not (servo in collector.answers or collector.full):
                    self.link.send(self._framing.read([servo], start, size))
                    self.link.listen(collector.take, busy_s + _USB_FRAME_S)
                    self._wait_for_free_line(busy_s)
            self.link.listen(collector.take, self._patience_s / 4)
            empty_rounds = 0 if len(collector.answers) > before else empty_rounds + 1
        return {servo: collector.answers[servo] for servo in servos if servo in collector.answers}

    def write(self, register: Register, values: Mapping[int, int]) -> None:
        """Write once. Servos do not acknowledge this."""
        if values:
            frame = self._framing.write(register.address, register.size, values)
            self.link.send(frame)
            start_s = max(self._written_at_s, self.link.sent_at_s)
            self._written_at_s = start_s + self._seconds(len(frame), 0, 0)

    def write_and_verify(
        self, register: Register, values: Mapping[int, int], tolerance: int = 0
    ) -> None:
        """Write, and read back until every servo has its value."""
        for _ in range(_WRITE_ATTEMPTS):
            self.write(register, values)
            answers = self.read(list(values), register)
            values = {s: v for s, v in values.items() if abs(answers[s][register] - v) > tolerance}
            if not values:
                return
        servo, value = next(iter(values.items()))
        raise RobotError(
            f"Servo {servo} does not take the value {value} in register {register.address}. "
            "Switch its power off and on."
        )

    def reboot(self, servos: Sequence[int]) -> None:
        """Returns once they all answer again, or after a timeout."""
        for servo in servos:
            request = self._framing.reboot(servo)
            self.link.send(request)
            self._wait_for_free_line(self._busy_s(request, 1, 0))
        deadline_s = time.perf_counter() + _REBOOT_S
        while servos and time.perf_counter() < deadline_s:
            time.sleep(_STALL_S)
            awake = self.scan(servos, len(servos), self._family.torque)
            servos = [servo for servo in servos if servo not in awake]

    def groups(self, servos: Sequence[int]) -> list[Sequence[int]]:
        """The servos of each round trip."""
        return [servos] if self._family.sync_read and servos else [[servo] for servo in servos]

    def wire_s(self, servos: Sequence[int], *registers: Register) -> float:
        """How long the bytes of a read take."""
        start, size = _extent(registers)
        requests = sum(len(self._framing.read(group, start, size)) for group in self.groups(servos))
        return self._seconds(requests, len(servos), size)

    def _ask(self, servos: Sequence[int], start: int, size: int) -> dict[int, RegisterValues]:
        collector = _ReplyCollector(self._family, servos, len(servos), start, size)
        request = self._framing.read(servos, start, size)
        busy_s = self._busy_s(request, len(servos), size)
        self._pending_sizes.append(size)
        retries = self.link.retries
        start_s = time.perf_counter()

        def take(data: bytes) -> bool | None:
            collector.note_attempt(self.link.retries)
            return collector.take(data)

        try:
            self.link.ask(request, take, self._patience_s, self._backlog_s() + busy_s)
        except NoReplyError as error:
            self._wait_for_free_line(busy_s)
            silent = next(servo for servo in servos if servo not in collector.answers)
            raise NoReplyError(
                f"Servo {silent} on {self.link.name} gave no answer for {self._patience_s:g} s. "
                "Check the cables and the power."
            ) from error
        self._pending_sizes = []
        self._written_at_s = 0.0
        if self.link.retries > retries:
            self._pending_sizes = [size]
            self.stalled |= time.perf_counter() - start_s > busy_s + _STALL_S
            # The servos behind the one that was missed answer again too.
            self._wait_for_free_line(busy_s)
        return collector.answers

    def _backlog_s(self) -> float:
        return max(0, self._written_at_s - time.perf_counter())

    def _wait_for_free_line(self, busy_s: float) -> None:
        """Sleep until the latest request and its replies have left the line."""
        time.sleep(max(0, self.link.sent_at_s + busy_s + _USB_FRAME_S - time.perf_counter()))

    def _unused_size(self, size: int) -> int:
        size = max(size, _SMALLEST)
        pending = self._pending_sizes[-_PENDING_SIZES:]
        while size in pending:
            size += 1
        return size

    def _busy_s(self, request: bytes, replies: int, size: int) -> float:
        return self._seconds(len(request), replies, size) + replies * _LONGEST_DELAY_S

    def _seconds(self, sent: int, replies: int, size: int) -> float:
        return 10 * (sent + replies * (size + self._framing.reply_overhead)) / self.link.baud


class _ReplyCollector:
    """Collects the replies to one request."""

    def __init__(
        self, family: Family, servos: Sequence[int], enough: int, start: int, size: int
    ) -> None:
        self._framing = family.framing
        self._servos = servos
        self._enough = enough
        self._start = start
        self._size = size
        self._received = bytearray()
        self._attempt = -1
        self.answers: dict[int, RegisterValues] = {}

    @property
    def full(self) -> bool:
        return len(self.answers) >= self._enough

    def note_attempt(self, attempt: int) -> None:
        """Drop leftover bytes when the request is repeated.

        Otherwise the next header could complete a frame that has lost an FF, with a valid checksum.
        """
        if attempt != self._attempt:
            self._attempt = attempt
            self._received.clear()

    def take(self, data: bytes) -> bool | None:
        self._received += data
        for servo, error, block in self._framing.take_replies(self._received, self._size):
            if servo in self._servos:
                self.answers[servo] = RegisterValues(error, block, self._start, time.perf_counter())
        return self.full or None


def _extent(registers: Sequence[Register]) -> tuple[int, int]:
    """The address and the size of the smallest block that holds all these registers."""
    start = min(register.address for register in registers)
    return start, max(register.address + register.size for register in registers) - start
