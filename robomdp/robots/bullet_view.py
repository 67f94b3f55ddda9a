"""Pictures from pybullet: a copy of the body, posed on a tiled floor."""

import numpy as np

from robomdp.robots.body import Body
from robomdp.robots.bullet_body import BulletBody, pybullet
from robomdp.robots.watching import FRAME_SIZE

_YAW_DEG, _PITCH_DEG, _FIELD_DEG = 25, -34, 38
_TILES_PER_SIDE = 18


class BulletStage:
    def __init__(self, body: Body, window: bool) -> None:
        self._client = client = pybullet.connect(pybullet.GUI if window else pybullet.DIRECT)
        pybullet.configureDebugVisualizer(pybullet.COV_ENABLE_GUI, 0, physicsClientId=client)
        self._robot = BulletBody(body, client)
        span_m = np.linalg.norm(body.stand_feet_m, axis=1).max()
        self._distance_m, self._tile_m = 2.7 * span_m, 0.8 * span_m
        self._floors = [self._tiles(0, (0.93, 0.93, 0.9, 1)), self._tiles(1, (0.78, 0.8, 0.8, 1))]
        self.pose(np.array([0, 0, -body.stand_feet_m[:, 2].min(), 0, 0, 0]), body.stand_rad)
        self._aim = [0.0, 0.0, 0.15 * span_m]
        pybullet.resetDebugVisualizerCamera(
            self._distance_m, _YAW_DEG, _PITCH_DEG, self._aim, client
        )

    def _tiles(self, parity: int, colour: tuple[float, ...]) -> int:
        """Every other square of a chessboard, as one mesh."""
        places = range(-_TILES_PER_SIDE // 2, _TILES_PER_SIDE // 2)
        squares = np.array([(x, y, 0) for x in places for y in places if (x + y) % 2 == parity])
        triangles = np.array([(0, 0, 0), (1, 0, 0), (1, 1, 0), (0, 0, 0), (1, 1, 0), (0, 1, 0)])
        vertices = ((squares[:, None] + triangles) * self._tile_m).reshape(-1, 3).tolist()
        shape = pybullet.createVisualShape(
            pybullet.GEOM_MESH,
            vertices=vertices,
            indices=list(range(len(vertices))),
            normals=[(0, 0, 1)] * len(vertices),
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
        corner = [*(-pose[:2] % (2 * self._tile_m) - self._tile_m), 0]  # pairs of tiles look alike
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
