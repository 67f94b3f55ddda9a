"""A model as plain tables."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robomdp.analysis.naming import state_text
from robomdp.estimation.model import EstimatedModel
from robomdp.exporting.csv_files import write_csv

FORMAT_VERSION = 1
_ROWS_PER_BATCH = 100_000


def write_model_csv(path: Path, model: EstimatedModel) -> None:
    write_csv(path, _outcome_table(model))


def _outcome_table(model: EstimatedModel) -> Iterator[pa.RecordBatch]:
    """One outcome in each row, in the form that `robomdp solve` reads.

    A state that was never left gets one row, with a count of 0, that leads back to it with the
    lowest reward. That gives it the same value as the solvers do.
    """
    unknown = np.flatnonzero(model.unknown)
    self_loops: dict[str, Any] = {
        "state": unknown,
        "action": 0,
        "next_state": unknown,
        "probability": 1.0,
        "count": 0,
        "terminated": False,
    }
    if model.R is not None:
        self_loops["reward"] = model.lowest_reward
    columns = {
        name: np.concatenate([column, np.full(len(unknown), self_loops[name])])
        for name, column in model.outcome_columns().items()
    }
    states = _labels(model.states)
    labels = {"state": states, "action": _labels(model.actions), "next_state": states}
    is_binned = any(isinstance(state, tuple) for state in model.states[:1])
    if is_binned:
        columns["meaning"] = columns["state"]
        labels["meaning"] = pa.array(_meanings(model))
    for first in range(0, len(columns["state"]), _ROWS_PER_BATCH):
        rows = slice(first, first + _ROWS_PER_BATCH)
        part = {name: pa.array(column[rows]) for name, column in columns.items()}
        part |= {name: texts.take(part[name]) for name, texts in labels.items()}
        yield pa.record_batch(part)


def write_arrays(path: Path, model: EstimatedModel) -> None:
    """An npz file that `scipy.sparse.load_npz` reads as P, and `numpy.load` as all the rest."""
    P = model.P
    entries = np.repeat(np.arange(P.shape[0]), np.diff(P.indptr)), P.indices
    arrays: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "format": b"csr",
        "_is_array": True,
        "shape": P.shape,
        "data": P.data,
        "indices": P.indices,
        "indptr": P.indptr,
        "count": model.N[entries],
        "ending": np.zeros(P.nnz) if model.ending is None else model.ending[entries],
        "states": _labels(model.states).to_pylist(),
        "meanings": _meanings(model),
        "actions": _labels(model.actions).to_pylist(),
    }
    for name in ("R", "visits", "available", "terminal", "unknown", "start", "discount"):
        value = getattr(model, name)
        if value is not None:
            arrays[name] = value
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _labels(labels: Sequence[Hashable]) -> pa.Array:
    """Whole numbers if all are, and otherwise text."""
    values = list(labels[:])
    if all(isinstance(label, int) for label in values):
        return pa.array(values)
    return pa.array([str(label) for label in values])


def _meanings(model: EstimatedModel) -> list[str]:
    return [state_text(model, state) for state in range(model.n_states)]
