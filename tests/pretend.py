"""A simulator that passes for a real robot, without waiting for the clock."""

import numpy as np

from robomdp.errors import RobotError
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sim.engines import open_simulator

PORT = "/dev/pretend"


class PretendRobot:
    """Like hardware, it stays where it is at a reset, and does not know where that is."""

    def __init__(self, port, config, body):
        self.info = RobotInfo(port, 1, is_hardware=True, device="pretend-1")
        self._simulator = open_simulator("mujoco", config, body)
        self._stand_rad, self.is_up = body.stand_rad, False
        self.carry_back()

    def carry_back(self):
        self._simulator.reset(np.zeros(1, int), np.ones(1, bool))
        self._targets_rad, self.distance_m = self._stand_rad, 0.0

    def reset(self, seeds, mask, unless_stopped=False):
        self.is_up = True
        self.move(np.linspace(self._targets_rad, self._stand_rad, 20)[None])
        self.move(np.tile(self._stand_rad, (1, 9, 1)))
        return self.move(self._stand_rad[None, None])

    def move(self, targets_rad):
        if not self.is_up:
            raise RobotError("The robot is at rest.")
        readings = self._simulator.move(targets_rad)
        self._targets_rad = targets_rad[0, -1]
        self.distance_m = np.hypot(*readings.pop("true_pose")[0, -1, :2])
        return readings

    def stop(self):
        self.is_up = False

    def close(self):
        self._simulator.close()


def pretend_hardware(monkeypatch):
    """Make every port open such a robot. Returns a list of them."""
    robots = []

    def open_hardware(*arguments):
        robots.append(PretendRobot(*arguments))
        return robots[-1]

    monkeypatch.setattr("robomdp.robots.hardware.robot.open_hardware", open_hardware)
    return robots


def tuned_hardware(**hardware):
    """A Servo 2040 with steps as actions."""
    steps = {"forward_m": 0.08, "left_m": 0.06, "turn_rad": 0.3, "lift_m": 0.025, "duty": 0.7}
    return {
        "extends": "servo2040",
        "timing": {"ticks_per_step": 7},
        "steps": steps,
        "hardware": hardware,
    }
