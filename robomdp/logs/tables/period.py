"""The one period that pooled tables must share."""

import itertools
import math
from collections.abc import Sequence

from robomdp.errors import ConfigError, MismatchError
from robomdp.logs.header import same_period
from robomdp.logs.importers.table import Table
from robomdp.logs.tables.clocks import Clock

_FEW_ROWS = 4  # in a step of fewer, one row more or less makes it another kind of step


def common_period(
    tables: Sequence[Table], clocks: Sequence[Sequence[Clock]], period: float | None
) -> float | None:
    timed = []
    for table, own in zip(tables, clocks, strict=True):
        if own and own[0].spacing and own[0].kind == "time":
            timed.append((own[0].spacing, table.source))
        elif period:
            raise ConfigError(
                f"A period needs a time column that advances, and {table.source} has none. "
                "Name it with time=... (--time)."
            )
    if not timed:
        return None
    (shortest, fastest), (longest, slowest) = min(timed), max(timed)
    spacings = [spacing for spacing, _ in timed]
    if period is None:
        if not same_period(shortest, longest):
            raise MismatchError(
                f"{fastest} has a row every {shortest:.3g} and {slowest} every {longest:.3g}, so "
                "their steps differ. Resample both to one period, such as "
                f"period={_fitting_period(spacings, longest):g} (--period)."
            )
        return float(f"{shortest:.3g}")
    if period < longest and not same_period(period, longest):
        raise ConfigError(
            f"{slowest} has a row every {longest:.3g}, which is longer than the period of "
            f"{period:g}. Give a longer one, such as {_fitting_period(spacings, longest):g}."
        )
    for spacing, source in timed:
        if not _fits(period, spacing):
            raise ConfigError(
                f"{source} has a row every {spacing:.3g}, so a period of {period:g} would make "
                "steps of unequal length. Give a multiple, such as "
                f"{_fitting_period(spacings, period):g}."
            )
    return period


def _fits(period: float, spacing: float) -> bool:
    rows = period / spacing
    return rows >= _FEW_ROWS or same_period(rows, round(rows))


def _fitting_period(spacings: Sequence[float], least: float) -> float:
    """The first multiple of the longest spacing, from `least` on, that suits every table."""
    longest = max(spacings)
    multiples = (float(f"{n * longest:.3g}") for n in itertools.count(math.ceil(least / longest)))
    return next(period for period in multiples if all(_fits(period, own) for own in spacings))
