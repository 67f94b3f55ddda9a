"""The gRPC server: the Robot service with health checking and reflection."""

import ipaddress
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from robomdp.errors import ConfigError, ServiceError
from robomdp.files import PathLike
from robomdp.service.leases import Leases, WorldFactory
from robomdp.service.messages import KEEPALIVE
from robomdp.service.servicer import RobotServicer
from robomdp.service.streams import StreamLimit
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Robot"].full_name
MAX_REQUEST_BYTES = 64 << 20
MAX_STREAMS = 64
_OPTIONS = [
    *KEEPALIVE,
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),  # or a second server shares the port, and takes half the clients
]


class Server:
    """Serves from the moment it is made. Port 0 picks a free one, which `url` tells."""

    def __init__(self, worlds: WorldFactory, listen: str, log: PathLike | None) -> None:
        host, port = _loopback_address(listen)
        self._leases = Leases(worlds, None if log is None else Path(log))
        # Each open stream occupies a thread, so there are always more threads than streams.
        self._threads = ThreadPoolExecutor(MAX_STREAMS + 16, "grpc")
        self._server = grpc.server(
            self._threads, interceptors=[StreamLimit(MAX_STREAMS)], options=_OPTIONS
        )
        rpc.add_RobotServicer_to_server(RobotServicer(self._leases), self._server)
        self._health = health.HealthServicer()
        self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        try:
            self.url = f"grpc://{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError as error:
            raise ServiceError(
                f"Cannot listen on {listen}, which is probably in use. "
                "Stop the other server, or choose another port with --listen."
            ) from error
        self._server.start()

    def wait(self) -> None:
        self._server.wait_for_termination()

    def close(self) -> None:
        """Stop every robot, end every call, and return once the logs are closed."""
        self._health.enter_graceful_shutdown()
        ended = self._server.stop(grace=0.2)
        self._leases.stop("the server is shutting down")
        ended.wait()
        self._threads.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _loopback_address(listen: str) -> tuple[str, str]:
    host, _, port = listen.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f"Cannot listen on '{listen}'. Give HOST:PORT, such as 127.0.0.1:50051.")
    if host == "localhost":  # it has two addresses, and gRPC would settle for the one that is free
        host = "127.0.0.1"
    try:
        is_loopback = ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        is_loopback = False
    if not is_loopback:
        raise ConfigError(
            f"Listening on {host} would let anyone on the network move the robot. Listen on "
            f"127.0.0.1, and reach it through `ssh -L {port}:127.0.0.1:{port} HOST`."
        )
    return host, port
