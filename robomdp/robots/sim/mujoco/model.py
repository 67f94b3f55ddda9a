"""The config's servos and feet, in MuJoCo's terms.

A rigid servo holds a speed with any torque up to its limit. MuJoCo's actuators cannot do that at a
long step, because they clamp a force before the contacts are known. Dry friction can: it is solved
together with them. So each joint is tied by a friction clutch to one flywheel, which nothing can
slow, and the ratio of that gear sets the joint's speed.

The motor model needs none of that. Its joints have only a rotor's inertia and dry friction.
"""

import math

import mujoco
import numpy as np

from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.actuators import physics_steps_per_tick, simulated_motors
from robomdp.robots.sim.engine_interface import GRAVITY_M_S2
from robomdp.robots.sim.mujoco.body import body_spec, compiled

# The flywheel resists by its speed and not by a large mass, because
# the solver's tolerance is relative to the total inertia.
FLYWHEEL_SPEED = 1e4
_RIGID = {"solref_friction": (-1, -1e5), "solimp_friction": (0.999, 0.999, 1, 0.5, 2)}
_IMPEDANCE = 0.01  # so low that a contact is a plain spring and damper
_FIRST_TOUCH = 0.2  # the share of that impedance with which a foot starts to press
_MOTOR_FIRST_TOUCH = 0.1  # the motor model has stiffer friction, under which feet skip more
_DISABLED_FEATURES = (
    mujoco.mjtDisableBit.mjDSBL_ISLAND  # there is only one
    | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    | mujoco.mjtDisableBit.mjDSBL_ACTUATION
    | mujoco.mjtDisableBit.mjDSBL_REFSAFE  # it would soften the config's feet
)


def steps_per_tick(config: Config, body: Body) -> int:
    configured = math.ceil(round(config.timing.tick_s / config.simulation.mujoco_step_s, 6))
    return physics_steps_per_tick(config, body, configured)


def build_model(config: Config, body: Body) -> tuple[mujoco.MjModel, np.ndarray]:
    """The model, and the place of each of the body's joints among its hinges and its clutches."""
    spec = body_spec(body, config.simulation)
    spec.option.timestep = config.timing.tick_s / steps_per_tick(config, body)
    spec.option.gravity = (0, 0, -GRAVITY_M_S2)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE  # stable at any step
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 2  # if lower, planted feet creep; if higher, sliding feet skip
    spec.option.tolerance = 1e-4  # a tighter one costs iterations, and changes no distance
    spec.option.disableflags = _DISABLED_FEATURES
    if config.simulation.slope_rad:
        spec.option.noslip_iterations = 3  # or a robot that stands still creeps downhill
    if config.servo.has_motor_model:
        spec.option.impratio = 30  # creep would cost a fast gait 5% of its speed
        _add_rotors(spec, config, body)
    else:
        _add_clutches(spec, config, body)
    for joint in body.last_joints:
        name = body.joint_names[joint]
        spec.joint(name).parent.add_site(name=name, size=(1e3, 1e3, 1e3))  # around the whole link
        spec.add_sensor(
            type=mujoco.mjtSensor.mjSENS_TOUCH, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=name
        )
    model, order = compiled(spec, body)
    _set_soft_contacts(model, config)
    return model, order


def _add_rotors(spec: mujoco.MjSpec, config: Config, body: Body) -> None:
    motors = simulated_motors(config, body)
    inertias_kg_m2 = motors.stepping_inertia_kg_m2(spec.option.timestep)
    for joint, name in enumerate(body.joint_names):
        hinge = spec.joint(name)
        hinge.armature = inertias_kg_m2[joint]
        hinge.frictionloss = motors.dry_friction_nm[joint]
        hinge.solref_friction = _RIGID["solref_friction"]
        hinge.solimp_friction = _RIGID["solimp_friction"]


def _add_clutches(spec: mujoco.MjSpec, config: Config, body: Body) -> None:
    servos = config.servo.per_joint(body.joint_names)
    hinges = [joint for joint in spec.joints if joint.type == mujoco.mjtJoint.mjJNT_HINGE]
    flywheel = spec.worldbody.add_body(mass=1, inertia=(1, 1, 1), explicitinertial=True)
    flywheel.add_joint(name="robomdp flywheel", type=mujoco.mjtJoint.mjJNT_SLIDE, axis=(1, 0, 0))
    for hinge in hinges:
        joint = body.joint_names.index(hinge.name)
        hinge.armature = servos.rotor_inertia_kg_m2[joint]
        hinge.frictionloss = 0
        clutch = spec.add_tendon(frictionloss=servos.max_torque_nm[joint], **_RIGID)
        clutch.wrap_joint(hinge.name, 1)
        clutch.wrap_joint("robomdp flywheel", 1 / FLYWHEEL_SPEED)


def _set_soft_contacts(model: mujoco.MjModel, config: Config) -> None:
    """Contacts stiffen as they are pressed, and reach the config's values under the whole weight.

    MuJoCo lifts a sliding foot a little. With a soft first touch, it stays in contact.
    """
    stiffness = config.simulation.foot_stiffness_n_m
    damping = config.simulation.foot_damping_n_s_m
    depth_m = model.body_subtreemass[1] * GRAVITY_M_S2 / stiffness
    first_touch = _MOTOR_FIRST_TOUCH if config.servo.has_motor_model else _FIRST_TOUCH
    model.geom_solimp = (first_touch * _IMPEDANCE, _IMPEDANCE, depth_m, 0.5, 1)
    # MuJoCo states both per kg of the link's effective mass.
    per_kg = model.body_invweight0[model.geom_bodyid, 0] * (1 - _IMPEDANCE)
    model.geom_solref = -np.outer(per_kg, (stiffness, damping))
    model.geom_priority = model.geom_bodyid > 0  # contacts take the robot's values, not the floor's
