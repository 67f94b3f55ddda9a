"""Opening whatever `estimate` is given."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomdp.errors import ConfigError, DataError, FileError, MismatchError
from robomdp.logs.dataset import Dataset
from robomdp.logs.header import Header
from robomdp.logs.importers.binary import ArrowTable
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.registry import is_table_file, open_table
from robomdp.logs.importers.rl_datasets import MinariTable, minari_folder
from robomdp.logs.importers.table import Table
from robomdp.logs.reader import Log, LogFile, LogInMemory, find_log
from robomdp.logs.sources.log_dataset import LogDataset
from robomdp.logs.tables.dataset import TableDataset
from robomdp.logs.transitions import SUFFIX
from robomdp.user_code import UserFunction


def list_sources(source: Any) -> list[Any]:
    """The files and objects in one source or a list of them. What is named twice is listed once."""
    items = list({_identity(item): item for item in _items(source)}.values())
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
        _open(item, expected, f"table {place}" if len(items) > 1 else "the table")
        for place, item in enumerate(items, 1)
    ]
    tables = [item for item in opened if isinstance(item, Table)]
    logs = [item for item in opened if not isinstance(item, Table)]
    if not logs:
        if robots:
            raise ConfigError("`robot` chooses among logs, and a table names none. Leave it out.")
        return TableDataset(tables, layout, binned, angles, labels, features, reward)
    if tables:
        raise MismatchError(
            f"{logs[0].path} is a robomdp log and {tables[0].source} is a table, whose columns "
            "may mean something else. Estimate them apart, or export the log as a table first."
        )
    given = layout.given().keys() - {"state"}
    if given:
        raise ConfigError(
            f"`{min(given)}` describes a table, and a robomdp log describes itself. Leave it out."
            + (" A reward function is written as file.py:function." if "reward" in given else "")
        )
    return LogDataset(logs, features, reward, any_settings, robots, episodes_in_model)


def _items(source: Any) -> Iterator[Any]:
    """Unpack lists and folders."""
    first = source[0] if isinstance(source, list | tuple) and source else None
    if isinstance(first, Mapping) and any(map(np.isscalar, first.values())):  # one dict a row
        names = dict.fromkeys(name for row in source for name in row)
        yield {name: [row.get(name) for row in source] for name in names}
    elif isinstance(source, list | tuple) and not isinstance(first, Header):
        for item in source:
            yield from _items(item)
    elif isinstance(source, str | os.PathLike):
        yield from _paths(Path(source))
    elif isinstance(source, Iterator) and not hasattr(source, "__arrow_c_stream__"):
        yield from _items(list(source))
    else:
        yield source


def _paths(path: Path) -> list[Path]:
    try:
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise FileError(f"There is no file or folder {path}. Check the path.")
        if logs := find_log(path):
            return logs
        if folder := minari_folder(path):
            return [folder]
        files = [file for file in sorted(path.glob("[!.]*")) if is_table_file(file)]
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if not files:
        raise FileError(
            f"There is no log and no table in {path}. Name the files, or record a log with "
            f"`robomdp run --log {path}`."
        )
    return files


def _identity(item: Any) -> object:
    if isinstance(item, Path):
        return (status := item.stat()).st_dev, status.st_ino or item.resolve()
    return id(item[1] if isinstance(item, tuple) else item)


def _open(item: Any, expected: Collection[str], name: str) -> Table | Log:
    if isinstance(item, Path):
        return LogFile(item) if item.suffix == SUFFIX else open_table(item, expected)
    if isinstance(item, tuple):
        return LogInMemory(*item)
    if hasattr(item, "iterate_episodes"):
        return MinariTable(item)
    kinds = ("iloc", "collect", "__arrow_c_stream__", "__arrow_c_array__")
    if not isinstance(item, Mapping) and not any(hasattr(item, kind) for kind in kinds):
        raise ConfigError(
            f"An object of type {type(item).__name__} is no source of transitions. Give a path, "
            "a data frame, a dict of columns, or a list of these."
        )
    try:
        return ArrowTable(item, name)
    except (pa.ArrowException, TypeError, AttributeError) as error:
        raise DataError(f"The table cannot be read ({error}). Give plain columns.") from error
