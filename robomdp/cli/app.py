"""The `robomdp` command."""

import os
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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

_COMMANDS_BY_USE: dict[str, dict[str, Any]] = {
    "Run simulated episodes": {
        "demo": learn.demo,
        "run": run.run,
        "learn": learn.learn,
        "drive": drive.drive,
        "view": view.view,
        "serve": serve.serve,
    },
    "Connect a real robot, which run, learn, drive and serve then take as --robot": {
        "init": init.init,
        "robot": robot.robot,
        "tune": tune.tune,
        "fit": fit.fit,
    },
    "Estimate a model from logs": {
        "estimate": estimate.estimate,
        "solve": solve.solve,
        "check": check.check,
        "compare": compare.compare,
        "export": export.export,
        "import": export.import_bag,
    },
}


class _GroupedByUse(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [name for commands in _COMMANDS_BY_USE.values() for name in commands]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for use, names in _COMMANDS_BY_USE.items():
            with formatter.section(use):
                rows = [(name.ljust(width), self.commands[name].help or "") for name in names]
                formatter.write_dl(rows)


app = typer.Typer(
    cls=_GroupedByUse,
    help="Turn a hexapod into a Markov decision process: log it, estimate it, solve it.",
    epilog="Begin with `robomdp demo`. Each command has its own --help.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": WIDTH},
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in _COMMANDS_BY_USE.values():
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)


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
