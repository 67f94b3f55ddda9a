"""Reading log files batch by batch, so that a file whose writer was killed still gives its rows."""

import io
import itertools
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from robomdp.errors import FileError
from robomdp.files import PathLike, require_readable_version
from robomdp.logs.arrow import to_numpy
from robomdp.logs.header import Header
from robomdp.logs.transitions import (
    DISCARDED_SUFFIX,
    FORMAT_VERSION,
    SUFFIX,
    Transitions,
    checksum,
)

UNFINISHED_FILES = "ends of files that are cut short or still being written"  # a `left_out` cause
_END_OF_STREAM = b"\xff\xff\xff\xff\x00\x00\x00\x00"
_BATCH_MARK = b"\x05\x00\x00\x00crc32\x00"  # the key of a batch's checksum, as Arrow stores it
_BAG_HINT = "If it is a bag, turn it into a log with `robomdp import`."
_PARSE_ERRORS = (pa.ArrowException, OSError, ValueError, KeyError, TypeError)
# A column that is picked from a batch keeps the whole batch in memory, with all its channels.
_MAX_BYTES_HELD = 8 << 20


class _BoundedFile(io.FileIO):
    """A file that is read only up to `size`, which is by default its present size.

    A writer may be appending to the file, and a damaged length may point far past its end.
    """

    def __init__(self, path: Path, size: int | None = None) -> None:
        try:
            super().__init__(path)
        except OSError as error:
            raise FileError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
        self.size = os.fstat(self.fileno()).st_size if size is None else size

    def read(self, size: int | None = None, /) -> bytes:
        remaining = self.size - self.tell()
        return super().read(remaining if size is None else min(size, remaining))


