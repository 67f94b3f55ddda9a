"""Parsing a table's chunks into arrays, by the roles of its columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from robomdp.errors import DataError
from robomdp.logs.dataset import Columns, Rows, batch_rows
from robomdp.logs.episodes import EpisodeCounter
from robomdp.logs.importers.chunk import Chunk, Values, cell_location, missing_value
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.table import ChunkReader, Table
from robomdp.logs.tables.clocks import Clock
from robomdp.logs.tables.roles import Roles
from robomdp.logs.threads import threaded_map

MAX_COUNT = 10**9
NO_SUCCESSOR = "rows without a successor"


@dataclass(frozen=True)
class NamedTable:
    """A table, and what its columns mean."""

    table: Table
    roles: Roles
    clocks: Sequence[Clock]
    period: float | None  # to resample to; None if the rows are that far apart already
    text_entries: Collection[str]  # of the state and the action

    @property
    def main_clock(self) -> Clock | None:
        return self.clocks[0] if self.clocks and self.clocks[0].kind != "suspected" else None

    def where(self, rows: "TableRows", mask: np.ndarray, column: str) -> str:
        """The place of the first cell that `mask` marks."""
        return cell_location(self.table.source, rows.row_number[mask.argmax()], column)

    def require_filled(self, rows: "TableRows", column: str, is_needed: np.ndarray | bool) -> None:
        lacking = rows.missing[column] & is_needed
        if lacking.any():
            raise missing_value(self.where(rows, lacking, column))


@dataclass(frozen=True, kw_only=True)
class TableRows(Rows):
    """Rows as a table has them. Until they are numbered, `episode` holds the table's own ids."""

    row_number: np.ndarray
    missing: Columns  # the empty cells of the action, the reward and the next state, by column
    clocks: Columns  # by column
    count: np.ndarray | None
    logged_step: np.ndarray | None  # of whole transitions
    segment_start: np.ndarray | None  # for resampling: the time after the last gap, or NaN


class Vocabulary:
    """Gives each text one code in all chunks. Each chunk has numbered its texts separately."""

    def __init__(self, texts: list[str] | None = None) -> None:
        self._texts = [] if texts is None else texts  # grows in place
        self._codes = {text: code for code, text in enumerate(self._texts)}

    def recode(self, values: Values) -> None:
        """Replace a chunk's own codes, in place."""
        array, missing, texts = values
        assert texts is not None
        if not self._codes.keys() >= set(texts):
            uses = np.bincount(array if missing is None else array[~missing])
            for text in (texts[code] for code in np.flatnonzero(uses).tolist()):
                if text not in self._codes:
                    self._codes[text] = len(self._texts)
                    self._texts.append(text)
        codes = np.array([self._codes.get(text, 0) for text in texts], array.dtype)
        codes.take(array, out=array, mode="clip")


@dataclass(frozen=True)
class ReadContext:
    """What all tables share during one pass over the data."""

    layout: Layout
    binned: Collection[str]  # columns that must hold numbers
    angles: Collection[str]
    labels: Mapping[str, Vocabulary]  # columns of the state and action that hold text
    other_columns: Collection[str]  # columns outside the state that are wanted too
    left_out: Counter[str]
    episodes: EpisodeCounter = field(default_factory=EpisodeCounter)
    other_labels: Mapping[str, Vocabulary] = field(default_factory=lambda: defaultdict(Vocabulary))

    def leave_out(self, cause: str, count: int) -> None:
        if count:
            self.left_out[cause] += int(count)


def read_rows(named: NamedTable, context: ReadContext) -> Iterator[TableRows]:
    """Parse the chunks on threads, and number their texts in the table's order."""
    table = named.table
    roles = named.roles
    others = {name: table.require(name) for name in context.other_columns}
    clocks = [column for clock in named.clocks for column in clock.columns]
    names = list(dict.fromkeys([*roles.columns(), *others.values(), *clocks]))
    entries = [*roles.state.items(), *roles.action.items(), *roles.next_state.items()]
    labels = {column for name, column in entries if name in context.labels}
    other_labels = {name for name, column in others.items() if table.holds_text(column)}
    spelled = labels | {others[name] for name in other_labels}
    spelled |= {roles.single[role] for role in roles.single.keys() & {"episode", "count"}}
    parse = partial(_parse, named, context, others, other_labels, Vocabulary())
    readers = table.typed_chunks(names, batch_rows(len(names)), spelled)
    for rows, texts in threaded_map(parse, readers):
        for vocabulary, values in texts:
            vocabulary.recode(values)
        if len(rows):
            yield rows


