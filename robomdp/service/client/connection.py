"""A client's connection to a server: its credentials, its calls and their errors."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from robomdp.errors import ConfigError, RobomdpError, ServiceError
from robomdp.service import credentials, limits, status
from robomdp.service.client.control_call import ControlCall
from robomdp.service.client.deadlines import DEADLINE_S
from robomdp.service.credentials import CLIENT_FILE, HOME_FILE, OWN_KEYS, SERVER_NAME, VARIABLE
from robomdp.service.v1 import robomdp_pb2 as pb
from robomdp.service.v1 import robomdp_pb2_grpc as rpc

_OPTIONS = [
    *limits.keepalive_options(),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),  # or a failed connection's back-off outlives its client
]
_COPY_ADVICE = (
    f"Copy {CLIENT_FILE} from the server's --keys folder to {HOME_FILE}, or name it in {VARIABLE}."
)
_OWN_KEYS_ADVICE = (
    f"A hardware server without --keys has it in {OWN_KEYS} of the user who started it."
)
_PROBE_TIMEOUT_S = 3.0
# This channel is never used, only kept. When its last channel closes, gRPC shuts down in a thread,
# and a fork during that time hangs. Gymnasium's AsyncVectorEnv forks at exactly that moment: after
# closing the environment from which it has read the spaces.
_KEEPS_GRPC_RUNNING = grpc.insecure_channel("127.0.0.1:0", _OPTIONS)


def _same_certificate(certificate: str, other: str) -> bool:
    return certificate.split() == other.split()


class Connection:
    """Always uses TLS beyond loopback. On loopback, it uses TLS only if the server does."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._host, self._port = credentials.split_address(url, "grpc://HOST:PORT")
        self._is_loopback = credentials.is_loopback(self._host)
        self._has_seen_server = False
        self._is_closed = False
        self._open_channel()

    def call(self, method: str, request: object, deadline_s: float | None = None) -> Any:
        """Make any call of the proto file, with the token if this connection has one."""
        self._prepare_call()
        return getattr(self._stub, method)(request, deadline_s, self._metadata)

    def start_control(self) -> ControlCall:
        self._prepare_call()
        return ControlCall(partial(self._stub.Control, metadata=self._metadata))

    def stop(self, reason: str, world_id: int) -> int:
        request = pb.StopRequest(world=world_id, reason=reason)
        with self.translating_errors():
            return self.call("Stop", request, DEADLINE_S).stopped

    def close(self) -> None:
        self._is_closed = True
        self._channel.close()

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise self.translate(error) from None

    def translate(self, error: grpc.RpcError) -> RobomdpError:
        """Turn a failed call into the error that the same fault raises locally."""
        url = self.url
        details = error.details() or ""
        advice = f"{_COPY_ADVICE} {_OWN_KEYS_ADVICE}" if self._is_loopback else _COPY_ADVICE
        for item in error.trailing_metadata() or ():
            if item.key == status.ERROR_KEY:
                return status.read_error(str(item.value), details)
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            return ServiceError(f"{url} refuses the token in {self._file}. {advice}")
        if error.code() == grpc.StatusCode.CANCELLED:
            return ServiceError(
                f"{url} has ended the call: it is shutting down, or was full while this client "
                "sent nothing. Reset to go on."
            )
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            return ServiceError(f"The call to {url} failed with {error.code().name}: {details}")
        certificate = self._server_certificate()
        if certificate and not self._file:
            return ServiceError(f"{url} requires TLS and a token, and you have none. {advice}")
        if certificate and not _same_certificate(certificate, self._certificate):
            return ServiceError(f"{url} has another certificate than {self._file}. {advice}")
        if certificate == "" and self._file:
            return ServiceError(f"{url} does not speak TLS. Start the server with --keys.")
        return ServiceError(
            f"No server answers at {url}. Check the address, or start one with "
            f"`robomdp serve`. ({details})"
        )

    def _prepare_call(self) -> None:
        if self._is_closed:
            raise ServiceError(f"This client of {self.url} is closed. Make a new one.")
        if self._needs_other_credentials():
            self._channel.close()
            self._open_channel()

    def _open_channel(self) -> None:
        self._file = self._credentials_file()
        address = f"{self._host}:{self._port}"
        # The token goes in each call's metadata. gRPC's call credentials would use threads that
        # need the GIL, which can deadlock a fork.
        self._metadata: tuple[tuple[str, str], ...] = ()
        if self._file is None:
            self._channel = grpc.insecure_channel(address, _OPTIONS)
        else:
            loaded = credentials.load_credentials(self._file)
            self._certificate = loaded.certificate
            self._metadata = (("authorization", f"Bearer {loaded.token}"),)
            trust = grpc.ssl_channel_credentials(loaded.certificate.encode())
            options = [*_OPTIONS, ("grpc.ssl_target_name_override", SERVER_NAME)]
            self._channel = grpc.secure_channel(address, trust, options)
        self._stub = rpc.RobotStub(self._channel)

    def _needs_other_credentials(self) -> bool:
        """This can happen if the connection was made before its server had started."""
        if self._has_seen_server or not self._is_loopback:
            return False
        return self._credentials_file() != self._file

    def _credentials_file(self) -> Path | None:
        """Choose the file to use, or None for plaintext.

        On loopback, the server's certificate decides. Reading it only selects a file: the token is
        sent after TLS has proved that the server owns the certificate.
        """
        given = credentials.client_file()
        if not self._is_loopback:
            if given is None:
                raise ConfigError(
                    f"{self.url} is on a network, so it needs credentials. {_COPY_ADVICE}"
                )
            return given
        own = credentials.own_keys() / CLIENT_FILE
        has_own = os.access(own, os.R_OK)
        if not (given or has_own):
            return None
        certificate = self._server_certificate()
        if certificate is None:
            return given
        self._has_seen_server = True
        if certificate == "":
            return None
        if has_own and _same_certificate(
            certificate, credentials.load_credentials(own).certificate
        ):
            return own
        return given

    def _server_certificate(self) -> str | None:
        """Empty if the server does not use TLS, and None if it does not answer. Sends no token."""
        try:
            return ssl.get_server_certificate(
                (self._host.strip("[]"), self._port), timeout=_PROBE_TIMEOUT_S
            )
        except (ssl.SSLError, ConnectionResetError):
            return ""
        except (OSError, UnicodeError):
            return None
