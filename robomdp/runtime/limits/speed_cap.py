"""`hardware.max_speed_m_s`, which holds for every action set of a tuned config."""

import numpy as np

from robomdp.runtime.limits.distance import commanded_displacement
from robomdp.task.description import Description
from robomdp.task.step_table import StepTable
from robomdp.task.task import Task

_SHARES = 0.7 ** np.arange(1, 11)  # of a move to joint targets, tried from the longest down


class SpeedCap:
    """Keeps one real robot at or below the speed that ideal servos would make."""

    def __init__(self, task: Task, description: Description) -> None:
        config = task.config
        assert config.steps
        assert config.hardware
        self._task = task
        self._description = description
        self._max_speed_m_s = config.hardware.max_speed_m_s
        self._uncapped = StepTable(config.steps, description.step_s, task.body.stand_feet_m)
        self._within_cap = description.steps.scripted_tracker() if description.steps else None
        if self._within_cap:  # its first use loads a library, which would make a step late
            self._within_cap.within_reach(np.zeros(3))
        self._rounding_error = np.zeros(3)

    def applied(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The actions to take instead."""
        faults = self._description.fault_steps
        if faults and actions[0] >= faults.first_action:
            return np.full_like(actions, faults.capped(actions.item()))
        if faults and previous[0] >= faults.first_action:  # the tripod starts as from standing
            previous = np.full_like(previous, StepTable.STAND)
        if self._description.steps:
            return np.full_like(actions, self._step_instead(previous.item(), actions.item()))
        if self._speed_m_s(previous, actions) <= self._max_speed_m_s:
            return actions
        for share in _SHARES.tolist():
            shortened = previous + (actions - previous) * share
            if self._speed_m_s(previous, shortened) <= self._max_speed_m_s:
                return shortened
        return previous

    def _step_instead(self, previous: int, action: int) -> int:
        """Each replacement makes up for the last one's rounding, or a gentle turn would be lost."""
        steps = self._description.steps
        assert steps
        assert self._within_cap
        if previous == StepTable.STAND:
            self._rounding_error = np.zeros(3)
        if steps.allowed[action]:
            return action
        slowed = self._within_cap.within_reach(steps.strides[action] / steps.step_s) * steps.step_s
        wanted = slowed + self._rounding_error
        taken = steps.nearest(wanted, steps.swinging[action])
        one_level = steps.longest_strides / steps.levels.max()
        self._rounding_error = np.clip(wanted - steps.strides[taken], -one_level, one_level)
        return taken

    def _speed_m_s(self, previous: np.ndarray, actions: np.ndarray) -> float:
        targets = self._task.actions.targets
        start_rad = targets(previous, previous)[0, -1]
        path_rad = targets(previous, actions)[0]
        displacement = commanded_displacement(self._task.body, start_rad, path_rad)
        return float(self._uncapped.speed_m_s(displacement / self._description.step_s))


def speed_cap(task: Task, description: Description) -> SpeedCap | None:
    if description.is_hardware and task.config.steps and task.config.hardware:
        return SpeedCap(task, description)
    return None
