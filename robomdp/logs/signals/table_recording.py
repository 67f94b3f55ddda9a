"""The columns of a table as signals. An empty cell means that nothing was sent at that time."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from robomdp.errors import ConfigError, DataError
from robomdp.logs.bags.bag import Field
from robomdp.logs.dataset import batch_rows
from robomdp.logs.importers.chunk import Chunk
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import ChunkReader, Table
from robomdp.logs.signals.detection import PLOTJUGGLER_TIME, time_column
from robomdp.logs.signals.names import Selection
from robomdp.logs.signals.recording import Preview, Recording
from robomdp.logs.signals.signal import Signal, SignalCollector
from robomdp.logs.tables.clocks import nanoseconds_beside, seconds_per_unit
from robomdp.logs.threads import threaded_map

_PREVIEW_CHUNKS = 2
_MAX_TIME_S = 9e9  # in ns, this just fits into 64 bits
_PRECISE_UNTIL_S = 1e6  # later times, held as floats, are good to a microsecond only


class TableRecording(Recording):
    """A column `x` of the file `imu.csv` is the signal `x`, or `imu/x`."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.source = table.source
        self._table = table
        self._labels = Selection(layout.labels)
        time = time_column(table, layout)
        if time is None:
            raise ConfigError(
                f"Signals are aligned by time, and {table.source} has no column "
                f"'{layout.time or 'time'}'. Name the column of times with time=... (--time)."
            )
        self._time = time
        unit_s = 1.0 if time == PLOTJUGGLER_TIME else seconds_per_unit(table, time)
        if unit_s is None and isinstance(layout.period, str):
            raise ConfigError(
                f"The unit of the column '{time}' of {table.source} is unknown. Give the period "
                "as a bare number in that unit."
            )
        self._unit_s = unit_s or 1.0
        nanoseconds = nanoseconds_beside(table, time)
        self._nanoseconds = [nanoseconds] if nanoseconds else []
        self._columns = [name for name in table.names if name not in (time, *self._nanoseconds)]
        self._stem = Path(table.source).name.partition(".")[0]

    def read(self, selection: Selection) -> list[Signal]:
        names: dict[str, str] = {}
        for column in self._columns:
            chosen = [name for name in (column, f"{self._stem}/{column}") if name in selection]
            names |= dict.fromkeys(chosen[:1], column)
        return self._collect(names, self._chunks(names.values())) if names else []

    def preview(self) -> Preview:
        prefix = "" if self._time == PLOTJUGGLER_TIME else f"{self._stem}/"
        names = {prefix + column: column for column in self._columns}
        chunks = iter(self._chunks(names.values()))
        signals = self._collect(names, islice(chunks, _PREVIEW_CHUNKS))
        is_whole = next(chunks, None) is None
        remarks = [] if is_whole else [f"These figures are from the beginning of {self.source}."]
        return Preview(signals, remarks)

    def _chunks(self, columns: Iterable[str]) -> Iterable[ChunkReader]:
        names = [self._time, *self._nanoseconds, *columns]
        return self._table.chunks(names, batch_rows(4 * len(names)))

    def _collect(self, names: dict[str, str], chunks: Iterable[ChunkReader]) -> list[Signal]:
        texts = {
            name
            for name, column in names.items()
            if name in self._labels or self._table.holds_text(column)
        }

        def parse(read: ChunkReader) -> tuple[dict[str, Field], np.ndarray]:
            chunk = read()
            fields = {name: _field(chunk, column, name in texts) for name, column in names.items()}
            return fields, self._times_ns(chunk)

        collector = SignalCollector(self.source)
        for fields, times_ns in threaded_map(parse, chunks):
            collector.add(fields, times_ns, None)
        signals = collector.signals()
        if not all(signal.received.is_sorted for signal in signals):
            raise DataError(
                f"{self.source} is not in the order of its column '{self._time}'. Sort it by that "
                "column, earliest first, or give each run as a file of its own."
            )
        return signals

    def _times_ns(self, chunk: Chunk) -> np.ndarray:
        times, missing, _ = chunk.times(self._time)
        chunk.require_filled(self._time, missing)
        times_s = times * self._unit_s
        latest_s = np.abs(times_s).max(initial=0)
        if latest_s > _MAX_TIME_S:
            where = chunk.where(int(np.abs(times_s).argmax()), self._time)
            raise DataError(f"{where} is too large for a time in seconds. Convert it to seconds.")
        step_ns = 1000 if latest_s > _PRECISE_UNTIL_S else 1
        times_ns = np.rint(times_s * (1e9 / step_ns)).astype(np.int64) * step_ns
        for name in self._nanoseconds:
            times_ns += chunk.numbers(name).array.astype(np.int64)
        return times_ns


def _field(chunk: Chunk, column: str, is_text: bool) -> Field:
    values, missing, texts = chunk.labels(column) if is_text else chunk.numbers(column)
    rows = np.arange(len(chunk)) if missing is None else np.flatnonzero(~missing)
    return Field(rows, values[rows], texts)
