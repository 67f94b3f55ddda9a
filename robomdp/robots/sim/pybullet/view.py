"""Pictures from pybullet: a copy of the body, posed on a tiled floor."""

import numpy as np

from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim import ground
from robomdp.robots.sim.pybullet.body import BulletBody, pybullet
from robomdp.robots.sim.rendering import FRAME_SIZE, TILE_COLOURS, framing

_YAW_DEG = 25
_PITCH_DEG = -34
_FIELD_DEG = 38
_PATTERNS = 4
_SQUARE = np.array([[[0, 1, 0, 1, 1, 0]], [[0, 0, 1, 0, 1, 1]]])  # x and y of its two triangles


class BulletRenderer:
    def __init__(self, body: Body, roughness_m: float, window: bool) -> None:
        self._client = client = pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)
        pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0, physicsClientId=client)
        self._robot = BulletBody(body, client)
        self._robot.put(np.array([0, 0, -body.stand_feet_m[:, 2].min(), 0, 0, 0]), body.stand_rad)
        aim_m, self._distance_m = framing(body.stand_feet_m, self._top_m(body))
        self._aim = [0.0, 0.0, aim_m]
        self._floors = [
            self._tiles(i, (*rgb, 1), roughness_m) for i, rgb in enumerate(TILE_COLOURS)
        ]
        pybullet.resetDebugVisualizerCamera(
            self._distance_m, _YAW_DEG, _PITCH_DEG, self._aim, client
        )

    def _top_m(self, body: Body) -> float:
        """From the body's outline, seen from afar: pybullet bounds only what collides."""
        half_m = 3 * np.linalg.norm(body.stand_feet_m, axis=1).max()
        rows = 240
        view = pybullet.computeViewMatrix((0, -50 * half_m, half_m), (0, 0, half_m), (0, 0, 1))
        lens = pybullet.computeProjectionMatrixFOV(np.degrees(2 / 50), 1, half_m, 100 * half_m)
        owners = pybullet.getCameraImage(
            rows, rows, view, lens, renderer=pybullet.ER_TINY_RENDERER, physicsClientId=self._client
        )[4]
        first_row = (np.reshape(owners, (rows, rows)) >= 0).any(axis=1).argmax()
        return float(2 * half_m * (1 - first_row / rows))

    def _tiles(self, parity: int, colour: tuple[float, ...], roughness_m: float) -> int:
        """Every other tile of a chessboard, as one mesh."""
        stride = 1 if roughness_m else ground.TILE_BUMPS  # a flat tile needs only its corners
        heights_m = ground.heights_m(roughness_m, _PATTERNS)
        rows, columns = np.mgrid[: len(heights_m) - 1 : stride, : len(heights_m) - 1 : stride]
        ours = (rows // ground.TILE_BUMPS + columns // ground.TILE_BUMPS) % 2 == parity
        x, y = (np.stack([columns[ours], rows[ours]])[:, :, None] + stride * _SQUARE).reshape(2, -1)
        middle = len(heights_m) // 2
        vertices = np.c_[
            (x - middle) * ground.BUMP_M, (y - middle) * ground.BUMP_M, heights_m[y, x]
        ]
        normals = np.cross(vertices[1::3] - vertices[::3], vertices[2::3] - vertices[::3])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=vertices.tolist(),
            indices=list(range(len(vertices))),
            normals=normals.repeat(3, axis=0).tolist(),
            rgbaColor=colour,
            specularColor=(0, 0, 0),
            physicsClientId=self._client,
        )
        return pybullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=self._client)

    @property
    def is_open(self) -> bool:
        return bool(pybullet.isConnected(self._client))

    def pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        """The floor slides under the body, which leaves a window's camera to the mouse."""
        self._robot.put(pose * (0, 0, 1, 1, 1, 1), angles_rad)
        corner = [*((ground.PATTERN_M / 2 - pose[:2]) % ground.PATTERN_M - ground.PATTERN_M / 2), 0]
        for floor in self._floors:
            pybullet.resetBasePositionAndOrientation(floor, corner, (0, 0, 0, 1), self._client)

    def picture(self) -> np.ndarray:
        width, height = FRAME_SIZE
        view = pybullet.computeViewMatrixFromYawPitchRoll(
            self._aim, self._distance_m, _YAW_DEG, _PITCH_DEG, 0, 2
        )
        lens = pybullet.computeProjectionMatrixFOV(_FIELD_DEG, width / height, 0.01, 100)
        pixels = pybullet.getCameraImage(
            width,
            height,
            view,
            lens,
            lightDirection=(0.4, -0.6, 1),
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            physicsClientId=self._client,
        )[2]
        return np.asarray(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()

    def close(self) -> None:
        if self.is_open:
            pybullet.disconnect(self._client)
