"""MuJoCo's viewer, and pictures made by casting rays, which need no screen and no OpenGL."""

import threading

import mujoco
import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.ground import BUMP_M, TILE_BUMPS
from robomdp.robots.sim.mujoco.body import body_spec, compiled, free_position
from robomdp.robots.sim.mujoco.model import add_bumps
from robomdp.robots.sim.rendering import FRAME_SIZE, TILE_COLOURS, framing

_AZIMUTH_DEG = 115
_ELEVATION_DEG = -28
_FIELD_DEG = 40
_TILES = np.array(TILE_COLOURS)
_TILE_M = TILE_BUMPS * BUMP_M
_TO_SUN = np.array([0.4, -0.6, 1]) / np.linalg.norm([0.4, -0.6, 1])
_AMBIENT = 0.6
_SHADOW = 0.78


class MujocoRenderer:
    def __init__(self, body: Body, roughness_m: float, window: bool) -> None:
        spec = body_spec(body, looks=True)
        if roughness_m:
            add_bumps(spec, roughness_m)
        if window:
            _add_floor_and_light(spec)
        self._model, self._order = compiled(spec, body)
        self._data = mujoco.MjData(self._model)
        self._viewer: mujoco.viewer.Handle | None = None
        self.pose(np.array([0, 0, -body.stand_feet_m[:, 2].min(), 0, 0, 0]), body.stand_rad)
        aim_m, self._distance_m = framing(body.stand_feet_m, self._top_m())
        forward, self._rays = _camera_rays()
        self._eye = np.array([0, 0, aim_m]) - self._distance_m * forward
        if window:
            self._open_viewer()

    @property
    def is_open(self) -> bool:
        return self._viewer is None or self._viewer.is_running()

    def pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        self._data.qpos[:7] = free_position(pose)
        self._data.qpos[7 + self._order] = angles_rad
        mujoco.mj_kinematics(self._model, self._data)
        if self._viewer:
            mujoco.mj_comPos(self._model, self._data)  # which the camera follows
            mujoco.mj_camlight(self._model, self._data)
            self._viewer.sync()

    def picture(self) -> np.ndarray:
        below_torso = self._data.qpos[:3] * (1, 1, 0)
        eye = below_torso + self._eye
        ground = eye - self._rays * (eye[2] / self._rays[:, 2:])  # every ray points downward
        colours = _TILES[np.floor(ground[:, :2] / _TILE_M).astype(int).sum(axis=1) % 2]
        near = np.flatnonzero(np.linalg.norm(ground - below_torso, axis=1) < 0.7 * self._distance_m)
        sun = below_torso + 8 * self._distance_m * _TO_SUN
        blockers, _ = self._cast(sun, ground[near] - sun)
        on_robot = np.append(self._model.geom_bodyid > 0, False)  # by geom, and -1 is none
        colours[near[on_robot[blockers]]] *= _SHADOW
        geoms, normals = self._cast(eye, self._rays)
        colours[on_robot[geoms]] = self._model.geom_rgba[geoms[on_robot[geoms]], :3]
        colours *= _AMBIENT + (1 - _AMBIENT) * np.maximum(normals @ _TO_SUN, 0)[:, None]
        return (255 * colours.clip(0, 1)).astype(np.uint8).reshape(*FRAME_SIZE[::-1], 3)

    def close(self) -> None:
        if self._viewer:
            self._viewer.close()
            for thread in self._viewer_threads:  # or Python's exit crashes them in mid-frame
                thread.join()

    def _top_m(self) -> float:
        """The highest corner of the boxes around the body's shapes."""
        centres = self._model.geom_aabb[:, :3]
        halves = self._model.geom_aabb[:, 3:]
        ups = self._data.geom_xmat[:, 6:]
        tops_m = self._data.geom_xpos[:, 2] + (ups * centres + abs(ups) * halves).sum(axis=1)
        return float(tops_m[self._model.geom_bodyid > 0].max())

    def _cast(self, origin: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The geom that each ray meets first, or -1, and its normal there."""
        count = len(rays)
        scene = (self._model, self._data)
        geoms = np.empty(count, np.int32)
        normals = np.empty((count, 3))
        hits = geoms, np.empty(count), normals.ravel()
        mujoco.mj_multiRay(*scene, origin, rays.ravel(), None, True, -1, *hits, count, 1e9)
        return geoms, normals

    def _open_viewer(self) -> None:
        import glfw
        import mujoco.viewer

        remedy = "Use --video FILE.gif instead."
        if not glfw.init():  # on which the viewer would wait for ever
            raise ConfigError(f"MuJoCo's viewer cannot reach the screen. {remedy}")
        others = set(threading.enumerate())
        try:
            self._viewer = mujoco.viewer.launch_passive(
                self._model, self._data, show_left_ui=False, show_right_ui=False
            )
        except RuntimeError as error:  # on macOS, unless Python was started as `mjpython`
            raise ConfigError(f"MuJoCo's viewer cannot start: {error}. {remedy}") from error
        self._viewer_threads = set(threading.enumerate()) - others
        with self._viewer.lock():
            camera = self._viewer.cam
            camera.type = mujoco.mjtCamera.mjCAMERA_TRACKING
            camera.trackbodyid = 1
            camera.azimuth = _AZIMUTH_DEG
            camera.elevation = _ELEVATION_DEG
            camera.distance = 1.4 * self._distance_m


def _camera_rays() -> tuple[np.ndarray, np.ndarray]:
    """Where the camera looks, and the direction of each pixel as `[pixel, 3]`, row by row."""
    (width, height) = FRAME_SIZE
    azimuth = np.radians(_AZIMUTH_DEG)
    forward = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(np.radians(_ELEVATION_DEG))])
    forward /= np.linalg.norm(forward)
    right = np.array([np.sin(azimuth), -np.cos(azimuth), 0])
    pixel = 2 * np.tan(np.radians(_FIELD_DEG / 2)) / height
    rows, columns = np.indices((height, width)).reshape(2, -1, 1)
    offsets = (columns - width / 2) * right + (rows - height / 2) * np.cross(forward, right)
    return forward, forward + pixel * offsets


def _add_floor_and_light(spec: mujoco.MjSpec) -> None:
    """Give the viewer the pictures' tiles and sun."""
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=_TILES[0],
        rgb2=_TILES[1],
        width=256,
        height=256,
    )
    tiles = spec.add_material(name="robomdp tiles", texuniform=True, texrepeat=[1 / _TILE_M] * 2)
    tiles.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    for floor in spec.worldbody.geoms:
        floor.material = tiles.name
    spec.worldbody.first_body().add_light(
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACKCOM,
        pos=_TO_SUN,
        dir=-_TO_SUN,
    )
