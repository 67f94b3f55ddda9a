"""What tuning returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robomdp.display import Displayable
from robomdp.runtime.limits.steering import LONGEST_STEP_S

TunedTables = dict[str, dict[str, Any]]  # by their TOML headings, such as "body.legs"


@dataclass(frozen=True, repr=False)
class TunedGait(Displayable):
    """The result of `find_gait`. `TuneResult` describes the attributes."""

    tables: TunedTables
    speed_m_s: float
    left_m_s: float
    turn_rad_s: float
    untuned_m_s: float | None
    engine_speeds_m_s: dict[str, float]
    step_s: float
    height_m: float
    supported: float
    clearance_m: float
    torque: float
    servo_speed: float
    cap_m_s: float | None
    fault_speeds_m_s: dict[str, float]

    def overview(self) -> dict[str, object]:
        """The speeds beside that of the untuned tripod, the step, and the margins."""
        steps = self.tables["steps"]
        engines = ", ".join(
            f"{speed:.3f} on {name}" for name, speed in self.engine_speeds_m_s.items()
        )
        is_capped = self.cap_m_s is not None and self.cap_m_s < steps["forward_m"] / self.step_s
        cap = f"hardware is held to {self.cap_m_s} m/s, until you raise hardware.max_speed_m_s"
        is_too_slow = self.step_s > round(LONGEST_STEP_S, 9)
        before = self.untuned_m_s
        return {
            "forward": f"{self.speed_m_s:.3f} m/s ({engines})",
            "before": None if before is None else f"{before:.3f} m/s, by the scripted tripod",
            "sideways": f"{self.left_m_s:.3f} m/s" if steps["left_m"] else "none: too few joints",
            "turning": f"{self.turn_rad_s:.2f} rad/s",
            "step": f"{steps['forward_m']:g} m in {self.step_s:g} s, lift {steps['lift_m']:g} m, "
            f"duty {steps['duty']:g}, torso {self.height_m:.3f} m above the feet",
            "support": f"{self.supported:.1%} of ticks",
            "clearance": f"{self.clearance_m:.3f} m",
            "servos": f"{self.torque:.0%} of stall torque sustained, "
            f"{self.servo_speed:.0%} of top speed",
            "driving": "not possible, since a step is so slow" if is_too_slow else None,
            "cap": cap if is_capped else None,
        } | {f"without {leg}": f"{speed:.3f} m/s" for leg, speed in self.fault_speeds_m_s.items()}


@dataclass(frozen=True, repr=False)
class TuneResult(TunedGait):
    """The config that `tune` wrote, and how it walks under that config's own conditions.

    Speeds are of the true motion, and are the mean over the installed engines. Margins are the
    worst over the engines, and over walking forward, backward, sideways, turning and changing.

    Attributes:
        config: The config file.
        tables: The tuned keys, by the heading of their table.
        speed_m_s: The top speed forward, in m/s.
        left_m_s: The top speed sideways, in m/s.
        turn_rad_s: The top turning rate, in rad/s.
        untuned_m_s: The speed of the source's scripted tripod in m/s, or None if it has none.
        engine_speeds_m_s: The top speed forward on each engine, in m/s.
        step_s: The duration of a step, in s.
        height_m: The height of the torso's origin above the feet, in m.
        supported: The share of ticks with at least `reward.min_feet_down` feet down.
        clearance_m: The narrowest gap between two legs, or a leg and the torso, in m.
        torque: The root mean square torque of the busiest servo, as a share of its stall torque.
        servo_speed: The highest speed that is asked of a servo, as a share of its top speed.
        cap_m_s: `hardware.max_speed_m_s`, or None if the config has no hardware.
        fault_speeds_m_s: With `faults`, the top speed forward with each leg limp, in m/s.

    Example:
        >>> import robomdp
        >>> result = robomdp.tune(out="quick.toml", budget=12, force=True)
        >>> sorted(result.tables), result.supported > 0.95
        (['body.legs', 'simulation', 'steps', 'timing'], True)
    """

    config: Path

    def overview(self) -> dict[str, object]:
        """The file, the speeds beside that of the untuned tripod, the step, and the margins."""
        return {"config": self.config} | super().overview()
