"""Describing a cell by the few things that set it apart."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from robomdp.analysis.readable.robot_words import RobotWords, is_legged
from robomdp.estimation.discretize.clusters import Clusters
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.logs.header import Header

Ranges = Mapping[str, str | float | tuple[float, float]]
_MAX_FEATURES_LISTED = 8  # a cell with more is described by its most unusual ones
_UNUSUAL_FEATURES = 3
_ROBOT_FACTS = 4
_STANDING = "as if standing"


class CellWords:
    """`cells[state, integer]` are all the cells, among which each is to be told apart.

    With `follows_actions`, cell i is the one that action i leads to, as in a model of steps.
    """

    def __init__(
        self,
        discretizer: Discretizer,
        cells: np.ndarray,
        header: Header,
        follows_actions: bool = False,
    ) -> None:
        self._follows_actions = follows_actions
        self._discretizer = discretizer
        self._cells = cells
        self._header = header
        meaning = header.meaning
        self._units = dict(zip(meaning.state_names, meaning.state_units, strict=True))
        self.robot = RobotWords(header) if is_legged(header) else None

    def text(self, state: int) -> str:
        """A state with history ends with its label. One that is told in part begins with it."""
        cell = self._cells[state].tolist()
        label = self._discretizer.state_label(cell)
        if not isinstance(label, tuple):
            return printable(label)
        ranges = self._discretizer.ranges(cell)
        if isinstance(self._discretizer.states, Clusters):
            text = self._cluster_text(cell[0], ranges)
        elif self.robot and self.robot.quantities.keys() & ranges.keys():
            text = self._robot_grid_text(self.robot, ranges)
        elif len(ranges) > _MAX_FEATURES_LISTED:
            text = f"#{state}: {ranges_text(self._rarest(state, ranges), self._units)}"
        else:
            text = ranges_text(ranges, self._units)
        return printable(f"{text}, with history {label}" if self._discretizer.history else text)

    def _cluster_text(self, number: int, centre: Ranges) -> str:
        if self._follows_actions:
            action = self._header.meaning.action_names[number]
            return f'#{number}: after "{self.robot.action(action) if self.robot else action}"'
        if len(centre) <= _MAX_FEATURES_LISTED:
            return ranges_text(centre, self._units)
        text = self._robot_pose_text(number) if self._robot_values else self._unusual_text(number)
        return f"#{number}: {text}"

    def _unusual_text(self, number: int) -> str:
        """The features in which a centre lies the most standard deviations from the others."""
        scores = {
            name: (values[number] - values.mean()) / values.std()
            for name, values in self._centres.items()
            if np.ptp(values) > 0
        }
        names = sorted(scores, key=lambda name: -abs(scores[name]))[:_UNUSUAL_FEATURES]
        parts = []
        for name in names:
            amount = f"{self._centres[name][number]:.3g} {self._units.get(name, '')}".strip()
            parts.append(f"{name} {'high' if scores[name] > 0 else 'low'} ({amount})")
        return ", ".join(parts) or "the only cell"

    def _robot_pose_text(self, number: int) -> str:
        """What is farthest from standing, in units of what one would only just notice."""
        assert self.robot
        quantities = self.robot.quantities
        values = {name: float(each[number]) for name, each in self._robot_values.items()}
        scores = {
            name: abs(value - quantities[name].standing) / quantities[name].slight
            for name, value in values.items()
        }
        chosen = sorted(scores, key=lambda name: -scores[name])[:_ROBOT_FACTS]
        facts = defaultdict(list)
        for name, value in values.items():
            if name in chosen and scores[name] >= 1:
                facts[quantities[name].subject].append(quantities[name].text(value))
        return _joined(facts, [])

    def _robot_grid_text(self, robot: RobotWords, ranges: Ranges) -> str:
        """Bins that hold the standing pose go unsaid."""
        facts: dict[str, list[str]] = defaultdict(list)
        others = []
        for name, span in ranges.items():
            quantity = robot.quantities.get(name)
            if quantity and isinstance(span, tuple):
                text = quantity.range_text(*span)
                facts[quantity.subject] += [text] if text else []
            elif name == "feet_down" and isinstance(span, tuple):
                others += _feet_down_texts(*span, len(self._header.foot_names))
            else:
                others.append(ranges_text({name: span}, self._units))
        return _joined(facts, others)

    def _rarest(self, state: int, ranges: Ranges) -> Ranges:
        """The features whose bin the fewest other cells share."""
        present = self._cells[:, : len(ranges)]
        sharing = dict(zip(ranges, (present == present[state]).sum(axis=0).tolist(), strict=True))
        names = sorted(ranges, key=sharing.__getitem__)[:_UNUSUAL_FEATURES]
        return {name: ranges[name] for name in names}

    @cached_property
    def _centres(self) -> dict[str, np.ndarray]:
        """By feature, its value at the centre of each cluster."""
        clusters = self._discretizer.states
        assert isinstance(clusters, Clusters)
        return clusters.centre_values()

    @cached_property
    def _robot_values(self) -> dict[str, np.ndarray]:
        """Likewise by quantity. Empty unless the clusters hold the legs' angles."""
        quantities = self.robot.quantities if self.robot else {}
        values = {
            name: np.sum([self._centres[entry] * w for entry, w in each.weights.items()], axis=0)
            for name, each in quantities.items()
            if each.weights.keys() <= self._centres.keys() and not name.endswith("_difference")
        }
        return values if any(name.endswith("_swing") for name in values) else {}


def _joined(facts: Mapping[str, Sequence[str]], others: Sequence[str]) -> str:
    parts = [f"{subject} {', '.join(texts)}" for subject, texts in facts.items() if texts]
    return "; ".join([*parts, *others]) or _STANDING


def _feet_down_texts(low: float, high: float, feet: int) -> list[str]:
    fewest = math.ceil(max(low, 0))
    most = math.ceil(min(high, feet + 1)) - 1
    if most == feet:
        return []
    return [f"{most} feet down" if fewest == most else f"{fewest} to {most} feet down"]


def printable(label: object) -> str:
    """Escape control characters, which a terminal would otherwise execute."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def ranges_text(ranges: Ranges, units: Mapping[str, str]) -> str:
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
