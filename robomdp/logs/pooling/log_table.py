"""A whole log as one Arrow table."""

import json
import os
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

import pyarrow as pa

from robomdp.errors import ConfigError, MismatchError, short_list, unknown
from robomdp.files import PathLike
from robomdp.logs.arrow import to_arrow
from robomdp.logs.dataset import batch_rows
from robomdp.logs.header import Header, require_poolable
from robomdp.logs.identity import group_by_robot
from robomdp.logs.pooling.duplicates import DistinctEpisodes
from robomdp.logs.pooling.robots import robots_of
from robomdp.logs.reader import UNFINISHED_FILES, LogFile, open_log
from robomdp.logs.transitions import Transitions

_STANDARD_COLUMNS = [field.name for field in fields(Transitions) if field.name != "channels"]


def read_log(
    path: PathLike | Sequence[PathLike], *, channels: str | Sequence[str] | None = None
) -> pa.Table:
    """Read a log as one Arrow table, with a transition in each row.

    Every checksum is verified. Discarded episodes are left out, and an episode that is in two
    files, as after copying one, appears once. Everything else that was recorded is there, even
    what `estimate` keeps apart: the rows of different robots, and runs that repeat a seed.

    Args:
        path: A log folder, one file of it, a folder that `learn` made, or a list of these.
        channels: The names of the channels to read, to save memory. By default, all of them.

    Returns:
        The log's columns, then `robot` and `policy`, which name what made each row, and then a
        column for each channel. A column is null in the rows of a file that does not have it.
        The schema's metadata holds two JSON objects. `robomdp.header` is the first file's header,
        with the channels of all files. `robomdp.left_out` counts what was left out, by cause.

    Raises:
        FileError: There is no log, or a file is damaged. A file that is only cut short, or still
            being written, gives its whole batches and a warning.
        MismatchError: The files differ in what their states, actions or rewards mean.

    Example:
        >>> import robomdp
        >>> _ = robomdp.run("tripod", robot="mujoco", steps=4, seed=0, log="runs/tripod")
        >>> table = robomdp.read_log("runs/tripod")
        >>> table["step"].to_pylist()
        [0, 1, 2, 3]
        >>> table.column_names[-2:]
        ['contacts', 'pose']
    """
    files = _open_files(path)
    for file in files[1:]:
        subject = f"{files[0].path} and {file.path}"
        require_poolable(files[0].header, file.header, subject, "Read them separately.")
    channel_names = _choose_channels(files, channels)
    robot_names = {
        identity.name: group[0].name  # an older log's identity says less, so its own name differs
        for group in group_by_robot(robots_of(files))
        for identity in group
    }

    distinct = DistinctEpisodes(files, keep_repeats=True)
    tables = []
    for number, file in enumerate(files):
        table = _read_file(file, distinct, number, channel_names)
        robot = robot_names[file.header.robot_identity.name]
        table = table.append_column("robot", pa.repeat(robot, len(table)))
        tables.append(table.append_column("policy", pa.repeat(file.header.policy, len(table))))
    table = _concatenate(tables)

    unfinished = [str(file.path) for file in files if file.left_out[UNFINISHED_FILES]]
    if unfinished:
        warnings.warn(
            f"Cut short or still being written: {short_list(unfinished, 3)}. The rows up to the "
            "last whole batch were read.",
            stacklevel=2,
        )
    left_out: Counter[str] = sum((file.left_out for file in files), distinct.left_out)
    metadata = {
        "robomdp.header": _common_header(files, channel_names).model_dump_json(),
        "robomdp.left_out": json.dumps(left_out),
    }
    standard = [name for name in _STANDARD_COLUMNS if name in table.column_names]
    table = table.select([*standard, "robot", "policy", *channel_names])
    return table.replace_schema_metadata(metadata)


def _open_files(path: PathLike | Sequence[PathLike]) -> list[LogFile]:
    paths: list[Any] = list(path) if isinstance(path, list | tuple) else [path]
    if not paths or not all(isinstance(item, str | os.PathLike) for item in paths):
        raise ConfigError(f"The log is {path!r:.80}. Give its path, or a list of paths.")
    return [file for item in paths for file in open_log(item)]


def _choose_channels(files: Sequence[LogFile], wanted: str | Sequence[str] | None) -> list[str]:
    # From the columns, since a header of format 1 does not list its channels.
    columns = dict.fromkeys(name for file in files for name in file.schema.names)
    stored = [name for name in columns if name not in _STANDARD_COLUMNS]
    if wanted is None:
        return stored
    names = [wanted] if isinstance(wanted, str) else list(dict.fromkeys(wanted))
    for name in names:
        if name not in stored:
            remedy = "The config key log.channels says which ones are recorded."
            raise ConfigError(f"{unknown('channel', name, stored)} {remedy}")
    return names


def _read_file(
    file: LogFile, distinct: DistinctEpisodes, number: int, channels: Collection[str]
) -> pa.Table:
    wanted = {*_STANDARD_COLUMNS, *channels}
    schema = pa.schema([field for field in file.schema if field.name in wanted])
    size = batch_rows(4 * len(file.header.meaning.state_names))
    batches = []
    for batch, _ in distinct.batches(number, size, channels):
        columns = batch.columns()
        batches.append(pa.record_batch([to_arrow(columns[name]) for name in schema.names], schema))
    return pa.Table.from_batches(batches, schema)


def _concatenate(tables: list[pa.Table]) -> pa.Table:
    """Missing columns become null, and lists of different lengths become variable-length lists."""
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise MismatchError(
            f"The files store a column in ways that do not fit together ({error}). Read them "
            "separately, or name the channels to read with channels=[...]."
        ) from error


def _common_header(files: Sequence[LogFile], channel_names: Sequence[str]) -> Header:
    described = {channel.name: channel for file in files for channel in file.header.channels}
    channels = tuple(described[name] for name in channel_names if name in described)
    return files[0].header.model_copy(update={"channels": channels})
