"""What a log holds and a cell leaves out: other columns, and the position within the cell."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.naming import printable
from robomdp.analysis.steps import Steps
from robomdp.errors import ConfigError, short_list, unknown
from robomdp.estimation.model import EstimatedModel
from robomdp.logs.flatten import normalized_name

PROBABILITY_COLUMNS = ("action_probability", "action_prob")
_AFTER_THE_STEP = ("next.", "next_", "duration_s")  # how the names of such columns begin
MOST_NAMED = 4  # columns in one sentence
_MOST_LABELS = 12
_MOST_QUANTILES = 6
_ROWS_PER_STRATUM = 40


@dataclass(frozen=True, eq=False)
class Omitted:
    name: str
    values: np.ndarray  # [row]
    is_binned: bool  # the cell holds a range of it, and omits only the position in that
    is_state_entry: bool  # or else the log does not say whether it came before the action

    @property
    def subject(self) -> str:
        return f"{self.name} within its bin" if self.is_binned else self.name


def advice(columns: Sequence[Omitted]) -> str:
    """How to bring the columns into the state."""
    missing = short_list([column.name for column in columns if not column.is_binned], MOST_NAMED)
    coarse = short_list([column.name for column in columns if column.is_binned], MOST_NAMED)
    parts = [missing and f"add {missing} to the state", coarse and f"bin {coarse} more finely"]
    return ", and ".join(filter(None, parts))


def omitted_columns(model: EstimatedModel, steps: Steps, ignore: Collection[str]) -> list[Omitted]:
    cells, columns = model.discretizer.states, steps.rows.columns
    ignore = [name if name in columns else normalized_name(name) for name in ignore]
    if strange := [name for name in ignore if name not in columns]:
        raise ConfigError(unknown("column to ignore", strange[0], columns))
    entries = {*model.meaning.state_names, *model.provenance.header.summaries}
    omitted = []
    for name, values in columns.items():
        if name in ignore or (name in cells.feature_names and name not in cells.binned):
            continue
        if name not in entries and name.startswith(_AFTER_THE_STEP + PROBABILITY_COLUMNS):
            continue
        if name in cells.wrap:
            values = (values + np.pi) % (2 * np.pi)
        omitted.append(Omitted(printable(name), values, name in cells.binned, name in entries))
    return omitted


def strata(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Number a few distinct values as they are, and more by their quantile within the group."""
    distinct, codes = np.unique(values, return_inverse=True)
    sizes = np.bincount(groups)
    has_room = len(distinct) * np.count_nonzero(sizes) * _ROWS_PER_STRATUM <= len(values)
    if len(distinct) <= _MOST_LABELS or (has_room and values.dtype.kind in "iu"):
        return codes
    keys = groups.astype(np.int64) * len(distinct) + codes
    _, key, ties = np.unique(keys, return_inverse=True, return_counts=True)
    rank = (ties.cumsum() - ties / 2)[key] - (sizes.cumsum() - sizes)[groups]
    quantiles = np.clip(sizes // _ROWS_PER_STRATUM, 2, _MOST_QUANTILES)
    return (rank * quantiles[groups] / sizes[groups]).astype(np.int64)


def is_clock(values: np.ndarray) -> bool:
    """A time or a row number. What goes with it is the drift test's to find."""
    rises = np.diff(values.astype(np.float64))
    return bool((rises >= 0).all() and np.count_nonzero(rises) > _MOST_LABELS)
