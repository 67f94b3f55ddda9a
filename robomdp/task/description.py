"""What a client needs to know about a task, and the check of its actions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from robomdp.channels import Channel
from robomdp.config.steps import StepsConfig
from robomdp.display import Displayable
from robomdp.errors import ActionError
from robomdp.estimation.bank.conditions import condition_names
from robomdp.estimation.discretize.grid import Grid
from robomdp.logs.header import Header, Meaning
from robomdp.robots.body.kinematics import Body
from robomdp.task.actions import FEET
from robomdp.task.command import COMMAND
from robomdp.task.fault_steps import FaultStepTable
from robomdp.task.mirror import Mirror
from robomdp.task.step_table import StepTable
from robomdp.terms.observations import Entry


@dataclass(frozen=True)
class Kinematics:
    """Enough of a body's geometry for a client that has no URDF.

    Flat arrays, in the torso's frame. A state begins with the angles of these joints.
    """

    stand_feet_m: tuple[float, ...]  # [foot, 3]
    stand_rad: tuple[float, ...]  # [joint]
    slopes_m_rad: tuple[float, ...]  # [joint, foot, 3]: how joints move feet, near standing
    offsets_m: tuple[float, ...]  # [action, foot, 3]: where finite actions send feet, from standing

    @classmethod
    def of(cls, body: Body, offsets_m: np.ndarray) -> Self:
        is_own = body.leg_of_joint[:, None] == np.arange(len(body.leg_names))
        slopes = body.jacobian(body.stand_rad)[:, None] * is_own[..., None]
        arrays = body.stand_feet_m, body.stand_rad, slopes, offsets_m
        return cls(*(tuple(array.ravel().tolist()) for array in arrays))


@dataclass(frozen=True, repr=False)
class Description(Displayable):
    """A task on one kind of robot: its states, actions, timing and channels.

    Environments have one as `description`, and `Client.describe` returns a server's.

    Attributes:
        header: The header of the task's logs, with the resolved config.
        entries: The name, unit, bounds and source of each number of the state.
        action_set: "feet", "joints", or the name of a gait that has actions of its own.
        action_bounds_rad: The lowest and highest target of each joint. Empty for finite actions.
        gaits: The scripted gaits that these actions can walk, as cycles of actions.
        tick_s: Servos get a new target this often, in s.
        ticks_per_step: The policy chooses an action after this many ticks.
        max_steps: Episodes are truncated after this many steps, or None.
        is_hardware: Whether the robot is real or virtual hardware, which runs on the wall clock.
        max_distance_m: How far hardware may walk before it must be brought back, in m.
        speed_source: Whether reported speeds are "true", "measured" or "estimated".
        turning_source: The same for sideways speeds and turning rates.
        kinematics: The standing pose, and how joints and actions move the feet.
        mirror: The left-right mirror image of a state, or None if the body is not symmetric.

    Example:
        >>> import gymnasium
        >>> with gymnasium.make("robomdp/Hexapod-v0", robot="mujoco") as env:
        ...     description = env.unwrapped.description
        >>> description.step_s, description.entries[0].name
        (0.2, 'left_front_hip_angle')
    """

    header: Header
    entries: tuple[Entry, ...]
    action_set: str
    action_bounds_rad: tuple[tuple[float, float], ...]
    gaits: dict[str, tuple[int, ...]]
    tick_s: float
    ticks_per_step: int
    max_steps: int | None
    is_hardware: bool
    max_distance_m: float | None
    speed_source: str
    turning_source: str
    kinematics: Kinematics
    mirror: Mirror | None

    @property
    def meaning(self) -> Meaning:
        """The names and units of states and actions."""
        return self.header.meaning

    @property
    def channels(self) -> tuple[Channel, ...]:
        """Those that each step carries, into the log and over the wire."""
        return self.header.channels

    @property
    def step_s(self) -> float:
        """The length of a step, in s."""
        return round(self.tick_s * self.ticks_per_step, 9)

    @cached_property
    def grid(self) -> Grid:
        """The config's grid, which maps states to cells."""
        return Grid(self.meaning.state_names, self.header.grid, self.header.summaries)

    @cached_property
    def steps(self) -> StepTable | None:
        """The strides of a tuned config's actions, and hardware's speed cap. None for others."""
        config = self.header.config
        if "steps" not in config or self.action_set != FEET:
            return None
        is_capped = self.is_hardware and config["hardware"]
        return StepTable(
            StepsConfig.model_validate(config["steps"]),
            self.step_s,
            np.reshape(self.kinematics.stand_feet_m, (-1, 3)),
            config["hardware"]["max_speed_m_s"] if is_capped else math.inf,
        )

    @cached_property
    def fault_steps(self) -> FaultStepTable | None:
        """The further actions of a config with fault gaits. None for others."""
        if not (self.steps and self.header.config["steps"].get("fault_gaits")):
            return None
        steps = StepsConfig.model_validate(self.header.config["steps"])
        return FaultStepTable(steps, self.header.foot_names, self.steps)

    @cached_property
    def strides(self) -> np.ndarray:
        """`[action, 3]` of a tuned config, with the steps of its fault gaits."""
        return np.vstack([table.strides for table in (self.steps, self.fault_steps) if table])

    @cached_property
    def allowed_actions(self) -> np.ndarray:
        """`[action]` of a tuned config: whether it keeps within hardware's speed cap."""
        return np.hstack([table.allowed for table in (self.steps, self.fault_steps) if table])

    @property
    def conditions(self) -> tuple[str, ...]:
        """The names of the conditions that a belief is over. Empty with no fault gaits."""
        return condition_names(self.header.foot_names) if self.fault_steps else ()

    @property
    def is_steerable(self) -> bool:
        """Whether its actions are steps, and its reward asks for a commanded velocity."""
        return self.steps is not None and COMMAND in self.channels

    @cached_property
    def action_limits_rad(self) -> np.ndarray:
        """`[2, joint]`: the lowest and the highest targets."""
        return np.array(self.action_bounds_rad, np.float32).T

    def overview(self) -> dict[str, object]:
        actions = len(self.meaning.action_names)
        return {
            "Robot": self.header.robot,
            "State": f"{len(self.entries)} numbers",
            "Actions": actions if self.meaning.finite_actions else f"{actions} joint targets",
            "Step": f"{self.step_s:g} s, in {self.ticks_per_step} ticks",
            "Episodes": f"at most {self.max_steps} steps" if self.max_steps else "no time limit",
            "Reward": self.header.reward,
            "Channels": ", ".join(channel.name for channel in self.channels),
        }

    def checked(self, actions: object, count: int) -> np.ndarray:
        """A copy of `actions`, which must hold a valid action for each of `count` robots."""
        try:
            given = np.array(actions, np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ActionError(f"The action {actions!r} is not numeric. {self._remedy}") from error
        shape = () if self.meaning.finite_actions else (len(self.meaning.action_names),)
        if given.shape != (count, *shape):
            has_one_for_each = given.shape[:1] == (count,)
            found = given.shape[1:] if has_one_for_each else f"{given.shape} for {count} robots"
            raise ActionError(f"The action has shape {found}. {self._remedy}")
        if self.meaning.finite_actions:
            for action in given.tolist():
                if not (0 <= action < len(self.meaning.action_names) and action.is_integer()):
                    raise ActionError(f"There is no action {action:g}. {self._remedy}")
            return given.astype(np.int32)
        targets = given.clip(-1e30, 1e30).astype(np.float32)  # with no warning of overflow
        low, high = self.action_limits_rad
        valid = (low <= targets) & (targets <= high)
        if not valid.all():
            robot, joint = np.argwhere(~valid)[0]
            raise ActionError(
                f"{self.meaning.action_names[joint]} is {given[robot, joint]:g}. "
                f"Give an angle from {low[joint]:g} to {high[joint]:g} rad."
            )
        return targets

    @property
    def _remedy(self) -> str:
        size = len(self.meaning.action_names)
        if self.meaning.finite_actions:
            return f"Give a whole number from 0 to {size - 1}."
        return f"Give {size} joint angles in rad."
