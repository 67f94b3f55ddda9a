"""TLS and the token. Every server here listens on loopback."""

import json
import shutil
import signal
import stat
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import grpc
import gymnasium
import pytest
from cryptography import x509

import robomdp
from robomdp.errors import ConfigError, FileError, ServiceError
from robomdp.service import credentials
from robomdp.service.credentials import VARIABLE, load_credentials, server_credentials
from robomdp.service.server.interceptor import AdmissionInterceptor
from robomdp.service.server.server import SERVICE_NAME, Server
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb
from tests.pretend import PORT, pretend_hardware
from tests.reading import read_log


@pytest.fixture(autouse=True)
def _empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv(VARIABLE, raising=False)


@pytest.fixture
def keys(tmp_path):
    return server_credentials(tmp_path / "keys")


@pytest.fixture
def file(keys, tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(path := tmp_path / "keys" / "client.toml"))
    return path


@pytest.fixture
def url(keys):
    with (
        closing(ServedWorlds("mujoco")) as worlds,
        Server(worlds, "127.0.0.1:0", None, keys) as server,
    ):
        yield server.url


def describe(url):
    with robomdp.Client(url) as client:
        return client.describe()


@pytest.mark.slow
def test_two_commands_reach_a_server_with_keys_and_the_token_shows_nowhere(tmp_path, command):
    line = "-m robomdp serve --robot mujoco --listen 127.0.0.1:0 --keys keys --log log --json"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, *line.split()], cwd=tmp_path, **pipes) as server:
        try:
            started = json.loads(printed := server.stdout.readline())
            (tmp_path / started["credentials"]).rename(copy := tmp_path / ".robomdp-credentials")
            run = command("run", "--robot", started["url"], "--steps", 3, "--log", "log")
        finally:
            server.send_signal(signal.SIGTERM)
        printed += server.stdout.read()
    assert (server.returncode, run.returncode, len(read_log(tmp_path / "log"))) == (0, 0, 6)
    stored = b"".join(path.read_bytes() for path in tmp_path.glob("log/*")).decode("latin-1")
    ours = load_credentials(copy)
    assert ours.token not in printed + run.stdout + run.stderr + stored + repr(ours)


def test_keys_are_private_reused_and_valid_in_any_year(keys, tmp_path):
    folder = tmp_path / "keys"
    assert server_credentials(folder) == keys
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert load_credentials(folder / "client.toml") == replace(keys, key="")
    certificate = x509.load_pem_x509_certificate((folder / "client.toml").read_bytes())
    assert certificate.not_valid_before_utc.year == 1970
    assert certificate.not_valid_after_utc.year == 9999


@pytest.mark.slow
@pytest.mark.usefixtures("file")
def test_credentials_serve_under_any_name_and_do_not_hinder_a_plain_server(url, serve):
    for robot in (url, url.replace("127.0.0.1", "localhost"), serve("mujoco").url):
        with gymnasium.make("robomdp/Hexapod-v0", robot=robot) as env:
            assert env.reset(seed=0)[0] in env.observation_space


FORKER = """
import os, signal, sys
from robomdp.envs.opening import open_world
for _ in range(12):
    open_world(sys.argv[1]).close()
    if not os.fork():
        signal.alarm(60)
        open_world(sys.argv[1]).close()
        os._exit(0)
    assert os.wait()[1] == 0
"""


@pytest.mark.slow
@pytest.mark.usefixtures("file")
def test_a_client_may_fork_as_soon_as_it_has_closed_as_async_vector_envs_do(url):
    assert subprocess.run([sys.executable, "-c", FORKER, url], timeout=120).returncode == 0


@pytest.mark.slow
def test_a_client_of_a_server_without_tls_may_fork_too(serve):
    line = [sys.executable, "-c", FORKER, serve("mujoco").url]
    assert subprocess.run(line, timeout=120).returncode == 0


def test_every_call_needs_the_token(url, keys):
    methods = [f"{SERVICE_NAME}/{m.name}" for m in pb.DESCRIPTOR.services_by_name["Robot"].methods]
    methods += ["grpc.health.v1.Health/Check", "grpc.health.v1.Health/Watch"]
    methods += ["grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"]
    trust = grpc.ssl_channel_credentials(keys.certificate.encode())
    options = [("grpc.ssl_target_name_override", "robomdp")]
    headers = {"no bearer token": [], "wrong": [("authorization", f"Bearer {keys.token[:-1]}")]}
    with grpc.secure_channel(url.removeprefix("grpc://"), trust, options) as channel:
        for method in methods:
            for cause, metadata in headers.items():
                with pytest.raises(grpc.RpcError, match=f"(?s)UNAUTHENTICATED.*{cause}"):
                    next(channel.unary_stream(f"/{method}")(b"", metadata=metadata, timeout=30))


def test_a_wrong_token_is_reported_but_not_shown(url, keys, file):
    file.write_text(file.read_text().replace(keys.token, wrong := keys.token[::-1]))
    with pytest.raises(ServiceError, match="refuses the token") as caught:
        describe(url)
    assert wrong not in "".join(traceback.format_exception(caught.value))


def test_plaintext_against_tls_gives_a_clear_error(url):
    with pytest.raises(ServiceError, match="requires TLS and a token"):
        describe(url)


