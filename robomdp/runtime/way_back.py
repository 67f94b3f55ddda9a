"""Steering a robot with a tracker back to its start, with the scripted tripod."""

import cmath
import math
from collections.abc import Iterator

import numpy as np

from robomdp.config import Config
from robomdp.config.steps import StepsConfig
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.runtime.limits.area import TrackedLimit
from robomdp.task.step_table import StepTable
from robomdp.task.steps import StepActions

_APPROACH_STEPS = 3  # time constants. A command takes two steps to act
_TURNING_STEPS = 4
_NEAR_STRIDES = 0.5  # it has arrived within this share of its longest stride
_NEAR_RAD = 0.15
_PATIENCE_STEPS = 25  # without getting nearer
_PROGRESS_STRIDES = 0.1
_MAX_DETOUR_M = 0.1
_CARRY_IT = "Carry it back to its start."


class WayBack:
    """It walks in a straight line, which stays inside a convex area."""

    def __init__(self, config: Config, body: Body) -> None:
        assert config.hardware
        groups = config.actions.groups.values()
        if len(groups) != 2 or sum(map(len, groups)) < len(body.leg_names):
            raise RobotError(f"Steering back needs two actions.groups that take turns. {_CARRY_IT}")
        steps = config.steps or _modest_steps(config, body)
        cap_m_s = config.hardware.max_speed_m_s if config.steps else math.inf
        self._actions = StepActions("feet", config.model_copy(update={"steps": steps}), body)
        self._table = StepTable(steps, config.timing.step_s, body.stand_feet_m, cap_m_s)
        self._tracker = self._table.scripted_tracker()
        self._tracker.within_reach(np.zeros((1, 3)))  # its first use loads a library
        self._stride_m = steps.forward_m
        self._near_m = max(_NEAR_STRIDES * steps.forward_m, self._table.shortest_stride_m)

    def targets(self, limit: TrackedLimit) -> Iterator[np.ndarray]:
        """Those of each step, from standing to standing. `limit` must see each step taken."""
        previous = np.array([StepTable.STAND])
        for step, command in enumerate(self._commands(limit)):
            actions, _ = self._tracker.act(command[None], np.array([step == 0]))
            yield self._actions.targets(previous, actions)
            previous = actions
        yield self._actions.targets(previous, np.array([StepTable.STAND]))

    def _commands(self, limit: TrackedLimit) -> Iterator[np.ndarray]:
        start = limit.start
        assert start
        nearest_m = math.inf
        least_to_go_m = math.inf
        steps_left = _PATIENCE_STEPS
        while True:
            pose = limit.pose
            offset_m = (start.position_m - pose.position_m) * cmath.exp(-1j * pose.heading_rad)
            turn_rad = math.remainder(start.heading_rad - pose.heading_rad, math.tau)
            if not self._table.weights[2]:  # it cannot turn
                turn_rad = 0.0
            is_near = abs(offset_m) < self._near_m
            if is_near and abs(turn_rad) < _NEAR_RAD:
                return
            nearest_m = min(nearest_m, abs(offset_m))
            if abs(offset_m) > nearest_m + _MAX_DETOUR_M + self._stride_m or limit.is_outside:
                raise RobotError(
                    "The robot has strayed on its way back. Check that its tag faces forward. "
                    f"{_CARRY_IT}"
                )
            to_go_m = abs(offset_m) + abs(turn_rad) * self._table.radius_m
            steps_left -= 1
            if to_go_m < least_to_go_m - _PROGRESS_STRIDES * self._stride_m:
                least_to_go_m = to_go_m
                steps_left = _PATIENCE_STEPS
            if steps_left == 0:
                raise RobotError(f"The robot is stuck on its way back. {_CARRY_IT}")
            if not self._table.weights[1] and not is_near:  # it faces its way, or backs along it
                turn_rad = math.remainder(cmath.phase(offset_m), math.pi)
            yield self._command(offset_m, turn_rad)

    def _command(self, offset_m: complex, turn_rad: float) -> np.ndarray:
        stride_m = offset_m / _APPROACH_STEPS
        stride_m /= max(1, abs(stride_m) / self._stride_m)
        stride = np.array([stride_m.real, stride_m.imag, turn_rad / _TURNING_STEPS])
        return self._table.within_reach(stride / self._table.step_s)


def _modest_steps(config: Config, body: Body) -> StepsConfig:
    """For an untuned config: steps in which no foot goes farther than to its positions."""
    positions = config.actions.positions.values()
    stride_m = float(np.ptp([position.forward_m for position in positions]))
    lift_m = max(position.up_m for position in positions)
    if min(stride_m, lift_m) < 1e-3:
        raise RobotError(f"Steering back needs a tuned config, or a stride and a lift. {_CARRY_IT}")
    radius_m = np.hypot(*body.stand_feet_m[:, :2].T).max()
    walks_sideways = body.steered[:, 1].all()
    return StepsConfig(
        forward_m=stride_m,
        left_m=0.7 * stride_m if walks_sideways else 0.0,
        turn_rad=min(float(stride_m / radius_m), 0.5),
        lift_m=lift_m,
        duty=0.7,
    )
