"""Finding any step of a log at once. The log is read through in the background, and not kept."""

import bisect
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import chain, islice

import numpy as np

from robomdp.errors import DataError, RobomdpError
from robomdp.logs.header import Header, require_poolable
from robomdp.logs.reader import LogFile
from robomdp.logs.transitions import Transitions, rebatch
from robomdp.runtime.viewers.poses import displacements, floor_path, known_places

_CHUNK_ROWS = 4096
_BYTES_KEPT = 128 << 20  # of batches that were read lately
_REINDEXING_S = 1.0


@dataclass(frozen=True)
class _Columns:
    """What is kept of each row: about 60 bytes."""

    number: np.ndarray  # among all the rows of the log's files
    episode: np.ndarray
    step: np.ndarray
    seed: np.ndarray
    action: np.ndarray  # 0 for joint targets
    terminated: np.ndarray
    late: np.ndarray
    known_place: np.ndarray
    displacement: np.ndarray


class EpisodeOrder:
    """The rows episode by episode, each step once. A *place* is an index into this order."""

    def __init__(self, chunks: Sequence[_Columns]) -> None:
        names = [item.name for item in fields(_Columns)]
        joined = {name: np.concatenate([getattr(each, name) for each in chunks]) for name in names}
        _, first_rows, episodes = np.unique(
            joined["episode"], return_index=True, return_inverse=True
        )
        keys = (first_rows[episodes] << 32) + joined["step"]
        keys, order = np.unique(keys, return_index=True)
        self.columns = _Columns(**{name: column[order] for name, column in joined.items()})
        self.starts = np.append(np.flatnonzero(np.diff(keys >> 32, prepend=-1)), len(keys))
        self.falls = np.flatnonzero(self.columns.terminated)
        self.late_steps = np.flatnonzero(self.columns.late)
        self.path = lru_cache(2)(self._path)

    def __len__(self) -> int:
        return int(self.starts[-1])

    @property
    def episodes(self) -> int:
        return len(self.starts) - 1

    def places(self, episode: int) -> range:
        return range(*self.starts[episode : episode + 2].tolist())

    def episode_at(self, place: int) -> int:
        return int(self.starts.searchsorted(place, "right")) - 1

    def _path(self, episode: int) -> np.ndarray:
        rows = slice(*self.starts[episode : episode + 2])
        return floor_path(
            self.columns.known_place[rows].astype(float), self.columns.displacement[rows]
        )


class IndexedLog:
    """`order` grows while `read_through` runs. An episode keeps its number as it does."""

    def __init__(self, files: Sequence[LogFile]) -> None:
        self.files = files
        for file in files[1:]:
            subject = f"{files[0].path} and {file.path}"
            require_poolable(files[0].header, file.header, subject, "View each file by itself.")
        self.problem: str | None = None
        self.is_read = threading.Event()
        self._first_numbers: list[int] = []  # of each batch
        self._locations: list[tuple[LogFile, int, int]] = []  # its file, position and first byte
        self._recent: dict[int, Transitions] = {}
        self._lock = threading.Lock()
        self._unread = self._chunks()
        self._read = [next(self._unread, None) or _refuse_empty(files)]
        self.order = EpisodeOrder(self._read)

    @property
    def header(self) -> Header:
        return self.files[0].header

    def read_through(self) -> None:
        """Any thread may call this. The steps before any damage stay available."""
        if self.is_read.is_set():
            return
        indexed_at_s = time.monotonic()
        try:
            for chunk in self._unread:
                self._read.append(chunk)
                if time.monotonic() - indexed_at_s > _REINDEXING_S:
                    self.order = EpisodeOrder(self._read)
                    indexed_at_s = time.monotonic()
        except RobomdpError as error:
            self.problem = str(error)
        self.order = EpisodeOrder(self._read)
        self._read = []
        self.is_read.set()

    def rows(self, order: EpisodeOrder, places: range) -> Transitions:
        numbers = order.columns.number[places.start : places.stop]
        batches = np.array(
            [bisect.bisect(self._first_numbers, each) - 1 for each in numbers.tolist()]
        )
        runs = np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(batches)) + 1)
        parts = []
        for run in runs:
            batch = int(batches[run[0]])
            parts.append(self._batch(batch)[numbers[run] - self._first_numbers[batch]])
        return Transitions.join(parts)

    def numbered_batches(self) -> Iterator[tuple[int, Transitions]]:
        """The whole log again, each batch after the number of its first row."""
        number = 0
        for file in self.files:
            for batch in rebatch((batch for _, batch in file.located_batches()), _CHUNK_ROWS):
                yield number, batch
                number += len(batch)

    def _batch(self, index: int) -> Transitions:
        with self._lock:
            batch = self._recent.pop(index, None)
            if batch is None:
                file, position, start = self._locations[index]
                batch = file.batch_at(position, start)
            self._recent[index] = batch
            row_bytes = sum(column[0].nbytes for column in batch.columns().values())
            while len(self._recent) > np.clip(_BYTES_KEPT // (row_bytes * len(batch)), 1, 256):
                del self._recent[next(iter(self._recent))]
            return batch

    def _chunks(self) -> Iterator[_Columns]:
        """The log's first batch comes alone, so that there is soon something to show."""
        number = 0
        for file in self.files:
            batches = self._noting_locations(file, number)
            for rows in chain(islice(batches, number == 0), rebatch(batches, _CHUNK_ROWS)):
                numbers = np.arange(number, number + len(rows))
                number += len(rows)
                is_kept = ~np.isin(rows.episode, file.discarded)
                if is_kept.any():
                    yield _kept_columns(rows, numbers, file.header, is_kept)

    def _noting_locations(self, file: LogFile, number: int) -> Iterator[Transitions]:
        for position, (start, batch) in enumerate(file.located_batches()):
            self._locations.append((file, position, start))
            self._first_numbers.append(number)
            number += len(batch)
            yield batch


def _kept_columns(
    rows: Transitions, numbers: np.ndarray, header: Header, is_kept: np.ndarray
) -> _Columns:
    columns = _Columns(
        number=numbers,
        episode=rows.episode,
        step=rows.step,
        seed=rows.seed,
        action=rows.action if rows.action.ndim == 1 else np.zeros(len(rows), np.int32),
        terminated=rows.terminated,
        late=rows.late,
        known_place=known_places(rows).astype(np.float32),
        displacement=displacements(rows, header).astype(np.float32),
    )
    return _Columns(**{name: column[is_kept] for name, column in vars(columns).items()})


def _refuse_empty(files: Sequence[LogFile]) -> _Columns:
    raise DataError(f"The log in {files[0].path.parent} holds no steps. Record some first.")
