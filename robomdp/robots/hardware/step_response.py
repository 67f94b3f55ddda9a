"""Timing one small move, since registers and data sheets may not tell how a servo behaves."""

import math
import time
from contextlib import closing

import numpy as np
from numpy.typing import ArrayLike

from robomdp.config import Config
from robomdp.config.schema import Servo
from robomdp.errors import RobotError
from robomdp.robots.hardware.bus.limits import needed_acceleration_rad_s2
from robomdp.robots.hardware.driver import Span, hardware_of
from robomdp.robots.hardware.jog import Jog, StepResponse
from robomdp.robots.servo import ServoModel

_STEP_RAD, _DURATION_S, _SETTLING_S = 0.25, 0.8, 0.4
_RISE = 0.8  # the share of the move that is timed
_SLACK, _SLACK_S = 1.5, 0.03  # the config's lag is a guess, and a reading takes time
_TICK_S = 0.001
_TIMES_S = _TICK_S * np.arange(1, round(_DURATION_S / _TICK_S) + 1)
_LAGS_S = np.linspace(0.005, 0.2, 40)
_ACCELERATIONS_RAD_S2 = np.geomspace(2, 2000, 91)


def record_step(port: str, config: Config, channel: int, span: Span) -> StepResponse:
    """Turn one servo toward its farther limit and back. Its positions are in rad from the start."""
    counts_per_rad = hardware_of(config).counts_per_rad
    with closing(Jog(port, config)) as jog:
        start = jog.select(channel)
        step = math.copysign(_STEP_RAD * counts_per_rad, span.low + span.high - 2 * start)
        if not all(span.low <= count <= span.high for count in (start, start + step)):
            raise RobotError(
                f"{span.joint} has no room to turn {_STEP_RAD:g} rad within its limits. Move it "
                "to the middle of its range by hand."
            )
        jog.go(start)
        time.sleep(_SETTLING_S)
        times_s, counts = jog.step_response(step, _DURATION_S)
        jog.go(start)
        time.sleep(_SETTLING_S)
    return StepResponse(times_s, (counts - start) / step * _STEP_RAD)


def judge_step(response: StepResponse, config: Config, joint: str) -> str:
    """Say how the joint moved, or raise if it is much slower than the config counts on."""
    times_s, angles_rad = response
    if (reached_rad := angles_rad[-1]) < _STEP_RAD / 2:
        raise RobotError(
            f"{joint} turned {reached_rad:.2f} of {_STEP_RAD:g} rad in {_DURATION_S:g} s. Free "
            "its leg, or put the robot on a stand."
        )
    servo = config.servo
    [[expected_rad]] = _modelled(servo, [servo.lag_s], [needed_acceleration_rad_s2(config)])
    expected_s = _rise_time_s(_TIMES_S, expected_rad)
    measured_s = _rise_time_s(times_s, angles_rad)
    lag_s, acceleration = _best_fit(servo, times_s, angles_rad * _STEP_RAD / reached_rad)
    account = (
        f"{joint} made {_RISE:.0%} of a move of {_STEP_RAD:g} rad in {1000 * measured_s:.0f} ms, "
        f"like a servo with lag_s = {lag_s:.3g} and max_acceleration_rad_s2 = {acceleration:.3g}"
    )
    if measured_s > _SLACK * expected_s + _SLACK_S:
        raise RobotError(
            f"{account}. The config counts on {1000 * expected_s:.0f} ms. Raise the servo's "
            "limits, or put these two under [servo] and raise timing.ticks_per_step."
        )
    return account


def _modelled(servo: Servo, lags_s: ArrayLike, accelerations_rad_s2: ArrayLike) -> np.ndarray:
    """The servo model's answers to the step, as [lag, acceleration, tick]."""
    lags_s, accelerations_rad_s2 = np.asarray(lags_s), np.asarray(accelerations_rad_s2)
    lags, accelerations = len(lags_s), len(accelerations_rad_s2)
    model = ServoModel(servo, _TICK_S, np.zeros((lags, accelerations)))
    model.lag_s[:, 0] = lags_s
    model.max_acceleration_rad_s2 = accelerations_rad_s2
    return model.follow(np.full((lags, len(_TIMES_S), accelerations), _STEP_RAD)).swapaxes(1, 2)


def _best_fit(servo: Servo, times_s: np.ndarray, angles_rad: np.ndarray) -> tuple[float, float]:
    """The lag and the acceleration limit with the least squared error."""
    ticks = np.searchsorted(_TIMES_S[:-1], times_s)
    modelled_rad = _modelled(servo, _LAGS_S, _ACCELERATIONS_RAD_S2)[..., ticks]
    errors = np.square(modelled_rad - angles_rad).sum(axis=-1)
    lag, acceleration = np.unravel_index(errors.argmin(), errors.shape)
    return _LAGS_S.item(lag), _ACCELERATIONS_RAD_S2.item(acceleration)


def _rise_time_s(times_s: np.ndarray, angles_rad: np.ndarray) -> float:
    return float(np.interp(_RISE * angles_rad[-1], np.maximum.accumulate(angles_rad), times_s))
