"""The `[tracker]` section of a config."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from robomdp.config.section import ConfigSection, Number

MAX_CORNERS = 16
FEWEST_FLOOR_TAGS = 4
_STRAIGHT_RAD = 0.02  # a tag on a side of the area may stand this far out of line

Coordinate = Annotated[Number, Field(ge=-1000, le=1000)]
Offset = Annotated[Number, Field(ge=-2, le=2)]
# With its white margin, the largest fits on A4 and on Letter paper.
TagSide = Annotated[Number, Field(ge=0.02, le=0.15)]


class TrackerConfig(ConfigSection):
    """What measures a real robot's pose: a camera and printed tags, or a function of your own.

    Speed, reward and the distance limit then come from that pose. A simulator uses its true one.
    """

    # `exclude` keeps these two out of logs, since they belong to one machine.
    camera: int | str | None = Field(
        default=None,
        exclude=True,
        description="The camera as OpenCV names it: its number, from 0, or a device's path.",
    )
    function: str | None = Field(
        default=None,
        exclude=True,
        description='In place of a camera, `"file.py:function"`. It returns the latest x and y in '
        "m and the heading in rad, or None while the robot is not seen.",
    )
    corners_m: tuple[tuple[Coordinate, Coordinate], ...] = Field(
        default=(),
        description="The x and y of the area's corners, in m: anticlockwise as seen from above, "
        "around a convex shape. A camera needs four or more, with a floor tag centred on each.",
    )
    delay_s: Annotated[Number, Field(ge=0, le=0.3)] = Field(
        default=0.08,
        description="How old a pose is when it arrives, in s. `robomdp robot doctor --sway` "
        "measures it.",
    )
    tag_offset_m: tuple[Offset, Offset] = Field(
        default=(0, 0),
        description="The centre of the robot's tag, or the point that your function tracks, in m: "
        "forward and to the left of the torso's origin.",
    )
    tag_height_m: Annotated[Number, Field(ge=0, le=10)] | None = Field(
        default=None,
        description="The height of the robot's tag above the floor while it stands, in m.",
    )
    camera_height_m: Annotated[Number, Field(ge=0.3, le=30)] | None = Field(
        default=None, description="The height of the camera's lens above the floor, in m."
    )
    robot_tag_m: TagSide = Field(
        default=0.1, description="The side of the black square of the robot's tag, in m."
    )
    floor_tag_m: TagSide = Field(
        default=0.15, description="The side of the black square of a floor tag, in m."
    )
    image_size: tuple[
        Annotated[int, Field(strict=True, ge=160, le=4096)],
        Annotated[int, Field(strict=True, ge=120, le=4096)],
    ] = Field(
        default=(1280, 720), description="The width and height to ask the camera for, in pixels."
    )

    @field_validator("camera", mode="before")
    @classmethod
    def _check_camera(cls, camera: object) -> object:
        is_number = type(camera) is int and 0 <= camera < 100
        if not (camera is None or is_number or (isinstance(camera, str) and camera)):
            raise ValueError(f'It is {camera!r}. Give a number below 100, or "/dev/video0".')
        return camera

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.camera is None) == (self.function is None):
            raise ValueError("Give either a camera, such as camera = 0, or a function.")
        if self.camera is None:
            return self
        if len(self.corners_m) < FEWEST_FLOOR_TAGS:
            raise ValueError(
                f"A camera needs {FEWEST_FLOOR_TAGS} or more floor tags. Give their centres, such "
                "as corners_m = [[0, 0], [2, 0], [2, 1.2], [0, 1.2]]."
            )
        if self.camera_height_m is None or self.tag_height_m is None:
            raise ValueError("A camera needs camera_height_m and tag_height_m. Measure both.")
        if self.tag_height_m > self.camera_height_m / 2:
            raise ValueError(
                f"tag_height_m is {self.tag_height_m:g}, and camera_height_m is only "
                f"{self.camera_height_m:g}. Mount the camera at least twice as high as the tag."
            )
        return self

    @field_validator("corners_m")
    @classmethod
    def _check_shape(cls, corners: tuple[tuple[float, float], ...]) -> object:
        if not corners:
            return corners
        if not 3 <= len(corners) <= MAX_CORNERS:
            raise ValueError(f"There are {len(corners)} corners. Give 3 to {MAX_CORNERS}.")
        points_m = np.array([complex(*corner) for corner in corners])
        sides_m = np.roll(points_m, -1) - points_m
        turns_rad = np.angle(np.roll(sides_m, -1) * sides_m.conj())
        is_convex = ((turns_rad > -_STRAIGHT_RAD) & (turns_rad < np.pi - _STRAIGHT_RAD)).all()
        if not (is_convex and sides_m.all() and np.isclose(turns_rad.sum(), 2 * np.pi)):
            raise ValueError(
                f"{[list(corner) for corner in corners]} does not go once anticlockwise around a "
                "convex area. List the corners in that order, as in [[0, 0], [2, 0], [2, 1], "
                "[0, 1]]."
            )
        return corners
