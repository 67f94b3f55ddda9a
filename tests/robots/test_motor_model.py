"""The motor model against closed forms, on a test bench, in every engine."""

import importlib.util
from contextlib import closing

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import robomdp
from robomdp.config.servo import typical_motor
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.engines import ENGINES, open_simulator

INSTALLED = list(filter(importlib.util.find_spec, ENGINES))
each_engine = pytest.mark.parametrize("engine", INSTALLED)
TICK_S = 0.01
WHEEL, LEVER = 0, 1
WEIGHT_NM = 1 * 9.81 * 0.05  # on the lever, when it is level
# A heavy base with a light wheel on a vertical axis, and a lever that holds 1 kg at 5 cm.
BENCH = """<robot name="bench">
  <link name="base">
    <inertial>
      <mass value="20"/><inertia ixx="5" iyy="5" izz="5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><box size="1 1 0.04"/></geometry></collision>
  </link>
  <joint name="wheel" type="revolute">
    <parent link="base"/><child link="wheel"/><axis xyz="0 0 1"/>
    <limit lower="-20" upper="20" effort="1" velocity="1"/>
  </joint>
  <link name="wheel">
    <inertial>
      <mass value="0.01"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><sphere radius="0.019"/></geometry></collision>
  </link>
  <joint name="lever" type="revolute">
    <parent link="base"/><child link="lever"/><origin xyz="0 0 0.2"/><axis xyz="0 -1 0"/>
    <limit lower="-3" upper="3" effort="1" velocity="1"/>
  </joint>
  <link name="lever">
    <inertial>
      <origin xyz="0.05 0 0"/>
      <mass value="1"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
</robot>"""
MOTOR = {
    "lag_s": 0.04,
    "max_speed_rad_s": 5,
    "max_torque_nm": 2,
    "stiffness_nm_rad": 10,
    "rotor_inertia_kg_m2": 0.005,
}


@pytest.fixture
def drive(engine, tmp_path):
    """Hold or follow `targets[..., joint]` for a while, and return the ground truth."""
    urdf = tmp_path / "bench.urdf"
    urdf.write_text(BENCH)

    def drive(targets_rad, duration_s=0.6, simulation=None, setpoint_leaps=False, **servo):
        legs = {name: {"link": name, "stand_rad": [0]} for name in ("wheel", "lever")}
        fixed = {"start_angle_rad": 0, "foot_stiffness_n_m": 1e6, "foot_damping_n_s_m": 3000}
        config = robomdp.load_config(
            {
                "body": {"urdf": str(urdf), "legs": legs},
                "actions": {"groups": {"a": ["wheel"], "b": ["lever"]}},
                "timing": {"tick_s": TICK_S},
                "servo": MOTOR | servo,
                "simulation": fixed | (simulation or {}),
            }
        )
        with closing(open_simulator(engine, config, Body(config.body))) as simulator:
            simulator.reset(np.array([0]), np.array([True]))
            if setpoint_leaps:
                simulator.servos.place(0, targets_rad)
            ticks = round(duration_s / TICK_S)
            truth = simulator.drive(np.broadcast_to(targets_rad, (1, ticks, 2)))
        return truth._make(field[0] for field in truth)

    return drive


@each_engine
def test_without_load_it_reaches_the_free_speed_whatever_the_friction(drive):
    friction = {"dry_friction_nm": 0.2, "viscous_friction_nm_s_rad": 0.1}
    truth = drive([10, 0], setpoint_leaps=True, **friction)
    assert truth.velocities_rad_s[-1, WHEEL] == pytest.approx(5, rel=0.005)
    assert truth.motor_torques_nm[-1, WHEEL] == pytest.approx(0.2 + 0.1 * 5, rel=0.005)


@each_engine
@pytest.mark.parametrize("inertia", [0.01, 0.028, 0.1])
def test_it_spins_up_in_its_mechanical_time_constant(drive, inertia):
    truth = drive([10, 0], setpoint_leaps=True, rotor_inertia_kg_m2=inertia)
    times_s = TICK_S * np.arange(1, 61)
    expected_rad_s = 5 * (1 - np.exp(-times_s / (inertia * 5 / 2)))
    np.testing.assert_allclose(truth.velocities_rad_s[:, WHEEL], expected_rad_s, atol=0.03)


