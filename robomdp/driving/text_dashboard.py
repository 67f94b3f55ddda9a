"""What `robomdp drive` shows in a terminal: its keys, and one line that it rewrites."""

import shutil
import sys
from contextlib import suppress

import numpy as np

from robomdp.driving.loop import Dashboard, DriveState, DriveStatus
from robomdp.runtime.results import Summary
from robomdp.task.description import Description

_NOTICES = {
    DriveState.GETTING_UP: "getting up",
    DriveState.RESTING: "resting. Steer, and it gets up again",
    DriveState.FALLEN: "fallen. Set it upright, let go, and press Enter (gamepad: Start)",
}
_STOPPED = "stopped from the page. Press Resume there, or Enter here (gamepad: Start)"


class TextDashboard(Dashboard):
    def __init__(self, instructions: str) -> None:
        self.summary: Summary | None = None
        self._instructions = instructions
        self._source = ""
        self._condition = ""
        self._line = ""

    def on_begin(self, title: str, description: Description, steps: int) -> None:
        self._source = description.turning_source
        lines = [f"Robot: {description.header.robot}. Policy: {title}."]
        if description.is_hardware and description.steps:
            lines.append(description.steps.cap_text)
        lines.append(self._instructions)
        lines.append("Velocities are m/s forward, m/s to the left and rad/s to the left.")
        if self._source == "estimated":
            lines.append("The achieved velocity is estimated by leg odometry.")
        _write("\n".join(lines) + "\n")

    def on_drive_status(self, status: DriveStatus) -> None:
        mark = " (est.)" if self._source == "estimated" else ""
        line = _NOTICES.get(status.state) or (
            f"{status.state.value:<8} {status.throttle:4.0%}"
            f"  commanded {_velocity_text(status.commanded)}"
            f"  achieved {_velocity_text(status.achieved)}{mark}"
        )
        if status.is_stopped and status.state is not DriveState.FALLEN:
            line = _STOPPED
        if status.condition and status.condition != self._condition:
            self._condition = status.condition
            self.close()  # it gets a line of its own, which stays
            _write(f"Condition: {status.condition}\n")
            self._line = ""
        if line == self._line:
            return
        if sys.stderr.isatty():
            width = shutil.get_terminal_size().columns - 1  # a line that wraps cannot be rewritten
            _write("\r" + line.ljust(len(self._line))[:width])
        else:
            _write(line + "\n")
        self._line = line

    def on_summary(self, summary: Summary) -> None:
        self.summary = summary

    def close(self) -> None:
        if self._line and sys.stderr.isatty():
            _write("\n")


def _velocity_text(velocity: np.ndarray) -> str:
    return " ".join(f"{value:+z.2f}" for value in velocity)


def _write(text: str) -> None:
    with suppress(OSError):  # if the terminal has been closed, the robot must still come to stand
        print(text, end="", file=sys.stderr, flush=True)
