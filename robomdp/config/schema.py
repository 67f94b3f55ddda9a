"""The keys of a config, their allowed values and their descriptions.

docs/reference/config.md is generated from the descriptions and from the sections' docstrings.
"""

import itertools
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, field_validator, model_validator

from robomdp.config.hardware import MIN_CARRIED_WEIGHT, HardwareConfig
from robomdp.config.imu import ImuConfig
from robomdp.config.section import (
    ConfigSection,
    Count,
    Limit,
    Number,
)
from robomdp.config.servo import ServoConfig
from robomdp.config.simulation import SimulationConfig
from robomdp.config.steps import StepsConfig
from robomdp.config.tracker import TrackerConfig
from robomdp.display import Displayable
from robomdp.errors import unknown
from robomdp.terms.rewards import REWARD_TERMS

VERSION = 1
MAX_ACTIONS = 65_536
# The sections that describe a sensor, and the key of [sensing] that each measures.
MEASURED_BY = {"tracker": "speed", "imu": "orientation"}

Length = Annotated[Number, Field(ge=-1000, le=1000)]
Angle = Annotated[Number, Field(ge=-1000, le=1000)]
Speed = Annotated[Number, Field(ge=-1000, le=1000)]


class LegConfig(ConfigSection):
    """One leg: the chain of joints from the torso to a link."""

    link: str = Field(description="The name of the leg's last link in the URDF.")
    foot_m: tuple[Length, Length, Length] = Field(
        default=(0, 0, 0), description="The position of the foot in the frame of `link`, in m."
    )
    stand_rad: tuple[Angle, ...] = Field(
        description="The standing angle of each joint, from the torso outward, in rad."
    )


def urdf_label(urdf: Path) -> str:
    """The file's name and checksum, which stand for it in a log."""
    without_whitespace = b"".join(urdf.read_bytes().split())
    return f"{urdf.name}#{zlib.crc32(without_whitespace):08x}"


class BodyConfig(ConfigSection):
    """The robot's links and joints. `robomdp init` writes this section for your own robot."""

    urdf: FilePath = Field(description="The URDF file, relative to the config's folder.")
    legs: dict[str, LegConfig] = Field(
        min_length=1, description="The legs by name. Their order sets the order of the joints."
    )


class TimingConfig(ConfigSection):
    """The servos get a new target every tick, and the policy chooses an action every step."""

    tick_s: Annotated[Number, Field(ge=0.001, le=0.1)] = Field(
        description="The time between two targets for the servos, in s."
    )
    ticks_per_step: Annotated[Count, Field(le=500)] = Field(
        description="The number of ticks for which one action lasts."
    )
    ticks_per_reading: Count = Field(
        default=1,
        description="The number of ticks between two readings of the joints. Raise it for a slow "
        "bus. The joints are always read at the end of a step.",
    )

    @property
    def step_s(self) -> float:
        return round(self.tick_s * self.ticks_per_step, 9)


class SensingConfig(ConfigSection):
    """Where each part of the state comes from. A part that is absent is left out of the state."""

    angles: Literal["measured", "commanded"] = Field(
        description="The source of the joint angles. Commanded angles are computed from the "
        "targets by the servo model."
    )
    velocities: Literal["measured", "estimated", "absent"] = Field(
        description="The source of the joint velocities. Estimates are differences of the angles."
    )
    contacts: Literal["measured", "estimated", "load", "absent"] = Field(
        description="The source of the foot contacts. Estimates take the lowest feet to be down. "
        'With `"load"`, bus servos tell which feet carry weight, and other robots estimate.'
    )
    orientation: Literal["measured", "absent"] = Field(
        description="The source of the torso's roll and pitch."
    )
    speed: Literal["measured", "estimated"] = Field(
        description="The source of the torso's velocity. Estimates come from leg odometry. The "
        "reward uses it, and the state does not."
    )


class PositionConfig(ConfigSection):
    """The offset of a foot from where it stands, in the torso's frame."""

    forward_m: Length = Field(default=0, description="The offset forward, in m.")
    left_m: Length = Field(default=0, description="The offset to the left, in m.")
    up_m: Length = Field(default=0, description="The offset upward, in m.")
    turn_rad: Angle = Field(
        default=0, description="An anticlockwise rotation about the torso's centre, in rad."
    )


