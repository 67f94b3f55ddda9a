"""Minari data sets."""

import json
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robomdp.errors import FileError
from robomdp.logs.flatten import leaves
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.frames import array_columns, arrow_column
from robomdp.logs.importers.table import ChunkReader, Table, no_rows


def open_minari(folder: Path, expected: Collection[str] = ()) -> Table:
    """`folder` is the data set's, or the `data` folder inside it."""
    inner = folder / "data"
    return MinariTable(inner if (inner / "metadata.json").is_file() else folder)


class MinariTable(Table):
    """Whole transitions, read by Minari itself from a folder or from an open data set."""

    def __init__(self, dataset: Any) -> None:
        if isinstance(dataset, Path):
            self.source = str(dataset)
            self._dataset = _load(dataset)
        else:
            self.source = f"Minari data set {dataset.id}"
            self._dataset = dataset
        first = next(self._episodes(), None)
        if not first:
            raise no_rows(self.source)
        self.names = list(first)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        parts: list[dict[str, np.ndarray]] = []
        start = end = 0
        for episode in self._episodes():
            parts.append(episode)
            end += len(episode["episode"])
            if end - start >= rows:
                yield partial(self._join, names, parts, range(start + 1, end + 1))
                parts = []
                start = end
        if parts:
            yield partial(self._join, names, parts, range(start + 1, end + 1))

    def _join(self, names: Sequence[str], parts: list[dict[str, Any]], row_numbers: range) -> Chunk:
        columns = {
            name: arrow_column(np.concatenate([part[name] for part in parts])) for name in names
        }
        return Chunk(self.source, columns, row_numbers)

    def _episodes(self) -> Iterator[dict[str, np.ndarray]]:
        try:
            is_robomdp_export = "robomdp_header" in self._dataset.storage.metadata
            for number, episode in enumerate(self._dataset.iterate_episodes()):
                states = dict(leaves(episode.observations, "state", top=False))
                arrays = {
                    "episode": np.full(len(episode.rewards), number),
                    **{name: array[:-1] for name, array in states.items()},
                    **dict(leaves(episode.actions, "action", top=False)),
                    "reward": np.ravel(episode.rewards),
                    **{f"next_{name}": array[1:] for name, array in states.items()},
                    "terminated": np.ravel(episode.terminations),
                    "truncated": np.ravel(episode.truncations),
                }
                if is_robomdp_export:
                    arrays["late"] = episode.infos["late"][1:]  # the first info is the reset's
                yield array_columns(arrays, self.source)
        except (OSError, KeyError) as error:
            raise _unreadable(self.source, error) from error


def _load(folder: Path) -> Any:
    try:
        from minari import MinariDataset

        metadata = json.loads((folder / "metadata.json").read_bytes())
        if not all(key in metadata for key in ("observation_space", "action_space")):
            raise FileError(
                f"{folder} does not describe its spaces, so Minari would run the environment that "
                "it names. If you trust it, open it with minari.load_dataset and pass that."
            )
        return MinariDataset(folder)
    except ImportError as error:
        raise FileError(
            f"{folder} is a Minari data set. To read it, run: pip install 'minari[hdf5,arrow]'"
        ) from error
    except (OSError, KeyError, TypeError, ValueError, AssertionError) as error:
        raise _unreadable(str(folder), error) from error


def _unreadable(source: str, error: Exception) -> FileError:
    return FileError(f"Minari cannot read {source} ({error!r}). Restore it from a copy.")
