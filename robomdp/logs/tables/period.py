"""The step length that tables must share if they are counted together."""

import itertools
import math
from collections.abc import Sequence

from robomdp.errors import ConfigError, MismatchError
from robomdp.logs.header import same_period
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.clocks import Clock, seconds_per_unit

# With at least this many rows in a step, one row more or less hardly changes the step.
_ENOUGH_ROWS = 4


def common_period(
    tables: Sequence[Table], clocks: Sequence[Sequence[Clock]], period: float | None
) -> float | None:
    """The given `period` if it suits every table, or else their common time between rows.

    None if no table has an evenly spaced time column.
    """
    timed = []
    for table, table_clocks in zip(tables, clocks, strict=True):
        main = table_clocks[0] if table_clocks else None
        if main and main.spacing and main.kind == "time":
            timed.append((main.spacing, table.source))
            if period and main.scale == 1:
                _require_column_unit(table, main.column, main.spacing, period)
        elif period:
            raise ConfigError(
                f"A period needs a time column that advances, and {table.source} has none. "
                "Name it with time=... (--time)."
            )
    if not timed:
        return None
    shortest, fastest = min(timed)
    longest, slowest = max(timed)
    spacings = [spacing for spacing, _ in timed]
    if period is None:
        if not same_period(shortest, longest):
            raise MismatchError(
                f"{fastest} has a row every {shortest:.3g} and {slowest} every {longest:.3g}, so "
                "their steps differ. Resample both to one period, such as "
                f"period={_suitable_period(spacings, longest):g} (--period)."
            )
        return float(f"{shortest:.3g}")
    if period < longest and not same_period(period, longest):
        raise ConfigError(
            f"{slowest} has a row every {longest:.3g}, which is longer than the period of "
            f"{period:g}. Give a longer one, such as {_suitable_period(spacings, longest):g}."
        )
    for spacing, source in timed:
        if not _gives_equal_steps(period, spacing):
            raise ConfigError(
                f"{source} has a row every {spacing:.3g}, so a period of {period:g} would make "
                "steps of unequal length. Give a multiple, such as "
                f"{_suitable_period(spacings, period):g}."
            )
    return period


def _require_column_unit(table: Table, column: str, spacing: float, period: float) -> None:
    """A bare number that is too short in the column's unit may have been meant as seconds."""
    if period < spacing and not same_period(period, spacing):
        unit_s = seconds_per_unit(table, column) or 1
        if unit_s < 1:
            raise ConfigError(
                f"A bare period is in the unit of '{column}', in which {table.source} has a row "
                f"every {spacing:.3g}. For {period:g} seconds, say period='{period:g}s' "
                f"(--period {period:g}s)."
            )


def _gives_equal_steps(period: float, spacing: float) -> bool:
    rows = period / spacing
    return rows >= _ENOUGH_ROWS or same_period(rows, round(rows))


def _suitable_period(spacings: Sequence[float], least: float) -> float:
    """The first multiple of the longest spacing, from `least` on, that suits every table."""
    longest = max(spacings)
    factors = itertools.count(math.ceil(least / longest))
    multiples = (float(f"{factor * longest:.3g}") for factor in factors)
    return next(
        period
        for period in multiples
        if all(_gives_equal_steps(period, spacing) for spacing in spacings)
    )
