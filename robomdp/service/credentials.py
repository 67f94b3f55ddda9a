"""A server's TLS certificate and access token, and the files that hold them."""

import ipaddress
import os
import secrets
import ssl
import tomllib
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from robomdp.errors import ConfigError, FileError
from robomdp.files import PathLike, atomic_write, require_readable_version, write_failure

FORMAT_VERSION = 1
VARIABLE = "ROBOMDP_CREDENTIALS"
HOME_FILE = "~/.robomdp-credentials"
OWN_KEYS = "~/.robomdp/keys"  # of this user's hardware servers, unless they are given --keys
SERVER_FILE = "server.toml"
CLIENT_FILE = "client.toml"
# Clients trust exactly one certificate, whatever the address and the date. A robot's address can
# change with DHCP, and a computer without a clock battery can start with any date.
SERVER_NAME = "robomdp"
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
_MIN_TOKEN_LENGTH = 32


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
    """The file that the environment variable names, or else the one in the home folder, if any."""
    named = os.environ.get(VARIABLE)
    if named:
        if not Path(named).expanduser().is_file():  # not echoed, as it may be the token itself
            raise FileError(f"{VARIABLE} names no file. Set it to a copy of {CLIENT_FILE}.")
        return Path(named).expanduser()
    in_home = Path(HOME_FILE).expanduser()
    return in_home if in_home.is_file() else None


def own_keys() -> Path:
    return Path(OWN_KEYS).expanduser()


def server_credentials(folder: PathLike) -> Credentials:
    """Load a server's credentials, or make them on first use. Also writes the clients' file."""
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
        token = credentials.token
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=credentials.certificate)
        if with_key:
            context.load_cert_chain(path)  # checks that the key belongs to the certificate
        if len(token) >= _MIN_TOKEN_LENGTH and token.isascii() and token.isprintable():
            return credentials
    except PermissionError:
        raise FileError(f"You may not read {path}. Have its owner give you a copy.") from None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        pass  # a parser's message might quote the token
    remedy = "Delete it to have new ones made" if with_key else f"Copy {CLIENT_FILE} again"
    raise FileError(f"{path} is damaged, or does not hold robomdp credentials. {remedy}.")


def _create(path: Path) -> None:
    """Two servers may start at once. A link never replaces a file, so both get the same keys."""
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    _save(draft, _generate())
    try:
        path.hardlink_to(draft)
    except OSError:
        if not path.exists():  # the file system has no links, like FAT
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _save(path: Path, credentials: Credentials) -> None:
    """Write TOML that is also a valid PEM file, since PEM readers ignore all other lines."""
    import tomlkit

    document: dict[str, object] = {"version": FORMAT_VERSION, "token": credentials.token}
    for name, pem in {"certificate": credentials.certificate, "key": credentials.key}.items():
        if pem:  # PEM must start a line, and TOML drops a newline after the opening quotes
            document[name] = tomlkit.string(f"\n{pem}", multiline=True, escape=False)
    with atomic_write(path) as draft:
        draft.touch(0o600)
        draft.write_text(tomlkit.dumps(document), "utf-8")


def _generate() -> Credentials:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    pem = serialization.Encoding.PEM
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, SERVER_NAME)])
    certificate = (
        x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=_VALID_FROM,
            not_valid_after=_VALID_UNTIL,
        )
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Credentials(
        secrets.token_hex(32), certificate.public_bytes(pem).decode(), secret.decode()
    )
