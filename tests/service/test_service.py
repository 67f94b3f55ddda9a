import signal
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import robomdp
from robomdp import errors
from robomdp.envs.opening import open_world
from robomdp.estimation.policy import Policy
from robomdp.robots.hardware.link import NoReplyError
from robomdp.robots.sim.simulator import Simulator
from robomdp.service import limits, model_messages
from robomdp.service.server.server import SERVICE_NAME, Server
from robomdp.service.server.servicer import RobotService
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from tests.boards import eventually
from tests.reading import assert_same_trajectory, read_log

SHORT = {"episode": {"max_steps": 10}}


@pytest.fixture
def server(serve, tmp_path):
    return serve("mujoco", SHORT, tmp_path / "log")


@pytest.fixture
def client(server):
    with robomdp.Client(server.url) as client:
        yield client


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.url.removeprefix("grpc://")) as channel:
        yield channel


def step(*actions):
    return pb.ControlRequest(step=pb.Step(actions=actions))


@pytest.mark.slow
def test_the_served_description_equals_the_local_one(client):
    for actions in ("feet", "joints", "wave"):
        with open_world("mujoco", SHORT, actions) as world:
            assert client.describe(actions) == world.description


def test_a_client_with_only_the_proto_can_step_and_bin(channel):
    stub = rpc.RobotStub(channel)
    description = stub.Describe(pb.DescribeRequest())
    _, reply = stub.Control(iter([pb.ControlRequest(reset=pb.Reset(seeds=[0])), step(6)]))
    state = dict(zip([q.name for q in description.state], reply.stepped.states, strict=True))
    values = [sum(w * state[name] for name, w in f.weights.items()) for f in description.features]
    bins = [sum(e <= v for e in f.edges) for v, f in zip(values, description.features, strict=True)]
    assert reply.stepped.cells == bins


def test_bad_requests_get_errors_and_the_stream_goes_on(channel):
    reset = pb.ControlRequest(reset=pb.Reset())
    requests = [
        (step(0), "EpisodeError"),
        (pb.ControlRequest(reset=pb.Reset(seeds=[-1])), "ConfigError"),
        (pb.ControlRequest(reset=pb.Reset(mask=[True, True])), "ConfigError"),
        (reset, ""),
        (step(16), "ActionError"),
        (step(), "ActionError"),
        (step(1, 2), "ActionError"),
        (pb.ControlRequest(step=pb.Step(actions=[1], probabilities=[np.nan])), "ActionError"),
        (pb.ControlRequest(), "ConfigError"),
        (pb.ControlRequest(open=pb.Open()), "ConfigError"),
        (step(0), ""),
    ]
    replies = rpc.RobotStub(channel).Control(request for request, _ in requests)
    assert [reply.error.type for reply in replies] == [error for _, error in requests]


@pytest.mark.slow
def test_clients_have_worlds_of_their_own(server, tmp_path):
    def walk(robot, name, seed):
        robomdp.run(robot=robot, config=SHORT, steps=20, seed=seed, log=tmp_path / f"{name}{seed}")
        return read_log(tmp_path / f"{name}{seed}")

    with ThreadPoolExecutor() as pool:
        together = list(pool.map(walk, [server.url] * 3, ["remote"] * 3, range(3)))
    for seed, rows in enumerate(together):
        assert_same_trajectory(rows, walk("mujoco", "local", seed))


@pytest.mark.slow
def test_a_rollout_equals_the_local_run(client):
    assert client.rollout("ripple", epsilon=0.3, steps=25, seed=4) == robomdp.run(
        "ripple", robot="mujoco", config=SHORT, epsilon=0.3, steps=25, seed=4
    )
    model = client.estimate("ripple")
    policy = Policy.from_solution(model, robomdp.solve(model, discount=0.95))
    assert client.rollout(policy, seed=0) == robomdp.run(
        policy, robot="mujoco", config=SHORT, seed=0
    )


