"""The common form in which logs and tables give their transitions to estimation."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from robomdp.logs.header import Header, require_poolable

Columns = Mapping[str, np.ndarray]
_VALUES_PER_BATCH = 11 << 20
_MIN_BATCH_ROWS = 1 << 10
_MAX_BATCH_ROWS = 1 << 20


@dataclass(frozen=True)
class RowWise:
    """A record whose fields are arrays, or mappings of arrays, that share their first axis."""

    episode: np.ndarray  # numbered from 0 in order of appearance, across all files
    step: np.ndarray  # from 0; a row directly follows the one whose step is lower by 1

    def __len__(self) -> int:
        return len(self.episode)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        names = self.__dataclass_fields__
        return type(self)(**{name: _take(getattr(self, name), rows) for name in names})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        names = cls.__dataclass_fields__
        return cls(**{name: _join([getattr(part, name) for part in parts]) for name in names})


def _take(value: Any, rows: np.ndarray | slice) -> Any:
    if isinstance(value, np.ndarray):
        return value[rows]
    return None if value is None else {name: column[rows] for name, column in value.items()}


def _join(values: list[Any]) -> Any:
    if isinstance(values[0], np.ndarray):
        return np.concatenate(values)
    if values[0] is None:
        return None
    return {name: _join([value[name] for value in values]) for name in values[0]}


@dataclass(frozen=True)
class Rows(RowWise):
    """Transitions, column by column. Text is held as indices into `Dataset.labels`."""

    state: Columns
    action: Columns  # empty for a chain
    reward: np.ndarray | None
    next_state: Columns  # under the same names as `state`
    terminated: np.ndarray
    truncated: np.ndarray
    late: np.ndarray
    next_missing: np.ndarray  # the step terminated, and the source does not say in which state
    others: Columns = field(default_factory=dict)  # columns that are not part of the state
    # Marks rows that a model has counted before. They serve only as the history of later rows.
    in_model: np.ndarray | None = None


class Dataset(ABC):
    """Opened sources that can be counted together. It can be read many times."""

    header: Header
    has_reward = True
    # Whether the user may choose among the state's entries. A table's columns are chosen already.
    has_selectable_state = True
    # How its signals were aligned by time, if they were. Its files cannot then be read one by one.
    alignment_notes: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.labels: dict[str, list[str]] = {}  # by text column; grows while reading
        self.left_out: Counter[str] = Counter()  # by cause, in the latest reading

    @property
    def action_columns(self) -> tuple[str, ...]:
        meaning = self.header.meaning
        return ("action",) if meaning.finite_actions else meaning.action_names

    def read(self, others: bool = False) -> Iterator[Rows]:
        """Stream every transition. `others` asks for the columns outside the state too."""
        self.left_out = Counter()
        return (rows for rows in self._read(others) if len(rows))

    def read_first_pass(self) -> Iterator[Rows]:
        """Like `read`, where another pass follows. A slow source may keep its rows for that."""
        return self.read()

    def require_poolable_with(self, other: Header, subject: str) -> None:
        require_poolable(other, self.header, subject)

    @abstractmethod
    def _read(self, others: bool) -> Iterator[Rows]: ...


def by_name(names: Sequence[str], array: np.ndarray) -> dict[str, np.ndarray]:
    """View `array[row, entry]` as columns."""
    return dict(zip(names, array.T, strict=True))


def batch_rows(columns: int) -> int:
    """How many rows to handle at once: enough to be efficient, but only some tens of MB."""
    rows = _VALUES_PER_BATCH // max(columns, 1)
    return min(_MAX_BATCH_ROWS, max(_MIN_BATCH_ROWS, rows))