class ActionsConfig(ConfigSection):
    """An action sends each group of legs to one position.

    Two groups and four positions make 4 × 4 = 16 actions.
    """

    groups: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(
        min_length=1, description="For each group, the names of the legs that move together."
    )
    positions: dict[str, PositionConfig] = Field(
        min_length=1, max_length=32, description="The positions that a group can go to, by name."
    )

    @property
    def count(self) -> int:
        """The number of actions."""
        return len(self.positions) ** len(self.groups)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.count > MAX_ACTIONS:
            raise ValueError(
                f"These make {self.count} actions, and the limit is {MAX_ACTIONS}. "
                "Use fewer groups or positions."
            )
        return self


class StateConfig(ConfigSection):
    """What the state holds besides the latest sensor readings."""

    history: Annotated[int, Field(strict=True, ge=0, le=32)] = Field(
        description="The number of earlier steps whose states and actions the state also holds."
    )


class GridConfig(ConfigSection):
    """The default grid, which turns the continuous state into a discrete one."""

    edges: dict[str, Annotated[list[Number], Field(min_length=1)]] = Field(
        description="For each state entry, summary or feature that the grid uses: the edges "
        "between its bins, in ascending order and in that entry's unit. A config with `[steps]` "
        "has a bin for each stride unless it gives edges.",
    )

    @field_validator("edges")
    @classmethod
    def _check_order(cls, edges: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, values in edges.items():
            if any(low >= high for low, high in itertools.pairwise(values)):
                raise ValueError(f"{name} = {values} does not ascend. Sort it, with no repeats.")
        return edges


class RewardConfig(ConfigSection, extra="allow"):
    """The reward is a weighted sum of terms. A key with the name of a term gives its weight.

    A term is computed and logged if the config names it, even with a weight of zero.
    """

    # The weights. `REWARD_TERMS` has their names and descriptions.
    __pydantic_extra__: dict[str, Number] = Field(init=False)
    min_feet_down: Count = Field(
        description="The robot counts as supported while at least this many feet are down."
    )
    function: str | None = Field(
        default=None,
        description='Your own reward, as `"file.py:function"`. It replaces the weighted sum.',
    )

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*(term.name for term in REWARD_TERMS), *cls.model_fields]

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.__pydantic_extra__)


class EpisodeConfig(ConfigSection):
    """When an episode ends, how its rewards add up, and what the robot is asked to do."""

    max_steps: Count | Literal["unlimited"] = Field(
        description='The number of steps after which an episode is truncated, or `"unlimited"`.'
    )
    fall_tilt_rad: Limit = Field(
        description="The episode ends in a fall when the torso tilts further than this, in rad."
    )
    discount: Annotated[Number, Field(ge=0, lt=1)] = Field(
        description="The discount factor γ for each step."
    )
    command: tuple[Speed, Speed, Speed] | None = Field(
        default=None,
        description="The commanded velocity: m/s forward, m/s to the left and rad/s to the left. "
        "The reward terms `velocity_error` and `turn_error` use it. By default it is top speed "
        "forward in a config with `[steps]`, and zero in others.",
    )

    @field_validator("max_steps", mode="before")
    @classmethod
    def _refuse_other_text(cls, steps: object) -> object:
        if isinstance(steps, str) and steps != "unlimited":
            raise ValueError(f'It is the text {steps!r}. Write a whole number, or "unlimited".')
        return steps


class LogConfig(ConfigSection):
    """What a log holds besides states, actions and rewards."""

    channels: tuple[str, ...] | None = Field(
        default=None,
        description='The channels to log besides the contacts and the pose, such as `["targets", '
        '"angles"]`. By default, hardware logs all that it offers, and a simulator logs no others.',
    )


