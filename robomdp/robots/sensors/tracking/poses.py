"""What every source of poses provides, and the source that calls the user's function."""

import math
import time
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from robomdp.errors import UserCodeError
from robomdp.robots.sensors.feed import Feed

_POLL_S = 0.005


class TagPose(NamedTuple):
    """The tracked point on the floor plane."""

    position_m: complex  # x + iy
    heading_rad: float
    rise_m: float = 0.0  # above its standing height, where that is known


class PoseSample(NamedTuple):
    arrived_at_s: float
    pose: TagPose


class PoseFeed(Feed[PoseSample]):
    @property
    @abstractmethod
    def why_no_pose(self) -> str:
        """The likeliest cause, and its remedy."""


class FunctionFeed(PoseFeed):
    """Calls the function over and over. It may return its latest pose, or wait for the next."""

    def __init__(self, function: Callable[[], object]) -> None:
        super().__init__("pose function")
        self._function = function
        self._has_pose = False

    @property
    def why_no_pose(self) -> str:
        problem = "gives no new pose" if self._has_pose else "returns None, or does not return"
        return f"Your tracker.function {problem}. Check the system that it reads."

    def receive(self) -> None:
        result = np.asarray(self._function()).tolist()
        self._has_pose = result is not None
        if result is not None:
            self._add_checked(result)
        time.sleep(_POLL_S)

    def _add_checked(self, result: object) -> None:
        try:
            x_m, y_m, heading_rad = map(float, np.asarray(result, float))
        except (TypeError, ValueError) as error:
            raise UserCodeError(
                f"Your tracker.function returned {result!r:.60}. Return x and y in m and the "
                "heading in rad, or None."
            ) from error
        if math.isfinite(x_m + y_m + heading_rad):  # motion capture often gives NaN for "not seen"
            self.add(PoseSample(self.now_s(), TagPose(complex(x_m, y_m), heading_rad)))
