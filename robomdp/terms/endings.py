"""What terminates an episode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from robomdp.channels import Readings


@dataclass(frozen=True)
class EndingTerm:
    """It applies to every robot that has the channels in `needs`, and none of those in `unless`."""

    needs: tuple[str, ...]
    has_ended: Callable[[Readings], np.ndarray]  # a bool for each robot
    unless: tuple[str, ...] = ()


def unloaded_term(min_carried_weight: float) -> EndingTerm:
    """The legs carry too little, so it is lifted, or lies on its back."""

    def is_unloaded(readings: Readings) -> np.ndarray:
        return readings["carried_weight"][:, 0] < min_carried_weight

    return EndingTerm(("carried_weight",), is_unloaded)


def ending_terms(fall_tilt_rad: float) -> list[EndingTerm]:
    def has_tipped_over(readings: Readings) -> np.ndarray:
        return np.maximum.reduce(readings["inclination"][..., 0], axis=1) > fall_tilt_rad

    def has_no_foot_down(readings: Readings) -> np.ndarray:
        """For the whole step, so it lies on its belly or its back."""
        return np.logical_not(readings["contacts"].any(axis=(1, 2)))

    return [
        EndingTerm(("inclination",), has_tipped_over),
        EndingTerm(("contacts",), has_no_foot_down, unless=("inclination",)),
    ]
