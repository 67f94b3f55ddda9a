"""`robomdp run`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.output import JsonFlag, show
from robomdp.display import aligned
from robomdp.errors import ConfigError


def run(
    robot: options.Robot = None,
    config: options.Config = None,
    policy: Annotated[
        str, typer.Option(help="random, tripod, ripple, wave, a policy file or file.py:function.")
    ] = "random",
    actions: Annotated[
        str | None, typer.Option(help="'joints' gives random and your own policy joint targets.")
    ] = None,
    epsilon: Annotated[float, typer.Option(help="The probability of a random action.")] = 0,
    episodes: Annotated[int | None, typer.Option(help="How many.", show_default="1")] = None,
    steps: Annotated[int | None, typer.Option(help="Run this many steps instead.")] = None,
    workers: Annotated[int, typer.Option(help="Processes that share the episodes.")] = 1,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use a Ray cluster: HOST:PORT or auto.")
    ] = None,
    log: Annotated[
        Path | None,
        typer.Option(
            help="Add the transitions to this folder.",
            show_default="on hardware, a new one in runs/hardware",
        ),
    ] = None,
    no_log: options.NoLog = False,
    view: Annotated[bool, typer.Option("--view", help="Watch in a window.")] = False,
    video: Annotated[Path | None, typer.Option(help="Film the first 20 s: .gif or .webp.")] = None,
    retrace: options.Retrace = False,
    brought_back: options.BroughtBack = False,
    seed: options.Seed = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a policy, and measure its speed and return."""
    from robomdp import running
    from robomdp.cli.terminal import Terminal

    if log and no_log:
        raise ConfigError(f"--log {log} and --no-log contradict each other. Give one of them.")
    with Terminal() as terminal:
        try:
            running.run(
                policy,
                robot=robot,
                config=config,
                actions=actions,
                epsilon=epsilon,
                episodes=episodes,
                steps=steps,
                seed=seed,
                log=False if no_log else log,
                view=view,
                video=video,
                retrace=retrace,
                brought_back=brought_back,
                workers=workers,
                ray=ray,
                observer=terminal,
            )
        finally:  # after Ctrl-C or a fault, what was done still counts
            summary = terminal.summary
            if summary:
                show(asdict(summary), as_json, aligned(summary.overview()))
