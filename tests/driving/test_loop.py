"""The drive loop, with an operator who follows a script."""

import time
from dataclasses import replace

import numpy as np
import pytest

import robomdp
from robomdp.driving.controls import OperatorInput
from robomdp.driving.loop import Dashboard, DriveState
from robomdp.driving.page import PageControls
from robomdp.driving.session import drive
from robomdp.errors import ConfigError, MismatchError, RobotError
from robomdp.runtime.viewers.page_messages import PageEvent
from tests.pretend import PORT, PretendRobot, pretend_hardware, tuned_hardware
from tests.reading import read_log

STAND = 0
FORWARD = (1, 0, 0)


class ScriptedOperator(Dashboard):
    """`script(operator)` is a generator, which yields once for each turn of the loop."""

    def __init__(self, script):
        self._script = script(self)
        self.input = OperatorInput()
        self.state = None

    def read(self):
        is_over = next(self._script, "over") == "over"
        return replace(self.input, quits=is_over)

    def on_drive_status(self, status):
        self.state = status.state
        self.status = status

    def on_summary(self, summary):
        self.summary = summary

    def hold(self, shares, turns, throttle=1.0):
        for _ in range(turns):
            self.input = OperatorInput(shares, throttle, time.monotonic())
            yield

    def wait_until(self, state):
        deadline_s = time.monotonic() + 30
        while self.state is not state:
            assert time.monotonic() < deadline_s
            yield


def driven(script, policy="tripod", robot=PORT, **keywords):
    operator = ScriptedOperator(script)
    drive(policy, [operator], operator, robot=robot, seed=0, **keywords)
    return operator


@pytest.fixture(autouse=True)
def robots(monkeypatch):
    return pretend_hardware(monkeypatch)


def test_shares_are_of_what_the_cap_allows_and_no_limit_ends_the_episode(tmp_path, robots):
    config = tuned_hardware(max_speed_m_s=0.3, max_distance_m=0.1) | {"episode": {"max_steps": 5}}

    def script(operator):
        yield from operator.hold(FORWARD, 12)
        assert operator.status.achieved[0] == pytest.approx(0.29, rel=0.4)
        yield from operator.hold((-1, 0, 0), 1, throttle=0.5)

    assert driven(script, config=config, log=tmp_path).summary.episodes == 1
    log = read_log(tmp_path)
    top_m_s = 0.04 / 0.14  # the longest allowed stride, of the four lengths up to 0.08 m
    np.testing.assert_allclose(log.channels["command"][:, 0], [top_m_s] * 12 + [-top_m_s / 2, 0])
    assert log.truncated.tolist() == [False] * 13 + [True]
    assert log.action[-1] == STAND
    assert robots[0].distance_m > 0.2


def test_an_idle_operator_adds_no_steps_to_the_log(tmp_path):
    def script(operator):
        yield from operator.hold(FORWARD, 2)
        operator.input = replace(operator.input, at_s=operator.input.at_s - 1)
        yield from [None] * 20

    driven(script, config=tuned_hardware(), log=tmp_path)
    assert (read_log(tmp_path).action != STAND).tolist() == [True] * 2 + [False] * 4


def test_a_resting_robot_gets_up_only_for_fresh_input_and_not_after_a_stop(serve):
    url = serve(PORT, tuned_hardware(idle_limit_s=0.2)).url
    seen = []

    def script(operator):
        yield from operator.wait_until(DriveState.RESTING)
        operator.input = OperatorInput(FORWARD, at_s=time.monotonic() - 1)
        yield
        seen.append(operator.state)
        yield from operator.hold(FORWARD, 2)
        seen.append(operator.state)
        yield from operator.wait_until(DriveState.RESTING)
        with robomdp.Client(url) as client:
            client.stop("the cat")
        yield from operator.hold(FORWARD, 2)

    with pytest.raises(RobotError, match="the cat"):
        driven(script, robot=url, log=False)
    assert seen == [DriveState.RESTING, DriveState.WALKING]


def test_a_fallen_robot_waits_for_a_confirmation_from_after_the_fall(robots, monkeypatch):
    move = PretendRobot.move

    def move_in_the_air(robot, path):
        return move(robot, path) | {"contacts": np.zeros((1, 7, 6), bool)}

    def script(operator):
        with monkeypatch.context() as patch:
            patch.setattr(PretendRobot, "move", move_in_the_air)
            operator.input = OperatorInput(confirmed_at_s=time.monotonic())
            yield from operator.wait_until(DriveState.FALLEN)
        yield
        yield from operator.hold(FORWARD, 3)
        assert not robots[0].is_up
        operator.input = OperatorInput(confirmed_at_s=time.monotonic())
        yield
        assert robots[0].is_up

    summary = driven(script, config=tuned_hardware(), log=False).summary
    assert (summary.episodes, summary.falls) == (2, 1)


def test_a_simulator_does_not_run_ahead_of_the_clock():
    times_s = []

    def script(operator):
        for _ in operator.hold(FORWARD, 4):
            times_s.append(time.monotonic())
            yield

    summary = driven(script, robot="mujoco").summary
    step_s = robomdp.load_config("omni").timing.step_s
    assert times_s[-1] - times_s[0] > 2.8 * step_s
    assert summary.steps == 5


@pytest.mark.parametrize(
    ("policy", "config", "error", "message"),
    [
        ("tripod", "hexapod", ConfigError, "robomdp tune"),
        ("random", None, ConfigError, "follows no commands"),
        ("wave", None, ConfigError, "tripod"),
        ("tests/stored/version_1/policy.npz", None, MismatchError, "Without --config.*omni"),
    ],
)
def test_what_cannot_be_steered_is_refused(request, policy, config, error, message):
    if policy.endswith(".npz"):
        policy = request.config.rootpath / policy
    with pytest.raises(error, match=message):
        driven(lambda _: iter(()), policy, "mujoco", config=config)


def test_the_pages_stop_holds_against_other_controls_until_it_is_confirmed():
    page = PageControls()

    def script(operator):
        yield from operator.hold(FORWARD, 4)
        assert operator.state is DriveState.WALKING
        page.take(PageEvent.STOP)
        yield from operator.hold(FORWARD, 8)
        assert (operator.state, operator.status.is_stopped) == (DriveState.STANDING, True)
        page.take(PageEvent.CONFIRM)
        yield from operator.hold(FORWARD, 4)
        assert operator.state is DriveState.WALKING

    operator = ScriptedOperator(script)
    drive("tripod", [operator, page], operator, robot=PORT, config=tuned_hardware(), seed=0)
