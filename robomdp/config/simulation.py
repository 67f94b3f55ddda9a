"""The `[simulation]` section of a config."""

from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from robomdp.config.section import ConfigSection, Count, NotNegative, Number, Positive, Range
from robomdp.errors import unknown

Spread = Annotated[NotNegative, Field(le=1000)]
Offset = Annotated[Number, Field(ge=-10, le=10)]
Factor = Annotated[Number, Field(ge=0.01, le=100)]
# The key of [servo] that each factor multiplies.
SERVO_SCALES = {
    "lag_scale": "lag_s",
    "speed_scale": "max_speed_rad_s",
    "torque_scale": "max_torque_nm",
    "stiffness_scale": "stiffness_nm_rad",
    "backlash_scale": "backlash_rad",
    "dry_friction_scale": "dry_friction_nm",
    "rotor_inertia_scale": "rotor_inertia_kg_m2",
}
RIGID_SCALES = ("lag_scale", "speed_scale", "torque_scale")  # the others need the motor model
RANGE_KEYS = ("friction", "mass_scale", "latency_s", *SERVO_SCALES)
_CORRELATION_ROUNDING = 0.05  # an eigenvalue may be this far below 0


class SimulatedJointConfig(ConfigSection):
    """How one joint differs from the others, in the physics alone.

    Its factors multiply those of `[simulation]`.
    """

    lag_scale: Factor = Field(default=1.0, description="The factor on its lag.")
    speed_scale: Factor = Field(default=1.0, description="The factor on its top speed.")
    torque_scale: Factor = Field(default=1.0, description="The factor on its stall torque.")
    stiffness_scale: Factor = Field(default=1.0, description="The factor on its stiffness.")
    zero_rad: Annotated[Number, Field(ge=-0.5, le=0.5)] = Field(
        default=0.0,
        description="Its true angle, less the angle that its servo takes it for, in rad.",
    )


FaultKind = Literal["limp", "locked", "weak", "short"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)
_DEFAULT_SHARES = {"weak": 0.15, "short": 0.75}


class LegFault(ConfigSection):
    """A fault of one leg. Only the physics knows of it."""

    leg: str = Field(description="The name of the leg.")
    kind: FaultKind = Field(
        description="A limp leg's servos give no torque. A locked leg keeps the angles that it "
        "has. A weak leg keeps a share of its torque, and a short one of its last link's length."
    )
    at_s: Range[Annotated[NotNegative, Field(le=1e6)]] = Field(
        default=(0.0, 0.0), description="The range of its time from the start of an episode, in s."
    )
    share: Annotated[Number, Field(gt=0, le=1)] | None = Field(
        default=None,
        description="What a weak or a short leg keeps. By default 0.15 and 0.75.",
    )

    @property
    def share_kept(self) -> float:
        """Of the torque or the length. A limp leg keeps 0."""
        return self.share or _DEFAULT_SHARES.get(self.kind, 0.0)

    @model_validator(mode="after")
    def _check_share(self) -> Self:
        if self.share is not None and self.kind not in _DEFAULT_SHARES:
            raise ValueError(f"A {self.kind} leg takes no share. Remove it, or make the leg weak.")
        return self


