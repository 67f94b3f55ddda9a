"""Watching a server on the page."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from robomdp.config import ConfigLike, load_config
from robomdp.errors import RobomdpError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.viewers.page_link import PageInput, PageOptions
from robomdp.runtime.viewers.page_messages import PageEvent, RunStatus
from robomdp.service.client.connection import Connection
from robomdp.service.client.watching import WorldInView, served_urdf, watch
from robomdp.viewer.live import LiveTask, LiveView
from robomdp.viewer.page import Page

_RETRY_S = 1.0
_WAITING = RunStatus("Waiting for a client to take a step")

Watched = Iterator[WorldInView | Transitions]


class ServerView:
    """It takes no world. Its stop button stops the one in view, or all before one has stepped."""

    def __init__(self, url: str, config: ConfigLike, options: PageOptions) -> None:
        with ExitStack() as stack:
            self._connection = stack.enter_context(closing(Connection(url)))
            replies = watch(self._connection)
            first = next(replies)
            assert isinstance(first, WorldInView)
            self._world = first
            header = first.description.header
            self.page = stack.enter_context(closing(Page(options.port, self._on_input)))
            with tempfile.TemporaryDirectory() as folder:
                if config is None:
                    urdf = served_urdf(self._connection, header, Path(folder))
                else:
                    urdf = load_config(config).body.urdf
                self.view = LiveView(self.page, url, LiveTask(header, ""), urdf, options.model)
            self.view.status = _WAITING
            self._is_closed = threading.Event()
            stack.callback(self._is_closed.set)
            threading.Thread(target=self._follow_for_ever, args=[replies], daemon=True).start()
            self.close = stack.pop_all().close

    def _follow_for_ever(self, replies: Watched) -> None:
        while True:
            try:
                self._follow(replies)
            except RobomdpError as error:
                self.view.status = RunStatus(f"Not connected, and trying again. {error}")
            if self._is_closed.wait(_RETRY_S):
                return
            replies = watch(self._connection)

    def _follow(self, replies: Watched) -> None:
        for reply in replies:
            if isinstance(reply, Transitions):
                self.view.add(reply)
                self.view.status = RunStatus("Watching")
                continue
            header = reply.description.header
            if header.config != self._world.description.header.config:
                self.view.status = RunStatus("The server has another config now. Start view again.")
                return
            self._world = reply
            self.view.task = LiveTask(header, reply.policy)
            self.view.status = _WAITING

    def _on_input(self, message: PageInput) -> None:
        if message is PageEvent.STOP:
            threading.Thread(target=self._stop, daemon=True).start()

    def _stop(self) -> None:
        # There is one real robot, whose next client may have taken it since the last step.
        world_id = 0 if self._world.description.is_hardware else self._world.id
        try:
            stopped = self._connection.stop("Stop was pressed on a page that watches it", world_id)
            self.view.status = RunStatus("Stopped" if stopped else "Nobody is driving it")
        except RobomdpError as error:
            self.view.status = RunStatus(f"The stop has FAILED. {error}")
