"""The distance limit of a real robot. Odometry cannot see a wall, so it counts distance."""

import cmath
from dataclasses import dataclass

import numpy as np

from robomdp.robots.body import Body
from robomdp.robots.odometry import Footsteps, Travel

AT_LIMIT = "The robot has walked as far as hardware.max_distance_m allows"
_SAY_SO = (
    'Carry it back to its start, and say so with reset(options={"brought_back": True}), or with '
    "brought_back in a gRPC request."
)
REFUSAL = f'{AT_LIMIT}. {_SAY_SO} Or let it walk back, with reset(options={{"retrace": True}}).'
NO_WAY_BACK = f"{AT_LIMIT}, and cannot retrace after a stop or a fall. {_SAY_SO}"
_GROUND_BAND_M = 1e-3  # a foot that is commanded this close to the lowest one is on the ground


@dataclass(frozen=True)
class Place:
    """Where the robot is on the floor, seen from its start."""

    position_m: complex = 0j  # forward + i leftward
    heading_rad: float = 0.0

    def after(self, travel: Travel) -> "Place":
        turn_rad = float(travel.turn_rad.sum())
        direction = cmath.exp(1j * (self.heading_rad + turn_rad / 2))
        shift_m = complex(travel.shift_m.sum()) * direction
        return Place(self.position_m + shift_m, self.heading_rad + turn_rad)


@dataclass(frozen=True)
class Estimates:
    """Two, since a foot switch that is stuck closed hides travel, and targets may misjudge it."""

    sensed: Place = Place()
    commanded: Place = Place()

    def after(self, sensed: Travel, commanded: Travel) -> "Estimates":
        return Estimates(self.sensed.after(sensed), self.commanded.after(commanded))

    @property
    def distance_m(self) -> float:
        return max(abs(self.sensed.position_m), abs(self.commanded.position_m))


class DistanceLimit:
    """Follows one robot for as long as its port is open, through every episode, stop and client."""

    def __init__(self, limit_m: float, body: Body) -> None:
        self._limit_m, self._body = limit_m, body
        self.return_to(Estimates())

    def return_to(self, place: Estimates) -> None:
        """The robot has been carried, or has walked back, to this place."""
        self.place = place
        self._angles_rad = self._body.stand_rad
        self._longest_stride_m = 0.0
        self.is_reached = place.distance_m >= self._limit_m

    def add_step(self, targets_rad: np.ndarray, sensed: Travel | None = None) -> None:
        """Count a step along `targets_rad[1, tick, joint]`. Without `sensed`, by those alone."""
        commanded = self._commanded_travel(targets_rad[0])
        sensed = sensed or commanded
        self.place = self.place.after(sensed, commanded)
        self._angles_rad = targets_rad[0, -1]
        strides_m = [abs(complex(travel.shift_m.sum())) for travel in (sensed, commanded)]
        self._longest_stride_m = max(self._longest_stride_m, *strides_m)
        # Reached once one more step could cross it.
        self.is_reached = self.place.distance_m + self._longest_stride_m >= self._limit_m

    def add_standing_up(self, ticks: int) -> None:
        """Planted feet push the body as they return to standing, which adds up over many resets."""
        travel = self._commanded_travel(np.linspace(self._angles_rad, self._body.stand_rad, ticks))
        self.place = self.place.after(travel, travel)
        self._angles_rad = self._body.stand_rad

    def _commanded_travel(self, path_rad: np.ndarray) -> Travel:
        feet_m = self._body.feet(np.vstack([self._angles_rad, path_rad])[None])
        heights_m = feet_m[..., 2]
        on_ground = heights_m < heights_m.min(axis=-1, keepdims=True) + _GROUND_BAND_M
        return Footsteps.between(feet_m, on_ground).odometry()
