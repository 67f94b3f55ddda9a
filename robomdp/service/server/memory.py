"""How much memory a served world takes. `python -m benchmarks.server_memory` checks the figures."""

import ctypes
import math
import sys

import numpy as np

from robomdp.config import Config
from robomdp.robots.body.urdf import Urdf
from robomdp.service.server.disk_space import MAX_QUEUED_CHANNEL_BYTES
from robomdp.task.description import Description
from robomdp.task.steps import CACHED_MOVES

_KIB = 1 << 10
_MIB = 1 << 20
# Growth of the resident set, as measured on Linux and rounded up.
_WORLD_BYTES = 5 * _MIB  # the thread, the log's buffers and MuJoCo's model, which robots share
_MUJOCO_ROBOT_BYTES = 24 * _KIB
_MUJOCO_TICK_BYTES = 3 * _KIB
_PYBULLET_ROBOT_BYTES = 40 * _MIB
_PYBULLET_ROUGH_ROBOT_BYTES = 165 * _MIB
_BYTES_PER_MESH_BYTE = 20  # an engine builds a hull and a tree for each collision mesh
_ROW_BYTES = 1 * _KIB  # without its channels
_ACTION_PAIR_BYTES = 32
_CACHE_ENTRY_BYTES = 512
_BYTES_PER_POLICY_BYTE = 4
_CHANNEL_COPIES = 6  # the queue of the log, the stages of writing it, and the reply


def world_bytes(engine: str, config: Config, count: int) -> int:
    mesh_bytes = _BYTES_PER_MESH_BYTE * _collision_mesh_bytes(config)
    if engine == "pybullet":  # each robot has a floor and meshes of its own
        is_rough = config.simulation.roughness_m > 0
        robot_bytes = _PYBULLET_ROUGH_ROBOT_BYTES if is_rough else _PYBULLET_ROBOT_BYTES
        return _WORLD_BYTES + count * (robot_bytes + mesh_bytes)
    robot_bytes = _MUJOCO_ROBOT_BYTES + config.timing.ticks_per_step * _MUJOCO_TICK_BYTES
    return _WORLD_BYTES + mesh_bytes + count * robot_bytes


def move_bytes(config: Config) -> int:
    """A tuned config's cache of moves. Worlds share it, but any one of them can fill it."""
    if not config.steps:
        return 0
    joints = sum(len(leg.stand_rad) for leg in config.body.legs.values())
    targets_bytes = config.timing.ticks_per_step * joints * np.dtype(float).itemsize
    return CACHED_MOVES * (targets_bytes + _CACHE_ENTRY_BYTES)


def channel_bytes(description: Description, count: int) -> int:
    """What a world needs in addition if its config lists `log.channels`."""
    if not description.header.config.get("log", {}).get("channels"):
        return 0
    return _CHANNEL_COPIES * (MAX_QUEUED_CHANNEL_BYTES + count * _channel_row_bytes(description))


def rollout_bytes(description: Description, count: int) -> int:
    """What a rollout needs in addition, for the rows of episodes that are run ahead."""
    waiting_rows = (count - 1) * (description.max_steps or 0)
    return waiting_rows * (_ROW_BYTES + _channel_row_bytes(description))


def policy_bytes(description: Description, file_bytes: int) -> int:
    """A policy inside the server. With steps it has a velocity for each pair of actions."""
    pairs = len(description.steps.strides) ** 2 if description.steps else 0
    return file_bytes * _BYTES_PER_POLICY_BYTE + pairs * _ACTION_PAIR_BYTES


def return_free_memory() -> None:
    """glibc keeps what a thread has freed for that thread, so closed worlds would add up."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):  # musl does not have it
            libc.malloc_trim(0)


def _channel_row_bytes(description: Description) -> int:
    return sum(
        math.prod(channel.shape(description.ticks_per_step)) * np.dtype(channel.dtype).itemsize
        for channel in description.channels
    )


def _collision_mesh_bytes(config: Config) -> int:
    return sum(path.stat().st_size for path in Urdf(config.body.urdf).collision_mesh_paths())
