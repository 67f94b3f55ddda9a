"""Observers that draw a simulation: in a window, in a video, or frame by frame."""

import contextlib
import tempfile
import time
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from robomdp.channels import Readings
from robomdp.errors import ConfigError
from robomdp.files import PathLike, atomic_write, write_failure
from robomdp.logs.transitions import Transitions
from robomdp.robots.sim.engines import ENGINES, open_renderer
from robomdp.robots.sim.rendering import FRAME_SIZE, has_screen
from robomdp.runtime.local_world import LocalWorld
from robomdp.runtime.observers import Observer
from robomdp.runtime.world import World

VIDEO_SUFFIXES = (".gif", ".webp", ".png")
MAX_VIDEO_S = 20.0
_FRAME_PERIOD_S = 0.06


def _is_local_simulator(world: World) -> bool:
    return isinstance(world, LocalWorld) and world.robot.info.name in ENGINES


def render_modes(world: World) -> list[str]:
    """The Gymnasium render modes that work for this robot on this machine."""
    if not _is_local_simulator(world):
        return []
    return ["human", "rgb_array"] if has_screen() else ["rgb_array"]


class Viewer(Observer, ABC):
    """Draws the first robot of a world. It does not affect the physics."""

    needs = ("true_pose", "true_angles")

    def __init__(self, world: World, in_window: bool = False) -> None:
        if not _is_local_simulator(world):
            engines = " or ".join(ENGINES)
            raise ConfigError(f"Only a simulator in this process can be drawn. Use {engines}.")
        if in_window and not has_screen():
            raise ConfigError(
                "There is no screen (DISPLAY is not set). Use --video FILE.gif instead."
            )
        assert isinstance(world, LocalWorld)
        task = world.task
        self._tick_s = task.config.timing.tick_s
        self._renderer = open_renderer(
            world.robot.info.name, task.body, task.config.simulation, in_window
        )

    def on_reset(self, readings: Readings) -> None:
        self._show(readings["true_pose"][0], readings["true_angles"][0])

    def on_step(self, rows: Transitions) -> None:
        self._show(rows.channels["true_pose"][0], rows.channels["true_angles"][0])

    def close(self) -> None:
        self._renderer.close()

    @abstractmethod
    def _show(self, poses: np.ndarray, angles_rad: np.ndarray) -> None:
        """Take `poses[tick, 6]` and `angles_rad[tick, joint]`."""


class Window(Viewer):
    """Shows every tick in real time. If it is closed, the run continues without it."""

    def __init__(self, world: World) -> None:
        super().__init__(world, in_window=True)
        self._due_s = 0.0

    def _show(self, poses: np.ndarray, angles_rad: np.ndarray) -> None:
        for pose, angles in zip(poses, angles_rad, strict=True):
            if not self._renderer.is_open:
                return
            time.sleep(max(0, self._due_s - time.monotonic()))
            self._due_s = time.monotonic() + self._tick_s
            self._renderer.set_pose(pose, angles)


class FrameViewer(Viewer):
    """Draws the latest tick when asked."""

    def picture(self) -> np.ndarray:
        self._renderer.set_pose(*self._latest)
        return self._renderer.picture()

    def _show(self, poses: np.ndarray, angles_rad: np.ndarray) -> None:
        self._latest = poses[-1], angles_rad[-1]


class Video(Viewer):
    """Keeps the first `MAX_VIDEO_S` of a run, and draws it into an animation on closing.

    A robot that can be steered gets a map of its path beside it.
    """

    def __init__(self, world: World, path: PathLike) -> None:
        self._path = Path(path)
        _require_writable(self._path)
        super().__init__(world)
        self._ticks: list[tuple[np.ndarray, np.ndarray]] = []
        self._starts: list[int] = []  # the tick at which each episode begins
        self._has_map = world.description.is_steerable

    def on_reset(self, readings: Readings) -> None:
        self._starts.append(len(self._ticks))
        super().on_reset(readings)

    def close(self) -> None:
        from PIL import Image

        from robomdp.runtime.path_map import PathMap

        ticks_per_frame = max(1, round(_FRAME_PERIOD_S / self._tick_s))
        frames = []
        with contextlib.closing(self._renderer):
            path_map = None
            if self._has_map and self._ticks:
                poses = np.array([pose for pose, _ in self._ticks])
                _, height_px = FRAME_SIZE
                path_map = PathMap(poses, self._starts, height_px)
            for tick in range(0, len(self._ticks), ticks_per_frame):
                self._renderer.set_pose(*self._ticks[tick])
                picture = self._renderer.picture()
                if path_map:
                    picture = np.hstack([picture, np.asarray(path_map.picture(tick))])
                frames.append(Image.fromarray(picture))
        if frames:
            frame_ms = round(1000 * ticks_per_frame * self._tick_s)
            with atomic_write(self._path) as draft:
                frames[0].save(
                    draft, save_all=True, append_images=frames[1:], duration=frame_ms, loop=0
                )

    def _show(self, poses: np.ndarray, angles_rad: np.ndarray) -> None:
        if len(self._ticks) * self._tick_s < MAX_VIDEO_S:
            self._ticks.extend(zip(poses, angles_rad, strict=True))


def _require_writable(path: Path) -> None:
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
