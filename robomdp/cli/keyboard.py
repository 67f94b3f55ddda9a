"""Single key presses, read without waiting for Enter."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

if sys.platform == "win32":
    import msvcrt

    @contextmanager
    def single_keys() -> Iterator[None]:
        yield

    def pressed() -> str:
        return "".join(msvcrt.getwch() for _ in iter(msvcrt.kbhit, False))

else:
    import select
    import termios
    import tty

    # Arrows and function keys send escape sequences, whose last letter is not a key press.
    _ESCAPE_SEQUENCE = re.compile(r"\x1b[\[O][\d;]*.")

    @contextmanager
    def single_keys() -> Iterator[None]:
        """Make the terminal pass on each key at once, and restore its settings afterwards."""
        settings = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)

    def pressed() -> str:
        """The keys pressed since the last call."""
        readable, _, _ = select.select([sys.stdin], [], [], 0)
        if not readable:
            return ""
        text = os.read(sys.stdin.fileno(), 1024).decode(errors="replace")
        return _ESCAPE_SEQUENCE.sub("", text)
