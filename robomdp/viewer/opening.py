"""`view`: choosing what to show for a log, a policy or a server."""

import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.runtime.viewers.page_link import PageOptions
from robomdp.viewer.logged_robot import LoggedRobot

if TYPE_CHECKING:
    from robomdp.viewer.page import Page

_ENDLESS_STEPS = 2**31 - 1


def view_log(
    path: Path, config: str | None, ghost_name: str | None, episode: int, options: PageOptions
) -> None:
    from robomdp.viewer.ghosts import open_ghost
    from robomdp.viewer.page import Page, TabRequest
    from robomdp.viewer.player import LogPlayer

    robot = LoggedRobot(path, config)
    if episode > 1:
        _require_episode(robot, episode)
    ghost = open_ghost(ghost_name, robot, config) if ghost_name else None
    with closing(Page(options.port, on_input=lambda _: None)) as page:
        player = LogPlayer(page, robot, options.model or _model_of_log(robot), ghost)
        player.handle(TabRequest(type="episode", value=episode - 1))
        _announce(page, options)
        page.run(player)


def _model_of_log(robot: LoggedRobot) -> Path | None:
    """`learn` keeps its model beside the folders log/ and trial/."""
    folder = robot.log.files[0].path.parent
    model = folder.parent / "model.npz"
    return model if folder.name in ("log", "trial") and model.is_file() else None


def _require_episode(robot: LoggedRobot, episode: int) -> None:
    robot.log.read_through()
    if episode > robot.log.order.episodes:
        remedy = robot.log.problem or f"Give 1 to {robot.log.order.episodes:,}."
        raise ConfigError(f"--episode is {episode}. {remedy}")


def film_log(path: Path, config: str | None, episode: int, video: Path) -> None:
    """Film the log from the start of this episode, which counts from 1."""
    from robomdp.runtime.viewers.video import MAX_VIDEO_S, film, renderer_for, require_video_path

    require_video_path(video)
    robot = LoggedRobot(path, config)
    _require_episode(robot, episode)
    order = robot.log.order
    most_steps = math.ceil(MAX_VIDEO_S / robot.builder.config.timing.step_s)
    places = range(order.starts[episode - 1], len(order))[:most_steps]
    rows = (robot.log.rows(order, range(place, place + 1)) for place in places)
    with closing(renderer_for(robot.builder)) as renderer:
        film(rows, robot.builder, renderer, video)


def view_server(url: str, config: str | None, options: PageOptions) -> None:
    from robomdp.viewer.served import ServerView

    with closing(ServerView(url, config, options)) as served:
        _announce(served.page, options)
        served.page.run(served.view)


def view_policy(policy: str, config: str | None, options: PageOptions) -> None:
    """Drive it in a simulator if it takes commands, and otherwise let it walk for ever."""
    from robomdp.driving.loop import Dashboard
    from robomdp.driving.session import drive
    from robomdp.estimation.policy import Policy
    from robomdp.running import run
    from robomdp.runtime.actor import TRIPOD, load_behaviour

    behaviour = load_behaviour(policy)
    if isinstance(behaviour, Policy):
        is_driven = behaviour.follows_commands
    else:
        is_driven = behaviour == TRIPOD and (config is None or bool(load_config(config).steps))
    if is_driven:
        drive(policy, [], Dashboard(), config=config, view=options)
    else:
        run(policy, config=config, steps=_ENDLESS_STEPS, view=options)


def _announce(page: "Page", options: PageOptions) -> None:
    print(f"Open {page.url}\nCtrl-C ends it.", file=sys.stderr, flush=True)
    if options.opens_browser:
        page.open_browser()
