"""CSV, TSV and space-separated text, as people and spreadsheets save them."""

import csv
import fnmatch
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from robomdp.errors import DataError, FileError
from robomdp.logs.arrow import to_numpy
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.chunk import DATE_TYPES, Chunk, cast_to_first
from robomdp.logs.importers.layout import USUAL_NAMES
from robomdp.logs.importers.table import HEAD_ROWS, ChunkReader, Table, no_rows
from robomdp.logs.importers.text import BYTES_PER_ROW, Block, TextFile

SEPARATORS = ",;\t|"
LINES_ABOVE_HEADER = 200
# Trimmed from cells. The parser does not treat a quote after a space as a quote, and leaves it in.
_PADDING = ' \t\xa0"'
_ENTRY_NUMBER = re.compile(r"[_.\[]?\d+\]?$")
_OPTIONAL_NAMES = {name for role, names in USUAL_NAMES.items() if role != "state" for name in names}
_LABEL_TYPE = pa.dictionary(pa.int32(), pa.string())


class CsvTable(Table):
    """Finds the separator and the header: the line that has the most `expected` names.

    Whatever stands above the header is skipped, and so are empty rows and the spaces around cells.
    """

    def __init__(
        self, path: Path, expected: Collection[str] = (), content: bytes | None = None
    ) -> None:
        self.source = str(path)
        self._file = TextFile(path, content)
        lines = self._file.first_lines(LINES_ABOVE_HEADER)
        if not any(line.strip() for line in lines):
            raise no_rows(self.source)
        try:
            index, self._separator = _find_header(lines, frozenset(expected))
        except csv.Error as error:
            raise FileError(f"Cannot read {path}: {error}. Check the file.") from error
        self.n_expected, n_words = _score(lines[index], self._separator, frozenset(expected))
        if not n_words:
            raise DataError(
                f"{path} has no header. Put the names of the columns on its first line."
            )
        self._skipped = tuple(lines[: index + 1])
        self._header = lines[index].rstrip("\r\n")
        cells = _cells(self._header, self._separator)
        self.names = [cell or f"column {number}" for number, cell in enumerate(cells, 1)]

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        for block in self._file.blocks(rows, self._skipped):
            yield partial(self._read_text, names, block)

    def typed_chunks(
        self, names: Sequence[str], rows: int, labels: Collection[str]
    ) -> Iterator[ChunkReader]:
        if self._file.fits(min(rows, HEAD_ROWS) * BYTES_PER_ROW):
            yield lambda: self.head
            return
        types = {name: _LABEL_TYPE if name in labels else self._type_of(name) for name in names}
        for block in self._file.blocks(rows, self._skipped):
            yield partial(self._read_typed, types, block)

    def _type_of(self, name: str) -> pa.DataType:
        column = self.head.columns[name]
        kinds = (pa.int64(), pa.float64(), pa.bool_(), *DATE_TYPES)
        typed = cast_to_first(column.filter(_is_filled(column)), kinds)
        return _LABEL_TYPE if typed is None else typed.type

    def _read_typed(self, types: Mapping[str, pa.DataType], block: Block) -> Chunk:
        """Parse a tidy block straight into numbers. Any other is read as text, which says why."""
        # A repeated header does not parse as a number, so only labels can hide one.
        may_repeat_header = set(types.values()) == {_LABEL_TYPE}
        if not (may_repeat_header and self._header.encode() in block.data):
            with suppress(pa.ArrowInvalid):
                position = {name: index for index, name in enumerate(self.names)}
                columns = self._parse(block.data, {position[name]: types[name] for name in types})
                first = columns[0]
                if len(first) == len(block.lines) and not _has_empty_cell(first):
                    return self._chunk(dict(zip(types, columns, strict=True)), block.lines)
        return self._read_text(list(types), block)

    def _read_text(self, names: Sequence[str], block: Block) -> Chunk:
        text = self._file.decode(block.data)
        line = block.lines.start
        second_header = f"\n{text}".find(f"\n{self._header}\n")
        if second_header >= 0:
            line += text.count("\n", 0, second_header)
            raise DataError(
                f"{self.source}, row {line} repeats the header. Give each run as a file of its own."
            )
        try:
            columns = self._parse(text.encode(), dict.fromkeys(range(len(self.names)), pa.string()))
            row_numbers = np.arange(line, line + len(columns[0]))
        except pa.ArrowInvalid:
            columns, row_numbers = self._parse_ragged(text, line)
        if _has_empty_cell(columns[0]):  # drop the rows in which every cell is empty
            is_filled = _is_filled(columns[0])
            for column in columns[1:]:
                is_filled = pc.or_(is_filled, _is_filled(column))
            columns = [column.filter(is_filled) for column in columns]
            row_numbers = row_numbers[to_numpy(is_filled)]
        by_name = dict(zip(self.names, columns, strict=True))
        return self._chunk({name: by_name[name] for name in names}, row_numbers)

    def _chunk(self, columns: Mapping[str, pa.Array], row_numbers: range | np.ndarray) -> Chunk:
        return Chunk(
            self.source, columns, row_numbers, from_text=True, decimal_commas=self._separator == ";"
        )

    def _parse(self, data: bytes, types: Mapping[int, pa.DataType]) -> list[pa.Array]:
        """The columns at these positions. Raises ArrowInvalid if a row or a cell does not fit."""
        keys = [str(index) for index in range(len(self.names))]
        chosen = {keys[index]: kind for index, kind in types.items()}
        quote = '"' if b'"' in data else False  # the parser is quicker without
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._separator, quote_char=quote, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=chosen, include_columns=list(chosen), null_values=[""]
            ),
        )
        columns = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for column in table.columns
        ]
        has_text = any(column.type in (_LABEL_TYPE, pa.string()) for column in columns)
        is_padded = has_text and any(character.encode()[-1:] in data for character in _PADDING)
        return [*map(_trimmed, columns)] if is_padded else columns

    def _parse_ragged(self, text: str, line: int) -> tuple[list[pa.Array], np.ndarray]:
        """The slow way, for comments, aligned columns, and too few or too many separators."""
        reader = csv.reader(io.StringIO(text), delimiter=self._separator, skipinitialspace=True)
        width = len(self.names)
        rows = []
        row_numbers = []
        try:
            for cells in reader:
                is_spaced = self._separator == " "
                if cells and cells[0].startswith("#") and (is_spaced or len(cells) != width):
                    continue
                # Between spaces, nothing tells which cell of a short row is the missing one.
                is_short = is_spaced and 0 < sum(map(bool, cells)) < width
                if is_short or any(cell.strip() for cell in cells[width:]):
                    n_cells = sum(map(bool, cells)) if is_spaced else len(cells)
                    raise csv.Error(f"it has {n_cells} cells, and the header {width}")
                rows.append(cells[:width] + [""] * (width - len(cells)))
                row_numbers.append(line + reader.line_num - 1)
        except csv.Error as error:
            number = line + reader.line_num - 1
            raise DataError(f"{self.source}, row {number}: {error}. Fix that row.") from None
        columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(width)]
        return [*map(_trimmed, columns)], np.array(row_numbers, np.int64)


