"""A deadline for each reply of a stream. gRPC's own covers only the call as a whole."""

import math
import threading
import time
import weakref
from typing import Any

import grpc

from robomdp.errors import ServiceError

DEADLINE_S = 30.0
ESTIMATE_DEADLINE_S = 3600.0
_SLOWEST = 4  # times real time, which leaves room for a simulator on a busy machine


class Replies:
    """Cancels the call if a reply is overdue, which makes the server stop the robot."""

    def __init__(self, call: Any, url: str) -> None:
        self._call, self._url = call, url
        self._due_at_s, self._is_overdue = math.inf, False
        ended = threading.Event()
        if call.add_callback(ended.set):
            # By a weak reference, so that dropping a stream still ends it.
            watched = weakref.ref(self), ended
            threading.Thread(target=_watch, args=watched, name="deadline", daemon=True).start()

    def next(self, motion_s: float = 0) -> Any:
        """The next reply, or None at the end. `motion_s` is how long robots must move for it."""
        limit_s = DEADLINE_S + _SLOWEST * motion_s
        self._due_at_s = time.monotonic() + limit_s
        try:
            return next(self._call, None)
        except grpc.RpcError:
            if self._is_overdue:
                raise ServiceError(
                    f"{self._url} gave no answer within {limit_s:.0f} s, so the call was ended. "
                    "The robot may have taken that step, which was not sent again. Reset to go on."
                ) from None
            raise
        finally:
            self._due_at_s = math.inf

    def cancel(self) -> None:
        self._call.cancel()

    def cancel_if_overdue(self) -> None:
        if time.monotonic() > self._due_at_s:
            self._is_overdue = True
            self.cancel()


def _watch(stream: "weakref.ref[Replies]", ended: threading.Event) -> None:
    while not ended.wait(DEADLINE_S / 30) and (replies := stream()):
        replies.cancel_if_overdue()
        del replies
