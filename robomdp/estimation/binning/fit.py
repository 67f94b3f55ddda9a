"""From the options of `estimate` and a data set to a discretizer."""

import fnmatch
from collections.abc import Sequence
from functools import cache

import numpy as np

from robomdp.errors import ConfigError, unknown
from robomdp.estimation.binning.automatic import BIN_COUNTS, automatic_edges
from robomdp.estimation.binning.data_summary import DataSummary, summarize_data
from robomdp.estimation.binning.edges import EdgesByName, fitted_edges
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.discretize.features import Features
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.options import EstimateOptions
from robomdp.estimation.validation import BinRule, default_bin_rule, named_bin_rules
from robomdp.logs.dataset import Dataset
from robomdp.logs.flatten import normalized_name
from robomdp.logs.signals.names import expand as signals_named

_MAX_WRAPPED_EDGE_RAD = 3.15  # π, even if it was rounded up


def fit_discretizer(dataset: Dataset, options: EstimateOptions) -> Discretizer:
    """Make the discretizer that the options ask for. Reads the data only if bins depend on it."""
    header = dataset.header
    entries = header.meaning.state_names
    action_names = dataset.action_columns
    choices = [*header.summaries, *entries, *action_names]
    wrap = _expand_names(options.wrap, choices, "column to wrap")
    rules = {
        name: rule
        for pattern, rule in named_bin_rules(options.bins).items()
        if pattern != "*"
        for name in _expand_names([pattern], choices, "column to bin")
    }
    for name in [*rules, *wrap]:
        if name in dataset.labels:
            raise ConfigError(f"'{name}' holds text, which is neither binned nor wrapped.")
    if header.meaning.finite_actions and "action" in rules:
        raise ConfigError("This log's actions are finite already. Give no bins for 'action'.")
    feature_names = _feature_names(dataset, options, list(rules))
    states = Features(entries, feature_names, header.summaries, wrap)
    actions = Features(action_names, action_names, wrap=wrap)
    default = default_bin_rule(options.bins)

    @cache
    def summary() -> DataSummary:
        needs_sample = bool(options.clusters) or any(
            rule and (rule.auto or rule.quantiles) for rule in (default, *rules.values())
        )
        return summarize_data(dataset, states, actions, options.seed, needs_sample)

    clusters = None
    if options.clusters:
        _require_numbers_without_bins(dataset, states, list(rules))
        values = {name: summary().sample.values[name] for name in feature_names}
        clusters = Clusters.fit(states, values, options.clusters, options.seed)

    edges: EdgesByName = {}
    automatic = []
    for name in action_names if clusters else [*feature_names, *action_names]:
        rule = rules.get(name)
        is_finite_action = header.meaning.finite_actions and name in action_names
        is_label = is_finite_action or name in dataset.labels
        if not rule and default and not is_label and _is_continuous(name, default, summary()):
            rule = default
        if rule is None:
            edges[name] = None if default else header.grid.get(name)
        elif rule.auto:
            automatic.append(name)
        elif rule.edges is not None:
            if name in wrap:
                _require_edges_on_circle(name, rule.edges)
            edges[name] = rule.edges
        else:
            edges[name] = fitted_edges(name, rule, name in wrap, summary()).tolist()
    if automatic:
        edges |= automatic_edges(dataset, automatic, edges, clusters, wrap, summary())
    return Discretizer(
        clusters
        or Grid(entries, {name: edges[name] for name in feature_names}, header.summaries, wrap),
        Grid(action_names, {name: edges[name] for name in action_names}, wrap=wrap),
        options.history,
    )


def _expand_names(patterns: Sequence[str], choices: Sequence[str], kind: str) -> list[str]:
    """Expand names, in any letter case, vectors such as "obs", and patterns such as "*_contact"."""
    found = []
    for pattern in patterns:
        matches = (
            [name for name in choices if name == pattern]
            or [name for name in choices if normalized_name(name) == normalized_name(pattern)]
            or fnmatch.filter(choices, f"{pattern}_[0-9]*")
            or fnmatch.filter(choices, pattern)
            or signals_named(pattern, choices)
        )
        if not matches:
            raise ConfigError(unknown(kind, pattern, choices))
        found += matches
    return list(dict.fromkeys(found))


def _feature_names(dataset: Dataset, options: EstimateOptions, binned: Sequence[str]) -> list[str]:
    """The entries and summaries that make up the model's state."""
    header = dataset.header
    entries = header.meaning.state_names
    if not dataset.has_selectable_state:
        return list(entries)
    binned = [name for name in binned if name not in dataset.action_columns]
    if options.state is not None:
        chosen = _expand_names(options.state, [*header.summaries, *entries], "state entry")
        for name in binned:
            if name not in chosen:
                raise ConfigError(f"'{name}' has bins but is not in the state. Add it there.")
        if not chosen:
            raise ConfigError("The state is empty. Name at least one entry.")
        return chosen
    if binned and not default_bin_rule(options.bins):
        return binned
    return list(dict.fromkeys([*(header.grid or entries), *(options.features or ()), *binned]))


def _is_continuous(name: str, rule: BinRule, summary: DataSummary) -> bool:
    """Whole numbers that would fit into the bins one each, such as flags, stay as they are."""
    n_bins = rule.count or rule.quantiles or (BIN_COUNTS[-1] if rule.auto else 2)
    return name in summary.fractional or summary.high[name] - summary.low[name] >= n_bins


def _require_edges_on_circle(name: str, edges: list[float]) -> None:
    if np.abs(edges).max(initial=0) > _MAX_WRAPPED_EDGE_RAD:
        raise ConfigError(
            f"'{name}' is wrapped into [-π, π), and its edges {edges} reach outside. Give them "
            "in radians within that range."
        )


def _require_numbers_without_bins(
    dataset: Dataset, states: Features, binned: Sequence[str]
) -> None:
    for name in states.feature_names:
        if name in binned or name in dataset.labels:
            cause = "has bins" if name in binned else "holds text"
            raise ConfigError(
                f"'{name}' {cause}, but clusters are fitted to all the state's numbers at once. "
                "Use either a grid or clusters."
            )
