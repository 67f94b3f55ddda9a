"""Driving a robot, from opening it to the summary."""

from collections.abc import Sequence
from dataclasses import replace

from robomdp.config import ConfigLike, load_config
from robomdp.driving.controls import Controls
from robomdp.driving.loop import Dashboard, DriveLoop, DriveStatus
from robomdp.driving.page import PageControls, page_status
from robomdp.envs.opening import open_world
from robomdp.errors import MismatchError
from robomdp.files import PathLike
from robomdp.runtime.actor import Actor, PolicyLike, load_behaviour, steerable_config
from robomdp.runtime.default_log import LogChoice, start_log
from robomdp.runtime.episodes import episode_seeds, seed_or_random
from robomdp.runtime.limits.steering import input_lifetime_s
from robomdp.runtime.local_robots import REMOTE, VIRTUAL
from robomdp.runtime.results import summarize
from robomdp.runtime.viewers.page_link import PageOptions, page_options, show_on_page
from robomdp.runtime.viewers.video import Video

_VIRTUAL_BOARD = "servo2040"


def drive(
    policy: PolicyLike,
    controls: Sequence[Controls],
    dashboard: Dashboard,
    *,
    robot: str | None = None,
    config: ConfigLike = None,
    seed: int | None = None,
    log: LogChoice = None,
    view: bool | PageOptions = False,
    video: PathLike | None = None,
    brought_back: bool = False,
) -> None:
    """The keywords are those of `run`. The summary goes to `dashboard`, also after a fault."""
    behaviour = load_behaviour(policy)
    seed = seed_or_random(seed)
    has_default_config = config is None and not str(robot).startswith(REMOTE)
    if has_default_config:
        config = _default_config(robot, steerable_config(behaviour))
    with open_world(robot, config) as world:
        description = world.description
        input_lifetime_s(description)  # an untuned config is the first thing to tell
        try:
            actor = Actor(behaviour, description)
        except MismatchError as error:
            if not has_default_config:
                raise
            board = f" with the sensors of {_VIRTUAL_BOARD}" if robot == VIRTUAL else ""
            raise MismatchError(
                f"{error} Without --config, drive uses {steerable_config(behaviour)}{board}. "
                "A policy can be steered only if it was learned on a tuned config, such as one "
                "from `robomdp tune`."
            ) from error
        actor.require_commands()
        if video is not None:
            world.add_observer(Video(world, video))
        on_status = None
        if view:
            page_controls = PageControls()
            page = show_on_page(world, actor.name, page_options(view, policy), page_controls.take)
            controls = [*controls, page_controls]

            def on_status(status: DriveStatus) -> None:
                page.show_status(page_status(status))

        loop = DriveLoop(world, actor, controls, dashboard, on_status)
        folder = start_log(world, log, actor.name, seed)
        dashboard.on_begin(actor.name, description, 0)
        try:
            loop.run(episode_seeds(seed), brought_back)
        finally:
            if loop.episodes:
                summary = summarize(loop.episodes, description, actor.name, seed)
                dashboard.on_summary(replace(summary, log=str(folder) if folder else None))


def _default_config(robot: str | None, name: str) -> ConfigLike:
    """The virtual robot needs a board to emulate. A real one must be described by its owner."""
    if robot != VIRTUAL:
        return name
    board = load_config(_VIRTUAL_BOARD).model_dump(
        include={"hardware": True, "sensing": True, "reward": {"tilt"}}
    )
    return {"extends": name, **board}
