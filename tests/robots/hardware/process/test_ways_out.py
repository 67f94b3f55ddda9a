"""Real programs, real signals and a real pty. The board's own watchdog is too slow to help."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from firmware_sim import VirtualDevice
from robomdp.errors import RobotError
from robomdp.firmware import codec
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.robot import open_hardware
from tests.boards import eventually, hurry, patient_config, settings

pytestmark = pytest.mark.slow

ONE = np.array([0]), np.array([True])
WALKING, OFF = [1560] * 18, [0] * 18
REST = pytest.approx([1500, 2100, 1344] * 6, abs=3)
WALK = "robot.move(np.full((1, 5000, 18), 0.1))"


def assert_the_host_lowered_it(board):
    eventually(lambda: board.pulses == OFF)
    assert [pulses for pulses in board.history if any(pulses)][-1] == REST
    assert board.firmware.cause == codec.ASKED


@contextmanager
def started(*arguments):
    """In a process group of its own, as a shell starts it."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    line = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(line, text=True, process_group=0, **pipes) as program:
        try:
            yield program
        finally:
            with suppress(ProcessLookupError):
                os.killpg(program.pid, signal.SIGKILL)


@pytest.fixture
def script(board, calibration_file, tmp_path):
    """Start a script with no `__main__` guard, which stands the robot up and never closes it."""

    def start(rest, **hardware):
        (tmp_path / "script.py").write_text(f"""
import ctypes, multiprocessing, os, threading, time
import numpy as np
from robomdp.config import load_config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.hardware import robot
robot._LEG_POWER_UP_S = robot.SETTLING_S = 0
multiprocessing.set_start_method("spawn")
config = load_config({settings(calibration=str(calibration_file), **hardware)})
robot = open_hardware({board.port!r}, config, Body(config.body))
robot.reset([0], [True])
{rest}
""")
        return started(tmp_path / "script.py")

    return start


@pytest.mark.parametrize("ending", ["pass", "1 / 0", "os._exit(1)"])
def test_a_program_that_ends_without_closing_still_lowers_the_body(board, script, ending):
    with script(ending) as program:
        program.communicate()
    assert [1500] * 18 in board.history
    assert_the_host_lowered_it(board)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_lowers_the_body_although_a_forked_child_holds_the_pipes(board, script, name):
    with script(f"if not os.fork():\n    time.sleep(60)\n{WALK}") as program:
        eventually(lambda: board.pulses == WALKING)
        program.send_signal(getattr(signal, name))
        assert_the_host_lowered_it(board)


def test_a_suspended_program_is_lowered_and_no_loop_gets_up_afterwards(board, script):
    rest = f"""
for attempt in (lambda: {WALK}, lambda: robot.reset([0], [True], unless_stopped=True)):
    try:
        attempt()
    except Exception as error:
        print(error)
"""
    with script(rest) as program:
        eventually(lambda: board.pulses == WALKING)
        os.killpg(program.pid, signal.SIGTSTP)
        assert_the_host_lowered_it(board)
        driven = len(board.history)
        program.send_signal(signal.SIGCONT)
        assert program.communicate()[0].count("The program was suspended") == 2
    assert len(board.history) == driven


def test_a_program_that_holds_the_gil_gets_its_step_finished_and_the_pose_held(board, script):
    rest = """
threading.Timer(0.1, ctypes.PyDLL(None).read, [0, ctypes.create_string_buffer(1), 1]).start()
robot.move(np.linspace(0, 0.1, 50)[None, :, None] * np.ones(18))
robot.move(np.zeros((1, 2, 18)))
"""
    with script(rest) as program:
        eventually(lambda: board.pulses == WALKING)
        heard = len(board.requests)
        eventually(lambda: len(board.requests) > heard + 10)
        assert board.pulses == WALKING
        program.communicate("x")
    assert program.returncode == 0


@pytest.mark.parametrize("name", ["SIGINT", "SIGQUIT"])
def test_the_command_takes_a_burst_of_signals_without_a_traceback(
    board, calibration_file, tmp_path, name
):
    (config := tmp_path / "my.toml").write_text(
        f'extends = "servo2040"\n[hardware]\ncalibration = "{calibration_file.name}"\n'
        "gentle_speed_rad_s = 4\nmax_silence_s = 2"
    )
    arguments = ["--robot", board.port, "--config", config, "--policy", "tripod"]
    previous = signal.signal(signal.SIGQUIT, signal.SIG_DFL)  # a background job ignores it
    with started("-m", "robomdp", "run", *arguments) as program:
        signal.signal(signal.SIGQUIT, previous)
        eventually(lambda: [1500] * 18 in board.history)
        eventually(lambda: program.send_signal(getattr(signal, name)) or program.poll() is not None)
        assert "Traceback" not in program.stderr.read()
    assert program.returncode == 130
    assert_the_host_lowered_it(board)


