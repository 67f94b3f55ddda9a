"""Calibrating servos that measure their angle: the owner poses each joint, unpowered."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.calibration import JointWiring
from robomdp.robots.hardware.drivers.bus import BusDriver

_LEAST_SWEEP_RAD = 0.15


class CalibrationByHand:
    def __init__(
        self,
        bus: BusDriver,
        body: Body,
        counts_per_rad: float,
        ask: Callable[[str], str],
        say: Callable[[str], None],
    ) -> None:
        self._bus = bus
        self._body = body
        self._counts_per_rad = counts_per_rad
        self._ask = ask
        self._say = say

    def begin(self) -> None:
        self._ask("Put the robot on a stand, legs free. Its servos will go limp. Press Enter")
        self._bus.release()

    def joint(self, joint: int, positive_way: str, negative_way: str) -> JointWiring:
        """The joint's servo is the one that turns most between the joint's two limits."""
        name = self._body.joint_names[joint]
        stand_rad = self._body.stand_rad[joint]
        while True:
            zeros = self._pose("to where the URDF has it at zero")
            uppers = self._turns_rad(
                zeros, self._pose(f"so the foot is as far {positive_way} as is safe")
            )
            lowers = self._turns_rad(
                zeros, self._pose(f"so the foot is as far {negative_way} as is safe")
            )
            sweeps = {servo: abs(uppers[servo] - lowers[servo]) for servo in zeros}
            servo = max(sweeps, key=sweeps.__getitem__)
            sign = 1 if uppers[servo] > lowers[servo] else -1
            lower = sign * lowers[servo]
            upper = sign * uppers[servo]
            sweep = sweeps.pop(servo)
            if sweep < _LEAST_SWEEP_RAD:
                self._say("No servo has turned. Once more.")
            elif max(sweeps.values(), default=0) > sweep / 2:
                self._say(f"Several servos have turned. Once more, and move only {name}.")
            elif not lower < stand_rad < upper:
                self._say(
                    f"It stands at {math.degrees(stand_rad):.0f}°. Find a limit on each side."
                )
            else:
                self._say(f"That was ID {servo}.")
                return self._wiring(joint, servo, zeros[servo], sign, np.array([lower, upper]))

    def _pose(self, aim: str) -> Mapping[int, float]:
        self._ask(f"Turn it by hand {aim}, and press Enter")
        return self._bus.exchange({}).positions or {}

    def _turns_rad(self, start: Mapping[int, float], end: Mapping[int, float]) -> dict[int, float]:
        """How far each servo has turned, by the shorter way, even across its encoder's zero."""
        return {
            servo: math.remainder((end[servo] - count) / self._counts_per_rad, math.tau)
            for servo, count in start.items()
        }

    def _wiring(
        self, joint: int, servo: int, zero: float, sign: int, limits_rad: np.ndarray
    ) -> JointWiring:
        body = self._body
        own = self._bus.servos[servo]
        scale = sign * self._counts_per_rad
        used = np.rint(zero + scale * limits_rad.clip(body.lower_rad[joint], body.upper_rad[joint]))
        if used.min() < own.turn[0] or used.max() > own.turn[-1]:
            raise ConfigError(
                f"The range of {body.joint_names[joint]} crosses the zero of its encoder, where "
                f"the servo would go the long way round. Refit the horn of ID {servo} so that the "
                "middle of the range is near the servo's centre, and calibrate again."
            )
        lower, upper = sorted(((zero + scale * limits_rad).clip(own.low, own.high) - zero) / scale)
        return JointWiring(
            channel=servo,
            zero=float(zero),
            counts_per_rad=scale,
            limits_rad=rounded_inward(lower, upper),
        )


def rounded_inward(lower_rad: float, upper_rad: float) -> tuple[float, float]:
    """Limits rounded so that neither passes the end of the servo's range."""
    return math.ceil(1000 * lower_rad) / 1000, math.floor(1000 * upper_rad) / 1000
