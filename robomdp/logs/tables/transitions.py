"""Tables in which each row is a whole transition, or stands for a count of them."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace

import numpy as np

from robomdp.errors import ConfigError
from robomdp.logs.dataset import Rows, batch_rows
from robomdp.logs.tables.reader import NO_SUCCESSOR, NamedTable, ReadContext, TableRows


def whole_transitions(
    parts: Iterable[TableRows], named: NamedTable, context: ReadContext
) -> Iterator[Rows]:
    """Number the rows' episodes and steps, and repeat the rows that have a count."""
    if named.period:
        raise ConfigError(
            f"{named.table.source} holds whole transitions, and only a time series can be "
            "resampled. Give next_state='' to read it as one, or leave out the period."
        )
    if context.layout.reward_row == "next":
        raise ConfigError(
            f"{named.table.source} holds whole transitions, each with its own reward. Leave "
            "out reward_row, or give next_state='' to read it as a time series."
        )
    clock = None if "episode" in named.roles.single else named.main_clock
    last_time = np.nan
    last_run = 0
    has_steps = False
    for number, part in enumerate(parts):
        ends = part.terminated | part.truncated
        ids = part.episode
        if clock:  # with no episode ids, a jump of the clock starts a new run
            times = part.clocks[clock.column]
            ids = last_run + np.cumsum(clock.jumps(np.diff(times, prepend=last_time)))
            last_time = times[-1]
            last_run = ids[-1]
        episode, step = context.episodes.number(ids, ends)
        if part.logged_step is not None:
            # A step column with several zeros shows where episodes start, even if shuffled.
            has_steps |= number == 0 and bool(np.count_nonzero(part.logged_step == 0) > 1)
            if has_steps and part.logged_step.dtype.kind in "iu":
                step = part.logged_step.astype(np.int32)
        rows = Rows(**{item.name: getattr(part, item.name) for item in fields(Rows)})
        rows = replace(rows, episode=episode, step=step)
        for column in (column for column, missing in part.missing.items() if missing.any()):
            is_next_state = column in named.roles.next_state.values()
            named.require_filled(part, column, ~ends if is_next_state else True)
            rows = replace(rows, next_missing=rows.next_missing | part.missing[column])
        for batch in [rows] if part.count is None else _repeated(rows, part.count):
            yield _with_known_successors(batch, context) if batch.next_missing.any() else batch


def _repeated(rows: Rows, counts: np.ndarray) -> Iterator[Rows]:
    """Each row as often as its count says. No row starts an episode or follows another row."""
    rows = replace(rows, episode=np.zeros_like(rows.episode), step=np.ones_like(rows.step))
    ends = np.cumsum(counts)
    total = int(counts.sum())
    size = batch_rows(2 * len(rows.state) + len(rows.action))
    for start in range(0, total, size):
        yield rows[ends.searchsorted(np.arange(start, min(start + size, total)), "right")]


def _with_known_successors(rows: Rows, context: ReadContext) -> Rows:
    """A terminated step needs no next state. A truncated one is of no use without it."""
    next_state = {
        name: np.where(rows.next_missing, rows.state[name], column)
        for name, column in rows.next_state.items()
    }
    is_unusable = rows.next_missing & ~rows.terminated
    context.leave_out(NO_SUCCESSOR, is_unusable.sum())
    return replace(rows, next_state=next_state)[~is_unusable]
