"""Playing a log on the page."""

import threading
import time
from pathlib import Path

import numpy as np

from robomdp.robots.sim.engines import ENGINES
from robomdp.viewer import strips
from robomdp.viewer.ghosts import Ghost, started_at
from robomdp.viewer.log_index import EpisodeOrder
from robomdp.viewer.logged_robot import LoggedRobot
from robomdp.viewer.models import LogModel
from robomdp.viewer.page import Page, TabRequest
from robomdp.viewer.scene import RobotScene

_SPEEDS = (0.05, 16.0)  # times real time
_FIRST_PICTURE_S = 0.3  # the browser has the processor to itself for this long
_STEPS_AHEAD = 10  # in the strips


class LogPlayer:
    """Its position is an episode, and a number of ticks from that episode's start."""

    def __init__(
        self, page: Page, robot: LoggedRobot, model_file: Path | None, ghost: Ghost | None
    ) -> None:
        self._page = page
        self._robot = robot
        self._log = robot.log
        self._ghost = ghost
        self._timing = robot.builder.config.timing
        self._model = LogModel(robot.log, model_file)
        self._episode = 0
        self._ticks = 0.0
        self._speed = 1.0
        self._is_playing = False
        self._has_been_shown = False
        self._clock_s = time.monotonic()
        self._drawn_step: object = None
        self._drawn_tick: object = None
        is_simulated = robot.log.header.robot in ENGINES
        self._scene = RobotScene(page.viser, robot.builder.config, is_simulated)
        if ghost:
            self._scene.add_ghost(ghost.config)
        self.draw()

    def handle(self, request: TabRequest) -> None:
        order = self._log.order
        number = int(request.value)
        per_step = self._timing.ticks_per_step
        match request.type:
            case "shown" if not self._has_been_shown:
                self._has_been_shown = True
                for work in (self._log.read_through, self._model.prepare):
                    timer = threading.Timer(_FIRST_PICTURE_S, work)
                    timer.daemon = True
                    timer.start()
            case "play":
                self._is_playing = bool(number)
                if number and self._ticks >= self._last_tick(order):
                    self._episode = (self._episode + 1) % order.episodes
                    self._ticks = 0
            case "speed":
                self._speed = float(np.clip(request.value, *_SPEEDS))
            case "episode":
                self._episode = int(np.clip(number, 0, order.episodes - 1))
                self._ticks = 0
            case "seek":
                self._pause_at(order, (number + 1) * per_step - 1)
            case "step":
                self._pause_at(order, int(self._ticks) + number * per_step)
            case "tick":
                self._pause_at(order, int(self._ticks) + number)
            case "fall":
                self._go_to_next(order, order.falls)
            case "late":
                self._go_to_next(order, order.late_steps)
            case "unlikely" if 0 <= number < len(self._model.unlikely or ()):
                assert self._model.unlikely
                self._go_to(order, self._model.unlikely[number][0])

    def advance(self) -> None:
        now_s = time.monotonic()
        if self._is_playing:
            self._ticks += (now_s - self._clock_s) * self._speed / self._timing.tick_s
            last = self._last_tick(self._log.order)
            if self._ticks >= last:
                self._ticks = last
                self._is_playing = False
        self._clock_s = now_s

    def draw(self) -> None:
        order = self._log.order
        index, tick = divmod(int(self._ticks), self._timing.ticks_per_step)
        step = order, self._episode, index, self._model.version
        if step != self._drawn_step:
            self._drawn_step = step
            self._draw_step(order, index)
        ghost = None
        time_s = (int(self._ticks) + 1) * self._timing.tick_s
        if self._ghost:
            ghost = self._ghost.pose(order, self._episode, time_s)
        if (step, tick, ghost is None) != self._drawn_tick:
            self._drawn_tick = step, tick, ghost is None
            if ghost:
                ghost = started_at(order.path(self._episode)[0], ghost[0]), ghost[1]
            pose = self._poses.torso[tick], self._poses.angles_rad[tick]
            self._scene.show(pose, strips.contacts_at(self._row, tick), ghost)
        self._page.show(
            heading=self._heading(order),
            cursor=index - self._first_in_strips + (tick + 1) / self._timing.ticks_per_step,
            player={
                "episode": self._episode,
                "episodes": order.episodes,
                "seed": str(self._row.seed[0]) if self._row.seed[0] >= 0 else None,
                "index": index,
                "steps": len(order.places(self._episode)),
                "time_s": round(time_s, 3),
                "is_playing": self._is_playing,
                "speed": self._speed,
            },
            jumps=self._jumps(order),
            curve=self._model.curve,
        )

    def _draw_step(self, order: EpisodeOrder, index: int) -> None:
        places = order.places(self._episode)
        first = max(min(index + _STEPS_AHEAD, len(places)) - strips.STRIP_STEPS, 0)
        rows = self._log.rows(order, places[first : first + strips.STRIP_STEPS])
        own = index - first
        self._first_in_strips = first
        self._row = rows[own : own + 1]
        self._poses = self._robot.poses(order, self._episode, index)
        self._scene.show_path(order.path(self._episode)[: index + 1])
        self._page.show(
            strips=strips.strips(rows, self._log.header),
            belief=strips.belief(self._row, self._log.header),
            decision=self._model.section(self._row, rows[own - 1 : own] if own else None),
        )

    def _heading(self, order: EpisodeOrder) -> dict[str, object]:
        header = self._log.header
        size = f"{len(order):,} steps{'' if self._log.is_read.is_set() else ' so far'}"
        notes = [*self._robot.notes, *self._scene.notes, self._log.problem]
        notes.append(self._ghost.text if self._ghost else None)
        return {
            "title": str(self._robot.path),
            "subtitle": f"Robot: {header.robot}. Policy: {header.policy}. {size}.",
            "notes": list(filter(None, notes)),
        }

    def _jumps(self, order: EpisodeOrder) -> dict[str, object]:
        unlikely = None
        if self._model.unlikely is not None:
            unlikely = []
            for place, text in self._model.unlikely:
                episode = order.episode_at(place)
                step = place - order.starts[episode]
                unlikely.append(f"Episode {episode + 1}, step {step + 1}: {text}")
        return {"falls": len(order.falls), "late": len(order.late_steps), "unlikely": unlikely}

    def _last_tick(self, order: EpisodeOrder) -> int:
        return len(order.places(self._episode)) * self._timing.ticks_per_step - 1

    def _pause_at(self, order: EpisodeOrder, tick: int) -> None:
        self._ticks = min(max(tick, 0), self._last_tick(order))
        self._is_playing = False

    def _go_to(self, order: EpisodeOrder, place: int) -> None:
        """To the end of this step."""
        self._episode = order.episode_at(place)
        index = place - order.places(self._episode).start
        self._pause_at(order, (index + 1) * self._timing.ticks_per_step - 1)

    def _go_to_next(self, order: EpisodeOrder, places: np.ndarray) -> None:
        """After the last comes the first again."""
        if len(places):
            ended = (int(self._ticks) + 1) // self._timing.ticks_per_step
            following = places.searchsorted(order.starts[self._episode] + ended)
            self._go_to(order, int(places[following % len(places)]))
