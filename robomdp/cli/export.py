"""`robomdp export`: logs and models for other tools."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli.output import JsonFlag, show
from robomdp.cli.recipe import ROBOT_HELP, PoolFlag, option
from robomdp.display import aligned
from robomdp.errors import ConfigError, or_list
from robomdp.exporting.registry import format_names


def export(
    source: Annotated[
        Path, typer.Argument(metavar="LOG|MODEL", help="A log folder or a model file.")
    ],
    out: Annotated[Path, typer.Option(help="A new file or, for minari, a new folder.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help=(
                f"A log: {or_list(format_names('log'))}. A model: {or_list(format_names('model'))}."
            ),
            show_default="the suffix of --out",
        ),
    ] = None,
    robot: Annotated[str | None, option("NAME", ROBOT_HELP)] = None,
    pool: PoolFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a log or a model in a format that other tools read."""
    from robomdp.exporting.export import export

    if not (to or out.suffix):
        raise ConfigError(f"--out is {out}, which names no format. Add a suffix, or give --to.")
    result = export(source, to or out.suffix.removeprefix("."), out, robot=robot, pool=bool(pool))
    show(asdict(result), as_json, aligned(result.overview()))
