"""`robomdp view`"""

from pathlib import Path
from typing import Annotated

import typer

from robomdp.errors import ConfigError, FileError


def view(
    source: Annotated[
        str,
        typer.Argument(
            metavar="[LOG|POLICY|grpc://HOST:PORT]",
            help="A log to play, a policy to walk in simulation, or a server to watch.",
            show_default="tripod on omni, to drive",
        ),
    ] = "tripod",
    config: Annotated[
        str | None,
        typer.Option(help="The config of a policy, or of a log whose URDF is not found."),
    ] = None,
    ghost: Annotated[
        str | None,
        typer.Option(
            metavar="LOG|CONFIG",
            help="Overlay a second log, or this config's simulator as it replays the log.",
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            help="The model whose cells and values to show.",
            show_default="the one that learn left, or the counts of the shown steps",
        ),
    ] = None,
    video: Annotated[
        Path | None, typer.Option(help="Film 20 s of a log, and open no page: .gif or .webp.")
    ] = None,
    episode: Annotated[int, typer.Option(min=1, help="The episode at which to start.")] = 1,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The page's port.", show_default="8765 if it is free"),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page, if there is a screen.")] = True,
) -> None:
    """Play a log, watch a server or drive a policy, on a page in the browser."""
    from robomdp.runtime.actor import NAMED_POLICIES
    from robomdp.runtime.local_robots import REMOTE
    from robomdp.runtime.viewers.page_link import PageOptions
    from robomdp.user_code import is_function_reference
    from robomdp.viewer import opening

    if model and not model.is_file():
        raise FileError(f"There is no model file at {model}. Check the path.")
    options = PageOptions(model, port, browser)
    path = Path(source)
    is_server = source.startswith(REMOTE)
    is_policy = source in NAMED_POLICIES or is_function_reference(source) or path.suffix == ".npz"
    is_log = not is_server and (path.is_dir() or not is_policy)
    if not is_log and (ghost or video or episode > 1):
        raise ConfigError(
            f"--ghost, --video and --episode are for a log, and {source} is none. To film a "
            "robot, use `robomdp run --video`."
        )
    if video and ghost:
        raise ConfigError("A video shows no ghost. Leave out --ghost or --video.")
    if video:
        opening.film_log(path, config, episode, video)
    elif is_log:
        opening.view_log(path, config, ghost, episode, options)
    elif is_server:
        opening.view_server(source, config, options)
    else:
        opening.view_policy(source, config, options)
