"""Graceful shutdown on Ctrl-C and other termination signals, even when they are repeated."""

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
def graceful_shutdown() -> Iterator[None]:
    """Turn termination signals into `KeyboardInterrupt`, so that the command can clean up.

    The robot is then lowered and the log closed. Further signals are ignored during the clean-up.
    A signal that was ignored when the command started, as under nohup, stays ignored.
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
        # Python drops an exception raised in a destructor or a C callback, so signal again.
        if unraisable.exc_type is KeyboardInterrupt:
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
        sys.exit(EXIT_CODE)  # the interrupt may have become another error, such as ImportError


def _is_cleaning_up() -> bool:
    """Whether a `KeyboardInterrupt` is being handled right now."""
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
