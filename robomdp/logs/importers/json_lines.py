"""JSON Lines."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.json

from robomdp.errors import DataError
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.frames import flat_columns
from robomdp.logs.importers.table import ChunkReader, Table, no_rows
from robomdp.logs.importers.text import Block, TextFile


class JsonLinesTable(Table):
    """One object on each line. Lists become numbered columns, and a missing key is empty."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self._file = TextFile(path)
        self.source = str(path)
        # A flag that is written only where it is true may first appear far down the file.
        found = (self._read(None, block).columns for block in self._file.blocks(rows=1 << 19))
        self.names = list(dict.fromkeys(name for columns in found for name in columns))
        if not self.names:
            raise no_rows(self.source)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        for block in self._file.blocks(rows):
            yield partial(self._read, names, block)

    def _read(self, names: Sequence[str] | None, block: Block) -> Chunk:
        text = self._file.decode(block.data)
        numbered = enumerate(text.split("\n"), block.lines.start)
        lines = {number: line for number, line in numbered if line.strip()}
        data = text.encode()
        options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
        try:
            table = pyarrow.json.read_json(pa.BufferReader(data), options)
            if len(table) != len(lines):
                raise pa.ArrowInvalid("not one object a line")
            columns = flat_columns(table, self.source, list(lines))
        except pa.ArrowException:
            columns = self._parse_mixed(lines)
        if names is not None:
            columns = {name: columns.get(name, pa.nulls(len(lines))) for name in names}
        return Chunk(self.source, columns, list(lines), from_text=True)

    def _parse_mixed(self, lines: Mapping[int, str]) -> dict[str, pa.Array]:
        """The slow way, for NaN and for columns of mixed types. Every cell becomes text."""
        records = []
        for number, text in lines.items():
            try:
                record = json.loads(text)
                if not isinstance(record, dict):
                    raise ValueError("it is not an object")
                records.append(dict(_cells(record, "")))
            except (ValueError, RecursionError) as error:
                raise DataError(
                    f"{self.source}, row {number}: {error}. Write one JSON object on each line."
                ) from None
        names = dict.fromkeys(name for record in records for name in record)
        return {name: pa.array([record.get(name, "") for record in records]) for name in names}


def _cells(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Flatten a JSON value into pairs of column name and text."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _cells(member, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from _cells(member, f"{name}_{index}")
    elif value is not None:
        yield name, str(value)
