"""The counts of `robomdp.estimate`, written by hand for Polars and for DuckDB.

Both read only the columns that they need, and each file once. They bin by arithmetic, pack a cell
into one integer before they shift it, and sum each reward and its square. With `one_key`, whole
transitions are packed too. Each is timed at the better of the two.
"""

import math
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from benchmarks.table_shapes import ACTIONS, SPACING_S, Shape

NUDGE = 1e-9  # keeps a value that lies on an edge in the bin above
MAX_KEY_BITS = 60


def _size(shape: Shape, name: str) -> int:
    """How many values a column's cell can take. 0 for text."""
    if name in shape.binned:
        return shape.bins if isinstance(shape.bins, int) else len(shape.bins) + 1
    is_text = not (shape.values or shape.binned)
    return 0 if is_text else ACTIONS if name == "action" else shape.values


def _packed(digits: list[tuple[Any, int]]) -> list[tuple[Any, int]]:
    """Join (expression, size) pairs into as few integers as hold them."""
    keys = digits[:1]
    for digit, size in digits[1:]:
        key, key_size = keys[-1]
        if size and key_size and math.log2(size * key_size) < MAX_KEY_BITS:
            packed = f"({key} * {size} + {digit})" if isinstance(key, str) else key * size + digit
            keys[-1] = (packed, key_size * size)
        else:
            keys.append((digit, size))
    return keys


def _columns(shape: Shape) -> list[str]:
    after = [f"next_{name}" for name in shape.state]
    joins = {"time": ["time"], "date": ["time"], "episode": ["episode"], "whole": after}
    return [*shape.state, "action", "reward", *joins[shape.order]]


def with_polars(shape: Shape, source: Any, one_key: bool) -> Any:
    frame = _scan(shape, source).select(_columns(shape))
    if shape.period:
        step = (pl.col("time") / shape.period + NUDGE).cast(pl.Int64).set_sorted().alias("step")
        frame = frame.group_by(step, maintain_order=True).agg(
            pl.col("time", *shape.state).first(), pl.col("action").mean(), pl.col("reward").sum()
        )
    if shape.binned and isinstance(shape.bins, int):
        table = frame.collect()
        low = table.select(pl.col(shape.binned).min()).row(0, named=True)
        high = table.select(pl.col(shape.binned).max()).row(0, named=True)
        frame = table.lazy()

    def digit(name: str, prefix: str = "") -> tuple[pl.Expr, int]:
        column = pl.col(prefix + name)
        size = _size(shape, name)
        if name not in shape.binned:
            return column, size
        if isinstance(shape.bins, int):
            scaled = (column - low[name]) * (size / (high[name] - low[name])) + NUDGE
            return scaled.cast(pl.Int64).clip(0, size - 1), size
        width = shape.bins[1] - shape.bins[0]
        index = (column * (1 / width)).floor().cast(pl.Int64) + (1 - round(shape.bins[0] / width))
        return index.clip(0, size - 1), size

    cells = _packed([digit(name) for name in shape.state])
    frame = frame.with_columns(cell.alias(f"s{index}") for index, (cell, _) in enumerate(cells))
    state = [(pl.col(f"s{index}"), size) for index, (_, size) in enumerate(cells)]
    if shape.order == "whole":
        after = _packed([digit(name, "next_") for name in shape.state])
    else:
        after = [(cell.shift(-1), size) for cell, size in state]
    digits = [*state, digit("action"), *after]
    keys = {f"k{i}": key for i, (key, _) in enumerate(_packed(digits) if one_key else digits)}
    frame = frame.with_columns(**keys)
    if shape.order == "episode":
        frame = frame.filter(pl.col("episode").shift(-1) == pl.col("episode"))
    elif shape.order != "whole":
        time = pl.col("time").dt.epoch("us") / 1e6 if shape.order == "date" else pl.col("time")
        spacing = shape.period or SPACING_S
        frame = frame.filter((time.shift(-1) - time).is_between(spacing / 2, 1.5 * spacing))
    reward = pl.col("reward")
    sums = frame.group_by(list(keys)).agg(
        n=pl.len(), total=reward.sum(), squares=(reward * reward).sum()
    )
    return sums.collect(engine="streaming")


