"""The `robomdp` command."""

import os
import sys
import warnings
from typing import Annotated

import typer

from robomdp.cli import (
    check,
    compare,
    drive,
    estimate,
    export,
    fit,
    init,
    learn,
    robot,
    run,
    serve,
    solve,
    tune,
    view,
)
from robomdp.cli.console.interrupts import graceful_shutdown
from robomdp.cli.console.output import WIDTH, remark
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
_COMMANDS = (
    learn.demo,
    run.run,
    learn.learn,
    drive.drive,
    view.view,
    serve.serve,
    estimate.estimate,
    solve.solve,
    check.check,
    compare.compare,
    export.export,
    init.init,
    tune.tune,
    fit.fit,
)
for command in _COMMANDS:
    # Without `short_help`, the list of commands would cut each description off after one line.
    app.command(short_help=command.__doc__)(command)
app.command("import", short_help=export.import_bag.__doc__)(export.import_bag)
app.add_typer(robot.robot, name="robot", short_help=robot.robot.info.help)


def _show_version(requested: bool) -> None:
    if requested:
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
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we report gRPC's failures ourselves
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    with graceful_shutdown():
        try:
            app()
        except (RobomdpError, OSError) as error:  # libraries raise OSError, as on a full disk
            remark(f"Error: {error}")
            sys.exit(1)
