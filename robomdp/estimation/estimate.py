"""From any source of transitions to a model."""

from typing import Any

from robomdp.estimation.data import prepare_data
from robomdp.estimation.model import EstimatedModel


def estimate(source: Any, **keywords: Any) -> EstimatedModel:
    """Estimate P̂ and R̂ from logged transitions.

    Args:
        source: A log folder; a CSV, TSV, JSON Lines, Parquet or D4RL npz file; a Minari data set;
            a pandas, Polars or Arrow table; a `(Header, Transitions)` pair; or a list of these.
        state, action, next_state: Column names, one or a list. For a log, `state` picks among
            its entries and summaries. Without next-state columns a table is a time series.
        reward: A column name, or a function `reward(state, action, next_state)`, which may be
            given as "file.py:function".
        episode, terminated, truncated, time, count: Column names. "" ignores the usual one.
        labels: Columns to read as text, even where they look like numbers.
        done: "terminated" or "truncated": what a lone `done` column means.
        reward_row: "next" if a time series holds each reward in the row after its action.
        period: Resample a time series to steps of this length.
        bins: A count, "auto", or a mapping from names to a count, a list of inner edges, "auto",
            `{"width": w}` or `{"quantiles": n}`. For a log, its own grid is the default.
        wrap: Columns that are angles in radians.
        clusters: Fit this many cells by k-means, in place of a grid.
        history: Add this many earlier states and actions to the state.
        features: Functions `feature(state)` by name, each appended to the state.
        discretizer: Another model's discretizer, to bin this data exactly as that was.
        prior: A pseudo-count for every successor of every pair that was tried.
        known: Outcomes known in advance, as mappings with `state`, `action`, `next_state` and
            optionally `probability`, `reward` and `terminated`. They replace their pairs' data.
        seed: For clustering, and for the sample behind quantiles and "auto".
        robot: Where logs come from several robots, the name of one, or the beginning of it.
        pool: Count the logs of different robots together.
    """
    return EstimatedModel.from_data(prepare_data(source, keywords))
