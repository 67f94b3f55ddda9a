"""The `Control` stream, used as requests and replies in turn."""

import queue
from collections.abc import Callable, Iterator
from typing import Any

from robomdp.service.v1 import robomdp_pb2 as pb


class ControlCall:
    """Takes a request by `send`, and gives its reply by `next`."""

    def __init__(self, start: Callable[[Iterator[pb.ControlRequest]], Any]) -> None:
        self._requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._call = start(iter(self._requests.get, None))

    def send(self, request: pb.ControlRequest | None) -> None:
        """None tells the server that no more requests will come."""
        self._requests.put(request)

    def __next__(self) -> pb.ControlReply:
        return next(self._call)

    def add_callback(self, on_end: Callable[[], None]) -> bool:
        return self._call.add_callback(on_end)

    def cancel(self) -> None:
        self._call.cancel()

    def close(self) -> None:
        self.cancel()
        self.send(None)  # or the sending thread would wait for ever
