"""Admits calls to the server: checks the token, and limits the number of open calls."""

import hmac
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from robomdp.service import limits

_ALWAYS_ADMITTED = ("Robot/Stop", "Health/Check", "Health/Watch")
_HANDOVER_S = 5.0  # time for a cancelled call to close its log and lower its robot


class AdmissionInterceptor(grpc.ServerInterceptor):
    """Replaces gRPC's `maximum_concurrent_rpcs`, which would also refuse Stop on a full server.

    Every counted call is handled as a stream. Otherwise gRPC would give it a thread while it waits
    for its request, before it could be counted.
    """

    def __init__(self, token: str | None) -> None:
        self._authorization = token and f"Bearer {token}".encode()
        self._free_slots = threading.Semaphore(limits.MAX_CALLS)
        self._waiting_since_s: dict[grpc.ServicerContext, float] = {}  # for their next request

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        if self._authorization:
            given = dict(details.invocation_metadata).get("authorization", "")
            if not hmac.compare_digest(given.encode(errors="replace"), self._authorization):
                cause = "The token is wrong" if given else "The call has no bearer token"
                return grpc.stream_stream_rpc_method_handler(
                    lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, f"{cause}.")
                )
        handler = continuation(details)
        if handler is None or details.method.endswith(_ALWAYS_ADMITTED):
            return handler
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: self._run_counted(handler, requests, context),
            handler.request_deserializer,
            handler.response_serializer,
        )

    def _run_counted(
        self, handler: Any, requests: Iterator, context: grpc.ServicerContext
    ) -> Iterator:
        if not self._free_slots.acquire(blocking=False) and not self._replace_idle_call():
            message = f"The server is full, with {limits.MAX_CALLS} calls open. Close one, or wait."
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        requests = self._tracking_idle_time(requests, context)
        try:
            if handler.stream_stream:
                yield from handler.stream_stream(requests, context)
                return
            request = next(requests, None)
            if request is None:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The call has no request.")
            if handler.unary_stream:
                yield from handler.unary_stream(request, context)
            else:
                yield handler.unary_unary(request, context)
        finally:
            self._free_slots.release()

    def _tracking_idle_time(self, requests: Iterator, context: grpc.ServicerContext) -> Iterator:
        while True:
            self._waiting_since_s[context] = time.monotonic()
            try:
                request = next(requests, None)
            finally:
                self._waiting_since_s.pop(context, None)
            if request is None:
                return
            yield request

    def _replace_idle_call(self) -> bool:
        """Cancel the call that has been idle for longest, if past the limit, and take its slot."""
        waiting = sorted(self._waiting_since_s.copy().items(), key=lambda item: item[1])
        for context, since_s in waiting:
            is_idle = time.monotonic() - since_s >= limits.IDLE_LIMIT_S
            # Two new calls must not pick the same call.
            if is_idle and self._waiting_since_s.pop(context, None) is not None:
                context.cancel()
                return self._free_slots.acquire(timeout=_HANDOVER_S)
        return False
