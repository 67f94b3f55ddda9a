"""The `[hardware]` section. configs/servo2040.toml and feetech.toml explain the keys."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from robomdp.config.section import Count, Limit, NotNegative, Number, Positive, Section


class Hardware(Section):
    driver: str
    # An RP2040 enters its bootloader at 1200.
    baud: Annotated[Count, Field(ge=9600, le=100_000_000)] = 115_200
    counts_per_rad: Annotated[Number, Field(ge=0.001, le=1e9)]
    # A path of one machine, so it stays out of logs.
    calibration: Path | None = Field(default=None, exclude=True)
    # Of the joints' bus servos. Without them, the lowest that answer are taken.
    ids: tuple[Annotated[int, Field(strict=True, ge=0, le=252)], ...] = Field((), exclude=True)
    min_voltage_v: Annotated[NotNegative, Field(le=32)]
    max_current_a: Annotated[Positive, Field(le=32)] = 10.0
    crouch: Annotated[Number, Field(ge=0, le=1)] = 0.85
    gentle_speed_rad_s: Annotated[Number, Field(ge=0.1, le=10)] = 1.5
    max_silence_s: Annotated[Number, Field(ge=0.15, le=2)] = 0.25
    idle_limit_s: Annotated[Positive, Field(le=3600)] = 30.0
    max_distance_m: Limit = 1.5
