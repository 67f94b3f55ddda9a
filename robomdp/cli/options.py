"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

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
RunLog = Annotated[
    Path | None,
    typer.Option(
        help="Add the transitions to this folder.",
        show_default="on hardware, a new one in runs/hardware",
    ),
]
View = Annotated[bool, typer.Option("--view", help="Watch on a page in the browser.")]
Video = Annotated[Path | None, typer.Option(help="Film the first 20 s: .gif or .webp.")]
BroughtBack = Annotated[
    bool, typer.Option("--brought-back", help="Tell a server that its robot is back at its start.")
]


def log_choice(log: Path | None, no_log: bool) -> Path | Literal[False] | None:
    if log and no_log:
        raise ConfigError(f"--log {log} and --no-log contradict each other. Give one of them.")
    return False if no_log else log


def require_archive_name(out: Path, for_a_table: str) -> None:
    """Refuse a name such as model.csv, since the file would not be the table that it promises."""
    if out.suffix.lower() in (".csv", ".tsv", ".txt", ".json", ".jsonl", ".parquet", ".xlsx"):
        raise ConfigError(
            f"--out is {out}, but this writes no table. End it in .npz. {for_a_table}"
        )