class SimulationConfig(ConfigSection):
    """The simulated physics and sensors.

    Each episode draws a value from every `[low, high]` range. One number in place of a range
    holds the value fixed.
    """

    physics_steps_per_tick: Annotated[Count, Field(le=1000)] = Field(
        description="pybullet only: the number of physics steps in a tick. The motor model "
        "raises it as far as it needs."
    )
    solver_iterations: Annotated[Count, Field(le=10_000)] = Field(
        description="pybullet only: the number of solver iterations in a physics step. "
        "The motor model takes more where it needs them."
    )
    mujoco_step_s: Annotated[Number, Field(ge=1e-5, le=100)] = Field(
        description="MuJoCo only: a tick is split into physics steps of at most this time, in s. "
        "The motor model shortens them as far as it needs."
    )
    friction: Range[Annotated[NotNegative, Field(le=10_000)]] = Field(
        description="The range of the coefficient of friction between the feet and the floor."
    )
    mass_scale: Range[Annotated[Number, Field(ge=1e-4, le=10_000)]] = Field(
        description="The range of a factor that multiplies every mass, the payload's too."
    )
    lag_scale: Range[Annotated[NotNegative, Field(le=10_000)]] = Field(
        description="The range of a factor that multiplies `servo.lag_s` in the physics. "
        "Commanded angles are computed without it."
    )
    speed_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="The same for `servo.max_speed_rad_s`."
    )
    torque_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="The same for `servo.max_torque_nm`."
    )
    stiffness_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="Motor model: the same for `servo.stiffness_nm_rad`."
    )
    backlash_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="Motor model: the same for `servo.backlash_rad`."
    )
    dry_friction_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="Motor model: the same for `servo.dry_friction_nm`."
    )
    rotor_inertia_scale: Range[Factor] = Field(
        default=(1.0, 1.0), description="Motor model: the same for `servo.rotor_inertia_kg_m2`."
    )
    latency_s: Range[Annotated[NotNegative, Field(le=1)]] = Field(
        description="The range of the delay before a target reaches the servos, in s."
    )
    correlations: dict[str, dict[str, Annotated[Number, Field(ge=-1, le=1)]]] = Field(
        default={},
        description="How the draws from two ranges go together, from -1 to 1, such as "
        "`{ mass_scale = { torque_scale = 0.9 } }`. By default they are independent.",
    )
    roughness_m: Annotated[NotNegative, Field(le=0.1)] = Field(
        description="The height of the bumps on the floor, in m."
    )
    foot_stiffness_n_m: Positive = Field(
        description="The stiffness of a foot, in N/m. Soft feet let more than three share the load."
    )
    foot_damping_n_s_m: Positive = Field(description="The damping of a foot, in N·s/m.")
    contact_force_n: NotNegative = Field(
        description="A foot is down when the floor pushes on it harder than this, in N."
    )
    start_angle_rad: Spread = Field(
        description="Each joint starts an episode up to this far from its standing angle, in rad."
    )
    start_heading_rad: Spread = Field(
        description="The torso starts an episode turned by up to this angle either way, in rad."
    )
    angle_noise_rad: Spread = Field(
        description="The standard deviation of the noise on measured joint angles, in rad."
    )
    velocity_noise_rad_s: Spread = Field(
        description="The standard deviation of the noise on measured joint velocities, in rad/s."
    )
    tilt_noise_rad: Spread = Field(
        description="The standard deviation of the noise on measured roll and pitch, in rad."
    )
    disabled_legs: tuple[str, ...] = Field(description="The names of legs that hang limp.")
    weak_legs: dict[str, Annotated[Number, Field(gt=0, le=1)]] = Field(
        default={},
        description="For each weak leg, the share of their torque that its servos keep, such as "
        "`{ left_front = 0.3 }`. Only the physics knows of it.",
    )
    joints: dict[str, SimulatedJointConfig] = Field(
        default={}, description="The joints that differ from the others, by name."
    )
    faults: tuple[LegFault, ...] = Field(
        default=(),
        max_length=100,
        description='Legs that fail, such as `[{ leg = "left_front", kind = "limp", at_s = 4 }]`.',
    )
    zero_error_rad: Annotated[NotNegative, Field(le=0.5)] = Field(
        default=0.0,
        description="Each servo's zero is off by a random angle of up to this size either way, in "
        "rad. The robot's own sensors do not see the error.",
    )
    zero_error_seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] | None = Field(
        default=None,
        description="With a seed, all episodes have the same zero errors, as one real robot has. "
        "By default each episode draws new ones.",
    )
    payload_kg: Annotated[NotNegative, Field(le=1000)] = Field(
        default=0.0, description="The mass of a small cube on the torso, in kg."
    )
    payload_offset_m: tuple[Offset, Offset, Offset] = Field(
        default=(0.0, 0.0, 0.0),
        description="Where the payload is: forward, left and up from the torso's origin, in m.",
    )
    slope_rad: Annotated[Number, Field(ge=-0.7, le=0.7)] = Field(
        default=0.0,
        description="How steeply the floor rises ahead of the start, in rad. Below 0 it falls.",
    )
    stair_height_m: Annotated[NotNegative, Field(le=1)] = Field(
        default=0.0,
        description="The height of each stair, in m. Ten stairs lead up, and ten down again.",
    )
    stair_length_m: Annotated[Number, Field(ge=0.01, le=100)] = Field(
        default=0.3, description="The distance from one stair to the next, in m."
    )
    stairs_start_m: Annotated[Positive, Field(le=1000)] = Field(
        default=0.5, description="How far ahead of the start the first stair is, in m."
    )
    push_force_n: Annotated[NotNegative, Field(le=10_000)] = Field(
        default=0.0, description="The force of a horizontal push on the torso, in N."
    )
    push_duration_s: Annotated[Number, Field(ge=0.001, le=1000)] = Field(
        default=0.1, description="How long a push lasts, in s."
    )
    push_interval_s: Annotated[Number, Field(ge=0.01, le=1e6)] = Field(
        default=2.0,
        description="The length of the intervals that each hold one push, in s. Its time and its "
        "direction are random.",
    )

    def correlation_matrix(self) -> tuple[list[str], np.ndarray]:
        """The keys that `correlations` names, and their matrix."""
        named = {*self.correlations, *(key for row in self.correlations.values() for key in row)}
        for key in sorted(named - set(RANGE_KEYS)):
            raise ValueError(f"correlations: {unknown('range', key, RANGE_KEYS)}")
        keys = [key for key in RANGE_KEYS if key in named]
        matrix = np.zeros((len(keys), len(keys)))
        for first, row in self.correlations.items():
            for second, correlation in row.items():
                pair = [keys.index(first), keys.index(second)]
                matrix[pair, pair[::-1]] = correlation
        np.fill_diagonal(matrix, 1)
        return keys, matrix

    @model_validator(mode="after")
    def _check_correlations(self) -> Self:
        keys, matrix = self.correlation_matrix()
        if keys and np.linalg.eigvalsh(matrix).min() < -_CORRELATION_ROUNDING:
            raise ValueError(
                f"The correlations of {', '.join(keys)} contradict each other. Make some weaker."
            )
        return self

    @model_validator(mode="after")
    def _check_pushes(self) -> Self:
        if self.push_force_n and self.push_duration_s > self.push_interval_s:
            raise ValueError(
                f"push_duration_s = {self.push_duration_s:g} is longer than push_interval_s = "
                f"{self.push_interval_s:g}, so pushes would overlap. Lengthen the interval."
            )
        return self
