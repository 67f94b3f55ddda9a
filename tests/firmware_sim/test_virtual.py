"""The whole chain: task, host, pyserial, pty, firmware core and physics."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from firmware_sim import FAULTS, VirtualDevice, VirtualRobot
from firmware_sim.faults import parse_fault
from robomdp.config import load_config
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError
from robomdp.robots.hardware.robot import open_hardware
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task
from tests.boards import eventually, hurry, quick_config, rigid_servos, settings
from tests.reading import read_log

pytestmark = pytest.mark.xdist_group("virtual")  # so that one device serves them all
BELLY_M, STANDING_M = 0.02, 0.105


@pytest.fixture(autouse=True)
def _hurried(monkeypatch):
    hurry(monkeypatch, settling=True)


@pytest.fixture(scope="module")
def task():
    return Task(quick_config())


@pytest.fixture(scope="module")
def shared_device(task):
    with VirtualDevice(task.config) as device:
        yield device


@pytest.fixture
def device(shared_device):
    yield shared_device
    for fault in FAULTS:
        shared_device.inject(fault, 0)


@pytest.fixture
def world(device, task):
    with LocalWorld(task, open_hardware(device.port, task.config, task.body)) as opened:
        yield opened


def walk(world, steps):
    cycle = world.description.gaits["tripod"]
    return [world.step([cycle[step % len(cycle)]]) for step in range(steps)]


def height_m(device):
    return device.snapshot().pose[2]


@pytest.mark.slow
def test_it_walks_as_far_as_in_simulation_in_the_same_states_and_odometry_agrees(world, device):
    with open_world(None, settings()) as simulated:
        simulated.reset([0])
        expected = walk(simulated, 8)
    assert world.description.meaning == simulated.description.meaning
    world.reset([0])
    start = device.snapshot().pose
    rows = walk(world, 8)
    distance_m = np.hypot(*(device.snapshot().pose - start)[:2])
    assert start[2] == pytest.approx(STANDING_M, abs=0.003)
    assert distance_m == pytest.approx(0.2 * sum(row.speed_m_s[0] for row in expected), rel=0.15)
    assert distance_m == pytest.approx(0.2 * sum(row.speed_m_s[0] for row in rows), rel=0.2)
    for row, twin in zip(rows, expected, strict=True):
        np.testing.assert_array_equal(row.next_state[:, :36], twin.next_state[:, :36])
        assert "true_pose" not in row.channels
    world.stop()
    assert not device.snapshot().powered.any()
    assert height_m(device) == pytest.approx(BELLY_M, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["simulated", "virtual"])
def test_lying_on_its_belly_is_a_fall_that_contacts_alone_show(robot, device):
    with open_world(device.port if robot == "virtual" else None, settings(), "joints") as world:
        world.reset([0])
        falls = []
        while True not in falls and len(falls) < 10:
            falls.append(world.step([[0, 1, 1] * 6]).terminated[0])
    assert falls[-1]


@pytest.mark.slow
def test_an_episode_survives_a_cable_that_does_everything_wrong(device, task):
    for fault, share in {
        "lost": 0.1,
        "corrupt": 0.1,
        "split": 0.5,
        "echo": 1,
        "late": 0.02,
    }.items():
        device.inject(fault, share)
    with LocalWorld(task, robot := open_hardware(device.port, task.config, task.body)) as world:
        world.reset([0])
        device.inject("noise")
        assert not any(row.terminated[0] for row in walk(world, 4))
        assert robot.link_counts().retries > 0


@pytest.mark.slow
def test_a_link_that_turns_slow_marks_steps_late(world, device):
    world.reset([0])
    device.inject("latency", 0.04)
    assert walk(world, 1)[0].late[0]
    device.inject("latency", 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "value", "message"),
    [
        ("restart", 0.05, "The board restarted"),
        ("brownout", 3600, "supply is at 2.4 V"),
        ("battery", 2, "stayed below 6 V"),
        ("stall", 12, "stayed above 10 A"),
    ],
)
def test_a_fault_is_named_logs_no_broken_step_and_holds_until_a_reset(
    world, device, tmp_path, fault, value, message
):
    world.log_to(tmp_path)
    world.reset([0])
    done = walk(world, 1)

    def walk_on():
        while True:
            done.extend(walk(world, 1))

    device.inject(fault, value)
    with pytest.raises(RobotError, match=message):
        walk_on()
    device.inject(fault, 0)
    with pytest.raises(RobotError, match=message):
        walk(world, 1)
    assert not device.snapshot().powered.any()
    world.reset([0])
    assert height_m(device) == pytest.approx(STANDING_M, abs=0.005)
    world.close()
    assert len(read_log(tmp_path).step) == len(done)
    assert len(done) == 1 or fault in ("battery", "stall")  # under which the servos still work


@pytest.mark.slow
def test_unplugging_ends_the_episode_and_a_reset_connects_again(task):
    device = VirtualDevice(task.config, pty=False)  # a pty cannot be plugged in again
    with closing(VirtualRobot(device, task.config, task.body)) as robot:
        world = LocalWorld(task, robot)
        world.reset([0])
        device.inject("unplug")
        with pytest.raises(RobotError, match="has vanished"):
            walk(world, 1)
        world.reset([0])
        assert walk(world, 1)[0].channels["contacts"].any()


@pytest.mark.slow
def test_a_board_with_an_imu_and_feedback_reports_them():
    sensing = {"angles": "measured", "orientation": "measured"}
    with open_world(
        "virtual", settings() | {"sensing": sensing, "servo": rigid_servos()}, "joints"
    ) as world:
        world.reset([0])
        lean = [0, 0.3, 0] * 3 + [0, 0, 0] * 3  # the left feet rise by 2 cm
        state = [world.step([lean]).next_state[0] for _ in range(3)][-1]
    np.testing.assert_allclose(state[:18], lean, atol=0.03)
    assert -0.1 < state[-2] < -0.03


@pytest.mark.slow
def test_after_kill_9_of_the_host_the_board_lies_down_by_itself(device):
    program = f"import robomdp; robomdp.run('tripod', robot={device.port!r}, config={settings()})"
    with subprocess.Popen([sys.executable, "-c", program]) as host:
        eventually(lambda: device.snapshot().powered.all() and height_m(device) > 0.1)
        host.kill()
    eventually(lambda: not device.snapshot().powered.any())
    assert height_m(device) == pytest.approx(BELLY_M, abs=0.01)


@pytest.mark.slow
def test_the_command_serves_a_port_that_needs_no_calibration_and_dies_with_it(command):
    line = [sys.executable, "-m", "robomdp", "robot", "virtual", "--json", "--fault", "battery"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = json.loads(server.stdout.readline())["port"]
            ours = os.open(port, os.O_RDONLY | os.O_NOCTTY)
            checks = json.loads(command("robot", "doctor", "--robot", port, "--json").stdout)
        finally:
            server.send_signal(signal.SIGKILL)
    assert [check["check"] for check in checks["checks"] if not check["passed"]] == ["supply"]
    eventually(lambda: not Path(port).exists())  # while we hold it, nobody else gets its name
    os.close(ours)


@pytest.mark.parametrize("text", ["lots", "lost=2", "lost=nan", "lost=x", "restart@-1"])
def test_a_bad_fault_is_refused(text):
    with pytest.raises(ConfigError, match="fault"):
        parse_fault(text)


def test_a_device_that_cannot_start_says_why():
    with pytest.raises(ConfigError, match="Nothing emulates this"):
        VirtualDevice(quick_config(driver="other"))
    with pytest.raises(ConfigError, match="servo2040"):
        VirtualDevice(load_config("hexapod"))
