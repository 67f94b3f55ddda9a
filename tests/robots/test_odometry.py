import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import robomdp
from robomdp.config.servo import ServoConfig
from robomdp.envs.opening import open_world
from robomdp.robots.sensors.odometry import Footsteps, travel_between
from robomdp.robots.servo import ServoModel

FLOOR = np.array([0.2 + 0.15j, -0.19j, -0.2 + 0.15j, 0.3 - 0.1j])
SMALL = st.floats(-0.01, 0.01)


def footsteps(shift, turn, down, slide=0):
    """Feet fixed to the floor, as seen from a torso that moves. The last foot slides."""
    after = (FLOOR + np.array([0, 0, 0, slide]) - shift) * np.exp(-1j * turn)
    points = np.array([[FLOOR, after]])
    feet = np.stack([points.real, points.imag, 0 * points.real], axis=-1)
    return Footsteps.between(feet, np.array([[down, down]], bool))


@given(SMALL, SMALL, SMALL)
def test_odometry_recovers_a_rigid_motion_and_ignores_a_swinging_foot(forward, left, turn):
    travel = footsteps(complex(forward, left), turn, [1, 1, 1, 0], slide=0.05).travel()
    assert travel.item(2) == pytest.approx(turn, abs=1e-6)
    halfway = complex(forward, left) * np.exp(-0.5j * turn)
    assert complex(*travel[0, 0, :2]) == pytest.approx(halfway, abs=1e-6)


def test_with_no_foot_down_the_torso_reads_still():
    assert footsteps(0.01, 0.01, [0, 0, 0, 0]).travel().tolist() == [[[0, 0, 0]]]


@pytest.mark.parametrize(
    ("name", "ticks"),
    [("servo2040", 10), ("dynamixel-x", 10), ("dynamixel-ax", 10), ("feetech", 15)],
)
def test_odometry_keeps_up_with_fast_steps(name, ticks):
    steps = {"forward_m": 0.06, "left_m": 0, "turn_rad": 0, "lift_m": 0.018, "duty": 0.55}
    config = robomdp.load_config(
        {"extends": name, "steps": steps, "timing": {"ticks_per_step": ticks}}
    )
    with open_world("mujoco", config) as world:
        world.reset([0])
        rows = [world.step([action]) for action in list(world.description.gaits["tripod"]) * 6]
    forward = world.description.header.term_names.index("forward")
    estimated_m = sum(row.reward_terms[0, forward] for row in rows) * config.timing.step_s
    assert estimated_m == pytest.approx(rows[-1].channels["pose"][0, 0], rel=0.07)


def test_slip_is_how_far_a_planted_foot_moved_over_the_floor():
    truth = travel_between(np.array([[[0, 0, 0, 0, 0, 0], [0.01, 0, 0, 0, 0, 0.01]]]))
    slip = footsteps(0.01, 0.01, [1, 1, 1, 1], slide=0.004j).slip_m(truth)
    np.testing.assert_allclose(slip, [[0, 0, 0, 0.004]], atol=1e-6)


def test_true_travel_is_along_the_heading_even_where_yaw_wraps():
    travel = travel_between(
        np.array([[[0, 0, 0, 0, 0, np.pi - 0.1], [-1, 0, 0, 0, 0, 0.1 - np.pi]]])
    )
    assert travel[0, 0] == pytest.approx((1, 0, 0.2))


def test_a_servo_lags_exponentially_below_its_speed_limit():
    servo = ServoConfig(lag_s=0.05, max_speed_rad_s=2, max_torque_nm=1, rotor_inertia_kg_m2=0)
    servos = servo.per_joint(["hip", "knee"])
    path = ServoModel(servos, 0.02, np.zeros((1, 2))).follow(np.full((1, 5, 2), [0.1, -3]))
    times = 0.02 * np.arange(1, 6)
    np.testing.assert_allclose(path[0].T, [0.1 * (1 - np.exp(-times / 0.05)), -2 * times])


def test_estimated_contacts_count_planted_legs_that_sag_in_quick_steps():
    def supported(contacts):
        config = {"extends": "omni", "sensing": {"contacts": contacts}}
        return robomdp.run("tripod", robot="mujoco", config=config, steps=12, seed=0).supported

    assert supported("estimated") == pytest.approx(supported("measured"), abs=0.05)
