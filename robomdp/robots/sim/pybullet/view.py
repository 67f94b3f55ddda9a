"""Pictures from pybullet: a copy of the body, posed on a tiled floor."""

import numpy as np

from robomdp.config.simulation import SimulationConfig
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim import ground
from robomdp.robots.sim.pybullet.body import BulletBody, pybullet
from robomdp.robots.sim.rendering import FRAME_SIZE, TILE_COLOURS, TO_SUN, framing, standing_pose

_YAW_DEG = 25
_PITCH_DEG = -34
_FIELD_OF_VIEW_DEG = 38
_PATTERNS = 4  # the drawn floor is this many ground patterns wide
_Z_AXIS = 2
_PIXELS = 2  # fields of a camera image
_OBJECT_IDS = 4
# The corners of the two triangles that make a unit square.
_CORNERS_X = np.array([0, 1, 0, 1, 1, 0])
_CORNERS_Y = np.array([0, 0, 1, 0, 1, 1])


class BulletRenderer:
    def __init__(self, body: Body, simulation: SimulationConfig) -> None:
        client = pybullet.connect(pybullet.DIRECT)
        self._client = client
        self._robot = BulletBody(body, simulation, client)
        self._robot.put(standing_pose(body.stand_feet_m), body.stand_rad)
        aim_m, self._distance_m = framing(body.stand_feet_m, self._top_m(body))
        self._aim = [0.0, 0.0, aim_m]
        self._floors = [
            self._add_tiles(parity, (*rgb, 1), simulation.roughness_m)
            for parity, rgb in enumerate(TILE_COLOURS)
        ]
        self._ground = ground.Ground(simulation)
        self._stairs = [
            (self._add_box(stair.half_sizes_m, (*TILE_COLOURS[index % 2], 1)), stair.centre_m)
            for index, stair in enumerate(self._ground.stairs())
        ]

    def _top_m(self, body: Body) -> float:
        """The body's height, read off a picture taken from far away.

        pybullet has bounding boxes only for collision shapes, and not for visual ones.
        """
        half_m = 3 * np.linalg.norm(body.stand_feet_m, axis=1).max()  # of the picture's height
        distance_m = 50 * half_m
        size = 240  # pixels
        view = pybullet.computeViewMatrix((0, -distance_m, half_m), (0, 0, half_m), (0, 0, 1))
        field_of_view_deg = np.degrees(2 * half_m / distance_m)
        lens = pybullet.computeProjectionMatrixFOV(field_of_view_deg, 1, half_m, 2 * distance_m)
        image = pybullet.getCameraImage(
            size, size, view, lens, renderer=pybullet.ER_TINY_RENDERER, physicsClientId=self._client
        )
        shows_body = np.reshape(image[_OBJECT_IDS], (size, size)) >= 0
        top_row = shows_body.any(axis=1).argmax()
        return float(2 * half_m * (1 - top_row / size))

    def _add_tiles(self, parity: int, colour: tuple[float, ...], roughness_m: float) -> int:
        """Every other tile of a chessboard, as one mesh."""
        stride = 1 if roughness_m else ground.TILE_BUMPS  # a flat tile needs only its corners
        heights_m = ground.heights_m(roughness_m, _PATTERNS)
        rows, columns = np.mgrid[: len(heights_m) - 1 : stride, : len(heights_m) - 1 : stride]
        has_colour = (rows // ground.TILE_BUMPS + columns // ground.TILE_BUMPS) % 2 == parity
        x = (columns[has_colour, None] + stride * _CORNERS_X).ravel()
        y = (rows[has_colour, None] + stride * _CORNERS_Y).ravel()
        middle = len(heights_m) // 2
        vertices = np.column_stack(
            [(x - middle) * ground.BUMP_M, (y - middle) * ground.BUMP_M, heights_m[y, x]]
        )
        first, second, third = vertices.reshape(-1, 3, 3).swapaxes(0, 1)  # of each triangle
        normals = np.cross(second - first, third - first)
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

    def _add_box(self, half_sizes_m: np.ndarray, colour: tuple[float, ...]) -> int:
        shape = pybullet.createVisualShape(
            pybullet.GEOM_BOX,
            halfExtents=half_sizes_m,
            rgbaColor=colour,
            specularColor=(0, 0, 0),
            physicsClientId=self._client,
        )
        return pybullet.createMultiBody(baseVisualShapeIndex=shape, physicsClientId=self._client)

    def set_pose(self, pose: np.ndarray, angles_rad: np.ndarray) -> None:
        """Move the floor instead of the body, so that the camera can stay where it is."""
        below_m = self._ground.below(pose[:3])
        self._robot.put(np.concatenate([pose[:3] - below_m, pose[3:]]), angles_rad)
        rotation = self._ground.rotation
        patterns = np.round(below_m @ rotation / ground.PATTERN_M) * (1, 1, 0)  # the floor repeats
        tiles = [(floor, rotation @ patterns * ground.PATTERN_M) for floor in self._floors]
        quaternion = pybullet.getQuaternionFromEuler(self._ground.euler_rad)
        for shape, centre_m in (*tiles, *self._stairs):
            pybullet.resetBasePositionAndOrientation(
                shape, centre_m - below_m, quaternion, self._client
            )

    def picture(self) -> np.ndarray:
        width, height = FRAME_SIZE
        view = pybullet.computeViewMatrixFromYawPitchRoll(
            self._aim, self._distance_m, _YAW_DEG, _PITCH_DEG, 0, _Z_AXIS
        )
        lens = pybullet.computeProjectionMatrixFOV(_FIELD_OF_VIEW_DEG, width / height, 0.01, 100)
        pixels = pybullet.getCameraImage(
            width,
            height,
            view,
            lens,
            lightDirection=TO_SUN,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
            physicsClientId=self._client,
        )[_PIXELS]
        return np.asarray(pixels, np.uint8).reshape(height, width, 4)[..., :3].copy()

    def close(self) -> None:
        if pybullet.isConnected(self._client):
            pybullet.disconnect(self._client)
