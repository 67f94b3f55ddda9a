"""A model's states and actions in physical terms, and what it left out."""

import math
from collections.abc import Mapping

from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.model import EstimatedModel

Ranges = Mapping[str, str | float | tuple[float, float]]
_MOST_FEATURES = 8


def state_text(model: EstimatedModel, state: int) -> str:
    """Such as "-0.5 ≤ angle < 0, speed ≥ 4 rad/s". A state with history ends with its label."""
    label = model.states[state]
    if not isinstance(label, tuple):
        return printable(label)
    units = dict(zip(model.meaning.state_names, model.meaning.state_units, strict=True))
    text = _text(model.ranges(label), units)
    return f"{text}, with history {label}" if model.discretizer.history else text


def short_state_text(model: EstimatedModel, state: int) -> str:
    """A cluster of many features goes by its number, since its centre would fill a screen."""
    cells = model.discretizer.states
    is_wide = isinstance(cells, Clusters) and len(cells.feature_names) > _MOST_FEATURES
    if is_wide and not model.discretizer.history:
        return str(model.cells[state, 0])
    return state_text(model, state)


def action_text(model: EstimatedModel, action: int) -> str | None:
    """None for the one action of a chain."""
    grid = model.discretizer.actions
    if not grid.width:
        return None
    label = model.actions[action]
    if not grid.binned:
        return printable(label)
    parts = label if isinstance(label, tuple) else (label,)
    ranges = grid.ranges(model.action_cells[action].tolist())
    labels = {n: str(part) for n, part in zip(ranges, parts, strict=True) if n not in grid.binned}
    return _text({**ranges, **labels}, {})


def left_out_notes(model: EstimatedModel) -> list[str]:
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in model.left_out.items())
    return [f"Left out were {causes}."] * bool(causes) + [*model.notes]


def printable(label: object) -> str:
    """Spell out control characters, which a terminal would obey."""
    return text if (text := str(label)).isprintable() else repr(text)


def _text(ranges: Ranges, units: Mapping[str, str]) -> str:
    parts = (f"{_range(name, span)} {units.get(name, '')}".strip() for name, span in ranges.items())
    return printable(", ".join(parts))


def _range(name: str, span: str | float | tuple[float, float]) -> str:
    if not isinstance(span, tuple):
        return f"{name} = {span:.4g}" if isinstance(span, float) else f"{name} = {span}"
    low, high = span
    if math.isinf(low):
        return f"any {name}" if math.isinf(high) else f"{name} < {high:.4g}"
    return f"{name} ≥ {low:.4g}" if math.isinf(high) else f"{low:.4g} ≤ {name} < {high:.4g}"
