"""A table of any format: named columns that can be read in chunks."""

import fnmatch
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from robomdp.errors import ConfigError, DataError, unknown
from robomdp.logs.flatten import normalized_name
from robomdp.logs.importers.chunk import Chunk

HEAD_ROWS = 10_000
ChunkReader = Callable[[], Chunk]


class Table(ABC):
    source: str  # what errors call it
    names: Sequence[str]
    unusable: Mapping[str, DataError] = {}  # nested columns that cannot be flattened, and why

    @abstractmethod
    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        """Cut some columns into chunks of about `rows`, which any thread may then read."""

    @cached_property
    def head(self) -> Chunk:
        """The first rows, from which the kinds of the columns and the period are told."""
        readers = self.chunks(self.names, HEAD_ROWS)
        if chunk := next(filter(len, (read() for read in readers)), None):
            return chunk
        raise no_rows(self.source)

    def holds_text(self, name: str) -> bool | None:
        return self.head.holds_text(name)

    def find(self, name: str) -> str | None:
        """The column of this name, in whatever case and spacing."""
        alike = self._by_plain.get(normalized_name(name), [])
        found = [own for own in alike if own == name] or alike
        if len(found) > 1:
            raise DataError(f"{self.source} has {len(found)} columns '{name}'. Rename the others.")
        return found[0] if found else None

    def require(self, name: str) -> str:
        if column := self.find(name):
            return column
        raise ConfigError(f"{self.source}: {unknown('column', name, self.names)}")

    def expand(self, name: str) -> list[str]:
        """A name as it was given, or the plain names of a vector's entries or a pattern's matches.

        "obs" stands for obs_0, obs_1 and so on. So does "obs_*".
        """
        if self.find(name):
            return [name.strip()]
        if name in self.unusable:
            raise self.unusable[name]
        entry = re.compile(re.escape(normalized_name(name)) + r"[_.\[]?\d+\]?")
        names = list(self._by_plain)
        return [own for own in names if entry.fullmatch(own)] or fnmatch.filter(
            names, normalized_name(name)
        )

    @cached_property
    def _by_plain(self) -> dict[str, list[str]]:
        by_plain: dict[str, list[str]] = {}
        for name in self.names:
            by_plain.setdefault(normalized_name(name), []).append(name)
        return by_plain


def no_rows(source: str) -> DataError:
    return DataError(f"{source} has no rows of data. Leave it out, or check that it was saved.")