def test_a_rollout_runs_no_code_and_opens_no_path(channel, client, tmp_path):
    (tmp_path / "mine.py").write_text(f"open(r'{tmp_path / 'ran'}', 'w')")
    for request in ({"name": f"{tmp_path / 'mine.py'}:f"}, {"file": b"not a policy"}):
        with (
            pytest.raises(robomdp.RobomdpError, match=r"Unknown policy|damaged"),
            client._connection.translating_errors(),
        ):
            list(rpc.RobotStub(channel).Rollout(pb.RolloutRequest(**request)))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_stop_ends_a_rollout_and_its_steps_are_in_the_log(channel, client, tmp_path):
    replies = rpc.RobotStub(channel).Rollout(pb.RolloutRequest(episodes=10**5))
    seen = [next(replies), next(replies)]
    assert client.stop("enough") == 1
    with pytest.raises(errors.RobotError, match="enough"), client._connection.translating_errors():
        seen += replies
    assert sum(reply.episode.steps for reply in seen) == len(read_log(tmp_path / "log"))


@pytest.mark.slow
def test_stop_and_health_get_through_a_full_server(server, channel, client):
    release = threading.Event()
    with ExitStack() as stack:
        world = stack.enter_context(open_world(server.url))
        world.reset([0])
        stack.callback(release.set)
        silent = [
            rpc.RobotStub(channel).Control(iter(release.wait, True))
            for _ in range(3 * limits.MAX_CALLS)
        ]
        with (
            pytest.raises(errors.ServiceError, match="full"),
            client._connection.translating_errors(),
        ):
            next(silent[-1])
        assert client.stop() == 1
        reply = health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=SERVICE_NAME)
        )
        assert reply.status == reply.SERVING
        with pytest.raises(errors.RobotError, match="a client called Stop"):
            world.step([0])


@pytest.mark.slow
def test_estimated_tables_are_the_counts_of_what_was_stepped(server, channel, client, monkeypatch):
    monkeypatch.setattr(model_messages, "PIECE_BYTES", 500)
    counts, random = Counter(), np.random.default_rng(0)
    with open_world(server.url) as world:
        for seed in range(5):
            world.reset([seed])
            for row in (world.step(random.integers(3, size=1)) for _ in range(10)):
                before, after = world.description.grid.cells(np.vstack([row.state, row.next_state]))
                counts[tuple(before), row.action.item(), tuple(after)] += 1
        pieces = list(rpc.RobotStub(channel).Estimate(pb.EstimateRequest()))  # with the world open
    whole = pb.EstimateReply.FromString(b"".join(piece.SerializeToString() for piece in pieces))
    cells = [tuple(cell) for cell in np.reshape(whole.cells, (len(whole.start), -1))]
    keys = [
        (cells[s], a, cells[n])
        for s, a, n in zip(whole.states, whole.actions, whole.next_states, strict=True)
    ]
    assert len(pieces) > 2
    assert dict(zip(keys, whole.counts, strict=True)) == counts
    totals = [sum(n for other, n in counts.items() if other[:2] == key[:2]) for key in keys]
    np.testing.assert_allclose(whole.probabilities, np.divide(whole.counts, totals))
    assert list(client.estimate().states) == cells


def test_estimate_says_when_there_is_nothing_to_estimate(client):
    with pytest.raises(errors.DataError, match="logged nothing"):
        client.estimate()
    with pytest.raises(errors.ConfigError, match="need bins"):
        client.estimate("joints")


def test_a_bad_world_id_and_a_closed_client_give_clear_errors(client):
    with pytest.raises(errors.ConfigError, match="The world is -1"):
        client.stop(world=-1)
    client.close()
    with pytest.raises(errors.ServiceError, match="is closed"):
        client.describe()


def test_reflection_lists_the_service(channel):
    assert SERVICE_NAME in ProtoReflectionDescriptorDatabase(channel).get_services()


