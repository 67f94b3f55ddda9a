"""Aligned signals as a table: a time series with a row for each period."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from robomdp.errors import DataError
from robomdp.logs.arrow import to_arrow
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.table import ChunkReader, Table
from robomdp.logs.signals.alignment import Alignment, held_values
from robomdp.logs.signals.names import expand
from robomdp.logs.signals.series import Series

TIME = "aligned time"
_PERIODS_IN_A_GAP = 30  # whatever its real length, the column of times shows it clearly
_MAX_CHUNK_ROWS = 1 << 17


class AlignedTable(Table):
    """A flag is true in a row if it was sent as true since the row before. It does not hold."""

    def __init__(
        self,
        source: str,
        signals: Mapping[str, Series],
        flags: Collection[str],
        alignment: Alignment,
    ) -> None:
        self.source = source
        self.names = [TIME, *signals]
        self._signals = signals
        self._alignment = alignment
        self._raised_ns = {name: _times_when_true(signals[name]) for name in flags}

    def chunks(self, names: Sequence[str], rows: int) -> Iterator[ChunkReader]:
        rows = min(rows, _MAX_CHUNK_ROWS)
        for start in range(0, len(self._alignment), rows):
            yield partial(self._chunk, names, start, min(start + rows, len(self._alignment)))

    def expand(self, name: str) -> list[str]:
        return expand(name, self._signals)

    def _chunk(self, names: Sequence[str], start: int, stop: int) -> Chunk:
        alignment = self._alignment
        rows = np.arange(start, stop)
        times_ns = alignment.times_ns(rows)
        segments = alignment.segments(rows)
        periods = rows + _PERIODS_IN_A_GAP * segments
        columns = {TIME: to_arrow(periods * (alignment.period_ns / 1e9))}
        held = [self._signals[name] for name in names if name not in (TIME, *self._raised_ns)]
        for series, values in zip(held, held_values(held, times_ns), strict=True):
            column = to_arrow(values)
            if series.texts is not None:
                column = pa.DictionaryArray.from_arrays(column, pa.array(series.texts))
            columns[series.name] = column
        for name, raised_ns in self._raised_ns.items():
            is_first = rows == alignment.first_rows[segments]
            before_ns = np.where(is_first, times_ns - 1, alignment.times_ns((rows - 1).clip(0)))
            until_before, until_now = np.searchsorted(raised_ns, [before_ns, times_ns], "right")
            columns[name] = to_arrow(until_now > until_before)
        return Chunk(self.source, {name: columns[name] for name in names}, rows + 1)


def _times_when_true(series: Series) -> np.ndarray:
    if series.texts is not None:
        raise DataError(f"{series.name} holds text, and a flag must be true or false, or 1 or 0.")
    length = series.timeline.length
    blocks = zip(series.timeline.times_ns.blocks(length), series.values.blocks(length), strict=True)
    return np.concatenate([times_ns[values != 0] for times_ns, values in blocks])
