"""The `[imu]` section of a config."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from robomdp.config.section import ConfigSection

Axis = Literal["+x", "-x", "+y", "-y", "+z", "-z"]


class ImuConfig(ConfigSection):
    """A BNO085 in UART-RVC mode on a serial port of its own. It measures any real robot's tilt."""

    # `exclude` keeps it out of logs, since it belongs to one machine.
    port: str = Field(exclude=True, min_length=1, description="The IMU's serial port.")
    forward: Axis = Field(
        default="+x", description="The axis printed on the IMU's board that points forward."
    )
    up: Axis = Field(default="+z", description="The axis that points up.")

    @model_validator(mode="after")
    def _check_axes(self) -> Self:
        if self.forward[1] == self.up[1]:
            raise ValueError(f"forward is {self.forward} and up is {self.up}. Name two axes.")
        return self

    @property
    def torso_axes(self) -> np.ndarray:
        """Its rows are the torso's forward, left and up in the IMU's frame."""
        forward = _unit_vector(self.forward)
        up = _unit_vector(self.up)
        return np.array([forward, np.cross(up, forward), up])


def _unit_vector(axis: Axis) -> np.ndarray:
    sign = 1 if axis[0] == "+" else -1
    return sign * np.eye(3)["xyz".index(axis[1])]
