"""A client's channel to a server, and why it may fail."""

import os
import ssl
from pathlib import Path

import grpc

from robomdp.errors import ConfigError, RobomdpError, ServiceError
from robomdp.service import credentials, messages
from robomdp.service.credentials import CLIENT_FILE, HOME_FILE, OWN_KEYS, SERVER_NAME, VARIABLE

_OPTIONS = [
    *messages.keepalive(),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    ("grpc.use_local_subchannel_pool", 1),  # or a failed connection's back-off outlives its client
]
_COPY = (
    f"Copy {CLIENT_FILE} from the server's --keys folder to {HOME_FILE}, or name it in {VARIABLE}."
)
_OWN = f"A hardware server without --keys has it in {OWN_KEYS} of the user who started it."
_LOOK_S = 3.0
# Never used. With no channel left, gRPC shuts down in a thread, and a fork meanwhile hangs. That is
# just what Gymnasium's AsyncVectorEnv does, after closing the environment that told it the spaces.
_ANCHOR = grpc.insecure_channel("127.0.0.1:0", _OPTIONS)


def _same(certificate: str, other: str) -> bool:
    return certificate.split() == other.split()


class Connection:
    """Always TLS beyond loopback. On loopback, whichever the server speaks."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._host, self._port = credentials.split_address(url, "grpc://HOST:PORT")
        self._is_loopback = credentials.is_loopback(self._host)
        self._has_seen_server = False
        self._file = self._credentials_file()
        address = f"{self._host}:{self._port}"
        # Not gRPC's call credentials, whose threads need the GIL and so can deadlock a fork.
        self.metadata: tuple[tuple[str, str], ...] = ()  # for every call
        if self._file is None:
            self.channel = grpc.insecure_channel(address, _OPTIONS)
            return
        ours = credentials.load_credentials(self._file)
        self._certificate = ours.certificate
        self.metadata = (("authorization", f"Bearer {ours.token}"),)
        trust = grpc.ssl_channel_credentials(ours.certificate.encode())
        options = [*_OPTIONS, ("grpc.ssl_target_name_override", SERVER_NAME)]
        self.channel = grpc.secure_channel(address, trust, options)

    def is_outdated(self) -> bool:
        """Whether it was made before its server was up, and that server needs other credentials."""
        if self._has_seen_server or not self._is_loopback:
            return False
        return self._credentials_file() != self._file

    def explain(self, error: grpc.RpcError) -> RobomdpError:
        """A failed call as the error that the same fault raises locally."""
        url, details = self._url, error.details() or ""
        advice = f"{_COPY} {_OWN}" if self._is_loopback else _COPY
        for item in error.trailing_metadata() or ():
            if item.key == messages.ERROR_KEY:
                return messages.error_named(str(item.value), details)
        if error.code() == grpc.StatusCode.UNAUTHENTICATED:
            return ServiceError(f"{url} refuses the token in {self._file}. {advice}")
        if error.code() == grpc.StatusCode.CANCELLED:
            return ServiceError(
                f"{url} has ended the call: it is shutting down, or was full while this client "
                "sent nothing. Reset to go on."
            )
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            return ServiceError(f"The call to {url} failed with {error.code().name}: {details}")
        shown = self._certificate_shown()
        if shown and not self._file:
            return ServiceError(f"{url} requires TLS and a token, and you have none. {advice}")
        if shown and not _same(shown, self._certificate):
            return ServiceError(f"{url} has another certificate than {self._file}. {advice}")
        if shown == "" and self._file:
            return ServiceError(f"{url} does not speak TLS. Start the server with --keys.")
        return ServiceError(
            f"No server answers at {url}. Check the address, or start one with "
            f"`robomdp serve`. ({details})"
        )

    def _credentials_file(self) -> Path | None:
        """On loopback: none for plaintext, and this user's own keys if the server shows them.

        That look only picks a file. The token goes out after TLS has proved its certificate.
        """
        given = credentials.client_file()
        if not self._is_loopback:
            if given is None:
                raise ConfigError(f"{self._url} is on a network, so it needs credentials. {_COPY}")
            return given
        own = credentials.own_keys() / CLIENT_FILE
        has_own = os.access(own, os.R_OK)
        if not (given or has_own) or (shown := self._certificate_shown()) is None:
            return given
        self._has_seen_server = True
        if shown == "":
            return None
        if has_own and _same(shown, credentials.load_credentials(own).certificate):
            return own
        return given

    def _certificate_shown(self) -> str | None:
        """Empty if the server speaks no TLS, and None if it does not answer. Sends no token."""
        try:
            return ssl.get_server_certificate((self._host.strip("[]"), self._port), timeout=_LOOK_S)
        except (ssl.SSLError, ConnectionResetError):
            return ""
        except (OSError, UnicodeError):
            return None
