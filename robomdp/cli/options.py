"""Options that several commands share."""

from typing import Annotated

import typer

Robot = Annotated[
    str | None,
    typer.Option(
        help="pybullet, mujoco, virtual, a serial port or grpc://HOST:PORT.",
        show_default="pybullet if it is installed",
    ),
]
Config = Annotated[
    str | None, typer.Option(help="A bundled name or a TOML file.", show_default="hexapod")
]
Seed = Annotated[int | None, typer.Option(help="Repeats a run.", show_default="drawn and printed")]
Retrace = Annotated[
    bool,
    typer.Option("--retrace", help="Let hardware walk back at its distance limit, unattended."),
]
