"""The 3D scene: the robot, its ghost, its contacts and path, and the floor."""

from typing import Any

import numpy as np
import viser
from viser.transforms import SO3

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.parts import TORSO, rigid_parts
from robomdp.robots.sim import ground
from robomdp.robots.sim.payload import loaded_urdf
from robomdp.robots.sim.rendering import standing_pose
from robomdp.viewer.shapes import PartMeshes, ribbons, solid, surface

PATH_STEPS = 2000  # how many of the latest steps the path shows
_PATH = (42, 111, 176)
_CONTACT = (24, 160, 88)
_GHOST = (150, 90, 200)
_GHOST_OPACITY = 0.35
_FLOOR = (226, 226, 220)
_GRID = (205, 210, 215)
_CAMERA = np.array([0.95, -1.75, 1.05])  # in units of the body's radius
_FIELD_OF_VIEW_RAD = 0.75
_TILE_M = ground.TILE_BUMPS * ground.BUMP_M
_FLOOR_PATTERNS = 4
_GRID_LINE_M = 0.003
# With one kind of material, the browser has one shader to compile.
_FLAT: dict[str, Any] = {"flat_shading": True, "side": "double"}
_LIFT_M = 0.002  # lines lie this far above the floor, so that it does not hide them

Pose = tuple[np.ndarray, np.ndarray]  # the torso's [6], and the joints' angles


class RobotNodes:
    """A frame for each rigid part, inside that of its parent."""

    def __init__(self, scene: viser.SceneApi, name: str, config: Config, is_ghost: bool) -> None:
        body = Body(config.body)
        urdf = loaded_urdf(body, config.simulation)
        parts = rigid_parts(urdf, body)
        meshes = PartMeshes(urdf)
        # Nodes are named by number, since a name from the URDF could hold a slash.
        self.names = {TORSO: name}
        frames = {}
        for index, part in parts.items():
            if part.parent is not None:
                self.names[index] = f"{self.names[part.parent]}/joint{index}"
            frames[index] = scene.add_frame(self.names[index], False, position=part.origin[:3, 3])
            for number, mesh in enumerate(meshes.of(part)):
                scene.add_mesh_simple(
                    f"{self.names[index]}/mesh{number}",
                    mesh.vertices_m,
                    mesh.faces,
                    color=_GHOST if is_ghost else np.array(mesh.rgb),
                    opacity=_GHOST_OPACITY if is_ghost else None,
                    **_FLAT,
                )
        self.unreadable = sorted(meshes.unreadable)
        self.torso = frames[TORSO]
        joints = range(len(body.joint_names))
        self._joints = [frames[joint] for joint in joints]
        self._origins = SO3.from_matrix(np.array([parts[joint].origin[:3, :3] for joint in joints]))
        self._axes = np.array([parts[joint].axis for joint in joints])

    def set_pose(self, torso: np.ndarray, angles_rad: np.ndarray) -> None:
        self.torso.position = torso[:3]
        self.torso.wxyz = SO3.from_rpy_radians(*torso[3:].astype(float)).wxyz
        turns = self._origins @ SO3.exp(self._axes * angles_rad[:, None])
        for frame, quaternion in zip(self._joints, turns.wxyz, strict=True):
            frame.wxyz = quaternion


