"""HDF5 files: arrays with a row for each step, as in D4RL, or a group for each episode, as in
robomimic."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robomdp.errors import DataError, FileError, RobomdpError, short_list
from robomdp.logs.flatten import MAX_ENTRIES, entry_names
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.d4rl import COLUMN_OF_KEY
from robomdp.logs.importers.frames import arrow_column
from robomdp.logs.importers.table import ChunkReader, Table, no_rows

_EPISODE = "episode"
_MAX_AXES = 3  # an array with more holds images
_MAX_CHUNK_VALUES = 1 << 23
_KEYS_OF_STEPS = ("actions", "action", "observations", "state", "states")
_ONE_PER_STEP = ("rewards", "terminals", "timeouts", "dones")


class _Rows(NamedTuple):
    """Some of the rows of one group."""

    episode: int
    start: int
    stop: int


class Hdf5Table(Table):
    def __init__(self, path: Path, expected: Collection[str] = ()) -> None:
        self.source = str(path)
        self._path = path
        self._places: dict[str, tuple[str, int]] = {}  # by column: its array's key, and its entry
        self._widths: dict[str, int] = {}  # by key
        with self._open() as file:
            demos = _demos(file)
            self._groups = demos or ["/"]
            arrays = _arrays(file[self._groups[0]])
            self._counts_steps = next((key for key in _KEYS_OF_STEPS if key in arrays), None)
            if self._counts_steps is None:
                contents = short_list(list(file), 10) or "nothing"
                raise DataError(
                    f"{path} has neither `observations` and `actions`, as D4RL's files do, nor "
                    f"`data/demo_0`, as robomimic's do. It has {contents}. Read it with h5py, and "
                    "give `estimate` a dict of its arrays."
                )
            self._lengths = [len(file[group][self._counts_steps]) for group in self._groups]
            for key, array in arrays.items():
                self._add_columns(key, key if demos else COLUMN_OF_KEY.get(key, key), array.shape)
        if not sum(self._lengths):
            raise no_rows(self.source)
        self.names = [_EPISODE, *self._places] if demos else list(self._places)
        self.usual_done = "terminated" if demos else None  # as robomimic's learners take it

    def expand(self, name: str) -> list[str]:
        """Arrays go by their keys too, and the default state is all the observations."""
        for spelling in (name, COLUMN_OF_KEY.get(name, name), f"obs/{name}"):
            if found := super().expand(spelling):
                return found
        groups = ("obs/", "observations/") if name == "state" else (f"{name}/",)
        return [column for column in self.names if column.startswith(groups)]

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        keys = {self._places[name][0] for name in names if name in self._places}
        rows = min(rows, _MAX_CHUNK_VALUES // (1 + sum(self._widths[key] for key in keys)) + 1)
        parts = []
        first = end = 0
        for episode, length in enumerate(self._lengths):
            for start in range(0, length, rows):
                parts.append(_Rows(episode, start, min(start + rows, length)))
                end += parts[-1].stop - start
                if end - first >= rows:
                    yield partial(self._read, names, keys, parts, range(first + 1, end + 1))
                    parts = []
                    first = end
        if parts:
            yield partial(self._read, names, keys, parts, range(first + 1, end + 1))

    def _add_columns(self, key: str, name: str, shape: tuple[int, ...]) -> None:
        if shape[0] != self._lengths[0] and key not in COLUMN_OF_KEY:
            return
        width = math.prod(shape[1:])
        if len(shape) > _MAX_AXES or width > MAX_ENTRIES:
            problem = f"{self.source}: '{key}' has the shape {shape}. Reduce it to a few features."
            self.unusable = {**self.unusable, name: DataError(problem)}
            return
        is_single = len(shape) == 1 or (width == 1 and key in _ONE_PER_STEP)
        self._widths[key] = width
        for entry, column in enumerate(entry_names(name, () if is_single else (width,))):
            self._places[column] = (key, entry)

    def _read(
        self, names: Sequence[str], keys: Collection[str], parts: list[_Rows], row_numbers: range
    ) -> Chunk:
        with self._open() as file:
            arrays = {
                key: np.concatenate([self._slice(file, key, part) for part in parts])
                for key in keys
            }
        columns = {}
        for name in names:
            if name in self._places:
                key, entry = self._places[name]
                cells = arrays[key][:, entry]
            else:
                sizes = [part.stop - part.start for part in parts]
                cells = np.repeat([part.episode for part in parts], sizes)
            columns[name] = arrow_column(cells)
        return Chunk(self.source, columns, row_numbers)

    def _slice(self, file: Any, key: str, part: _Rows) -> np.ndarray:
        array = file[self._groups[part.episode]][key]
        expected = (self._lengths[part.episode], self._widths[key])
        if (len(array), math.prod(array.shape[1:])) != expected:
            raise DataError(
                f"{self.source}: {array.name} has the shape {array.shape}, and needs {expected}, "
                f"with as many rows as '{self._counts_steps}'. Correct the file."
            )
        cells = array.asstr() if array.dtype.kind == "O" else array
        return cells[part.start : part.stop].reshape(part.stop - part.start, -1)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            import h5py
        except ImportError as error:
            raise FileError(f"To read {self._path}, run: pip install 'robomdp[hdf5]'") from error
        try:
            with h5py.File(self._path, "r") as file:
                yield file
        except RobomdpError:
            raise
        except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise FileError(
                f"{self._path} is damaged, cut short or not HDF5 ({error}). Restore it from a copy."
            ) from error


def _demos(file: Any) -> list[str]:
    """The groups of robomimic's episodes, in the order of their numbers."""
    data = file.get("data")
    names = (
        [name for name in data if re.fullmatch(r"demo_\d+", name)] if hasattr(data, "keys") else []
    )
    return [f"data/{name}" for name in sorted(names, key=lambda name: int(name[5:]))]


def _arrays(group: Any) -> dict[str, Any]:
    """The arrays in a group and below it, by key. D4RL's `infos` and `metadata` are left out."""
    arrays = {}

    def visit(key: str, item: Any) -> None:
        if getattr(item, "shape", None) and not key.startswith(("infos", "metadata")):
            arrays[key] = item

    group.visititems(visit)
    return arrays
