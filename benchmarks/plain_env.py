"""The baseline: the default task as one would write it on pybullet, with pybullet's defaults.

It steps at 240 Hz with 50 solver iterations and logs nothing. It borrows robomdp's ready-made
table of servo targets, and leaves out sensor noise, odometry and the slip term, all in its favour.
"""

from types import SimpleNamespace

import gymnasium
import numpy as np

from robomdp.config import load_config
from robomdp.robots.sim.pybullet.body import pybullet
from robomdp.task.task import Task

PHYSICS_HZ = 240


class PlainEnv(gymnasium.Env):
    def __init__(self) -> None:
        self._config = config = load_config()
        self._task = Task(config)
        self._weights = SimpleNamespace(**self._config.reward.weights)
        self.observation_space = gymnasium.spaces.Box(-100, 100, (44,))
        self.action_space = gymnasium.spaces.Discrete(16)
        self._client = client = pybullet.connect(pybullet.DIRECT)
        pybullet.setGravity(0, 0, -9.81, client)
        plane = pybullet.createCollisionShape(pybullet.GEOM_PLANE, physicsClientId=client)
        floor = pybullet.createMultiBody(0, plane, physicsClientId=client)
        pybullet.changeDynamics(floor, -1, lateralFriction=1.8, physicsClientId=client)
        self._robot = pybullet.loadURDF(str(config.body.urdf), physicsClientId=client)
        self._joints = list(range(18))
        self._feet = range(2, 18, 3)
        ends = np.linspace(0, PHYSICS_HZ * config.timing.step_s, config.timing.ticks_per_step + 1)
        self._physics_steps = np.diff(ends.round()).astype(int)  # 4.8 to a tick

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        pybullet.resetBasePositionAndOrientation(
            self._robot, (0, 0, 0.106), (0, 0, 0, 1), self._client
        )
        for joint in self._joints:
            angle = self.np_random.uniform(-0.03, 0.03)
            pybullet.resetJointState(self._robot, joint, angle, physicsClientId=self._client)
        self._previous = -1
        self._steps = 0
        self._pose = np.zeros(6)
        return self._observe([1] * 6), {}

    def step(self, action):
        client = self._client
        weights = self._weights
        ticks_with_few_feet = 0
        (targets,) = self._task.actions.targets(np.array([self._previous]), np.array([action]))
        for target, physics_steps in zip(targets.tolist(), self._physics_steps, strict=True):
            pybullet.setJointMotorControlArray(
                self._robot,
                self._joints,
                pybullet.POSITION_CONTROL,
                targetPositions=target,
                forces=[self._config.servo.max_torque_nm] * 18,
                physicsClientId=client,
            )
            for _ in range(physics_steps):
                pybullet.stepSimulation(client)
            points = pybullet.getContactPoints(self._robot, physicsClientId=client)
            down = {point[3] for point in points if point[9] > 0.2}
            ticks_with_few_feet += len(down) < 3
        position, turn = pybullet.getBasePositionAndOrientation(self._robot, client)
        pose = np.array(position + pybullet.getEulerFromQuaternion(turn))
        change = (pose - self._pose) / self._config.timing.step_s
        heading = self._pose[5]
        velocity = complex(*change[:2]) * np.exp(-1j * heading)
        self._previous = action
        self._steps = self._steps + 1
        self._pose = pose
        tilt = np.hypot(*pose[3:5])
        fell = bool(tilt > self._config.episode.fall_tilt_rad)
        reward = (
            weights.forward * velocity.real
            + weights.drift * abs(velocity.imag)
            + weights.veer * abs(change[5])
            + weights.tilt * tilt
            + weights.few_feet * ticks_with_few_feet / len(targets)
            + weights.fall * fell
        )
        observation = self._observe([foot in down for foot in self._feet])
        return observation, reward, fell, self._steps == 100, {"speed_m_s": velocity.real}

    def _observe(self, contacts):
        states = pybullet.getJointStates(self._robot, self._joints, self._client)
        angles, velocities, _, _ = zip(*states, strict=True)
        return np.array([*angles, *velocities, *contacts, *self._pose[3:5]], np.float32)

    def close(self):
        if pybullet.isConnected(self._client):
            pybullet.disconnect(self._client)
