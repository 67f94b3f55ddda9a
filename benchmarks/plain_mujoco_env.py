"""The peer: the default task as one would write it on MuJoCo, with position actuators.

It logs nothing, borrows robomdp's table of servo targets, and leaves out sensor noise, odometry
and the slip term, all in its favour. Its servos are softer than robomdp's, and cheaper to solve.
"""

import math
from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np

from robomdp.config import load_config
from robomdp.task.task import Task


class PlainMujocoEnv(gymnasium.Env):
    def __init__(self, step_s: float | None = None) -> None:
        """With no step, the options are MuJoCo's defaults: 2 ms, and the Euler integrator."""
        self._config = config = load_config()
        task = Task(config)
        self._weights = SimpleNamespace(**self._config.reward.weights)
        self.observation_space = gymnasium.spaces.Box(-100, 100, (44,))
        self.action_space = gymnasium.spaces.Discrete(16)
        before, after = np.indices((17, 16)).reshape(2, -1)
        self._targets = task.actions.targets(before - 1, after).reshape(17, 16, -1, 18)
        spec = mujoco.MjSpec.from_file(str(config.body.urdf))
        spec.worldbody.first_body().add_freejoint()
        for geom in spec.geoms:
            geom.conaffinity = 0
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
        if step_s:  # the other integrators are unstable at a long step
            spec.option.timestep = step_s
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
        for name in task.body.joint_names:
            joint = spec.joint(name)
            servo = config.servo
            joint.armature = servo.rotor_inertia_kg_m2
            joint.damping[0] = servo.max_torque_nm / servo.max_speed_rad_s
            spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=12)
        for leg in config.body.legs.values():
            spec.body(leg.link).add_site(name=leg.link, pos=leg.foot_m, size=(0.02,) * 3)
            touch = mujoco.mjtSensor.mjSENS_TOUCH
            site = mujoco.mjtObj.mjOBJ_SITE
            spec.add_sensor(type=touch, objtype=site, objname=leg.link)
        self._model = spec.compile()
        self._data = data = mujoco.MjData(self._model)
        self._qpos = data.qpos
        self._qvel = data.qvel
        self._ctrl = data.ctrl
        self._touch = data.sensordata
        self._forces = np.zeros((config.timing.ticks_per_step, 6))
        self._physics_steps = round(config.timing.tick_s / self._model.opt.timestep)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        mujoco.mj_resetData(self._model, self._data)
        self._qpos[2] = 0.106
        self._qpos[7:] = self.np_random.uniform(-0.03, 0.03, 18)
        self._previous = -1
        self._steps = 0
        self._place = 0j
        self._heading = 0.0
        return self._observe(np.ones(6), 0, 0), {}

    def step(self, action):
        weights = self._weights
        step_s = self._config.timing.step_s
        for tick, target in enumerate(self._targets[self._previous + 1, action]):
            self._ctrl[:] = target
            mujoco.mj_step(self._model, self._data, self._physics_steps)
            self._forces[tick] = self._touch
        down = self._forces > 0.2
        along, across, _, w, x, y, z = self._qpos[:7].tolist()
        roll = math.atan2(w * x + y * z, 0.5 - x * x - y * y)
        pitch = math.asin(2 * (w * y - x * z))
        place = complex(along, across)
        heading = math.atan2(w * z + x * y, 0.5 - y * y - z * z)
        velocity = (place - self._place) / step_s * complex(math.cos(heading), -math.sin(heading))
        tilt = math.hypot(roll, pitch)
        fell = tilt > self._config.episode.fall_tilt_rad
        reward = (
            weights.forward * velocity.real
            + weights.drift * abs(velocity.imag)
            + weights.veer * abs(math.remainder(heading - self._heading, math.tau)) / step_s
            + weights.tilt * tilt
            + weights.few_feet * np.count_nonzero(down.sum(axis=1) < 3) / len(down)
            + weights.fall * fell
        )
        self._previous = action
        self._steps = self._steps + 1
        self._place = place
        self._heading = heading
        observation = self._observe(down[-1], roll, pitch)
        return observation, reward, fell, self._steps == 100, {"speed_m_s": velocity.real}

    def _observe(self, contacts, roll, pitch):
        parts = self._qpos[7:], self._qvel[6:], contacts, (roll, pitch)
        return np.concatenate(parts, dtype=np.float32)
