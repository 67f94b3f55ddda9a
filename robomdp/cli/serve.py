"""`robomdp serve`"""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.console.output import JsonFlag, show


def serve(
    robot: options.Robot = None,
    config: options.Config = None,
    listen: Annotated[
        str, typer.Option(help="HOST:PORT to listen on. Port 0 picks a free port.")
    ] = "127.0.0.1:50051",
    log: Annotated[Path, typer.Option(help="Add every transition to this folder.")] = Path(
        "runs/served"
    ),
    no_log: options.NoLog = False,
    keys: Annotated[
        Path | None,
        typer.Option(
            help="Require TLS and a token, made and kept in this folder. For a network.",
            show_default="for hardware, ~/.robomdp/keys",
        ),
    ] = None,
    memory_gib: Annotated[
        float | None,
        typer.Option(help="The memory limit for all simulated worlds together.", show_default="2"),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Serve a robot over gRPC, until Ctrl-C or SIGTERM."""
    from robomdp.service.credentials import CLIENT_FILE, HOME_FILE, server_credentials
    from robomdp.service.limits import MEMORY_GIB
    from robomdp.service.server.server import Server, checked_address
    from robomdp.service.server.worlds import ServedWorlds

    checked_address(listen, has_credentials=keys is not None)  # before a robot is opened
    memory_gib = MEMORY_GIB if memory_gib is None else memory_gib
    credentials = server_credentials(keys) if keys else None
    folder = None if no_log else str(log)
    file = str(keys / CLIENT_FILE) if keys else None
    with (
        suppress(KeyboardInterrupt),
        closing(ServedWorlds(robot, config)) as worlds,
        Server(worlds, listen, folder, credentials, memory_gib) as server,
    ):
        logging = f"logging to {folder}" if folder else "with no log"
        text = f"Serving {worlds.name} at {server.url}, {logging}."
        if file:
            text += f"\nEach client needs a copy of {file} as {HOME_FILE}. Keep it secret."
        if server.keys:
            file = str(server.keys / CLIENT_FILE)
            text += f"\nYour Python clients find its keys. Other users and languages need {file}."
        result = {"robot": worlds.name, "url": server.url, "log": folder, "credentials": file}
        show(result, as_json, text)
        server.wait()
