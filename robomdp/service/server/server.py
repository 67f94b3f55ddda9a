"""The gRPC server: the Robot service with health checking and reflection."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from robomdp.errors import ConfigError, ServiceError
from robomdp.files import PathLike
from robomdp.service.credentials import (
    Credentials,
    is_loopback,
    own_keys,
    server_credentials,
    split_address,
)
from robomdp.service.limits import (
    MAX_CALLS,
    MAX_CONTROL_BYTES,
    MAX_POLICY_BYTES,
    MEMORY_GIB,
    budget_bytes,
    keepalive_options,
)
from robomdp.service.server.interceptor import AdmissionInterceptor
from robomdp.service.server.leases import Leases
from robomdp.service.server.servicer import RobotService
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc
from robomdp.task.actions import FEET

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["Robot"].full_name
_SPARE_THREADS = 16  # for Stop, health checks and refusals
_OPTIONS = [
    ("grpc.keepalive_permit_without_calls", 1),  # or a dead client's idle socket is kept for ever
    ("grpc.max_receive_message_length", MAX_POLICY_BYTES + MAX_CONTROL_BYTES),
    ("grpc.server_handshake_timeout_ms", 15_000),
    ("grpc.so_reuseport", 0),  # or a second server shares the port, and takes half the clients
]


class Server:
    """Starts serving as soon as it is created. With port 0 it picks a free port: see `url`.

    With `credentials` it uses TLS, and every call needs their token. A real robot is always served
    with credentials. If none are given, it uses those in this user's home folder.
    """

    def __init__(
        self,
        worlds: ServedWorlds,
        listen: str,
        log: PathLike | None,
        credentials: Credentials | None = None,
        memory_gib: float = MEMORY_GIB,
    ) -> None:
        host, port = checked_address(listen, has_credentials=credentials is not None)
        self.keys: Path | None = None  # the folder, if the server has chosen it
        if credentials is None and worlds.describe(FEET).is_hardware:
            self.keys = own_keys()
            credentials = server_credentials(self.keys)
        folder = None if log is None else Path(log).absolute()
        self._leases = Leases(worlds, folder, budget_bytes(memory_gib))
        # Each open call occupies a thread.
        self._threads = ThreadPoolExecutor(MAX_CALLS + _SPARE_THREADS, "grpc")
        admission = AdmissionInterceptor(credentials.token if credentials else None)
        self._server = grpc.server(
            self._threads, interceptors=[admission], options=keepalive_options() + _OPTIONS
        )
        rpc.add_RobotServicer_to_server(RobotService(self._leases), self._server)
        self._health = health.HealthServicer()
        self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, self._server)
        try:
            self.url = f"grpc://{host}:{self._bind(f'{host}:{port}', credentials)}"
        except RuntimeError as error:
            raise ServiceError(
                f"Cannot listen on {listen}, which is in use or is not this computer's. "
                "Stop the other server, or choose another address with --listen."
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

    def _bind(self, address: str, credentials: Credentials | None) -> int:
        if credentials is None:
            return self._server.add_insecure_port(address)
        pair = credentials.key.encode(), credentials.certificate.encode()
        return self._server.add_secure_port(address, grpc.ssl_server_credentials([pair]))


def checked_address(listen: str, has_credentials: bool) -> tuple[str, int]:
    host, port = split_address(listen, "HOST:PORT, such as 127.0.0.1:50051")
    if not has_credentials and not is_loopback(host):
        raise ConfigError(
            f"Listening on {host} would let anyone on the network move the robot. Add "
            "`--keys FOLDER` for TLS and a token, or listen on 127.0.0.1."
        )
    if host == "localhost":  # it has two addresses, and gRPC would start with only one of them free
        host = "127.0.0.1"
    return host, port
