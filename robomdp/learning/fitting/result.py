"""What `fit` returns."""

from dataclasses import dataclass, field
from pathlib import Path

from robomdp.display import Displayable
from robomdp.learning.fitting.windows import Traces, Windows

# By channel: its title, the factor to the unit in which its error is shown, and that unit.
ERROR_UNITS = {
    "angles": ("joint angles", 1e3, " mrad"),
    "velocities": ("joint velocities", 1, " rad/s"),
    "contacts": ("foot contacts", 100, "% wrong"),
    "tilt": ("tilt", 1e3, " mrad"),
    "pose": ("travel", 1e3, " mm"),
}


@dataclass(frozen=True, repr=False)
class FittedValue(Displayable):
    """One value of the physics.

    Attributes:
        key: Its key under `[simulation]`, such as "lag_scale" or "joints.left_rear_knee.zero_rad".
        before: Its value in the config that was given. For a range, the middle.
        value: The fitted value, or `before` if the log does not determine it.
        interval: Its 95% interval, or None if the log does not determine it.
        servo: What a factor makes of its key under `[servo]`, such as "lag_s 0.075". Else None.

    Example:
        >>> robomdp.FittedValue("friction", 0.9, 0.5, (0.4, 0.6), None).text
        '0.5 (0.4 to 0.6), was 0.9'
    """

    key: str
    before: float
    value: float
    interval: tuple[float, float] | None
    servo: str | None

    @property
    def text(self) -> str:
        """The value, its interval and its earlier value, as they are printed."""
        if self.interval is None:
            return f"not determined, so left at {self.before:.3g}"
        low, high = self.interval
        text = f"{self.value:.3g} ({low:.3g} to {high:.3g}), was {self.before:.3g}"
        return f"{text}; as {self.servo}" if self.servo else text

    def overview(self) -> dict[str, object]:
        """The key and `text`."""
        return {self.key: self.text}


@dataclass(frozen=True)
class HeldOutTraces:
    windows: Windows
    before: Traces
    after: Traces
    joint_names: tuple[str, ...]
    leg_names: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class FitResult(Displayable):
    """The config that `fit` wrote, its values, and how well it replays steps that it has not seen.

    An error is the root mean square of simulated less measured: in rad for "angles" and "tilt", in
    rad/s for "velocities", and for "pose" in m of travel over 0.6 s. For "contacts" it is the share
    of readings that differ.

    Attributes:
        config: The config file.
        values: Every value that was tried, by its key.
        errors_before: The held-out error of the config that was given, by channel.
        errors_after: The same for the fitted values.
        odd_joint: The joint that stands out from the others, or None.
        fitted_s: How much of the log was fitted, in s.
        held_out_s: How much was held out, in s.
        engine: The engine that replayed it.
        notes: Warnings and advice, as sentences.
        traces: The held-out traces, for `robomdp.report.fit_page.write_fit_page`.

    Example:
        >>> slow = {"simulation": {"lag_scale": 2}}
        >>> _ = robomdp.run("excite", robot="mujoco", config=slow, steps=40, seed=0, log="runs/lag")
        >>> result = robomdp.fit("runs/lag", config="hexapod", out="lag.toml")
        >>> result.errors_after["angles"] < result.errors_before["angles"] / 3
        True
    """

    config: Path
    values: dict[str, FittedValue]
    errors_before: dict[str, float]
    errors_after: dict[str, float]
    odd_joint: str | None
    fitted_s: float
    held_out_s: float
    engine: str
    notes: tuple[str, ...]
    traces: HeldOutTraces = field(compare=False)

    def error_texts(self) -> dict[str, str]:
        """The held-out error before and after, as text by title."""
        texts = {}
        for name, before in self.errors_before.items():
            title, factor, unit = ERROR_UNITS[name]
            after = self.errors_after[name]
            texts[title] = f"{factor * before:.3g}{unit} before, {factor * after:.3g}{unit} after"
        return texts

    def overview(self) -> dict[str, object]:
        """The file, each value with its 95% interval, the held-out errors and the notes."""
        return {
            "config": self.config,
            "log": f"{self.fitted_s:.0f} s fitted, {self.held_out_s:.0f} s held out",
            "engine": self.engine,
            **{key: value.text for key, value in self.values.items()},
            **{f"error in {title}": text for title, text in self.error_texts().items()},
            "notes": " ".join(self.notes) or None,
        }
