"""The `[simulation]` section of a config."""

from typing import Annotated

from pydantic import Field

from robomdp.config.section import ConfigSection, Count, NotNegative, Number, Positive, Range

Spread = Annotated[NotNegative, Field(le=1000)]
Offset = Annotated[Number, Field(ge=-10, le=10)]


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
        description="pybullet only: the number of solver iterations in a physics step."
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
    latency_s: Range[Annotated[NotNegative, Field(le=1)]] = Field(
        description="The range of the delay before a target reaches the servos, in s."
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
