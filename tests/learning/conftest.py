from dataclasses import replace

import pytest

from robomdp.envs.opening import open_world
from robomdp.learning import loop
from robomdp.runtime.local_world import LocalWorld
from tests.learning.running import learn


@pytest.fixture(scope="session")
def walked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walked")
    return folder, learn(folder, 250, trial_steps=100)


@pytest.fixture
def hardware(monkeypatch):
    """A simulator that is treated as a real robot in a room, without waiting for the clock."""

    def opened(robot, config):
        world = open_world("mujoco", "servo2040")
        sensed = tuple(c for c in world.robot.info.channels if c.source != "true")
        world.robot.info = replace(world.robot.info, is_hardware=True, channels=sensed)
        worlds.append(LocalWorld(world.task, world.robot))
        return worlds[-1]

    worlds = []
    monkeypatch.setattr(loop, "open_world", opened)
    return worlds
