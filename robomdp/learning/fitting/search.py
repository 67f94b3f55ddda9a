"""Least squares with a prior, and its uncertainty. docs/methods/fitting.md has the formulas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from robomdp.learning.fitting.parameters import LAG, ZERO, ParameterSpace
from robomdp.learning.fitting.residuals import differences, simulate, smooth_residuals
from robomdp.learning.fitting.windows import Traces, Windows
from robomdp.robots.body.kinematics import Body

# What is left after a fit is mostly the simulator's own error, which more data does not average
# out. So a channel counts as a limited number of independent readings.
_MOST_READINGS = 300
_READINGS_PER_S = 10
# No channel is trusted beyond these errors: rad, rad/s, a share, rad and m.
_LEAST_ERRORS = {"angles": 2e-3, "velocities": 0.05, "contacts": 0.05, "tilt": 2e-3, "pose": 1e-3}
_STEP = 0.15  # of finite differences, in standard deviations of the prior
_WIDE_STEP = 0.4  # for what only changes slowly, and would drown in the noise of contacts
_WIDE_KEYS = ("friction", "backlash_scale", "dry_friction_scale", ZERO)
_UNDETERMINED = 0.7  # the share of the prior's spread that such a parameter keeps, or more
# The second start, in standard deviations of the prior.
_SLOW_START = {"speed_scale": -2.0, LAG: 1.5, "latency_s": 0.5, "friction": -2.0}
_OUTLIER = 2.0  # times the error of the same joint in the other legs
_MAX_TRIES = 8  # of a round of the optimizer
STAGES = 6


@dataclass(frozen=True)
class FittedPoint:
    point: np.ndarray
    covariance: np.ndarray  # with every parameter unknown
    is_determined: np.ndarray
    held_covariance: np.ndarray  # given that the others are as the config has them


class ParameterSearch:
    """Adds to the `space` as it goes. `on_stage` is called after each of the `STAGES`."""

    def __init__(
        self, space: ParameterSpace, body: Body, engine: str, on_stage: Callable[[], None]
    ) -> None:
        self._space = space
        self._body = body
        self._engine = engine
        self._on_stage = on_stage
        self._point = np.zeros(len(space.parameters))

    def run(self, windows: Windows) -> FittedPoint:
        """The first rounds are rough, and use few windows."""
        self._point = self._rough_point(windows.at_most(4), windows.duration_s)
        self._on_stage()
        self._space.add_zeros()
        self._extend_point()
        outlier = self._outlier(windows)
        if outlier:
            self._space.add_joint(outlier, self._point)
            self._extend_point()
            self._improve(windows.at_most(4), windows.duration_s, jacobians=3)
        self._on_stage()
        for count in (6, 6, len(windows), len(windows)):
            residuals = self._weighted_residuals(windows.at_most(count), windows.duration_s)
            jacobian, precision = self._central_differences(residuals)
            self._minimize(residuals, jacobian, np.ones(len(self._point), bool))
            self._on_stage()
        is_determined = self._determined(precision)
        self._point = np.where(is_determined, self._point, 0.0)
        self._minimize(residuals, jacobian, is_determined)
        held_covariance = np.zeros_like(precision)
        free = np.ix_(is_determined, is_determined)
        held_covariance[free] = np.linalg.inv(precision[free])
        return FittedPoint(self._point, np.linalg.inv(precision), is_determined, held_covariance)

    def simulate(self, point: np.ndarray, windows: Windows) -> Traces:
        return simulate(self._space.config(point), self._body, self._engine, windows)

    def _rough_point(self, windows: Windows, duration_s: float) -> np.ndarray:
        """A limit that no move reaches has no slope, so one start is slow and slippery."""
        slow = np.array([_SLOW_START.get(each.key, 0.0) for each in self._space.parameters])
        found = []
        for start in (np.zeros_like(slow), slow):
            self._point = start
            self._improve(windows, duration_s, jacobians=3)
            found.append(self._point)
        residuals = self._weighted_residuals(windows, duration_s)
        return min(found, key=lambda point: np.sum(residuals(point) ** 2) + point @ point)

    def _extend_point(self) -> None:
        self._point = np.pad(self._point, (0, len(self._space.parameters) - len(self._point)))

    def _steps(self) -> np.ndarray:
        parameters = self._space.parameters
        return np.array([_WIDE_STEP if each.key in _WIDE_KEYS else _STEP for each in parameters])

    def _weighted_residuals(
        self, windows: Windows, duration_s: float
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Each channel is weighted by its error at the present point."""
        cache: dict[bytes, dict[str, np.ndarray]] = {}

        def by_channel(point: np.ndarray) -> dict[str, np.ndarray]:
            key = point.tobytes()
            if key not in cache:
                cache[key] = smooth_residuals(windows, self.simulate(point, windows), self._body)
            return cache[key]

        readings = 1 / (1 / _MOST_READINGS + 1 / (_READINGS_PER_S * duration_s))
        weights = {}
        for name, values in by_channel(self._point).items():
            variance = max(np.mean(values**2), _LEAST_ERRORS[name] ** 2)
            weights[name] = np.sqrt(readings / len(values) / variance)
        return lambda point: np.concatenate(
            [weights[name] * values for name, values in by_channel(point).items()]
        )

    def _improve(self, windows: Windows, duration_s: float, jacobians: int) -> None:
        """A round with forward differences. After the last Jacobian it goes on with that one."""
        residuals = self._weighted_residuals(windows, duration_s)
        found: list[np.ndarray] = []

        def jacobian(point: np.ndarray) -> np.ndarray:
            if len(found) < jacobians:
                steps = self._steps()
                moved = np.array([residuals(point + shift) for shift in np.diag(steps)])
                found.append((moved - residuals(point)).T / steps)
            return found[-1]

        self._minimize(residuals, jacobian, np.ones(len(self._point), bool))

    def _minimize(
        self,
        residuals: Callable[[np.ndarray], np.ndarray],
        jacobian: Callable[[np.ndarray], np.ndarray] | np.ndarray,
        is_free: np.ndarray,
    ) -> None:
        if not is_free.any():
            return
        start = self._point
        slopes = jacobian if callable(jacobian) else lambda _: jacobian
        axes = np.eye(len(start))[:, is_free]
        low, high = (self._space.bounds - start)[:, is_free]
        change = least_squares(
            lambda change: np.append(residuals(start + axes @ change), start + axes @ change),
            np.zeros(is_free.sum()),
            lambda change: np.vstack([slopes(start + axes @ change) @ axes, axes]),
            bounds=(low.clip(None, 0), high.clip(0)),
            method="dogbox",
            ftol=1e-3,
            max_nfev=_MAX_TRIES,
        ).x
        self._point = start + axes @ change

    def _central_differences(
        self, residuals: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The Jacobian at the present point, and the inverse of the posterior's covariance."""
        point = self._point
        steps = self._steps()
        lowest = self._space.bounds[0]
        columns = []
        noise = []
        for axis, step, low in zip(np.eye(len(point)), steps, lowest, strict=True):
            middle = point + axis * max(0, low + step - point @ axis)
            below, at, above = (residuals(middle + axis * step * side) for side in (-1, 0, 1))
            columns.append((above - below) / (2 * step))
            noise.append(np.sum((above + below - 2 * at) ** 2) / (12 * step**2))
        jacobian = np.array(columns).T
        # Any change shifts a few impacts at random, which would pass for information.
        strengths, directions = np.linalg.eigh(jacobian.T @ jacobian - np.diag(noise))
        return jacobian, directions * (strengths.clip(0) + 1) @ directions.T

    def _determined(self, precision: np.ndarray) -> np.ndarray:
        """Hold the least certain parameter, and look again: one may now tell what two could not.

        Zeros are judged one by one, since the part that all legs share is never seen. So is the
        lag, which includes the motor's own. A value that the log has moved far is never held.
        """
        is_alone = np.array([parameter.key in (LAG, ZERO) for parameter in self._space.parameters])
        is_free = ~is_alone | (precision.diagonal() > _UNDETERMINED**-2)
        while True:
            spreads = np.zeros(len(is_free))
            spreads[is_free] = np.linalg.inv(precision[is_free][:, is_free]).diagonal() ** 0.5
            spreads[is_alone | (np.abs(self._point) > 1)] = 0
            if spreads.max() < _UNDETERMINED:
                return is_free
            is_free[spreads.argmax()] = False

    def _outlier(self, windows: Windows) -> str | None:
        """The joint whose angles fit far worse than those of its kind, if there is one."""
        if "angles" not in windows.measured:
            return None
        body = self._body
        gaps_rad = differences(windows, self.simulate(self._point, windows), body)["angles"]
        errors_rad = np.sqrt(np.nanmean(gaps_rad**2, axis=(0, 1)))
        places = np.arange(len(errors_rad)) - np.asarray(body.first_joints)[body.leg_of_joint]
        usual_rad = np.array([np.median(errors_rad[places == place]) for place in places])
        ratios = errors_rad / np.maximum(usual_rad, _LEAST_ERRORS["angles"])
        return body.joint_names[ratios.argmax()] if ratios.max() > _OUTLIER else None
