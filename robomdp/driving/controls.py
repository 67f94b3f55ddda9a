"""The interface between the drive loop and an operator's input devices."""

from dataclasses import dataclass
from typing import Protocol

from robomdp.runtime.limits.steering import NO_INPUT_S


@dataclass(frozen=True)
class OperatorInput:
    """What the operator last asked for. Times are by `time.monotonic`, and never too late."""

    shares: tuple[float, ...] = (0.0, 0.0, 0.0)  # of top speed forward, left and turning: -1 to 1
    throttle: float = 1.0  # the share of the command that is left once it is within reach
    at_s: float = NO_INPUT_S
    confirmed_at_s: float = NO_INPUT_S  # when they last said that the robot may get up, or go on
    stopped_at_s: float = NO_INPUT_S  # the robot then stands for all controls, until confirmed
    quits: bool = False


class Controls(Protocol):
    def read(self) -> OperatorInput:
        """Never waits."""
