"""Some rows of a table, and the reading of their cells as numbers, flags and labels."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from robomdp.errors import DataError
from robomdp.logs.arrow import from_arrow

_YES, _NO = ("true", "yes", "t", "y"), ("false", "no", "f", "n")
_BLANKS = ("", "nan", "NaN", "<NA>")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_DATE_OR_TIME = re.compile(r"\d[:/.-]\d|\d{4}")
_DATE = r"\d{4}([/.-]\d\d?){2}|(\d\d?[/.-]){2}\d{4}|\d\d?[ -][A-Za-z]{3,9}[ -]\d{4}"
_WHOLE_DATE_OR_TIME = re.compile(rf"{_DATE}|(.*\d,?[ T])?\d\d?:\d\d:\d\d([.,]\d+)?([ Z+-].*)?")
_MINUTES_AND_SECONDS = re.compile(r"\d\d:\d\d[.,]\d+")  # as Excel saves a time with a fraction
_TIME_TYPES = pa.float64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")
_EPOCH = datetime(1970, 1, 1)
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}


class Values(NamedTuple):
    array: np.ndarray  # numbers, or indices into `texts`; 0 where missing
    missing: np.ndarray | None = None  # empty or NaN; None if no row is
    texts: list[str] | None = None


@dataclass(frozen=True)
class Chunk:
    source: str
    columns: Mapping[str, pa.Array]
    places: Sequence[int] | np.ndarray  # each row's number in its source, from 1
    from_text: bool = False  # so its numbers are spelled out, and a place is a line
    decimal_commas: bool = False  # 1,234 is known not to be a thousand and more

    def __len__(self) -> int:
        return len(self.places)

    def where(self, row: int, name: str) -> str:
        return place_name(self.source, self.places[row], name)

    def holds_text(self, name: str) -> bool | None:
        """Whether most of a column is labels and not numbers. None if it is empty."""
        if not is_text_type(self.columns[name].type):
            return False
        codes, missing, texts = self.labels(name)
        numbers = [_number(text.replace(",", ".")) for text in texts or ()]
        codes = codes if missing is None else codes[~missing]
        if not len(codes):
            return None
        if not self.from_text and not any(isinstance(number, float) for number in numbers):
            return True  # its maker chose strings for "1" and "2"
        return bool(np.array([number is None for number in numbers])[codes].mean() > 0.5)

    def holds_dates(self, name: str) -> bool:
        """Whether a column holds dates or times of day, going by its type or its first cell."""
        column = self.columns[name]
        if is_text_type(column.type):
            return bool(_WHOLE_DATE_OR_TIME.fullmatch(column[0].as_py() or ""))
        kinds = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_time)
        return any(is_kind(column.type) for is_kind in kinds)

    def labels(self, name: str) -> Values:
        column = self.columns[name].dictionary_encode()
        entries = column.dictionary.to_pylist()
        codes, nulls = from_arrow(column.indices)
        missing = np.zeros(len(codes), bool) if nulls is None else nulls
        texts = ["" if entry is None else str(entry).strip() for entry in entries] or [""]
        if any(is_blank := [text in _BLANKS for text in texts]):
            missing = missing | np.array(is_blank)[codes]
        return Values(codes, missing if missing.any() else None, texts)

    def numbers(self, name: str, remedy: str = "Mend or remove that row.") -> Values:
        if is_text_type(self.columns[name].type):
            array, missing, _ = self._parsed(name, remedy)
        else:
            array, missing = self._typed(name)
        if array.dtype == np.uint64:
            array = array.astype(np.int64 if array.max(initial=0) < 1 << 63 else np.float64)
        elif array.dtype == np.float16:
            array = array.astype(np.float32)
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            if len(infinite := np.flatnonzero(np.isinf(array))):
                raise DataError(f"{self.where(infinite[0], name)} is infinite. {remedy}")
            missing = np.isnan(array) if missing is None else missing | np.isnan(array)
            array = np.nan_to_num(array)
        return Values(array, missing)

    def flags(self, name: str) -> Values:
        """An empty cell is false."""
        remedy = "Write true or false, or 1 or 0."
        if is_text_type(self.columns[name].type):
            codes, missing, texts = self.labels(name)
            words = {**dict.fromkeys(_YES, 1), **dict.fromkeys(("", *_NO), 0)}
            spelled = [words.get(t.lower(), _number(t.replace(",", "."))) for t in texts or ()]
            array = np.array(spelled, np.float64)[codes]
            if missing is not None:
                array[missing & ~np.isnan(array)] = 0
        else:
            array = self.numbers(name, remedy).array
        if array.dtype != bool and len(odd := np.flatnonzero((array != 0) & (array != 1))):
            raise DataError(f"{self.where(odd[0], name)} is {self._shown(odd[0], name)}. {remedy}")
        return Values(array.astype(bool, copy=False))

    def times(self, name: str) -> Values:
        """Numbers as they are, and dates in seconds."""
        remedy = (
            "Give seconds, or dates whose day and month cannot be swapped, such as "
            "2024-05-17 09:30:00.25, or time='' to use no clock."
        )
        column = self.columns[name]
        if is_text_type(column.type) and (typed := _cast(column, _TIME_TYPES)) is not None:
            values = replace(self, columns={name: typed}).numbers(name, remedy)
        elif self.holds_text(name):
            labels = self.labels(name)
            values = self._decoded(name, labels, [*map(_seconds, labels.texts or ())], remedy)
        else:
            values = self.numbers(name, remedy)
        return Values(values.array.astype(np.float64, copy=False), values.missing)

    def ids(self, name: str) -> Values:
        # One chunk of a text file may have been parsed as numbers, and the next as text.
        is_numbered = pa.types.is_signed_integer(self.columns[name].type) and not self.from_text
        return self.numbers(name) if is_numbered else self.labels(name)

    def whatever(self, name: str) -> Values:
        """Read a column on which no count depends. What is no number becomes NaN."""
        try:
            array, missing, _ = self.numbers(name)
        except DataError:
            codes, missing, texts = self.labels(name)
            array = np.array([_number(text) for text in texts or ()], np.float64)[codes]
        return Values(array if missing is None else np.where(missing, np.nan, array))

    def require_filled(self, name: str, missing: np.ndarray | None) -> None:
        if missing is not None and missing.any():
            raise missing_value(self.where(int(missing.argmax()), name))

    def _typed(self, name: str) -> tuple[np.ndarray, np.ndarray | None]:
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
            return ticks * _SECONDS[kind.unit], missing
        if pa.types.is_decimal(kind) or pa.types.is_null(kind):
            return from_arrow(column.cast(pa.float64()))
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return from_arrow(column)
        raise DataError(
            f"{self.source}: column '{name}' is of type {kind}. Give numbers, flags or text."
        )

    def _parsed(self, name: str, remedy: str) -> Values:
        if (column := _cast(self.columns[name], (pa.int64(), pa.float64()))) is not None:
            return Values(*from_arrow(column))
        labels = self.labels(name)
        texts = labels.texts or []
        commas = [text for text in texts if _DECIMAL_COMMA.fullmatch(text.replace("−", "-"))]
        is_clear = self.decimal_commas or not all(map(_THOUSANDS.fullmatch, commas))
        if commas and is_clear and not any("." in text for text in texts):
            texts = [text.replace(",", ".") for text in texts]
        elif commas:
            remedy = "Write numbers with a decimal point and no thousands separator."
        numbers = [0 if text in _BLANKS else _number(text) for text in texts]
        return self._decoded(name, labels, numbers, remedy)

    def _decoded(
        self, name: str, labels: Values, numbers: Sequence[float | None], remedy: str
    ) -> Values:
        """Give each row the number of its text. A text whose number is None is refused."""
        codes, missing, _ = labels
        is_odd = np.array([number is None for number in numbers])[codes]
        if len(odd := np.flatnonzero(is_odd if missing is None else is_odd & ~missing)):
            shown = self._shown(odd[0], name)
            raise DataError(f"{self.where(odd[0], name)} is {shown}, not a number. {remedy}")
        return Values(np.array([number or 0 for number in numbers])[codes], missing)

    def _shown(self, row: int, name: str) -> str:
        return repr(self.columns[name][int(row)].as_py())[:80]


def place_name(source: str, place: int, column: str) -> str:
    return f"{source}, row {place}, column '{column}'"


def missing_value(where: str) -> DataError:
    return DataError(f"{where} is empty or NaN. Fill it in, or end the episode before that row.")


def _cast(texts: pa.Array, kinds: Sequence[pa.DataType]) -> pa.Array | None:
    """As the first kind that fits every cell. That is far quicker than reading each in Python."""
    for kind in kinds:
        with suppress(pa.ArrowException):
            texts[:64].cast(kind)  # a cast that fails is slow, so fail early
            return texts.cast(kind)
    return None


def _number(text: str) -> int | float | None:
    if (word := text.lower()) in ("true", "false"):
        return int(word == "true")
    try:
        number = float(text := text.replace("−", "-").replace("_", "?"))
    except ValueError:
        return None
    return int(text) if text.lstrip("+-").isdecimal() and abs(number) < 2.0**63 else number


def _seconds(text: str) -> float | None:
    """Read a number, a date or a time of day."""
    if (number := _number(text)) is not None:
        return number
    text = f"00:{text}" if _MINUTES_AND_SECONDS.fullmatch(text) else text
    moment: datetime | None
    try:
        moment = datetime.fromisoformat(f"1970-01-01 {text}" if text[2:3] == ":" else text)
    except ValueError:
        moment = _spelled_moment(text) if _DATE_OR_TIME.search(text) else None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else None


def _spelled_moment(text: str) -> datetime | None:
    """None where day and month could be swapped. With dots, the day always comes first."""
    from dateutil.parser import parse

    orders = [False] if text[:4].isdigit() else [True] if "." in text[:3] else [False, True]
    text = re.sub(r"(GMT|UTC)(?=[+-])", "", text)  # dateutil would take GMT+2 to lie west
    try:
        moments = {parse(text, default=_EPOCH, tzinfos=_zone, dayfirst=first) for first in orders}
    except (ValueError, OverflowError):
        return None
    return moments.pop() if len(moments) == 1 else None


def _zone(name: str | None, offset_s: int | None) -> int | None:
    """Only an offset counts. A name such as CST stands for several zones."""
    return offset_s


def is_text_type(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())
