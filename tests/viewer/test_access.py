"""Who may see and command the page, and what a tab is sent. These tests need no browser."""

import http.client
import json
import queue
import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest
import viser
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from robomdp.errors import ConfigError
from robomdp.runtime.viewers.page_messages import PageEvent
from robomdp.viewer.page import Page


class Counter:
    """Content that is different at each frame."""

    def __init__(self, page):
        self.page = page
        self.frames = 0
        self.draws = 0

    def handle(self, request):
        pass

    def advance(self):
        self.frames += 1

    def draw(self):
        self.draws += 1
        self.page.show(frame=self.frames, fixed="same")


@pytest.fixture(scope="module")
def running():
    inputs = queue.SimpleQueue()
    is_over = threading.Event()
    with closing(Page(0, inputs.put)) as page:
        content = Counter(page)
        thread = threading.Thread(target=page.run, args=(content, is_over.is_set))
        thread.start()
        yield urlsplit(page.url), inputs, content
        is_over.set()
        thread.join()


def get(address, path, **headers):
    with closing(http.client.HTTPConnection(address.netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.read()
        return response


def socket_to(address, path, origin="own"):
    origin = f"http://{address.netloc}" if origin == "own" else origin
    protocols = [f"viser-v{viser.__version__}"] if path.endswith("scene") else None
    return connect(
        f"ws://{address.netloc}{path}", origin=origin, subprotocols=protocols, proxy=None
    )


def test_no_file_is_served_without_the_secret(running):
    address, *_ = running
    for name in ("", "scene", "page.js"):
        assert get(address, address.path + name).status == 200
        assert get(address, f"/{name}").status == 403
        assert get(address, f"{address.path[:-2]}/{name}").status == 403
    assert get(address, address.path + "../server.py").status == 404


def test_another_site_gets_nothing_even_with_the_secret(running):
    address, *_ = running
    assert get(address, address.path, Origin="http://example.test").status == 403
    assert get(address, address.path, Host=f"example.test:{address.port}").status == 403
    assert get(address, address.path, Host="localhost:9000").status == 200  # an SSH forward
    assert "frame-ancestors 'none'" in get(address, address.path).headers["Content-Security-Policy"]


@pytest.mark.parametrize("name", ["scene", "control"])
def test_a_socket_needs_both_the_secret_and_the_pages_own_origin(running, name):
    address, *_ = running
    socket_to(address, address.path + name).close()
    refused = [(f"/{name}", "own"), ("/", "own")]
    others = ("http://example.test", "http://127.0.0.1:1", "null", None)
    for path, origin in refused + [(address.path + name, other) for other in others]:
        with pytest.raises(InvalidStatus, match="403"):
            socket_to(address, path, origin)


def test_it_opens_one_port_on_loopback_and_no_tunnel():
    def listening():
        sockets = psutil.Process().net_connections()
        return {tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN}

    before = listening()
    with closing(Page(0, print)) as page:
        port = urlsplit(page.url).port
        assert listening() - before == {("127.0.0.1", port)}
        assert type(page.viser).request_share_url is not viser.ViserServer.request_share_url
        with pytest.raises(ConfigError, match=f"port {port}"):
            Page(port, print)


def test_the_browsers_command_line_holds_an_address_that_works_once(running, monkeypatch):
    address, _, content = running
    opened = queue.SimpleQueue()
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", opened.put)
    content.page.open_browser()
    ticket = urlsplit(opened.get(timeout=30)).path
    assert ticket != address.path
    assert get(address, ticket).headers["Location"] == address.path
    assert get(address, ticket).status == 403


def test_a_tab_gets_nothing_until_it_asks_and_then_only_the_latest(running):
    address, _, content = running
    with socket_to(address, address.path + "control") as tab:
        tab.send('{"type": "next"}')
        first = json.loads(tab.recv(30))["sections"]
        draws = content.draws
        with pytest.raises(TimeoutError):
            tab.recv(0.3)
        assert content.draws == draws
        frames = content.frames
        tab.send('{"type": "next"}')
        second = json.loads(tab.recv(30))["sections"]
    assert first["fixed"] == "same"
    assert list(second) == ["frame"]
    assert second["frame"] >= frames


def test_input_is_never_dated_ahead_and_a_tab_that_closes_lets_go(running):
    address, inputs, _ = running
    with socket_to(address, address.path + "control") as tab:
        tab.send(json.dumps({"type": "steer", "shares": [1, 0, 0], "throttle": 1, "at_s": 1e14}))
        steering = inputs.get(timeout=30)
        assert steering.shares == (1, 0, 0)
        assert steering.at_s <= time.monotonic()
        tab.send('{"type": "stop"}')
        assert inputs.get(timeout=30) is PageEvent.STOP
    assert inputs.get(timeout=30).shares == (0, 0, 0)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"type": "steer", "shares": [2, 0, 0]}', '{"type": "seek", "value": NaN}']
)
def test_a_bad_message_ends_its_tab_and_commands_nothing(running, text):
    address, inputs, _ = running
    with socket_to(address, address.path + "control") as tab:
        tab.send(text)
        with pytest.raises(ConnectionClosed):
            tab.recv(30)
    assert inputs.empty()
