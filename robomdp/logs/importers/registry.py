"""Opening a table's file by its suffix."""

from collections.abc import Collection
from pathlib import Path

from robomdp.errors import FileError
from robomdp.logs.importers.binary import ParquetTable
from robomdp.logs.importers.rl_datasets import MinariTable, open_npz
from robomdp.logs.importers.table import Table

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
    from robomdp.logs.importers.text import CsvTable, JsonLinesTable  # these load Arrow's functions

    return JsonLinesTable(path) if suffix in _JSON_LINES else CsvTable(path, expected)


def is_table_file(path: Path) -> bool:
    """Whether a file is read when its folder is named."""
    return _suffix(path) in _IN_A_FOLDER


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
