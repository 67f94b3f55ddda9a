"""Frames on the wire, the same for host and board.

A frame is END, then version, kind, sequence number, payload and CRC-32 with END and ESCAPE
escaped as in SLIP, then END. Since END occurs nowhere else, damage never reaches the next frame.
"""

import struct
from binascii import crc32

VERSION = 1
MAX_FRAME_BYTES = 500  # MicroPython's input buffer holds 512

HELLO, ARM, MOVE, READ, STOP, QUIT = b"HAMRSQ"  # requests
IDENTITY, STATUS = b"is"  # replies, which therefore differ from an echo

POWER, TILT, POSITIONS = 1, 2, 4  # what a board senses besides switches
RELEASED, ARMED, LOWERING = range(3)  # its state
BOOTED, ASKED, SILENCE, LOW_VOLTAGE, HIGH_CURRENT = range(5)  # why it is not armed

_END, _ESCAPE = b"\xc0", b"\xdb"
_ESCAPED_END, _ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"


def pack(words: list[int]) -> bytes:
    """Every number in a payload is a signed little-endian word of 16 bits."""
    return struct.pack("<" + str(len(words)) + "h", *words)


def unpack(payload: bytes) -> list[int]:
    count = len(payload) // 2
    return list(struct.unpack("<" + str(count) + "h", payload[: 2 * count]))


def encode(kind: int, sequence: int, payload: bytes = b"", version: int = VERSION) -> bytes:
    content = struct.pack("<BBH", version, kind, sequence) + payload
    return _END + _escaped(content + struct.pack("<I", crc32(content))) + _END


class Decoder:
    """Picks whole frames out of a stream, however it is cut up and whatever lies between them."""

    def __init__(self) -> None:
        self._unfinished = b""

    def feed(self, data: bytes) -> list[tuple[int, int, int, bytes]]:
        """The version, kind, sequence number and payload of each frame that `data` completes."""
        pieces = (self._unfinished + data).split(_END)
        self._unfinished = pieces.pop()[: MAX_FRAME_BYTES + 1]
        frames = []
        for piece in pieces:
            content = piece.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
            if len(content) < 8 or len(piece) > MAX_FRAME_BYTES or _escaped(content) != piece:
                continue
            if content[-4:] == struct.pack("<I", crc32(content[:-4])):
                version, kind, sequence = struct.unpack("<BBH", content[:4])
                frames.append((version, kind, sequence, content[4:-4]))
        return frames


def _escaped(content: bytes) -> bytes:
    return content.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END)
