"""Driving from the page: its keys and buttons, and what it says about the robot."""

import time
from dataclasses import replace

from robomdp.driving.controls import OperatorInput
from robomdp.driving.loop import DriveState, DriveStatus
from robomdp.runtime.viewers.page_link import PageInput
from robomdp.runtime.viewers.page_messages import PageEvent, PageSteering, RunStatus

_NOTICES = {
    DriveState.GETTING_UP: "Getting up",
    DriveState.RESTING: "Resting. Steer, and it gets up again.",
    DriveState.FALLEN: "Fallen. Set it upright, let go, and press Resume.",
}


class PageControls:
    """One thread may call `take` while another calls `read`."""

    def __init__(self) -> None:
        self._input = OperatorInput()

    def read(self) -> OperatorInput:
        return self._input

    def take(self, message: PageInput) -> None:
        if isinstance(message, PageSteering):
            self._input = replace(self._input, **vars(message))
        elif message is PageEvent.STOP:
            at_rest = OperatorInput().shares
            self._input = replace(self._input, shares=at_rest, stopped_at_s=time.monotonic())
        elif message is PageEvent.CONFIRM:
            self._input = replace(self._input, confirmed_at_s=time.monotonic())


def page_status(status: DriveStatus) -> RunStatus:
    has_fallen = status.state is DriveState.FALLEN
    if status.is_stopped and not has_fallen:
        return RunStatus("Stopped. It stands until you press Resume.", awaits_confirmation=True)
    return RunStatus(_NOTICES.get(status.state) or status.state.value.capitalize(), has_fallen)
