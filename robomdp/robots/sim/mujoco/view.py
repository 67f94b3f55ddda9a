"""Pictures from MuJoCo, made by casting rays, which need no screen and no OpenGL."""

import mujoco
import numpy as np

from robomdp.config.simulation import SimulationConfig
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.ground import BUMP_M, TILE_BUMPS, Ground
from robomdp.robots.sim.mujoco.body import body_spec, compiled, free_position
from robomdp.robots.sim.rendering import FRAME_SIZE, TILE_COLOURS, TO_SUN, framing, standing_pose

_AZIMUTH_DEG = 115
_ELEVATION_DEG = -28
_FIELD_OF_VIEW_DEG = 40
_TILES = np.array(TILE_COLOURS)
_TILE_M = TILE_BUMPS * BUMP_M
_TO_SUN = np.array(TO_SUN) / np.linalg.norm(TO_SUN)
_AMBIENT_LIGHT = 0.6
_SHADOW_BRIGHTNESS = 0.78
_TORSO_POSITIONS = 7  # x, y, z and a quaternion come before the hinges in `qpos`
_FAR_M = 1e9


class MujocoRenderer:
    def __init__(self, body: Body, simulation: SimulationConfig) -> None:
        spec = body_spec(body, simulation, looks=True)
        self._ground = Ground(simulation)
        self._model, self._hinge_of_joint = compiled(spec, body)
        self._data = mujoco.MjData(self._model)
        self.set_pose(standing_pose(body.stand_feet_m), body.stand_rad)
        aim_m, self._distance_m = framing(body.stand_feet_m, self._top_m())
        forward, self._rays = _camera_rays()
        self._eye = np.array([0, 0, aim_m]) - self._distance_m * forward

    def set_pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        self._data.qpos[:_TORSO_POSITIONS] = free_position(pose)
        self._data.qpos[_TORSO_POSITIONS + self._hinge_of_joint] = angles_rad
        mujoco.mj_kinematics(self._model, self._data)

    def picture(self) -> np.ndarray:
        below_torso = self._ground.below(self._data.qpos[:3])
        eye = below_torso + self._eye
        geoms, normals, lengths = self._cast(eye, self._rays)
        floor_points = eye + self._rays * lengths[:, None]
        tiles = np.floor(floor_points[:, :2] / _TILE_M).astype(int)
        shows_box = self._model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_BOX
        colours = _TILES[np.where(shows_box, geoms, tiles.sum(axis=1)) % 2]  # stairs are stripes
        # By geom. The last entry is for the geom -1, which a ray gives if it meets nothing.
        is_robot = np.append(self._model.geom_bodyid > 0, False)

        # The robot's shadow, which can only fall near it.
        distances_m = np.linalg.norm(floor_points - below_torso, axis=1)
        near = np.flatnonzero(distances_m < 0.7 * self._distance_m)
        sun = below_torso + 8 * self._distance_m * _TO_SUN
        blockers, _, _ = self._cast(sun, floor_points[near] - sun)
        colours[near[is_robot[blockers]]] *= _SHADOW_BRIGHTNESS

        shows_robot = is_robot[geoms]
        colours[shows_robot] = self._model.geom_rgba[geoms[shows_robot], :3]
        sunlight = np.maximum(normals @ _TO_SUN, 0)[:, None]
        colours *= _AMBIENT_LIGHT + (1 - _AMBIENT_LIGHT) * sunlight
        colours[geoms < 0] = 1  # the sky, beyond a slope
        width, height = FRAME_SIZE
        return (255 * colours.clip(0, 1)).astype(np.uint8).reshape(height, width, 3)

    def close(self) -> None:
        """It holds nothing but memory."""

    def _top_m(self) -> float:
        """The highest corner of the boxes around the body's shapes."""
        centres_m, half_sizes_m = np.hsplit(self._model.geom_aabb, 2)
        up_in_geom = self._data.geom_xmat.reshape(-1, 3, 3)[:, 2]
        heights_m = (up_in_geom * centres_m + abs(up_in_geom) * half_sizes_m).sum(axis=1)
        tops_m = self._data.geom_xpos[:, 2] + heights_m
        return float(tops_m[self._model.geom_bodyid > 0].max())

    def _cast(self, origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, ...]:
        """The geom that each ray meets first, or -1, its normal there, and the ray's length."""
        count = len(rays)
        geoms = np.empty(count, np.int32)
        normals = np.empty((count, 3))
        lengths = np.empty(count)
        mujoco.mj_multiRay(
            self._model,
            self._data,
            pnt=origin,
            vec=rays.ravel(),
            geomgroup=None,
            flg_static=True,
            bodyexclude=-1,
            geomid=geoms,
            dist=lengths,
            normal=normals.ravel(),
            nray=count,
            cutoff=_FAR_M,
        )
        return geoms, normals, lengths


def _camera_rays() -> tuple[np.ndarray, np.ndarray]:
    """Where the camera looks, and the direction of each pixel as `[pixel, 3]`, row by row."""
    width, height = FRAME_SIZE
    azimuth = np.radians(_AZIMUTH_DEG)
    forward = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(np.radians(_ELEVATION_DEG))])
    forward /= np.linalg.norm(forward)
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    down = np.cross(forward, right)
    pixel_size = 2 * np.tan(np.radians(_FIELD_OF_VIEW_DEG / 2)) / height
    rows, columns = np.indices((height, width)).reshape(2, -1, 1)
    offsets = (columns - width / 2) * right + (rows - height / 2) * down
    return forward, forward + pixel_size * offsets
