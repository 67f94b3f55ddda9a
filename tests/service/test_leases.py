"""Who keeps a world, who loses it, and how much memory all worlds may take."""

import platform
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import robomdp
from benchmarks.server_memory import peak_over_turnover
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, RobotError, ServiceError
from robomdp.robots.sim.simulator import Simulator
from robomdp.runtime.observers import Operator
from robomdp.service import limits
from robomdp.service.server import leases
from robomdp.service.server.interceptor import AdmissionInterceptor
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from tests.boards import eventually
from tests.pretend import PORT, pretend_hardware
from tests.reading import read_log


@pytest.fixture
def robots(monkeypatch):
    monkeypatch.setattr(leases, "_HANDOVER_S", 0.1)
    return pretend_hardware(monkeypatch)


@pytest.fixture
def idle(monkeypatch):
    """Call it to move the leases' clock past any idle limit."""
    skipped_s = []
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + sum(skipped_s))
    monkeypatch.setattr(leases, "time", clock)
    return lambda: skipped_s.append(1e6)


@pytest.fixture
def room_for():
    """Start a MuJoCo server whose budget holds so many worlds of one robot."""
    with ExitStack() as stack:

        def start(count):
            worlds = stack.enter_context(closing(ServedWorlds("mujoco")))
            memory_gib = (count + 0.5) * worlds.memory_bytes(1) / 2**30
            return stack.enter_context(Server(worlds, "127.0.0.1:0", None, None, memory_gib)).url

        yield start


@pytest.mark.slow
def test_a_stop_by_anyone_ends_a_quiet_clients_hold(robots, serve, tmp_path):
    url = serve(PORT, "servo2040", tmp_path).url
    with open_world(url) as holder, robomdp.Client(url) as other:
        holder.reset([0])
        holder.step([1])
        with pytest.raises(ServiceError, match=r"busy.*Client.stop"):
            open_world(url)
        other.stop("my turn")
        with open_world(url) as newcomer:
            newcomer.reset([0])
            with pytest.raises(RobotError, match=r"Another client has taken the robot.*my turn"):
                holder.step([2])
            holder.stop()  # its own world, which is gone
            with pytest.raises(ServiceError, match="busy"):
                holder.reset([0])
            newcomer.step([3])
        with pytest.raises(RobotError, match="my turn"):
            holder.reset([0], unless_stopped=True)
        holder.reset([0])
        holder.step([4])
        holder.stop()
        assert not robots[0].is_up
    assert read_log(tmp_path).action.tolist() == [1, 3, 4]


def test_a_stopped_client_that_resets_first_keeps_the_robot(robots, serve):
    url = serve(PORT, "servo2040").url
    with open_world(url) as holder:
        holder.stop()
        holder.reset([0])
        with pytest.raises(ServiceError, match="busy"):
            open_world(url)


@pytest.mark.slow
def test_an_idle_client_loses_the_robot_only_to_one_that_can_use_it(robots, serve, idle):
    url = serve(PORT, "servo2040").url
    with open_world(url) as holder:
        holder.reset([0])
        idle()
        for bad in ({"count": 2}, {"action_set": "wings"}):
            with pytest.raises(ConfigError):
                open_world(url, **bad)
        holder.step([0])
        idle()
        with open_world(url), pytest.raises(RobotError, match=r"taken the robot.*sent nothing"):
            holder.step([0])
        assert not robots[0].is_up
        holder.reset([0])


@pytest.mark.slow
def test_nobody_takes_a_robot_that_is_being_carried(robots, serve, idle):
    url = serve(PORT, "servo2040").url

    class Owner(Operator):
        has_carried = False

        def wants_discard(self):
            return not self.has_carried

        def wait_until_carried_back(self, reason):
            idle()
            with pytest.raises(ServiceError, match=r"busy.*carry it back"):
                robomdp.run(robot=url, steps=1, log=False)
            assert not robots[0].is_up
            self.has_carried = True
            return True

    assert robomdp.run(robot=url, steps=2, log=False, observer=Owner()).steps == 2


@pytest.mark.slow
def test_a_reset_or_a_stop_ends_the_hold_for_carrying(robots, serve, idle):
    url = serve(PORT, "servo2040").url
    with open_world(url) as holder, robomdp.Client(url) as other:
        for end_hold in (lambda: holder.reset([0]), other.stop):
            holder.reset([0])
            holder.stop_for_carrying()
            with pytest.raises(RobotError, match="waits to be carried"):
                holder.step([0])
            end_hold()
            idle()
            open_world(url).close()
        with pytest.raises(RobotError, match="taken the robot"):  # so nobody is asked to carry it
            holder.stop_for_carrying()


def test_a_refused_reset_does_not_end_the_hold_for_carrying(robots, serve):
    url = serve(PORT, "servo2040").url
    with open_world(url) as holder:
        holder.stop_for_carrying()
        with pytest.raises(RobotError, match="waits to be carried"):
            holder.reset([0], unless_stopped=True)
        with pytest.raises(ServiceError, match=r"busy.*carry it back"):
            open_world(url)


