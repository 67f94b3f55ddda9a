"""A table of any format: named columns that can be read in chunks."""

import fnmatch
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

from robomdp.errors import ConfigError, DataError, unknown
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.chunk import Chunk

HEAD_ROWS = 10_000  # how many rows are inspected to find column types and the period
ChunkReader = Callable[[], Chunk]  # reads one chunk when called


class Table(ABC):
    """What an importer returns."""

    source: str  # its name in error messages
    names: Sequence[str]  # of its columns
    is_in_seconds = False  # the format says so of its times
    usual_done: Literal["terminated"] | None = None  # what `done` means, if the format says so
    unusable: Mapping[str, DataError] = {}  # nested columns that cannot be flattened, and why

    @abstractmethod
    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        """Split the named columns into chunks of about `rows` rows. Any thread may read one."""

    def typed_chunks(
        self, names: Sequence[str], rows: int, labels: Collection[str]
    ) -> Iterator[ChunkReader]:
        """Like `chunks`, but only `labels` must keep their spelling. Text is then read faster."""
        return self.chunks(names, rows)

    @cached_property
    def head(self) -> Chunk:
        """The first rows, from which the column types and the period are inferred."""
        for read in self.chunks(self.names, HEAD_ROWS):
            chunk = read()
            if len(chunk):
                return chunk
        raise no_rows(self.source)

    def forget_head(self) -> None:
        """Free the first rows. They are read again if they are needed."""
        self.__dict__.pop("head", None)

    def holds_text(self, name: str) -> bool | None:
        return self.head.holds_text(name)

    def find(self, name: str) -> str | None:
        """The column of this name, ignoring case and spacing."""
        alike = self._by_normalized_name.get(normalized_name(name), [])
        found = [column for column in alike if column == name] or alike
        if len(found) > 1:
            raise DataError(f"{self.source} has {len(found)} columns '{name}'. Rename the others.")
        return found[0] if found else None

    def require(self, name: str) -> str:
        column = self.find(name)
        if column:
            return column
        raise ConfigError(f"{self.source}: {unknown('column', name, self.names)}")

    def expand(self, name: str) -> list[str]:
        """The column `name`, or else the normalized names of a vector or a pattern's matches.

        "obs" stands for obs_0, obs_1 and so on. So does "obs_*".
        """
        if self.find(name):
            return [name.strip()]
        if name in self.unusable:
            raise self.unusable[name]
        pattern = normalized_name(name)
        entry = re.compile(re.escape(pattern) + r"[_.\[]?\d+\]?")
        columns = list(self._by_normalized_name)
        entries = [column for column in columns if entry.fullmatch(column)]
        return entries or fnmatch.filter(columns, pattern)

    @cached_property
    def _by_normalized_name(self) -> dict[str, list[str]]:
        by_normalized_name: dict[str, list[str]] = {}
        for name in self.names:
            by_normalized_name.setdefault(normalized_name(name), []).append(name)
        return by_normalized_name


def no_rows(source: str) -> DataError:
    return DataError(f"{source} has no rows of data. Leave it out, or check that it was saved.")