def test_another_servers_credentials_give_a_clear_error(url, tmp_path, monkeypatch):
    server_credentials(tmp_path / "other")
    monkeypatch.setenv(VARIABLE, str(tmp_path / "other" / "client.toml"))
    with pytest.raises(ServiceError, match="another certificate"):
        describe(url)


def test_beyond_loopback_a_client_never_speaks_plaintext(serve, file, monkeypatch):
    url = serve("mujoco").url
    monkeypatch.setattr(credentials, "is_loopback", lambda _: False)
    with pytest.raises(ServiceError, match="does not speak TLS"):
        describe(url)
    monkeypatch.delenv(VARIABLE)
    with pytest.raises(ConfigError, match="needs credentials"):
        describe(url)


def test_a_token_in_the_wrong_place_is_not_echoed(url, keys, monkeypatch):
    monkeypatch.setenv(VARIABLE, keys.token)
    for address in (url, url.replace("//", f"//{keys.token}@")):
        with pytest.raises(robomdp.RobomdpError, match=r"names no file|no user or token") as caught:
            describe(address)
        assert keys.token not in str(caught.value)


def test_a_file_saved_on_windows_reads_the_same(file):
    before = load_credentials(file)
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_credentials(file) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "Upgrade"),
        ('token = "', "token = ", "damaged"),
        ('token = "', 'token = "" # ', "damaged"),
        ("CERTIFICATE-----\nM", "CERTIFICATE-----\n", "damaged"),
        ("KEY-----\nM", "KEY-----\n", "damaged"),
    ],
)
def test_damaged_keys_are_refused_and_never_replaced(keys, tmp_path, old, new, message):
    path = tmp_path / "keys" / "server.toml"
    path.write_text(damaged := path.read_text().replace(old, new))
    with pytest.raises(FileError, match=message) as caught:
        server_credentials(path.parent)
    assert keys.token not in "".join(traceback.format_exception(caught.value))
    assert path.read_text() == damaged


@pytest.fixture
def serve_hardware(serve, monkeypatch):
    pretend_hardware(monkeypatch)
    return lambda: serve(PORT, "servo2040").url


@pytest.mark.slow
def test_hardware_obeys_only_the_user_who_serves_it(serve_hardware, serve, tmp_path, monkeypatch):
    urls = [serve_hardware(), serve_hardware(), serve("mujoco").url]
    assert [describe(url).is_hardware for url in urls] == [True, True, False]
    folder = tmp_path / ".robomdp" / "keys"
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    assert modes == {"keys": 0o700, "server.toml": 0o600, "client.toml": 0o600}
    monkeypatch.setenv("HOME", str(tmp_path / "another user"))
    with pytest.raises(ServiceError, match=r"requires TLS and a token.*\.robomdp/keys"):
        describe(urls[0])
    credentials.server_credentials(credentials.own_keys())
    with pytest.raises(ServiceError, match="requires TLS and a token"):
        describe(urls[0])
    monkeypatch.setenv(VARIABLE, str(folder / "client.toml"))
    assert describe(urls[0]).is_hardware


def test_another_robots_credentials_stay_and_still_work(serve_hardware, url, tmp_path):
    copy = shutil.copy(tmp_path / "keys" / "client.toml", tmp_path / ".robomdp-credentials")
    before = copy.read_bytes()
    assert describe(serve_hardware()).is_hardware
    assert not describe(url).is_hardware
    assert copy.read_bytes() == before


def test_a_client_may_be_made_before_its_server_has_made_keys(serve, monkeypatch):
    pretend_hardware(monkeypatch)
    earlier = serve("mujoco")
    earlier.close()
    with (
        robomdp.Client(earlier.url) as client,
        closing(ServedWorlds(PORT, "servo2040")) as worlds,
        Server(worlds, earlier.url, None),
    ):
        assert client.describe().is_hardware


def test_servers_that_start_together_agree_on_their_keys(tmp_path, monkeypatch):
    together, generate = threading.Barrier(4), credentials._generate
    monkeypatch.setattr(credentials, "_generate", lambda: (together.wait(30), generate())[1])
    with ThreadPoolExecutor(4) as pool:
        (agreed,) = set(pool.map(server_credentials, [tmp_path / "keys"] * 4))
    assert load_credentials(tmp_path / "keys" / "client.toml") == replace(agreed, key="")
    assert len(list((tmp_path / "keys").iterdir())) == 2


@pytest.mark.slow
def test_no_token_reaches_a_server_that_cannot_prove_the_certificate(url, serve, monkeypatch):
    ours, heard = server_credentials(credentials.own_keys()), []
    intercept = AdmissionInterceptor.intercept_service

    def listen(interceptor, continuation, details):
        heard.append(str(details.invocation_metadata))
        return intercept(interceptor, continuation, details)

    monkeypatch.setattr(AdmissionInterceptor, "intercept_service", listen)
    describe(serve("mujoco").url)
    monkeypatch.setattr("ssl.get_server_certificate", lambda *_, **__: ours.certificate)
    with pytest.raises(ServiceError):
        describe(url)
    assert len(heard) == 1
    assert ours.token not in heard[0]


def test_keys_are_made_on_a_file_system_without_links(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError("Operation not permitted")

    monkeypatch.setattr("pathlib.Path.hardlink_to", refuse)
    assert server_credentials(tmp_path) == server_credentials(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["client.toml", "server.toml"]
