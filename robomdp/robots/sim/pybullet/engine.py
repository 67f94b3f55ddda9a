"""The pybullet engine."""

from functools import partial

import numpy as np

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim import ground
from robomdp.robots.sim.actuators import physics_steps_per_tick, simulated_motors
from robomdp.robots.sim.engine_interface import GRAVITY_M_S2, GroundTruth, InitialConditions
from robomdp.robots.sim.pybullet.body import BulletBody, pybullet
from robomdp.robots.sim.pybullet.rotors import BulletRotors, iterations_for_gears
from robomdp.robots.sim.scaled_servos import simulated_servos

_LOAD_FLAGS = pybullet.URDF_USE_INERTIA_FROM_FILE | pybullet.URDF_IGNORE_VISUAL_SHAPES
_LINK = 3  # fields of a contact point
_NORMAL_FORCE = 9


class BulletEngine:
    name = "pybullet"

    def __init__(self, config: Config, body: Body, count: int) -> None:
        configured = config.simulation.physics_steps_per_tick
        self.steps_per_tick = physics_steps_per_tick(config, body, configured)
        self._scenes = [BulletScene(config, body, self.steps_per_tick) for _ in range(count)]

    def place(self, robot: int, start: InitialConditions) -> None:
        self._scenes[robot].place(start)

    def push(self, forces_n: np.ndarray) -> None:
        for scene, force_n in zip(self._scenes, forces_n, strict=True):
            scene.push_n = force_n.tolist() if force_n.any() else None

    def put_torso(self, robot: int, pose: np.ndarray) -> None:
        self._scenes[robot].put_torso(pose)

    def shift_foot(self, robot: int, leg: int, shift_m: np.ndarray) -> None:
        self._scenes[robot].shift_foot(leg, shift_m)

    def track(
        self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray
    ) -> GroundTruth:
        by_robot = []
        for robot, goals_rad, torques in zip(robots, path_rad, torques_nm.tolist(), strict=True):
            ticks = [self._scenes[robot].tick(goal_rad, torques) for goal_rad in goals_rad]
            by_robot.append(zip(*ticks, strict=True))  # each field over the ticks
        return GroundTruth(*(np.array(field) for field in zip(*by_robot, strict=True)))

    def step(self, robots: np.ndarray, torques_nm: np.ndarray) -> None:
        for robot, torques in zip(robots.tolist(), torques_nm.tolist(), strict=True):
            self._scenes[robot].step(torques)

    def joint_states(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        states = np.array([self._scenes[robot].joint_states() for robot in robots.tolist()])
        return states[:, 0], states[:, 1]

    def foot_forces_and_poses(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scenes = [self._scenes[robot] for robot in robots.tolist()]
        forces_n = np.array([scene.foot_forces_n() for scene in scenes])
        return forces_n, np.array([scene.pose() for scene in scenes])

    def close(self) -> None:
        while self._scenes:
            pybullet.disconnect(self._scenes.pop().client)


class BulletScene:
    """One robot on a floor, in a connection of its own."""

    def __init__(self, config: Config, body: Body, steps_per_tick: int) -> None:
        self._config = config
        self._servos = simulated_servos(config, body, quantile=1)
        self._steps_per_tick = steps_per_tick
        self._step_s = config.timing.tick_s / steps_per_tick
        self._body = body
        self._ground = ground.Ground(config.simulation)
        self.push_n: list[float] | None = None
        self._rotors: BulletRotors  # with the motor model
        self.client = pybullet.connect(pybullet.DIRECT)

    def place(self, start: InitialConditions) -> None:
        self._start = start
        self._foot_shifts_m = np.zeros((len(self._body.leg_names), 3))
        self.push_n = None
        self._load(start)

    def shift_foot(self, leg: int, shift_m: np.ndarray) -> None:
        """pybullet cannot change a shape, so the scene is loaded anew and set moving as it was."""
        pose = np.array(self.pose())
        torso_velocities = pybullet.getBaseVelocity(self._robot.id, self.client)
        angles_rad, velocities_rad_s = map(np.array, self.joint_states())
        self._foot_shifts_m[leg] += shift_m
        self._load(self._start)
        self._robot.put_torso(pose)
        pybullet.resetBaseVelocity(self._robot.id, *torso_velocities, self.client)
        moving = [(self._robot.id, self._robot.joints)]
        if self._config.servo.has_motor_model:
            moving.append((self._rotors.id, self._rotors.links))
        for body_id, joints in moving:
            for joint, angle, velocity in zip(joints, angles_rad, velocities_rad_s, strict=True):
                pybullet.resetJointState(body_id, joint, angle, velocity, self.client)
        self._angles_rad = angles_rad

    def _load(self, start: InitialConditions) -> None:
        client = self.client
        simulation = self._config.simulation
        # Only a reload clears the solver's caches, which would carry over from the last episode.
        pybullet.resetSimulation(physicsClientId=client)
        pybullet.setGravity(0, 0, -GRAVITY_M_S2, client)
        pybullet.setPhysicsEngineParameter(
            fixedTimeStep=self._step_s,
            numSolverIterations=simulation.solver_iterations,
            deterministicOverlappingPairs=1,
            physicsClientId=client,
        )
        self._add_floor(np.zeros(3), shapeType=pybullet.GEOM_PLANE)
        if simulation.roughness_m:
            heights_m = ground.heights_m(simulation.roughness_m)
            self._add_floor(
                self._ground.normal * simulation.roughness_m / 2,  # pybullet centres the heights
                shapeType=pybullet.GEOM_HEIGHTFIELD,
                meshScale=(ground.BUMP_M, ground.BUMP_M, 1),
                heightfieldData=heights_m.ravel().tolist(),
                numHeightfieldRows=len(heights_m),
                numHeightfieldColumns=len(heights_m),
            )
        for centre_m, half_sizes_m in self._ground.stairs():
            self._add_floor(centre_m, shapeType=pybullet.GEOM_BOX, halfExtents=half_sizes_m)
        robot = BulletBody(self._body, simulation, client, _LOAD_FLAGS, self._foot_shifts_m)
        self._robot = robot
        self._set_dynamics(start.friction, start.mass_scale)
        robot.put(np.zeros(6), start.angles_rad)
        boxes = [pybullet.getAABB(robot.id, link, client) for link in robot.leg_of_link]
        lowest_m = min(low_corner[2] for low_corner, _ in boxes)
        height_m = simulation.roughness_m - lowest_m
        pose = self._ground.pose(start.position_m, height_m, start.heading_rad)
        robot.put(pose, start.angles_rad)
        self._angles_rad = start.angles_rad
        if self._config.servo.has_motor_model:
            motors = start.motors or simulated_motors(self._config, self._body)
            inertias_kg_m2 = motors.stepping_inertia_kg_m2(self._step_s)
            self._rotors = BulletRotors(robot, inertias_kg_m2, motors.dry_friction_nm, client)
            needed = iterations_for_gears(robot, inertias_kg_m2)
            pybullet.setPhysicsEngineParameter(
                numSolverIterations=max(needed, simulation.solver_iterations),
                physicsClientId=client,
            )

    def put_torso(self, pose: np.ndarray) -> None:
        self._robot.put_torso(pose)

    def _add_floor(self, centre_m: np.ndarray, **shape: object) -> None:
        floor = pybullet.createMultiBody(
            baseCollisionShapeIndex=pybullet.createCollisionShape(
                **shape, physicsClientId=self.client
            ),
            basePosition=centre_m,
            baseOrientation=pybullet.getQuaternionFromEuler(self._ground.euler_rad),
            useMaximalCoordinates=1,
            physicsClientId=self.client,
        )
        pybullet.changeDynamics(floor, -1, lateralFriction=1, physicsClientId=self.client)

    def _set_dynamics(self, friction: float, mass_scale: float) -> None:
        robot = self._robot
        simulation = self._config.simulation
        change = partial(pybullet.changeDynamics, robot.id, physicsClientId=self.client)
        change(-1, linearDamping=0, angularDamping=0, lateralFriction=friction)
        for link in robot.leg_of_link:
            change(
                link,
                lateralFriction=friction,
                frictionAnchor=1,  # or planted feet creep while the solver has not converged
                contactStiffness=simulation.foot_stiffness_n_m,
                contactDamping=simulation.foot_damping_n_s_m,
            )
        # For a rigid servo it is enough to add the rotor's inertia to the link that it drives.
        rotors_kg_m2 = {}
        if not self._config.servo.has_motor_model:
            rotors_kg_m2 = dict(zip(robot.joints, self._servos.rotor_inertia_kg_m2, strict=True))
        for link in range(-1, pybullet.getNumJoints(robot.id, self.client)):
            mass, _, inertia, *_ = pybullet.getDynamicsInfo(robot.id, link, self.client)
            inertia = [moment * mass_scale + rotors_kg_m2.get(link, 0) for moment in inertia]
            change(link, mass=mass * mass_scale, localInertiaDiagonal=inertia)

    def tick(self, goal_rad: np.ndarray, torques_nm: list[float]) -> tuple[object, ...]:
        """Drive the joints toward the goal for one tick, and return the fields of `GroundTruth`."""
        client = self.client
        robot = self._robot
        limit = self._servos.max_speed_rad_s
        # Position control closes a share of the gap in each physics step, so its lag would depend
        # on that step. Velocity control, at the speed that reaches the goal in one tick, does not.
        speeds = (goal_rad - self._angles_rad) / self._config.timing.tick_s
        pybullet.setJointMotorControlArray(
            robot.id,
            robot.joints,
            pybullet.VELOCITY_CONTROL,
            targetVelocities=np.minimum(np.maximum(speeds, -limit), limit).tolist(),
            forces=torques_nm,
            physicsClientId=client,
        )
        for _ in range(self._steps_per_tick):
            self._advance()
        angles, velocities = self.joint_states()
        self._angles_rad = np.array(angles)
        return self._angles_rad, velocities, self.foot_forces_n(), robot.pose()

    def step(self, torques_nm: list[float]) -> None:
        self._rotors.apply(torques_nm)
        self._advance()

    def joint_states(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        states = pybullet.getJointStates(self._robot.id, self._robot.joints, self.client)
        angles, velocities, _, _ = zip(*states, strict=True)
        return angles, velocities

    def foot_forces_n(self) -> list[float]:
        robot = self._robot
        forces_n = [0.0] * len(self._body.leg_names)
        for point in pybullet.getContactPoints(robot.id, physicsClientId=self.client):
            if point[_LINK] in robot.leg_of_link:
                forces_n[robot.leg_of_link[point[_LINK]]] += point[_NORMAL_FORCE]
        return forces_n

    def pose(self) -> tuple[float, ...]:
        return self._robot.pose()

    def _advance(self) -> None:
        if self.push_n:  # pybullet forgets a force after one step
            origin_m = self._robot.pose()[:3]
            pybullet.applyExternalForce(
                self._robot.id, -1, self.push_n, origin_m, pybullet.WORLD_FRAME, self.client
            )
        pybullet.stepSimulation(self.client)
