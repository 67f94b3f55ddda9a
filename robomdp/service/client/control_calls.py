"""Two ways to make the `Control` call. Each takes a request by `send`, and its reply by `next`."""

import importlib
import os
import queue
import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from robomdp.service.v1 import robomdp_pb2 as pb

_METHOD = f"/{pb.DESCRIPTOR.services_by_name['Robot'].full_name}/Control".encode()
_NO_FLAGS = 0


class ThreadedCall:
    """gRPC's usual stream, in which one thread sends the requests and another reads the replies."""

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


class DirectCall:
    """Sends and receives on the caller's thread, which saves waking two threads at every step.

    gRPC has no public way to do this for a stream, so it uses the layer on which gRPC builds its
    own blocking calls. With a version in which that layer differs, creating it raises
    `AttributeError`, `ImportError` or `TypeError`. Ctrl-C may take 0.2 s to interrupt it, so it is
    not for hardware.
    """

    def __init__(self, channel: Any) -> None:
        cygrpc = importlib.import_module("grpc._cython.cygrpc")
        self._core = cygrpc
        self._pid = os.getpid()
        self._reading = threading.RLock()  # another thread may close the call during a step
        self._request: pb.ControlRequest | None = None
        self._status: Any = None
        self._on_end: Callable[[], None] = lambda: None
        batches = (
            ((cygrpc.SendInitialMetadataOperation((), _NO_FLAGS),), "start"),
            ((cygrpc.ReceiveInitialMetadataOperation(_NO_FLAGS),), "metadata"),
            ((cygrpc.ReceiveStatusOnClientOperation(_NO_FLAGS),), "status"),
        )
        # No host, deadline, metadata, credentials, tracing context or registered method.
        self._call = channel._channel.segregated_call(
            _NO_FLAGS, _METHOD, None, None, None, None, batches, None, None
        )
        # gRPC frees the call after its last event, so we must never wait for more than these.
        self._events_due = len(batches)

    def send(self, request: pb.ControlRequest | None) -> None:
        """None tells the server that no more requests will come. `next` does the sending."""
        self._request = request

    def __next__(self) -> pb.ControlReply:
        with self._reading:
            message = None if self._status is not None else self._exchange()
        if message is not None:
            return pb.ControlReply.FromString(message)
        self._finish()
        if self._status is not None and self._status.code() == self._core.StatusCode.ok:
            raise StopIteration
        raise _CallError(self._status)

    def add_callback(self, on_end: Callable[[], None]) -> bool:
        self._on_end = on_end
        return True

    def cancel(self) -> None:
        """Any thread may call this."""
        self._call.cancel(self._core.StatusCode.cancelled, "Cancelled by the client.")

    def close(self) -> None:
        if os.getpid() == self._pid:  # a forked process must leave its parent's call alone
            self.cancel()
            self._finish()

    def _exchange(self) -> bytes | None:
        """Send the request and wait for its reply. None if the call has ended."""
        core = self._core
        if self._request is None:
            send = core.SendCloseFromClientOperation(_NO_FLAGS)
        else:
            send = core.SendMessageOperation(self._request.SerializeToString(), _NO_FLAGS)
        receive = core.ReceiveMessageOperation(_NO_FLAGS)
        if not (self._events_due and self._call.operate((send, receive), "reply")):
            return None
        self._events_due += 1
        while self._events_due and self._wait_for_event() != "reply":
            pass
        return receive.message()

    def _wait_for_event(self) -> str:
        # gRPC may free a call whose wait is interrupted, so no event is due unless this one comes.
        still_due = self._events_due - 1
        self._events_due = 0
        event = self._call.next_event()
        self._events_due = still_due
        if event.tag == "status":
            (self._status,) = event.batch_operations
        return event.tag

    def _finish(self) -> None:
        with self._reading:
            while self._events_due:
                self._wait_for_event()
        self._on_end()


class _CallError(grpc.RpcError):
    """The status of a `DirectCall` that has failed. Without one, the call was cancelled."""

    def __init__(self, status: Any) -> None:
        self._status = status

    def code(self) -> grpc.StatusCode:
        if self._status is None:
            return grpc.StatusCode.CANCELLED
        codes = {code.value[0]: code for code in grpc.StatusCode}
        return codes.get(self._status.code(), grpc.StatusCode.UNKNOWN)

    def details(self) -> str:
        return "" if self._status is None else self._status.details()

    def trailing_metadata(self) -> tuple[Any, ...]:
        return () if self._status is None else self._status.trailing_metadata()


ControlCall = ThreadedCall | DirectCall
