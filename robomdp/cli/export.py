"""`robomdp export` and `robomdp import`: to and from the formats of other tools."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli.console.output import JsonFlag, show
from robomdp.cli.options import Config
from robomdp.cli.recipe import ROBOT_HELP, PoolFlag, option
from robomdp.display import aligned
from robomdp.errors import ConfigError, or_list
from robomdp.exporting.registry import format_names


def export(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="LOG|MODEL|POLICY", help="A log folder, or a model's or a policy's file."
        ),
    ],
    out: Annotated[Path, typer.Option(help="A new file or, for minari, a new folder.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help=(
                f"A log: {or_list(format_names('log'))}. A model: {or_list(format_names('model'))}."
                f" A policy: {or_list(format_names('policy'))}."
            ),
            show_default="the suffix of --out",
        ),
    ] = None,
    robot: Annotated[str | None, option("NAME", ROBOT_HELP)] = None,
    pool: PoolFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a log, a model or a policy in a format that other tools read."""
    from robomdp.exporting.export import export

    if not (to or out.suffix):
        raise ConfigError(f"--out is {out}, which names no format. Add a suffix, or give --to.")
    result = export(source, to or out.suffix.removeprefix("."), out, robot=robot, pool=bool(pool))
    show(asdict(result), as_json, aligned(result.overview()))


def import_bag(
    bags: Annotated[
        list[Path],
        typer.Argument(metavar="BAG...", help="ROS bags, MCAP files or PlotJuggler's CSV."),
    ],
    out: Annotated[Path, option("LOG", "Add the steps to this folder.")],
    targets: Annotated[str | None, option("SIGNAL", "The commanded joint angles, in rad.")] = None,
    config: Config = None,
    angles: Annotated[
        str, typer.Option(metavar="SIGNAL", help="The measured joint angles, in rad.")
    ] = "/joint_states/position",
    velocities: Annotated[str | None, option("SIGNAL", "The joint velocities, in rad/s.")] = None,
    contacts: Annotated[str | None, option("SIGNAL", "The foot switches.")] = None,
    imu: Annotated[str | None, option("TOPIC", "The torso's orientation.")] = None,
    pose: Annotated[str | None, option("TOPIC", "The torso's position and orientation.")] = None,
    time: Annotated[
        str | None,
        option("header|receipt", "Which times to use. By default, headers if all have them."),
    ] = None,
    max_age: Annotated[
        float | None, option("SECONDS", "How long a value holds. By default, until a gap.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Turn a robot's bag into a log, with its targets and angles at each tick."""
    from robomdp.importing.import_bag import import_bag

    result = import_bag(
        bags,
        out=out,
        targets=targets,
        config=config,
        angles=angles,
        velocities=velocities,
        contacts=contacts,
        imu=imu,
        pose=pose,
        time=time,
        max_age=max_age,
    )
    show(asdict(result), as_json, aligned(result.overview()))
