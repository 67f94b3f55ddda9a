"""A column that moves to a temporary file when it grows, so that memory stays bounded."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from robomdp.errors import FileError

BLOCK = 1 << 17  # entries that are held, or worked on, at once


class Spool:
    """Append everything first. After that, any thread may read."""

    def __init__(self, dtype: type) -> None:
        self._dtype = np.dtype(dtype)
        self._parts: list[np.ndarray] = []
        self._path: Path | None = None
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, values: np.ndarray) -> None:
        self._parts.append(values.astype(self._dtype, copy=False))
        self._length += len(values)
        if self._length > BLOCK:
            self._move_to_disk()

    def read(self, start: int, stop: int) -> np.ndarray:
        return np.array(self.view()[start:stop])

    def blocks(self, length: int, overlap: int = 0) -> Iterator[np.ndarray]:
        """The first `length` entries. Each block repeats the last `overlap` of the one before."""
        for start in range(0, length, BLOCK):
            yield self.read(max(start - overlap, 0), min(start + BLOCK, length))

    def view(self) -> np.ndarray:
        """The whole column. What is read from it takes memory only until the view is dropped."""
        if self._path:
            return np.memmap(self._path, self._dtype, "r")
        if len(self._parts) != 1:
            self._parts = [np.concatenate([np.zeros(0, self._dtype), *self._parts])]
        return self._parts[0]

    def _move_to_disk(self) -> None:
        try:
            if self._path is None:
                descriptor, name = tempfile.mkstemp(prefix="robomdp-signal-")
                os.close(descriptor)
                self._path = Path(name)
                weakref.finalize(self, self._path.unlink, missing_ok=True)
            with self._path.open("ab") as file:
                file.writelines(np.ascontiguousarray(part).data for part in self._parts)
        except OSError as error:
            raise FileError(
                f"Cannot keep a long signal in {tempfile.gettempdir()}: {error.strerror}. Make "
                "room there, or set TMPDIR to another folder."
            ) from error
        self._parts = []
