"""What a real robot does once a policy has named a fault: stop, or release the leg and walk on."""

import numpy as np

from robomdp.estimation.bank.conditions import (
    LEARNED,
    NO_LEG,
    UNKNOWN,
    condition_names,
    failed_legs,
)
from robomdp.robots.interface import LegReleaser, Robot
from robomdp.task.description import Description
from robomdp.task.task import Task


class FaultGuard:
    """A step that spares a leg counts as naming it, since a program need not pass its belief on."""

    def __init__(self, task: Task, description: Description, robot: Robot) -> None:
        assert task.config.hardware
        assert description.fault_steps
        self._hardware = task.config.hardware
        self._steps = description.fault_steps
        self._legs = task.body.leg_names
        self._robot = robot
        names = description.meaning.state_names
        self._reports = [names.index(f"{leg}_error_report") for leg in self._legs]
        self.reset()

    def reset(self) -> None:
        self._released = set(self._hardware.released_legs)

    @property
    def has_released_leg(self) -> bool:
        return bool(self._released)

    def reason_to_stop(self, state: np.ndarray, condition: int, action: int) -> str | None:
        """None if the robot may take this step. A failed leg has then been released."""
        if condition == UNKNOWN:
            return (
                "it walks like none of the policy's conditions. Look for damage, or use "
                "`robomdp learn --prior` to adapt to it"
            )
        if condition == LEARNED and self._hardware.on_fault == "stop":
            return 'the policy is for a damaged robot. To allow it, set hardware.on_fault = "walk"'
        leg = self._failed_leg(condition, action)
        if leg and leg not in self._released:
            found = condition_names(self._legs)[condition]
            found = f"the policy found {found}" if leg in found else f"a step spared {leg}"
            if self._hardware.on_fault == "stop":
                return f'{found}. Check it. To walk on without it, set hardware.on_fault = "walk"'
            if not isinstance(self._robot, LegReleaser):
                return f"{found}, and this robot cannot release one leg"
            self._robot.release_leg(self._legs.index(leg))
            self._released.add(leg)
        for name, is_reported in zip(self._legs, state[self._reports], strict=True):
            if is_reported and name not in self._released:
                return f"a servo of {name} reports an error. Look for a jam, and let it cool"
        return None

    def _failed_leg(self, condition: int, action: int) -> str | None:
        leg = failed_legs(np.array(condition)).item()
        if leg != NO_LEG:
            return self._legs[leg]
        if condition != LEARNED and action >= self._steps.first_action:
            return self._steps.spared_legs[self._steps.gaits[action - self._steps.first_action]]
        return None


def fault_guard(task: Task, description: Description, robot: Robot) -> FaultGuard | None:
    if description.is_hardware and description.fault_steps and task.config.hardware:
        return FaultGuard(task, description, robot)
    return None
