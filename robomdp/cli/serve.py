"""`robomdp serve`"""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.output import JsonFlag, show


def serve(
    robot: options.Robot = None,
    config: options.Config = None,
    listen: Annotated[str, typer.Option(help="Port 0 picks a free one.")] = "127.0.0.1:50051",
    log: Annotated[Path, typer.Option(help="Add every transition to this folder.")] = Path(
        "runs/served"
    ),
    no_log: Annotated[bool, typer.Option("--no-log", help="Keep no log.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Serve a robot over gRPC, until Ctrl-C."""
    from robomdp.service.server import Server
    from robomdp.worlds import ServedWorlds

    folder = None if no_log else str(log)
    with closing(ServedWorlds(robot, config)) as worlds, Server(worlds, listen, folder) as server:
        logging = f"logging to {folder}" if folder else "with no log"
        with suppress(KeyboardInterrupt):
            result = {"robot": worlds.name, "url": server.url, "log": folder}
            show(result, as_json, f"Serving {worlds.name} at {server.url}, {logging}.")
            server.wait()