def test_sigterm_to_the_device_process_lowers_the_body_and_closes(board, connect):
    robot = connect()
    robot.reset(*ONE)
    os.kill(robot.process.pid, signal.SIGINT)
    robot.move(np.zeros((1, 3, 18)))
    os.kill(robot.process.pid, signal.SIGTERM)
    assert_the_host_lowered_it(board)
    with pytest.raises(RobotError, match="SIGTERM.*closed"):
        robot.reset(*ONE)


def test_a_driver_that_hangs_gives_the_program_an_error(board, script, tmp_path):
    (metadata := tmp_path / "stuck-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: stuck\nVersion: 1")
    (metadata / "entry_points.txt").write_text("[robomdp.drivers]\nstuck = stuck:Stuck")
    (tmp_path / "stuck.py").write_text("""
import math, threading
from robomdp.robots.hardware.drivers.own_firmware import OwnFirmware
from robomdp.robots.hardware.process import watchdog
class Stuck(OwnFirmware):
    def __init__(self, link, config):
        super().__init__(link, config)
        watchdog._MARGIN_S = 3 - 2 * math.pi / config.hardware.gentle_speed_rad_s
    def exchange(self, goals):
        if goals.get(1) == 1560:
            threading.Event().wait()
        return super().exchange(goals)
""")
    with script(WALK, driver="stuck") as program:
        assert "crashed or hung" in program.communicate(timeout=60)[1]
    eventually(lambda: board.pulses == OFF)


def test_the_device_process_loads_no_heavy_library(connect):
    loaded = " ".join(m.path for m in psutil.Process(connect().process.pid).memory_maps())
    assert "numpy" in loaded
    for library in ("mujoco", "pybullet", "llvmlite", "pyarrow", "grpc", "/scipy/", "matplotlib"):
        assert library not in loaded


def test_the_device_process_imports_no_setup_tool_and_no_simulator():
    modules = ["process.__main__", "controller", "drivers.bus", "drivers.own_firmware"]
    imports = ", ".join(f"robomdp.robots.hardware.{module}" for module in modules)
    code = f"import sys, {imports}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "robomdp.robots.hardware.drivers.bus.line" in loaded
    unwanted = ("robomdp.robots.hardware.setup", "robomdp.robots.sim", "robomdp.task", "tomlkit")
    assert [module for module in loaded if module.startswith(unwanted)] == []


def test_a_new_device_process_lowers_the_robot_before_it_describes_it(board, script, tmp_path):
    """The reading that shows the robot's channels fails once the first process is dead."""
    (metadata := tmp_path / "failing-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: failing\nVersion: 1")
    (metadata / "entry_points.txt").write_text("[robomdp.drivers]\nfailing = failing:Failing")
    (tmp_path / "failing.py").write_text("""
import os
from robomdp.robots.hardware.drivers.own_firmware import OwnFirmware
class Failing(OwnFirmware):
    def exchange(self, goals):
        if os.path.exists("killed"):
            raise OSError("no reading")
        return super().exchange(goals)
    def release(self):
        super().release()
        if os.path.exists("killed"):
            open("released", "w").close()
""")
    rest = f"os.kill(robot.process.pid, 9)\nopen('killed', 'w').close()\n{WALK}"
    with script(rest, driver="failing") as program:
        assert "no reading" in program.communicate(timeout=60)[1]
    assert Path("released").exists()
    assert board.pulses == OFF


@pytest.mark.parametrize("name", ["chica", "feetech"])
def test_when_the_device_process_is_killed_the_program_lowers_the_robot(name, monkeypatch):
    hurry(monkeypatch, settling=True)
    config, heights_m = patient_config(name, gentle_speed_rad_s=2.0), []

    def is_released():
        snapshot = device.snapshot()
        if snapshot.powered.any():
            heights_m.append(snapshot.pose[2])
        return not snapshot.powered.any()

    with VirtualDevice(config, tuned=True) as device:
        robot = open_hardware(device.port, config, Body(config.body))
        robot.reset(*ONE)
        os.kill(robot.process.pid, signal.SIGKILL)
        eventually(is_released)
        assert heights_m[-1] < 0.6 * heights_m[0]
        with pytest.raises(RobotError, match="was killed"):
            robot.reset(*ONE, unless_stopped=True)
        robot.reset(*ONE)
        assert device.snapshot().powered.all()
        robot.close()
