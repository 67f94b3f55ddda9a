"""Listing the files and objects that were given, and opening them as one `Dataset`."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomdp.errors import ConfigError, DataError, FileError, MismatchError
from robomdp.logs.dataset import Dataset
from robomdp.logs.header import Header
from robomdp.logs.importers.frames import ArrowTable
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.minari import MinariTable
from robomdp.logs.importers.registry import (
    folder_marker,
    format_names,
    is_bag,
    is_table_file,
    open_table,
)
from robomdp.logs.importers.table import Table
from robomdp.logs.reader import Log, LogFile, LogInMemory, find_log
from robomdp.logs.signals.detection import hold_signals
from robomdp.logs.sources.log_dataset import LogDataset
from robomdp.logs.tables.dataset import TableDataset
from robomdp.logs.transitions import SUFFIX
from robomdp.user_code import UserFunction


def list_sources(source: Any) -> list[Any]:
    """The files and objects in one source or a list of them. What is named twice is listed once."""
    items = list({_unique_key(item): item for item in _unpack(source)}.values())
    if not items:
        raise ConfigError("The list of sources is empty. Give a log, a file or a table.")
    return items


def open_sources(
    items: Sequence[Any],
    layout: Layout,
    binned: Sequence[str],
    angles: Sequence[str],
    labels: Mapping[str, Sequence[str]] | None,
    features: Mapping[str, UserFunction],
    reward: UserFunction | None,
    any_settings: bool = False,
    robots: Sequence[str] = (),
    episodes_in_model: np.ndarray | None = None,
) -> Dataset:
    """Open what `list_sources` has found."""
    expected = [*layout.expected_names(), *binned]
    opened = [
        _open(item, expected, f"table {number}" if len(items) > 1 else "the table")
        for number, item in enumerate(items, 1)
    ]
    bags = [item for item in opened if isinstance(item, Path)]
    tables = [item for item in opened if isinstance(item, Table)]
    logs = [item for item in opened if not isinstance(item, Table | Path)]
    if not logs:
        if robots:
            raise ConfigError("`robot` chooses among logs, and a table names none. Leave it out.")
        notes: tuple[str, ...] = ()
        named = [name for name in binned if name not in features]
        if bags or hold_signals(tables, layout, named):
            from robomdp.logs.signals.opening import align_sources  # most sources need none of it

            to_align = replace(layout, reward="") if reward else layout
            tables, layout, notes = align_sources(bags, tables, to_align, named)
        elif layout.done is None and tables[0].usual_done:
            layout = replace(layout, done=tables[0].usual_done)
        dataset = TableDataset(tables, layout, binned, angles, labels, features, reward)
        dataset.alignment_notes = notes
        return dataset
    if tables or bags:
        other = tables[0].source if tables else bags[0]
        raise MismatchError(
            f"{logs[0].path} is a robomdp log and {other} is a table, whose columns "
            "may mean something else. Export the log as a table first, or use each by itself."
        )
    given = layout.given().keys() - {"state"}
    if given:
        message = (
            f"`{min(given)}` describes a table, and a robomdp log describes itself. Leave it out."
        )
        if "reward" in given:
            message += " A reward function is written as file.py:function."
        raise ConfigError(message)
    return LogDataset(logs, features, reward, any_settings, robots, episodes_in_model)


def _unpack(source: Any) -> Iterator[Any]:
    """Unpack lists and folders."""
    first = source[0] if isinstance(source, list | tuple) and source else None
    is_list_of_rows = isinstance(first, Mapping) and any(map(np.isscalar, first.values()))
    if is_list_of_rows:
        names = dict.fromkeys(name for row in source for name in row)
        yield {name: [row.get(name) for row in source] for name in names}
    elif isinstance(source, list | tuple) and not isinstance(first, Header):
        for item in source:
            yield from _unpack(item)
    elif isinstance(source, str | os.PathLike):
        yield from _paths(Path(source))
    elif isinstance(source, Iterator) and not hasattr(source, "__arrow_c_stream__"):
        yield from _unpack(list(source))
    else:
        yield source


def _paths(path: Path) -> list[Path]:
    try:
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise FileError(f"There is no file or folder {path}. Check the path.")
        logs = find_log(path)
        if logs:
            return logs
        if folder_marker(path):
            return [path]
        members = sorted(path.glob("[!.]*"))
        files = list(filter(is_table_file, members)) or list(filter(is_bag, members))
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not files:
        raise FileError(
            f"There is no log and no table in {path}. Name the files ({format_names()}), or "
            f"record a log with `robomdp run --log {path}`."
        )
    return files


def _unique_key(item: Any) -> object:
    """The same for two names of one file or data set, and for one object that is given twice."""
    if not isinstance(item, Path):
        return id(item[1] if isinstance(item, tuple) else item)
    found = folder_marker(item) if item.is_dir() else None
    file = found[1] if found else item
    status = file.stat()
    return status.st_dev, status.st_ino or file.resolve()  # some file systems have no inodes


def _open(item: Any, expected: Collection[str], name: str) -> Table | Log | Path:
    """A bag stays a path, to be opened with the code for signals."""
    if isinstance(item, Path):
        if is_bag(item):
            return item
        return LogFile(item) if item.suffix == SUFFIX else open_table(item, expected)
    if isinstance(item, tuple):
        return LogInMemory(*item)
    if hasattr(item, "iterate_episodes"):
        return MinariTable(item)
    frame_attributes = ("iloc", "collect", "__arrow_c_stream__", "__arrow_c_array__")
    is_frame = any(hasattr(item, attribute) for attribute in frame_attributes)
    if not (is_frame or isinstance(item, Mapping)):
        raise ConfigError(
            f"An object of type {type(item).__name__} is not a source of transitions. Give a path, "
            "a data frame, a dict of columns, or a list of these."
        )
    try:
        return ArrowTable(item, name)
    except (pa.ArrowException, TypeError, AttributeError) as error:
        raise DataError(f"The table cannot be read ({error}). Give plain columns.") from error
