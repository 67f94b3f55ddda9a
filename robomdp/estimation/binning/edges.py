"""Placing one feature's bin edges by a count, a width or quantiles."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from robomdp.errors import ConfigError
from robomdp.estimation.binning.data_summary import DataSummary
from robomdp.estimation.options import MAX_BINS
from robomdp.estimation.validation import BinRule

EdgesByName = dict[str, Sequence[float] | None]  # None for whole numbers, which need no bins


def fitted_edges(name: str, rule: BinRule, is_angle: bool, summary: DataSummary) -> np.ndarray:
    """The inner edges of a feature's bins, within the range of its data."""
    low = -np.pi if is_angle else summary.low[name]
    high = np.pi if is_angle else summary.high[name]
    logged = summary.sample.values[name]
    dtype = np.float32 if logged.dtype == np.float32 else np.float64
    if rule.count:
        edges = _equal_edges(low, high, rule.count, dtype)
    elif rule.quantiles:
        edges = _quantile_edges(logged.astype(np.float64), rule.quantiles)
    else:
        edges = _multiples_of_width(name, low, high, rule.width or np.inf)
    if dtype == np.float32 and not rule.quantiles:
        # In single precision, a logged 0.7 lies just below the edge that it is meant to be on.
        rounded = edges.astype(np.float32)
        edges = np.where((rounded < edges) & np.isin(rounded, logged), rounded, edges)
    return np.unique(edges[(edges > low) & (edges <= high)])


def _equal_edges(low: float, high: float, count: int, dtype: type) -> np.ndarray:
    """Divide the range in exact decimals, so that a logged 0.3 lies on the edge at 0.3."""
    first = Fraction(str(dtype(low)))
    width = (Fraction(str(dtype(high))) - first) / count
    return np.array([float(first + index * width) for index in range(1, count)])


def _quantile_edges(values: np.ndarray, count: int) -> np.ndarray:
    edges = np.quantile(values, np.arange(1, count) / count)
    # A lowest value that fills a bin by itself, such as a force of 0, must not join the next bin.
    lowest = values.min()
    edges[edges == lowest] = values[values > lowest].min(initial=np.inf)
    return edges


def _multiples_of_width(name: str, low: float, high: float, width: float) -> np.ndarray:
    if (high - low) / width > MAX_BINS:
        raise ConfigError(
            f"'{name}' runs from {low:g} to {high:g}, so a width of {width:g} makes more "
            f"than {MAX_BINS} bins. Give a larger width."
        )
    multiples = np.arange(np.floor(low / width), np.floor(high / width) + 2) * width
    # 3 * 0.1 is just above 0.3, which would put a logged 0.3 into the bin below.
    return np.array([float(f"{edge:.15g}") for edge in multiples])
