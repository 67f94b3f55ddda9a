"""`hardware.max_speed_m_s`, which holds for every action set of a tuned config."""

import numpy as np

from robomdp.errors import ActionError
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

    def applied(self, previous: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The actions to take instead. A gait has no slower action, so its step is refused."""
        if self._description.steps:
            return self._description.steps.capped[actions]
        speed_m_s = self._speed_m_s(previous, actions)
        if speed_m_s <= self._max_speed_m_s:
            return actions
        if self._description.meaning.finite_actions:
            raise ActionError(
                f"This step of the {self._description.action_set} gait would make "
                f"{speed_m_s:.2f} m/s, and hardware.max_speed_m_s is {self._max_speed_m_s:g}. "
                "Raise that, or use tripod, which can take shorter steps."
            )
        for share in _SHARES.tolist():
            shortened = previous + (actions - previous) * share
            if self._speed_m_s(previous, shortened) <= self._max_speed_m_s:
                return shortened
        return previous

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
