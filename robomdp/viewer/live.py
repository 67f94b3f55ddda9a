"""Showing a robot's steps on the page as they are taken."""

import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robomdp.logs.header import Header
from robomdp.logs.transitions import Transitions
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES
from robomdp.runtime.viewers.logged_body import drawn_config
from robomdp.runtime.viewers.page_messages import RunStatus
from robomdp.runtime.viewers.poses import PoseBuilder, StepFollower, StepPoses
from robomdp.viewer import strips
from robomdp.viewer.models import LiveModel
from robomdp.viewer.page import Page, TabRequest
from robomdp.viewer.scene import PATH_STEPS, RobotScene

_MAX_WAITING = 256  # steps. Older ones are dropped


@dataclass(frozen=True)
class LiveTask:
    """Whose steps come next."""

    header: Header
    policy: str


class LiveView:
    """A step is known only once it is over. So by default its last tick is shown at once.

    The user can have its ticks played one by one, which lags by a step. The command's own
    simulator computes each step ahead of the clock, so its ticks are always played.
    """

    def __init__(
        self,
        page: Page,
        title: str,
        task: LiveTask,
        urdf: Path,
        model_file: Path | None,
        *,
        is_own_simulator: bool = False,
        is_driven: bool = False,
    ) -> None:
        self._page = page
        self._title = title
        self._model_file = model_file
        self._config = drawn_config(task.header, urdf)
        self._body = Body(self._config.body)  # now, since the URDF may be a temporary copy
        self._scene = RobotScene(page.viser, self._config, task.header.robot in ENGINES)
        self._is_driven = is_driven
        self._can_pace = is_own_simulator and not is_driven
        self._is_real_time = True
        self._shows_every_tick = is_own_simulator
        self._offers_every_tick = not is_own_simulator
        self._has_been_shown = False
        self._waiting: deque[tuple[LiveTask, Transitions, float]] = deque(maxlen=_MAX_WAITING)
        self._poses: StepPoses | None = None  # of the latest step, once it has been drawn
        self.status = RunStatus("Waiting for the first step")
        self.task = task  # of the steps that are added from now on
        self._begin(task)

    def add(self, row: Transitions) -> None:
        """Any thread may call this, and set `task` and `status`."""
        self._waiting.append((self.task, row, time.monotonic()))
        self._page.wake()

    def handle(self, request: TabRequest) -> None:
        match request.type:
            case "shown":
                self._has_been_shown = True
            case "every_tick" if self._offers_every_tick:
                self._shows_every_tick = bool(request.value)
            case "real_time" | "full_speed":
                self._is_real_time = request.type == "real_time"

    def advance(self) -> None:
        for _ in range(len(self._waiting)):
            task, row, self._arrived_at_s = self._waiting.popleft()
            if task != self._shown_task:
                self._begin(task)
            self._follower.add(row)
            if self._follower.is_new_episode:
                self._path.clear()
            self._path.append(self._follower.ends[0])
            self._recent.append(row)
            self._model.add(row)
            self._poses = None
        if self._has_been_shown:
            self._model.keep_fresh()

    def draw(self) -> None:
        task = self._shown_task
        policy = f" Policy: {task.policy}." if task.policy else ""
        self._page.show(
            heading={
                "title": self._title,
                "subtitle": f"Robot: {task.header.robot}.{policy}",
                "notes": self._scene.notes,
            },
            live={
                "status": self.status.text,
                "awaits_confirmation": self.status.awaits_confirmation,
                "is_driven": self._is_driven,
                "real_time": self._is_real_time if self._can_pace else None,
                "every_tick": self._shows_every_tick if self._offers_every_tick else None,
            },
            curve=self._model.curve,
        )
        if self._follower.row is not None:
            self._draw_step(self._follower.row)

    def _begin(self, task: LiveTask) -> None:
        self._shown_task = task
        self._follower = StepFollower(PoseBuilder(task.header, self._config, self._body))
        self._model = LiveModel(task.header, self._model_file)
        self._recent: deque[Transitions] = deque(maxlen=strips.STRIP_STEPS)
        self._path: deque[np.ndarray] = deque(maxlen=PATH_STEPS)
        self._poses = None
        self._drawn_tick: int | None = None
        self._drawn_model: object = None

    def _draw_step(self, row: Transitions) -> None:
        is_new = self._poses is None
        poses = self._poses = self._poses or self._follower.poses()
        timing = self._config.timing
        tick = timing.ticks_per_step - 1
        if self._shows_every_tick and self._is_real_time:
            tick = min(tick, int((time.monotonic() - self._arrived_at_s) / timing.tick_s))
        if is_new or tick != self._drawn_tick:
            self._drawn_tick = tick
            pose = poses.torso[tick], poses.angles_rad[tick]
            self._scene.show(pose, strips.contacts_at(row, tick))
        header = self._shown_task.header
        if is_new:
            self._scene.show_path(np.array(self._path))
            recent = Transitions.join(list(self._recent))
            self._page.show(strips=strips.strips(recent, header), belief=strips.belief(row, header))
        if is_new or self._model.version != self._drawn_model:
            self._drawn_model = self._model.version
            self._page.show(decision=self._model.section(row, self._follower.before))
        self._page.show(cursor=len(self._recent) - 1 + (tick + 1) / timing.ticks_per_step)
