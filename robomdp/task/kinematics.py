"""Enough of a body's geometry for a client that has no URDF."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from robomdp.robots.body import Body


@dataclass(frozen=True)
class Kinematics:
    """Flat arrays, in the torso's frame. A state begins with the angles of these joints."""

    stand_feet_m: tuple[float, ...]  # [foot, 3]
    stand_rad: tuple[float, ...]  # [joint]
    slopes_m_rad: tuple[float, ...]  # [joint, foot, 3]: how joints move feet, near standing
    offsets_m: tuple[float, ...]  # [action, foot, 3]: where finite actions send feet, from standing

    @classmethod
    def of(cls, body: Body, offsets_m: np.ndarray) -> Self:
        is_own = body.leg_of_joint[:, None] == np.arange(len(body.leg_names))
        slopes = body.jacobian(body.stand_rad)[:, None] * is_own[..., None]
        arrays = body.stand_feet_m, body.stand_rad, slopes, offsets_m
        return cls(*(tuple(array.ravel().tolist()) for array in arrays))
