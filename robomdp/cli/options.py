"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from robomdp.errors import ConfigError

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
Seed = Annotated[
    int | None, typer.Option(help="The same seed repeats a run.", show_default="drawn and printed")
]
Retrace = Annotated[
    bool,
    typer.Option("--retrace", help="Let hardware walk back at its distance limit, unattended."),
]
NoLog = Annotated[bool, typer.Option("--no-log", help="Keep no log.")]
BroughtBack = Annotated[
    bool, typer.Option("--brought-back", help="Tell a server that its robot is back at its start.")
]


def require_archive_name(out: Path, for_a_table: str) -> None:
    """Refuse a name such as model.csv, since the file would not be the table that it promises."""
    if out.suffix.lower() in (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"):
        raise ConfigError(
            f"--out is {out}, but this writes no table. End it in .npz. {for_a_table}"
        )
