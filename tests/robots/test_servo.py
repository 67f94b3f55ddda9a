import numpy as np
import pytest

from robomdp.config import load_config
from robomdp.robots.servo import ServoModel


def model(tick_s, joints=1, **servo):
    servos = load_config({"servo": servo}).servo.per_joint(["joint"] * joints)
    return ServoModel(servos, tick_s, np.zeros((1, joints)))


def test_a_step_under_an_acceleration_limit_is_two_parabolas():
    path = model(0.0001, lag_s=0, max_acceleration_rad_s2=8).follow(np.full((1, 6000, 1), 0.5))
    times_s = 0.0001 * np.arange(1, 6001)
    # It arrives after 2 sqrt(distance / acceleration) = 0.5 s.
    expected = np.where(times_s < 0.25, 4 * times_s**2, 0.5 - 4 * (0.5 - times_s).clip(0) ** 2)
    np.testing.assert_allclose(path[0, :, 0], expected, atol=0.001)


@pytest.mark.parametrize("seed", range(5))
def test_no_targets_break_the_speed_or_acceleration_limit(seed):
    random = np.random.default_rng(seed)
    servos = model(0.02, joints=4, max_speed_rad_s=3)
    servos.max_acceleration_rad_s2 = limits = random.uniform(2, 80, 4)
    targets = random.uniform(-1, 1, (1, 30, 4)).repeat(7, axis=1)
    speeds = np.diff(servos.follow(targets)[0], axis=0, prepend=0) / 0.02
    assert np.abs(speeds).max() <= 3 + 1e-9
    assert (np.abs(np.diff(speeds, axis=0, prepend=0)) / 0.02 <= limits + 1e-9).all()


def test_a_placed_servo_is_at_rest():
    servos = model(0.02, max_acceleration_rad_s2=8)
    first = servos.follow(np.ones((1, 10, 1)))
    servos.place(0, np.zeros(1))
    np.testing.assert_array_equal(servos.follow(np.ones((1, 10, 1))), first)


def test_a_config_without_the_limit_is_stored_as_before_the_key_existed():
    assert "max_acceleration_rad_s2" not in load_config().portable()["servo"]
