"""The keys of a config and the values that they take."""

import itertools
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FilePath, field_validator, model_validator

from robomdp.config.hardware import Hardware
from robomdp.config.section import Count, Limit, NotNegative, Number, Positive, Range, Section
from robomdp.errors import unknown
from robomdp.terms.rewards import REWARD_TERMS

VERSION = 1
MAX_ACTIONS = 65_536

Length = Annotated[Number, Field(ge=-1000, le=1000)]
Angle = Annotated[Number, Field(ge=-1000, le=1000)]
Speed = Annotated[Number, Field(ge=-1000, le=1000)]
Spread = Annotated[NotNegative, Field(le=1000)]


class Leg(Section):
    link: str
    foot_m: tuple[Length, Length, Length] = (0, 0, 0)
    stand_rad: tuple[Angle, ...]


class BodyConfig(Section):
    urdf: FilePath
    legs: dict[str, Leg] = Field(min_length=1)


class ServoConfig(Section):
    lag_s: Annotated[NotNegative, Field(le=1000)]
    max_speed_rad_s: Limit
    max_acceleration_rad_s2: Annotated[Number, Field(ge=0.1, le=1e6)] | None = None
    max_torque_nm: Limit
    rotor_inertia_kg_m2: Annotated[NotNegative, Field(le=1000)]


class Timing(Section):
    tick_s: Annotated[Number, Field(ge=0.001, le=0.1)]
    ticks_per_step: Annotated[Count, Field(le=500)]
    ticks_per_reading: Count = 1

    @property
    def step_s(self) -> float:
        return round(self.tick_s * self.ticks_per_step, 9)


class Sensing(Section):
    angles: Literal["measured", "commanded"]
    velocities: Literal["measured", "estimated", "absent"]
    contacts: Literal["measured", "estimated", "absent"]
    orientation: Literal["measured", "absent"]
    speed: Literal["measured", "estimated"]


class Simulation(Section):
    physics_steps_per_tick: Annotated[Count, Field(le=1000)]
    solver_iterations: Annotated[Count, Field(le=10_000)]
    mujoco_step_s: Annotated[Number, Field(ge=1e-5, le=100)]
    friction: Range[Annotated[NotNegative, Field(le=10_000)]]
    mass_scale: Range[Annotated[Number, Field(ge=1e-4, le=10_000)]]
    lag_scale: Range[Annotated[NotNegative, Field(le=10_000)]]
    latency_s: Range[Annotated[NotNegative, Field(le=1)]]
    roughness_m: Annotated[NotNegative, Field(le=0.1)]
    foot_stiffness_n_m: Positive
    foot_damping_n_s_m: Positive
    contact_force_n: NotNegative
    start_angle_rad: Spread
    start_heading_rad: Spread
    angle_noise_rad: Spread
    velocity_noise_rad_s: Spread
    tilt_noise_rad: Spread
    disabled_legs: tuple[str, ...]


class Position(Section):
    forward_m: Length = 0
    left_m: Length = 0
    up_m: Length = 0
    turn_rad: Angle = 0


class Actions(Section):
    groups: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(min_length=1)
    positions: dict[str, Position] = Field(min_length=1, max_length=32)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if (count := len(self.positions) ** len(self.groups)) > MAX_ACTIONS:
            raise ValueError(
                f"These make {count} actions, and the limit is {MAX_ACTIONS}. "
                "Use fewer groups or positions."
            )
        return self


class StateConfig(Section):
    history: Annotated[int, Field(strict=True, ge=0, le=32)]


class GridConfig(Section):
    edges: dict[str, Annotated[list[Number], Field(min_length=1)]] = Field(min_length=1)

    @field_validator("edges")
    @classmethod
    def _check_order(cls, edges: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, values in edges.items():
            if any(low >= high for low, high in itertools.pairwise(values)):
                raise ValueError(f"{name} = {values} does not ascend. Sort it, with no repeats.")
        return edges


class RewardConfig(Section, extra="allow"):
    """Its other keys are the weights of the terms in `robomdp.terms.rewards`."""

    __pydantic_extra__: dict[str, Number] = Field(init=False)
    min_feet_down: Count
    function: str | None = None

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*(term.name for term in REWARD_TERMS), *cls.model_fields]

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.__pydantic_extra__)


class EpisodeConfig(Section):
    max_steps: Count | Literal["unlimited"]
    fall_tilt_rad: Limit
    discount: Annotated[Number, Field(ge=0, lt=1)]
    command: tuple[Speed, Speed, Speed] = (0.0, 0.0, 0.0)

    @field_validator("max_steps", mode="before")
    @classmethod
    def _name_the_word(cls, steps: object) -> object:
        if isinstance(steps, str) and steps != "unlimited":
            raise ValueError(f'It is the text {steps!r}. Write a whole number, or "unlimited".')
        return steps


class LogConfig(Section):
    channels: tuple[str, ...] | None = None


class Config(Section):
    version: int
    body: BodyConfig
    servo: ServoConfig
    timing: Timing
    sensing: Sensing
    simulation: Simulation
    actions: Actions
    state: StateConfig
    features: dict[str, str]
    grid: GridConfig
    reward: RewardConfig
    episode: EpisodeConfig
    log: LogConfig = LogConfig()
    hardware: Hardware | None = None

    @model_validator(mode="after")
    def _check_leg_names(self) -> Self:
        grouped = [leg for legs in self.actions.groups.values() for leg in legs]
        users = {
            "actions.groups": grouped,
            "simulation.disabled_legs": self.simulation.disabled_legs,
        }
        for key, legs in users.items():
            for leg in legs:
                if leg not in self.body.legs:
                    raise ValueError(f"{key}: {unknown('leg', leg, self.body.legs)}")
        if twice := [leg for leg in grouped if grouped.count(leg) > 1]:
            raise ValueError(f"actions.groups names '{twice[0]}' twice. Put it in one group.")
        return self

    @model_validator(mode="after")
    def _check_sparse_readings(self) -> Self:
        sensing = self.sensing
        if self.timing.ticks_per_reading > 1 and "measured" in (
            sensing.contacts,
            sensing.orientation,
        ):
            raise ValueError(
                "Measured contacts and orientation are needed at every tick. Set "
                "timing.ticks_per_reading = 1."
            )
        return self

    def portable(self) -> dict[str, Any]:
        """The settings as JSON data, equal across machines: files lose their folders."""
        data = self.model_dump(mode="json")
        # Logs and servers from before a key existed must compare equal where it has its default.
        if self.timing.ticks_per_reading == 1:
            del data["timing"]["ticks_per_reading"]
        if self.servo.max_acceleration_rad_s2 is None:
            del data["servo"]["max_acceleration_rad_s2"]
        if not any(self.episode.command):
            del data["episode"]["command"]
        if self.log.channels is None:
            del data["log"]
        urdf = self.body.urdf
        data["body"]["urdf"] = f"{urdf.name}#{zlib.crc32(b''.join(urdf.read_bytes().split())):08x}"
        data["features"] = {name: Path(code).name for name, code in self.features.items()}
        data["reward"]["function"] = self.reward.function and Path(self.reward.function).name
        return data
