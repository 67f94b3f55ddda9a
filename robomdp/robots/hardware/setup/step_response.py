"""Timing one small move, since registers and data sheets may not tell how a servo behaves."""

import math
import time
from contextlib import closing

import numpy as np
from numpy.typing import ArrayLike

from robomdp.config import Config
from robomdp.config.servo import JointServos
from robomdp.errors import RobotError
from robomdp.robots.hardware.driver import ServoRange, hardware_of
from robomdp.robots.hardware.drivers.bus.limits import needed_acceleration_rad_s2
from robomdp.robots.hardware.setup.jog import Jog, StepResponse
from robomdp.robots.motor import Motors, UnloadedMotors
from robomdp.robots.servo import UNLIMITED_RAD_S2, ServoModel

_STEP_RAD = 0.25
_DURATION_S = 0.8
_SETTLING_S = 0.4
_RISE = 0.8  # the share of the move that is timed
# How much slower than the config a servo may be. Its lag there is a guess, and readings take time.
_TOLERANCE_FACTOR = 1.5
_TOLERANCE_S = 0.03
_TICK_S = 0.001
_TIMES_S = _TICK_S * np.arange(1, round(_DURATION_S / _TICK_S) + 1)
_LAGS_S = np.linspace(0.005, 0.2, 40)
_DELAYS_S = np.arange(0, 0.021, 0.002)  # of the bus, which must not be mistaken for lag
_ACCELERATIONS_RAD_S2 = np.geomspace(2, 200, 81)


def record_step_response(
    port: str, config: Config, channel: int, servo_range: ServoRange
) -> StepResponse:
    """Turn one servo toward its farther limit and back. Its positions are in rad from the start."""
    counts_per_rad = hardware_of(config).counts_per_rad
    with closing(Jog(port, config)) as jog:
        start = jog.select(channel)
        step = math.copysign(
            _STEP_RAD * counts_per_rad, servo_range.low + servo_range.high - 2 * start
        )
        if not all(servo_range.low <= count <= servo_range.high for count in (start, start + step)):
            raise RobotError(
                f"{servo_range.joint} has no room to turn {_STEP_RAD:g} rad within its limits. "
                "Move it to the middle of its range by hand."
            )
        jog.go(start)
        time.sleep(_SETTLING_S)
        times_s, counts = jog.step_response(step, _DURATION_S)
        jog.go(start)
        time.sleep(_SETTLING_S)
    return StepResponse(times_s, (counts - start) / step * _STEP_RAD)


def check_step_response(response: StepResponse, config: Config, joint: str) -> str:
    """Say how the joint moved, or raise if it is much slower than the config counts on."""
    times_s, angles_rad = response
    reached_rad = angles_rad[times_s >= 0.9 * times_s[-1]].mean()
    if reached_rad < _STEP_RAD / 2:
        raise RobotError(
            f"{joint} turned {reached_rad:.2f} of {_STEP_RAD:g} rad in {_DURATION_S:g} s. Free "
            "its leg, or put the robot on a stand."
        )
    servo = config.servo.of_some_joints([joint])
    [expected_rad] = _modelled(servo, servo.lag_s, needed_acceleration_rad_s2(config))
    expected_s = _rise_time_s(_TIMES_S, expected_rad)
    angles_rad = angles_rad * _STEP_RAD / reached_rad  # friction stops a servo a little short
    measured_s = _rise_time_s(times_s, angles_rad)
    summary = (
        f"{joint} made {_RISE:.0%} of a move of {_STEP_RAD:g} rad in {1000 * measured_s:.0f} ms, "
        f"which servo.{_best_setting(servo, times_s, angles_rad)} fits best"
    )
    if measured_s > _TOLERANCE_FACTOR * expected_s + _TOLERANCE_S:
        raise RobotError(
            f"{summary}. The config counts on {1000 * expected_s:.0f} ms. Raise the servo's "
            "limits, or put that in your config and raise timing.ticks_per_step."
        )
    return summary


def _modelled(servo: JointServos, lags_s: ArrayLike, accelerations_rad_s2: ArrayLike) -> np.ndarray:
    """The servo model's step response for each pair of lag and limit, as [pair, tick]."""
    lags_s, accelerations_rad_s2 = np.broadcast_arrays(np.atleast_1d(lags_s), accelerations_rad_s2)
    start_rad = np.zeros((len(lags_s), 1))
    motors = UnloadedMotors(servo, _TICK_S, start_rad) if UnloadedMotors.is_needed(servo) else None
    setpoints = motors.setpoints if motors else ServoModel(servo, _TICK_S, start_rad)
    setpoints.set_lag(np.s_[:, 0], lags_s - Motors(servo).lag_s)
    setpoints.max_acceleration_rad_s2 = accelerations_rad_s2[:, None]
    targets_rad = np.full((len(lags_s), len(_TIMES_S), 1), _STEP_RAD)
    if motors is None:
        return setpoints.follow(targets_rad)[..., 0]
    path_rad = motors.follow(targets_rad)[..., 0]
    # Like the measured move, each is scaled to where friction and backlash let it stop.
    has_settled = np.isclose(path_rad[:, -1:], path_rad[:, -2:-1]) & (path_rad[:, -1:] > 0)
    return path_rad * _STEP_RAD / np.where(has_settled, path_rad[:, -1:], _STEP_RAD)


def _best_setting(servo: JointServos, times_s: np.ndarray, angles_rad: np.ndarray) -> str:
    """The one change to [servo] with the least squared error. One move cannot fit two."""
    lags_s = np.maximum(_LAGS_S, Motors(servo).lag_s)
    settings = [
        *(f"lag_s = {lag_s:.3g}" for lag_s in lags_s),
        *(f"max_acceleration_rad_s2 = {limit:.3g}" for limit in _ACCELERATIONS_RAD_S2),
    ]
    lagging_rad = _modelled(servo, lags_s, servo.max_acceleration_rad_s2.clip(0, UNLIMITED_RAD_S2))
    modelled_rad = np.vstack([lagging_rad, _modelled(servo, servo.lag_s, _ACCELERATIONS_RAD_S2)])
    ticks = np.searchsorted(_TIMES_S[:-1], times_s - _DELAYS_S[:, None])
    errors = np.square(modelled_rad[:, ticks] - angles_rad).sum(axis=-1)  # [setting, delay]
    return settings[errors.min(axis=1).argmin()]


def _rise_time_s(times_s: np.ndarray, angles_rad: np.ndarray) -> float:
    return float(np.interp(_RISE * _STEP_RAD, np.maximum.accumulate(angles_rad), times_s))