def _scan(shape: Shape, source: Any) -> pl.LazyFrame:
    if shape.storage == "frame":
        return source.lazy()
    if shape.storage == "parquet":
        return pl.scan_parquet(source)
    if shape.storage == "log":
        log = pl.read_ipc_stream(source, columns=["state", "action", "reward", "next_state"])
        return log.lazy().with_columns(
            pl.col(f"{prefix}state").arr.get(index).alias(prefix + name)
            for prefix in ("", "next_")
            for index, name in enumerate(shape.state)
        )
    types = {"time": pl.Datetime("us")} if shape.order == "date" else None
    path = source / "*.csv" if shape.storage == "files" else source
    return pl.scan_csv(path, schema_overrides=types)


def with_duckdb(shape: Shape, source: Any, one_key: bool) -> Any:
    with duckdb.connect() as connection:
        rows = f"SELECT {', '.join(_columns(shape))} FROM {_relation(shape, source, connection)}"
        if shape.period:
            firsts = ", ".join(f"arg_min({name}, time) AS {name}" for name in shape.state)
            rows = f"""
                SELECT min(time) AS time, {firsts}, avg(action) AS action, sum(reward) AS reward
                FROM ({rows}) GROUP BY floor(time / {shape.period} + {NUDGE}) ORDER BY 1
            """
        ranges = {}
        if shape.binned and isinstance(shape.bins, int):
            if shape.storage in ("csv", "files"):
                connection.execute(f"CREATE TABLE parsed AS {rows}")
                rows = "FROM parsed"
            limits = ", ".join(f"[min({name}), max({name})]" for name in shape.binned)
            (found,) = connection.execute(f"SELECT {limits} FROM ({rows})").fetchall()
            ranges = dict(zip(shape.binned, found, strict=True))
        return connection.execute(_count_query(shape, rows, ranges, one_key)).fetchnumpy()


def _count_query(shape: Shape, rows: str, ranges: dict[str, list[float]], one_key: bool) -> str:
    def digit(name: str, prefix: str = "") -> tuple[str, int]:
        size = _size(shape, name)
        if name not in shape.binned:
            return prefix + name, size
        if isinstance(shape.bins, int):
            low, high = ranges[name]
            index = f"floor(({name} - ({low:.17e})) * {size / (high - low):.17e} + {NUDGE})::BIGINT"
        else:
            width = shape.bins[1] - shape.bins[0]
            offset = 1 - round(shape.bins[0] / width)
            index = f"floor({prefix}{name} * {1 / width:e})::BIGINT + {offset}"
        return f"least(greatest({index}, 0), {size - 1})", size

    cells = _packed([digit(name) for name in shape.state])
    named_cells = ", ".join(f"{cell} AS s{index}" for index, (cell, _) in enumerate(cells))
    state = [(f"s{index}", size) for index, (_, size) in enumerate(cells)]
    after = [(f"lead({cell}) OVER ()", size) for cell, size in state]
    spacing = shape.period or SPACING_S
    if shape.order == "whole":
        after = _packed([digit(name, "next_") for name in shape.state])
        is_joined = "true"
    elif shape.order == "episode":
        is_joined = "lead(episode) OVER () = episode"
    else:
        time = "epoch(time)" if shape.order == "date" else "time"
        is_joined = f"lead({time}) OVER () - {time} BETWEEN {spacing / 2} AND {1.5 * spacing}"
    digits = [*state, digit("action"), *after]
    keys = [key for key, _ in (_packed(digits) if one_key else digits)]
    named_keys = ", ".join(f"{key} AS k{index}" for index, key in enumerate(keys))
    return f"""
        SELECT COLUMNS('^k[0-9]'), count(*) AS n, sum(reward) AS total, sum(reward * reward)
        FROM (
            SELECT {named_keys}, reward, {is_joined} AS is_joined
            FROM (SELECT *, {named_cells} FROM ({rows}))
        )
        WHERE is_joined GROUP BY ALL
    """


def _relation(shape: Shape, source: Any, connection: Any) -> str:
    if shape.storage == "frame":
        connection.register("frame", source.to_arrow())
        return "frame"
    if shape.storage == "log":
        connection.register("log", pa.ipc.open_stream(pa.memory_map(str(source))).read_all())
        entries = ", ".join(
            f"{prefix}state[{index}] AS {prefix}{name}"
            for prefix in ("", "next_")
            for index, name in enumerate(shape.state, 1)
        )
        return f"(SELECT action, reward, {entries} FROM log)"
    return f"'{source}/*.csv'" if shape.storage == "files" else f"'{source}'"
