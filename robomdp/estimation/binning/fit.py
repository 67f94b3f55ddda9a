"""From a recipe and a data set to a discretizer."""

import fnmatch
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache

import numpy as np

from robomdp.errors import ConfigError, DataError, short_list, unknown
from robomdp.estimation.binning.automatic import (
    LADDER,
    MOST_AUTOMATIC,
    affordable,
    choose_edges,
)
from robomdp.estimation.binning.data_summary import DataSummary, Sample, survey
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.features import Features
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.grouping import bin_indices, group_rows
from robomdp.estimation.recipe import MOST_BINS, Binning, Recipe
from robomdp.logs.dataset import Dataset
from robomdp.logs.flatten import normalized_name

Edges = dict[str, Sequence[float] | None]


def fit_discretizer(dataset: Dataset, recipe: Recipe, own_features: Sequence[str]) -> Discretizer:
    """Read the data only if some bins depend on it."""
    header = dataset.header
    entries, columns = header.meaning.state_names, dataset.action_columns
    choices = [*header.summaries, *entries, *columns]
    wrap = _matching(recipe.wrap, choices, "column to wrap")
    named = {
        name: binning
        for pattern, binning in recipe.named_bins.items()
        if pattern != "*"
        for name in _matching([pattern], choices, "column to bin")
    }
    if texts := [name for name in [*named, *wrap] if name in dataset.labels]:
        raise ConfigError(f"'{texts[0]}' holds text, which is neither binned nor wrapped.")
    if header.meaning.finite_actions and "action" in named:
        raise ConfigError("This log's actions are finite already. Give no bins for 'action'.")
    names = _feature_names(dataset, recipe, list(named), own_features)
    states = Features(entries, names, header.summaries, wrap)
    actions = Features(columns, columns, wrap=wrap)
    look = cache(lambda: survey(dataset, states, actions, recipe.seed))

    edges: Edges = {}
    automatic = []
    clusters = _clusters(dataset, recipe, states, list(named), look()) if recipe.clusters else None
    for name in columns if clusters else [*names, *columns]:
        binning, others = named.get(name), recipe.other_bins
        is_label = name in dataset.labels or (header.meaning.finite_actions and name in columns)
        if not binning and others and not is_label and _is_continuous(name, others, look()):
            binning = others
        if binning is None:
            edges[name] = None if others else header.grid.get(name)
        elif binning.auto:
            automatic.append(name)
        elif binning.edges is not None:
            if name in wrap and np.abs(binning.edges).max(initial=0) > 3.15:
                raise ConfigError(
                    f"'{name}' is wrapped into [-π, π), and its edges {binning.edges} reach "
                    "outside. Give them in radians within that range."
                )
            edges[name] = binning.edges
        else:
            edges[name] = _fitted_edges(name, binning, name in wrap, look()).tolist()
    if automatic:
        edges |= _automatic_edges(dataset, automatic, edges, clusters, wrap, look())
    return Discretizer(
        clusters or Grid(entries, {name: edges[name] for name in names}, header.summaries, wrap),
        Grid(columns, {name: edges[name] for name in columns}, wrap=wrap),
        recipe.history,
    )


def _matching(patterns: Sequence[str], choices: Sequence[str], kind: str) -> list[str]:
    """Expand names, in any letter case, vectors such as "obs", and patterns such as "*_contact"."""
    found = []
    for pattern in patterns:
        matches = (
            [name for name in choices if name == pattern]
            or [name for name in choices if normalized_name(name) == normalized_name(pattern)]
            or fnmatch.filter(choices, f"{pattern}_[0-9]*")
            or fnmatch.filter(choices, pattern)
        )
        if not matches:
            raise ConfigError(unknown(kind, pattern, choices))
        found += matches
    return list(dict.fromkeys(found))


def _feature_names(
    dataset: Dataset, recipe: Recipe, binned: Sequence[str], own_features: Sequence[str]
) -> list[str]:
    header = dataset.header
    entries = header.meaning.state_names
    if not dataset.has_selectable_state:
        return list(entries)
    names = [name for name in binned if name not in dataset.action_columns]
    if recipe.state is not None:
        chosen = _matching(recipe.state, [*header.summaries, *entries], "state entry")
        if stray := [name for name in names if name not in chosen]:
            raise ConfigError(f"'{stray[0]}' has bins but is not in the state. Add it there.")
        if not chosen:
            raise ConfigError("The state is empty. Name at least one entry.")
        return chosen
    if names and not recipe.other_bins:
        return names
    return list(dict.fromkeys([*(header.grid or entries), *own_features, *names]))


def _is_continuous(name: str, binning: Binning, seen: DataSummary) -> bool:
    """Whole numbers that would fit into the bins one each, such as flags, stay as they are."""
    bins = binning.count or binning.quantiles or (LADDER[-1] if binning.auto else 2)
    return name in seen.fractional or seen.high[name] - seen.low[name] >= bins


