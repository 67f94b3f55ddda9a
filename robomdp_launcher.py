"""Starts the `robomdp` command.

It stands outside the package because importing that takes a moment, in which Ctrl-C must not
print a traceback.
"""

import gc
import signal

# At Python's default of 700, collecting during imports takes a sixth of a short command's time.
_ALLOCATIONS_PER_COLLECTION = 10_000


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clean up yet
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    from robomdp.cli import app

    gc.freeze()  # modules stay until the end, so no collection needs to visit them
    app.main()
