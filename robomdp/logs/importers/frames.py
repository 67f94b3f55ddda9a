"""Data frames, Arrow tables and their Feather files, and dicts of arrays."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomdp.errors import DataError
from robomdp.logs.arrow import to_arrow
from robomdp.logs.dataset import by_name
from robomdp.logs.flatten import entry_names, require_few_entries
from robomdp.logs.importers.chunk import Chunk, cell_location, is_text_type
from robomdp.logs.importers.table import HEAD_ROWS, ChunkReader, Table, no_rows


def flat_columns(table: pa.Table, source: str, row_numbers: Sequence[int]) -> dict[str, pa.Array]:
    """Give each member of a list (obs_0) or of a struct (obs.angle) a column of its own."""

    def members(column: pa.Array, name: str) -> Iterator[tuple[str, pa.Array]]:
        if pa.types.is_struct(column.type):
            for member, child in zip(column.type, column.flatten(), strict=True):
                yield from members(child, f"{name}.{member.name}")
        elif isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            import pyarrow.compute as pc  # slow to load, and flat tables do not need it

            lengths = pc.list_value_length(column)
            sizes = lengths.drop_null().unique().to_pylist()
            if len(sizes) > 1:
                row = lengths.to_pylist().index(sizes[1])
                where = cell_location(source, row_numbers[row], name)
                raise DataError(f"{where} has {sizes[1]} entries, and rows above have {sizes[0]}.")
            size = sizes[0] if sizes else 0
            require_few_entries(size, f"{source}: column '{name}'")
            for index in range(size):
                yield from members(pc.list_element(column, index), f"{name}_{index}")
        elif getattr(column.type, "value_type", column.type) == pa.string_view():
            yield name, _without_views(column)
        else:
            yield name, column

    columns: dict[str, Any] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        columns |= dict(members(whole, name))
    return columns


def _without_views(column: pa.Array) -> pa.Array:
    """Polars gives string views, which few of Arrow's functions accept."""
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _without_views(column.dictionary))
    return column.cast(pa.large_string())


def flat_chunk(
    table: pa.Table, source: str, names: Sequence[str] | None, rows_before: int
) -> Chunk:
    """The flattened columns that `names` lists, or all of them."""
    row_numbers = range(rows_before + 1, rows_before + 1 + len(table))
    columns = flat_columns(table, source, row_numbers)
    if names is not None:  # a list column has no members in a chunk where it is always null
        columns = {
            name: columns[name] if name in columns else pa.nulls(len(table)) for name in names
        }
    return Chunk(source, columns, row_numbers)


class TypedTable(Table):
    """A table with an Arrow schema. Only its nested and text columns need a look at the data."""

    def _read_schema(self, schema: pa.Schema) -> None:
        self._text_columns = {field.name for field in schema if is_text_type(field.type)}
        # For each flattened column, the stored column that holds it.
        self._stored_in = {name: name for name in schema.names}
        nested = [field.name for field in schema if pa.types.is_nested(field.type)]
        for name in nested:
            del self._stored_in[name]
            try:
                members = flat_chunk(self._first_rows(name), self.source, None, 0).columns
            except DataError as error:  # it matters only if the column is asked for
                self.unusable = {**self.unusable, name: error}
                continue
            self._stored_in |= dict.fromkeys(members, name)
            self._text_columns |= {key for key in members if is_text_type(members[key].type)}
        self.names = list(self._stored_in) if nested else schema.names

    def holds_text(self, name: str) -> bool | None:
        return name in self._text_columns and super().holds_text(name)

    def _stored_columns(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self._stored_in[name] for name in names))

    @abstractmethod
    def _first_rows(self, name: str) -> pa.Table: ...


class ArrowTable(TypedTable):
    """An Arrow table, a pandas or Polars data frame, or a dict of columns."""

    def __init__(self, frame: Any, source: str) -> None:
        self.source = source
        self._table = _as_arrow(frame, source)
        if not len(self._table):
            raise no_rows(source)
        self._read_schema(self._table.schema)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        positions = {name: position for position, name in enumerate(self._table.column_names)}
        table = self._table.select([positions[name] for name in self._stored_columns(names)])
        for start in range(0, len(table), rows):
            yield partial(flat_chunk, table.slice(start, rows), self.source, names, start)

    def _first_rows(self, name: str) -> pa.Table:
        return self._table.select([name]).slice(0, HEAD_ROWS)


def open_feather(path: Path, expected: Collection[str] = ()) -> Table:
    import pyarrow.feather

    table = pyarrow.feather.read_table(str(path))
    table.validate(full=True)  # the format has no checksum, and bad offsets would crash Arrow
    return ArrowTable(table, str(path))


def _as_arrow(frame: Any, source: str) -> pa.Table:
    if hasattr(frame, "iloc"):  # pandas, whose index may hold a column
        index = frame.index
        is_named = any(name is not None and name not in frame.columns for name in index.names)
        holds_times = index.name is None and index.dtype.kind in "mM"
        if is_named or holds_times:
            frame = frame.reset_index()
    elif isinstance(frame, Mapping):
        arrays = {
            name: column
            for name, column in frame.items()
            if isinstance(column, np.ndarray) and column.ndim > 1
        }
        flat = {name: column for name, column in frame.items() if name not in arrays}
        frame = flat | array_columns(arrays, source)
    else:  # Arrow or Polars, whose lazy frames have `collect`
        return pa.table(frame.collect() if hasattr(frame, "collect") else frame)
    columns = [arrow_column(column) for _, column in frame.items()]
    lengths = {len(column): name for name, column in zip(frame, columns, strict=True)}
    if len(lengths) > 1:
        listed = " and ".join(f"'{name}' has {rows}" for rows, name in lengths.items())
        raise DataError(f"{source}: columns differ in rows: {listed}. Give them one length.")
    return pa.table(columns, names=[str(name) for name in frame])


def arrow_column(cells: Any) -> pa.Array:
    try:
        if type(cells) is np.ndarray and cells.dtype.kind in "biuf":
            return to_arrow(cells.astype(cells.dtype.newbyteorder("="), copy=False))
        if type(cells) is np.ndarray and cells.dtype.kind == "S":
            cells = cells.astype(str)
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError):
        if all(isinstance(cell, np.ndarray) for cell in cells):
            return pa.array([cell.ravel() for cell in cells])
        # Cells of mixed types become text, and are parsed as the cells of a CSV file are.
        return pa.array(["" if cell is None else str(cell) for cell in cells])


def array_columns(arrays: Mapping[str, np.ndarray], source: str) -> dict[str, np.ndarray]:
    """Arrays with more than one axis become numbered columns."""
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            columns[name] = array
        else:
            entries = int(np.prod(array.shape[1:]))
            require_few_entries(entries, f"{source}: '{name}'")
            columns |= by_name(entry_names(name, (entries,)), array.reshape(len(array), entries))
    return columns
