"""Writing a log, with all disk work kept off the thread that moves the robot."""

import atexit
import io
import os
import secrets
import tempfile
import threading
from collections import deque
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import pyarrow as pa

from robomdp.errors import FileError
from robomdp.files import PathLike, atomic_write, write_failure
from robomdp.logs.arrow import to_arrow
from robomdp.logs.header import Header, require_poolable
from robomdp.logs.reader import LogFile, log_paths
from robomdp.logs.transitions import (
    DISCARDED_SUFFIX,
    FORMAT_VERSION,
    SUFFIX,
    Transitions,
    checksum,
)

FLUSH_PERIOD_S = 0.5


def new_episode_id() -> int:
    """Random, so that ids are unique across processes and machines."""
    return secrets.randbits(63)


def prepare_folder(folder: PathLike, header: Header) -> None:
    """Make sure, before anything moves, that the folder can take rows with this header."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, prefix=".") as probe:
            probe.write(header.model_dump_json().encode())
    except OSError as error:
        raise write_failure(folder, error) from error
    earlier = log_paths(folder)
    if earlier:
        subject = f"The log in {folder} and this run"
        require_poolable(LogFile(earlier[0]).header, header, subject, "Log to another folder.")


class Recorder:
    """Adds one new file to a log folder. Any thread may record; no row is ever overwritten.

    If a write fails, its rows are kept and written again later. Meanwhile, new rows are refused.
    """

    _write_error: OSError | FileError | None = None  # of the latest write
    _encoding_error: str | None = None  # rows that cannot be encoded are lost

    def __init__(
        self, folder: PathLike, header: Header, flush_period_s: float = FLUSH_PERIOD_S
    ) -> None:
        prepare_folder(folder, header)
        self._flush_period_s = flush_period_s
        name = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{secrets.token_hex(4)}{SUFFIX}"
        self.path = Path(folder).absolute() / name
        self._labels = {
            "robomdp.version": b"%d" % FORMAT_VERSION,
            "robomdp.fingerprint": header.meaning.fingerprint.encode(),
            "robomdp.header": header.model_dump_json().encode(),
        }
        self._pending: deque[Transitions] = deque()
        self._encoded = io.BytesIO()
        self._stream: pa.RecordBatchStreamWriter | None = None
        self._batches = 0
        self._bytes_on_disk = 0
        self._writing = threading.Lock()
        self._closing = threading.Event()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._flush_on_timer, name="recorder", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def record(self, transitions: Transitions) -> None:
        """Queue rows, whose arrays must not change afterwards. Raises if writing has failed."""
        self._raise_failure()
        if self._closing.is_set():
            raise FileError(f"The log {self.path} is closed. Open a new environment to log more.")
        self._pending.append(transitions)

    def require_room(self) -> None:
        """Raise unless more rows can be taken now."""
        self._raise_failure()

    def discard(self, episodes: list[int]) -> None:
        """Make readers skip these episodes. Their rows stay, so this can be undone."""
        for episode in episodes:
            with atomic_write(self.path.with_name(f"{episode}{DISCARDED_SUFFIX}")) as draft:
                draft.touch()

    def flush(self) -> None:
        """Return once every recorded row is on disk."""
        self._write_pending()
        self._raise_failure()

    def close(self) -> None:
        was_open = not self._closing.is_set()
        self._closing.set()
        # The thread writes the last rows. If Ctrl-C interrupts this wait, it is repeated at exit.
        if self._thread.is_alive():
            self._finished.wait()
        atexit.unregister(self.close)
        if was_open:
            self._raise_failure()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _raise_failure(self) -> None:
        write_error = self._write_error  # read once, since the writing thread may clear it
        if isinstance(write_error, OSError):
            raise write_failure(self.path, write_error)
        if write_error or self._encoding_error:
            raise FileError(str(write_error or self._encoding_error))

    def _flush_on_timer(self) -> None:
        try:
            while not self._closing.wait(self._flush_period_s):
                self._write_pending()
            self._write_pending(last=True)
        finally:
            self._finished.set()

    def _write_pending(self, last: bool = False) -> None:
        with self._writing:
            try:
                parts = [self._pending.popleft() for _ in range(len(self._pending))]
                if parts:
                    self._encode(Transitions.join(parts))
                if last and self._stream:
                    self._stream.close()
            except Exception as error:  # or the thread would die, and the run go on unlogged
                self._encoding_error = f"Writing {self.path} failed with {error!r}."
            try:
                if self._encoded.tell():
                    self._move_to_disk()
                self._write_error = None
            except (OSError, FileError) as error:
                self._write_error = error

    def _encode(self, transitions: Transitions) -> None:
        columns = transitions.columns()
        batch = pa.record_batch({name: to_arrow(column) for name, column in columns.items()})
        if self._stream is None:
            self._stream = pa.ipc.new_stream(
                self._encoded, batch.schema.with_metadata(self._labels)
            )
        crc = checksum(self._labels["robomdp.header"], self._batches, columns)
        self._stream.write_batch(batch, custom_metadata={b"crc32": crc})
        self._batches += 1

    def _move_to_disk(self) -> None:
        if self._bytes_on_disk == 0:
            with atomic_write(self.path) as draft:  # so that no reader sees half a header
                draft.write_bytes(self._encoded.getvalue())
        else:
            with self.path.open("r+b") as file:  # "a" would recreate a deleted file, headerless
                file.seek(self._bytes_on_disk)  # over whatever a failed write has left
                file.write(self._encoded.getvalue())
                file.flush()
                os.fsync(file.fileno())
        self._bytes_on_disk += self._encoded.tell()
        self._encoded.seek(0)
        self._encoded.truncate()
