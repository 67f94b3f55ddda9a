"""States and actions in physical terms."""

import math
from collections.abc import Mapping

from robomdp.estimation.model import EstimatedModel

Ranges = Mapping[str, str | float | tuple[float, float]]


def state_text(model: EstimatedModel, state: int) -> str:
    """Such as "-0.5 ≤ angle < 0, speed ≥ 4 rad/s". A state with history ends with its label."""
    label = model.states[state]
    if not isinstance(label, tuple):
        return str(label)
    units = dict(zip(model.meaning.state_names, model.meaning.state_units, strict=True))
    text = _text(model.ranges(label), units)
    return f"{text}, with history {label}" if model.discretizer.history else text


def action_text(model: EstimatedModel, action: int) -> str | None:
    """None for the one action of a chain."""
    grid = model.discretizer.actions
    if not grid.width:
        return None
    label = model.actions[action]
    if all(edges is None for edges in grid.edges.values()):
        return str(label)
    parts = label if isinstance(label, tuple) else (label,)
    ranges = grid.ranges(model.action_cells[action].tolist())
    is_binned = [edges is not None for edges in grid.edges.values()]
    shown = zip(ranges.items(), parts, is_binned, strict=True)
    return _text({name: span if binned else str(part) for (name, span), part, binned in shown}, {})


def _text(ranges: Ranges, units: Mapping[str, str]) -> str:
    return ", ".join(f"{_range(n, span)} {units.get(n, '')}".strip() for n, span in ranges.items())


def _range(name: str, span: str | float | tuple[float, float]) -> str:
    if not isinstance(span, tuple):
        return f"{name} = {span:.4g}" if isinstance(span, float) else f"{name} = {span}"
    low, high = span
    if math.isinf(low):
        return f"any {name}" if math.isinf(high) else f"{name} < {high:.4g}"
    return f"{name} ≥ {low:.4g}" if math.isinf(high) else f"{low:.4g} ≤ {name} < {high:.4g}"
