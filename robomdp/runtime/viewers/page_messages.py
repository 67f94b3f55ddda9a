"""What a running command and the process of its page tell each other."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from robomdp.logs.header import Header


@dataclass(frozen=True)
class OpenPage:
    """The first message. Then come single `Transitions`, and `RunStatus`."""

    header: Header
    urdf: Path
    title: str
    is_hardware: bool
    is_driven: bool
    model: Path | None  # it may change, or appear later, as during `learn`
    port: int | None
    opens_browser: bool


@dataclass(frozen=True)
class RunStatus:
    text: str
    awaits_confirmation: bool = False  # a driven robot has been stopped, or has fallen


@dataclass(frozen=True)
class PageAddress:
    """The reply to `OpenPage`, unless that is an error."""

    url: str


@dataclass(frozen=True)
class PageSteering:
    shares: tuple[float, ...]  # of top speed forward, left and turning: -1 to 1
    throttle: float
    at_s: float  # by `time.monotonic`, which all processes share. Never too late


class PageEvent(Enum):
    SHOWN = "shown"  # a browser has drawn the robot
    RECEIVED = "received"  # one message has been taken from the pipe
    STOP = "stop"
    CONFIRM = "confirm"
    REAL_TIME = "real_time"
    FULL_SPEED = "full_speed"
