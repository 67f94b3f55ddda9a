"""Contacts and falls from bus servos' loads, on the physics of the virtual robot."""

import numpy as np
import pytest

import robomdp
from firmware_sim.physics import Physics
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors.statics import standing_load_n
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.task.task import Task
from tests.boards import rigid_servos

MOTOR = {}  # the bundled STS3215


class Bench:
    """A bus robot with no bus and no clock."""

    def __init__(self, servo, in_turns=False, **keys):
        self.task = task = Task(robomdp.load_config({"extends": "feetech", "servo": servo, **keys}))
        self.physics = Physics(task.config, task.body, 0)
        self.physics.powered[:] = True
        self._in_turns = in_turns
        self._ticks = 0
        self._previous = task.actions.standing[None]
        self._random = np.random.default_rng(0)
        offered = [standard_channels(task.body)[name] for name in ("angles", "velocities", "load")]
        self._sensors = SensorSuite(task.config, task.body, offered=offered)
        self._sensors.open(RobotInfo("bench", 1, is_hardware=True))
        standing = self._move(np.tile(task.body.stand_rad, (1, 40, 1)))
        self._sensors.reset(
            {name: ticks[:, -1:] for name, ticks in standing.items()}, np.ones(1, bool)
        )

    def step(self, stands=False):
        action = self._previous if stands else self._random.integers(16, size=1)
        readings = self._move(self.task.actions.targets(self._previous, action))
        self._previous = action
        self._sensors.read(readings)
        return readings

    def steps_to_fall(self, most):
        falls = (self.task.terminated(self.step())[0] for _ in range(most))
        return next((step for step, fell in enumerate(falls, 1) if fell), None)

    def _move(self, targets_rad):
        physics = self.physics
        ticks = []
        for physics.goals_rad in targets_rad[0]:
            for _ in range(round(0.02 / physics.step_s)):
                physics.advance()
            self._ticks += 1
            is_read = (np.arange(18) == self._ticks % 18) | (not self._in_turns)
            loads = np.where(is_read, physics.loads, np.nan)
            ticks.append((physics.angles_rad, physics.velocities_rad_s, loads, physics.feet_down))
        names = "angles", "velocities", "load", "switches"
        columns = (np.array(column)[None] for column in zip(*ticks, strict=True))
        return dict(zip(names, columns, strict=True), targets=targets_rad)


@pytest.mark.slow
@pytest.mark.parametrize("servo", [rigid_servos(), MOTOR], ids=["rigid", "motor"])
@pytest.mark.parametrize("event", ["lift", "overturn"])
def test_it_has_fallen_within_a_second_and_not_before(servo, event):
    bench = Bench(servo)
    assert bench.steps_to_fall(20) is None
    if event == "lift":
        bench.physics.lift(0.25)
    else:
        bench.physics.overturn()
    assert bench.steps_to_fall(5)


@pytest.mark.slow
def test_a_bus_that_reads_loads_in_turns_takes_longer_but_does_not_stop_falsely():
    bench = Bench(MOTOR, in_turns=True)
    assert bench.steps_to_fall(40) is None
    bench.physics.overturn()
    assert bench.steps_to_fall(25)


def test_the_check_can_be_turned_off_for_a_robot_on_a_stand():
    bench = Bench(MOTOR, hardware={"min_carried_weight": 0})
    bench.physics.lift(0.25)
    assert bench.steps_to_fall(5) is None


def test_the_standing_load_is_what_the_motors_bear():
    bench = Bench(MOTOR)
    shares = [bench.step()["carried_weight"].item() for _ in range(8)]
    assert np.nanmean(shares) == pytest.approx(1, abs=0.1)
    assert standing_load_n(bench.task.config, bench.task.body) < 1.96 * 9.81  # the whole weight


def test_contacts_from_load_follow_the_switches_and_see_feet_that_hang_in_the_air():
    bench = Bench(rigid_servos(), sensing={"contacts": "load"})
    steps = [bench.step() for _ in range(10)]
    assert np.mean([step["contacts"] == step["switches"] for step in steps]) > 0.95
    bench.physics.lift(0.25)
    assert np.mean([bench.step()["contacts"] for _ in range(3)]) < 0.15


def test_a_robot_that_stands_in_the_air_has_no_foot_down_and_so_has_fallen():
    bench = Bench(MOTOR, sensing={"contacts": "load"})
    assert bench.step(stands=True)["contacts"].all()
    bench.physics.lift(0.25)
    *_, last = (bench.step(stands=True) for _ in range(4))
    assert not last["contacts"].any()
    assert bench.task.terminated(last)[0]


@pytest.mark.slow
def test_a_virtual_bus_robot_on_its_back_falls_is_released_and_stays_so():
    with open_world("virtual", "feetech") as world:
        cycle = world.description.gaits["tripod"]
        world.reset([0])
        world.robot.device.inject("overturned")
        assert any(world.step([cycle[step % len(cycle)]]).terminated[0] for step in range(5))
        with pytest.raises(RobotError, match="has fallen, or been lifted"):
            world.reset([0])
        assert not world.robot.device.snapshot().powered.any()
