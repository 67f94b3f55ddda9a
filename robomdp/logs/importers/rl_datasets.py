"""The formats of offline reinforcement learning: Minari data sets, and npz with D4RL's keys."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robomdp.errors import DataError, FileError
from robomdp.logs.flatten import leaves
from robomdp.logs.importers.binary import ArrowTable, array_columns, arrow_column
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.table import ChunkReader, Table, no_rows

_D4RL = {
    "observations": "state",
    "actions": "action",
    "rewards": "reward",
    "next_observations": "next_state",
    "terminals": "terminated",
    "timeouts": "truncated",
}


def open_npz(path: Path) -> Table:
    """D4RL's keys get the usual column names. Other arrays of the same length keep theirs."""
    try:
        with np.load(path) as archive:
            if "robomdp" in archive:
                raise DataError(f"{path} is a model or a policy. Give the log that it came from.")
            names = [name for name in archive if not name.startswith(("infos", "metadata"))]
            arrays = {_D4RL.get(name, name): archive[name] for name in names}
    except DataError:
        raise
    except Exception as error:  # damage makes zipfile and NumPy raise a dozen kinds
        raise FileError(f"{path} is not an npz file of plain arrays ({error}).") from error
    for name in ("reward", "terminated", "truncated"):
        if name in arrays and arrays[name].shape[1:] == (1,):
            arrays[name] = arrays[name][:, 0]
    rows = arrays["state"].shape[:1] if "state" in arrays else None
    usable = {
        name: array
        for name, array in arrays.items()
        if array.ndim and (name in _D4RL.values() or rows in (None, array.shape[:1]))
    }
    return ArrowTable(usable, str(path))


def minari_folder(path: Path) -> Path | None:
    """The folder that holds a Minari data set's files, if `path` is it or its parent."""
    return next((f for f in (path / "data", path) if (f / "metadata.json").is_file()), None)


class MinariTable(Table):
    """Whole transitions, read by Minari itself from a folder or from an open data set."""

    def __init__(self, dataset: Any) -> None:
        if isinstance(dataset, Path):
            self.source, self._dataset = str(dataset), _load(dataset)
        else:
            self.source, self._dataset = f"Minari data set {dataset.id}", dataset
        if not (first := next(self._episodes(), None)):
            raise no_rows(self.source)
        self.names = list(first)

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        parts: list[dict[str, np.ndarray]] = []
        start = end = 0
        for episode in self._episodes():
            parts.append(episode)
            end += len(episode["episode"])
            if end - start >= rows:
                yield partial(self._joined, names, parts, range(start + 1, end + 1))
                parts, start = [], end
        if parts:
            yield partial(self._joined, names, parts, range(start + 1, end + 1))

    def _joined(self, names: Sequence[str], parts: list[dict[str, Any]], places: range) -> Chunk:
        columns = {n: arrow_column(np.concatenate([part[n] for part in parts])) for n in names}
        return Chunk(self.source, columns, places)

    def _episodes(self) -> Iterator[dict[str, np.ndarray]]:
        try:
            is_our_export = "robomdp_header" in self._dataset.storage.metadata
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
                if is_our_export:
                    arrays["late"] = episode.infos["late"][1:]
                yield array_columns(arrays, self.source)
        except (OSError, KeyError) as error:
            raise _unreadable(self.source, error) from error


def _load(folder: Path) -> Any:
    try:
        from minari import MinariDataset

        described = json.loads((folder / "metadata.json").read_bytes())
        if not all(key in described for key in ("observation_space", "action_space")):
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
