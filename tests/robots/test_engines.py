import importlib.util
import platform
from types import SimpleNamespace

import pytest

import robomdp
from robomdp.errors import ConfigError
from robomdp.robots.sim.engines import ENGINES


@pytest.mark.parametrize(
    ("computer", "installed", "robot", "advice"),
    [
        (("linux", "x86_64"), [], None, "No physics engine.*`pip install mujoco`"),
        (("darwin", "arm64"), [], None, "No physics engine.*`pip install mujoco`"),
        (("darwin", "x86_64"), [], None, "No physics engine.*conda-forge pybullet`"),
        (("darwin", "x86_64"), ["pybullet"], "mujoco", "--robot pybullet.*not built for Intel"),
        (("darwin", "arm64"), ["mujoco"], "pybullet", "--robot mujoco.*conda-forge pybullet`"),
    ],
)
def test_a_missing_engine_is_named_with_a_command_that_works_on_that_computer(
    monkeypatch, computer, installed, robot, advice
):
    find_spec, run = importlib.util.find_spec, robomdp.run

    def find_installed(name, *rest):
        return (name in installed or None) if name in ENGINES else find_spec(name, *rest)

    monkeypatch.setattr(importlib.util, "find_spec", find_installed)
    monkeypatch.setattr("robomdp.robots.sim.engines.sys", SimpleNamespace(platform=computer[0]))
    monkeypatch.setattr(platform, "machine", lambda: computer[1])
    with pytest.raises(ConfigError, match=advice):
        run("tripod", robot=robot, steps=1)
