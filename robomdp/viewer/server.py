"""The web server: viser's own, behind our checks.

By itself viser lets anyone in, and has no hook for a check. A proxy would leave its port open to
other sites' pages, so the call that starts its server is replaced for a moment.
"""

import contextlib
import hmac
import io
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.resources import files
from pathlib import PurePath
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection, serve
from websockets.datastructures import Headers
from websockets.http11 import Request, Response

from robomdp.errors import ConfigError

HOST = "127.0.0.1"
DEFAULT_PORT = 8765
_LOOPBACK_NAMES = (HOST, "localhost", "::1")  # with any port, since SSH may forward another
_SCENE = "scene"  # viser's page and its socket
_CONTROL = "control"  # our socket
_CONTENT_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_MAX_MESSAGE_BYTES = 1 << 16
_CLOSING_S = 0.5  # for a browser that has stopped answering
_REFUSAL = "Open the whole address that robomdp printed. It changes each time.\n"
# Neither page may load from, or talk to, any other host. Ours may not be framed by another.
# Ours evaluates no text, but tools that automate a browser do.
_OWN_POLICY = (
    "default-src 'self' 'unsafe-eval'; connect-src ws://{host}; img-src data:; "
    "frame-ancestors 'none'"
)
_SCENE_POLICY = (
    "default-src 'self' ws://{host} data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'self'"
)
_logger = logging.getLogger(__name__)
_logger.disabled = True  # websockets would report every refused or dropped connection

SocketHandler = Callable[[ServerConnection], Awaitable[None]]


class _PrivateViser(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """A message from the page could otherwise open a public tunnel."""


class PageServer:
    """Listens on loopback, and answers only requests whose path begins with the secret."""

    def __init__(self, port: int | None, control: SocketHandler) -> None:
        self._control = control
        self._secret = secrets.token_urlsafe(24)
        self._ticket: str | None = None
        self._is_guarded = False
        self._socket = _listening_socket(port)
        self._root = f"http://{HOST}:{self._socket.getsockname()[1]}"
        self.url = f"{self._root}/{self._secret}/"
        with mock.patch.object(websockets.asyncio.server, "serve", self._serve), _unprinted():
            self.viser = _PrivateViser(HOST, port=0, verbose=False)
        if not self._is_guarded:
            self.close()
            raise ConfigError(
                f"The page cannot be protected with viser {viser.__version__}. Install viser 1.1."
            )

    def single_use_url(self) -> str:
        """An address to start a browser with, since other users can read its command line."""
        self._ticket = secrets.token_urlsafe(24)
        return f"{self._root}/{self._ticket}/"

    def close(self) -> None:
        with _unprinted():
            self.viser.stop()
        self._socket.close()

    def _serve(self, scene: SocketHandler, *_: object, **options: Any) -> serve:
        self._is_guarded = True
        self._scene_files = options["process_request"]

        async def route(connection: ServerConnection) -> None:
            assert connection.request
            _, name = _split(connection.request.path)
            await (self._control if name == _CONTROL else scene)(connection)

        options |= {
            "process_request": self._answer,
            "max_size": _MAX_MESSAGE_BYTES,
            "close_timeout": _CLOSING_S,
            "logger": _logger,
        }
        return serve(route, sock=self._socket, **options)

    def _answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets a WebSocket open."""
        secret, name = _split(request.path)
        if not _is_from_own_page(request.headers):
            return connection.respond(HTTPStatus.FORBIDDEN, _REFUSAL)
        if self._ticket and _is_equal(secret, self._ticket):
            self._ticket = None
            return _response(HTTPStatus.SEE_OTHER, b"", {"Location": f"/{self._secret}/"})
        if not _is_equal(secret, self._secret):
            return connection.respond(HTTPStatus.FORBIDDEN, _REFUSAL)
        if name is None:
            return _response(HTTPStatus.SEE_OTHER, b"", {"Location": f"/{self._secret}/"})
        if "Upgrade" in request.headers and name in (_SCENE, _CONTROL):
            return None
        if name == _SCENE:
            body = self._scene_files(connection, Request("/", Headers())).body
            return _file_response("index.html", body, _SCENE_POLICY, request)
        for file in files(__package__).joinpath("static").iterdir():
            if file.name == (name or "index.html"):
                return _file_response(file.name, file.read_bytes(), _OWN_POLICY, request)
        return connection.respond(HTTPStatus.NOT_FOUND, "There is no such file.\n")


def _split(path: str) -> tuple[str, str | None]:
    """The secret, and what follows its slash."""
    secret, slash, name = path.partition("?")[0].removeprefix("/").partition("/")
    return secret, name if slash else None


def _is_equal(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _is_from_own_page(headers: Headers) -> bool:
    """Refuse another site's page, also one whose name has been pointed at this computer."""
    hosts = headers.get_all("Host")
    try:
        address = urlsplit(f"//{hosts[0]}")
        is_loopback = address.hostname in _LOOPBACK_NAMES and address.port != 0
    except (IndexError, ValueError):
        return False
    if len(hosts) > 1 or not is_loopback:
        return False
    origins = headers.get_all("Origin")
    return origins == [f"http://{hosts[0]}"] or not (origins or "Upgrade" in headers)


def _file_response(name: str, body: bytes, policy: str, request: Request) -> Response:
    headers = {
        "Content-Type": f"{_CONTENT_TYPES[PurePath(name).suffix]}; charset=utf-8",
        "Content-Security-Policy": policy.format(host=request.headers["Host"]),
    }
    return _response(HTTPStatus.OK, body, headers)


def _response(status: HTTPStatus, body: bytes, headers: dict[str, str]) -> Response:
    always = {
        "Content-Length": str(len(body)),
        "Connection": "close",
        "Cache-Control": "no-store",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    return Response(status, status.phrase, Headers(headers | always), body)


def _listening_socket(port: int | None) -> socket.socket:
    """By default the same port each time, so that an SSH forward can stay. If it is taken, any."""
    if port is None:
        with contextlib.suppress(OSError):
            return socket.create_server((HOST, DEFAULT_PORT))
    try:
        return socket.create_server((HOST, port or 0))
    except (OSError, OverflowError) as error:
        raise ConfigError(
            f"Cannot listen on port {port}, which is in use or not allowed. Choose another --port."
        ) from error


def _unprinted() -> contextlib.AbstractContextManager:
    """viser prints an address that has no secret, and so does not work."""
    return contextlib.redirect_stdout(io.StringIO())
