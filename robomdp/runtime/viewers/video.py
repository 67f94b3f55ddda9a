"""Pictures of a robot's steps, drawn by a physics engine: as a video, or frame by frame."""

import contextlib
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from robomdp.channels import Readings
from robomdp.errors import ConfigError
from robomdp.files import PathLike, atomic_write, write_failure
from robomdp.logs.transitions import Transitions
from robomdp.robots.sim.engines import ENGINES, default_engine, is_installed, open_renderer
from robomdp.robots.sim.rendering import FRAME_SIZE, Renderer
from robomdp.runtime.local_world import LocalWorld
from robomdp.runtime.observers import Observer
from robomdp.runtime.viewers.logged_body import drawn_config
from robomdp.runtime.viewers.poses import TRUE_CHANNELS, PoseBuilder, StepFollower
from robomdp.runtime.world import World
from robomdp.task.command import COMMAND

VIDEO_SUFFIXES = (".gif", ".webp", ".png")
MAX_VIDEO_S = 20.0
_FRAME_PERIOD_S = 0.06


def is_local_simulator(world: World) -> bool:
    return isinstance(world, LocalWorld) and world.robot.info.name in ENGINES


class FrameViewer(Observer):
    """Draws the latest tick of a simulator's first robot, when asked."""

    needs = TRUE_CHANNELS

    def __init__(self, world: World) -> None:
        if not is_local_simulator(world):
            raise ConfigError(
                "Only a simulator in this process gives single pictures. Use "
                f'{" or ".join(ENGINES)}, or render_mode="human".'
            )
        assert isinstance(world, LocalWorld)
        task = world.task
        self._renderer = open_renderer(world.robot.info.name, task.body, task.config.simulation)

    def on_reset(self, readings: Readings) -> None:
        self._latest = [readings[name][0, -1] for name in TRUE_CHANNELS]

    def on_step(self, rows: Transitions) -> None:
        self._latest = [rows.channels[name][0, -1] for name in TRUE_CHANNELS]

    def picture(self) -> np.ndarray:
        self._renderer.set_pose(*self._latest)
        return self._renderer.picture()

    def close(self) -> None:
        self._renderer.close()


class Video(Observer):
    """Keeps the first `MAX_VIDEO_S` of any robot's run, and films it once the world has closed."""

    def __init__(self, world: World, path: PathLike) -> None:
        self._path = Path(path)
        require_video_path(self._path)
        header = world.description.header
        with tempfile.TemporaryDirectory() as folder:
            config = drawn_config(header, world.find_urdf(Path(folder)))
            self._builder = PoseBuilder(header, config)
            self._renderer = renderer_for(self._builder)
        self.needs = TRUE_CHANNELS if is_local_simulator(world) else ()
        self._most_steps = MAX_VIDEO_S / world.description.step_s
        self._rows: list[Transitions] = []

    def on_step(self, rows: Transitions) -> None:
        if len(self._rows) < self._most_steps:
            self._rows.append(rows)

    def close(self) -> None:
        with contextlib.closing(self._renderer):
            film((rows[:1] for rows in self._rows), self._builder, self._renderer, self._path)


def renderer_for(builder: PoseBuilder) -> Renderer:
    """That of the engine which took the steps, if one did and it is installed."""
    robot = builder.header.robot
    engine = robot if robot in ENGINES and is_installed(robot) else default_engine()
    return open_renderer(engine, builder.body, builder.config.simulation)


def film(rows: Iterable[Transitions], builder: PoseBuilder, renderer: Renderer, path: Path) -> None:
    """Write single steps as an animation. A robot that can be steered gets a map of its path."""
    from PIL import Image

    from robomdp.runtime.viewers.path_map import PathMap

    ticks: list[tuple[np.ndarray, np.ndarray]] = []
    starts = []  # the tick at which each episode begins
    follower = StepFollower(builder)
    for row in rows:
        follower.add(row)
        if follower.is_new_episode:
            starts.append(len(ticks))
        ticks += zip(*follower.poses(), strict=True)
    if not ticks:
        return
    path_map = None
    if builder.config.steps and COMMAND in builder.header.channels:
        _, height_px = FRAME_SIZE
        path_map = PathMap(np.array([pose for pose, _ in ticks]), starts, height_px)
    tick_s = builder.config.timing.tick_s
    ticks_per_frame = max(1, round(_FRAME_PERIOD_S / tick_s))
    frames = []
    for tick in range(0, len(ticks), ticks_per_frame):
        renderer.set_pose(*ticks[tick])
        picture = renderer.picture()
        if path_map:
            picture = np.hstack([picture, np.asarray(path_map.picture(tick))])
        frames.append(Image.fromarray(picture))
    frame_ms = round(1000 * ticks_per_frame * tick_s)
    with atomic_write(path) as draft:
        frames[0].save(draft, save_all=True, append_images=frames[1:], duration=frame_ms, loop=0)


def require_video_path(path: Path) -> None:
    """Check the path before the run, since the video is written only after it."""
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise ConfigError(
            f"Cannot write a video to {path}. End the name in {', '.join(VIDEO_SUFFIXES)}."
        )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise write_failure(path, error) from error
