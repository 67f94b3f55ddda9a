"""A text file, cut into blocks of whole lines that can be parsed side by side."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from robomdp.errors import FileError

BYTES_PER_ROW = 16  # a rough figure, which turns a number of rows into a block size
_SMALL_BLOCK_BYTES = 1 << 21
_MAX_LINES_IN_CELL = 100


class Block(NamedTuple):
    data: bytes
    lines: range  # their numbers in the file, from 1


class TextFile:
    """UTF-8, perhaps gzipped. With `content`, the path serves only as a name in errors."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self._content = content
        self._is_gzipped = path.suffix.lower() == ".gz"

    def first_lines(self, count: int) -> list[str]:
        """With their line ends as they are in the file."""
        with self._open() as file:
            return list(islice(io.TextIOWrapper(file, "utf-8", newline=""), count))

    def fits(self, size: int) -> bool:
        if self._content is None and not self._is_gzipped:
            with self._errors_explained():
                return self.path.stat().st_size <= size
        with self._open() as file:
            return not file.read(size + 1)[size:]

    def blocks(self, rows: int, skipped: tuple[str, ...] = ()) -> Iterator[Block]:
        """Up to about `rows` lines at a time, after the first lines, which are `skipped`."""
        line = 1 + len(skipped)
        with self._open() as file:
            file.read(len("".join(skipped).encode()))
            while True:
                size = rows * BYTES_PER_ROW
                if size < _SMALL_BLOCK_BYTES:
                    data = _read_characters(file, size)
                else:  # small blocks share the work evenly, and a long file needs fewer
                    data = file.read(min(size, max(_SMALL_BLOCK_BYTES, file.tell() // 4)))
                data += file.readline()
                if not data:
                    return
                if _count(data, b'"') % 2:  # a quoted cell continues on the next line
                    for rest in islice(file, _MAX_LINES_IN_CELL):
                        data += rest
                        if rest.count(b'"') % 2:
                            break
                n_lines = _count(data, b"\n") + (not data.endswith(b"\n"))
                yield Block(data, range(line, line + n_lines))
                line += n_lines

    def decode(self, data: bytes) -> str:
        """Every kind of line end becomes a line feed."""
        with self._errors_explained():
            return io.TextIOWrapper(io.BytesIO(data), "utf-8").read()

    @contextmanager
    def _open(self) -> Iterator[Any]:
        opener: Any = gzip.open if self._is_gzipped else open
        if self._content is not None:
            yield io.BytesIO(self._content)
            return
        with self._errors_explained(), opener(self.path, "rb") as file:
            if file.peek(3).startswith(codecs.BOM_UTF8):
                file.read(3)
            yield file

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise FileError(f"{self.path} is not UTF-8 text. Save it as CSV in UTF-8.") from error
        except (OSError, EOFError, zlib.error) as error:
            raise FileError(f"Cannot read {self.path}: {error}. Check the file.") from error


def _read_characters(file: Any, count: int) -> bytes:
    """So that the first rows, which set the period, are the same with any kind of line end."""
    data = b""
    while count > 0 and (more := file.read(count)):
        data += more
        count -= len(more.decode(errors="ignore")) - _count(more, b"\r")
    return data


def _count(data: bytes, byte: bytes) -> int:
    """Several times faster than `bytes.count`, and other threads can run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == byte[0])) if byte in data else 0
