"""Frames of Dynamixel's protocols 1.0, which Feetech shares, and 2.0."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

BROADCAST = 254
_READ = 0x02
_REBOOT = 0x08
_STATUS = 0x55
_SYNC_READ = 0x82
_SYNC_WRITE = 0x83


class StatusPacket(NamedTuple):
    """A servo's reply."""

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
        """Remove and return the valid replies with `size` bytes of data.

        Bytes that cannot begin a reply are removed too. Since the size is known, a damaged length
        field never holds up the frames behind it.
        """
        replies: list[StatusPacket] = []
        start = 0
        while (found := received.find(self.header, start)) >= 0:
            end = found + self._length(received, found, size)
            if end > len(received):
                del received[:found]
                return replies
            reply = self._reply(received, found, end, size)
            if reply:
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
    header = b"\xff\xff"
    word_size = 1
    reply_overhead = 6

    def frame(self, servo: int, instruction: int, parameters: bytes) -> bytes:
        body = bytes([servo, len(parameters) + 2, instruction]) + parameters
        return self.header + body + bytes([~sum(body) & 0xFF])

    def _length(self, received: bytearray, start: int, size: int) -> int:
        return size + self.reply_overhead

    def _reply(self, received: bytearray, start: int, end: int, size: int) -> StatusPacket | None:
        body = bytes(received[start + len(self.header) : end])
        servo, length, error = body[:3]
        if servo >= BROADCAST or length != size + 2 or sum(body) & 0xFF != 0xFF:
            return None
        # The checksum misses one in 256 added or dropped bytes, which then shift what follows.
        if not self.header.startswith(received[end : end + 2]):
            return None
        return StatusPacket(servo, error, body[3:-1])  # the last byte is the checksum


class Protocol2(Framing):
    header = b"\xff\xff\xfd\x00"
    word_size = 2
    reply_overhead = 11
    # Inside a frame, an extra byte is "stuffed" in after anything that looks like the header.
    _PLAIN = b"\xff\xff\xfd"
    _STUFFED = b"\xff\xff\xfd\xfd"
    # The offsets of a frame's fields. The body begins with the instruction, and a CRC follows it.
    _ID_AT = 4
    _LENGTH_AT = 5
    _BODY_AT = 7
    _CRC_BYTES = 2

    def frame(self, servo: int, instruction: int, parameters: bytes) -> bytes:
        body = (bytes([instruction]) + parameters).replace(self._PLAIN, self._STUFFED)
        frame = self.header + bytes([servo]) + self._words(len(body) + 2) + body
        return frame + self._words(crc(frame))

    def _length(self, received: bytearray, start: int, size: int) -> int:
        length_field = received[start + self._LENGTH_AT : start + self._BODY_AT]
        claimed = self._BODY_AT + int.from_bytes(length_field, "little")
        unstuffed = size + self.reply_overhead
        most_stuffing = (size + 1) // 3
        return claimed if unstuffed < claimed <= unstuffed + most_stuffing else unstuffed

    def _reply(self, received: bytearray, start: int, end: int, size: int) -> StatusPacket | None:
        frame = bytes(received[start:end])
        crc_at = len(frame) - self._CRC_BYTES
        body = frame[self._BODY_AT : crc_at].replace(self._STUFFED, self._PLAIN)
        length = frame[self._LENGTH_AT] + 256 * frame[self._LENGTH_AT + 1]
        if body[0] != _STATUS or len(body) != size + 2 or length != len(frame) - self._BODY_AT:
            return None
        if crc(frame[:crc_at]) != frame[crc_at] + 256 * frame[crc_at + 1]:
            return None
        return StatusPacket(frame[self._ID_AT], body[1], body[2:])  # the error byte, then the data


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
