"""The page's tabs: what they are sent, and what their users do.

A tab asks for each update once it has drawn the one before, and gets only the latest content of
each section. So a slow or stalled tab builds up no backlog.
"""

import asyncio
import json
import math
import threading
import time
import webbrowser
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Annotated, Protocol

from pydantic import BaseModel, Field, ValidationError
from websockets.asyncio.server import ServerConnection
from websockets.exceptions import ConnectionClosed

from robomdp.runtime.viewers.page_link import PageInput, has_screen
from robomdp.runtime.viewers.page_messages import PageEvent, PageSteering
from robomdp.viewer.server import PageServer

_FRAME_S = 0.01
_URGENT_PERIOD_S = 0.02
_IDLE_S = 0.1
_HEARTBEAT_S = 0.2  # a tab dates its operator's input by the latest update
_MAX_WAITING_REQUESTS = 64
_LAST_UPDATE_S = 0.5
_EVENTS = {event.value for event in PageEvent if event is not PageEvent.RECEIVED}

Share = Annotated[float, Field(ge=-1, le=1)]


class TabRequest(BaseModel, frozen=True, allow_inf_nan=False):
    """A message from a tab."""

    type: str  # a `PageEvent`, "next", "steer", or what the page's content handles
    value: float = Field(default=0, ge=-1e15, le=1e15)
    shares: tuple[Share, Share, Share] = (0, 0, 0)
    throttle: float = Field(default=0, ge=0, le=1)
    at_s: float = -math.inf


class PageContent(Protocol):
    """What a page shows. Its methods are called on one thread."""

    def handle(self, request: TabRequest) -> None: ...

    def advance(self) -> None:
        """Keep up with the clock and the robot, also while nobody looks."""

    def draw(self) -> None:
        """Bring the scene and the sections up to date."""


@dataclass(eq=False)
class _Tab:
    connection: ServerConnection
    loop: asyncio.AbstractEventLoop
    is_waiting: bool = False
    is_steering: bool = False
    sent: dict[str, object] = field(default_factory=dict)
    sent_at_s: float = 0.0


class Page:
    """`on_input` gets whatever concerns the robot at once, on the server's thread."""

    def __init__(self, port: int | None, on_input: Callable[[PageInput], None]) -> None:
        self._on_input = on_input
        self._sections: dict[str, object] = {}
        self._tabs: tuple[_Tab, ...] = ()
        self._requests: deque[TabRequest] = deque(maxlen=_MAX_WAITING_REQUESTS)
        self._wakeup = threading.Event()
        self._has_news = False
        self._drawn_at_s = 0.0
        self._server = PageServer(port, self._talk)
        self.viser = self._server.viser
        self.url = self._server.url

    def open_browser(self) -> None:
        if has_screen():
            address = self._server.single_use_url()
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    def show(self, **sections: object) -> None:
        """Replace these sections, by data that is fit for JSON and is not changed afterwards."""
        self._sections |= sections

    def wake(self) -> None:
        """Any thread may say that the content has changed."""
        self._has_news = True
        self._wakeup.set()

    def run(self, content: PageContent, is_over: Callable[[], bool] = lambda: False) -> None:
        while not is_over():
            self._update(content)
        # The last pose stays on the screen, so it must get there.
        until_s = time.monotonic() + _LAST_UPDATE_S
        while self._tabs and time.monotonic() < until_s:
            self._update(content)

    def close(self) -> None:
        self._server.close()

    def _update(self, content: PageContent) -> None:
        self._wakeup.wait(_FRAME_S if self._tabs else _IDLE_S)
        self._wakeup.clear()
        while self._requests:
            content.handle(self._requests.popleft())
        content.advance()
        waiting = [tab for tab in self._tabs if tab.is_waiting]
        if waiting or self._is_urgent():
            self._has_news = False
            self._drawn_at_s = time.monotonic()
            content.draw()
        for tab in waiting:
            self._send_changes(tab)

    def _is_urgent(self) -> bool:
        """A new pose goes to the scene of a tab that is only busy drawing. That saves a frame."""
        now_s = time.monotonic()
        is_any_lively = any(now_s - tab.sent_at_s < _HEARTBEAT_S for tab in self._tabs)
        return self._has_news and is_any_lively and now_s - self._drawn_at_s > _URGENT_PERIOD_S

    def _send_changes(self, tab: _Tab) -> None:
        now_s = time.monotonic()
        changes = {
            name: section
            for name, section in self._sections.items()
            if name not in tab.sent or tab.sent[name] != section
        }
        if changes or now_s - tab.sent_at_s > _HEARTBEAT_S:
            tab.is_waiting = False
            tab.sent |= changes
            tab.sent_at_s = now_s
            text = json.dumps({"clock_s": now_s, "sections": changes})
            asyncio.run_coroutine_threadsafe(tab.connection.send(text), tab.loop)

    async def _talk(self, connection: ServerConnection) -> None:
        tab = _Tab(connection, asyncio.get_running_loop())
        self._tabs = (*self._tabs, tab)
        try:
            with suppress(ConnectionClosed, ValidationError):
                async for text in connection:
                    self._receive(tab, TabRequest.model_validate_json(text))
        finally:
            self._tabs = tuple(other for other in self._tabs if other is not tab)
            if tab.is_steering:
                self._on_input(PageSteering((0.0, 0.0, 0.0), 0.0, time.monotonic()))

    def _receive(self, tab: _Tab, request: TabRequest) -> None:
        if request.type == "next":
            tab.is_waiting = True
        elif request.type == "steer":
            tab.is_steering = any(request.shares)
            at_s = min(request.at_s, time.monotonic())
            self._on_input(PageSteering(request.shares, request.throttle, at_s))
        else:
            if request.type in _EVENTS:
                self._on_input(PageEvent(request.type))
            self._requests.append(request)
            self._has_news = True
        self._wakeup.set()
