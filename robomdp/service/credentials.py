"""Who may reach a server: its certificate and its token, in one file."""

import ipaddress
import os
import secrets
import ssl
import tomllib
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from robomdp.errors import ConfigError, FileError
from robomdp.files import PathLike, atomic_write, require_readable_version, write_failure

FORMAT_VERSION = 1
VARIABLE = "ROBOMDP_CREDENTIALS"
HOME_FILE = "~/.robomdp-credentials"
OWN_KEYS = "~/.robomdp/keys"  # of this user's hardware servers, unless they are given --keys
SERVER_FILE, CLIENT_FILE = "server.toml", "client.toml"
# Clients trust this one certificate, not a name or a date: a robot's address changes with DHCP,
# and a computer with no clock battery wakes up in any year.
SERVER_NAME = "robomdp"
_VALID = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_SHORTEST_TOKEN = 32


@dataclass(frozen=True)
class Credentials:
    token: str = field(repr=False)
    certificate: str = field(repr=False)  # PEM
    key: str = field(default="", repr=False)  # PEM. Only the server has it


def split_address(address: str, form: str) -> tuple[str, int]:
    host, _, port = address.removeprefix("grpc://").rstrip("/").rpartition(":")
    if "@" in host:  # not echoed, as it may hold a token
        raise ConfigError(f"An address takes no user or token. Write it as {form}.")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ConfigError(f"'{address}' is not an address. Write it as {form}.")
    return host, int(port)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def client_file() -> Path | None:
    """The file that the environment names, or else the one at home if it is there."""
    if named := os.environ.get(VARIABLE):
        if not Path(named).expanduser().is_file():  # not echoed, as it may be the token itself
            raise FileError(f"{VARIABLE} names no file. Set it to a copy of {CLIENT_FILE}.")
        return Path(named).expanduser()
    return home if (home := Path(HOME_FILE).expanduser()).is_file() else None


def own_keys() -> Path:
    return Path(OWN_KEYS).expanduser()


def server_credentials(folder: PathLike) -> Credentials:
    """Load a server's credentials, or make them on first use. Leaves its clients' file there."""
    folder = Path(folder)
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not (folder / SERVER_FILE).exists():
            _create(folder / SERVER_FILE)
    except OSError as error:
        raise write_failure(folder, error) from error
    credentials = load_credentials(folder / SERVER_FILE, with_key=True)
    _save(folder / CLIENT_FILE, replace(credentials, key=""))
    return credentials


def load_credentials(path: Path, with_key: bool = False) -> Credentials:
    try:
        fields = tomllib.loads(path.read_text("utf-8-sig"))
        require_readable_version(path, fields.pop("version"), FORMAT_VERSION)
        credentials = Credentials(**fields)
        token, context = credentials.token, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=credentials.certificate)
        if with_key:
            context.load_cert_chain(path)  # the key must be the certificate's
        if len(token) >= _SHORTEST_TOKEN and token.isascii() and token.isprintable():
            return credentials
    except PermissionError:
        raise FileError(f"You may not read {path}. Have its owner give you a copy.") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        pass  # a parser's message might quote the token
    remedy = "Delete it to have new ones made" if with_key else f"Copy {CLIENT_FILE} again"
    raise FileError(f"{path} is damaged, or does not hold robomdp credentials. {remedy}.")


def _create(path: Path) -> None:
    """Two servers may start at once. A link never replaces a file, so both get the first's keys."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    _save(draft, _generate())
    try:
        with suppress(FileExistsError):
            path.hardlink_to(draft)
    finally:
        draft.unlink()


def _save(path: Path, credentials: Credentials) -> None:
    """TOML that is also a PEM file, since readers of PEM pass over other lines."""
    lines = [f"version = {FORMAT_VERSION}"]
    for name, text in asdict(credentials).items():
        if text:
            lines.append(f'{name} = """\n{text}"""' if "\n" in text else f'{name} = "{text}"')
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_text("\n".join(lines) + "\n", "utf-8")


def _generate() -> Credentials:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, SERVER_NAME)])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *_VALID)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Credentials(
        secrets.token_hex(32), certificate.public_bytes(pem).decode(), secret.decode()
    )