def test_a_conflicting_config_is_refused(server):
    with pytest.raises(errors.MismatchError, match=r"episode.max_steps \(100 against 10\)"):
        open_world(server.url, "hexapod")


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_server_on_the_port_refuses_to_start(server, host):
    with (
        closing(ServedWorlds("mujoco")) as worlds,
        pytest.raises(errors.ServiceError, match="in use"),
    ):
        Server(worlds, server.url.replace("grpc://127.0.0.1", host), None)


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "[::]:0", "50051"])
def test_without_credentials_only_loopback_is_served(listen, monkeypatch):
    monkeypatch.setattr(grpc, "server", lambda *_, **__: pytest.fail("it went on to bind"))
    with (
        closing(ServedWorlds("mujoco")) as worlds,
        pytest.raises(errors.ConfigError, match="127.0.0.1"),
    ):
        Server(worlds, listen, None)


@pytest.mark.slow
def test_the_error_names_a_server_that_has_gone(server, tmp_path):
    with open_world(server.url) as world:
        world.reset([0])
        world.step([0])
        server.close()
        assert len(read_log(tmp_path / "log")) == 1
        with pytest.raises(errors.ServiceError, match=server.url):
            world.step([0])
    with pytest.raises(errors.ServiceError, match="No server answers"):
        open_world(server.url)


def test_ctrl_c_during_a_step_stops_the_robot_and_a_reset_goes_on(server, monkeypatch):
    stopped, move = threading.Event(), Simulator.move

    def is_waiting_for_reply():
        frame = sys._current_frames()[threading.main_thread().ident]
        return frame.f_code.co_name in ("wait", "_wait_for_event")

    def interrupted_move(robot, targets_rad):
        eventually(is_waiting_for_reply)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        stopped.wait(30)
        return move(robot, targets_rad)

    handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGUSR1, handler)
        world = stack.enter_context(open_world(server.url))
        world.reset([0])
        before = world.step([6])
        with monkeypatch.context() as patch:
            patch.setattr(Simulator, "move", interrupted_move)
            patch.setattr(Simulator, "stop", lambda _: stopped.set())
            with pytest.raises(KeyboardInterrupt):
                world.step([0])
            assert stopped.is_set()
        with pytest.raises(errors.RobotError, match="interrupted"):
            world.step([0])
        world.reset([0])
        assert_same_trajectory(world.step([6]), before)


def test_a_drivers_own_error_arrives_as_a_robot_error(server, client, monkeypatch):
    def no_reply(*_):
        raise NoReplyError("No answer.")

    monkeypatch.setattr(Simulator, "reset", no_reply)
    with open_world(server.url) as world, pytest.raises(errors.RobotError, match="No answer"):
        world.reset([0])
    with pytest.raises(errors.RobotError, match="No answer"):
        client.rollout()


def test_a_client_that_left_while_it_waited_moves_nothing(server, channel, monkeypatch):
    waiting, gone, done = threading.Event(), threading.Event(), threading.Event()
    open_at_once, resets = ServedWorlds.open, []

    def open_late(*arguments):
        waiting.set()
        gone.wait(30)
        return open_at_once(*arguments)

    def remember_context(servicer, lease, context):
        contexts.append(context)
        return open_for_call(servicer, lease, context)

    contexts, open_for_call = [], RobotService._open_world
    monkeypatch.setattr(RobotService, "_open_world", remember_context)
    monkeypatch.setattr(ServedWorlds, "open", open_late)
    monkeypatch.setattr(Simulator, "reset", lambda *arguments: resets.append(arguments))
    monkeypatch.setattr(Simulator, "close", lambda _: done.set())
    stub = rpc.RobotStub(channel)
    call = stub.Control(iter([pb.ControlRequest(reset=pb.Reset())]))
    waiting.wait(30)
    call.cancel()
    eventually(lambda: not contexts[0].is_active())
    gone.set()
    assert done.wait(30)
    assert not resets
