"""Finding out which board is on a port. The probe harms no board, and bus servos ignore it."""

import re

from robomdp.errors import RobotError
from robomdp.firmware import codec
from robomdp.robots.hardware.link import Link
from robomdp.robots.serial_port import usb_id

_CHICA_READ = b"\xc7\x00\x01"  # the first stored pulse
_CHICA_REPLY = re.compile(re.escape(_CHICA_READ) + rb"[\0-\x7f]{2}")
# The byte 01 is Ctrl-A to MicroPython's prompt, which then enters its raw mode and says so.
_RAW_PROMPT = b"raw REPL"
_LEAVE_RAW_PROMPT = b"\x02"
_MICROPYTHON_USB_ID = "2e8a:0005"  # identifies it even if its program reads no input
_PATIENCE_S = 0.1  # a board on USB answers within some milliseconds


class OtherDeviceError(RobotError):
    """The port leads to another kind of device than the config is for."""


def refuse_boards(link: Link) -> None:
    """Raise `OtherDeviceError`, with the remedy, if a board answers."""
    heard = bytearray()

    def recognise(data: bytes) -> str | None:
        heard.extend(data)
        return _board_in(bytes(heard))

    link.send(_CHICA_READ + codec.encode(codec.HELLO, 0))
    link.listen(recognise, _PATIENCE_S)
    board = _board_in(bytes(heard))
    if _RAW_PROMPT in heard:
        link.send(_LEAVE_RAW_PROMPT)
    if not board and (_RAW_PROMPT in heard or usb_id(link.name) == _MICROPYTHON_USB_ID):
        board = "MicroPython, and not robomdp's firmware. `robomdp robot flash` installs that."
    if board:
        raise OtherDeviceError(f"{link.name} is a board that runs {board}")


def _board_in(heard: bytes) -> str | None:
    if _CHICA_REPLY.search(heard):
        return "the Chica firmware. Give --config chica, or a config that extends it."
    if any(kind == codec.IDENTITY for _, kind, _, _ in codec.Decoder().feed(heard)):
        return "robomdp's firmware. Give --config servo2040, or a config that extends it."
    return None
