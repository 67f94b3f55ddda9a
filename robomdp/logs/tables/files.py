"""Opening a table's file by its suffix."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from robomdp.errors import DataError, FileError
from robomdp.files import PathLike
from robomdp.logs.tables.binary import ParquetTable
from robomdp.logs.tables.rl_datasets import MinariTable, open_npz
from robomdp.logs.tables.table import Table

_PARQUET, _JSON_LINES = (".parquet", ".pq"), (".jsonl", ".ndjson", ".json")
_IN_A_FOLDER = (".csv", ".tsv", ".jsonl", ".ndjson", *_PARQUET)
_NOT_READ = (".xlsx", ".xls", ".ods", ".h5", ".hdf5", ".npy", ".pkl", ".mat", ".zip", ".feather")


def open_table(path: Path, expected: Collection[str]) -> Table:
    """`expected` holds column names by which to know the header of a text file."""
    suffix = _suffix(path)
    if path.is_dir():
        return MinariTable(path)
    if suffix in _PARQUET:
        return ParquetTable(path)
    if suffix == ".npz":
        return open_npz(path)
    if suffix in _NOT_READ:
        raise FileError(f"{path} is a {suffix} file. Save it as CSV, Parquet or npz.")
    from robomdp.logs.tables.text import CsvTable, JsonLinesTable  # these load Arrow's functions

    return JsonLinesTable(path) if suffix in _JSON_LINES else CsvTable(path, expected)


def is_table_file(path: Path) -> bool:
    """Whether a file is read when its folder is named."""
    return _suffix(path) in _IN_A_FOLDER


def read_table(
    path: PathLike, labels: Sequence[str], numbers: Sequence[str], flags: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """Read some columns of a small table file whole, as tolerantly as `estimate` does.

    Columns that the file lacks are left out. A column of `labels` comes back as integers if all
    its cells are, and otherwise as strings. An empty cell is refused, except among `flags`.
    """
    if not Path(path).is_file():
        raise FileError(f"There is no file {path}. Check the path.")
    table = open_table(Path(path), [*labels, *numbers, *flags])
    columns = {name: column for name in (*labels, *numbers, *flags) if (column := table.find(name))}
    parts: dict[str, list[np.ndarray]] = {name: [] for name in columns}
    for chunk in (read() for read in table.chunks(list(columns.values()) or table.names, 1 << 20)):
        for name, column in columns.items() if len(chunk) else ():
            read = (
                chunk.labels if name in labels else chunk.flags if name in flags else chunk.numbers
            )
            array, missing, texts = read(column)
            if missing is not None and missing.any():
                where = chunk.where(int(missing.argmax()), column)
                raise DataError(f"{where} is empty or NaN. Fill it in, or remove that row.")
            parts[name].append(array if texts is None else np.array(texts)[array])
    len(table.head)  # refuses a file with no rows
    whole = {name: np.concatenate(arrays) for name, arrays in parts.items()}
    for name in whole.keys() & set(labels):
        # Cells such as 01 and 001 are names, which would collide as numbers.
        if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", cell) for cell in np.unique(whole[name])):
            whole[name] = whole[name].astype(np.int64)
    return whole


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
