"""Parquet files, data frames and arrays."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomdp.errors import DataError, FileError
from robomdp.logs.arrow import to_arrow
from robomdp.logs.dataset import by_name
from robomdp.logs.flatten import entry_names, require_few_entries
from robomdp.logs.importers.chunk import Chunk, is_text_type, place_name
from robomdp.logs.importers.table import HEAD_ROWS, ChunkReader, Table, no_rows


def flat_columns(table: pa.Table, source: str, places: Sequence[int]) -> dict[str, pa.Array]:
    """Give each member of a list (obs_0) or of a struct (obs.angle) a column of its own."""

    def members(column: pa.Array, name: str) -> Iterator[tuple[str, pa.Array]]:
        if pa.types.is_struct(column.type):
            for member, child in zip(column.type, column.flatten(), strict=True):
                yield from members(child, f"{name}.{member.name}")
        elif isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            import pyarrow.compute as pc  # slow to load, and flat tables do without

            lengths = pc.list_value_length(column)
            if len(sizes := lengths.drop_null().unique().to_pylist()) > 1:
                where = place_name(source, places[lengths.to_pylist().index(sizes[1])], name)
                raise DataError(f"{where} has {sizes[1]} entries, and rows above have {sizes[0]}.")
            require_few_entries(sum(sizes), f"{source}: column '{name}'")
            for place in range(sum(sizes)):
                yield from members(pc.list_element(column, place), f"{name}_{place}")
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
    """Polars hands over string views, which few of Arrow's functions take."""
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _without_views(column.dictionary))
    return column.cast(pa.large_string())


def _chunk(table: pa.Table, source: str, names: Sequence[str] | None, before: int) -> Chunk:
    places = range(before + 1, before + 1 + len(table))
    columns = flat_columns(table, source, places)
    if names is not None:  # a list column has no members in a chunk where it is always null
        columns = {
            name: columns[name] if name in columns else pa.nulls(len(table)) for name in names
        }
    return Chunk(source, columns, places)


class _ArrowSchema(Table):
    """What tables with an Arrow schema share: only nested and text columns need a look inside."""

    def _describe(self, schema: pa.Schema) -> None:
        self._texts = {field.name for field in schema if is_text_type(field.type)}
        self._owners = {name: name for name in schema.names}  # flat column: the one it is in
        self.names = schema.names
        for field in schema:
            if pa.types.is_nested(field.type):
                del self._owners[field.name]
                try:
                    members = _chunk(self._first_rows(field.name), self.source, None, 0).columns
                except DataError as error:  # it matters only if the column is asked for
                    self.unusable = {**self.unusable, field.name: error}
                    continue
                self._owners |= dict.fromkeys(members, field.name)
                self._texts |= {name for name in members if is_text_type(members[name].type)}
        if any(pa.types.is_nested(field.type) for field in schema):
            self.names = list(self._owners)

    def holds_text(self, name: str) -> bool | None:
        return name in self._texts and super().holds_text(name)

    def _stored(self, names: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(self._owners[name] for name in names))

    @abstractmethod
    def _first_rows(self, name: str) -> pa.Table: ...


class ArrowTable(_ArrowSchema):
    """An Arrow table, a pandas or Polars data frame, or a dict of columns."""

    def __init__(self, frame: Any, source: str) -> None:
        self.source = source
        self._table = _as_arrow(frame, source)
        if not len(self._table):
            raise no_rows(source)
        self._describe(self._table.schema)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        places = {name: place for place, name in enumerate(self._table.column_names)}
        table = self._table.select([places[name] for name in self._stored(names)])
        for start in range(0, len(table), rows):
            yield partial(_chunk, table.slice(start, rows), self.source, names, start)

    def _first_rows(self, name: str) -> pa.Table:
        return self._table.select([name]).slice(0, HEAD_ROWS)


def _as_arrow(frame: Any, source: str) -> pa.Table:
    if hasattr(frame, "iloc"):
        is_named = any(n is not None and n not in frame.columns for n in frame.index.names)
        holds_times = frame.index.name is None and frame.index.dtype.kind in "mM"
        if is_named or holds_times:
            frame = frame.reset_index()
    elif isinstance(frame, Mapping):
        arrays = {k: v for k, v in frame.items() if isinstance(v, np.ndarray) and v.ndim > 1}
        flat = {name: column for name, column in frame.items() if name not in arrays}
        frame = flat | array_columns(arrays, source)
    else:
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
        return pa.array(["" if cell is None else str(cell) for cell in cells])  # judged as text is


class ParquetTable(_ArrowSchema):
    """Row groups are decoded side by side. A large one is streamed, its columns side by side."""

    def __init__(self, path: Path) -> None:
        self._path, self.source = path, str(path)
        self._metadata, self._texts = None, set()
        with self._opened() as file:
            self._metadata, schema = file.metadata, file.schema_arrow
        if not self._metadata.num_rows:
            raise no_rows(self.source)
        self._describe(schema)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        assert self._metadata
        groups: list[int] = []
        start = end = 0
        for group in range(self._metadata.num_row_groups):
            size = self._metadata.row_group(group).num_rows
            if groups and end + size > start + rows:
                yield partial(self._read, names, groups, start)
                groups, start = [], end
            end += size
            if size <= rows:
                groups.append(group)
                continue
            with self._opened(buffer_size=1 << 20) as file:
                for batch in file.iter_batches(rows, [group], self._stored(names)):
                    yield partial(_chunk, pa.table(batch), self.source, names, start)
                    start += len(batch)
        if groups:
            yield partial(self._read, names, groups, start)

    def _read(self, names: Sequence[str], groups: list[int], before: int) -> Chunk:
        with self._opened() as file:
            table = file.read_row_groups(groups, self._stored(names), use_threads=False)
        return _chunk(table, self.source, names, before)

    def _first_rows(self, name: str) -> pa.Table:
        with self._opened(buffer_size=1 << 20) as file:
            return pa.table(next(file.iter_batches(HEAD_ROWS, columns=[name])))

    @contextmanager
    def _opened(self, buffer_size: int = 0) -> Iterator[Any]:
        from pyarrow.parquet import ParquetFile  # loads cloud file systems, so only when needed

        try:
            with pa.OSFile(str(self._path)) as file:
                yield ParquetFile(
                    file,
                    metadata=self._metadata,
                    read_dictionary=[name for name in self._texts if self._owners[name] == name],
                    buffer_size=buffer_size,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise FileError(
                f"{self._path} is damaged or is not Parquet ({error}). Restore it from a copy."
            ) from error


def array_columns(arrays: Mapping[str, np.ndarray], source: str) -> dict[str, np.ndarray]:
    """Arrays with more than one axis become numbered columns."""
    columns: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            columns[name] = array
        else:
            require_few_entries(entries := int(np.prod(array.shape[1:])), f"{source}: '{name}'")
            columns |= by_name(entry_names(name, (entries,)), array.reshape(len(array), entries))
    return columns
