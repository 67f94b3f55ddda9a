"""A server whose clients, disk or process fail, and a client whose server hangs."""

import gc
import json
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

import robomdp
from firmware_sim import VirtualDevice
from robomdp.envs.opening import open_world
from robomdp.errors import EpisodeError, FileError, RobomdpError, ServiceError
from robomdp.logs.reader import log_paths
from robomdp.robots.sim.simulator import Simulator
from robomdp.service import limits
from robomdp.service.client import deadlines
from robomdp.service.server import disk_space
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from tests.boards import eventually, hurry, quick_config, settings
from tests.reading import read_log

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def device():
    with VirtualDevice(quick_config()) as device:
        yield device


def is_parked(device):
    return not (truth := device.snapshot()).powered.any() and truth.pose[2] < 0.05


def test_sigterm_parks_the_robot_and_logs_every_acknowledged_step(device, tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "servo2040"\n[hardware]\nmax_silence_s = 2.0')
    line = f"-m robomdp serve --robot {device.port} --config mine.toml --listen 127.0.0.1:0 --json"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *line.split()], cwd=tmp_path, **pipes) as server:
        steps = 0
        try:
            with open_world(json.loads(server.stdout.readline())["url"]) as world:
                world.reset([0])
                assert not is_parked(device)
                with suppress(RobomdpError):
                    while world.step([0]):
                        if (steps := steps + 1) == 2:
                            threading.Timer(0.1, server.send_signal, [signal.SIGTERM]).start()
            assert (server.wait(60), server.stderr.read()) == (0, b"")
        finally:
            server.kill()
    assert is_parked(device)
    assert 2 <= steps <= len(read_log(tmp_path / "runs" / "served")) <= steps + 1


def test_a_filling_disk_refuses_steps_and_resets_and_parks(device, serve, tmp_path, monkeypatch):
    hurry(monkeypatch, settling=True)
    with open_world(serve(device.port, settings(), tmp_path).url) as world:
        for action, request in enumerate([world.step, world.reset]):
            world.reset([0])
            world.step([action])
            with monkeypatch.context() as patch:
                patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=5 << 20))
                with pytest.raises(FileError, match="is full: it has 5 MiB free"):
                    request([0])
            assert is_parked(device)
    assert read_log(tmp_path).action.tolist() == [0, 1]


