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

    _SPECIAL_KEY = re.compile(r"\x1b[\[O][\d;]*.")  # the left arrow, for one, ends in D

    @contextmanager
    def single_keys() -> Iterator[None]:
        settings = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield
        finally:
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)

    def pressed() -> str:
        """The keys pressed since the last call."""
        if not select.select([sys.stdin], [], [], 0)[0]:
            return ""
        return _SPECIAL_KEY.sub("", os.read(sys.stdin.fileno(), 1024).decode(errors="replace"))
