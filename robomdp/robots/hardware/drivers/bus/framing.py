"""Frames of Dynamixel's protocols 1.0, which Feetech shares, and 2.0."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

BROADCAST = 254
_READ, _REBOOT, _STATUS, _SYNC_READ, _SYNC_WRITE = 0x02, 0x08, 0x55, 0x82, 0x83


class StatusPacket(NamedTuple):
    servo: int
    error: int
    data: bytes


class Framing(ABC):
    header: bytes
    word_size: int  # of an address or a count
    reply_overhead: int  # the bytes around a reply's data

    def read(self, servos: Sequence[int], address: int, size: int) -> bytes:
        if len(servos) == 1:
            return self.frame(servos[0], _READ, self._words(address, size))
        return self.frame(BROADCAST, _SYNC_READ, self._words(address, size) + bytes(servos))

    def write(self, address: int, size: int, values: Mapping[int, int]) -> bytes:
        """A sync write, which no servo acknowledges."""
        entries = (bytes([servo]) + v.to_bytes(size, "little") for servo, v in values.items())
        return self.frame(BROADCAST, _SYNC_WRITE, self._words(address, size) + b"".join(entries))

    def reboot(self, servo: int) -> bytes:
        return self.frame(servo, _REBOOT, b"")

    def take_replies(self, received: bytearray, size: int) -> list[StatusPacket]:
        """Remove the sound replies with `size` bytes of data, and all else that cannot begin one.

        Since the size is known, a damaged length never holds up the frames behind it.
        """
        replies: list[StatusPacket] = []
        start = 0
        while (found := received.find(self.header, start)) >= 0:
            end = found + self._length(received, found, size)
            if end > len(received):
                del received[:found]
                return replies
            if reply := self._reply(received, found, end, size):
                replies.append(reply)
            start = end if reply else found + 1
        del received[: max(start, len(received) - len(self.header) + 1)]
        return replies

    def _words(self, *words: int) -> bytes:
        return b"".join(word.to_bytes(self.word_size, "little") for word in words)

    @abstractmethod
    def frame(self, servo: int, instruction: int, parameters: bytes) -> bytes: ...

    @abstractmethod
    def _length(self, received: bytearray, start: int, size: int) -> int:
        """How long the frame at `start` is, if it is the kind that is wanted."""

    @abstractmethod
    def _reply(
        self, received: bytearray, start: int, end: int, size: int
    ) -> StatusPacket | None: ...


class Protocol1(Framing):
    header, word_size, reply_overhead = b"\xff\xff", 1, 6

    def frame(self, servo: int, instruction: int, parameters: bytes) -> bytes:
        body = bytes([servo, len(parameters) + 2, instruction]) + parameters
        return self.header + body + bytes([~sum(body) & 0xFF])

    def _length(self, received: bytearray, start: int, size: int) -> int:
        return size + self.reply_overhead

    def _reply(self, received: bytearray, start: int, end: int, size: int) -> StatusPacket | None:
        body = bytes(received[start + 2 : end])
        if body[0] >= BROADCAST or body[1] != size + 2 or sum(body) & 0xFF != 0xFF:
            return None
        # The checksum misses one in 256 added or dropped bytes, which then shift what follows.
        if not self.header.startswith(received[end : end + 2]):
            return None
        return StatusPacket(body[0], body[2], body[3:-1])


class Protocol2(Framing):
    header, word_size, reply_overhead = b"\xff\xff\xfd\x00", 2, 11
    _PLAIN, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"

    def frame(self, servo: int, instruction: int, parameters: bytes) -> bytes:
        body = (bytes([instruction]) + parameters).replace(self._PLAIN, self._STUFFED)
        frame = self.header + bytes([servo]) + self._words(len(body) + 2) + body
        return frame + self._words(crc(frame))

    def _length(self, received: bytearray, start: int, size: int) -> int:
        claimed = 7 + int.from_bytes(received[start + 5 : start + 7], "little")
        plain = size + self.reply_overhead
        return claimed if plain < claimed <= plain + (size + 1) // 3 else plain

    def _reply(self, received: bytearray, start: int, end: int, size: int) -> StatusPacket | None:
        frame = bytes(received[start:end])
        body = frame[7:-2].replace(self._STUFFED, self._PLAIN)
        if (
            body[0] != _STATUS
            or len(body) != size + 2
            or frame[5] + 256 * frame[6] != len(frame) - 7
        ):
            return None
        if crc(frame[:-2]) != frame[-2] + 256 * frame[-1]:
            return None
        return StatusPacket(frame[4], body[1], body[2:])


def _crc_of_byte(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def crc(data: bytes) -> int:
    value = 0
    for byte in data:
        value = (value << 8 & 0xFFFF) ^ _CRC_TABLE[value >> 8 ^ byte]
    return value
