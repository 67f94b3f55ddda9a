"""A deadline for each reply of a stream. gRPC's own deadline covers only the call as a whole."""

import math
import threading
import time
import weakref
from typing import Any

import grpc

from robomdp.errors import ServiceError

DEADLINE_S = 30.0
ESTIMATE_DEADLINE_S = 3600.0
_MAX_SLOWDOWN = 4  # a simulator on a busy machine may be this much slower than real time
_CHECKS_PER_DEADLINE = 30


class ReplyStream:
    """The replies of a call. If one is overdue, the call is cancelled, which stops the robot."""

    def __init__(self, call: Any, url: str) -> None:
        self._call = call
        self._url = url
        self._due_at_s = math.inf
        self._is_overdue = False
        ended = threading.Event()
        if call.add_callback(ended.set):
            # The thread gets a weak reference, so that dropping a stream still ends its call.
            arguments = weakref.ref(self), ended
            threading.Thread(target=_watch, args=arguments, name="deadline", daemon=True).start()

    def next(self, motion_s: float = 0) -> Any:
        """The next reply, or None at the end. `motion_s` is how long robots must move for it."""
        limit_s = DEADLINE_S + _MAX_SLOWDOWN * motion_s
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


def _watch(reference: "weakref.ref[ReplyStream]", ended: threading.Event) -> None:
    """Polls, so that a reply which comes in time wakes no further thread."""
    while not ended.wait(DEADLINE_S / _CHECKS_PER_DEADLINE):
        stream = reference()
        if stream is None:
            return
        stream.cancel_if_overdue()
        del stream
