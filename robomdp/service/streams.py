"""A cap on open streams, which leaves threads free for Stop and health checks."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import grpc


class StreamLimit(grpc.ServerInterceptor):
    """gRPC's own `maximum_concurrent_rpcs` would turn Stop away along with the rest."""

    def __init__(self, limit: int) -> None:
        self._limit, self._free = limit, threading.Semaphore(limit)

    def intercept_service(self, continuation: Callable[[Any], Any], details: Any) -> Any:
        handler = continuation(details)
        # Watching health holds no thread, and relies on a mark that wrapping would hide.
        if not (handler and handler.response_streaming) or details.method.endswith("Health/Watch"):
            return handler
        kind = "stream_stream" if handler.request_streaming else "unary_stream"
        behaviour = getattr(handler, kind)

        def limited(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
            if not self._free.acquire(blocking=False):
                message = (
                    f"The server is full: it has {self._limit} streams open. Close one, or wait."
                )
                context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, message)
            try:
                yield from behaviour(request, context)
            finally:
                self._free.release()

        make = getattr(grpc, f"{kind}_rpc_method_handler")
        return make(limited, handler.request_deserializer, handler.response_serializer)