class LogFile:
    """One writer's file. Iterating gives its batches, each verified against its checksum.

    Every pass gives the same rows: those that the file had when it was opened.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.left_out: Counter[str] = Counter()  # by cause; known after iterating
        try:
            with _BoundedFile(path) as file:
                self.schema = pa.ipc.open_stream(file).schema
                self._size = file.size
            metadata = self.schema.metadata
            require_readable_version(path, int(metadata[b"robomdp.version"]), FORMAT_VERSION)
            self._header_json = metadata[b"robomdp.header"]
            self.header = Header.model_validate_json(self._header_json)
        except _PARSE_ERRORS as error:
            raise self._damaged("its header cannot be read") from error

    @cached_property
    def discarded(self) -> Sequence[int]:
        """The ids of the episodes that are marked as discarded in this file's folder."""
        marks = self.path.parent.glob(f"*{DISCARDED_SUFFIX}")
        return [int(mark.stem) for mark in marks if mark.stem.isdecimal()]

    def __iter__(self) -> Iterator[Transitions]:
        self.left_out = Counter()
        for _, batch in self.located_batches():
            if self.discarded:
                is_discarded = np.isin(batch.episode, self.discarded)
                self.left_out += Counter({"steps of discarded episodes": int(is_discarded.sum())})
                batch = batch[~is_discarded]
            if len(batch):
                yield batch

    def unverified_columns(
        self, names: Sequence[str], size: int
    ) -> Iterator[dict[str, np.ndarray]]:
        """Some columns, up to about `size` rows at a time. It is quick: no checksum is verified."""
        try:
            for batches in self._unverified_batches(names, size):
                table = pa.Table.from_batches(batches).combine_chunks()
                columns = {name: to_numpy(table[name].chunk(0)) for name in names}
                is_kept = ~np.isin(columns["episode"], self.discarded)
                if is_kept.any():
                    yield {name: column[is_kept] for name, column in columns.items()}
        except _PARSE_ERRORS as error:
            for _ in self.located_batches():  # raises an error that says where the damage is
                pass
            raise self._damaged("its columns cannot be read") from error

    def _unverified_batches(
        self, names: Sequence[str], size: int
    ) -> Iterator[list[pa.RecordBatch]]:
        batches = []
        rows = 0
        with _BoundedFile(self.path, self._size) as file:
            stream = pa.ipc.open_stream(file)
            start = file.tell()
            while True:
                try:
                    batch = stream.read_next_batch()
                except (StopIteration, *_PARSE_ERRORS):
                    break
                selected = batch.select(names)
                selected.validate()
                batches.append(selected)
                rows += len(batch)
                if rows >= size or (rows and file.tell() - start >= _MAX_BYTES_HELD):
                    yield batches
                    batches = []
                    rows = 0
                    start = file.tell()
        if rows:
            yield batches

    def batch_at(self, position: int, start: int) -> Transitions:
        """The file's batch of this number, which `located_batches` found at the byte `start`."""
        with _BoundedFile(self.path, self._size) as file:
            try:
                stream = pa.ipc.open_stream(file)
                file.seek(start)
                batch, metadata = stream.read_next_batch_with_custom_metadata()
            except (StopIteration, *_PARSE_ERRORS) as error:
                raise self._damaged(f"the batch at byte {start} cannot be read") from error
        return self._verify(batch, metadata, position, start)

    def located_batches(self) -> Iterator[tuple[int, Transitions]]:
        """Each verified batch after the byte at which it starts, discarded episodes included."""
        with _BoundedFile(self.path, self._size) as file:
            stream = pa.ipc.open_stream(file)
            end_of_last_batch = 0
            for position in itertools.count():
                start = file.tell()
                try:
                    batch, metadata = stream.read_next_batch_with_custom_metadata()
                except (StopIteration, *_PARSE_ERRORS):
                    break
                yield start, self._verify(batch, metadata, position, start)
                # If its length field is damaged, Arrow has read on into the next batch.
                end_of_last_batch = min(start + pa.ipc.get_record_batch_size(batch), file.tell())
            # Arrow reads a cut batch to the very end of the file, so no batch can come after one.
            has_later_batch = _BATCH_MARK in file.read()
            file.seek(end_of_last_batch)
            padding = file.read(start - end_of_last_batch)
            tail = file.read()
        # After the last whole batch may come the end mark, or part of one more batch.
        unread_batches = (padding + tail).count(_BATCH_MARK)
        if tail == _END_OF_STREAM and not unread_batches:
            return
        if tail.endswith(_END_OF_STREAM) or unread_batches > 1 or has_later_batch:
            raise self._damaged(f"nothing can be read from byte {start} on")
        self.left_out[UNFINISHED_FILES] += 1
        self.left_out += Counter({"bytes that a stopped writer left unfinished": len(tail)})

    def _verify(
        self, batch: pa.RecordBatch, metadata: pa.KeyValueMetadata, position: int, start: int
    ) -> Transitions:
        try:
            batch.validate(full=True)
            columns = {name: to_numpy(batch[name]) for name in batch.schema.names}
            if checksum(self._header_json, position, columns) == metadata[b"crc32"]:
                return Transitions.from_columns(columns)
        except _PARSE_ERRORS:
            pass
        raise self._damaged(f"the batch at byte {start} fails its checksum")

    def _damaged(self, cause: str) -> FileError:
        if self.path.suffix != SUFFIX:
            return FileError(f"{self.path} is not a robomdp log: {cause}. {_BAG_HINT}")
        return FileError(
            f"{self.path} is damaged or is not a robomdp log: {cause}. "
            "Restore it from a copy, or move it away to use the rest of the log."
        )


class LogInMemory:
    """A header and its rows, which can be used in place of a `LogFile`."""

    path = "the transitions in memory"
    discarded: Sequence[int] = ()

    def __init__(self, header: Header, transitions: Transitions) -> None:
        self.header = header
        self.left_out: Counter[str] = Counter()
        self._transitions = transitions

    def __iter__(self) -> Iterator[Transitions]:
        yield self._transitions

    def unverified_columns(
        self, names: Sequence[str], size: int
    ) -> Iterator[dict[str, np.ndarray]]:
        for first in range(0, len(self._transitions), size):
            yield {name: getattr(self._transitions, name)[first : first + size] for name in names}


Log = LogFile | LogInMemory


def log_paths(folder: PathLike) -> list[Path]:
    """A log's files, oldest first. Hidden files are unfinished drafts, and are skipped."""
    return sorted(Path(folder).glob(f"[!.]*{SUFFIX}"))


def find_log(folder: Path) -> list[Path]:
    """The files of a log folder, or of the log inside a folder that `learn` made."""
    return log_paths(folder) or log_paths(folder / "log")


def open_log(path: PathLike) -> list[LogFile]:
    """Open a log's folder, or one file of it."""
    paths = [Path(path)] if Path(path).is_file() else find_log(Path(path))
    if not paths:
        hint = f" {_BAG_HINT}" if Path(path).is_dir() else ""
        raise FileError(
            f"There is no log at {path}. Record one with `robomdp run --log {path}`.{hint}"
        )
    return [LogFile(path) for path in paths]
