"""Omitted variables: logged columns that the state leaves out, and positions within its bins."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.analysis.readable.cell_words import printable
from robomdp.analysis.steps import Steps
from robomdp.errors import ConfigError, short_list, unknown
from robomdp.estimation.model import EstimatedModel
from robomdp.logs.flatten import normalized_name

PROBABILITY_COLUMNS = ("action_probability", "action_prob")
MAX_NAMES_SHOWN = 4  # in one sentence
_AFTER_STEP_PREFIXES = ("next.", "next_", "duration_s")  # of columns known only after the action
_MAX_CATEGORIES = 12
_MAX_QUANTILES = 6
_ROWS_PER_STRATUM = 40


@dataclass(frozen=True, eq=False)
class OmittedVariable:
    name: str
    values: np.ndarray  # [row]
    is_binned: bool  # the state holds its bin, and omits only the position within that bin
    is_state_entry: bool  # if False, the log does not say whether it was known before the action

    @property
    def description(self) -> str:
        return f"{self.name} within its bin" if self.is_binned else self.name


def advice_to_include(variables: Sequence[OmittedVariable]) -> str:
    """Tell the user how to bring the variables into the state."""
    missing = [variable.name for variable in variables if not variable.is_binned]
    coarse = [variable.name for variable in variables if variable.is_binned]
    parts = []
    if missing:
        parts.append(f"add {short_list(missing, MAX_NAMES_SHOWN)} to the state")
    if coarse:
        parts.append(f"bin {short_list(coarse, MAX_NAMES_SHOWN)} more finely")
    return ", and ".join(parts)


def omitted_variables(
    model: EstimatedModel, steps: Steps, ignore: Collection[str]
) -> list[OmittedVariable]:
    """The columns that the state does not fully hold, and that may precede the action."""
    cells = model.discretizer.states
    columns = steps.rows.columns
    ignore = [name if name in columns else normalized_name(name) for name in ignore]
    for name in ignore:
        if name not in columns:
            raise ConfigError(unknown("column to ignore", name, columns))
    state_entries = {*model.meaning.state_names, *model.provenance.header.summaries}
    omitted = []
    for name, values in columns.items():
        is_binned = name in cells.binned
        is_state_entry = name in state_entries
        if name in ignore or (name in cells.feature_names and not is_binned):
            continue
        if not is_state_entry and name.startswith(_AFTER_STEP_PREFIXES + PROBABILITY_COLUMNS):
            continue
        if name in cells.wrap:
            values = (values + np.pi) % (2 * np.pi)
        omitted.append(OmittedVariable(printable(name), values, is_binned, is_state_entry))
    return omitted


def stratify(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's stratum: its value if there are few, or else its quantile within its group."""
    distinct, codes = np.unique(values, return_inverse=True)
    group_sizes = np.bincount(groups)
    rows_needed = len(distinct) * np.count_nonzero(group_sizes) * _ROWS_PER_STRATUM
    is_integer = values.dtype.kind in "iu"
    if len(distinct) <= _MAX_CATEGORIES or (is_integer and rows_needed <= len(values)):
        return codes
    keys = groups.astype(np.int64) * len(distinct) + codes
    _, key_index, ties = np.unique(keys, return_inverse=True, return_counts=True)
    mid_rank = (ties.cumsum() - ties / 2)[key_index]
    rank_in_group = mid_rank - (group_sizes.cumsum() - group_sizes)[groups]
    n_quantiles = np.clip(group_sizes // _ROWS_PER_STRATUM, 2, _MAX_QUANTILES)
    return (rank_in_group * n_quantiles[groups] / group_sizes[groups]).astype(np.int64)


def is_clock(values: np.ndarray) -> bool:
    """Whether a column only increases, like a time or a row number. The drift test covers those."""
    increases = np.diff(values.astype(np.float64))
    return bool((increases >= 0).all() and np.count_nonzero(increases) > _MAX_CATEGORIES)
