"""`robomdp tune`"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli.console.output import JsonFlag, progress_bar, show
from robomdp.cli.options import Config
from robomdp.display import aligned


def tune(
    out: Annotated[Path, typer.Option(metavar="TUNED.toml", help="The config to write.")],
    config: Config = None,
    budget: Annotated[int, typer.Option(help="How many gaits the search tries.")] = 720,
    seed: Annotated[int, typer.Option(help="The same seed gives the same config.")] = 0,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier result.")] = False,
    faults: Annotated[
        bool, typer.Option("--faults", help="Also find a gait for each leg that may fail.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find the fastest safe steps for a robot, in simulation, and write their config."""
    from robomdp.learning.tuning.tune import gaits_to_try
    from robomdp.learning.tuning.tune import tune as write_config

    with progress_bar("Tuning", gaits_to_try(config, budget, faults)) as advance:
        result = write_config(
            config, out=out, budget=budget, seed=seed, force=force, faults=faults, progress=advance
        )
    option = f"--config {shlex.quote(str(out))}"
    following = f"Next:\n  robomdp drive {option}\n  robomdp learn {option} --out learned"
    fields = asdict(result) | {"config": str(out)}
    show(fields, as_json, f"{aligned(result.overview())}\n\n{following}")
