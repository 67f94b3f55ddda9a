"""The `robomdp` command."""

import os
import sys
import warnings
from typing import Annotated

import typer

from robomdp.cli import check, compare, estimate, export, init, learn, robot, run, serve, solve
from robomdp.cli.interrupts import orderly_interrupts
from robomdp.cli.output import WIDTH, remark
from robomdp.errors import RobomdpError

app = typer.Typer(
    help="Turn a hexapod into a Markov decision process: log it, estimate it, solve it.",
    epilog="Begin with `robomdp demo`. Each command has its own --help.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDTH},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(learn.demo, run.run, learn.learn, serve.serve),
    *(estimate.estimate, solve.solve, check.check, compare.compare, export.export),
    init.init,
):
    app.command(short_help=command.__doc__)(command)  # or the list cuts it off at one line
app.add_typer(robot.robot, name="robot", short_help=robot.robot.info.help)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"robomdp {version('robomdp')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Physics engines print warnings from C. Send those to stderr, and keep stdout for results.
    sys.stdout = os.fdopen(
        os.dup(1), "w", buffering=1, encoding=sys.stdout.encoding, errors="replace"
    )
    os.dup2(2, 1)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its failures reach the user as our errors
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    with orderly_interrupts():
        try:
            app()
        except (RobomdpError, OSError) as error:  # a library, too, may meet a full disk
            remark(f"Error: {error}")
            sys.exit(1)
