"""Some rows of a table, and the parsing of their cells as numbers, flags, times and labels."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robomdp.errors import DataError
from robomdp.logs.arrow import from_arrow, to_numpy
from robomdp.logs.importers.cell_parsing import parse_number, parse_seconds
from robomdp.logs.importers.layout import SECONDS_PER_UNIT

_TRUE_WORDS = ("true", "yes", "t", "y")
_FALSE_WORDS = ("false", "no", "f", "n")
_BLANKS = ("", "nan", "NaN", "<NA>")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DATE = r"\d{4}([/.-]\d\d?){2}|(\d\d?[/.-]){2}\d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}"
_WHOLE_DATE_OR_TIME = re.compile(rf"{_DATE}|(.*\d,?[ T])?\d\d?:\d\d:\d\d([.,]\d+)?([ Z+-].*)?")
_SHORT_COLUMN_ROWS = 2000
_TEXT_TYPES = pa.string(), pa.large_string(), pa.string_view()
DATE_TYPES = pa.timestamp("ns"), pa.timestamp("ns", "UTC")


class Values(NamedTuple):
    """One parsed column of a chunk."""

    array: np.ndarray  # numbers, or indices into `texts`; 0 where missing
    missing: np.ndarray | None = None  # marks cells that are empty or NaN; None if there are none
    texts: list[str] | None = None


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of a table. Each parsing method takes a column's name."""

    source: str
    columns: Mapping[str, pa.Array]
    row_numbers: Sequence[int] | np.ndarray  # in the source, from 1
    from_text: bool = False  # from a text file: numbers are stored as text, and a row is a line
    decimal_commas: bool = False  # the comma in 1,234 is known to be a decimal comma
    _cast: dict[str, pa.Array | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def where(self, row: int, name: str) -> str:
        return cell_location(self.source, self.row_numbers[row], name)

    def holds_text(self, name: str) -> bool | None:
        """Whether most of a column is labels and not numbers. None if it is empty."""
        if not is_text_type(self.columns[name].type):
            return False
        floats = self._floats(name) if self.from_text else None
        if floats is not None and not floats.null_count and not np.isnan(to_numpy(floats)).all():
            return False
        codes, missing, texts = self.labels(name)
        numbers = [parse_number(text.replace(",", ".")) for text in texts or ()]
        codes = codes if missing is None else codes[~missing]
        if not len(codes):
            return None
        # In a typed format, "1" and "2" are strings because the author meant them as labels.
        if not self.from_text and not any(isinstance(number, float) for number in numbers):
            return True
        return bool(np.array([number is None for number in numbers])[codes].mean() > 0.5)

    def holds_dates(self, name: str) -> bool:
        """Whether a column holds dates or times of day, going by its type or its first cell."""
        column = self.columns[name]
        if is_text_type(column.type):
            return bool(_WHOLE_DATE_OR_TIME.fullmatch(column[0].as_py() or ""))
        kinds = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time)
        return any(is_kind(column.type) for is_kind in kinds)

    def holds_durations(self, name: str) -> bool:
        return bool(pa.types.is_duration(self.columns[name].type))

    def labels(self, name: str) -> Values:
        """Each cell as an index into the column's distinct texts."""
        column = self.columns[name].dictionary_encode()
        entries = column.dictionary.to_pylist()
        codes, missing = from_arrow(column.indices)
        texts = ["" if entry is None else str(entry).strip() for entry in entries] or [""]
        is_blank = [text in _BLANKS for text in texts]
        if any(is_blank):
            blanks = np.array(is_blank)[codes]
            missing = blanks if missing is None else missing | blanks
        return Values(codes, missing if missing is not None and missing.any() else None, texts)

    def numbers(self, name: str, remedy: str = "Fix or remove that row.") -> Values:
        """`remedy` ends the error message for a cell that is not a finite number."""
        if is_text_type(self.columns[name].type):
            array, missing, _ = self._numbers_from_text(name, remedy)
        else:
            array, missing = self._numbers_from_typed(name)
        if array.dtype == np.uint64:
            array = array.astype(np.int64 if array.max(initial=0) < 1 << 63 else np.float64)
        elif array.dtype == np.float16:
            array = array.astype(np.float32)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            infinite = np.flatnonzero(np.isinf(array))
            if len(infinite):
                raise DataError(f"{self.where(infinite[0], name)} is infinite. {remedy}")
            missing = np.isnan(array) if missing is None else missing | np.isnan(array)
            array = np.nan_to_num(array)
        return Values(array, missing)

    def flags(self, name: str) -> Values:
        """An empty cell is false."""
        remedy = "Write true or false, or 1 or 0."
        if is_text_type(self.columns[name].type):
            codes, missing, texts = self.labels(name)
            words = {**dict.fromkeys(_TRUE_WORDS, 1), **dict.fromkeys(("", *_FALSE_WORDS), 0)}
            numbers = [
                words.get(text.lower(), parse_number(text.replace(",", ".")))
                for text in texts or ()
            ]
            array = np.array(numbers, np.float64)[codes]
            if missing is not None:
                array[missing & ~np.isnan(array)] = 0
        else:
            array = self.numbers(name, remedy).array
        if array.dtype != bool:
            bad = np.flatnonzero((array != 0) & (array != 1))
            if len(bad):
                cell = self._cell_text(bad[0], name)
                raise DataError(f"{self.where(bad[0], name)} is {cell}. {remedy}")
        return Values(array.astype(bool, copy=False))

    def times(self, name: str) -> Values:
        """Numbers as they are, and dates in seconds."""
        remedy = (
            "Give seconds, or dates whose day and month cannot be swapped, such as "
            "2024-05-17 09:30:00.25, or time='' to use no clock."
        )
        column = self.columns[name]
        typed = None
        if is_text_type(column.type):
            typed = self._floats(name) or cast_to_first(column, DATE_TYPES)
        if typed is not None:
            values = replace(self, columns={name: typed}).numbers(name, remedy)
        elif self.holds_text(name):
            labels = self.labels(name)
            values = self._numbers_of_labels(
                name, labels, [*map(parse_seconds, labels.texts or ())], remedy
            )
        else:
            values = self.numbers(name, remedy)
        return Values(values.array.astype(np.float64, copy=False), values.missing)

    def ids(self, name: str) -> Values:
        """Episode ids: integers where the format stores them so, and otherwise labels."""
        # One chunk of a text file may have been parsed as numbers, and the next as text.
        is_numbered = pa.types.is_signed_integer(self.columns[name].type) and not self.from_text
        return self.numbers(name) if is_numbered else self.labels(name)

    def numbers_or_nan(self, name: str) -> Values:
        """For a column on which no count depends: a cell that is not a number becomes NaN."""
        try:
            array, missing, _ = self.numbers(name)
        except DataError:
            codes, missing, texts = self.labels(name)
            array = np.array([parse_number(text) for text in texts or ()], np.float64)[codes]
        return Values(array if missing is None else np.where(missing, np.nan, array))

    def require_filled(self, name: str, missing: np.ndarray | None) -> None:
        if missing is not None and missing.any():
            raise missing_value(self.where(int(missing.argmax()), name))

    def _floats(self, name: str) -> pa.Array | None:
        """A column of text as floats, if Arrow can parse every cell. It is parsed only once."""
        if name not in self._cast:
            self._cast[name] = cast_to_first(self.columns[name], [pa.float64()])
        return self._cast[name]

    def _numbers_from_typed(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
        column = self.columns[name]
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_date(column.type):
            column = column.cast(pa.timestamp("ms"))
        elif pa.types.is_time(column.type):
            column = column.cast(pa.time64("ns")).view(pa.duration("ns"))
        kind = column.type
        if pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
            ticks, missing = from_arrow(column.view(pa.int64()))
            return ticks * SECONDS_PER_UNIT[kind.unit], missing
        if pa.types.is_decimal(kind) or pa.types.is_null(kind):
            return from_arrow(column.cast(pa.float64()))
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return from_arrow(column)
        raise DataError(
            f"{self.source}: column '{name}' is of type {kind}. Give numbers, flags or text."
        )

    def _numbers_from_text(self, name: str, remedy: str) -> Values:
        floats = self._floats(name)
        values = Values(*from_arrow(floats)) if floats else None
        if values is None or (np.rint(values.array) == values.array).all():
            integers = cast_to_first(self.columns[name], [pa.int64()])
            values = values if integers is None else Values(*from_arrow(integers))
        if values is not None:
            return values
        labels = self.labels(name)
        texts = labels.texts or []
        commas = [text for text in texts if _DECIMAL_COMMA.fullmatch(text.replace("−", "-"))]
        is_unambiguous = self.decimal_commas or not all(map(_THOUSANDS.fullmatch, commas))
        if commas and is_unambiguous and not any("." in text for text in texts):
            texts = [text.replace(",", ".") for text in texts]
        elif commas:
            remedy = "Write numbers with a decimal point and no thousands separator."
        numbers = [0 if text in _BLANKS else parse_number(text) for text in texts]
        return self._numbers_of_labels(name, labels, numbers, remedy)

    def _numbers_of_labels(
        self, name: str, labels: Values, numbers: Sequence[float | None], remedy: str
    ) -> Values:
        """Give each row the number of its text. A text whose number is None is refused."""
        codes, missing, _ = labels
        is_bad = np.array([number is None for number in numbers])[codes]
        bad = np.flatnonzero(is_bad if missing is None else is_bad & ~missing)
        if len(bad):
            cell = self._cell_text(bad[0], name)
            raise DataError(f"{self.where(bad[0], name)} is {cell}, not a number. {remedy}")
        return Values(np.array([number or 0 for number in numbers])[codes], missing)

    def _cell_text(self, row: int, name: str) -> str:
        return repr(self.columns[name][int(row)].as_py())[:80]


def cell_location(source: str, row_number: int, column: str) -> str:
    return f"{source}, row {row_number}, column '{column}'"


def missing_value(where: str) -> DataError:
    return DataError(f"{where} is empty or NaN. Fill it in, or end the episode before that row.")


def cast_to_first(texts: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    """Cast to the first type that fits every cell, which is far quicker than parsing in Python."""
    for kind in kinds:
        with suppress(pa.ArrowException):
            if len(texts) > _SHORT_COLUMN_ROWS:  # a cast that fails is slow, so fail early
                texts[:64].cast(kind)
            return texts.cast(kind)
    return None


def is_text_type(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in _TEXT_TYPES
