"""The observer that shows a world on the page.

The page is served by a process of its own, so that nothing it does can hold up a step.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue

from robomdp.errors import ConfigError, RobomdpError
from robomdp.logs.transitions import Transitions
from robomdp.robots.hardware.process.messages import MessagePipe
from robomdp.runtime.observers import Observer
from robomdp.runtime.viewers.page_messages import (
    OpenPage,
    PageAddress,
    PageEvent,
    PageSteering,
    RunStatus,
)
from robomdp.runtime.viewers.poses import TRUE_CHANNELS
from robomdp.runtime.world import World

BROWSER_WAIT_S = 60.0
MAX_UNREAD = 32  # messages. Past this, the page misses steps
_CLOSING_S = 3.0

PageInput = PageSteering | PageEvent


@dataclass(frozen=True)
class PageOptions:
    model: Path | None = None  # whose cells and values are shown beside the robot
    port: int | None = None
    opens_browser: bool = True


def has_screen() -> bool:
    """Without one, opening a browser might start a text browser in the user's terminal."""
    names = ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")
    return sys.platform != "linux" or any(map(os.environ.get, names))


class PageLink(Observer):
    """Shows the world's first robot, and holds a simulator to real time.

    The page's stop button stops the world. With `on_input` the page has controls for driving, and
    that function gets what the operator does there, the stop included, on another thread.
    """

    def __init__(
        self,
        world: World,
        title: str,
        options: PageOptions,
        on_input: Callable[[PageInput], None] | None = None,
    ) -> None:
        description = world.description
        self.needs = tuple(name for name in TRUE_CHANNELS if name in world.available_channels)
        self._world = world
        self._on_input = on_input
        self._keeps_real_time = not description.is_hardware and on_input is None
        self._step_ends_at_s = 0.0
        self._status: RunStatus | None = None
        self._room = threading.Semaphore(MAX_UNREAD)
        self._opened: SimpleQueue[PageAddress | RobomdpError | None] = SimpleQueue()
        self._is_shown = threading.Event()
        self._start_process()
        try:
            with tempfile.TemporaryDirectory() as folder:
                urdf = world.find_urdf(Path(folder))
                is_driven = on_input is not None
                self.url = self._open(
                    OpenPage(
                        description.header,
                        urdf,
                        title,
                        description.is_hardware,
                        is_driven,
                        **vars(options),
                    )
                )
        except BaseException:
            self.close()
            raise

    def wait_for_browser(self) -> None:
        """Print the address, and return once the page shows the robot or nobody has come."""
        print(
            f"Open {self.url}\nThe robot starts once the page is up.", file=sys.stderr, flush=True
        )
        if self._is_shown.wait(BROWSER_WAIT_S):
            return
        nobody = f"Nobody has opened the page in {BROWSER_WAIT_S:g} s"
        if self._world.description.is_hardware:  # it must not start when nobody expects it to
            raise ConfigError(f"{nobody}, so the robot was not moved. Run this again.")
        print(f"{nobody}, so it starts now.", file=sys.stderr, flush=True)

    def on_step(self, rows: Transitions) -> None:
        self._offer(rows if len(rows) == 1 else rows[:1])
        if self._keeps_real_time:
            now_s = time.monotonic()
            step_s = self._world.description.step_s
            is_on_time = now_s - self._step_ends_at_s < step_s / 2
            self._step_ends_at_s = (self._step_ends_at_s if is_on_time else now_s) + step_s
            time.sleep(self._step_ends_at_s - now_s)

    def show_status(self, status: RunStatus) -> None:
        if status != self._status and self._offer(status):
            self._status = status

    def close(self) -> None:
        self._pipe.close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_CLOSING_S)
        finally:
            self.process.kill()
            self.process.wait()

    def _start_process(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "robomdp.viewer", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the command, which then closes the page
        )
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self._pipe = MessagePipe(self.process.stdout, self.process.stdin, self._receive)
        self._pipe.start()

    def _open(self, request: OpenPage) -> str:
        self._pipe.send(request)
        reply = self._opened.get()
        if isinstance(reply, PageAddress):
            return reply.url
        raise reply or ConfigError("The page could not start. The lines above say why.")

    def _offer(self, message: Transitions | RunStatus) -> bool:
        has_room = self._room.acquire(blocking=False)
        if has_room:
            self._pipe.send(message)
        return has_room

    def _receive(self, message: PageInput | PageAddress | RobomdpError | None) -> None:
        if message is PageEvent.RECEIVED:
            self._room.release()
        elif message is PageEvent.SHOWN:
            self._is_shown.set()
        elif not isinstance(message, PageInput):
            self._opened.put(message)
        elif self._on_input:
            self._on_input(message)
        elif message is PageEvent.STOP:
            with suppress(RobomdpError):  # its server has gone, as the next step will say
                self._world.stop("Stop was pressed on the page")
        elif not self._world.description.is_hardware:
            self._keeps_real_time = message is not PageEvent.FULL_SPEED


def show_on_page(
    world: World,
    title: str,
    options: PageOptions,
    on_input: Callable[[PageInput], None] | None = None,
) -> PageLink:
    """Open the page for as long as the world is open, and wait for a browser."""
    link = PageLink(world, title, options, on_input)
    world.add_observer(link)
    link.wait_for_browser()
    return link


def page_options(view: bool | PageOptions, policy: object = None) -> PageOptions:
    """By default the page shows the model that lies beside a policy's file."""
    options = view if isinstance(view, PageOptions) else PageOptions()
    if options.model is None and isinstance(policy, str | os.PathLike):
        beside = Path(policy).with_name("model.npz")
        if Path(policy).suffix == ".npz" and beside.is_file():
            return replace(options, model=beside)
    return options
