"""Single key presses, read without waiting for Enter."""

import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_POLL_S = 0.01
_JOIN_S = 1.0

if sys.platform == "win32":
    import msvcrt

    # Arrows and function keys send a prefix and then a letter.
    _ESCAPE_SEQUENCE = re.compile(r"[\x00\xe0](.)")
    _UNFINISHED_SEQUENCE = re.compile(r"[\x00\xe0]\Z")
    _ARROWS = {"H": "up", "P": "down", "M": "right", "K": "left"}

    @contextmanager
    def single_keys() -> Iterator[None]:
        yield

    _single_keys_across_suspension = single_keys

    def _typed() -> str:
        return "".join(msvcrt.getwch() for _ in iter(msvcrt.kbhit, False))

else:
    import select
    import termios
    import tty

    # Arrows and function keys send escape sequences, whose last letter is not a key press.
    _ESCAPE_SEQUENCE = re.compile(r"\x1b[\[O][\d;]*(.)")
    _UNFINISHED_SEQUENCE = re.compile(r"\x1b([\[O][\d;]*)?\Z")
    _ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}

    @contextmanager
    def single_keys() -> Iterator[None]:
        """Make the terminal pass on each key at once, and restore its settings afterwards."""
        settings = termios.tcgetattr(sys.stdin)
        tty.setcbreak(sys.stdin)
        try:
            yield
        finally:
            _restore(settings)

    @contextmanager
    def _single_keys_across_suspension() -> Iterator[None]:
        """Like `single_keys`, but Ctrl-Z gives the shell its terminal back as it was."""
        settings = termios.tcgetattr(sys.stdin)

        def suspend(*_: object) -> None:
            _restore(settings)
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)  # returns once the process continues
            signal.signal(signal.SIGTSTP, suspend)
            resume()

        def resume(*_: object) -> None:
            with suppress(termios.error):
                tty.setcbreak(sys.stdin)

        with single_keys():
            on_suspension = signal.signal(signal.SIGTSTP, suspend)
            on_continuation = signal.signal(signal.SIGCONT, resume)
            try:
                yield
            finally:
                signal.signal(signal.SIGTSTP, on_suspension)
                signal.signal(signal.SIGCONT, on_continuation)

    def _restore(settings: list) -> None:
        with suppress(termios.error):  # the terminal may have been closed
            termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, settings)

    def _typed() -> str:
        readable, _, _ = select.select([sys.stdin], [], [], 0)
        if not readable:
            return ""
        typed = os.read(sys.stdin.fileno(), 1024)
        if not typed:
            raise OSError("The terminal has been closed.")
        return typed.decode(errors="replace")


def pressed() -> str:
    """The keys pressed since the last call."""
    return _ESCAPE_SEQUENCE.sub("", _typed())


@contextmanager
def listening(on_key: Callable[[str, float], None], on_close: Callable[[], None]) -> Iterator[None]:
    """Pass each key to `on_key` from a thread, with the earliest time it can have been pressed.

    That is when the terminal's queue was last seen empty, by `time.monotonic`. So keys that piled
    up while this process was frozen are as old as the freeze.
    """
    is_over = threading.Event()

    def listen() -> None:
        empty_at_s = -math.inf
        unfinished = ""
        while not is_over.is_set():
            now_s = time.monotonic()
            try:
                typed = _typed()
            except OSError:
                on_close()
                return
            keys, unfinished = _split_keys(unfinished + typed)
            for key in keys:
                on_key(key, empty_at_s)
            if not typed:
                empty_at_s = now_s
                is_over.wait(_POLL_S)

    thread = threading.Thread(target=listen, name="keyboard", daemon=True)
    with _single_keys_across_suspension():
        thread.start()
        try:
            yield
        finally:
            is_over.set()
            thread.join(_JOIN_S)


def _split_keys(text: str) -> tuple[list[str], str]:
    """The characters and the names of arrows, and the start of a sequence that is still coming."""
    unfinished = _UNFINISHED_SEQUENCE.search(text)
    end = unfinished.start() if unfinished else len(text)
    keys = []
    for match in re.finditer(f"{_ESCAPE_SEQUENCE.pattern}|.", text[:end], re.DOTALL):
        if match[1] is None:
            keys.append(match[0])
        elif match[1] in _ARROWS:
            keys.append(_ARROWS[match[1]])
    return keys, text[end:]
