"""From servos as they are shipped to a walk, with physics behind them."""

import math
import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import robomdp
from firmware_sim import VirtualDevice
from robomdp.errors import RobotError
from robomdp.robots.hardware.setup.doctor import run_doctor
from robomdp.robots.hardware.setup.jog import StepResponse
from robomdp.robots.hardware.setup.step_response import check_step_response
from tests.boards import patient_config, rigid_servos
from tests.robots.hardware.bus.families import AX, IDS, STS, X, each_family, failures


def fitted_acceleration(text):
    return float(re.search(r"max_acceleration_rad_s2 = ([\d.]*\d)", text)[1])


@pytest.mark.slow
@each_family
def test_the_doctor_leads_from_the_factory_to_a_walk(name, tmp_path):
    config = patient_config(name, tick_s=0.02, ids=IDS, max_silence_s=1.0)
    with VirtualDevice(config) as device:
        device.inject("factory")
        slow_ticks = patient_config(name, tick_s=0.1, ids=IDS, max_silence_s=1.0)
        expected = {STS: ["acceleration"], AX: [], X: ["handshake"]}
        assert list(failures(run_doctor(device.port, slow_ticks))) == expected[name]
        assert failures(run_doctor(device.port, config, lambda _: True)) == {}
        start = device.snapshot()
        assert not start.powered.any()
        robomdp.run("tripod", robot=device.port, config=config, steps=12, log=tmp_path)
        walked_m = math.dist(start.pose[:2], device.snapshot().pose[:2])
    simulated = robomdp.run("tripod", config=config, steps=12, seed=0)
    assert walked_m == pytest.approx(simulated.speed * 12 * config.timing.step_s, rel=0.2)


@pytest.mark.slow
def test_a_timed_move_shows_the_factory_ramp_and_needs_a_consent_of_its_own():
    config = patient_config(STS, ids=IDS)
    with VirtualDevice(config) as device:
        assert "rad/s²" in failures(run_doctor(device.port, config))["acceleration"]
        slow = failures(run_doctor(device.port, config, move=True))["move"]
        assert fitted_acceleration(slow) == pytest.approx(7.7, rel=0.3)
        goals_rad = device.snapshot().goals_rad
        assert "move" not in [f.check for f in run_doctor(device.port, config, lambda _: True)]
        assert failures(run_doctor(device.port, config, move=True)) == {}
        assert not device.snapshot().powered.any()
        assert device.snapshot().goals_rad[0] == pytest.approx(goals_rad[0], abs=0.03)


def test_nothing_is_moved_without_a_calibration(plug):
    bus = plug(STS)
    assert "'calibration'" in failures(run_doctor(bus.port, bus.config, move=True))["move"]
    assert not any(b"\x83" in request[4:5] for request in bus.sent)  # no write at all


def test_the_fit_allows_for_the_motors_own_response():
    """An STS3215 whose setpoint lags by 66 ms, on top of the motor's 34."""

    def slopes(time_s, state):
        angle, speed = state
        setpoint = 0.25 * (1 - math.exp(-time_s / 0.066))
        return speed, (17.8 * (setpoint - angle) - 0.608 * speed) / 0.028

    times_s = np.arange(0.004, 0.8, 0.004)
    angles_rad = solve_ivp(slopes, (0, 0.8), (0, 0), t_eval=times_s, rtol=1e-8).y[0]
    servo = {"max_acceleration_rad_s2": None, "backlash_rad": 0}
    config = robomdp.load_config({"extends": STS, "servo": servo})
    summary = check_step_response(StepResponse(times_s, angles_rad), config, "hip")
    assert float(re.search(r"lag_s = ([\d.]+)", summary)[1]) == pytest.approx(0.1, abs=0.006)


def test_a_step_is_fitted_with_the_lag_and_the_ramp_that_made_it():
    config = robomdp.load_config({"extends": STS, "servo": rigid_servos()})
    times_s = np.arange(0.004, 0.8, 0.004)
    lagging = StepResponse(times_s, 0.25 * (1 - np.exp(-times_s / 0.08)))
    assert "lag_s = 0.08 " in check_step_response(lagging, config, "hip")
    # Two parabolas of 4 rad/s² meet after 0.25 s.
    ramp_rad = np.where(times_s < 0.25, 2 * times_s**2, 0.25 - 2 * (0.5 - times_s).clip(0) ** 2)
    with pytest.raises(RobotError, match="in 342 ms") as caught:
        check_step_response(StepResponse(times_s, ramp_rad), config, "hip")
    assert fitted_acceleration(str(caught.value)) == pytest.approx(4, rel=0.05)
    with pytest.raises(RobotError, match="turned 0.00 of 0.25 rad"):
        check_step_response(StepResponse(times_s, 0 * times_s), config, "hip")
