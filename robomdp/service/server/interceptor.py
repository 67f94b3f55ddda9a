"""What every call passes first: the check of its token, and a cap on open calls."""

import hmac
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from robomdp.service import limits

_URGENT = ("Robot/Stop", "Health/Check", "Health/Watch")
_HANDOVER_S = 5.0  # a cancelled call closes its log, and may lower a robot


class AdmissionInterceptor(grpc.ServerInterceptor):
    """gRPC's own `maximum_concurrent_rpcs` would turn Stop away along with the rest.

    Calls are handled as streams, since gRPC gives any other a thread while it awaits its request.
    """

    def __init__(self, token: str | None) -> None:
        self._pass = token and f"Bearer {token}".encode()
        self._free = threading.Semaphore(limits.MAX_CALLS)
        self._waiting_since_s: dict[grpc.ServicerContext, float] = {}  # for their next request

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        if self._pass:
            shown = dict(details.invocation_metadata).get("authorization", "")
            if not hmac.compare_digest(shown.encode(errors="replace"), self._pass):
                cause = "The token is wrong" if shown else "The call has no bearer token"
                return grpc.stream_stream_rpc_method_handler(
                    lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, f"{cause}.")
                )
        handler = continuation(details)
        if handler is None or details.method.endswith(_URGENT):
            return handler
        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: self._counted(handler, requests, context),
            handler.request_deserializer,
            handler.response_serializer,
        )

    def _counted(self, handler: Any, requests: Iterator, context: grpc.ServicerContext) -> Iterator:
        if not self._free.acquire(blocking=False) and not self._replace_idle_call():
            message = f"The server is full, with {limits.MAX_CALLS} calls open. Close one, or wait."
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
        requests = self._timed(requests, context)
        try:
            if handler.stream_stream:
                yield from handler.stream_stream(requests, context)
            elif (request := next(requests, None)) is None:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, "The call has no request.")
            elif handler.unary_stream:
                yield from handler.unary_stream(request, context)
            else:
                yield handler.unary_unary(request, context)
        finally:
            self._free.release()

    def _timed(self, requests: Iterator, context: grpc.ServicerContext) -> Iterator:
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
        """Take the place of the call that has been silent for longest, if that is long enough."""
        waiting = sorted(self._waiting_since_s.copy().items(), key=lambda item: item[1])
        for context, since_s in waiting:
            is_idle = time.monotonic() - since_s >= limits.IDLE_LIMIT_S
            # Two newcomers must not pick the same call.
            if is_idle and self._waiting_since_s.pop(context, None) is not None:
                context.cancel()
                return self._free.acquire(timeout=_HANDOVER_S)
        return False
