"""npz files of arrays, with D4RL's keys or with column names of their own."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from robomdp.errors import DataError, FileError
from robomdp.logs.importers.frames import ArrowTable
from robomdp.logs.importers.table import Table

COLUMN_OF_KEY = {
    "observations": "state",
    "actions": "action",
    "rewards": "reward",
    "next_observations": "next_state",
    "terminals": "terminated",
    "timeouts": "truncated",
}


def open_npz(path: Path, expected: Collection[str] = ()) -> Table:
    """D4RL's keys get the usual column names. Other arrays of the same length keep theirs."""
    try:
        with np.load(path) as archive:
            if "robomdp" in archive:
                raise DataError(f"{path} is a model or a policy. Give the log that it came from.")
            names = [name for name in archive if not name.startswith(("infos", "metadata"))]
            arrays = {COLUMN_OF_KEY.get(name, name): archive[name] for name in names}
    except DataError:
        raise
    except Exception as error:  # zipfile and NumPy raise many kinds on a damaged file
        raise FileError(f"{path} is not an npz file of plain arrays ({error}).") from error
    for name in ("reward", "terminated", "truncated"):
        if name in arrays and arrays[name].shape[1:] == (1,):
            arrays[name] = arrays[name][:, 0]
    length = arrays["state"].shape[:1] if "state" in arrays else None
    usable = {}
    for name, array in arrays.items():
        has_a_value_per_row = length is None or array.shape[:1] == length
        if array.ndim > 0 and (has_a_value_per_row or name in COLUMN_OF_KEY.values()):
            usable[name] = array
    return ArrowTable(usable, str(path))
