"""Describing a model's states and actions in physical terms, for messages and reports."""

from weakref import WeakKeyDictionary

from robomdp.analysis.readable.cell_words import CellWords, printable, ranges_text
from robomdp.estimation.model import EstimatedModel

_WORDS: WeakKeyDictionary[EstimatedModel, CellWords] = WeakKeyDictionary()


def words_of(model: EstimatedModel) -> CellWords:
    if model not in _WORDS:
        header = model.provenance.header
        _WORDS[model] = CellWords(model.discretizer, model.cells, header, bool(model.motion))
    return _WORDS[model]


def state_text(model: EstimatedModel, state: int) -> str:
    """Such as "-0.5 ≤ angle < 0, speed ≥ 4 rad/s", or "#7: left tripod 3 cm back, 2 cm up"."""
    return words_of(model).text(state)


def action_words(model: EstimatedModel, action: int) -> str:
    """Like `action_text`, but a robot's action is told in physical words, and not by its name."""
    text = action_text(model, action) or ""
    robot = words_of(model).robot
    return printable(robot.action(text)) if robot else text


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
    return ranges_text({**ranges, **unbinned}, units={})


def estimation_notes(model: EstimatedModel) -> list[str]:
    """Which rows the estimate left out, followed by the model's own notes."""
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in model.left_out.items())
    if not causes:
        return list(model.notes)
    return [f"Left out: {causes}.", *model.notes]
