"""`robomdp drive`"""

import os
import sys
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from typing import Annotated

import typer

from robomdp.cli import options
from robomdp.cli.console.output import JsonFlag, show
from robomdp.display import aligned
from robomdp.errors import ConfigError


def drive(
    policy: Annotated[
        str, typer.Option(help="tripod, or a policy file that was learned on a tuned config.")
    ] = "tripod",
    robot: options.Robot = None,
    config: Annotated[
        str | None,
        typer.Option(help="A tuned config: a bundled name or a TOML file.", show_default="omni"),
    ] = None,
    gamepad: Annotated[bool, typer.Option("--gamepad", help="Steer with a gamepad too.")] = False,
    wired: Annotated[
        bool,
        typer.Option(
            "--wired", help="The gamepad is on a cable, so a still stick counts as input."
        ),
    ] = False,
    log: options.RunLog = None,
    no_log: options.NoLog = False,
    view: options.View = False,
    video: options.Video = None,
    brought_back: options.BroughtBack = False,
    seed: options.Seed = None,
    as_json: JsonFlag = False,
) -> None:
    """Steer a robot with the keyboard, a gamepad or a page in the browser."""
    from robomdp.cli.console import keyboard
    from robomdp.driving import session
    from robomdp.driving.controls import Controls
    from robomdp.driving.gamepad import GAMEPAD_HELP, WIRELESS_HELP, GamepadControls
    from robomdp.driving.keys import KEYS_HELP, KeyControls
    from robomdp.driving.text_dashboard import TextDashboard

    log_choice = options.log_choice(log, no_log)
    has_terminal = sys.stdin is not None and sys.stdin.isatty()
    if not (has_terminal or gamepad or view):  # piped keys do not show that a person is there
        raise ConfigError(
            "Driving needs a terminal for its keys, --view or --gamepad. To steer from a script, "
            "use `robomdp run --command VX,VY,WZ`."
        )
    if wired and not gamepad:
        raise ConfigError("--wired describes a gamepad. Add --gamepad.")
    keys = None
    controls: list[Controls] = []
    instructions = []
    with ExitStack() as stack:
        if has_terminal:
            keys = KeyControls()
            stack.enter_context(keyboard.listening(keys.press, keys.quit))
            controls.append(keys)
            instructions.append(KEYS_HELP)
        if gamepad:
            controls.append(stack.enter_context(closing(GamepadControls(keys, wired))))
            instructions += [GAMEPAD_HELP] if wired else [GAMEPAD_HELP, WIRELESS_HELP]
        dashboard = TextDashboard("\n".join(instructions))
        try:
            session.drive(
                policy,
                controls,
                dashboard,
                robot=robot,
                config=config,
                seed=seed,
                log=log_choice,
                view=view,
                video=video,
                brought_back=brought_back,
            )
        finally:  # after Ctrl-C or a fault, what was done still counts
            dashboard.close()
            summary = dashboard.summary
            if summary:
                with suppress(OSError):  # the terminal may have been closed
                    show(asdict(summary), as_json, aligned(summary.overview()))
            _drop_unwritable_output()


def _drop_unwritable_output() -> None:
    """Python would try to write it again as it exits, and change the exit code if that failed."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