class Config(Displayable, ConfigSection):
    """A robot and its task, validated and read-only. `load_config` makes one.

    Each attribute is one section of the TOML file. docs/reference/config.md lists the keys.

    Attributes:
        version: The version of the config format.
        body: The URDF file and the legs.
        servo: The servo model.
        timing: The length of a tick and of a step.
        sensing: Which parts of the state are measured, estimated or absent.
        simulation: The simulated physics and sensor noise.
        actions: The groups of legs and the foot positions.
        steps: The steps that take the place of those positions, or None in an untuned config.
        state: How much history the state holds.
        features: Your own entries of the state.
        grid: The bins of the discrete state.
        reward: The weights of the reward's terms.
        episode: The step limit, the discount and the command.
        log: The channels to log.
        hardware: The driver and its safety limits, or None if the robot is only simulated.
        tracker: What measures a real robot's pose, or None.
        imu: The IMU that measures a real robot's tilt, or None.

    Example:
        >>> import robomdp
        >>> config = robomdp.load_config("hexapod")
        >>> config.timing.tick_s, config.timing.ticks_per_step
        (0.02, 10)
    """

    version: int = Field(description="The version of the config format.")
    body: BodyConfig = Field(description="The URDF file and the legs.")
    servo: ServoConfig = Field(description="The servo model.")
    timing: TimingConfig = Field(description="The length of a tick and of a step.")
    sensing: SensingConfig = Field(description="The source of each part of the state.")
    simulation: SimulationConfig = Field(description="The simulated physics and sensor noise.")
    actions: ActionsConfig = Field(description="The groups of legs and the foot positions.")
    steps: StepsConfig | None = Field(
        default=None, description="Steps as actions, in place of the foot positions."
    )
    state: StateConfig = Field(description="How much history the state holds.")
    features: dict[str, str] = Field(
        description='Your own features, each as `name = "file.py:function"`. They are appended '
        "to the state."
    )
    grid: GridConfig = Field(description="The bins of the discrete state.")
    reward: RewardConfig = Field(description="The weights of the reward's terms.")
    episode: EpisodeConfig = Field(description="The step limit, the discount and the command.")
    log: LogConfig = Field(default=LogConfig(), description="The channels to log.")
    hardware: HardwareConfig | None = Field(
        default=None, description="The driver of a real robot, and its safety limits."
    )
    tracker: TrackerConfig | None = Field(
        default=None, description="A camera or a function that measures a real robot's pose."
    )
    imu: ImuConfig | None = Field(
        default=None, description="An IMU that measures a real robot's tilt."
    )

    @model_validator(mode="after")
    def _check_leg_names(self) -> Self:
        grouped = [leg for legs in self.actions.groups.values() for leg in legs]
        legs_by_key = {
            "actions.groups": grouped,
            "simulation.disabled_legs": self.simulation.disabled_legs,
            "simulation.weak_legs": list(self.simulation.weak_legs),
            "simulation.faults": [fault.leg for fault in self.simulation.faults],
            "hardware.released_legs": self.hardware.released_legs if self.hardware else (),
        }
        for key, legs in legs_by_key.items():
            for leg in legs:
                if leg not in self.body.legs:
                    raise ValueError(f"{key}: {unknown('leg', leg, self.body.legs)}")
        for leg in grouped:
            if grouped.count(leg) > 1:
                raise ValueError(f"actions.groups names '{leg}' twice. Put it in one group.")
        return self

    @model_validator(mode="after")
    def _check_grid_and_steps(self) -> Self:
        if not self.steps and not self.grid.edges:
            raise ValueError("grid.edges is empty. Give the edges of at least one feature.")
        groups = self.actions.groups.values()
        if self.steps and (len(groups) != 2 or sum(map(len, groups)) < len(self.body.legs)):
            raise ValueError(
                f"[steps] needs two groups that take turns, and actions.groups is "
                f"{self.actions.groups}. Put each leg in one of two groups."
            )
        return self

    @model_validator(mode="after")
    def _check_fault_gaits(self) -> Self:
        working = len(self.body.legs) - 1
        for leg, gait in (self.steps.fault_gaits if self.steps else {}).items():
            if leg not in self.body.legs:
                raise ValueError(f"steps.fault_gaits: {unknown('leg', leg, self.body.legs)}")
            if not len(gait.phases) == len(gait.shifts_m) == working:
                raise ValueError(
                    f"steps.fault_gaits.{leg} has {len(gait.phases)} phases and "
                    f"{len(gait.shifts_m)} shifts. Give {working} of each, one for each other leg."
                )
        return self

    @model_validator(mode="after")
    def _check_sparse_readings(self) -> Self:
        has_own_tilt = self.sensing.orientation == "measured" and not self.imu
        needs_every_tick = self.sensing.contacts == "measured" or has_own_tilt
        if needs_every_tick and self.timing.ticks_per_reading > 1:
            raise ValueError(
                "Measured contacts and orientation are needed at every tick. Set "
                "timing.ticks_per_reading = 1."
            )
        return self

    @model_validator(mode="after")
    def _check_sensors_are_used(self) -> Self:
        for section, key in MEASURED_BY.items():
            source = getattr(self.sensing, key)
            if getattr(self, section) and source != "measured":
                raise ValueError(
                    f'sensing.{key} is "{source}", but [{section}] measures it. Remove one of them.'
                )
        return self

    def portable(self) -> dict[str, Any]:
        """The settings as JSON data that is the same on every machine.

        Paths are cut down to file names, and the URDF's name is followed by its checksum.
        """
        data = self.model_dump(mode="json")
        # Older logs and servers lack these keys, and must compare equal to their defaults.
        if self.timing.ticks_per_reading == 1:
            del data["timing"]["ticks_per_reading"]
        data |= self.model_dump(mode="json", include={"servo", "simulation"}, exclude_defaults=True)
        if self.episode.command is None:
            del data["episode"]["command"]
        if self.steps is None:
            del data["steps"]
            (data["hardware"] or {}).pop("max_speed_m_s", None)  # it caps only steps
        if self.log.channels is None:
            del data["log"]
        for section in MEASURED_BY:
            if data[section] is None:
                del data[section]
        if self.hardware and self.hardware.min_carried_weight == MIN_CARRIED_WEIGHT:
            del data["hardware"]["min_carried_weight"]
        for key in ("on_fault", "released_legs") if self.hardware else ():
            if getattr(self.hardware, key) == HardwareConfig.model_fields[key].default:
                del data["hardware"][key]
        data["body"]["urdf"] = urdf_label(self.body.urdf)
        data["features"] = {name: Path(code).name for name, code in self.features.items()}
        data["reward"]["function"] = self.reward.function and Path(self.reward.function).name
        return data

    def overview(self) -> dict[str, object]:
        """The main settings by label, with their units."""
        legs = self.body.legs.values()
        joints = sum(len(leg.stand_rad) for leg in legs)
        timing = self.timing
        sources = [f"{part} {source}" for part, source in self.sensing.model_dump().items()]
        terms = [f"{weight:+g} {name}" for name, weight in self.reward.weights.items() if weight]
        return {
            "body": f"{self.body.urdf.name}: {len(legs)} legs, {joints} joints",
            "hardware": self.hardware.driver if self.hardware else None,
            "step": f"{timing.step_s:g} s: {timing.ticks_per_step} ticks of {timing.tick_s:g} s",
            "sensing": ", ".join(sources),
            "actions": self._actions_text(),
            "features": ", ".join(self.features) or None,
            "grid": ", ".join(self.grid.edges) or "a bin for each stride",
            "reward": self.reward.function or " ".join(terms) or "0",
            "episode": f"{self.episode.max_steps} steps, discount {self.episode.discount:g}",
        }

    def _actions_text(self) -> str:
        steps = self.steps
        if steps:
            return (
                f"steps of up to {steps.forward_m:g} m forward, {steps.left_m:g} m sideways "
                f"and {steps.turn_rad:g} rad, in {steps.levels} lengths"
            )
        actions = self.actions
        return (
            f"{actions.count}: each of the groups {', '.join(actions.groups)} goes to "
            f"one of {len(actions.positions)} positions"
        )

    def __str__(self) -> str:
        return repr(self)  # pydantic's own would list every key on one line
