"""The physics engines by name. Each loads only when it is chosen."""

import importlib.util
import platform
import sys

from robomdp.config import Config
from robomdp.config.simulation import SimulationConfig
from robomdp.errors import ConfigError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sim.rendering import Renderer
from robomdp.robots.sim.simulator import Simulator

ENGINES = ("pybullet", "mujoco")


def is_installed(engine: str) -> bool:
    return importlib.util.find_spec(engine) is not None


def default_engine() -> str:
    return next(filter(is_installed, ENGINES), ENGINES[0])


def require_engine(engine: str) -> None:
    if is_installed(engine):
        return
    installed = [name for name in ENGINES if is_installed(name)]
    if installed:
        raise ConfigError(
            f"{engine} is not installed. Use --robot {installed[0]}. {_how_to_install(engine)}"
        )
    raise ConfigError(
        "No physics engine is installed, and this needs one. A real robot and the analysis of "
        f"logs do not. {_how_to_install('mujoco')}"
    )


def _how_to_install(engine: str) -> str:
    conda = "`conda install -c conda-forge pybullet`"
    if engine == "pybullet":
        return f"pip has it only for Linux with Python 3.11; elsewhere, run {conda}."
    if (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        return f"MuJoCo is not built for Intel Macs, but pybullet is: run {conda}."
    return "To install MuJoCo, run `pip install mujoco`."


def open_simulator(engine: str, config: Config, body: Body, count: int = 1) -> Simulator:
    require_engine(engine)
    if engine == "mujoco":
        from robomdp.robots.sim.mujoco.engine import MujocoEngine

        return Simulator(config, body, MujocoEngine(config, body, count), count)
    from robomdp.robots.sim.pybullet.engine import BulletEngine

    return Simulator(config, body, BulletEngine(config, body, count), count)


def open_renderer(engine: str, body: Body, simulation: SimulationConfig) -> Renderer:
    require_engine(engine)
    if engine == "mujoco":
        from robomdp.robots.sim.mujoco.view import MujocoRenderer

        return MujocoRenderer(body, simulation)
    from robomdp.robots.sim.pybullet.view import BulletRenderer

    return BulletRenderer(body, simulation)
