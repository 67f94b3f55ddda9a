"""What a client may ask for, and what it may learn of the server."""

import io
import zipfile
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import robomdp
from robomdp.envs.opening import open_world
from robomdp.errors import ConfigError, FileError, MismatchError, ServiceError, UserCodeError
from robomdp.files import read_archive, write_archive
from robomdp.robots.sim.simulator import Simulator
from robomdp.service import limits, messages, status
from robomdp.service.server.server import Server
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return tmp_path_factory.mktemp("private place")


@pytest.fixture(scope="module")
def client(log):
    with (
        closing(ServedWorlds("mujoco")) as worlds,
        Server(worlds, "127.0.0.1:0", log) as server,
        robomdp.Client(server.url) as client,
    ):
        yield client


def rollout(client, **request):
    with client._connection.translating_errors():
        return list(client._connection.call("Rollout", pb.RolloutRequest(**request)))


def packed(content, how=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", how) as archive:
        archive.writestr("robomdp.npy", content)
    return file.getvalue()


def array_header(size):
    header = {"descr": "u1", "fortran_order": False, "shape": (size,)}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("asked", "error", "message"),
    [
        ({"steps": limits.MAX_ROLLOUT_STEPS + 1}, ConfigError, "too long"),
        ({"episodes": limits.MAX_ROLLOUT_STEPS // 100 + 1}, ConfigError, "too long"),
        ({"epsilon": np.nan}, ConfigError, "epsilon"),
        ({"name": "x" * 10**6}, ConfigError, "characters"),
        ({"file": b""}, FileError, "damaged"),
        ({"file": bytes(limits.MAX_POLICY_BYTES + (1 << 20))}, ServiceError, "larger than max"),
        ({"file": bytes(limits.MAX_POLICY_BYTES + 1)}, ConfigError, "at most"),
        ({"file": packed(b"0", zipfile.ZIP_DEFLATED)}, FileError, "compressed"),
        ({"file": packed(array_header(1 << 60))}, FileError, "damaged"),
    ],
)
def test_a_rollout_past_a_limit_opens_no_world(client, monkeypatch, asked, error, message):
    monkeypatch.setattr(ServedWorlds, "open", None)
    with pytest.raises(error, match=message):
        rollout(client, **asked)


def test_a_batch_or_a_request_past_its_limit_is_refused(client):
    with pytest.raises(ConfigError, match="too many"), client._connection.translating_errors():
        next(
            client._connection.call("Control", iter([pb.ControlRequest(open=pb.Open(robots=257))]))
        )
    with pytest.raises(ConfigError, match="too many"):
        open_world(client.url, count=257)
    huge = pb.ControlRequest(step=pb.Step(targets=[0] * limits.MAX_CONTROL_BYTES))
    (reply,) = client._connection.call("Control", iter([huge]))
    assert "A server takes 262,144 at most" in reply.error.message


def test_a_batch_that_would_fill_the_memory_on_pybullet_is_refused(serve):
    pytest.importorskip("pybullet")
    for robot, most in {"pybullet": 256, serve("pybullet").url: 16}.items():
        with pytest.raises(ConfigError, match=f"{most} or fewer, or use mujoco"):
            open_world(robot, count=most + 1)


def test_an_action_set_names_no_folder(client, log):
    with pytest.raises(ConfigError, match="Unknown"):
        open_world(client.url, action_set="../outside")
    assert not (log.parent / "outside").exists()


def test_code_that_a_policy_names_is_never_loaded(client, tmp_path):
    robomdp.run(robot="mujoco", steps=20, seed=0, log=tmp_path)
    model = robomdp.estimate(tmp_path)
    policy = robomdp.Policy.from_solution(model, robomdp.solve(model, discount=0.9))
    (tmp_path / "mine.py").write_text(f"open(r'{tmp_path / 'ran'}', 'w')")
    facts, arrays = read_archive(policy.to_bytes(), "policy", "policy", 1)
    facts["reward"] = facts["meaning"]["details"]["feature 'f'"] = f"{tmp_path / 'mine.py'}:f"
    write_archive(file := io.BytesIO(), "policy", 1, facts, arrays)
    with pytest.raises(MismatchError, match="feature 'f'"):
        rollout(client, file=file.getvalue())
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_errors_name_no_folder_of_the_server(client, log, monkeypatch, caplog):
    (log / "wave").touch()
    with pytest.raises(FileError, match="Cannot write <the server's log>/wave"):
        client.rollout("wave")
    monkeypatch.setattr(Simulator, "reset", lambda *_: (log / "missing").read_text())
    with pytest.raises(ServiceError, match=r"The server has failed\. Its output says why\.$"):
        client.rollout()
    assert str(log / "wave") in caplog.text
    assert str(log / "missing") in caplog.text


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("There is no port /dev/serial/by-id/usb-1.", "There is no port usb-1."),
        ("It raised OSError('/srv/lab/a.npy') at 2 m/s.", "It raised OSError('a.npy') at 2 m/s."),
        (r"Mend C:\Users\ada\robot.toml and/or reset.", "Mend robot.toml and/or reset."),
    ],
)
def test_folders_are_removed_from_error_messages(text, public):
    assert status.write_error(UserCodeError(text), None).message == public


def test_a_description_names_no_folder_of_the_server(tmp_path):
    (tmp_path / "mine.py").write_text("def f(state, *_): return state['torso_roll']")
    code = f"{tmp_path}/mine.py:f"
    with open_world("mujoco", {"features": {"f": code}, "reward": {"function": code}}) as world:
        header = world.description.header.model_copy(update={"robot": f"{tmp_path}/port"})
        message = messages.write_description(replace(world.description, header=header))
    assert tmp_path.name not in str(message)
    assert "configs/" not in str(message)
