"""Atomic file writes, and the npz archive format of models and policies."""

import io
import json
import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from robomdp.errors import ConfigError, FileError

PathLike = str | os.PathLike[str]
_NEAR_FOLDERS = 2
_LEARNED_FILES = ("model.npz", "policy.npz")  # what `learn` keeps beside its curve.npz


def configs_folder() -> Path:
    """Find the bundled configs: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def path_from(folder: Path, path: Path) -> str:
    """The path as seen from the folder: relative if the two are near, and else absolute.

    A relative path lets the user move both together.
    """
    folder = folder.resolve()
    path = path.resolve()
    # The root and the folders in it, such as /home, hold unrelated things.
    ancestors = [parent for parent in folder.parents[:_NEAR_FOLDERS] if len(parent.parts) > 2]
    is_near = any(path.is_relative_to(common) for common in [folder, *ancestors])
    return (Path(os.path.relpath(path, folder)) if is_near else path).as_posix()


def write_failure(path: PathLike, error: OSError) -> FileError:
    """The error to raise when writing `path` has failed."""
    cause = os.strerror(error.errno) if error.errno else error  # shorter than Arrow's or HDF5's
    return FileError(
        f"Cannot write {path}: {cause}. "
        "Choose a place that you may write to and that has free space."
    )


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a hidden draft to write, which replaces `path` only once it is whole and on disk."""
    target = Path(os.path.realpath(path))  # write through a symbolic link, not over it
    draft = target.parent / f".{uuid.uuid4().hex[:8]}.{target.name}"
    try:
        if target.exists() and not target.is_file():
            raise FileError(f"{path} is a folder or a device. Give the name of a file.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            _sync(draft, os.O_RDWR)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise write_failure(path, error) from error
    with suppress(OSError):  # Windows cannot sync a folder, and does not need to
        _sync(target.parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def require_readable_version(path: PathLike, version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise FileError(f"{path} has the version {version!r:.40}. Give a whole number, such as 1.")
    if version > newest:
        raise FileError(
            f"{path} has format version {version}, and this robomdp reads up to {newest}. "
            "Upgrade robomdp."
        )


def save_archive(
    path: PathLike, kind: str, version: int, facts: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write arrays and a JSON record of `facts` as one npz file that needs no pickle."""
    with atomic_write(path) as draft, draft.open("wb") as file:
        write_archive(file, kind, version, facts, arrays)


def write_archive(
    file: BinaryIO, kind: str, version: int, facts: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """As `save_archive`, to an open file. Older releases ignore `facts["optional_arrays"]`."""
    required = [name for name in arrays if name not in facts.get("optional_arrays", ())]
    record = json.dumps({"kind": kind, "version": version, "arrays": required, **facts})
    np.savez(file, robomdp=np.frombuffer(record.encode(), np.uint8), **arrays)


def load_archive(
    path: PathLike, kind: str, newest_version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read back what `save_archive` wrote. Damage is caught by the zip format's CRC-32s."""
    if not Path(path).is_file():
        inside = Path(path, f"{kind}.npz")
        remedy = f"Did you mean {inside}?" if inside.is_file() else "Check the path."
        raise FileError(f"There is no {kind} file at {path}. {remedy}")
    return read_archive(path, path, kind, newest_version)


def require_replaceable(out: Path, kind: str, newest_version: int) -> None:
    """`--out` may replace a file of its own kind, but a typing mistake must not destroy data."""
    try:
        target = Path(os.path.realpath(out))
        is_checkpoint = target.parent.parent.name == "checkpoints"
        folder = target.parents[2] if is_checkpoint else target.parent
        if target.name.lower() in _LEARNED_FILES and (folder / "curve.npz").exists():
            raise ConfigError(
                f"{out} belongs to a folder that `learn` made, and holds what was learned there. "
                "Give --out another name."
            )
        if out.exists() and (out.is_dir() or out.stat().st_size):
            load_archive(out, kind, newest_version)
    except OSError as error:
        raise write_failure(out, error) from error
    except FileError:
        raise ConfigError(
            f"{out} exists and is not a {kind} that robomdp can read. "
            "Give --out another name, or delete it."
        ) from None


def read_archive(
    file: PathLike | bytes, path: PathLike, kind: str, newest_version: int
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read an archive from a file or from its bytes. `path` is what errors call it."""

    def opened() -> PathLike | BinaryIO:
        return io.BytesIO(file) if isinstance(file, bytes) else file

    try:
        with zipfile.ZipFile(opened()) as archive:
            if any(member.compress_type for member in archive.infolist()):
                raise zipfile.BadZipFile("it is compressed")  # and could expand to any size
            # NumPy trusts an array's header, so verify the checksums before it parses one.
            damaged = archive.testzip()
            if damaged:
                raise zipfile.BadZipFile(f"{damaged} fails its checksum")
        with np.load(opened()) as members:
            facts = json.loads(members["robomdp"].tobytes())
            if facts["kind"] != kind:
                raise FileError(f"{path} holds a {facts['kind']}. Give a {kind} file instead.")
            require_readable_version(path, facts["version"], newest_version)
            names = [*facts["arrays"], *facts.get("optional_arrays", ())]
            return facts, {name: members[name] for name in names}
    except FileError:
        raise
    except Exception as error:  # zipfile and NumPy raise many kinds on a damaged file
        raise FileError(
            f"{path} is damaged or is not a robomdp {kind} ({error}). "
            "Make it again, or restore it from a copy."
        ) from error
