"""The device loop, which turns requests, faults and the program's end into safety events."""

import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, Protocol

import numpy as np

from robomdp.errors import RobotError
from robomdp.robots.hardware.process.messages import (
    DeviceReply,
    DeviceRequest,
    LatestTargets,
    Warn,
    portable_error,
)
from robomdp.robots.hardware.process.safety import (
    POWERED,
    TRANSITIONS,
    Event,
    IdleStopError,
    SafetyState,
)

HEARTBEAT_S = 0.04
ASKED_TO_STOP = "The robot was asked to stop."
STILL_POWERED = "The servos may still be powered: switch them off."
PROCESS_DIED = "The process that drives the robot was killed, crashed or hung."


class Supervisor(Protocol):
    """The device loop, as a controller sees it."""

    def check(self) -> None:
        """Call this before each tick of a reset or a step. It raises if the motion must end."""

    def report(self, angles_rad: np.ndarray | None) -> None:
        """Tell the program the latest targets, in case this process dies."""

    def warn(self, text: str) -> None: ...


class Controller(Protocol):
    """Moves one device. It also has the methods that requests call by name."""

    idle_limit_s: float
    hang_limit_s: float

    def describe(self) -> Any:
        """What the program is told once the device is open. This may read the device."""

    def heartbeat(self) -> None:
        """Feed the device's watchdog, and raise its fault if it has one."""

    def lower_and_release(self, cause: Exception | None) -> None:
        """Raises only if the servos may still be powered."""

    def take_over(self, angles_rad: np.ndarray | None) -> None:
        """Prepare to lower a robot that a dead device process has left at these targets."""

    def close(self) -> None: ...


class StopCause(NamedTuple):
    """Why the robot must stop: the event for the state machine, and the message for the user."""

    event: Event
    reason: str


class _InterruptionError(RobotError):
    def __init__(self, cause: StopCause) -> None:
        super().__init__(cause.reason)
        self.event = cause.event


class DeviceLoop:
    """Runs the safety state machine. Any thread may call `submit`, and one thread all the rest.

    `watch_parent` returns why the program can no longer control the robot, or None if it can.
    """

    controller: Controller

    def __init__(
        self,
        send: Callable[[object], None],
        watch_parent: Callable[[], StopCause | None],
        now_s: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._send = send
        self._watch_parent = watch_parent
        self._now_s = now_s
        self.state = SafetyState.RELEASED
        self.reason = "The robot is at rest."  # why it is not powered
        self._requests: SimpleQueue[DeviceRequest] = SimpleQueue()
        self._stops_submitted = 0
        self._stops_served = 0
        self._moved_at_s = now_s()

    def submit(self, request: DeviceRequest) -> None:
        if request.event in (Event.STOP, Event.EXIT):  # these interrupt any motion
            self._stops_submitted += 1
        self._requests.put(request)

    def check(self) -> None:
        cause = self._watch_parent()
        if cause:
            raise _InterruptionError(cause)
        if self._stops_submitted > self._stops_served:
            raise _InterruptionError(StopCause(Event.STOP, ASKED_TO_STOP))

    def report(self, angles_rad: np.ndarray | None) -> None:
        self._send(LatestTargets(angles_rad))

    def warn(self, text: str) -> None:
        self._send(Warn(text))

    def take_over(self, targets: LatestTargets) -> None:
        """Lower a robot that a dead device process has left holding."""
        self.state = SafetyState.HOLDING
        with suppress(Exception):  # it is released all the same
            self.controller.take_over(targets.angles_rad)
        self._handle(Event.FAULT, PROCESS_DIED)

    def run(self) -> None:
        try:
            while self.state is not SafetyState.CLOSED:
                self.turn()
        finally:
            self._handle(Event.EXIT, PROCESS_DIED)

    def turn(self, wait_s: float = HEARTBEAT_S) -> None:
        """Serve one request. If none comes in time, check the idle limit and send a heartbeat."""
        try:
            request = self._requests.get(timeout=wait_s)
        except Empty:
            request = None
        cause = self._watch_parent()
        if cause:
            self._handle(*cause)
        if request:
            self._serve(request)
        elif self.state is SafetyState.HOLDING:
            self._hold()

    def _serve(self, request: DeviceRequest) -> None:
        try:
            reply = DeviceReply(request.number, self._execute(request))
        except Exception as error:
            reply = DeviceReply(request.number, error=portable_error(error))
        self._send(reply)

    def _execute(self, request: DeviceRequest) -> Any:
        event = request.event
        if event is Event.STOP or event is Event.EXIT:
            self._stops_served += 1
            return self._handle(event, ASKED_TO_STOP)
        if event is not None:
            self._start_moving(event)
        try:
            value = getattr(self.controller, request.method)(*request.arguments)
        except Exception as error:
            self._fail(error)
            if STILL_POWERED in self.reason and event is not None:  # a remote client must know too
                raise RobotError(self.reason) from error
            raise
        if event is not None:
            self._handle(Event.DONE)
            self._moved_at_s = self._now_s()
        return value

    def _start_moving(self, event: Event) -> None:
        if event is not Event.STEP and self.state is SafetyState.HOLDING:
            self._heartbeat()  # a reset must know whether the servos are still powered
        if event not in TRANSITIONS[self.state]:
            raise RobotError(f"{self.reason} Nothing moves until the next reset.")
        try:
            self.check()
        except _InterruptionError as error:
            self._fail(error)
            raise
        self._handle(event)

    def _hold(self) -> None:
        limit_s = self.controller.idle_limit_s
        if self._now_s() - self._moved_at_s > limit_s:
            reason = f"No action came for {limit_s:g} s, which is hardware.idle_limit_s."
            self._handle(Event.TIMEOUT, reason)
        else:
            self._heartbeat()

    def _heartbeat(self) -> None:
        try:
            self.controller.heartbeat()
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        event = Event.FAULT
        if isinstance(error, _InterruptionError):
            event = error.event
        elif isinstance(error, IdleStopError):
            event = Event.TIMEOUT
        self._handle(event, str(portable_error(error)), error)

    def _handle(self, event: Event, reason: str = "", cause: Exception | None = None) -> None:
        """The one place where the state changes."""
        before = self.state
        self.state = TRANSITIONS[before].get(event, before)
        if self.state is before or self.state in POWERED:
            return
        self.reason = reason
        if before in POWERED:
            try:
                self.controller.lower_and_release(cause)
            except Exception as error:
                self.reason += f" {STILL_POWERED} {error}"
                self.warn(self.reason)
