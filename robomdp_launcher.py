"""Starts the `robomdp` command.

It stands outside the package because importing that takes a moment, in which Ctrl-C must not
print a traceback.
"""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # there is nothing to clean up yet
    from robomdp.cli import app

    app.main()
