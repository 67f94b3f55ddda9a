"""A pose on the floor."""

import cmath
import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PlanarPose:
    """A displacement is m forward, m to the left and rad to the left, along the mean heading."""

    position_m: complex = 0j  # x + iy
    heading_rad: float = 0.0

    @classmethod
    def from_array(cls, pose: np.ndarray) -> "PlanarPose":
        x_m, y_m, heading_rad = pose.tolist()
        return cls(complex(x_m, y_m), heading_rad)

    def as_array(self) -> np.ndarray:
        return np.array([self.position_m.real, self.position_m.imag, self.heading_rad])

    def after(self, displacement: np.ndarray) -> "PlanarPose":
        forward_m, left_m, turn_rad = displacement.tolist()
        direction = cmath.exp(1j * (self.heading_rad + turn_rad / 2))
        shift_m = complex(forward_m, left_m) * direction
        return PlanarPose(self.position_m + shift_m, self.heading_rad + turn_rad)

    def displacement_to(self, other: "PlanarPose") -> np.ndarray:
        """The reverse of `after`, for a turn of less than half a circle."""
        turn_rad = math.remainder(other.heading_rad - self.heading_rad, math.tau)
        direction = cmath.exp(1j * (self.heading_rad + turn_rad / 2))
        shift_m = (other.position_m - self.position_m) / direction
        return np.array([shift_m.real, shift_m.imag, turn_rad])
