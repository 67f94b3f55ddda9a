"""A legged robot's features and actions in physical words, from its log's header alone."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from robomdp.logs.header import Header

_STEP_NAME = re.compile(r"(.+):forward([+-]\d+) left([+-]\d+) turn([+-]\d+)")
_ROUNDING = 1e-9
_TRIPOD_LEGS = 3
_DEGREES = 180 / math.pi
_GROUND_SHARE = 0.1  # of the highest lift: a foot this near to the lowest one counts as down


@dataclass(frozen=True)
class PhysicalQuantity:
    """A weighted sum of state entries, counted from standing."""

    weights: dict[str, float]
    subject: str
    words: tuple[str, str]  # for a negative and a positive value. `{}` takes the amount
    unit: str
    factor: float  # from the state's unit to that one
    slight: float  # in the state's unit: a value that one would only just notice
    standing: float = 0.0

    def text(self, value: float) -> str:
        return self.words[value > self.standing].format(f"{self._amount(value)}{self.unit}")

    def range_text(self, low: float, high: float) -> str | None:
        """None for a range that holds standing."""
        if low + _ROUNDING < self.standing < high - _ROUNDING:
            return None
        is_positive = high - _ROUNDING > self.standing
        near, far = (low, high) if is_positive else (high, low)
        amount = f"{self._amount(near)} to {self._amount(far)}{self.unit}"
        if math.isinf(far):
            amount = (
                ""
                if abs(near - self.standing) < _ROUNDING
                else f"over {self._amount(near)}{self.unit}"
            )
        return self.words[is_positive].format(amount).strip()

    def _amount(self, value: float) -> str:
        amount = round(abs(value - self.standing) * self.factor, 4)
        return np.format_float_positional(amount, 2, fractional=False, trim="-")


# By the ending of a summary's name: the words, the unit, its factor and a slight value.
_MOTIONS = {
    "swing": (("{} back", "{} forward"), " cm", 100, 0.01),
    "lift": (("{} down", "{} up"), " cm", 100, 0.01),
    "side": (("{} right", "{} left"), " cm", 100, 0.02),
    "turn": (("turned {} right", "turned {} left"), "°", _DEGREES, 0.1),
    "swing_speed": (("moving back {}", "moving forward {}"), " cm/s", 100, 0.15),
    "lift_speed": (("falling {}", "rising {}"), " cm/s", 100, 0.15),
}
_DIFFERENCES = {
    "swing": ("{} behind the other", "{} ahead of the other"),
    "lift": ("{} lower", "{} higher"),
    "side": ("{} further right", "{} further left"),
    "turn": ("turned {} right", "turned {} left"),
}
_TILTS = {
    "torso_roll": ("leaning {} left", "leaning {} right"),
    "torso_pitch": ("nose {} up", "nose {} down"),
}
_SLIGHT_TILT_RAD = 0.035


def is_legged(header: Header) -> bool:
    return "actions" in header.config and bool(header.foot_names)


class RobotWords:
    def __init__(self, header: Header) -> None:
        self._header = header
        self._config = header.config
        self._groups: dict[str, list[str]] = header.config["actions"]["groups"]
        self.group_names = _group_names(self._groups)

    @cached_property
    def quantities(self) -> dict[str, PhysicalQuantity]:
        """By the name of the summary or state entry."""
        found = {
            name: PhysicalQuantity({name: 1}, "torso", words, "°", _DEGREES, _SLIGHT_TILT_RAD)
            for name, words in _TILTS.items()
        }
        for group, subject in self.group_names.items():
            for motion, (words, *scale) in _MOTIONS.items():
                found |= self._summary(f"{group}_{motion}", subject, words, *scale)
        for motion, words in _DIFFERENCES.items():
            first = next(iter(self.group_names.values()))
            found |= self._summary(f"{motion}_difference", first, words, *_MOTIONS[motion][1:])
        return found

    def action(self, name: str) -> str:
        """Such as "left tripod front up, right tripod back down", or else the name itself."""
        step = self._step(name)
        if step:
            group, levels = step
            sizes = [self._config["steps"][key] for key in ("forward_m", "left_m", "turn_rad")]
            stride = np.array(levels) * sizes / self._config["steps"]["levels"]
            parts = [
                PhysicalQuantity({}, "", *_MOTIONS[motion]).text(size)
                for motion, size in zip(("swing", "side", "turn"), stride.tolist(), strict=True)
                if size
            ]
            if not stride[:2].any():
                parts.insert(0, "in place")
            return (
                f"{self.group_names[group]} steps {', '.join(parts).replace('turned', 'turning')}"
            )
        positions = self._positions(name)
        parts = [
            f"{self.group_names[group]} {to.replace('_', ' ')}" for group, to in positions.items()
        ]
        return ", ".join(parts) or name

    def feet_down(self, previous: str, action: str, samples: int) -> np.ndarray | None:
        """`[sample, foot]`: which feet an action is meant to have down. None if that is unknown."""
        feet = self._header.foot_names
        progress = (np.arange(samples)[:, None] + 0.5) / samples
        step = self._step(action)
        if step:
            is_in_air = np.abs(progress - 0.5) < 1 - self._config["steps"]["duty"]
            return ~(is_in_air & np.isin(feet, self._groups[step[0]]))
        if not (self._positions(previous) and self._positions(action)):
            return None
        start_m = self._heights_m(previous)
        heights_m = start_m + progress * (self._heights_m(action) - start_m)
        lifts_m = [position["up_m"] for position in self._config["actions"]["positions"].values()]
        return heights_m - heights_m.min(axis=1, keepdims=True) <= _GROUND_SHARE * np.ptp(lifts_m)

    def _heights_m(self, action: str) -> np.ndarray:
        heights_m = np.zeros(len(self._header.foot_names))
        for group, position in self._positions(action).items():
            is_member = np.isin(self._header.foot_names, self._groups[group])
            heights_m[is_member] = self._config["actions"]["positions"][position]["up_m"]
        return heights_m

    def _positions(self, action: str) -> dict[str, str]:
        """By group, from a name such as "a:front_up b:back_down". Empty for any other name."""
        positions = dict(part.partition(":")[::2] for part in action.split())
        is_known = set(positions.values()) <= set(self._config["actions"]["positions"])
        return positions if is_known and positions.keys() == self._groups.keys() else {}

    def _step(self, action: str) -> tuple[str, list[int]] | None:
        """The group and the stride's levels, from a name such as "a:forward+4 left+0 turn-1"."""
        match = _STEP_NAME.fullmatch(action)
        if match is None or "steps" not in self._config or match[1] not in self._groups:
            return None
        return match[1], [int(level) for level in match.groups()[1:]]

    def _summary(self, name: str, subject: str, *wording: Any) -> dict[str, PhysicalQuantity]:
        weights = self._header.summaries.get(name)
        if weights is None:
            return {}
        legs = self._config["body"]["legs"]
        stand_rad = [angle for leg in self._header.foot_names for angle in legs[leg]["stand_rad"]]
        angles = zip(self._header.meaning.state_names, stand_rad, strict=False)  # they come first
        standing = sum(weights.get(entry, 0) * angle for entry, angle in angles)
        return {name: replace(PhysicalQuantity(weights, subject, *wording), standing=standing)}


def _group_names(groups: dict[str, list[str]]) -> dict[str, str]:
    """A tripod is called after the side on which it has two legs."""
    sides = {}
    for group, legs in groups.items():
        for side, other in (("left", "right"), ("right", "left")):
            counts = [sum(word in leg for leg in legs) for word in (side, other)]
            if len(legs) == _TRIPOD_LEGS and counts == [2, 1]:
                sides[group] = f"{side} tripod"
    if len(set(sides.values())) == len(groups):
        return sides
    return {
        group: legs[0] if len(legs) == 1 else f"group {group}" for group, legs in groups.items()
    }
