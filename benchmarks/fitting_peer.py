"""`mujoco.sysid` on the same windows of the same logs, with a model made as its users make one.

The servos are MuJoCo's position actuators with a filter, a force limit and joint damping. The
latency is a delay of the sensors. The peer gets our body, our contact settings and our start.
"""

import copy
import io
from contextlib import redirect_stdout

import mujoco
import numpy as np
from mujoco import sysid

from robomdp.config import Config
from robomdp.learning.fitting.windows import Windows
from robomdp.robots.body.kinematics import Body
from robomdp.robots.motor import Motors
from robomdp.robots.sim.mujoco.body import body_spec
from robomdp.robots.sim.mujoco.model import build_model

STEP_S = 0.005
# Its default of 1e-8 would see only the noise of contacts.
DIFFERENCE_STEP = 0.05
MAX_ITERATIONS = 20
# The peer searches their logarithms.
_FACTORS = ("stiffness", "damping", "torque", "armature", "dry", "mass", "friction")
_TIME_UNIT_S = 0.05
_FULL_FORCE_N = 0.5  # a foot's force is squashed to the range of a switch with this scale
_OPTIONS = ("integrator", "cone", "impratio", "tolerance")
_CONTACT_FIELDS = ("geom_solimp", "geom_solref", "geom_priority")


class Peer:
    def __init__(self, config: Config, body: Body) -> None:
        self._config = config
        self._body = body
        self._motors = Motors(config.servo.per_joint(body.joint_names))
        self._spec = spec = body_spec(body, config.simulation)
        for name in body.joint_names:
            actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            actuator.set_to_position(kp=1, timeconst=0.01)
            actuator.forcelimited = True
            actuator.forcerange = (-1, 1)
            self._add_sensor(name, mujoco.mjtSensor.mjSENS_JOINTPOS, mujoco.mjtObj.mjOBJ_JOINT)
        for joint in body.last_joints:
            name = body.joint_names[joint]
            spec.joint(name).parent.add_site(name=name, size=(1e3, 1e3, 1e3))
            self._add_sensor(name, mujoco.mjtSensor.mjSENS_TOUCH, mujoco.mjtObj.mjOBJ_SITE)
        spec.option.timestep = STEP_S
        self._model = spec.compile()
        ours, _ = build_model(config, body)
        for name in _OPTIONS:
            setattr(self._model.opt, name, getattr(ours.opt, name))
        for name in _CONTACT_FIELDS:
            setattr(self._model, name, getattr(ours, name))
        self._model.dof_armature[6:] = config.servo.rotor_inertia_kg_m2
        self._model.dof_frictionloss[6:] = config.servo.dry_friction_nm
        self.parameters = sysid.ParameterDict()
        for name in _FACTORS:
            self.parameters.add(sysid.Parameter(name, 0.0, -1.6, 1.6))
        for name in ("filter", "latency"):
            self.parameters.add(sysid.Parameter(name, 0.2, 0.01, 2.5))

    def fit(self, windows: Windows) -> None:
        with redirect_stdout(io.StringIO()):  # it prints SciPy's progress whatever `verbose` is
            self.parameters, _ = sysid.optimize(
                self.parameters,
                self._residual_function(windows),
                optimizer="scipy_parallel_fd",
                verbose=False,
                diff_step=DIFFERENCE_STEP,
                max_iters=MAX_ITERATIONS,
                ftol=1e-3,
            )

    def error(self, windows: Windows) -> float:
        """As `FitResult.errors_after` has it, for the angles or else for the contacts."""
        function = self._residual_function(windows, _FULL_FORCE_N / 1000)
        residuals, _, _ = function(self.parameters.as_vector(), self.parameters)
        known = np.isfinite(windows.measured[_channel(windows)]).sum()
        mean_square = np.sum(np.concatenate(residuals) ** 2) / known
        return mean_square**0.5 if _channel(windows) == "angles" else mean_square

    def _add_sensor(self, name: str, kind: int, of: int) -> None:
        self._spec.add_sensor(name=f"{name} {int(kind)}", type=kind, objtype=of, objname=name)

    def _build(self, parameters: sysid.ParameterDict, spec: mujoco.MjSpec) -> mujoco.MjModel:
        factors = {name: np.exp(each.value.item()) for name, each in parameters.items()}
        motors = self._motors
        model = copy.copy(self._model)
        model.actuator_gainprm[:, 0] = motors.stiffness_nm_rad * factors["stiffness"]
        model.actuator_biasprm[:, 1] = -model.actuator_gainprm[:, 0]
        model.actuator_forcerange = np.outer(motors.stall_torque_nm * factors["torque"], (-1, 1))
        model.actuator_dynprm[:, 0] = parameters["filter"].value * _TIME_UNIT_S
        model.dof_damping[6:] = motors.damping_nm_s_rad * factors["damping"]
        model.dof_armature[6:] *= factors["armature"]
        model.dof_frictionloss[6:] *= factors["dry"]
        for name in ("body_mass", "body_subtreemass", "body_inertia"):
            getattr(model, name)[:] *= factors["mass"]
        model.geom_friction[:, 0] = np.mean(self._config.simulation.friction) * factors["friction"]
        return model

    def _residual_function(self, windows: Windows, full_force_n: float = _FULL_FORCE_N):
        joints = len(self._body.joint_names)
        channel = _channel(windows)
        columns = slice(joints) if channel == "angles" else slice(joints, None)
        ticks = windows.targets_rad.shape[1]
        ends_s = np.arange(1, ticks + 1) * windows.tick_s
        per_tick = round(windows.tick_s / STEP_S)
        controls = []
        measurements = []
        for targets_rad, measured in zip(windows.targets_rad, windows.measured[channel]):  # noqa: B905
            held_rad = np.vstack([targets_rad.repeat(per_tick, axis=0), targets_rad[-1:]])
            controls.append(sysid.TimeSeries(np.arange(len(held_rad)) * STEP_S, held_rad))
            readings = np.zeros((ticks, self._model.nsensordata))
            readings[:, columns] = measured
            measurements.append(sysid.TimeSeries(ends_s, readings))

        def compare(parameters, predicted, measured, *_, **__):
            delay_s = parameters["latency"].value.item() * _TIME_UNIT_S
            values = predicted.resample(measured.times - delay_s).data[:, columns]
            if channel == "contacts":
                excess_n = values - self._config.simulation.contact_force_n
                values = (1 + np.tanh(excess_n / full_force_n)) / 2
            return np.nan_to_num(values - measured.data[:, columns]), measured, measured

        states = [self._start(targets_rad[0]) for targets_rad in windows.targets_rad]
        names = [str(window) for window in range(len(windows))]
        sequences = sysid.ModelSequences("log", self._spec, names, states, controls, measurements)
        return sysid.build_residual_fn(
            models_sequences=[sequences],
            build_model=self._build,
            modify_residual=compare,
            resample_true=False,
        )

    def _start(self, angles_rad: np.ndarray) -> np.ndarray:
        position = np.zeros(self._model.nq)
        position[2:4] = 0.002 - self._body.feet(angles_rad)[:, 2].min(), 1
        for name, angle_rad in zip(self._body.joint_names, angles_rad, strict=True):
            position[self._model.joint(name).qposadr] = angle_rad
        return sysid.create_initial_state(self._model, position, act=angles_rad)


def _channel(windows: Windows) -> str:
    return "angles" if "angles" in windows.measured else "contacts"
