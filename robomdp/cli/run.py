"""`robomdp run`"""

from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.console.output import JsonFlag, show
from robomdp.display import aligned
from robomdp.errors import ConfigError


def run(
    robot: options.Robot = None,
    config: options.Config = None,
    policy: Annotated[
        str | None,
        typer.Option(
            help="random, tripod, ripple, wave, excite, a policy file or file.py:function.",
            show_default="random; tripod with --command or --to",
        ),
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            metavar="VX,VY,WZ",
            help="Follow this velocity: m/s forward, m/s to the left and rad/s to the left. "
            "Without --config it runs on omni.",
            show_default="on a tuned config, top speed forward",
        ),
    ] = None,
    to: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y",
            help="Walk to this point: m forward and m to the left of the start. Repeat it for a "
            "route.",
        ),
    ] = None,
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
    log: options.RunLog = None,
    no_log: options.NoLog = False,
    view: options.View = False,
    video: options.Video = None,
    retrace: options.Retrace = False,
    brought_back: options.BroughtBack = False,
    seed: options.Seed = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a policy, and measure its speed and return."""
    from robomdp import running
    from robomdp.cli.console.terminal import Terminal

    log_choice = options.log_choice(log, no_log)
    velocity = None if command is None else _numbers("--command", command, "0.2,0,0.3")
    points = [_numbers("--to", point, "1.5,-0.5") for point in to] if to else None
    with Terminal() as terminal:
        try:
            running.run(
                policy,
                robot=robot,
                config=config,
                command=velocity,
                to=points,
                actions=actions,
                epsilon=epsilon,
                episodes=episodes,
                steps=steps,
                seed=seed,
                log=log_choice,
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
    if summary and summary.arrived is False:
        raise typer.Exit(1)


def _numbers(flag: str, text: str, example: str) -> list[float]:
    """As many numbers as `example` has."""
    count = len(example.split(","))
    with suppress(ValueError):
        numbers = [float(part) for part in text.strip("()[] ").split(",")]
        if len(numbers) == count:
            return numbers
    raise ConfigError(f"{flag} is '{text}'. Give {count} numbers with commas, such as {example}.")
