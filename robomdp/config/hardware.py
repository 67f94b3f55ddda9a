"""The `[hardware]` section of a config."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from robomdp.config.section import ConfigSection, Count, Limit, NotNegative, Number, Positive

MIN_CARRIED_WEIGHT = 0.5


class HardwareConfig(ConfigSection):
    """The driver of a real robot, and its safety limits. Only hardware needs this section."""

    driver: str = Field(
        description="`robomdp` (the firmware that `robomdp robot flash` installs), `chica`, "
        "`feetech`, `dynamixel-ax`, `dynamixel-x`, or a driver that another package has installed."
    )
    # The lower bound keeps clear of 1200, at which an RP2040 enters its bootloader.
    baud: Annotated[Count, Field(ge=9600, le=100_000_000)] = Field(
        default=115_200, description="The speed of the serial port, in bit/s."
    )
    counts_per_rad: Annotated[Number, Field(ge=0.001, le=1e9)] = Field(
        description="The servo's position units per rad: µs of pulse width for a hobby servo, or "
        "encoder counts for a bus servo."
    )
    # `exclude` keeps these two out of logs, since they belong to one machine.
    calibration: Path | None = Field(
        default=None,
        exclude=True,
        description="The calibration file, relative to the config's folder. By default each board "
        "has its own file in `~/.robomdp/calibrations`.",
    )
    ids: tuple[Annotated[int, Field(strict=True, ge=0, le=252)], ...] = Field(
        default=(),
        exclude=True,
        description="The IDs of the joints' bus servos, if the bus has other servos too. By "
        "default the lowest IDs that answer are used.",
    )
    min_voltage_v: Annotated[NotNegative, Field(le=32)] = Field(
        description="The robot stops if the supply voltage stays below this, in V."
    )
    max_current_a: Annotated[Positive, Field(le=32)] = Field(
        default=10.0,
        description="A robot on a Servo 2040 stops if its current stays above this, in A.",
    )
    crouch: Annotated[Number, Field(ge=0, le=1)] = Field(
        default=0.85,
        description="How far the body is lowered to rest, as a fraction of its standing height.",
    )
    gentle_speed_rad_s: Annotated[Number, Field(ge=0.1, le=10)] = Field(
        default=1.5, description="The joint speed for standing up and lying down, in rad/s."
    )
    max_silence_s: Annotated[Number, Field(ge=0.15, le=2)] = Field(
        default=0.25,
        description="How long the host waits for a reply, in s. After this long without a message "
        "from the host, the `robomdp` firmware lowers the body, and Dynamixel X servos halt.",
    )
    idle_limit_s: Annotated[Positive, Field(le=3600)] = Field(
        default=30.0,
        description="The host lowers the body after this long without an action, in s.",
    )
    min_carried_weight: Annotated[Number, Field(ge=0, le=1)] = Field(
        default=MIN_CARRIED_WEIGHT,
        description="A robot with bus servos has fallen if, while it walks, its legs bear less "
        "than this share of their usual load. With 0 it may walk in the air, on a stand.",
    )
    max_speed_m_s: Limit = Field(
        default=0.2,
        description="A config with `[steps]` takes only steps that ideal servos would walk at this "
        "speed or less, in m/s. A turn counts by the speed of the feet.",
    )
    on_fault: Literal["stop", "walk"] = Field(
        default="stop",
        description='What the robot does when a policy names a failed leg. With `"walk"` it takes '
        "the power off that leg, and walks on. The `chica` driver cannot.",
    )
    released_legs: tuple[str, ...] = Field(
        default=(), description="The names of broken legs whose servos are never powered."
    )
    max_distance_m: Limit = Field(
        default=1.5,
        description="How far the robot may walk before it must be brought back, in m.",
    )
