"""LeRobot data sets of versions 2 and 3: Parquet files under `data/`, and `meta/info.json`."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from robomdp.errors import FileError
from robomdp.logs.importers.frames import TypedTable, flat_chunk
from robomdp.logs.importers.table import HEAD_ROWS, ChunkReader, no_rows

_VERSIONS = ("v2.", "v3.")
_STATES = ("observation.state", "observation.environment_state")


class LeRobotTable(TypedTable):
    """All the episodes as one time series. Images and videos are never read."""

    is_in_seconds = True

    def __init__(self, folder: Path, expected: Collection[str] = ()) -> None:
        self.source = str(folder)
        features = _features(folder / "meta" / "info.json")
        self._paths = sorted(folder.glob("data/*/[!.]*.parquet"))
        if not self._paths:
            raise FileError(f"{folder} has no Parquet files in data/. Download them too.")
        # Some writers store a single number, such as the reward, as a list of one.
        self._scalars = {
            name
            for name, feature in features.items()
            if feature.get("shape") == [1] and not name.startswith(("observation", "action"))
        }
        images = {name for name, feature in features.items() if feature.get("dtype") == "image"}
        with _open(self._paths[0]) as file:
            schema = file.schema_arrow
        names = [name for name in schema.names if name not in images]
        self._read_schema(self._unwrapped(schema.empty_table().select(names)).schema)

    def find(self, name: str) -> str | None:
        return super().find(name) or (super().find("next.reward") if name == "reward" else None)

    def expand(self, name: str) -> list[str]:
        if name == "state" and not super().expand(name):
            return [column for state in _STATES for column in self.expand(state)]
        return super().expand(name)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        for path in self._paths:
            start = 0
            for table in self._batches(path, self._stored_columns(names), rows):
                yield partial(flat_chunk, table, str(path), names, start)
                start += len(table)

    def _first_rows(self, name: str) -> pa.Table:
        for table in self._batches(self._paths[0], [name], HEAD_ROWS):
            return table
        raise no_rows(str(self._paths[0]))

    def _batches(self, path: Path, columns: list[str], rows: int) -> Iterator[pa.Table]:
        with _open(path) as file:
            lacking = set(columns) - set(file.schema_arrow.names)
            if lacking:
                raise FileError(f"{path} has no column '{min(lacking)}'. Restore it from a copy.")
            for batch in file.iter_batches(rows, columns=columns, use_threads=False):
                yield self._unwrapped(pa.table(batch))

    def _unwrapped(self, table: pa.Table) -> pa.Table:
        for index, field in enumerate(table.schema):
            if field.name in self._scalars and pa.types.is_nested(field.type):
                import pyarrow.compute as pc  # slow to load, and seldom needed

                table = table.set_column(index, field.name, pc.list_element(table[index], 0))
        return table


def _features(path: Path) -> dict[str, dict]:
    try:
        info = json.loads(path.read_bytes())
        version = str(info["codebase_version"])
        features = {name: dict(feature) for name, feature in info["features"].items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FileError(f"{path} is damaged ({error!r}). Restore it from a copy.") from error
    if not version.startswith(_VERSIONS):
        raise FileError(
            f"{path} is of LeRobot's version {version}, and only 2 and 3 are known. Convert the "
            "data set, or name its Parquet files."
        )
    return features


@contextmanager
def _open(path: Path) -> Iterator[ParquetFile]:
    try:
        with pa.OSFile(str(path)) as file:
            yield ParquetFile(file, pre_buffer=False, page_checksum_verification=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise FileError(
            f"{path} is damaged or is not Parquet ({error}). Download it again; in a Git clone, "
            "run `git lfs pull`."
        ) from error
