"""Watching a server, and fetching its robot's body."""

from contextlib import ExitStack, closing
from itertools import islice

import grpc
import numpy as np
import pytest
from PIL import Image

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ServiceError
from robomdp.service import body_messages, limits
from robomdp.service.client.connection import Connection
from robomdp.service.client.watching import served_urdf, watch
from robomdp.service.credentials import SERVER_NAME, server_credentials
from robomdp.service.server.watchers import MAX_WAITING_STEPS
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from tests.pretend import PORT, pretend_hardware
from tests.robots.meshes import write_meshed_urdf


@pytest.fixture
def watching():
    with ExitStack() as stack:

        def start(server, world_id=0):
            replies = watch(stack.enter_context(closing(Connection(server.url))), world_id)
            assert next(replies).id == 0
            return replies

        yield start


@pytest.mark.parametrize(("actions", "count"), [("feet", 3), ("joints", 1)])
def test_a_watcher_gets_the_first_robots_steps_as_its_driver_does(serve, watching, actions, count):
    server = serve("mujoco")
    replies = watching(server)
    with open_world(server.url, None, actions, count) as world:
        world.reset(list(range(count)))
        action = [5] * count if actions == "feet" else np.full((1, 18), 0.1)
        taken = [world.step(action)[:1] for _ in range(3)]
        assert next(replies).description == world.description
        for own, seen in zip(taken, islice(replies, 3), strict=True):
            for name, column in own.columns().items():
                assert np.array_equal(seen.columns()[name], column, equal_nan=True), name


def test_watching_hardware_needs_the_token_and_does_not_hold_it(serve, watching, monkeypatch):
    pretend_hardware(monkeypatch)
    server = serve(PORT, "servo2040")
    replies = watching(server)
    robomdp.run("tripod", robot=server.url, steps=2, log=False, video="real.gif")
    assert [row.step.item() for row in islice(replies, 1, 3)] == [0, 1]
    assert Image.open("real.gif").n_frames == 7

    trust = grpc.ssl_channel_credentials(server_credentials(server.keys).certificate.encode())
    options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(server.url.removeprefix("grpc://"), trust, options) as channel:
        stub = rpc.RobotStub(channel)
        for call in (stub.Watch(pb.WatchRequest()), stub.GetBody(pb.Empty())):
            assert call.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_watcher_that_never_reads_keeps_only_the_latest_steps(serve):
    server = serve("mujoco")
    with server._leases.watchers.added(0) as watcher, robomdp.Client(server.url) as client:
        client.rollout("tripod", steps=100, seed=0)
        steps = [row.step.item() for _, row in watcher.take()]
    assert steps == list(range(100 - MAX_WAITING_STEPS, 100))


def test_too_many_watchers_are_refused(serve, watching):
    server = serve("mujoco")
    watchers = [watching(server) for _ in range(limits.MAX_WATCHERS)]
    with pytest.raises(ServiceError, match=f"{len(watchers)} watchers"):
        watching(server)


def test_the_body_comes_with_its_meshes_and_without_the_servers_paths(serve, tmp_path):
    urdf = write_meshed_urdf(tmp_path / "server")
    server = serve("mujoco", {"body": {"urdf": str(urdf)}})
    with closing(Connection(server.url)) as connection, robomdp.Client(server.url) as client:
        copy = served_urdf(connection, client.describe().header, tmp_path)
    assert copy.parent == tmp_path
    assert "meshes/" not in copy.read_text()
    foot = urdf.parent.parent / "meshes" / "foot.obj"
    assert (tmp_path / "mesh-0.obj").read_bytes() == foot.read_bytes()


def test_a_server_cannot_name_a_file_outside_the_folder(tmp_path):
    with pytest.raises(ServiceError, match="malformed"):
        body_messages.read_body([pb.BodyFile(name="../mesh-0.obj", piece=b"v")], tmp_path)