def _find_header(lines: Sequence[str], expected: frozenset[str]) -> tuple[int, str]:
    """The header's index among the lines, and its separator."""

    def best(separators: str, indices: Iterable[int]) -> tuple[int, str, int]:
        candidates = ((index, separator) for index in indices for separator in separators)
        index, separator = max(candidates, key=lambda at: _score(lines[at[0]], at[1], expected))
        return index, separator, _score(lines[index], separator, expected)[0]

    index, separator, n_expected = best(SEPARATORS, [0])
    below = "".join(lines[1:]).casefold()
    if not n_expected or any(word in below for word in _telling_words(expected)):
        index, separator, n_expected = best(SEPARATORS, range(len(lines)))
    if len(_cells(lines[index], separator)) > 1:
        return index, separator
    # Spaces also stand inside names and labels, so they separate only if that finds more names.
    widths = [len(_cells(line, " ")) for line in lines]
    usual = Counter(filter(None, widths[::-1])).most_common(1)[0][0] if any(widths) else 0
    fitting = [number for number, width in enumerate(widths) if width == usual]
    spaced_index, _, n_spaced = best(" ", fitting)
    if usual > 1 and (n_spaced > n_expected or (not n_expected and spaced_index == index)):
        return spaced_index, " "
    return index, separator


@lru_cache(maxsize=64)  # the files of a folder have the same header
def _score(line: str, separator: str, expected: frozenset[str]) -> tuple[int, int]:
    """How many expected names the line has, and then how many words."""
    wanted = _normalized(expected)
    cells = _cells(line, separator)
    words = {normalized_name(cell) for cell in cells if cell.lstrip("%_/")[:1].isalpha()}
    found = (words | {_ENTRY_NUMBER.sub("", word) for word in words}) & wanted
    found |= {name for name in wanted if "*" in name and fnmatch.filter(words, name)}
    # Words such as "done" and "late" turn up in cells too, so alone they prove nothing.
    return (0 if found <= _OPTIONAL_NAMES else len(found)), len(words)


@lru_cache(maxsize=1)
def _normalized(expected: frozenset[str]) -> set[str]:
    return {normalized_name(name) for name in expected} - {"*", ""}


def _telling_words(expected: frozenset[str]) -> set[str]:
    """A line that has none of these has no expected name that counts."""
    return {re.split(r"[\W_]", name)[0] for name in _normalized(expected) - _OPTIONAL_NAMES}


def _cells(line: str, separator: str) -> list[str]:
    line = line.lstrip("# ").rstrip() if separator == " " else line.lstrip("# ")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip(_PADDING) for cell in cells]


def _trimmed(column: pa.Array) -> pa.Array:
    if column.type == _LABEL_TYPE:
        return pa.DictionaryArray.from_arrays(column.indices, _trimmed(column.dictionary))
    return pc.utf8_trim(column, _PADDING) if column.type == pa.string() else column


def _is_filled(column: pa.Array) -> pa.Array:
    return pc.binary_length(column).cast(pa.bool_())


def _has_empty_cell(column: pa.Array) -> bool:
    if column.type == _LABEL_TYPE:
        column = column.dictionary
    if column.type == pa.string():
        return not to_numpy(pc.binary_length(column)).all()
    return bool(column.null_count)
