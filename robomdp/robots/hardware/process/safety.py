"""When a robot may move, as a state machine. docs/how-to/hardware.md shows the same table."""

from enum import Enum


class State(Enum):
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


POWERED = frozenset({State.MOVING, State.HOLDING})

_WAYS_DOWN = {
    Event.STOP: State.RELEASED,
    Event.TIMEOUT: State.RELEASED,
    Event.FAULT: State.FAULTED,
    Event.EXIT: State.CLOSED,
}

# A request that its state does not list is refused. Leaving `POWERED` lowers the body and releases
# the servos, and no event interrupts that.
TRANSITIONS: dict[State, dict[Event, State]] = {
    State.RELEASED: {
        Event.RESET: State.MOVING,
        Event.NEXT_EPISODE: State.MOVING,
        Event.STOP: State.RELEASED,
        Event.FAULT: State.FAULTED,
        Event.EXIT: State.CLOSED,
    },
    State.FAULTED: {
        Event.RESET: State.MOVING,
        Event.STOP: State.RELEASED,
        Event.EXIT: State.CLOSED,
    },
    State.MOVING: {Event.DONE: State.HOLDING, **_WAYS_DOWN},
    State.HOLDING: {
        Event.RESET: State.MOVING,
        Event.NEXT_EPISODE: State.MOVING,
        Event.STEP: State.MOVING,
        **_WAYS_DOWN,
    },
    State.CLOSED: {},
}
