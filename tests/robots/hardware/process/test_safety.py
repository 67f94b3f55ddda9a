"""The device loop and the real controller, on a driver that only records, with no waiting."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.clock import TickClock
from robomdp.robots.hardware.controller import RobotController
from robomdp.robots.hardware.driver import Device, PowerLossError, Reading, SilenceError
from robomdp.robots.hardware.process.loop import DeviceLoop, StopCause
from robomdp.robots.hardware.process.messages import DeviceReply, DeviceRequest, LatestTargets, Warn
from robomdp.robots.hardware.process.safety import POWERED, TRANSITIONS, Event, SafetyState
from tests.boards import quick_config

CONFIG = quick_config(counts_per_rad=600.0, idle_limit_s=5)
BODY = Body(CONFIG.body)
DEVICE = Device("recorder", "1", tuple(range(1, 19)), (500, 2500), 6, watchdog=False)
REST = pytest.approx([1500, 2100, 1344] * 6, abs=3)
GENTLE_US = 6 * 0.02 * 600 + 1  # in a tick
STEP_RAD = np.linspace(0.03, 0.15, 5)[:, None] * np.ones(18)
REQUESTS = {
    "reset": (Event.RESET, "stand_up", (0, 0)),
    "next episode": (Event.NEXT_EPISODE, "stand_up", (0, 0)),
    "step": (Event.STEP, "walk", (STEP_RAD,)),
    "stop": (Event.STOP,),
    "close": (Event.EXIT,),
}
FAULTS = {"jam": RobotError("jam"), "silence": SilenceError("quiet"), "bug": ZeroDivisionError()}


class Harness:
    """The driver, the parent and the clock of a device loop."""

    def __init__(self):
        self.history, self.messages = [], []  # of pulses, with "arm" and "release" between
        self.parent, self.fault, self.now_s = None, None, 0.0
        self.interruption, self.exchanges_left = None, 0
        self.requests, self.has_restarted = 0, False
        self.loop = DeviceLoop(self.messages.append, lambda: self.parent, lambda: self.now_s)
        link = SimpleNamespace(virtual=True, name="port", reopen_if_lost=lambda: None)
        clock = TickClock(0.02, wait=lambda _: None)
        self.loop.controller = RobotController(link, self, CONFIG, BODY, self.loop, clock)

    def identify(self):
        return DEVICE

    def arm(self, ranges):
        self.history.append("arm")

    def release(self):
        self.history.append("release")

    def exchange(self, goals):
        self.exchanges_left -= 1
        if self.exchanges_left == 0 and self.interruption:
            self.happen(self.interruption)
        fault, self.fault = self.fault, None
        if fault:
            raise fault
        if self.has_restarted:
            raise PowerLossError("The board restarted.")
        if goals:
            self.history.append(list(goals.values()))
        return Reading(switches=(True,) * 6)

    def happen(self, what):
        if what in REQUESTS:
            self.requests += 1
            self.loop.submit(DeviceRequest(self.requests, *REQUESTS[what]))
        elif what in FAULTS:
            self.fault = FAULTS[what]
        elif what == "idle":
            self.now_s += 6
        elif what == "suspend":
            self.parent = self.parent or StopCause(Event.FAULT, "suspended")
        elif what == "kill":
            self.parent = StopCause(Event.EXIT, "killed")
        elif what == "resume" and self.parent and self.parent.event is Event.FAULT:
            self.parent = None

    def settle(self):
        while len(self.replies) < self.requests:
            self.loop.turn(0)
        self.loop.turn(0)

    def do(self, *happenings):
        for what in happenings:
            self.happen(what)
            self.settle()

    @property
    def replies(self):
        return [message for message in self.messages if isinstance(message, DeviceReply)]

    @property
    def is_armed(self):
        return self.history[-1:] not in ([], ["release"])


HAPPENINGS = st.sampled_from([*REQUESTS, *FAULTS, "idle", "suspend", "resume", "kill"])
USUAL = st.sampled_from(["reset", "next episode", "step", "step", "resume"])
# Each may be interrupted by another, at one of the driver's next calls.
TURNS = st.tuples(USUAL | HAPPENINGS, st.none() | HAPPENINGS, st.integers(1, 25))


@pytest.mark.slow
@settings(max_examples=200)
@given(st.lists(TURNS, max_size=14))
def test_whatever_happens_the_robot_moves_only_on_request_and_comes_down_gently(turns):
    harness = Harness()
    for what, harness.interruption, harness.exchanges_left in turns:
        happened, before, was_armed = (
            {what, harness.interruption},
            len(harness.history),
            harness.is_armed,
        )
        was_faulted, was_closed = (
            harness.loop.state is s for s in (SafetyState.FAULTED, SafetyState.CLOSED)
        )
        was_absent = harness.parent is not None and "resume" not in happened
        harness.do(what)
        harness.interruption = None
        harness.settle()
        assert harness.is_armed == (harness.loop.state in POWERED)
        assert harness.loop.state is not SafetyState.MOVING
        if harness.parent or (what in ("stop", "close", "idle") and happened == {what, None}):
            assert not harness.is_armed
        stays_faulted = was_faulted and "stop" not in happened
        may_get_up = {"reset"} if stays_faulted else {"reset", "next episode"}
        if not was_armed and (was_closed or was_absent or not happened & may_get_up):
            assert harness.history[before:] == []
    harness.do("kill")
    assert not harness.is_armed
    assert [reply.number for reply in harness.replies] == list(range(1, harness.requests + 1))
    for earlier, later in zip(["release", *harness.history], harness.history, strict=False):
        assert (earlier == "release") == (later == "arm")
        if isinstance(earlier, list) and len(earlier) == 18:
            if later == "release":
                assert earlier == REST
            elif later != pytest.approx(1500 + 600 * STEP_RAD[0], abs=1):  # or a step starts
                assert np.abs(np.subtract(later, earlier)).max() <= 2 * GENTLE_US  # a tick may fail


@pytest.mark.parametrize("what", ["stop", "close", "suspend", "kill"])
def test_the_gait_goes_on_for_no_further_tick_and_waiting_steps_are_refused(what):
    harness = Harness()
    harness.do("reset")
    before, harness.interruption, harness.exchanges_left = len(harness.history), what, 2
    harness.happen("step")
    harness.do("step")
    assert max(pulses[0] for pulses in harness.history[before:-1]) == 1536  # the second tick's
    assert all(reply.error for reply in harness.replies[1:3])


def test_a_bug_in_the_heartbeat_lowers_the_robot_and_is_reported_at_the_next_step():
    harness = Harness()
    harness.do("reset", "bug", "step")
    assert harness.history[-2:] == [REST, "release"]
    assert "failed with ZeroDivisionError" in str(harness.replies[-1].error)


def test_a_driver_that_exits_the_process_does_not_leave_the_robot_standing():
    harness = Harness()
    harness.do("reset")
    harness.fault = SystemExit()
    with pytest.raises(SystemExit):
        harness.loop.run()
    assert harness.history[-2:] == [REST, "release"]


def test_servos_that_cannot_be_released_are_reported():
    harness = Harness()
    harness.do("reset")
    harness.release = lambda: 1 / 0
    harness.fault = FAULTS["jam"]
    harness.do("step")
    assert "jam The servos may still be powered" in str(harness.replies[-1].error)
    [warning] = [message.text for message in harness.messages if isinstance(message, Warn)]
    assert "switch them off" in warning


def test_a_driver_that_measures_nothing_is_lowered_from_the_last_reported_targets():
    dead = Harness()
    replacement = Harness()
    dead.do("reset", "step")
    replacement.loop.take_over(
        [message for message in dead.messages if isinstance(message, LatestTargets)][-1]
    )
    assert replacement.history[1] == pytest.approx(dead.history[-1], abs=GENTLE_US)
    assert replacement.history[-2:] == [REST, "release"]
    assert replacement.loop.state is SafetyState.FAULTED


def test_after_a_collapse_power_comes_on_with_the_feet_where_they_were_and_the_body_down():
    harness = Harness()
    harness.do("reset", "step")
    harness.has_restarted = True
    harness.do("step")
    harness.has_restarted, harness.history = False, []
    harness.do("reset")
    powered = np.array([pulses for pulses in harness.history[1:] if len(pulses) == 18])
    feet_m = BODY.feet((powered[0] - 1500) / 600)
    np.testing.assert_allclose(feet_m[:, 2], -0.015, atol=1e-3)
    assert powered[0, ::3] == pytest.approx(1590, abs=3)  # the hips bore no load
    assert np.abs(np.diff(powered, axis=0)).max() <= GENTLE_US


def test_the_table_in_the_docs_is_the_state_machine():
    page = (Path(__file__).parents[4] / "docs" / "how-to" / "hardware.md").read_text()
    header, _, *rows = re.search(r"\| State \|.*?\n\n", page, re.DOTALL)[0].strip().splitlines()
    events = [Event(cell.strip()) for cell in header.split("|")[2:-1]]
    documented = {}
    for row in rows:
        state, *cells = (cell.strip(" *") for cell in row.split("|")[1:-1])
        pairs = zip(events, cells, strict=True)
        documented[SafetyState(state)] = {event: SafetyState(cell) for event, cell in pairs if cell}
    assert documented == TRANSITIONS
