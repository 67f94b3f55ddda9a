"""The world whose robots are in this process."""

import time
from collections import deque
from collections.abc import Collection
from contextlib import closing

import numpy as np

from robomdp.channels import Readings
from robomdp.errors import ConfigError, RobotError
from robomdp.logs.recorder import new_episode_id
from robomdp.robots.interface import Robot
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.runtime.distance import NO_WAY_BACK, REFUSAL, DistanceLimit, PoseEstimates
from robomdp.runtime.speed_cap import speed_cap
from robomdp.runtime.world import World
from robomdp.task.step_table import StepTable
from robomdp.task.task import Task, best_velocity

LATE_FACTOR = 1.1
LONGEST_TRAIL = 50_000  # steps, so that a robot on a treadmill does not fill the memory


def distance_limit(task: Task, robot: Robot) -> DistanceLimit | None:
    hardware = task.config.hardware
    if robot.info.is_hardware and hardware and hardware.max_distance_m:
        return DistanceLimit(hardware.max_distance_m, task.body)
    return None


class LocalWorld(World):
    def __init__(
        self, task: Task, robot: Robot, borrowed: bool = False, limit: DistanceLimit | None = None
    ) -> None:
        """Closing stops a `borrowed` robot but leaves it open. Its owner keeps its `limit`."""
        super().__init__(task.describe(robot.info), robot.info.count)
        self.task = task
        self.robot = robot
        self._borrowed = borrowed
        self._sensors = SensorSuite(task.config, task.body, self.count, robot.info.channels)
        self._channels = task.channels(robot.info)
        self._velocity_channel = best_velocity(self._channels)
        self._previous_actions = np.stack([task.actions.standing] * self.count)
        self._nominal_duration_s = np.full(self.count, task.config.timing.step_s)
        self._late_after_s = LATE_FACTOR * task.config.timing.step_s
        self._last_step = np.inf
        self._limit = limit or distance_limit(task, robot)
        self._cap = speed_cap(task, self.description)
        # The targets of each step since the robot was at `_trail_start`, for `retrace`.
        self._trail: deque[np.ndarray] = deque(maxlen=LONGEST_TRAIL)
        self._trail_start = PoseEstimates()
        self._sensors.open(robot.info)

    @property
    def available_channels(self) -> Collection[str]:
        return self._channels.keys()

    @property
    def at_distance_limit(self) -> bool:
        return self._limit is not None and self._limit.is_reached

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._limit and brought_back:
            self._limit.return_to(PoseEstimates())
            self._trail.clear()
        if self.is_steered:
            self._trail.clear()  # no program may replay an operator's tour
        elif self.at_distance_limit:
            self.robot.stop()  # so that it can be carried. The trail stays, so it can also retrace
            raise RobotError(REFUSAL if self._trail else NO_WAY_BACK)
        max_steps = self.description.max_steps if self.has_time_limit else None
        self._last_step = (max_steps or np.inf) - 1
        readings = self._stand(seeds, mask, unless_stopped)
        try:
            self._sensors.reset(readings, mask)
        except (ConfigError, RobotError):  # the robot is standing by now
            self._lower_hardware()
            raise
        self._previous_actions = self._previous_actions.copy()
        self._previous_actions[mask] = self.task.actions.standing
        states = self.task.layout.first(readings, self._previous_actions[mask])
        for observer in self.observers:
            observer.on_reset(readings)
        return states, np.array([new_episode_id() for _ in states])

    def _permitted(self, actions: np.ndarray) -> np.ndarray:
        lifetime_s = self._input_lifetime_s
        if lifetime_s is not None and not 0 <= time.monotonic() - self.last_input_s <= lifetime_s:
            self._commands = np.zeros_like(self._commands)
            return np.full_like(actions, StepTable.STAND)
        if self._cap:
            return self._cap.applied(self._previous_actions, actions)
        return actions

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Readings:
        task = self.task
        previous = self._previous_actions
        targets_rad = task.actions.targets(previous, actions)
        self._previous_actions = actions
        if self._input_lifetime_s is not None:
            readings = self._walk_steered(targets_rad, previous)
        elif self._limit:
            readings = self._walk_within(self._limit, targets_rad)
            last = last or self._limit.is_reached
        else:
            readings = self._sense(self.robot.move(targets_rad), targets_rad)
        readings["command"] = self._commands
        fell = task.terminated(readings)
        readings["terminated"] = fell
        if self._trail and fell[0]:  # a fallen robot cannot walk back
            self._trail.clear()
        next_states = task.layout.after(self._states, actions, readings)
        terms = task.reward.terms(readings)
        duration_s = readings.get("duration_s", self._nominal_duration_s)
        last_step = 0 if last else self._last_step
        return {
            "reward": task.reward(self._states, actions, next_states, terms),
            "next_state": next_states,
            "terminated": fell,
            "truncated": (self._steps >= last_step) & ~fell,
            "duration_s": duration_s,
            "late": duration_s > self._late_after_s,
            "speed_m_s": readings[self._velocity_channel][:, 0],
            "reward_terms": terms,
            **{
                name: readings[name].astype(self._channels[name].dtype)
                for name in self._wanted_channels
            },
        }

    def _sense(self, readings: Readings, targets_rad: np.ndarray) -> Readings:
        readings.setdefault("targets", targets_rad)  # hardware tells what it really sent
        try:
            self._sensors.read(readings)
        except RobotError:  # the robot does not know that another device has failed
            self._lower_hardware()
            raise
        return readings

    def _walk_within(self, limit: DistanceLimit, targets_rad: np.ndarray) -> Readings:
        if not self._trail:
            self._trail_start = limit.poses
        try:
            readings = self._move(targets_rad)
            self._trail.append(targets_rad)
            self._sense(readings, targets_rad)
        except BaseException:  # count the whole step, since the robot may have taken it
            limit.add_step(targets_rad)
            raise
        limit.add_step(targets_rad, readings["velocity"][0] * self.description.step_s)
        return readings

    def _walk_steered(self, targets_rad: np.ndarray, previous: np.ndarray) -> Readings:
        start_s = time.monotonic()
        if self._limit:
            was_reached = self._limit.is_reached
            try:
                readings = self._walk_within(self._limit, targets_rad)
            finally:
                self._trail.clear()
                # Odometry drifts on a long tour, so only a person can say that the robot is back.
                self._limit.is_reached |= was_reached
        else:
            readings = self._sense(self.robot.move(targets_rad), targets_rad)
        if "duration_s" in readings and previous[0] == StepTable.STAND:
            # A pause while the robot stands is no part of the next step, and does not make it late.
            readings["duration_s"] = np.minimum(readings["duration_s"], time.monotonic() - start_s)
        return readings

    def retrace(self) -> None:
        if self.at_distance_limit and not self._trail:
            raise RobotError(f"{self._stop_message or ''} {NO_WAY_BACK}".lstrip())
        self._require_not_stopped()
        self._running = np.zeros(self.count, bool)
        if len(self._trail) >= LONGEST_TRAIL - 1:  # standing up adds one more
            self.stop("it has taken too many steps to retrace them, so carry it back")
            self._require_not_stopped()
        if not (self._limit and self._trail):
            return
        self._stand(self._seeds, np.ones(self.count, bool), unless_stopped=True)  # if it lay down
        way_back = [targets_rad[:, ::-1] for targets_rad in list(self._trail)[::-1]]
        self._trail.clear()
        self._require_no_late_stop()
        for targets_rad in way_back:
            self._limit.add_step(targets_rad)  # in case the way back is cut short
            self._move(targets_rad)
        self._limit.return_to(self._trail_start)

    def _stand(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool) -> Readings:
        ticks = self.task.config.timing.ticks_per_step
        if self._limit:
            self._limit.add_standing_up(ticks)
        if self._trail:  # standing up moves the feet too, so the way back has to undo it
            self._trail.append(
                np.linspace(self._trail[-1][:, -1], self.task.body.stand_rad, ticks, axis=1)
            )
        return self.robot.reset(seeds, mask, unless_stopped)

    def _move(self, targets_rad: np.ndarray) -> Readings:
        try:
            return self.robot.move(targets_rad)
        except BaseException:
            self._trail.clear()
            raise

    def _halt(self, reason: str) -> None:
        self._trail.clear()  # a robot that has stopped may have been moved by hand
        self.robot.stop()

    def _release(self) -> None:
        with closing(self._sensors):
            if self._borrowed:
                self.robot.stop()
            else:
                self.robot.close()