class RobotScene:
    """The floor moves under the robot, so that the camera is left to the user's mouse."""

    def __init__(self, server: viser.ViserServer, config: Config, is_simulated: bool) -> None:
        self._server = server
        scene = server.scene
        body = Body(config.body)
        radius_m = float(np.linalg.norm(body.stand_feet_m, axis=1).max())
        self._set_up_view(radius_m)
        self._world = scene.add_frame("/world", show_axes=False)
        simulation = config.simulation
        if not is_simulated:  # a real robot's config describes the floor of its simulation
            flat = {"slope_rad": 0, "stair_height_m": 0, "roughness_m": 0}
            simulation = simulation.model_copy(update=flat)
        self._ground = ground.Ground(simulation)
        self._floor = self._add_floor()
        self._path_width_m = 0.03 * radius_m
        nowhere = ribbons(np.zeros((1, 3)), np.zeros((1, 3)), 0)
        self._path = scene.add_mesh_simple("/world/path", *nowhere, color=_PATH, **_FLAT)
        self._robot = RobotNodes(scene, "/world/robot", config, is_ghost=False)
        self._ghost: RobotNodes | None = None
        dot = solid("sphere", (0.045 * radius_m,))
        self._contacts = [
            scene.add_mesh_simple(
                f"{self._robot.names[joint]}/contact",
                *dot,
                color=_CONTACT,
                **_FLAT,
                position=body.link_ends_m[joint],
            )
            for joint in body.last_joints
        ]
        self.notes = [
            f"The mesh {name} is missing or cannot be read." for name in self._robot.unreadable
        ]
        self.show((standing_pose(body.stand_feet_m), body.stand_rad), None)

    def add_ghost(self, config: Config) -> None:
        self._ghost = RobotNodes(self._server.scene, "/world/ghost", config, is_ghost=True)
        self._ghost.torso.visible = False

    def show(self, pose: Pose, contacts: np.ndarray | None, ghost: Pose | None = None) -> None:
        torso, angles_rad = map(np.nan_to_num, pose)
        below_m = self._ground.below(torso[:3])
        rotation = self._ground.rotation
        patterns = np.round(below_m @ rotation / ground.PATTERN_M) * (1, 1, 0)  # the floor repeats
        with self._server.atomic():
            self._world.position = -below_m
            self._floor.position = rotation @ patterns * ground.PATTERN_M
            self._robot.set_pose(torso, angles_rad)
            for foot, dot in enumerate(self._contacts):
                dot.visible = contacts is not None and bool(contacts[foot])
            if self._ghost:
                self._ghost.torso.visible = ghost is not None
                if ghost:
                    self._ghost.set_pose(*map(np.nan_to_num, ghost))
        self._server.flush()

    def show_path(self, places: np.ndarray) -> None:
        """`places[step, 3]` are x, y and the heading."""
        places = places[-PATH_STEPS:]
        normal = self._ground.normal
        heights_m = _LIFT_M + self._ground.roughness_m - places[:, :2] @ normal[:2] / normal[2]
        points_m = np.column_stack([places[:, :2], heights_m])
        if len(points_m) > 1:
            with self._server.atomic():
                mesh = ribbons(points_m[:-1], points_m[1:], self._path_width_m)
                self._path.vertices, self._path.faces = mesh
        self._path.visible = len(points_m) > 1

    def _set_up_view(self, radius_m: float) -> None:
        """With no shadows and no environment map, it also draws quickly without a GPU."""
        server = self._server
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.scene.configure_environment_map(None)
        server.scene.configure_default_lights(enabled=False, cast_shadow=False)
        server.scene.add_light_ambient("/ambient", intensity=1.5)
        server.scene.add_light_directional("/sun", intensity=1.8, position=(0.4, -0.6, 1))
        server.initial_camera.position = 1.25 * _CAMERA * radius_m
        server.initial_camera.look_at = (0, 0, 0.12 * radius_m)
        server.initial_camera.fov = _FIELD_OF_VIEW_RAD

    def _add_floor(self) -> viser.FrameHandle:
        scene = self._server.scene
        tilt = SO3.from_matrix(self._ground.rotation).wxyz
        floor = scene.add_frame("/world/floor", show_axes=False, wxyz=tilt)
        half_m = _FLOOR_PATTERNS * ground.PATTERN_M / 2
        if self._ground.roughness_m:
            heights_m = ground.heights_m(self._ground.roughness_m, _FLOOR_PATTERNS)
            across_m = np.linspace(-half_m, half_m, len(heights_m))
            bumps = surface(np.stack([*np.meshgrid(across_m, across_m), heights_m], axis=-1))
            scene.add_mesh_simple("/world/floor/bumps", *bumps, color=_FLOOR, **_FLAT)
        else:
            marks_m = np.arange(-half_m, half_m + _TILE_M / 2, _TILE_M)
            starts_m = np.array(
                [(-half_m, y, 0) for y in marks_m] + [(x, -half_m, 0) for x in marks_m]
            )
            ends_m = np.array([(half_m, y, 0) for y in marks_m] + [(x, half_m, 0) for x in marks_m])
            lines = ribbons(starts_m, ends_m, _GRID_LINE_M)
            scene.add_mesh_simple("/world/floor/grid", *lines, color=_GRID, **_FLAT)
        for number, stair in enumerate(self._ground.stairs()):
            scene.add_mesh_simple(
                f"/world/stair{number}",
                *solid("box", tuple(2 * stair.half_sizes_m)),
                color=_FLOOR,
                **_FLAT,
                wxyz=tilt,
                position=stair.centre_m,
            )
        return floor
