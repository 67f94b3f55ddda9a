"""Recognizing a table file that was counted before.

Unlike a log's, a table's episode ids are not unique across files, so whole files are compared.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from robomdp.errors import FileError, MismatchError
from robomdp.logs.importers.layout import USUAL_NAMES, Layout
from robomdp.logs.importers.registry import folder_marker, is_bag, open_table
from robomdp.logs.transitions import SUFFIX

_END_BYTES = 1 << 16


class FileRecord(BaseModel, frozen=True):
    place: str  # a digest of the path, so that a shared model does not reveal it
    size: int
    contents: str  # a digest of the size, the file's beginning and its end


class TableFiles:
    """Leaves out the files that were counted already. `new_items` holds the other sources.

    A file is left out if it has an earlier file's contents, and either its path or episode ids.
    """

    def __init__(
        self, items: Sequence[Any], in_model: Sequence[FileRecord], layout: Layout
    ) -> None:
        self._layout = layout
        self.new_items: list[Any] = []
        self.records = list(in_model)
        self.left_out: Counter[str] = Counter()
        self.notes: tuple[str, ...] = ()
        self._in_model = set(in_model)
        self._latest_by_path = {record.place: record for record in in_model}
        self._contents = {record.contents for record in in_model}
        for item in items:
            if (
                isinstance(item, Path)
                and item.suffix != SUFFIX
                and (item.is_file() or is_bag(item))
            ):
                self._add(item)
            else:
                self.new_items.append(item)

    def _add(self, path: Path) -> None:
        found = folder_marker(path) if path.is_dir() else None
        file = found[1] if found else path  # a ROS 2 bag's metadata has its times and counts
        record = _record(file, file.stat().st_size)
        looks_the_same = record.contents in self._contents
        if record in self._in_model or (looks_the_same and self._has_episode_ids(path)):
            self.left_out["files that were counted already"] += 1
            return
        earlier = self._latest_by_path.get(record.place)
        if earlier and earlier.size < record.size and _record(file, earlier.size) == earlier:
            raise MismatchError(
                f"{path} has grown since the model read it, and its first rows would count twice. "
                "Estimate a new model; --discretizer keeps this model's bins."
            )
        if looks_the_same and not self.notes:
            self.notes = (
                f"{path} looks the same as another file, and both are counted, since independent "
                "runs may be identical. If it is a copy, leave it out.",
            )
        self._contents.add(record.contents)
        self.records.append(record)
        self.new_items.append(path)

    def _has_episode_ids(self, path: Path) -> bool:
        if self._layout.episode is not None:
            return bool(self._layout.episode)
        if is_bag(path):  # its times tell it from any other
            return True
        table = open_table(path, self._layout.expected_names())
        return any(map(table.find, USUAL_NAMES["episode"]))


def _record(path: Path, size: int) -> FileRecord:
    """The record of the file's first `size` bytes."""
    try:
        with path.open("rb") as file:
            head = file.read(min(size, _END_BYTES))
            file.seek(size - len(head))
            tail = file.read(len(head))
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the file.") from error
    place = os.fsencode(path.resolve())
    contents = b"%d" % size + head + tail
    return FileRecord(place=_digest(place), size=size, contents=_digest(contents))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
