"""`robomdp init`"""

import math
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from robomdp.cli.console.output import JsonFlag, progress_bar, remark, show
from robomdp.display import aligned
from robomdp.errors import ConfigError

if TYPE_CHECKING:
    from robomdp.onboarding.result import InitResult
    from robomdp.robots.blueprint import Blueprint


def _option(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def init(
    out: Annotated[Path, typer.Option(metavar="CONFIG.toml", help="The config to write.")],
    robot: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A URDF, xacro or Chica config file.")
    ] = None,
    hardware: Annotated[
        str | None, _option("NAME", "servo2040, chica, feetech, dynamixel-ax or dynamixel-x.")
    ] = None,
    mass: Annotated[float | None, _option("KG", "The mass of the whole robot.")] = None,
    links: Annotated[
        str | None, _option("COXA,FEMUR,TIBIA", "With no file: the link lengths of a leg, in m.")
    ] = None,
    hip: Annotated[
        list[str] | None,
        _option(
            "X,Y[,DEGREES]",
            "With no file, once for each left leg: its position in m, and its direction.",
        ),
    ] = None,
    forward: Annotated[
        str | None, _option("AXIS", "The URDF's axis that points forward, such as y or -x.")
    ] = None,
    up: Annotated[str | None, _option("AXIS", "The URDF's axis that points up.")] = None,
    foot: Annotated[
        str | None, _option("X,Y,Z", "The tip of a foot, in m from its last joint's frame.")
    ] = None,
    ignore: Annotated[
        list[str] | None, _option("JOINT", "The first joint of a limb that is not a leg.")
    ] = None,
    arg: Annotated[
        list[str] | None, _option("NAME=VALUE", "An argument of the xacro file.")
    ] = None,
    package: Annotated[
        list[str] | None, _option("NAME=FOLDER", "A ROS package that is not near the file.")
    ] = None,
    tune: Annotated[
        bool, typer.Option(help="End with a short search for a steady gait that can be steered.")
    ] = True,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier result.")] = False,
    seed: Annotated[int, typer.Option(help="The random seed of the simulations.")] = 0,
    as_json: JsonFlag = False,
) -> None:
    """Write a config that makes your own robot stand and walk."""
    from robomdp.onboarding.init import init as write_config

    if robot and (links or hip):
        raise ConfigError(f"{robot} has the measurements already. Leave out --links and --hip.")
    with _tuning_bar() as advance:
        result = write_config(
            _blueprint(links, hip) if links or hip else robot,
            out=out,
            hardware=hardware,
            mass_kg=mass,
            forward=forward,
            up=up,
            foot_m=None if foot is None else _numbers("--foot", foot, "0,0,-0.1", (3,)),
            ignore=ignore or (),
            xacro_args=_named_values("--arg", arg, "legs=6"),
            packages=_named_values("--package", package, "my_robot=../my_robot"),
            tune=tune,
            force=force,
            seed=seed,
            progress=advance,
        )
    fields = {
        name: str(value) if isinstance(value, Path) else value
        for name, value in asdict(result).items()
    }
    show(fields | {"walks": result.walks, "steady": result.steady}, as_json, _text(result))
    if not result.walks:
        remark(
            f"Error: {out} is written, but this robot does not walk. Check what was assumed, and "
            f"watch it with `robomdp run --config {out} --policy tripod --video walk.gif`."
        )
        raise typer.Exit(1)


@contextmanager
def _tuning_bar() -> Iterator[Callable[..., None]]:
    """A progress bar that appears only once the search has begun."""
    from robomdp.learning.tuning.tune import SHORT_BUDGET

    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar("Tuning", SHORT_BUDGET)))
        yield lambda *update: bar()(*update)


def _blueprint(links: str | None, hips: list[str] | None) -> "Blueprint":
    from robomdp.robots.blueprint import Blueprint, Hip, outward_hip

    if not (links and hips):
        raise ConfigError("Give --links, and --hip once for each leg on the left.")
    coxa_m, femur_m, tibia_m = _numbers("--links", links, "0.05,0.07,0.1", (3,))
    left = []
    for text in hips:
        x_m, y_m, *degrees = _numbers("--hip", text, "0.12,0.06 or 0.12,0.06,45", (2, 3))
        left.append(Hip(x_m, y_m, math.radians(*degrees)) if degrees else outward_hip(x_m, y_m))
    return Blueprint(coxa_m, femur_m, tibia_m, tuple(left))


def _numbers(flag: str, text: str, example: str, counts: tuple[int, ...]) -> list[float]:
    try:
        numbers = [float(word) for word in re.split(r"\s*[,;\s]\s*", text.strip())]
    except ValueError:
        numbers = []
    if len(numbers) not in counts or not all(map(math.isfinite, numbers)):
        raise ConfigError(f"{flag} is {text!r}. Write it like {example}.")
    return numbers


def _named_values(flag: str, texts: list[str] | None, example: str) -> dict[str, str]:
    values = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise ConfigError(f"{flag} is {text!r}. Write it like {example}.")
        values[name.removesuffix(":")] = value  # ROS writes name:=value
    return values


def _text(result: "InitResult") -> str:
    # Assumptions and warnings are long, so they go below the table.
    rows = replace(result, assumptions=(), warnings=()).overview()
    lists = {
        "Assumed": result.assumptions,
        "Warning": result.warnings,
        "Next": _next_commands(result),
    }
    blocks = ["\n  ".join([f"{title}:", *lines]) for title, lines in lists.items() if lines]
    return "\n\n".join([aligned(rows), *blocks])


def _next_commands(result: "InitResult") -> list[str]:
    config = f"--config {shlex.quote(str(result.config))}"
    watch = f"robomdp run {config} --policy tripod --video walk.gif"
    if not result.hardware:
        drive = [f"robomdp drive {config} --policy learned/policy.npz"] if result.tuned else []
        return [watch, f"robomdp learn {config} --steps 500 --out learned", *drive]
    chica = f" --import {shlex.quote(str(result.chica_file))}" if result.chica_file else ""
    return [watch, f"robomdp robot doctor {config}", f"robomdp robot calibrate {config}{chica}"]
