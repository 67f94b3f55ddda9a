"""Tables of counts, in which a row stands for as many transitions as its count says."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Rows, batch_rows
from robomdp.logs.importers.chunk import Chunk, Values

MAX_COUNT = 10**9


def read_counts(chunk: Chunk, column: str) -> Values:
    counts, missing, _ = chunk.numbers(column)
    chunk.require_filled(column, missing)
    if chunk.from_text:
        _require_no_thousands(chunk, column)
    counts = counts.astype(np.float64)
    bad = np.flatnonzero((counts % 1 != 0) | (counts < 0) | (counts > MAX_COUNT))
    if len(bad):
        raise DataError(
            f"{chunk.where(bad[0], column)} is {counts[bad[0]]:g}. A count is a whole number from "
            f"0 to {MAX_COUNT:,}. For other weights, give probabilities to `robomdp solve`."
        )
    return Values(counts.astype(np.int64))


def _require_no_thousands(chunk: Chunk, column: str) -> None:
    """9.000 is nine in some countries and nine thousand in others."""
    codes, _, texts = chunk.labels(column)
    for code, text in enumerate(texts or ()):
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
            where = chunk.where(int((codes == code).argmax()), column)
            raise DataError(
                f"{where} is '{text}', which is ambiguous. Write counts as digits only."
            )


def repeat_rows(rows: Rows, counts: np.ndarray) -> Iterator[Rows]:
    """Each row as often as its count says. No row starts an episode or follows another row."""
    rows = replace(rows, episode=np.zeros_like(rows.episode), step=np.ones_like(rows.step))
    ends = np.cumsum(counts)
    total = int(counts.sum())
    size = batch_rows(2 * len(rows.state) + len(rows.action))
    for start in range(0, total, size):
        transitions = np.arange(start, min(start + size, total))
        yield rows[ends.searchsorted(transitions, "right")]
