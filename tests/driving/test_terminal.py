"""`robomdp drive` in a process of its own, at a real pseudo-terminal."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
import psutil
import pytest

import robomdp
from robomdp.cli.console import keyboard
from tests.boards import eventually
from tests.reading import read_log

STAND = 0


class Driver:
    def __init__(self, arguments, owns_terminal):
        self.keys, self.terminal = pty.openpty()
        self.settings = termios.tcgetattr(self.terminal)
        self.screen = ""
        # A process that leads its own session gets the terminal's signals, but ignores SIGTSTP.
        login = {"preexec_fn": partial(os.login_tty, self.terminal)}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "robomdp", "drive", "--log", "log", "--json", *arguments],
            stdin=self.terminal,
            stdout=self.terminal,
            stderr=self.terminal,
            **(login if owns_terminal else {"process_group": 0}),
        )

    def read(self, wait_s=0.03):
        while select.select([self.keys], [], [], wait_s)[0]:
            self.screen += os.read(self.keys, 4096).decode()
            wait_s = 0

    def hold(self, keys, until):
        """Repeat the keys, as a terminal does, until the screen newly shows `until`."""
        self.read()
        start = len(self.screen)
        deadline_s = time.monotonic() + 60
        while until not in self.screen[start:]:
            assert time.monotonic() < deadline_s, self.screen
            assert self.process.poll() is None, self.screen
            os.write(self.keys, keys.encode())
            self.read()

    def finish(self, keys=""):
        os.write(self.keys, keys.encode())
        eventually(lambda: self.read() or self.process.poll() is not None)
        self.read()
        assert "Traceback" not in self.screen
        assert self.is_restored
        return self.process.returncode

    @property
    def is_restored(self):
        return termios.tcgetattr(self.keys) == self.settings

    def close(self):
        self.process.kill()
        self.process.wait()
        for descriptor in (self.keys, self.terminal):
            with suppress(OSError):
                os.close(descriptor)


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(*arguments, owns_terminal=True):
            driver = Driver(arguments, owns_terminal)
            stack.callback(driver.close)
            driver.hold("", until="standing")
            return driver

        yield start


def test_keys_are_split_into_characters_and_arrows():
    keys, unfinished = keyboard._split_keys("w\x1b[A\x1bOD\x1b[3~\n\x1b[")
    assert (keys, unfinished) == (["w", "up", "left", "\n"], "\x1b[")


def test_without_a_terminal_nothing_is_driven(command):
    done = command("drive", input="wwww")
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs a terminal" in done.stderr


@pytest.mark.slow
def test_keys_steer_a_simulator_and_it_stands_within_a_second_of_the_last(start):
    driver = start("--robot", "mujoco")
    os.write(driver.keys, b"++w")
    driver.hold("", until="walking  100%")
    driver.hold("", until="standing")
    driver.hold("\x1b[A", until="walking")
    for _ in range(6):  # the screen changes with each step
        driver.hold("a", until="walking")
    assert driver.finish("q") == 0
    log = read_log("log")
    commands = log.channels["command"]
    turns = commands[:, 2] > 0
    assert (commands[turns, 0] > 0).all()
    assert log.channels["true_velocity"][turns, 2].mean() > 0
    first_walk = np.trim_zeros(log.action, "f")
    steps_to_standing = first_walk.tolist().index(STAND) + 1
    assert steps_to_standing * robomdp.load_config("omni").timing.step_s <= 1
    assert json.loads(driver.screen.splitlines()[-1])["steps"] == len(log)


@pytest.mark.slow
def test_keys_that_pile_up_while_it_is_suspended_move_nothing(start, serve, tmp_path):
    driver = start("--robot", serve("mujoco", "omni", tmp_path / "served").url, owns_terminal=False)
    process = psutil.Process(driver.process.pid)
    for suspension in (signal.SIGTSTP, signal.SIGSTOP):
        process.send_signal(suspension)
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        assert driver.is_restored == (suspension == signal.SIGTSTP)
        os.write(driver.keys, b"w" * 2000)
        time.sleep(1)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.4)
    driver.hold("s", until="walking")
    assert driver.finish("q") == 0
    forward_m_s = read_log(tmp_path / "served").channels["command"][:, 0]
    assert forward_m_s.min() < 0 == forward_m_s.max()


@pytest.mark.slow
def test_ctrl_c_ends_a_drive_of_the_virtual_robot_and_a_pause_makes_no_step_long(start):
    driver = start("--robot", "virtual")
    time.sleep(2)
    driver.hold("w", until="walking")
    assert driver.finish("\x03") == 130
    assert "(est.)" in driver.screen
    log = read_log("log")
    assert 0 < log.channels["command"][:, 0].max() <= 0.2
    assert log.duration_s.max() < 1.5


@pytest.mark.slow
@pytest.mark.parametrize("owns_terminal", [True, False])
def test_closing_the_terminal_ends_it_with_a_whole_log(start, owns_terminal):
    driver = start("--robot", "mujoco", owns_terminal=owns_terminal)
    driver.hold("w", until="walking")
    os.close(driver.keys)
    driver.keys = -1
    assert driver.process.wait(30) in (0, 130)
    assert read_log("log").action.any()