@each_engine
def test_it_stalls_where_the_load_equals_its_stall_torque(drive):
    truth = drive([0, 0], 2, max_torque_nm=WEIGHT_NM / 2, stiffness_nm_rad=2)
    assert truth.angles_rad[-1, LEVER] == pytest.approx(-np.arccos(1 / 2), abs=0.01)
    assert truth.motor_torques_nm[-1, LEVER] == pytest.approx(WEIGHT_NM / 2, rel=0.01)


@each_engine
def test_its_speed_falls_in_proportion_to_the_load(drive):
    slow = {"max_torque_nm": 1, "max_speed_rad_s": 0.5, "lag_s": 0.2}
    truth = drive([0, 2], setpoint_leaps=True, **slow)
    load_nm = WEIGHT_NM * np.cos(truth.angles_rad[-1, LEVER])
    assert truth.velocities_rad_s[-1, LEVER] == pytest.approx(0.5 * (1 - load_nm), rel=0.01)


@each_engine
@pytest.mark.parametrize("backlash_rad", [0, 0.04])
@pytest.mark.parametrize("strength", [1, 0.5])
def test_it_sags_by_torque_over_stiffness_and_half_the_backlash(drive, backlash_rad, strength):
    truth = drive([0, 0], 1, {"weak_legs": {"lever": strength}}, backlash_rad=backlash_rad)
    sag_rad = -truth.angles_rad[-1, LEVER]
    load_nm = WEIGHT_NM * np.cos(sag_rad)
    assert sag_rad == pytest.approx(load_nm / (10 * strength) + backlash_rad / 2, rel=0.01)
    assert truth.motor_torques_nm[-1, LEVER] == pytest.approx(load_nm, rel=0.01)


@each_engine
@pytest.mark.parametrize(("target_rad", "end_rad"), [(0.029, 0), (0.2, 0.17), (-0.2, -0.17)])
def test_backlash_and_dry_friction_make_a_dead_band(drive, target_rad, end_rad):
    """It reaches 0.04 / 2 + 0.1 / 10 = 0.03 rad to either side."""
    servo = {"backlash_rad": 0.04, "dry_friction_nm": 0.1, "rotor_inertia_kg_m2": 0.002}
    assert drive([target_rad, 0], **servo).angles_rad[-1, WHEEL] == pytest.approx(end_rad, abs=5e-4)


@each_engine
@pytest.mark.parametrize(("lag_s", "lag_scale"), [(0.04, 1), (0.06, 1), (0.04, 2)])
def test_the_lag_includes_that_of_the_motor(drive, lag_s, lag_scale):
    """The motor's own is 2 / 5 / 10 = 0.04 s. A lag is the area above a unit step response."""
    truth = drive([0.01, 0], 1, {"lag_scale": lag_scale}, lag_s=lag_s)
    area_s = np.trapezoid(1 - np.append(0, truth.angles_rad[:, WHEEL]) / 0.01, dx=TICK_S)
    assert area_s == pytest.approx(lag_s * lag_scale, abs=0.004)  # a step is 0.005 s


@each_engine
def test_a_lag_below_that_of_the_motor_is_reported(drive):
    with pytest.warns(UserWarning, match="0.01 for wheel, but its motor alone lags by 0.04 s"):
        drive([0, 0], 0.01, lag_s=0.01)


@each_engine
def test_it_keeps_to_the_acceleration_limit(drive):
    speeds_rad_s = drive([10, 0], max_acceleration_rad_s2=4).velocities_rad_s[:, WHEEL]
    assert (speeds_rad_s[59] - speeds_rad_s[39]) / 0.2 == pytest.approx(4, rel=0.01)


@each_engine
def test_a_heavy_rotor_overshoots_as_the_differential_equation_says(drive):
    def slopes(_, state):
        angle, speed = state
        return speed, (np.clip(10 * (0.5 - angle), -2, 2) - 0.4 * speed) / 0.028

    # The engines' angles are half a physics step ahead of their velocities.
    times_s = TICK_S * np.arange(1, 61) + 0.0025
    expected_rad = solve_ivp(slopes, (0, 1), (0, 0), t_eval=times_s, rtol=1e-8).y[0]
    truth = drive([0.5, 0], setpoint_leaps=True, rotor_inertia_kg_m2=0.028)
    assert expected_rad.max() > 0.55
    np.testing.assert_allclose(truth.angles_rad[:, WHEEL], expected_rad, atol=0.003)


