"""A model as plain tables."""

from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from robomdp.analysis.naming import state_text
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.model import EstimatedModel

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 100_000


def outcome_table(model: EstimatedModel) -> Iterator[dict[str, pa.Array]]:
    """One outcome a row, in the form that `robomdp solve` reads.

    A state that was never left gets a row with a count of 0 that stays there at the lowest
    reward, which gives it the value that the solvers give it.
    """
    outcomes, unknown = model.outcomes, np.flatnonzero(model.unknown)
    pair, landing, ends = outcomes.pairs, outcomes.successors, outcomes.terminated
    ended = _terminations(model)[pair, landing]
    columns = {
        "state": np.r_[pair // model.n_actions, unknown],
        "action": np.r_[pair % model.n_actions, 0 * unknown],
        "next_state": np.r_[landing, unknown],
        "probability": np.r_[outcomes.probabilities, np.ones(len(unknown))],
        "count": np.r_[np.where(ends, ended, model.N[pair, landing] - ended), 0 * unknown],
        "terminated": np.r_[ends, np.zeros(len(unknown), bool)],
    }
    if model.R is not None:
        # Under a prior, only the pair's mean reward covers successors that were never seen.
        reward = model.R.flat[pair] if model.provenance.prior else model.R_next[pair, landing]
        columns["reward"] = np.r_[reward, np.full(len(unknown), model.lowest_reward)]
    states = _labels(model.states)
    labels = {"state": states, "action": _labels(model.actions), "next_state": states}
    if any(isinstance(state, tuple) for state in model.states[:1]):
        columns["meaning"], labels["meaning"] = columns["state"], pa.array(_meanings(model))
    for begin in range(0, len(columns["state"]), _ROWS_AT_ONCE):
        part = {name: pa.array(column[begin:][:_ROWS_AT_ONCE]) for name, column in columns.items()}
        yield part | {name: texts.take(part[name]) for name, texts in labels.items()}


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
        if (value := getattr(model, name)) is not None:
            arrays[name] = value
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def _labels(labels: Sequence[Hashable]) -> pa.Array:
    """Whole numbers if all are, and otherwise text."""
    every = list(labels[:])
    return pa.array(every if all(isinstance(label, int) for label in every) else [*map(str, every)])


def _meanings(model: EstimatedModel) -> list[str]:
    return [state_text(model, state) for state in range(model.n_states)]


def _terminations(model: EstimatedModel) -> sparse.csr_array:
    """The part of N that terminated."""
    tally, ended = model.transition_counts, model.transition_counts.terminated
    state = model.states.find(tally.cells)
    action = CellIndex(model.action_cells).find(tally.action_cells)
    pair = state[tally.state[ended]] * model.n_actions + action[tally.action[ended]]
    return sparse.csr_array(
        (tally.count[ended], (pair, state[tally.next_state[ended]])), model.P.shape
    )
