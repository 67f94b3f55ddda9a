"""Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from robomdp.errors import FileError
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.frames import TypedTable, flat_chunk
from robomdp.logs.importers.table import HEAD_ROWS, ChunkReader, no_rows

_STREAM_BUFFER_BYTES = 1 << 20


class ParquetTable(TypedTable):
    """Small row groups are decoded in parallel. A large one is streamed instead."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self._path = path
        self.source = str(path)
        self._metadata = None
        self._text_columns = set()
        with self._open() as file:
            self._metadata = file.metadata
            schema = file.schema_arrow
        if not self._metadata.num_rows:
            raise no_rows(self.source)
        self._read_schema(schema)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        assert self._metadata
        groups: list[int] = []  # those gathered for the next chunk, from row `start` to row `end`
        start = end = 0
        for group in range(self._metadata.num_row_groups):
            size = self._metadata.row_group(group).num_rows
            if groups and end + size > start + rows:
                yield partial(self._read_groups, names, groups, start)
                groups = []
                start = end
            end += size
            if size <= rows:
                groups.append(group)
                continue
            with self._open(_STREAM_BUFFER_BYTES) as file:
                for batch in file.iter_batches(rows, [group], self._stored_columns(names)):
                    yield partial(flat_chunk, pa.table(batch), self.source, names, start)
                    start += len(batch)
        if groups:
            yield partial(self._read_groups, names, groups, start)

    def _read_groups(self, names: Sequence[str], groups: list[int], rows_before: int) -> Chunk:
        with self._open() as file:
            table = file.read_row_groups(groups, self._stored_columns(names), use_threads=False)
        return flat_chunk(table, self.source, names, rows_before)

    def _first_rows(self, name: str) -> pa.Table:
        with self._open(_STREAM_BUFFER_BYTES) as file:
            return pa.table(next(file.iter_batches(HEAD_ROWS, columns=[name])))

    @contextmanager
    def _open(self, buffer_size: int = 0) -> Iterator[ParquetFile]:
        top_level_texts = [name for name in self._text_columns if self._stored_in[name] == name]
        try:
            with pa.OSFile(str(self._path)) as file:
                yield ParquetFile(
                    file,
                    metadata=self._metadata,
                    read_dictionary=top_level_texts,
                    buffer_size=buffer_size,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FileError(
                f"{self._path} is damaged or is not Parquet ({error}). Restore it from a copy."
            ) from error
