"""The process that serves the page of a running command. Its argument is that command's ID."""

import os
import sys
import threading
from contextlib import closing
from queue import SimpleQueue

import psutil

from robomdp.errors import RobomdpError, public_type
from robomdp.logs.transitions import Transitions
from robomdp.robots.hardware.process.messages import MessagePipe
from robomdp.runtime.viewers.page_messages import OpenPage, PageAddress, PageEvent, RunStatus
from robomdp.viewer.live import LiveTask, LiveView
from robomdp.viewer.page import Page

_LAST_MESSAGES_S = 1.0


class PageProcess:
    def __init__(self, parent_pid: int) -> None:
        self._parent_pid = parent_pid
        # The messages get standard output to themselves, so that no library can print among them.
        outgoing = os.fdopen(os.dup(1), "wb", buffering=0)
        os.dup2(2, 1)
        self._pipe = MessagePipe(os.fdopen(os.dup(0), "rb", buffering=0), outgoing, self._receive)
        self._openings: SimpleQueue[OpenPage | None] = SimpleQueue()
        self._has_ended = threading.Event()

    def run(self) -> None:
        self._pipe.start()
        opening = self._openings.get()
        try:
            if opening:
                self._serve(opening)
        except RobomdpError as error:
            self._pipe.send(public_type(error)(str(error)))
        self._pipe.close(_LAST_MESSAGES_S)

    def _serve(self, opening: OpenPage) -> None:
        with closing(Page(opening.port, self._pipe.send)) as page:
            self._view = LiveView(
                page,
                "Driving" if opening.is_driven else "Live",
                LiveTask(opening.header, opening.title),
                opening.urdf,
                opening.model,
                is_own_simulator=not opening.is_hardware,
                is_driven=opening.is_driven,
            )
            self._is_driven = opening.is_driven
            self._pipe.send(PageAddress(page.url))
            if opening.opens_browser:
                page.open_browser()
            page.run(self._view, self._is_over)

    def _is_over(self) -> bool:
        """The pipe alone would not tell, since the command's forked children keep it open."""
        return self._has_ended.is_set() or not psutil.pid_exists(self._parent_pid)

    def _receive(self, message: OpenPage | Transitions | RunStatus | None) -> None:
        if message is None:
            self._has_ended.set()
        if message is None or isinstance(message, OpenPage):
            self._openings.put(message)
            return
        if isinstance(message, RunStatus):
            self._view.status = message
        else:
            self._view.add(message)
            if not self._is_driven:
                self._view.status = RunStatus("Running")
        self._pipe.send(PageEvent.RECEIVED)


if __name__ == "__main__":
    PageProcess(parent_pid=int(sys.argv[1])).run()
    os._exit(0)  # a model may still be loading on another thread, which a normal exit can crash
