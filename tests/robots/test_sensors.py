"""Sensing when joints are read less often than they are written."""

import numpy as np
import pytest

import robomdp
from robomdp.config import load_config
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sensors.suite import SensorSuite
from tests.reading import read_log


def test_only_the_ticks_that_are_read_count_and_the_state_is_the_last_reading():
    config = load_config({"extends": "dynamixel-ax", "servo": {"lag_s": 0}})
    targets = np.linspace(0.01, 0.1, 10)[None, :, None] * np.ones(18)
    angles = np.full_like(targets, np.nan)
    angles[:, 4], angles[:, 9] = 0.05 - 0.02, 0.1 + 0.03
    sensors = SensorSuite(config, Body(config.body))
    sensors.reset(
        {"angles": 0 * targets[:, :1], "velocities": 0 * targets[:, :1]}, np.array([True])
    )
    readings = {"targets": targets, "angles": angles, "velocities": angles}
    sensors.read(readings)
    residuals = np.interp(range(1, 11), [0, 5, 10], [0, -0.02, 0.03])
    np.testing.assert_allclose(readings["angles"][0, :, 0], targets[0, :, 0] + residuals)
    np.testing.assert_allclose(readings["angles"][0, -1], 0.13)


@pytest.mark.slow
@pytest.mark.parametrize("gait", ["tripod", "ripple"])
def test_odometry_from_sparse_readings_follows_servos_that_are_slower_than_believed(tmp_path, gait):
    config = {"extends": "dynamixel-ax", "simulation": {"lag_scale": 2}}
    robomdp.run(gait, config=config, steps=24, log=tmp_path, seed=0)
    rows = read_log(tmp_path)
    assert rows.reward_terms[:, 0].sum() == pytest.approx(rows.speed_m_s.sum(), rel=0.07)


def test_foot_switches_cannot_be_read_sparsely():
    with pytest.raises(ConfigError, match="ticks_per_reading = 1"):
        load_config({"timing": {"ticks_per_reading": 2}})
