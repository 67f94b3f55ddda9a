"""Keeping a real robot inside its room. Odometry cannot see a wall, so it counts distance."""

import cmath

from robomdp.errors import RobotError
from robomdp.logs.transitions import Transitions
from robomdp.task.audience import Audience
from robomdp.task.world import World

_TERMS = ("forward", "sideways", "turn")
_FAR = "The robot has walked as far as hardware.max_distance_m allows"


class Room:
    def __init__(self, world: World, audience: Audience, retrace: bool) -> None:
        self._world, self._audience, self._retrace = world, audience, retrace
        self._limit_m = world.description.max_distance_m or float("inf")
        self._columns = [world.description.header.term_names.index(term) for term in _TERMS]
        self._come_home()

    def _come_home(self) -> None:
        self._place_m, self._heading_rad, self._stride_m = 0j, 0.0, 0.0
        self._trouble: str | None = None

    @property
    def at_limit(self) -> bool:
        """Whether the next step may reach the limit, and so should be the last."""
        return abs(self._place_m) + self._stride_m >= self._limit_m

    def keeps(self, row: Transitions) -> bool:
        """Follow the robot through a step. False if the audience has discarded the episode."""
        assert row.reward_terms is not None
        if row.terminated[0]:
            self._trouble = "The robot has fallen"
        elif self.at_limit:
            self._trouble = _FAR
        forward, left, turn = row.reward_terms[0, self._columns] * self._world.description.step_s
        self._place_m += complex(forward, left) * cmath.exp(1j * (self._heading_rad + turn / 2))
        self._heading_rad += turn
        self._stride_m = max(self._stride_m, abs(complex(forward, left)))
        if not self._audience.discards():
            return True
        self._world.discard()
        self._trouble = "The episode was discarded"
        return False

    def make_ready(self) -> bool:
        """Have the robot brought back if it is far out, fallen or disturbed. True if by hand."""
        trouble = self._trouble or (_FAR if self.at_limit else None)
        if trouble is None:
            return False
        if by_hand := trouble != _FAR or not self._retrace:
            self._world.stop("it waits to be carried back")
            if not self._audience.carries_back(trouble):
                advice = " To run unattended, ask it to retrace." if trouble == _FAR else ""
                raise RobotError(f"{trouble}. Carry it back to its start and run again.{advice}")
        else:
            self._world.retrace()
        self._come_home()
        return by_hand
