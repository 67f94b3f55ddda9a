"""From an opened source to the parts of a smooth model. See docs/methods/smoothing.md."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from robomdp.errors import ConfigError, DataError
from robomdp.estimation.binning.data_summary import DataSummary, summarize_data
from robomdp.estimation.binning.edges import fitted_edges
from robomdp.estimation.binning.fit import fit_discretizer
from robomdp.estimation.counting.counter import count_transitions
from robomdp.estimation.counting.transition_counts import TransitionCounts
from robomdp.estimation.counting.weighted_outcomes import WeightedOutcomes
from robomdp.estimation.data import PreparedData
from robomdp.estimation.discretize.cells import CellIndex
from robomdp.estimation.discretize.clusters import Clusters, coordinates
from robomdp.estimation.discretize.discretizer import ABSENT, Discretizer
from robomdp.estimation.discretize.features import Features
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.options import EstimateOptions
from robomdp.estimation.smooth.logger import action_support
from robomdp.estimation.smooth.outcomes import smooth_outcomes
from robomdp.estimation.smooth.points import choose_points
from robomdp.estimation.smooth.regression import Bandwidths, choose_bandwidths
from robomdp.estimation.smooth.steps import PointSteps
from robomdp.estimation.validation import BinRule

MAX_COORDINATES = 64
MAX_ACTIONS = 300
MAX_PAIRS = 1_000_000
_MAX_POINTS = 12_000  # by default
_PAIRS = 36_000  # by default
_TAIL = 0.0005
_SCALES_IN_RANGE = 5
_ACTION_BINS = 9  # of one continuous column
_ACTION_CELLS = 32  # about how many cells several columns make together


class SmoothParts(NamedTuple):
    counts: TransitionCounts
    discretizer: Discretizer
    outcomes: WeightedOutcomes
    bandwidths: Bandwidths


def fit_smooth(data: PreparedData) -> SmoothParts | None:
    """None if the state holds only labels and whole numbers, which need no smoothing."""
    options = data.options
    dataset = data.dataset
    _require_no_other_model(options)
    features = fit_discretizer(dataset, replace(options, clusters=None, bins=None))
    summary = summarize_data(dataset, features.states, features.actions, options.seed)
    if not summary.fractional.intersection(features.feature_names):
        return None
    if dataset.labels.keys() & features.feature_names:
        name = min(dataset.labels.keys() & features.feature_names)
        raise ConfigError(
            f"'{name}' holds text, but smoothing measures distances between states. Leave it out "
            "of the state, or turn it into numbers."
        )
    actions = _action_grid(data, features.actions, summary)
    values = {name: summary.sample.values[name] for name in features.feature_names}
    states = features.states
    plain = Features(states.state_names, states.feature_names, states.summaries, states.wrap)
    space = Clusters.fit(plain, values, 1)
    logged_codes = {name: list(texts) for name, texts in dataset.labels.items()}
    cells = _action_cells(actions, summary)
    n_actions = len(np.unique(cells, axis=0))
    n_points = options.clusters or min(_MAX_POINTS, _PAIRS // n_actions)
    _require_feasible_size(len(space.scale), n_actions, min(n_points, len(cells)))

    random = np.random.default_rng(options.seed)
    logged = coordinates(values, space.wrap)
    # A coordinate with long tails would otherwise decide alone which point is nearest out there.
    low, high = np.quantile(logged, [_TAIL, 1 - _TAIL], axis=0)
    scale = np.maximum(space.scale, (high - low) / _SCALES_IN_RANGE)
    rows = choose_points(logged / scale, n_points, random)
    clusters = Clusters(**space.to_dict() | {"centres": logged[rows], "scale": scale})
    clusters.fit_reach(logged)
    counts, discretizer = count_transitions(dataset, Discretizer(clusters, actions))

    for column, name in enumerate(actions.feature_names):
        if name in logged_codes:  # counting has put the texts in order
            cells[:, column] = np.searchsorted(discretizer.labels[name], logged_codes[name])[
                cells[:, column]
            ]
    meaning = dataset.header.meaning
    n_actions = len(meaning.action_names if meaning.finite_actions else counts.action_cells)
    action = cells[:, 0] if meaning.finite_actions else CellIndex(counts.action_cells).find(cells)
    steps = _point_steps(summary, clusters, actions, action)
    with threadpool_limits(1):  # the matrices are tiny
        bandwidths = choose_bandwidths(steps, random)
        support = action_support(steps, steps.points[rows], n_actions, random)
        outcomes = smooth_outcomes(steps, steps.points[rows], support, bandwidths)
    return SmoothParts(_with_every_cell(counts, len(rows)), discretizer, outcomes, bandwidths)


def _require_no_other_model(options: EstimateOptions) -> None:
    for name in ("history", "prior", "known", "discretizer"):
        if getattr(options, name):
            raise ConfigError(f"`{name}` does not go with `smooth`. Leave out one of them.")


def _require_feasible_size(n_coordinates: int, n_actions: int, n_points: int) -> None:
    if n_coordinates > MAX_COORDINATES:
        raise DataError(
            f"The state has {n_coordinates} numbers, and smoothing takes up to {MAX_COORDINATES}. "
            "Choose those that matter with state= (--state)."
        )
    if n_actions > MAX_ACTIONS:
        raise DataError(
            f"The data has {n_actions:,} different actions, and smoothing takes up to "
            f"{MAX_ACTIONS}. Give the action fewer columns or bins."
        )
    if n_points * n_actions > MAX_PAIRS:
        raise ConfigError(
            f"{n_points:,} points and {n_actions} actions make more than {MAX_PAIRS:,} pairs to "
            "smooth. Give fewer clusters."
        )


def _action_grid(data: PreparedData, unbinned: Grid, summary: DataSummary) -> Grid:
    """The bins that were asked for, and equal ones for the other continuous columns."""
    edges: dict[str, Any] = dict(unbinned.edges)
    if data.options.bins is not None:
        # With clusters, `bins` may name only the action's columns.
        edges = dict(fit_discretizer(data.dataset, replace(data.options, clusters=1)).actions.edges)
    continuous = [name for name in edges if edges[name] is None and name in summary.fractional]
    for name in continuous:
        count = np.clip(int(_ACTION_CELLS ** (1 / len(continuous))), 2, _ACTION_BINS)
        edges[name] = fitted_edges(name, BinRule(count=count), name in unbinned.wrap, summary)
    return Grid(unbinned.state_names, edges, wrap=unbinned.wrap)


def _action_cells(actions: Grid, summary: DataSummary) -> np.ndarray:
    """`[step, column]`. A Markov chain has no column."""
    columns = actions.cell_columns(summary.sample.values)
    return np.array(columns, np.int64).reshape(len(columns), len(summary.sample)).T


def _point_steps(
    summary: DataSummary, clusters: Clusters, actions: Grid, action: np.ndarray
) -> PointSteps:
    sample = summary.sample
    sizes = np.bincount(action)[action]
    offsets = np.zeros((len(sample), len(actions.binned)))
    for column, name in enumerate(actions.binned):
        offset = sample.values[name] - np.bincount(action, sample.values[name])[action] / sizes
        offsets[:, column] = offset / (np.abs(offset).max() or 1)
    return PointSteps(
        episode=sample.episode,
        points=clusters.points(sample.values),
        action=action,
        action_offsets=offsets,
        reward=np.zeros(len(sample)) if sample.reward is None else sample.reward.astype(float),
        next_points=clusters.points(sample.next_values),
        terminated=sample.terminated,
    )


def _with_every_cell(counts: TransitionCounts, n_points: int) -> TransitionCounts:
    """Number the cells as the points are, with the state beyond the data after them."""
    index = np.minimum(counts.cells[:, 0].astype(np.int64), n_points).astype(np.int32)
    return replace(
        counts,
        cells=np.append(np.arange(n_points), ABSENT)[:, None],
        start_count=np.bincount(index, counts.start_count, n_points + 1).astype(np.int64),
        state=index[counts.state],
        next_state=index[counts.next_state],
    )
