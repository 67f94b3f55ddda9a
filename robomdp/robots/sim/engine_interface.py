"""What a physics engine provides. All else is written once, for every engine."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from robomdp.robots.motor import Motors

GRAVITY_M_S2 = 9.81


@dataclass(frozen=True)
class InitialConditions:
    """The conditions drawn for one episode."""

    angles_rad: np.ndarray
    heading_rad: float
    friction: float
    mass_scale: float = 1.0
    position_m: tuple[float, float] = (0.0, 0.0)
    motors: Motors | None = None  # of the motor model, for their rotors' inertia and friction


class GroundTruth(NamedTuple):
    """An engine's exact state at the end of each tick."""

    angles_rad: np.ndarray  # [robot, tick, joint]
    velocities_rad_s: np.ndarray  # [robot, tick, joint]
    foot_forces_n: np.ndarray  # [robot, tick, foot], normal to the floor
    pose: np.ndarray  # [robot, tick, 6]
    # [robot, tick, joint]: the mean over the tick, before friction. Only the motor model has it.
    motor_torques_nm: np.ndarray | None = None

    @classmethod
    def join(cls, parts: list["GroundTruth"]) -> "GroundTruth":
        """The ticks of all parts, one after the other."""
        by_field = zip(*parts, strict=True)
        return cls._make(None if field[0] is None else np.hstack(field) for field in by_field)

    def last_tick(self) -> "GroundTruth":
        return GroundTruth._make(field if field is None else field[:, -1:] for field in self)


class Engine(Protocol):
    """Bare physics for a batch of robots, each in a world of its own.

    Rigid servos move it with `track`. With the motor model its joints have only the rotors' inertia
    and dry friction, and `step` moves it.
    """

    name: str
    steps_per_tick: int

    def place(self, robot: int, start: InitialConditions) -> None:
        """Forget this robot's past, and set it on the floor."""

    def push(self, forces_n: np.ndarray) -> None:
        """Keep `forces_n[robot, 3]` on each torso's origin, until the next `push` or `place`."""

    def put_torso(self, robot: int, pose: np.ndarray) -> None:
        """Move the torso to this pose and bring it to rest, as a hand would. The joints go on."""

    def shift_foot(self, robot: int, leg: int, shift_m: np.ndarray) -> None:
        """Move the shapes of a leg's last link within its frame, until the next `place`."""

    def track(
        self, robots: np.ndarray, path_rad: np.ndarray, torques_nm: np.ndarray
    ) -> GroundTruth:
        """Drive these robots through `path_rad[robot, tick, joint]` with limited torques.

        `torques_nm[robot, joint]` are the limits.
        """

    def step(self, robots: np.ndarray, torques_nm: np.ndarray) -> None:
        """Take one physics step with `torques_nm[robot, joint]` on these robots' joints."""

    def joint_states(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The angles and the velocities, each as `[robot, joint]`."""

    def foot_forces_and_poses(self, robots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The forces of the last physics step as `[robot, foot]`, and the poses `[robot, 6]`."""

    def close(self) -> None: ...
