"""The world whose robots are in this process."""

from collections import deque

import numpy as np

from robomdp.errors import RobotError
from robomdp.logs.recorder import new_episode_id
from robomdp.robots.seam import Motion, Robot
from robomdp.robots.senses import Sensed, Senses
from robomdp.task.distance import NO_WAY_BACK, REFUSAL, DistanceLimit, Estimates
from robomdp.task.task import Task
from robomdp.task.world import Outcome, World

LATE_FACTOR = 1.1
LONGEST_TRAIL = 50_000  # steps, so that a robot on a treadmill does not fill the memory


def distance_limit(task: Task, robot: Robot) -> DistanceLimit | None:
    limit_m = task.describe(robot.info).max_distance_m
    return DistanceLimit(limit_m, task.body) if limit_m else None


class Stepper(World):
    def __init__(
        self, task: Task, robot: Robot, borrowed: bool = False, limit: DistanceLimit | None = None
    ) -> None:
        """A borrowed robot is only stopped at the end, and comes with its owner's `limit`."""
        super().__init__(task.describe(robot.info), robot.info.count)
        self.task, self.robot, self._borrowed = task, robot, borrowed
        self._senses = Senses(task.config, task.body, self.count)
        self._limit = limit or distance_limit(task, robot)
        self._trail: deque[np.ndarray] = deque(maxlen=LONGEST_TRAIL)
        self._trail_start = Estimates()
        self._previous_actions = np.stack([task.actions.standing] * self.count)

    @property
    def at_distance_limit(self) -> bool:
        return self._limit is not None and self._limit.is_reached

    def _begin(
        self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool, brought_back: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._limit and brought_back:
            self._limit.return_to(Estimates())
            self._trail.clear()
        if self.at_distance_limit:
            self.robot.stop()  # so that it can be carried. The trail stays, so it can also retrace
            raise RobotError(REFUSAL if self._trail else NO_WAY_BACK)
        sensed = self._senses.begin(self._stand(seeds, mask, unless_stopped), mask)
        self._previous_actions[mask] = self.task.actions.standing
        states = self.task.layout.first(sensed, self._previous_actions[mask])
        return states, np.array([new_episode_id() for _ in states])

    def _advance(self, actions: np.ndarray, probabilities: np.ndarray, last: bool) -> Outcome:
        task, step_s = self.task, self.task.config.timing.step_s
        targets = task.actions.targets(self._previous_actions, actions)
        self._previous_actions[:] = actions
        if self._limit:
            motion, sensed = self._walk_within(self._limit, targets)
            last = last or self._limit.is_reached
        else:
            motion = self.robot.move(targets)
            sensed = self._senses.read(motion, targets)
        next_states = task.layout.after(self._states, actions, sensed.state)
        terms, fell = task.reward.terms(sensed)
        if self._trail and fell[0]:  # a fallen robot cannot walk back
            self._trail.clear()
        duration_s = np.full(self.count, motion.elapsed_s or step_s)
        out_of_time = self._steps + 1 >= (self.description.max_steps or np.inf)
        return {
            "reward": task.reward(self._states, actions, next_states, terms),
            "next_state": next_states,
            "terminated": fell,
            "truncated": ~fell & (out_of_time | last),
            "duration_s": duration_s,
            "late": duration_s > LATE_FACTOR * step_s,
            "speed_m_s": (sensed.true_travel or sensed.travel).shift_m.real.sum(axis=1) / step_s,
            "reward_terms": terms,
            "contacts": sensed.contacts,
            "pose": None if motion.pose is None else motion.pose[:, -1].copy(),
        }

    def _walk_within(self, limit: DistanceLimit, targets_rad: np.ndarray) -> tuple[Motion, Sensed]:
        if not self._trail:
            self._trail_start = limit.place
        try:
            motion = self._move(targets_rad)
        except BaseException:  # it may have gone nearly all the way
            limit.add_step(targets_rad)
            raise
        self._trail.append(targets_rad)
        sensed = self._senses.read(motion, targets_rad)
        limit.add_step(targets_rad, sensed.travel)
        return motion, sensed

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
        self._require_not_overtaken()
        for targets_rad in way_back:
            self._limit.add_step(targets_rad)  # in case the way back is cut short
            self._move(targets_rad)
        self._limit.return_to(self._trail_start)

    def _stand(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool) -> Motion:
        ticks = self.task.config.timing.ticks_per_step
        if self._limit:
            self._limit.add_standing_up(ticks)
        if self._trail:  # standing up moves the feet too, so the way back has to undo it
            self._trail.append(
                np.linspace(self._trail[-1][:, -1], self.task.body.stand_rad, ticks, axis=1)
            )
        return self.robot.reset(seeds, mask, unless_stopped)

    def _move(self, targets_rad: np.ndarray) -> Motion:
        try:
            return self.robot.move(targets_rad)
        except BaseException:
            self._trail.clear()
            raise

    def _halt(self, reason: str) -> None:
        self._trail.clear()  # a robot that has stopped may have been moved by hand
        self.robot.stop()

    def _release(self) -> None:
        if self._borrowed:
            self.robot.stop()
        else:
            self.robot.close()
