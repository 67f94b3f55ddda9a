"""Reading logs batch by batch, so that a file whose writer was killed still gives its rows."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from robomdp.errors import FileError
from robomdp.files import PathLike, require_readable_version
from robomdp.logs.header import Header
from robomdp.logs.transitions import (
    DISCARDED_SUFFIX,
    FORMAT_VERSION,
    SUFFIX,
    Transitions,
    checksum,
    to_numpy,
)

_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"
_PARSE_ERRORS = (pa.ArrowException, OSError, ValueError, KeyError, TypeError)


class LogFile:
    """One writer's file. Iterating gives its batches, each verified against its checksum."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unread_bytes = 0  # of a last batch that was cut short; known after iterating
        self.discarded_rows = 0  # likewise
        try:
            with pa.OSFile(str(path)) as file:
                metadata = pa.ipc.open_stream(file).schema.metadata
            require_readable_version(path, int(metadata[b"robomdp.version"]), FORMAT_VERSION)
            self._header_json = metadata[b"robomdp.header"]
            self.header = Header.model_validate_json(self._header_json)
        except _PARSE_ERRORS as error:
            raise self._damaged("its header cannot be read") from error

    def __iter__(self) -> Iterator[Transitions]:
        marks = self.path.parent.glob(f"*{DISCARDED_SUFFIX}")
        discarded = [int(mark.stem) for mark in marks if mark.stem.isdecimal()]
        self.discarded_rows = 0
        for batch in self._batches():
            if discarded:
                struck = np.isin(batch.episode, discarded)
                self.discarded_rows += int(struck.sum())
                batch = batch[~struck]
            if len(batch):
                yield batch

    def _batches(self) -> Iterator[Transitions]:
        with pa.OSFile(str(self.path)) as file:
            size = file.size()
            was_closed = file.read_at(8, size - 8) == _END_OF_STREAM
            file.seek(0)
            stream = pa.ipc.open_stream(file)
            position = 0
            while True:
                start = file.tell()
                try:
                    batch, metadata = stream.read_next_batch_with_custom_metadata()
                except (StopIteration, *_PARSE_ERRORS):
                    break
                yield self._verified(batch, metadata, position, start)
                position += 1
        self.unread_bytes = size - start - (len(_END_OF_STREAM) if was_closed else 0)
        if was_closed and self.unread_bytes:
            raise self._damaged(f"nothing can be read from byte {start} on")

    def _verified(
        self, batch: pa.RecordBatch, metadata: pa.KeyValueMetadata, position: int, start: int
    ) -> Transitions:
        try:
            batch.validate(full=True)
            columns = {name: to_numpy(batch[name]) for name in batch.schema.names}
            if checksum(self._header_json, position, columns) == metadata[b"crc32"]:
                return Transitions(**columns)
        except _PARSE_ERRORS:
            pass
        raise self._damaged(f"the batch at byte {start} fails its checksum")

    def _damaged(self, cause: str) -> FileError:
        return FileError(
            f"{self.path} is damaged or is not a robomdp log: {cause}. "
            "Restore it from a copy, or move it away to use the rest of the log."
        )


def log_paths(folder: PathLike) -> list[Path]:
    """A log's files, oldest first. Hidden ones are drafts."""
    return sorted(Path(folder).glob(f"[!.]*{SUFFIX}"))


def open_log(path: PathLike) -> list[LogFile]:
    """Open a log folder, or one file of it."""
    paths = [Path(path)] if Path(path).is_file() else log_paths(path)
    if not paths:
        raise FileError(f"There is no log at {path}. Record one with `robomdp run --log {path}`.")
    return [LogFile(path) for path in paths]
