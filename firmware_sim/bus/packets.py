"""The servos' side of protocols 1.0 and 2.0: instructions in, status packets out."""

import re
import struct
from typing import NamedTuple

DAMAGED = -1  # in place of an instruction's code


class Instruction(NamedTuple):
    target: int
    code: int
    parameters: bytes
    length: int  # on the wire


class Version1:
    word = "B"  # the struct format of an address or a count

    def next_instruction(self, heard: bytearray) -> Instruction | None:
        """Consume bytes up to the end of the first packet, or to where a damaged one begins."""
        while match := re.search(rb"\xff\xff([^\xff])([\x02-\xff])", heard):
            target = match[1][0]
            end = 4 + match[2][0]  # the header, the ID and the length, and then that many bytes
            del heard[: match.start()]
            if len(heard) < end:
                break
            if heard[end - 1] == 255 - sum(heard[2 : end - 1]) % 256:
                instruction = Instruction(target, heard[4], bytes(heard[5 : end - 1]), end)
                del heard[:end]
                return instruction
            del heard[0]
            return Instruction(target, DAMAGED, b"", end)
        return None

    def status(self, source: int, error: int, data: bytes) -> bytes:
        fields = [source, len(data) + 2, error, *data]
        return bytes([255, 255, *fields, 255 - sum(fields) % 256])


class Version2:
    word = "H"

    def next_instruction(self, heard: bytearray) -> Instruction | None:
        while match := re.search(rb"(?s)\xff\xff\xfd\x00(...)", heard):
            target, length = struct.unpack("<BH", match[1])
            del heard[: match.start()]
            if 3 <= length <= 1024:
                end = 7 + length
                if len(heard) < end:
                    break
                if heard[end - 2 : end] == _crc(heard[: end - 2]):
                    body = re.sub(rb"(?<=\xff\xff\xfd)\xfd", b"", bytes(heard[7 : end - 2]))
                    del heard[:end]
                    return Instruction(target, body[0], body[1:], end)
                del heard[0]
                return Instruction(target, DAMAGED, b"", end)
            del heard[0]
        return None

    def status(self, source: int, error: int, data: bytes) -> bytes:
        body = re.sub(rb"(?<=\xff\xff\xfd)", b"\xfd", bytes([0x55, error]) + data)
        packet = b"\xff\xff\xfd\x00" + struct.pack("<BH", source, len(body) + 2) + body
        return packet + _crc(packet)


def _crc(packet: bytes | bytearray) -> bytes:
    """Division by x¹⁶ + x¹⁵ + x² + 1, for which a byte's remainder follows from its parity."""
    remainder = 0
    for byte in packet:
        top_byte = remainder >> 8 ^ byte
        remainder = (
            (remainder & 255) << 8
            ^ top_byte << 1
            ^ top_byte << 2
            ^ 0x8003 * (top_byte.bit_count() & 1)
        )
    return struct.pack("<H", remainder)