def test_a_server_does_not_start_on_a_full_disk(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(disk_space, "MIN_FREE_BYTES", 1 << 70)
    with pytest.raises(FileError, match="is full"):
        serve("mujoco", log=tmp_path)


@contextmanager
def files_limited_to(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        with patch.object(sys, "dont_write_bytecode", True):  # or a .pyc file might be cut short
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_steps_that_the_disk_refuses_are_logged_once_it_recovers(serve, tmp_path):
    url = serve("mujoco", log=tmp_path).url
    with open_world(url) as world, robomdp.Client(url) as client:
        world.reset([0])
        world.step([0])
        client.estimate()  # which flushes
        (file,) = tmp_path.iterdir()
        with files_limited_to(file.stat().st_size + 100):  # in the middle of a batch
            world.step([1])
            for request in (client.estimate, lambda: world.step([9]), lambda: world.reset([0])):
                with pytest.raises(FileError, match="too large"):
                    request()
            assert read_log(tmp_path).action.tolist() == [0]
        assert client.estimate().n_transitions == 2
        world.reset([0])
        world.step([2])
    assert read_log(tmp_path).action.tolist() == [0, 1, 2]


def test_refused_steps_are_written_after_their_client_has_closed(serve, tmp_path):
    world = open_world(serve("mujoco", log=tmp_path).url)
    world.reset([0])
    with files_limited_to(1000):
        world.step([7])
        with pytest.raises(FileError, match="Cannot write <the server's log>"):
            world.close()
    eventually(lambda: log_paths(tmp_path))
    assert read_log(tmp_path).action.tolist() == [7]


def test_a_step_past_its_deadline_stops_the_robot_and_is_not_sent_again(serve, monkeypatch):
    stopped, moves, move = threading.Event(), [], Simulator.move

    def hanging_move(robot, targets_rad):
        moves.append(stopped.wait(60))
        return move(robot, targets_rad)

    with open_world(serve("mujoco").url) as world:
        world.reset([0])
        monkeypatch.setattr(Simulator, "move", hanging_move)
        monkeypatch.setattr(Simulator, "stop", lambda _: stopped.set())
        with monkeypatch.context() as patch, pytest.raises(ServiceError, match="no answer within"):  # noqa: PT012
            patch.setattr(deadlines, "DEADLINE_S", 0.1)
            world.step([0])
        with pytest.raises(EpisodeError):
            world.step([0])
        eventually(lambda: moves == [True])
        world.reset([0])
        assert world.step([0]).step == 0
    assert len(moves) == 2


def test_the_deadline_of_a_rollout_applies_to_each_episode(serve, monkeypatch):
    url = serve("mujoco", {"episode": {"max_steps": 1}}).url
    now_s, silent, move = [0.0], threading.Event(), Simulator.move
    monkeypatch.setattr(deadlines, "time", SimpleNamespace(monotonic=lambda: now_s[0]))
    monkeypatch.setattr(deadlines, "DEADLINE_S", 1.2)  # with the motion, 2 s on that clock
    monkeypatch.setattr("robomdp.runtime.local_robots._WIDEST_BATCH", 1)

    checked, check = threading.Event(), deadlines.ReplyStream.cancel_if_overdue
    monkeypatch.setattr(
        deadlines.ReplyStream, "cancel_if_overdue", lambda stream: (check(stream), checked.set())
    )

    def slow_move(robot, targets_rad):
        now_s[0] += 1
        checked.clear()
        checked.wait(30)
        return move(robot, targets_rad)

    def hanging_move(robot, targets_rad):
        for _ in range(600):
            now_s[0] += 100
            silent.wait(0.05)
        return move(robot, targets_rad)

    with robomdp.Client(url) as client:
        monkeypatch.setattr(Simulator, "move", slow_move)
        assert client.rollout(episodes=5).steps == 5
        monkeypatch.setattr(Simulator, "move", hanging_move)
        monkeypatch.setattr(Simulator, "stop", lambda _: silent.set())
        with pytest.raises(ServiceError, match="no answer within 2 s"):
            client.rollout()
        assert silent.wait(30)


def test_after_a_restart_a_reset_reconnects_and_a_stop_spares_other_clients(serve):
    server = serve("mujoco")
    with open_world(server.url) as world, closing(ServedWorlds("mujoco")) as worlds:
        first = world.reset([0])
        server.close()
        with pytest.raises(ServiceError):
            world.step([0])
        with Server(worlds, server.url, None), open_world(server.url) as stranger:
            stranger.reset([0])
            world.stop()
            assert stranger.step([0]).step == 0
            assert (world.reset([0]) == first).all()


def test_a_world_that_is_dropped_unclosed_leaves_no_thread_and_frees_its_place(serve):
    url, before = serve("mujoco").url, set(threading.enumerate())
    open_world(url).reset([0])
    gc.collect()
    eventually(lambda: all("grpc_" in t.name for t in set(threading.enumerate()) - before))
    with robomdp.Client(url) as client:
        eventually(lambda: client.stop() == 0)


def test_an_idle_client_answers_the_servers_pings(serve, monkeypatch):
    monkeypatch.setattr(limits, "PING_PERIOD_S", 0.1)
    monkeypatch.setattr(limits, "PING_TIMEOUT_S", 1.5)
    with open_world(serve("mujoco").url) as world:
        world.reset([0])
        time.sleep(2.5)  # the silence under test
        assert world.step([0]).step == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_clients_that_stall_freeze_and_vanish_leak_nothing_and_are_logged_once():
    line = [sys.executable, "-m", "benchmarks.soak", "--quick"]
    soak = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert soak.returncode == 0, soak.stderr
    assert "'freezes'" in soak.stdout
