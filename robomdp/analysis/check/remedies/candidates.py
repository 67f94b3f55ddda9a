"""The changes to a binned model that are worth trying."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robomdp.analysis.check.coverage import THIN_BELOW_VISITS
from robomdp.analysis.check.omitted import OmittedVariable, advice_to_include
from robomdp.estimation.discretize.grid import Grid
from robomdp.estimation.model import EstimatedModel
from robomdp.estimation.options import MAX_BINS

_BINS_OF_NEW_COLUMN = 6
_MAX_NEW_COLUMNS = 3
_NOT_WITH_SMOOTH = ("bins", "clusters", "history", "prior", "known")


@dataclass(frozen=True)
class RemedyCandidate:
    advice: str
    options: Mapping[str, Any]  # all the options of `estimate`
    min_count: int = 1


def remedy_candidates(
    model: EstimatedModel, options: Mapping[str, Any], missing: Sequence[OmittedVariable]
) -> Iterator[RemedyCandidate]:
    """`missing` holds the columns that the tests would add to the state, the best first."""
    states = model.discretizer.states
    if isinstance(states, Grid):
        for count in sorted({1, min(len(missing), _MAX_NEW_COLUMNS)}) if missing else ():
            added = missing[:count]
            yield RemedyCandidate(advice_to_include(added), _with_columns(model, options, added))
    for factor, advice in ((2, "use twice as many"), (0.5, "use half as many")):
        if not isinstance(states, Grid):
            clusters = int(np.clip(factor * len(states.centres), 1, MAX_BINS))
            yield RemedyCandidate(f"{advice} clusters", {**options, "clusters": clusters})
        elif states.binned:
            yield RemedyCandidate(f"{advice} bins", _with_bins(model, options, factor))
    history = model.discretizer.history + 1
    advice = f"keep {history} {'steps' if history > 1 else 'step'} of history"
    yield RemedyCandidate(advice, {**options, "history": history})
    if model.R is not None and model.n_actions > 1:
        advice = f"avoid actions with fewer than {THIN_BELOW_VISITS} visits"
        yield RemedyCandidate(advice, options, THIN_BELOW_VISITS)


def smooth_candidates(model: EstimatedModel, options: Mapping[str, Any]) -> list[RemedyCandidate]:
    """Smoothing, if the state is the logged numbers themselves and the action is not a tuple."""
    cells = model.discretizer
    is_plain = cells.feature_names == cells.states.state_names and not cells.text_indices
    has_simple_action = cells.actions.width == 1 or len(cells.actions.binned) > 1
    if not (is_plain and has_simple_action and cells.states.binned):
        return []
    kept = {name: value for name, value in options.items() if name not in _NOT_WITH_SMOOTH}
    if not options.get("features"):
        kept.setdefault("state", list(cells.feature_names))  # the bins may have named it
    return [RemedyCandidate("smooth the model, and solve it safely", kept | {"smooth": True})]


def _with_bins(model: EstimatedModel, options: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """The options, with a count of bins for each binned entry of the state."""
    states = model.discretizer.states
    assert isinstance(states, Grid)
    bins = _bin_counts(states, factor) | _bin_counts(model.discretizer.actions, 1)
    changed = {**options, "bins": bins}
    if len(states.binned) < len(states.feature_names) and not options.get("features"):
        changed.setdefault("state", list(states.feature_names))
    return changed


def _with_columns(
    model: EstimatedModel, options: Mapping[str, Any], added: Sequence[OmittedVariable]
) -> dict[str, Any]:
    changed = _with_bins(model, options, 1)
    features = options.get("features") or {}
    names = [name for name in model.discretizer.feature_names if name not in features]
    changed["state"] = names + [variable.name for variable in added]
    if not all(variable.is_state_entry for variable in added):
        changed["next_state"] = ""  # the table may lack their next values, so use the next row's
    for variable in added:
        distinct = np.unique(variable.values)
        if len(distinct) > 2 * _BINS_OF_NEW_COLUMN or (distinct % 1).any():
            changed["bins"][variable.name] = _BINS_OF_NEW_COLUMN
    return changed


def _bin_counts(grid: Grid, factor: float) -> dict[str, int]:
    return {
        name: int(np.clip(np.ceil(factor * (len(edges) + 1)), 1, MAX_BINS))
        for name, edges in grid.edges.items()
        if edges is not None
    }
