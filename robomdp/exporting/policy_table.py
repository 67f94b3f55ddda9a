"""A policy as a table that a person can read."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from robomdp.analysis.readable.cell_words import CellWords
from robomdp.errors import FileError
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.model import load_model
from robomdp.estimation.policy import Policy
from robomdp.exporting.csv_files import write_csv
from robomdp.logs.header import Header


def write_policy_csv(path: Path, policy: Policy, header: Header | None) -> None:
    """One row for each known state, and with a horizon for each step."""
    table = policy.to_arrow()
    columns = _cell_columns(policy, header) if header else {}
    states = np.tile(np.arange(len(policy.cells)), len(policy.table))
    for name, values in columns.items():
        table = table.append_column(name, pa.array(values).take(states))
    write_csv(path, table.combine_chunks().to_batches())


def header_of(policy: Policy, file: Path) -> Header | None:
    """That of the model beside the policy's file, which names a robot's legs. Or a bare one."""
    if policy.meaning is None:
        return None
    with suppress(FileError):
        model = load_model(file.with_name("model.npz"))
        if model.meaning == policy.meaning:
            return model.provenance.header
    return Header(meaning=policy.meaning, robot="unknown")


def _cell_columns(policy: Policy, header: Header) -> dict[str, list | np.ndarray]:
    """Each cell in words, and then its centre or its ranges."""
    discretizer = policy.discretizer
    if discretizer is None or not discretizer.states.binned:
        return {}
    words = CellWords(discretizer, policy.cells, header, follows_actions=policy.follows_commands)
    columns: dict[str, list | np.ndarray] = {
        "meaning": [words.text(state) for state in range(len(policy.cells))]
    }
    if isinstance(discretizer.states, Clusters):
        centres = discretizer.states.centre_values()
        return columns | {
            f"{name}_centre": each[policy.cells[:, 0]] for name, each in centres.items()
        }
    ranges = [
        discretizer.states.ranges(cell)
        for cell in policy.cells[:, : discretizer.states.width].tolist()
    ]
    for name in discretizer.states.binned:
        columns[f"{name}_from"] = [float(each[name][0]) for each in ranges]
        columns[f"{name}_below"] = [float(each[name][1]) for each in ranges]
    return columns