def test_a_robot_whose_client_left_during_carrying_stays_down_until_told(robots, serve):
    url = serve(PORT, "servo2040").url
    with robomdp.Client(url) as client:
        for release in (lambda: client.rollout(steps=1, brought_back=True), client.stop):
            with open_world(url) as holder:
                holder.stop_for_carrying()
            with pytest.raises(RobotError, match="--brought-back"):
                client.rollout(steps=1)
            with pytest.raises(RobotError, match="--brought-back"):
                robomdp.run(robot=url, steps=1, log=False)
            assert not robots[0].is_up
            release()
            assert robomdp.run(robot=url, steps=1, log=False).steps == 1


@pytest.mark.slow
def test_a_server_that_was_suspended_with_no_client_serves_the_next(tmp_path):
    config = "extends = 'servo2040'\nhardware = {gentle_speed_rad_s = 6.0, max_silence_s = 2.0}"
    (tmp_path / "my.toml").write_text(config)
    line = ["serve", "--robot", "virtual", "--config", "my.toml", "--listen", "127.0.0.1:0"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        [sys.executable, "-m", "robomdp", *line], cwd=tmp_path, **output
    ) as server:
        try:
            url = re.search(r"grpc://[\d.:]+", server.stdout.readline())[0]
            server.send_signal(signal.SIGSTOP)
            time.sleep(0.5)  # the suspension under test
            server.send_signal(signal.SIGCONT)
            assert robomdp.run(robot=url, steps=1, log=False).steps == 1
        finally:
            server.terminate()


@pytest.mark.slow
def test_32_idle_streams_leave_room_in_a_simulator(serve):
    url = serve("mujoco").url
    with ExitStack() as stack:
        worlds = [stack.enter_context(open_world(url)) for _ in range(32)]
        assert robomdp.run(robot=url, steps=1).steps == 1
        assert worlds[0].reset([0], unless_stopped=True).shape[0] == 1


def test_a_world_past_the_budget_is_refused_unopened_until_one_closes(room_for, monkeypatch):
    url = room_for(2)
    with open_world(url), open_world(url), monkeypatch.context() as patch:
        patch.setattr(ServedWorlds, "open", None)
        with pytest.raises(ServiceError, match=r"full.*--memory-gib"):
            open_world(url)
        with pytest.raises(ConfigError, match=r"A world of 256.*fewer robots"):
            open_world(url, count=256)
    open_world(url).close()


def test_only_the_longest_idle_world_is_evicted(room_for, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_LIMIT_S", 0)
    url = room_for(2)
    with open_world(url) as first, open_world(url) as second:
        start = second.reset([0])
        first.reset([0])
        with open_world(url):
            first.step([0])
            with pytest.raises(RobotError, match="taken its place"):
                second.step([0])
        assert (second.reset([0]) == start).all()


def test_a_world_is_never_taken_in_the_middle_of_a_request(room_for, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_LIMIT_S", 0)
    url, move = room_for(1), Simulator.move
    refusals = []

    def move_while_another_asks(robot, targets_rad):
        with pytest.raises(ServiceError, match="full") as refusal:
            open_world(url)
        refusals.append(refusal)
        return move(robot, targets_rad)

    with open_world(url) as world:
        world.reset([0])
        monkeypatch.setattr(Simulator, "move", move_while_another_asks)
        world.step([0])
    assert len(refusals) == 1


def test_the_longest_idle_call_is_cancelled_when_every_thread_is_taken(serve, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CALLS", 2)
    admission = AdmissionInterceptor(token=None)
    monkeypatch.setattr("robomdp.service.server.server.AdmissionInterceptor", lambda _: admission)
    url = serve("mujoco").url
    with open_world(url) as first, open_world(url) as second:
        first.reset([0])
        # A call counts as idle only once its thread has sent the reply and waits for more.
        eventually(lambda: len(admission._waiting_since_s) == 2)
        second.reset([0])
        with pytest.raises(ServiceError, match="full"):
            open_world(url)
        monkeypatch.setattr(limits, "IDLE_LIMIT_S", 0)
        with open_world(url):
            second.step([0])
            with pytest.raises(ServiceError, match="was full while this client sent nothing"):
                first.step([0])
        first.reset([0])


def test_a_stream_that_lost_its_world_cannot_reset_a_part_of_it(room_for, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_LIMIT_S", 0)
    url = room_for(1)
    with open_world(url, count=2) as batch:
        batch.reset([0, 1])
        open_world(url).close()
        with pytest.raises(RobotError, match="taken its place"):
            batch.reset([0, 1], [True, False])
        batch.reset([0, 1])


@pytest.mark.parametrize("memory_gib", [0, -1, float("nan"), float("inf"), 1e-6])
def test_a_budget_that_holds_no_world_is_refused(memory_gib):
    with closing(ServedWorlds("mujoco")) as worlds, pytest.raises(ConfigError, match="memory-gib"):
        Server(worlds, "127.0.0.1:0", None, None, memory_gib)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the figures were measured there")
def test_worlds_take_no_more_memory_than_they_are_charged():
    line = [sys.executable, "-m", "benchmarks.server_memory", "--quick"]
    done = subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators differ")
def test_closed_worlds_give_their_memory_back(tmp_path):
    pytest.importorskip("pybullet")
    grown, charged = peak_over_turnover(8, 6, tmp_path)
    assert grown <= charged
