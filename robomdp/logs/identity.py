"""Which robot made a log.

A simulated robot is identified by its body and its physics. A real one is identified by its device
and its kinematics. Its mass, lag and limits do not count: they are estimates, which a better config
may correct.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import BaseModel

HARDWARE = "hardware"
VIRTUAL = "virtual"
_ENGINE_KEYS = {
    "pybullet": ("physics_steps_per_tick", "solver_iterations"),
    "mujoco": ("mujoco_step_s",),
}
START_KEYS = ("start_angle_rad", "start_heading_rad")  # in [simulation], but not physics


class Identity(BaseModel, frozen=True):
    """What tells robots apart. A field is None if unknown or not applicable, and matches any."""

    kind: str  # an engine, "hardware", "virtual", or the name of a Gymnasium environment
    driver: str | None = None
    device: str | None = None  # the driver and the serial number
    kinematics: str | None = None  # a digest of the legs' joint origins and axes
    body: str | None = None  # a digest of all that the physics reads from the URDF
    urdf: str | None = None  # the CRC-32 of its text, which is compared if `body` is unknown
    meshes: str | None = None  # a digest of its collision meshes, if it has any
    physics: dict[str, Any] | None = None  # by config key; an absent key has its default

    @classmethod
    def from_config(cls, robot: str, config: Mapping[str, Any], simulated: bool) -> Self:
        """The part of the identity that follows from a robot's name and `Config.portable`."""
        is_engine = robot in _ENGINE_KEYS
        return cls(
            kind=robot if is_engine or robot == VIRTUAL else HARDWARE,  # a port may be renamed
            driver=None if is_engine else (config.get("hardware") or {}).get("driver"),
            urdf=config["body"]["urdf"].rpartition("#")[2] if simulated else None,
            physics=_physics(robot, config) if simulated else None,
        )

    @classmethod
    def inferred(cls, robot: str, config: Mapping[str, Any]) -> Self:
        """For a header that stores no identity."""
        if not config.keys() >= {"body", "servo", "simulation", "timing"}:
            return cls(kind=robot)
        return cls.from_config(robot, config, simulated=robot in (*_ENGINE_KEYS, VIRTUAL))

    @property
    def name(self) -> str:
        """Such as "mujoco-3fa9c2" or "chica-E661-07be41"."""
        text = json.dumps(self.model_dump(exclude_none=True), sort_keys=True)
        return f"{self.device or self.kind}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"

    @property
    def is_engine(self) -> bool:
        return self.kind in _ENGINE_KEYS

    def difference(self, other: "Identity") -> str | None:
        """Say how two robots differ, such as "body (3fa9c2 against 07be41)", if they do."""
        differences = self.differences(other).items()
        parts = [f"{aspect} ({ours} against {theirs})" for aspect, (ours, theirs) in differences]
        return ", ".join(parts) or None

    def differences(self, other: "Identity") -> dict[str, tuple[Any, Any]]:
        """Our value and theirs, by aspect."""
        if self.kind != other.kind:
            return {"kind": (self.kind, other.kind)}
        both_have_body = self.body and other.body
        pairs = {
            "driver": (self.driver, other.driver),
            "device": (self.device, other.device),
            "kinematics": (self.kinematics, other.kinematics),
            "meshes": (self.meshes, other.meshes),
            "body": (self.body, other.body) if both_have_body else (self.urdf, other.urdf),
        }
        if self.physics and other.physics:
            for key in self.physics | other.physics:
                pairs[key] = self.physics.get(key, "default"), other.physics.get(key, "default")
        return {key: pair for key, pair in pairs.items() if None not in pair and pair[0] != pair[1]}


def group_by_robot(identities: Sequence[Identity]) -> list[list[Identity]]:
    """Sort distinct identities into a list for each robot, the most complete one first.

    An older log's identity has fewer fields. If it fits several robots, it gets its own list.
    """
    groups: list[list[Identity]] = []
    for identity in sorted(identities, key=lambda one: -len(one.model_dump(exclude_none=True))):
        matching = [group for group in groups if not any(map(identity.differences, group))]
        if len(matching) == 1:
            matching[0].append(identity)
        else:
            groups.append([identity])
    return groups


def _physics(robot: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """The config values that change how this simulated robot moves."""
    unused = set(START_KEYS)
    for engine, keys in _ENGINE_KEYS.items():
        if robot not in (engine, VIRTUAL):
            unused.update(keys)
    simulation = {key: value for key, value in config["simulation"].items() if key not in unused}
    simulation["disabled_legs"] = sorted(set(simulation.get("disabled_legs", ())))
    return {
        **{f"simulation.{key}": value for key, value in simulation.items()},
        **{f"servo.{key}": value for key, value in config["servo"].items()},
        "timing.tick_s": config["timing"]["tick_s"],
    }
