"""Describing a model's states and actions by their physical ranges, for messages and reports."""

import math
from collections.abc import Mapping

from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.model import EstimatedModel

Ranges = Mapping[str, str | float | tuple[float, float]]
_MAX_FEATURES_SHOWN = 8


def state_text(model: EstimatedModel, state: int) -> str:
    """Such as "-0.5 ≤ angle < 0, speed ≥ 4 rad/s". A state with history ends with its label."""
    label = model.states[state]
    if not isinstance(label, tuple):
        return printable(label)
    units = dict(zip(model.meaning.state_names, model.meaning.state_units, strict=True))
    text = _ranges_text(model.ranges(label), units)
    return f"{text}, with history {label}" if model.discretizer.history else text


def short_state_text(model: EstimatedModel, state: int) -> str:
    """Like `state_text`, but a cluster of many features is given by its number alone."""
    cells = model.discretizer.states
    is_long = isinstance(cells, Clusters) and len(cells.feature_names) > _MAX_FEATURES_SHOWN
    if is_long and not model.discretizer.history:
        return str(model.cells[state, 0])
    return state_text(model, state)


def action_text(model: EstimatedModel, action: int) -> str | None:
    """Such as "0.5 ≤ torque < 1, gear = low". None if the data has no actions."""
    grid = model.discretizer.actions
    if not grid.width:
        return None
    label = model.actions[action]
    if not grid.binned:
        return printable(label)
    parts = label if isinstance(label, tuple) else (label,)
    ranges = grid.ranges(model.action_cells[action].tolist())
    unbinned = {
        name: str(part) for name, part in zip(ranges, parts, strict=True) if name not in grid.binned
    }
    return _ranges_text({**ranges, **unbinned}, units={})


def estimation_notes(model: EstimatedModel) -> list[str]:
    """Which rows the estimate left out, followed by the model's own notes."""
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in model.left_out.items())
    if not causes:
        return list(model.notes)
    return [f"Left out: {causes}.", *model.notes]


def printable(label: object) -> str:
    """Escape control characters, which a terminal would otherwise execute."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def _ranges_text(ranges: Ranges, units: Mapping[str, str]) -> str:
    parts = [
        f"{_range_text(name, span)} {units.get(name, '')}".strip() for name, span in ranges.items()
    ]
    return printable(", ".join(parts))


def _range_text(name: str, span: str | float | tuple[float, float]) -> str:
    if not isinstance(span, tuple):
        return f"{name} = {span:.4g}" if isinstance(span, float) else f"{name} = {span}"
    low, high = span
    if math.isinf(low):
        return f"any {name}" if math.isinf(high) else f"{name} < {high:.4g}"
    return f"{name} ≥ {low:.4g}" if math.isinf(high) else f"{low:.4g} ≤ {name} < {high:.4g}"