def _fitted_edges(name: str, binning: Binning, wraps: bool, seen: DataSummary) -> np.ndarray:
    low, high = (-np.pi, np.pi) if wraps else (seen.low[name], seen.high[name])
    logged = seen.sample.values[name]
    dtype = np.float32 if logged.dtype == np.float32 else np.float64
    if binning.count:
        edges = _equal_edges(low, high, binning.count, dtype)
    elif binning.quantiles:
        shares = np.arange(1, binning.quantiles) / binning.quantiles
        values = logged.astype(np.float64)
        edges = np.quantile(values, shares)
        # A lowest value that fills a bin by itself, such as a force of 0, must not join the next.
        edges[edges == values.min()] = values[values > values.min()].min(initial=np.inf)
    else:
        width = binning.width or np.inf
        if (high - low) / width > MOST_BINS:
            raise ConfigError(
                f"'{name}' runs from {low:g} to {high:g}, so a width of {width:g} makes more "
                f"than {MOST_BINS} bins. Give a larger width."
            )
        multiples = np.arange(np.floor(low / width), np.floor(high / width) + 2) * width
        # 3 * 0.1 is a hair above 0.3, which would put a logged 0.3 into the bin below.
        edges = np.array([float(f"{edge:.15g}") for edge in multiples])
    if dtype == np.float32 and not binning.quantiles:
        # In single precision, a logged 0.7 lies a hair below the edge that it is meant to be on.
        rounded = edges.astype(np.float32)
        edges = np.where((rounded < edges) & np.isin(rounded, logged), rounded, edges)
    return np.unique(edges[(edges > low) & (edges <= high)])


def _equal_edges(low: float, high: float, count: int, dtype: type) -> np.ndarray:
    """Divide the range in exact decimals, so that a logged 0.3 lies on the edge at 0.3."""
    first = Fraction(str(dtype(low)))
    width = (Fraction(str(dtype(high))) - first) / count
    return np.array([float(first + place * width) for place in range(1, count)])


def _clusters(
    dataset: Dataset, recipe: Recipe, states: Features, binned: Sequence[str], seen: DataSummary
) -> Clusters:
    for name in states.feature_names:
        if name in binned or name in dataset.labels:
            cause = "has bins" if name in binned else "holds text"
            raise ConfigError(
                f"'{name}' {cause}, but clusters are fitted to all the state's numbers at once. "
                "Use either a grid or clusters."
            )
    values = {name: seen.sample.values[name] for name in states.feature_names}
    return Clusters.fit(states, values, recipe.clusters or 1, recipe.seed)


def _automatic_edges(
    dataset: Dataset,
    names: Sequence[str],
    settled: Edges,
    clusters: Clusters | None,
    wrap: Sequence[str],
    seen: DataSummary,
) -> Edges:
    if len(names) > MOST_AUTOMATIC:
        raise ConfigError(
            f"'auto' chooses the bins of up to {MOST_AUTOMATIC} columns, and {len(names)} ask for "
            "it. Choose fewer for the state, or use clusters."
        )
    sample = affordable(seen.sample, len(names))
    values = sample.values
    fixed = Grid(list(settled), settled).cell_columns(values)
    if clusters:
        fixed.append(clusters.nearest(values))
    candidates = {
        name: [
            _fitted_edges(name, Binning(count=count), name in wrap, seen)
            # An action in one bin would leave nothing to decide.
            for count in LADDER[name in dataset.action_columns :]
        ]
        for name in names
    }
    actions = {name: candidates[name][0] for name in names if name in dataset.action_columns}
    _require_repeated_actions(actions, sample)
    chosen = choose_edges(sample, candidates, fixed, wrap, dataset.labels)
    state = [name for name in values if name not in dataset.action_columns]
    if all(name in chosen and not len(chosen[name]) for name in state):
        raise DataError(
            f"'auto' finds no bins of {short_list(state, 4)} that improve prediction from these "
            f"{len(sample):,} steps, so the model would have one state. Choose fewer columns for "
            "the state and the action (--state, --action), give the bins yourself (--bins "
            "NAME=4), fit clusters (--clusters 50), or log more steps."
        )
    return {name: edges.tolist() for name, edges in chosen.items()}


def _require_repeated_actions(coarsest: Mapping[str, np.ndarray], sample: Sample) -> None:
    """Every further column doubles the actions, and one that is tried once predicts nothing."""
    if len(coarsest) < 2:
        return
    bins = [bin_indices(sample.values[name], edges) for name, edges in coarsest.items()]
    actions = len(group_rows(bins, ordered=False)[0])
    if actions > len(sample) / 2:
        raise DataError(
            f"Even with two bins each, the action's {len(coarsest)} columns make {actions:,} "
            f"different actions in {len(sample):,} steps, too many for 'auto' to estimate. Name "
            "a few of them (--action), or none (--action '') to model the logged behaviour as a "
            "Markov chain. For a state of many columns, fit clusters (--clusters 50)."
        )
