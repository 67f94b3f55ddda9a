"""What `init` returns."""

from dataclasses import dataclass
from pathlib import Path

from robomdp.display import Displayable
from robomdp.onboarding.walk_trial import WalkTrial


@dataclass(frozen=True, repr=False)
class InitResult(Displayable):
    """The files that `init` wrote, what it assumed, and whether the robot walks.

    Attributes:
        config: The config file.
        urdf: The URDF that the config names: yours, or one written beside the config.
        hardware: The name of the bundled hardware config that it extends, if any.
        legs: The names of the legs.
        joints: The number of joints in all legs.
        assumptions: What `init` assumed or repaired, one item each.
        warnings: What to check before you drive the real robot.
        trials: The result of a short simulation on each installed engine.
        chica_file: The input, if it is a Chica file whose calibration can be imported.
        tuned: Whether the config has `[steps]`, so that the robot follows commands.

    Example:
        >>> import robomdp
        >>> result = robomdp.init(hardware="feetech", out="feetech.toml", tune=False, force=True)
        >>> result.config.name, result.joints, result.walks
        ('feetech.toml', 18, True)
    """

    config: Path
    urdf: Path
    hardware: str | None
    legs: tuple[str, ...]
    joints: int
    assumptions: tuple[str, ...]
    warnings: tuple[str, ...]
    trials: tuple[WalkTrial, ...]
    chica_file: Path | None = None
    tuned: bool = False

    @property
    def walks(self) -> bool:
        """Whether the robot stood and walked in every trial."""
        return all(trial.walks for trial in self.trials)

    @property
    def steady(self) -> bool:
        """Whether it walked with enough feet down on at least 95% of ticks, in every trial."""
        return all(trial.steady for trial in self.trials)

    def overview(self) -> dict[str, object]:
        """The files, the legs, the outcome of each trial, the assumptions and the warnings."""
        rows: dict[str, object] = {
            "config": self.config,
            "body": self.urdf,
            "legs": f"{', '.join(self.legs)} ({self.joints} joints)",
            "hardware": self.hardware,
            "gait": "tuned steps, which follow commands" if self.tuned else "foot positions",
        }
        for trial in self.trials:
            rows |= trial.overview()
        if not self.trials:
            rows["walk"] = "not tried, since no physics engine is installed"
        for number, text in enumerate(self.assumptions, start=1):
            rows[f"assumption {number}"] = text
        for number, text in enumerate(self.warnings, start=1):
            rows[f"warning {number}"] = text
        return rows