@each_engine
@pytest.mark.parametrize("seed", range(4))
def test_any_motor_comes_to_rest_at_its_target_however_coarse_the_configs_step(drive, seed):
    random = np.random.default_rng(seed)
    stiffness = 10 ** random.uniform(1, 2.7)
    servo = {"stiffness_nm_rad": stiffness, "rotor_inertia_kg_m2": random.choice([0, 1e-4, 0.01])}
    coarse = {"mujoco_step_s": 1, "physics_steps_per_tick": 1}
    angles_rad = drive([0.3, 0], 0.8, coarse, **servo).angles_rad[-10:, WHEEL]
    np.testing.assert_allclose(angles_rad, 0.3, atol=1e-3)


@each_engine
def test_a_motor_that_needs_too_short_a_step_is_refused(drive):
    with pytest.raises(ConfigError, match="Lower servo.stiffness_nm_rad"):
        drive([0, 0], stiffness_nm_rad=1e6, rotor_inertia_kg_m2=0)


@each_engine
@pytest.mark.parametrize("stiffness", [None, 10])
def test_each_joint_has_its_own_servo(engine, stiffness):
    joints = {"*_hip": {"max_speed_rad_s": 0.5}, "left_rear_hip": {"max_speed_rad_s": 1}}
    servo = {"stiffness_nm_rad": stiffness, "lag_s": 0.1, "max_torque_nm": 0.5, "joints": joints}
    legs = robomdp.load_config().model_dump(mode="json")["body"]["legs"]
    table = {
        "servo": servo,
        "body": {"legs": dict(reversed(legs.items()))},  # unlike the order in the URDF
        "simulation": {"friction": 0},
    }
    config = robomdp.load_config(table)
    body = Body(config.body)
    with closing(open_simulator(engine, config, body)) as simulator:
        simulator.reset(np.array([0]), np.array([True]))
        truth = simulator.drive(np.tile([1.0, 0, 0], (1, 25, 6)))
    expected = [1 if leg == "left_rear" else 0.5 for leg in body.leg_names]
    assert truth.velocities_rad_s[0, -1, ::3] == pytest.approx(expected, rel=0.03)


@each_engine
def test_a_motors_trajectory_is_the_same_whatever_runs_or_restarts_beside_it(engine):
    config = robomdp.load_config({"extends": "servo2040", "simulation": {"push_force_n": 5}})
    body = Body(config.body)
    targets_rad = np.random.default_rng(0).uniform(-0.2, 0.2, (1, 5, 18))

    def walk(seeds):
        count = len(seeds)
        with closing(open_simulator(engine, config, body, count)) as simulator:
            simulator.reset(np.array(seeds), np.ones(count, bool))
            simulator.move(targets_rad.repeat(count, axis=0))
            if count > 1:
                simulator.reset(np.array(seeds), np.arange(count) == 0)
            readings = simulator.move(-targets_rad.repeat(count, axis=0))
        return {name: values[-1] for name, values in readings.items()}

    assert "true_torques" in walk([7])
    np.testing.assert_equal(walk([7]), walk([1, 7]))


@pytest.mark.slow
@pytest.mark.skipif(len(INSTALLED) < 2, reason="needs both engines")
@pytest.mark.parametrize(
    ("servos", "ticks", "stride_m", "at_least_m_s"),
    [("servo2040", 7, 0.072, 0.45), ("feetech", 12, 0.07, 0.25)],
)
def test_the_engines_agree_on_a_fast_gait(servos, ticks, stride_m, at_least_m_s):
    def speed(engine, **simulation):
        steps = {"forward_m": stride_m, "left_m": 0, "turn_rad": 0, "lift_m": 0.015, "duty": 0.58}
        config = {
            "servo": robomdp.load_config(servos).servo.model_dump(),
            "timing": {"ticks_per_step": ticks},
            "steps": steps,
            "simulation": simulation,
        }
        return robomdp.run("tripod", robot=engine, config=config, steps=20, seed=0).speed

    assert speed("mujoco") > at_least_m_s
    assert speed("mujoco") == pytest.approx(speed("pybullet"), rel=0.05)
    assert speed("mujoco") == pytest.approx(speed("mujoco", mujoco_step_s=0.001), rel=0.03)


def test_the_typical_motor_is_the_bundled_hobby_servo():
    bundled = robomdp.load_config("servo2040").servo
    for key, value in typical_motor(2, 6, 0.03).items():
        assert value == pytest.approx(getattr(bundled, key), rel=0.02)
