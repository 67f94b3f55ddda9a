"""The `robomdp` command."""

import signal
import sys

import typer

from robomdp.cli.output import remark
from robomdp.errors import RobomdpError

app = typer.Typer(
    help="Turn a hexapod into a Markov decision process: log it, estimate it, solve it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def main() -> None:
    # SIGTERM unwinds like Ctrl-C, so the robot is parked and the log is closed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except RobomdpError as error:
        remark(f"Error: {error}")
        sys.exit(1)
