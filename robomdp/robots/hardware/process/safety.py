"""When a robot may move, as a state machine. docs/how-to/hardware.md shows the same table."""

from enum import Enum

from robomdp.errors import RobotError


class IdleStopError(RobotError):
    """The device stopped for lack of commands. This is the event `TIMEOUT`, and no `FAULT`."""


class SafetyState(Enum):
    RELEASED = "released"  # no servo is powered
    FAULTED = "faulted"  # the same, after something that a person should look at
    MOVING = "moving"
    HOLDING = "holding"
    CLOSED = "closed"


class Event(Enum):
    RESET = "reset"
    NEXT_EPISODE = "next episode"  # a reset that a loop makes by itself
    STEP = "step"
    DONE = "done"  # the reset or the step is complete
    STOP = "stop"
    TIMEOUT = "timeout"  # the program sent no action, or the device heard nothing
    FAULT = "fault"  # of the device or its driver; or the program was suspended
    EXIT = "exit"


POWERED = frozenset({SafetyState.MOVING, SafetyState.HOLDING})

_STOPS = {
    Event.STOP: SafetyState.RELEASED,
    Event.TIMEOUT: SafetyState.RELEASED,
    Event.FAULT: SafetyState.FAULTED,
    Event.EXIT: SafetyState.CLOSED,
}

# A request is refused if its event is not listed for the present state.
# Leaving `POWERED` lowers the body and releases the servos, and no event interrupts that.
TRANSITIONS: dict[SafetyState, dict[Event, SafetyState]] = {
    SafetyState.RELEASED: {
        Event.RESET: SafetyState.MOVING,
        Event.NEXT_EPISODE: SafetyState.MOVING,
        Event.STOP: SafetyState.RELEASED,
        Event.FAULT: SafetyState.FAULTED,
        Event.EXIT: SafetyState.CLOSED,
    },
    SafetyState.FAULTED: {
        Event.RESET: SafetyState.MOVING,
        Event.STOP: SafetyState.RELEASED,
        Event.EXIT: SafetyState.CLOSED,
    },
    SafetyState.MOVING: {Event.DONE: SafetyState.HOLDING, **_STOPS},
    SafetyState.HOLDING: {
        Event.RESET: SafetyState.MOVING,
        Event.NEXT_EPISODE: SafetyState.MOVING,
        Event.STEP: SafetyState.MOVING,
        **_STOPS,
    },
    SafetyState.CLOSED: {},
}
