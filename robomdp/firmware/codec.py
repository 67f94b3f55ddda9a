"""Frames on the wire, the same for host and board.

A frame is END, then version, kind, sequence number, payload and CRC-32 with END and ESCAPE
escaped as in SLIP, then END. Since END occurs nowhere else, damage never reaches the next frame.
"""

import struct
from array import array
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
_CRC_RESIDUE = 0x2144DF1C  # the CRC-32 of any bytes that end in their own CRC-32


def pack(words: list[int]) -> bytes:
    """Every number in a payload is a signed 16-bit word, little-endian as host and board are."""
    return bytes(array("h", words))


def unpack(payload: bytes) -> list[int]:
    return list(array("h", payload[: len(payload) // 2 * 2]))


def encode(kind: int, sequence: int, payload: bytes = b"", version: int = VERSION) -> bytes:
    content = struct.pack("<BBH", version, kind, sequence) + payload
    return _END + _escaped(content + struct.pack("<I", crc32(content))) + _END


class Decoder:
    """Picks whole frames out of a stream, however it is cut up and whatever lies between them."""

    def __init__(self) -> None:
        self._unfinished = self._last_piece = b""
        self._last_frame: tuple[int, int, int, bytes] | None = None

    def feed(self, data: bytes) -> list[tuple[int, int, int, bytes]]:
        """The version, kind, sequence number and payload of each frame that `data` completes."""
        pieces = (self._unfinished + data).split(_END)
        self._unfinished = pieces.pop()[: MAX_FRAME_BYTES + 1]
        frames = []
        for piece in pieces:
            if not 8 <= len(piece) <= MAX_FRAME_BYTES:
                continue
            if piece != self._last_piece:  # a repeat is not decoded again
                self._last_piece, self._last_frame = piece, _decoded(piece)
            if self._last_frame:
                frames.append(self._last_frame)
        return frames


def _decoded(piece: bytes) -> tuple[int, int, int, bytes] | None:
    content = _unescaped(piece) if _ESCAPE in piece else piece
    if len(content) < 8 or crc32(content) != _CRC_RESIDUE:
        return None
    version, kind, sequence = struct.unpack_from("<BBH", content)
    return version, kind, sequence, content[4:-4]


def _escaped(content: bytes) -> bytes:
    return content.replace(_ESCAPE, _ESCAPED_ESCAPE).replace(_END, _ESCAPED_END)


def _unescaped(piece: bytes) -> bytes:
    """Empty if an escape is malformed."""
    content = piece.replace(_ESCAPED_END, _END).replace(_ESCAPED_ESCAPE, _ESCAPE)
    return content if _escaped(content) == piece else b""
