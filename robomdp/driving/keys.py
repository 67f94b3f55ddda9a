"""Steering by key presses alone, since a terminal does not say when a key is released.

A held key repeats, but only the one that was pressed last. So a key for turning or for going
sideways adds to the motion under way, and keeps it going.
"""

from dataclasses import replace

from robomdp.driving.controls import OperatorInput
from robomdp.runtime.limits.steering import NO_INPUT_S

KEYS_HELP = """\
Hold a key to move. Let go, and the robot stands.
  W S, up, down       walk straight forward, backward
  A D, left, right    turn, also while walking
  Z C                 go sideways, also while walking
  + -                 faster, slower
  Space               stand now
  Q                   quit"""
_FORWARD, _LEFT, _TURN = range(3)
_DIRECTIONS = {  # the axis and the sign
    "w": (_FORWARD, 1),
    "up": (_FORWARD, 1),
    "s": (_FORWARD, -1),
    "down": (_FORWARD, -1),
    "z": (_LEFT, 1),
    "c": (_LEFT, -1),
    "a": (_TURN, 1),
    "left": (_TURN, 1),
    "d": (_TURN, -1),
    "right": (_TURN, -1),
}
_GEAR_CHANGES = {"+": 1, "=": 1, "-": -1, "_": -1}
_GEARS = 5
_FIRST_GEAR = 3
_QUIT_KEYS = ("q", "\x04")  # the second is Ctrl-D
_LONGEST_REPEAT_DELAY_S = 0.75  # a held key starts to repeat after 0.25 to 0.66 s
_SOONEST_STAND_S = 0.5  # after the last key. Another key must not revive a motion that has ended
_TOGETHER_S = 0.25  # keys this close in time are meant together


class KeyControls:
    """One thread may call `press` while another calls `read`."""

    def __init__(self) -> None:
        self._gear = _FIRST_GEAR
        self._last_key = ""
        self._axis_pressed_at_s = [NO_INPUT_S] * 3
        self._input = OperatorInput(throttle=self._gear / _GEARS)

    def read(self) -> OperatorInput:
        return self._input

    def press(self, key: str, at_s: float) -> None:
        """Take a character, or the name of an arrow. Only a direction renews the motion."""
        key = key.lower()
        earlier = self._input
        if key in _DIRECTIONS:
            memory_s = _LONGEST_REPEAT_DELAY_S if key == self._last_key else _SOONEST_STAND_S
            is_under_way = at_s - earlier.at_s <= memory_s
            shares = earlier.shares if is_under_way else OperatorInput().shares
            self._last_key = key
            self._input = replace(earlier, shares=self._steered(shares, key, at_s), at_s=at_s)
        elif key in _GEAR_CHANGES:
            self._gear = min(max(self._gear + _GEAR_CHANGES[key], 1), _GEARS)
            self._input = replace(earlier, throttle=self._gear / _GEARS)
        elif key == " ":
            self._input = replace(earlier, shares=OperatorInput().shares, at_s=at_s)
        elif key in ("\n", "\r"):
            self._input = replace(earlier, confirmed_at_s=at_s)
        elif key in _QUIT_KEYS:
            self.quit()

    def quit(self) -> None:
        self._input = replace(self._input, quits=True)

    def _steered(self, shares: tuple[float, ...], key: str, at_s: float) -> tuple[float, ...]:
        """A key keeps the axes before its own, and clears those after it."""
        axis, sign = _DIRECTIONS[key]
        self._axis_pressed_at_s[axis] = at_s
        steered = list(shares)
        steered[axis] = sign
        for later in range(axis + 1, len(shares)):
            if at_s - self._axis_pressed_at_s[later] > _TOGETHER_S:
                steered[later] = 0
        return tuple(steered)
