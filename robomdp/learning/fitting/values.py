"""From a fitted point to values with intervals, and to the config's keys."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from robomdp.config import Config
from robomdp.config.simulation import SERVO_SCALES
from robomdp.learning.config_file import Tables
from robomdp.learning.fitting.parameters import LAG, ZERO, Parameter, ParameterSpace
from robomdp.learning.fitting.replay import typical
from robomdp.learning.fitting.result import FittedValue
from robomdp.learning.fitting.search import FittedPoint

_QUANTILE = 1.96
# Standard deviations for what no residual shows: the engine's bias, and the leg's other zeros.
_FACTOR_BIAS = 0.015
_BIASES = {"latency_s": 0.001, ZERO: 0.016}
_SLOPE_STEP = 1e-4
_FACTOR_LIMITS = (0.01, 100)  # of the config's keys
_DIGITS = 3


def fitted_values(config: Config, space: ParameterSpace, fitted: FittedPoint) -> list[FittedValue]:
    values = space.values(fitted.point)
    spreads = np.sqrt(_of_values(fitted.covariance, space, fitted.point).diagonal())
    found = []
    rows = zip(space.parameters, values, spreads, fitted.is_determined, strict=True)
    for parameter, value, spread, is_determined in rows:
        key = f"joints.{parameter.joint}.{parameter.key}" if parameter.joint else parameter.key
        before = _configured(config, parameter)
        if not is_determined:
            found.append(FittedValue(key, before, before, None, None))
            continue
        low, high = _interval(parameter, value, spread)
        servo = None
        if parameter.key in SERVO_SCALES and not parameter.joint:
            name = SERVO_SCALES[parameter.key]
            servo = f"{name} {value * getattr(config.servo, name):.3g}"
        interval = _rounded(low), _rounded(high)
        found.append(FittedValue(key, before, _rounded(value), interval, servo))
    return found


def fitted_tables(
    config: Config, space: ParameterSpace, fitted: FittedPoint, values: Sequence[FittedValue]
) -> Tables:
    """Intervals become ranges. One joint's values are plain numbers."""
    ranges = {}
    joints = config.simulation.model_dump(exclude_defaults=True).get("joints", {})
    for parameter, found in zip(space.parameters, values, strict=True):
        if found.interval and parameter.joint:
            joints.setdefault(parameter.joint, {})[parameter.key] = found.value
        elif found.interval:
            ranges[parameter.key] = list(found.interval)
    return {
        "simulation": ranges,
        "simulation.joints": joints,
        "simulation.correlations": _correlations(space, fitted),
    }


def _correlations(space: ParameterSpace, fitted: FittedPoint) -> dict[str, dict[str, float]]:
    """Without them, most draws would be robots that the log has ruled out."""
    covariance = _of_values(fitted.held_covariance, space, fitted.point)
    keys = {
        index: parameter.key
        for index, parameter in enumerate(space.parameters)
        if fitted.is_determined[index] and not parameter.joint
    }
    table: dict[str, dict[str, float]] = {}
    for first, second in combinations(keys, 2):
        scale = np.sqrt(covariance[first, first] * covariance[second, second])
        correlation = round(float(covariance[first, second] / scale), 2)
        table.setdefault(keys[first], {})[keys[second]] = correlation + 0.0  # with no -0.0
    return table


def _of_values(covariance: np.ndarray, space: ParameterSpace, point: np.ndarray) -> np.ndarray:
    """From the covariance of the coordinates to that of the config's values, to first order."""
    moved = np.array([space.values(point + shift) for shift in _SLOPE_STEP * np.eye(len(point))])
    slopes = (moved - space.values(point)).T / _SLOPE_STEP
    return slopes @ covariance @ slopes.T


def _interval(parameter: Parameter, value: float, spread: float) -> np.ndarray:
    sides = _QUANTILE * np.array([-1, 1])
    if parameter.is_factor or parameter.key == LAG:
        log_spread = np.hypot(spread / max(value, _FACTOR_LIMITS[0]), _FACTOR_BIAS)
        return (value * np.exp(sides * min(log_spread, 1))).clip(*_FACTOR_LIMITS)
    interval = value + sides * np.hypot(spread, _BIASES[parameter.key])
    return interval if parameter.key == ZERO else interval.clip(0)


def _configured(config: Config, parameter: Parameter) -> float:
    simulation = typical(config).simulation
    if not parameter.joint:
        return getattr(simulation, parameter.key)[0]
    default = 0.0 if parameter.key == ZERO else 1.0
    return getattr(simulation.joints.get(parameter.joint), parameter.key, default)


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")
