"""The file formats that can be read as tables.

A new format is one module with a function `open(path, expected) -> Table`, and one line in
`IMPORTERS`. `expected` holds likely column names, for a format whose header must be searched for.
A format that fits in memory can return an `ArrowTable` of its columns.

The command line's help imports this module, so it imports no library.
"""

import pkgutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from robomdp.errors import FileError, RobomdpError, or_list

if TYPE_CHECKING:
    from robomdp.logs.importers.table import Table


@dataclass(frozen=True)
class Importer:
    """A format, and how to recognize it."""

    name: str  # for help and error messages
    opener: str  # "module:function", imported on first use. A leading dot means this package
    suffixes: tuple[str, ...] = ()  # of its files, which are also read when their folder is given
    # Other kinds of file have these suffixes too, so such a file is read only if it is named.
    shared_suffixes: tuple[str, ...] = ()
    folder_markers: tuple[str, ...] = ()  # a folder has this format if it matches one such glob
    marker_text: str = ""  # and if that file holds this text
    is_bag: bool = False  # it holds topics. Its opener takes a path, and gives a `Bag`


_CSV = Importer("CSV", ".delimited:CsvTable", (".csv",))  # also reads files of any unknown suffix
IMPORTERS = [
    _CSV,
    Importer("TSV", ".delimited:CsvTable", (".tsv",)),
    Importer("JSON Lines", ".json_lines:JsonLinesTable", (".jsonl", ".ndjson"), (".json",)),
    Importer("Parquet", ".parquet:ParquetTable", (".parquet", ".pq")),
    Importer("Feather", ".frames:open_feather", shared_suffixes=(".feather", ".arrow")),
    Importer("xlsx", ".excel:open_workbook", shared_suffixes=(".xlsx",)),
    Importer("D4RL npz", ".d4rl:open_npz", shared_suffixes=(".npz",)),
    Importer(
        "Minari", ".minari:open_minari", folder_markers=("data/metadata.json", "metadata.json")
    ),
    Importer("HDF5", ".hdf5:Hdf5Table", shared_suffixes=(".hdf5", ".h5")),
    Importer(
        "LeRobot",
        ".lerobot:LeRobotTable",
        folder_markers=("meta/info.json",),
        marker_text="codebase_version",
    ),
    Importer(
        "ROS 1 bag",
        "robomdp.logs.bags.ros1:Ros1Bag",
        shared_suffixes=(".bag", ".active"),
        is_bag=True,
    ),
    Importer(
        "ROS 2 bag",
        "robomdp.logs.bags.ros2:Ros2Bag",
        shared_suffixes=(".db3",),
        folder_markers=("metadata.yaml",),
        marker_text="rosbag2_bagfile_information",
        is_bag=True,
    ),
    Importer(
        "MCAP", "robomdp.logs.bags.mcap_file:McapFile", shared_suffixes=(".mcap",), is_bag=True
    ),
]
# Unless an importer claims one of these, it is refused instead of being read as text.
_BINARY_SUFFIXES = (".xls", ".ods", ".npy", ".pkl", ".mat", ".zip")


def format_names() -> str:
    """Such as "CSV, Parquet or Minari"."""
    return or_list([importer.name for importer in IMPORTERS])


def open_table(path: Path, expected: Collection[str]) -> "Table":
    """Open a file by its suffix, or a folder by its contents."""
    importer = find_importer(path)
    name = importer.opener
    opener = pkgutil.resolve_name(f"{__package__}{name}" if name.startswith(".") else name)
    try:
        return opener(path, expected)
    except RobomdpError:
        raise
    except (OSError, ValueError) as error:
        raise FileError(
            f"{path} cannot be read as {importer.name} ({error}). Check the file."
        ) from error


def is_table_file(path: Path) -> bool:
    """Whether a file is read when its folder is given."""
    suffix = _suffix(path)
    return any(suffix in importer.suffixes for importer in IMPORTERS)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        found = folder_marker(path)
        return found is not None and found[0].is_bag
    suffix = _suffix(path)
    return any(item.is_bag and suffix in item.shared_suffixes for item in IMPORTERS)


def folder_marker(folder: Path) -> tuple[Importer, Path] | None:
    """If the whole folder is one data set: its importer, and the file that shows the format."""
    for importer in IMPORTERS:
        for pattern in importer.folder_markers:
            for marker in sorted(folder.glob(pattern)):
                if importer.marker_text.encode() in marker.read_bytes():
                    return importer, marker
    return None


def find_importer(path: Path) -> Importer:
    if path.is_dir():
        found = folder_marker(path)
        if found is None:
            raise FileError(f"{path} is a folder of no known format. Give {format_names()}.")
        return found[0]
    suffix = _suffix(path)
    for importer in IMPORTERS:
        if suffix in importer.suffixes + importer.shared_suffixes:
            return importer
    if suffix in _BINARY_SUFFIXES:
        raise FileError(f"{path} is a {suffix} file. Save it as {format_names()}.")
    return _CSV


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix
