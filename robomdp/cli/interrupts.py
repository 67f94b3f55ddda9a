"""Ending a command in good order on Ctrl-C and its like, however often they come."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_CODE = 130
_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
_CLEAN_UP_S = 15.0  # after this long, another signal interrupts the clean-up too
_RETRY_S = 0.01


@contextmanager
def orderly_interrupts() -> Iterator[None]:
    """Each of these signals raises `KeyboardInterrupt`, so the robot is parked and the log closed.

    One that the command was started to ignore, as under nohup, stays ignored.
    """
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    interrupted_at_s = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal interrupted_at_s
        if _is_cleaning_up() and time.monotonic() - interrupted_at_s < _CLEAN_UP_S:
            return
        interrupted_at_s = time.monotonic()
        raise KeyboardInterrupt

    def report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is KeyboardInterrupt:  # it struck in a destructor or a C callback
            threading.Timer(_RETRY_S, signal.raise_signal, numbers[:1]).start()
        else:
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report_unraisable
    try:
        try:
            for number in numbers:
                signal.signal(number, interrupt)
            yield
        finally:
            for number in numbers:  # exit handlers must run undisturbed
                signal.signal(number, signal.SIG_IGN)
    except (KeyboardInterrupt, Exception):
        if interrupted_at_s == -math.inf:
            raise
        sys.exit(EXIT_CODE)  # an interrupted import, for one, ends in an ImportError


def _is_cleaning_up() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
