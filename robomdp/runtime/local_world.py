"""The world whose robots are in this process."""

import time
from collections import deque
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from robomdp.channels import Readings
from robomdp.errors import ConfigError, RobotError
from robomdp.estimation.bank.conditions import SOUND, named_conditions
from robomdp.logs.recorder import new_episode_id
from robomdp.robots.interface import Robot
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.runtime.limits.area import TrackedLimit
from robomdp.runtime.limits.distance import DistanceLimit, PoseEstimates
from robomdp.runtime.limits.leg_faults import fault_guard
from robomdp.runtime.limits.speed_cap import speed_cap
from robomdp.runtime.way_back import WayBack
from robomdp.runtime.world import World
from robomdp.task.step_table import StepTable
from robomdp.task.task import Task, best_velocity

LATE_FACTOR = 1.1
LONGEST_TRAIL = 50_000  # steps, so that a robot on a treadmill does not fill the memory


def distance_limit(task: Task, robot: Robot) -> DistanceLimit | None:
    hardware = task.config.hardware
    if not (robot.info.is_hardware and hardware):
        return None
    if task.config.tracker:
        return TrackedLimit(task.config, task.body)
    return DistanceLimit(hardware.max_distance_m, task.body, task.config.timing.step_s)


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
        self._guard = fault_guard(task, self.description, robot)
        self._conditions = np.full(self.count, SOUND)  # as the beliefs have named them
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

    def find_urdf(self, scratch: Path) -> Path:
        return self.task.body.urdf

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._limit and brought_back:
            self._limit.return_to(PoseEstimates())
            self._trail.clear()
        if self.is_steered:
            self._trail.clear()  # no program may replay an operator's tour
        elif self._limit and self._limit.is_reached:
            self.robot.stop()  # so that it can be carried. The trail stays, so it can also retrace
            raise RobotError(self._limit.refusal(can_retrace=bool(self._trail)))
        max_steps = self.description.max_steps if self.has_time_limit else None
        self._last_step = (max_steps or np.inf) - 1
        readings = self._stand(seeds, mask, unless_stopped)
        self._previous_actions = self._previous_actions.copy()
        self._previous_actions[mask] = self.task.actions.standing
        self._conditions = np.where(mask, SOUND, self._conditions)
        if self._guard:
            self._guard.reset()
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
            actions = self._cap.applied(self._previous_actions, actions)
        limit = None if lifetime_s is None else self._limit
        if limit and not limit.permits(self.description.strides[actions[0]]):
            return np.full_like(actions, StepTable.STAND)
        return actions

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Readings:
        """A real robot with a fault takes one step to standing, so that the log names the fault."""
        if self._beliefs is not None:
            self._conditions = named_conditions(self._beliefs, self._conditions)
        reason = None
        if self._guard:
            reason = self._guard.reason_to_stop(self._states[0], self._conditions[0], actions[0])
        if reason is None:
            return self._take_step(actions, last)
        standing = np.full_like(actions, StepTable.STAND)
        try:
            return self._take_step(standing, last) | {"action": standing}
        finally:
            self.stop(reason)

    def _take_step(self, actions: np.ndarray, last: bool) -> Readings:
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
        if self._beliefs is not None:
            readings["belief"] = self._beliefs
            readings["condition"] = self._conditions[:, None]
        elif "belief" in self._channels:
            readings["belief"] = np.full((self.count, len(self.description.conditions)), np.nan)
            readings["condition"] = readings["belief"][:, :1]
        fell = task.terminated(readings)
        readings["terminated"] = fell
        if self._limit and fell[0]:
            self._after_fall(self._limit, readings)
        next_states = task.layout.after(self._states, actions, readings)
        terms = task.reward.terms(readings)
        duration_s = readings.get("duration_s", self._nominal_duration_s)
        is_late = duration_s > self._late_after_s
        if "pose_lost" in readings:  # whatever reads the log leaves late steps out
            is_late |= readings["pose_lost"][:, 0]
        last_step = 0 if last else self._last_step
        return {
            "reward": task.reward(self._states, actions, next_states, terms),
            "next_state": next_states,
            "terminated": fell,
            "truncated": (self._steps >= last_step) & ~fell,
            "duration_s": duration_s,
            "late": is_late,
            "speed_m_s": readings[self._velocity_channel][:, 0],
            "reward_terms": terms,
            **{
                name: readings[name].astype(self._channels[name].dtype)
                for name in self._wanted_channels
            },
        }

    def _after_fall(self, limit: DistanceLimit, readings: Readings) -> None:
        self._trail.clear()  # a fallen robot cannot walk back
        config = self.task.config
        # Foot switches alone may mistake a step for a fall, so there a plain reset goes on.
        if config.tracker or config.imu or "carried_weight" in readings:
            limit.hold_after("The robot has fallen, or been lifted")
            self.robot.stop()

    @contextmanager
    def _lowering_on_fault(self) -> Iterator[None]:
        """The robot does not know that another device has failed."""
        try:
            yield
        except (ConfigError, RobotError):
            self._lower_hardware()
            raise

    def _sense(self, readings: Readings, targets_rad: np.ndarray) -> Readings:
        readings.setdefault("targets", targets_rad)  # hardware tells what it really sent
        self._sensors.read(readings)
        return readings

    def _move_and_sense(self, limit: DistanceLimit, targets_rad: np.ndarray) -> Readings:
        """Take a step on hardware."""
        with self._lowering_on_fault():
            self._sensors.before_move()
        try:
            readings = self._move(targets_rad)
            self._trail.append(targets_rad)
            with self._lowering_on_fault():
                self._sense(readings, targets_rad)
        except BaseException:  # count the whole step, since the robot may have taken it
            limit.add_step(targets_rad)
            raise
        limit.add_step(targets_rad, readings)
        return readings

    def _walk_within(self, limit: DistanceLimit, targets_rad: np.ndarray) -> Readings:
        if not self._trail:
            self._trail_start = limit.poses
        return self._move_and_sense(limit, targets_rad)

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

    def discard(self) -> None:
        self._trail.clear()  # something has gone wrong, so it does not walk back by itself
        super().discard()

    def retrace(self) -> None:
        limit = self._limit
        if limit and limit.is_reached and not self._trail:
            refusal = limit.refusal(can_retrace=False)
            raise RobotError(f"{self._stop_message or ''} {refusal}".lstrip())
        self._require_not_stopped()
        self._running = np.zeros(self.count, bool)
        if isinstance(limit, TrackedLimit) and self._trail:
            self._steer_back(limit)
        else:
            self._replay_backward()

    def _steer_back(self, limit: TrackedLimit) -> None:
        try:
            if self._guard and self._guard.has_released_leg:
                raise RobotError("The way back needs every leg. Carry the robot to its start.")
            way_back = WayBack(self.task.config, self.task.body)
            self._stand(self._seeds, np.ones(self.count, bool), unless_stopped=True)
            self._require_no_late_stop()
            for targets_rad in way_back.targets(limit):
                readings = self._move_and_sense(limit, targets_rad)
                if self.task.terminated(readings)[0]:
                    self._after_fall(limit, readings)
                    raise RobotError(limit.refusal(can_retrace=False))
        except BaseException:
            limit.is_reached = True  # only a person can say that it is back now
            self._lower_hardware()
            raise
        self._trail.clear()
        limit.arrive()

    def _replay_backward(self) -> None:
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
        with self._lowering_on_fault():
            self._sensors.before_reset(is_unattended=unless_stopped)
        ticks = self.task.config.timing.ticks_per_step
        if self._limit:
            self._limit.add_standing_up(ticks)
        if self._trail:  # standing up moves the feet too, so the way back has to undo it
            self._trail.append(
                np.linspace(self._trail[-1][:, -1], self.task.body.stand_rad, ticks, axis=1)
            )
        readings = self.robot.reset(seeds, mask, unless_stopped)
        with self._lowering_on_fault():
            self._sensors.reset(readings, mask)
            if self._limit:
                self._limit.on_standing(readings, self.is_steered)
        return readings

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
