"""CSV, TSV and JSON Lines, as people and spreadsheets save them."""

import csv
import fnmatch
import gzip
import io
import json
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from robomdp.errors import DataError, FileError
from robomdp.logs.arrow import to_numpy
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.frames import flat_columns
from robomdp.logs.importers.layout import USUAL_NAMES
from robomdp.logs.importers.table import ChunkReader, Table, no_rows

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 200
# Trimmed from cells. The parser does not treat a quote after a space as a quote, and leaves it in.
_PADDING = ' \t\xa0"'
_ENTRY_NUMBER = re.compile(r"[_.\[]?\d+\]?$")
_OPTIONAL_NAMES = {name for role, names in USUAL_NAMES.items() if role != "state" for name in names}
_CHARACTERS_PER_ROW = 16  # a rough figure, which turns a number of rows into a block size
_MAX_LINES_IN_CELL = 100


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except UnicodeError as error:
        raise FileError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise FileError(f"Cannot read {path}: {error}. Check the file.") from error


def _blocks(path: Path, skip: int, rows: int) -> Iterator[tuple[str, int]]:
    """Whole lines after the first `skip`, with the number of each block's first line."""
    with _opened(path) as file:
        line = 1 + len(list(islice(file, skip)))
        while block := file.read(rows * _CHARACTERS_PER_ROW):
            block += file.readline()
            if block.count('"') % 2:  # a quoted cell continues on the next line
                for rest in islice(file, _MAX_LINES_IN_CELL):
                    block += rest
                    if rest.count('"') % 2:
                        break
            yield block, line
            line += block.count("\n")


class CsvTable(Table):
    """Finds the separator and the header: the line that has the most `expected` names.

    Whatever stands above the header is skipped, and so are empty rows and the spaces around cells.
    """

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self._path = path
        self.source = str(path)
        wanted = {normalized_name(name) for name in expected} - {"*"}

        def header_score(cells: list[str]) -> tuple[int, int]:
            """How many expected names the line has, and then how many words."""
            words = {normalized_name(cell) for cell in cells if cell.lstrip("%_/")[:1].isalpha()}
            found = wanted & (words | {_ENTRY_NUMBER.sub("", word) for word in words})
            found |= {name for name in wanted if "*" in name and fnmatch.filter(words, name)}
            # Words such as "done" and "late" turn up in cells too, so alone they prove nothing.
            return (0 if found <= _OPTIONAL_NAMES else len(found)), len(words)

        with _opened(path) as file:
            lines = [*islice(file, LINES_ABOVE_HEADER)]
            candidates = [
                (_header_cells(line, separator), separator, number)
                for number, line in enumerate(lines, 1)
                for separator in SEPARATORS
            ]
        if not any(line.strip() for line in lines):
            raise no_rows(self.source)
        best = max(candidates, key=lambda candidate: header_score(candidate[0]))
        cells, self._separator, self._header_line = best
        _, n_words = header_score(cells)
        if not n_words:
            raise DataError(
                f"{path} has no header. Put the names of the columns on its first line."
            )
        self._header = "\n" + lines[self._header_line - 1]
        self.names = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        for block, line in _blocks(self._path, self._header_line, rows):
            yield partial(self._read, names, block, line)

    def _read(self, names: Sequence[str], block: str, line: int) -> Chunk:
        second_header = f"\n{block}".find(self._header)
        if second_header >= 0:
            line += block.count("\n", 0, second_header)
            raise DataError(
                f"{self.source}, row {line} repeats the header. Give each run as a file of its own."
            )
        try:
            columns = self._parse_regular(block)
            row_numbers = np.arange(line, line + len(columns[0]))
        except pa.ArrowInvalid:
            columns, row_numbers = self._parse_ragged(block, line)
        columns = [pc.utf8_trim(column, _PADDING) for column in columns]
        is_filled = _is_filled(columns[0])
        if not pc.all(is_filled).as_py():  # drop the rows in which every cell is empty
            for column in columns[1:]:
                is_filled = pc.or_(is_filled, _is_filled(column))
            columns = [column.filter(is_filled) for column in columns]
            row_numbers = row_numbers[to_numpy(is_filled)]
        by_name = dict(zip(self.names, columns, strict=True))
        chosen = {name: by_name[name] for name in names}
        return Chunk(
            self.source, chosen, row_numbers, from_text=True, decimal_commas=self._separator == ";"
        )

    def _parse_regular(self, block: str) -> list[pa.Array]:
        keys = [str(index) for index in range(len(self.names))]
        data = block.encode()
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=self._separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
        return [column.combine_chunks() for column in table.columns]

    def _parse_ragged(self, block: str, line: int) -> tuple[list[pa.Array], np.ndarray]:
        """The slow way, for comments and for rows with too few or too many separators."""
        reader = csv.reader(io.StringIO(block), delimiter=self._separator, skipinitialspace=True)
        width = len(self.names)
        rows = []
        row_numbers = []
        try:
            for cells in reader:
                if len(cells) != width and cells and cells[0].startswith("#"):
                    continue
                if any(cell.strip() for cell in cells[width:]):
                    raise csv.Error(f"it has {len(cells)} cells, and the header {width}")
                rows.append(cells[:width] + [""] * (width - len(cells)))
                row_numbers.append(line + reader.line_num - 1)
        except csv.Error as error:
            number = line + reader.line_num - 1
            raise DataError(f"{self.source}, row {number}: {error}. Fix that row.") from None
        columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(width)]
        return columns, np.array(row_numbers, np.int64)


def _header_cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line.lstrip("# ")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip(_PADDING) for cell in cells]


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.binary_length(column).cast(pa.bool_())


class JsonLinesTable(Table):
    """One object on each line. Lists become numbered columns, and a missing key is empty."""

    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self._path = path
        self.source = str(path)
        # A flag that is written only where it is true may first appear far down the file.
        found = (self._read(None, *block).columns for block in _blocks(path, skip=0, rows=1 << 19))
        self.names = list(dict.fromkeys(name for columns in found for name in columns))
        if not self.names:
            raise no_rows(self.source)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        for block, line in _blocks(self._path, 0, rows):
            yield partial(self._read, names, block, line)

    def _read(self, names: Sequence[str] | None, block: str, line: int) -> Chunk:
        lines = {
            number: text for number, text in enumerate(block.split("\n"), line) if text.strip()
        }
        data = block.encode()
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
