"""What served worlds take of a server's memory, against what its budget charges for them.

Each case starts `robomdp serve`, opens worlds until it has enough or is refused, and steps them.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import trimesh

from benchmarks.rates import print_table
from robomdp.envs.opening import open_world
from robomdp.errors import ServiceError
from robomdp.files import configs_folder
from robomdp.runtime.world import World
from robomdp.service.client.connection import Connection
from robomdp.service.server.worlds import ServedWorlds
from robomdp.service.v1 import robomdp_pb2 as pb

MESH = "mesh.toml"
CHANNELS = "channels.toml"
# The engine, the config, the robots in a world, and the worlds to ask for.
CASES = [
    ("mujoco", "hexapod", 256, 32),
    ("pybullet", "hexapod", 16, 32),
    ("mujoco", "hexapod", 1, 32),
    ("mujoco", "rough", 1, 32),
    ("mujoco", CHANNELS, 256, 4),
    ("mujoco", MESH, 1, 32),
    ("pybullet", "hexapod", 1, 32),
    ("pybullet", "rough", 1, 32),
    ("pybullet", MESH, 1, 32),
]
QUICK_CASES = [
    ("mujoco", CHANNELS, 256, 1),
    ("mujoco", "hexapod", 64, 3),
    ("pybullet", "hexapod", 2, 2),
]


def write_mesh_config(folder: Path) -> None:
    """The bundled hexapod, whose torso collides as a mesh of 4 MB."""
    trimesh.creation.icosphere(6, radius=0.03).export(folder / "ball.stl")
    urdf = (configs_folder() / "hexapod.urdf").read_text()
    box = '<collision><geometry><box size="0.25 0.13 0.04"/>'
    mesh = '<collision><geometry><mesh filename="ball.stl"/>'
    (folder / "mesh.urdf").write_text(urdf.replace(box, mesh))
    (folder / MESH).write_text('extends = "hexapod"\n[body]\nurdf = "mesh.urdf"\n')


def write_channels_config(folder: Path) -> None:
    """The bundled hexapod, logging every channel that a simulator has."""
    with open_world("mujoco") as world:
        names = list(world.task.channels(world.robot.info))
    (folder / CHANNELS).write_text(f'extends = "hexapod"\n[log]\nchannels = {json.dumps(names)}\n')


def charged_bytes(engine: str, config: str, robots: int) -> int:
    with closing(ServedWorlds(engine, config)) as worlds:
        return worlds.memory_bytes(robots)


@contextmanager
def served(engine: str, config: str, folder: Path) -> Iterator[tuple[str, psutil.Process]]:
    options = ["--robot", engine, "--config", config, "--listen", "127.0.0.1:0", "--json"]
    line = [
        sys.executable,
        "-m",
        "robomdp",
        "serve",
        *options,
        "--log",
        tempfile.mkdtemp(dir=folder),
    ]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"], psutil.Process(server.pid)
        finally:
            server.terminate()


def walk(world: World, rounds: int = 2) -> None:
    for _ in range(rounds):
        world.reset(range(world.count))
        for action in world.description.gaits["tripod"]:
            if world.step([action] * world.count).terminated.any():
                break


def measure(engine: str, config: str, robots: int, asked: int, folder: Path) -> tuple[int, int]:
    """How many worlds the server took, and by how many bytes it grew."""
    with served(engine, config, folder) as (url, server), ExitStack() as stack:
        first = stack.enter_context(open_world(url))  # so that imports and pools do not count
        walk(first)
        first.discard()
        before = server.memory_info().rss
        worlds = []
        with suppress(ServiceError):
            while len(worlds) < asked:
                worlds.append(stack.enter_context(open_world(url, count=robots)))
        for world in worlds:
            walk(world, 16 if config.endswith(CHANNELS) else 2)  # enough to fill the log's queue
        return len(worlds), server.memory_info().rss - before


def peak_over_turnover(rounds: int, robots: int, folder: Path) -> tuple[int, int]:
    """Worlds come and go, each on a new thread. Returns the peak growth and one world's charge."""
    with served("pybullet", "hexapod", folder) as (url, server), ExitStack() as stack:
        before = server.memory_info().rss
        peak = 0
        connection = stack.enter_context(closing(Connection(url)))
        release = threading.Event()
        stack.callback(release.set)
        silent = []
        for _ in range(rounds):
            with open_world(url, count=robots) as world:
                world.reset(range(robots))
                peak = max(peak, server.memory_info().rss)
            # A silent call occupies the thread that the closed world has freed.
            silent.append(connection.call("Control", iter(release.wait, True)))
            connection.call("Describe", pb.DescribeRequest())
        return peak - before, charged_bytes("pybullet", "hexapod", robots)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    cases = QUICK_CASES if quick else CASES
    rows = []
    shares = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_mesh_config(folder)
        write_channels_config(folder)
        for engine, label, robots, asked in filter(lambda case: find_spec(case[0]), cases):
            config = str(folder / label) if label in (MESH, CHANNELS) else label
            worlds, grown = measure(engine, config, robots, asked, folder)
            charged = worlds * charged_bytes(engine, config, robots)
            rows.append([engine, label, robots, f"{worlds} of {asked}", grown >> 20, charged >> 20])
            shares.append(grown / charged)
        if find_spec("pybullet") and not quick:
            grown, charged = peak_over_turnover(10, 16, folder)
            rows.append(["pybullet", "hexapod", 16, "10 in turn", grown >> 20, charged >> 20])
            shares.append(grown / charged)
    print_table(["Engine", "Config", "Robots", "Worlds", "Measured, MiB", "Charged, MiB"], rows)
    assert max(shares) <= 1, "worlds take more than they are charged"


if __name__ == "__main__":
    main()