def _parse(
    named: NamedTable,
    context: ReadContext,
    others: Mapping[str, str],
    other_labels: Collection[str],
    episode_ids: Vocabulary,
    read: ChunkReader,
) -> tuple[TableRows, list[tuple[Vocabulary, Values]]]:
    """Also returns the columns that hold text, whose codes are still the chunk's own."""
    chunk = read()
    roles = named.roles
    single = roles.single
    never = np.zeros(len(chunk), bool)
    texts = []
    missing = {}

    def coded(values: Values, vocabulary: Vocabulary) -> Values:
        if values.texts is not None:
            values = values._replace(array=values.array.astype(np.int32))
            texts.append((vocabulary, values))
        return values

    def entry(name: str, column: str) -> Values:
        if name in context.labels:
            return coded(chunk.labels(column), context.labels[name])
        if name in context.binned:
            return chunk.numbers(column)
        remedy = f"Fix that row or, if it is a label, say labels=['{name}'] (--labels {name})."
        return chunk.numbers(column, remedy)

    def required(values: Values, column: str) -> np.ndarray:
        chunk.require_filled(column, values.missing)
        return values.array

    def optional(values: Values, column: str) -> np.ndarray:
        missing[column] = never if values.missing is None else values.missing
        return values.array

    state = {name: required(entry(name, column), column) for name, column in roles.state.items()}
    action = {name: optional(entry(name, column), column) for name, column in roles.action.items()}
    reward = None
    if "reward" in single:
        reward = optional(chunk.numbers(single["reward"]), single["reward"])
    next_state = {
        name: optional(entry(name, column), column) for name, column in roles.next_state.items()
    }
    ids = np.zeros(len(chunk), np.int8)
    if "episode" in single:
        ids = required(coded(chunk.ids(single["episode"]), episode_ids), single["episode"])
    terminated, truncated, done, late = (
        chunk.flags(single[role]).array if role in single else never
        for role in ("terminated", "truncated", "done", "late")
    )
    if "done" in single:  # with one of the other two flags, it implies the other
        terminated = terminated if "terminated" in single else done & ~truncated
        truncated = truncated | (done & ~terminated)
    has_logged_steps = "step" in single and roles.next_state
    numbers = chunk.row_numbers
    rows = TableRows(
        episode=ids,
        step=np.zeros(len(chunk), np.int32),
        state=state,
        action=action,
        reward=None if reward is None else reward.astype(np.float64, copy=False),
        next_state=next_state,
        terminated=terminated,
        truncated=truncated,
        late=late,
        next_missing=never,
        others={
            name: coded(chunk.labels(column), context.other_labels[name]).array
            if name in other_labels
            else chunk.numbers_or_nan(column).array
            for name, column in others.items()
        },
        row_number=np.arange(numbers.start, numbers.stop)
        if isinstance(numbers, range)
        else np.asarray(numbers),
        missing=missing,
        clocks={clock.column: _times(named, chunk, clock) for clock in named.clocks},
        count=_counts(chunk, single["count"]) if "count" in single else None,
        logged_step=chunk.numbers_or_nan(single["step"]).array if has_logged_steps else None,
        segment_start=np.full(len(chunk), np.nan) if named.period else None,
    )
    return rows, texts


def _times(named: NamedTable, chunk: Chunk, clock: Clock) -> np.ndarray:
    """In a time series, a clock that reveals gaps must have every cell. Others need not."""
    shows_gaps = clock.kind == "time" or (clock is named.main_clock and clock.spacing)
    is_needed = shows_gaps and not named.roles.next_state
    try:
        times, missing, _ = clock.read(chunk)
    except DataError:
        if is_needed:
            raise
        return chunk.numbers_or_nan(clock.column).array.astype(np.float64)
    if is_needed and np.isfinite(clock.longest_interval):
        chunk.require_filled(clock.column, missing)
    return times


def _counts(chunk: Chunk, column: str) -> np.ndarray:
    counts, missing, _ = chunk.numbers(column)
    chunk.require_filled(column, missing)
    if chunk.from_text:
        codes, _, texts = chunk.labels(column)
        for code, text in enumerate(texts or ()):
            # 9.000 is nine in some countries and nine thousand in others.
            if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
                where = chunk.where(int((codes == code).argmax()), column)
                raise DataError(
                    f"{where} is '{text}', which is ambiguous. Write counts as digits only."
                )
    counts = counts.astype(np.float64)
    bad = np.flatnonzero((counts % 1 != 0) | (counts < 0) | (counts > MAX_COUNT))
    if len(bad):
        raise DataError(
            f"{chunk.where(bad[0], column)} is {counts[bad[0]]:g}. A count is a whole number from "
            f"0 to {MAX_COUNT:,}. For other weights, give probabilities to `robomdp solve`."
        )
    return counts.astype(np.int64)
