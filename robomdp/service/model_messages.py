"""An estimated model as a stream of small messages."""

import io
from collections.abc import Iterator

import numpy as np

from robomdp.estimation.model import FORMAT_VERSION, EstimatedModel
from robomdp.files import read_archive, write_archive
from robomdp.service.v1 import robomdp_pb2 as pb

PIECE_BYTES = 1 << 20
# The most that protobuf needs for each.
_BYTES_PER_BIN = 5
_BYTES_PER_PROBABILITY = 8
_BYTES_PER_TRANSITION = 48


def write_tables(model: EstimatedModel) -> Iterator[pb.EstimateReply]:
    assert model.start is not None
    assert model.R is not None
    state_bytes = _BYTES_PER_BIN * model.cells.shape[1] + _BYTES_PER_PROBABILITY
    for part in _pieces(len(model.cells), state_bytes):
        yield pb.EstimateReply(
            cells=model.cells[part].ravel().tolist(), start=model.start[part].tolist()
        )
    table = model.P.tocoo()
    for part in _pieces(table.nnz, _BYTES_PER_TRANSITION):
        pairs = table.row[part]
        next_states = table.col[part]
        states, actions = np.divmod(pairs, model.n_actions)
        ending = np.zeros(len(pairs)) if model.ending is None else model.ending[pairs, next_states]
        yield pb.EstimateReply(
            states=states.tolist(),
            actions=actions.tolist(),
            next_states=next_states.tolist(),
            counts=model.N[pairs, next_states].tolist(),
            probabilities=table.data[part].tolist(),
            ending=ending.tolist(),
            rewards=model.R[states, actions].tolist(),
        )


def write_file(model: EstimatedModel) -> Iterator[pb.EstimateReply]:
    file = io.BytesIO()
    write_archive(file, "model", model.format_version, *model.to_record())
    data = file.getvalue()
    return (pb.EstimateReply(file=data[part]) for part in _pieces(len(data), 1))


def read_file(replies: Iterator[pb.EstimateReply]) -> EstimatedModel:
    data = b"".join(reply.file for reply in replies)
    return EstimatedModel.from_record(*read_archive(data, "The model", "model", FORMAT_VERSION))


def _pieces(count: int, item_bytes: int) -> Iterator[slice]:
    size = max(1, PIECE_BYTES // item_bytes)
    return (slice(start, start + size) for start in range(0, count, size))
