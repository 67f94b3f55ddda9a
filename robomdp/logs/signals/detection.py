"""Telling tables of signals from ordinary ones. This loads none of the code that aligns them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from robomdp.logs.importers.layout import USUAL_NAMES, Layout
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.clocks import is_time_name

PLOTJUGGLER_TIME = "__time"
_INSPECTED_ROWS = 1000
_SPARSE_SHARE = 0.1  # of a state column's cells. Fewer empty ones are mistakes
_SPARSE_ACTION_SHARE = 0.5  # up to half of the rows may be final states, which have no action


def hold_signals(tables: Sequence[Table], layout: Layout, binned: Sequence[str]) -> bool:
    """Whether the columns are sparse, or are spread over the files."""
    if layout.max_age is not None:
        return True
    if layout.time == "" or layout.next_state:
        return False
    named_state = layout.state or [name for name in binned if name != "*"]
    names = [*named_state, *(layout.action or ())]
    first = tables[0]
    if PLOTJUGGLER_TIME in first.names and (layout.state or not first.expand("state")):
        has_columns = bool(named_state) and all(map(first.expand, names))
        return not has_columns or _has_empty_cells(first, names, 0)
    if len(tables) > 1 and (_are_spread(tables, names) if names else _are_topics(tables, layout)):
        return True
    if layout.period is None:
        return False
    state = named_state or USUAL_NAMES["state"]
    action = USUAL_NAMES["action"] if layout.action is None else layout.action
    if _has_empty_cells(first, state, _SPARSE_SHARE):
        return True
    return _has_empty_cells(first, action, _SPARSE_ACTION_SHARE)


def time_column(table: Table, layout: Layout) -> str | None:
    if layout.time is None:
        return next(filter(is_time_name, table.names), None)
    return table.find(layout.time) if layout.time else None


def _are_spread(tables: Sequence[Table], names: Sequence[str]) -> bool:
    """Whether no table has all the columns, though each is in one, perhaps as file/column."""
    if any(all(map(table.expand, names)) for table in tables):
        return False
    stems = tuple(f"{Path(table.source).name.partition('.')[0]}/" for table in tables)
    return all(
        name.startswith(stems) or any(table.expand(name) for table in tables) for name in names
    )


def _are_topics(tables: Sequence[Table], layout: Layout) -> bool:
    """Whether the tables have times and different columns, none of which is known as a state."""
    if any(table.expand(name) for table in tables for name in USUAL_NAMES["state"]):
        return False
    has_times = all(time_column(table, layout) for table in tables)
    return has_times and any(table.names != tables[0].names for table in tables)


def _has_empty_cells(table: Table, names: Sequence[str], share: float) -> bool:
    columns = [table.require(column) for name in names for column in table.expand(name)]
    cells = {column: table.head.columns[column][:_INSPECTED_ROWS] for column in columns}
    masks = (replace(table.head, columns=cells).labels(column).missing for column in columns)
    return any(mask is not None and mask.mean() > share for mask in masks)
