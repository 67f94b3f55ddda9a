"""The results of an episode and of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from robomdp.display import Displayable
from robomdp.task.description import Description


@dataclass(frozen=True)
class Episode:
    seed: int
    steps: int
    duration_s: float
    distance_m: float  # along the robot's own heading
    discounted_return: float
    fell: bool
    cut_short: bool  # the run ended before the episode did
    late_steps: int
    unknown_steps: int
    supported_steps: float  # ticks with enough feet down, counted in steps
    turned_rad: float | None = None  # to the left
    left_m: float | None = None  # across the robot's own heading
    lost_steps: int = 0  # in which the tracker lost the robot. They add no distance
    condition: str | None = None  # that a policy with a bank named at the last step


@dataclass(frozen=True, repr=False)
class Summary(Displayable):
    """The result of a run. `robomdp run --json` prints the same keys.

    Attributes:
        robot: The engine, "virtual", or the serial port.
        policy: The policy's name.
        seed: The run's seed, which repeats it in simulation.
        steps: How many steps were taken.
        episodes: How many episodes they make.
        falls: How many episodes ended in a fall.
        speed: The mean speed along the robot's heading, in m/s.
        speed_source: "true" in simulation. On hardware, "measured" by a tracker, or else
            "estimated" by leg odometry.
        turning_rate: The mean turning rate to the left, in rad/s.
        turning_source: The same for the turning rate and the sideways speed. In simulation they are
            "estimated" too, if an untuned config's `sensing.speed` is.
        supported: The share of ticks with at least `reward.min_feet_down` feet down.
        discount: The task's discount factor.
        discounted_return: The mean over episodes. One that a step limit, Ctrl-C or a fault cut
            short counts only if there is no other.
        predicted_return: A solved policy's own forecast, if it was made for this reward and
            discount. It assumes no time limit, so episodes earn less: by 0.6% with the defaults.
        late_steps: Steps that overran their period by more than 10%.
        unknown_steps: Steps in states that a solved policy had never seen, where it acts as in the
            nearest known one.
        velocity: `speed`, the mean speed to the left in m/s, and `turning_rate`.
        distance_to_goal_m: With waypoints, how far from the last one the robot ended.
        arrived: With waypoints, whether it reached them all.
        lost_steps: Steps in which the tracker lost the robot. Speeds leave them out, and the
            return counts them as standing still.
        condition: What a policy with a bank took the robot's condition to be at the last step,
            such as "sound", "left_front limp" or "unknown".
        scaled_command: What the command was scaled down to, if it was beyond reach.
        log: The folder that the run was logged to, if any.

    Example:
        >>> summary = robomdp.run("tripod", robot="mujoco", steps=40, seed=0)
        >>> summary.falls, round(summary.speed, 2), summary.speed_source
        (0, 0.15, 'true')
    """

    robot: str
    policy: str
    seed: int
    steps: int
    episodes: int
    falls: int
    speed: float
    speed_source: str
    turning_rate: float | None
    turning_source: str
    supported: float | None
    discount: float | None
    discounted_return: float
    predicted_return: float | None
    late_steps: int
    unknown_steps: int
    velocity: tuple[float, float, float] | None = None
    distance_to_goal_m: float | None = None
    arrived: bool | None = None
    lost_steps: int = 0
    condition: str | None = None
    scaled_command: tuple[float, float, float] | None = None
    log: str | None = field(default=None, compare=False)

    def overview(self) -> dict[str, object]:
        predicted = self.predicted_return
        forecast = "" if predicted is None else f", predicted {predicted:.3f}"
        basis = ", from estimated speeds" if self.turning_source == "estimated" else ""
        return {
            "Robot": self.robot,
            "Policy": self.policy,
            "Seed": self.seed,
            "Episodes": f"{self.episodes} ({self.steps} steps, {self.falls} falls)",
            "Command": self._command_text(),
            "Speed": f"{self.speed:.3f} m/s forward ({self.speed_source})",
            "Sideways": self._leftward_text(self.velocity and self.velocity[1], "m/s"),
            "Turning": self._leftward_text(self.turning_rate, "rad/s"),
            "Condition": self.condition,
            "Waypoints": self._waypoints_text(),
            "Return": f"{self.discounted_return:.3f}{forecast} (discount {self.discount}{basis})",
            "Supported": None if self.supported is None else f"{self.supported:.1%} of ticks",
            "Late steps": self.late_steps or None,
            "Steps with the pose lost": self.lost_steps or None,
            "Steps in unseen states": self.unknown_steps or None,
            "Log": self.log,
        }

    def _command_text(self) -> str | None:
        if self.scaled_command is None:
            return None
        numbers = ",".join(f"{value:.3g}" for value in self.scaled_command)
        return f"beyond reach, so scaled down to {numbers}"

    def _leftward_text(self, value: float | None, unit: str) -> str | None:
        if value is None:
            return None
        side = "left" if value >= 0 else "right"
        return f"{abs(value):.3f} {unit} to the {side} ({self.turning_source})"

    def _waypoints_text(self) -> str | None:
        if self.distance_to_goal_m is None:
            return None
        outcome = "arrived" if self.arrived else "did not arrive"
        return f"{outcome}, {self.distance_to_goal_m:.3f} m from the last ({self.turning_source})"


def summarize(
    episodes: Sequence[Episode],
    description: Description,
    policy: str,
    seed: int,
    predicted_return: float | None = None,
) -> Summary:
    def total(name: str) -> Any:
        return sum(getattr(episode, name) for episode in episodes)

    complete = [episode for episode in episodes if not episode.cut_short] or episodes
    senses_feet = "few_feet" in description.header.term_names
    knows_turning = all(episode.turned_rad is not None for episode in episodes)
    seen_share = 1 - total("lost_steps") / total("steps")
    duration_s = total("duration_s") * (seen_share or 1)
    velocity = None
    if knows_turning and all(episode.left_m is not None for episode in episodes):
        velocity = (
            total("distance_m") / duration_s,
            total("left_m") / duration_s,
            total("turned_rad") / duration_s,
        )
    return Summary(
        robot=description.header.robot,
        policy=policy,
        seed=seed,
        steps=total("steps"),
        episodes=len(episodes),
        falls=total("fell"),
        speed=total("distance_m") / duration_s,
        speed_source=description.speed_source,
        turning_rate=total("turned_rad") / duration_s if knows_turning else None,
        turning_source=description.turning_source,
        supported=total("supported_steps") / total("steps") if senses_feet else None,
        discount=description.header.discount,
        discounted_return=fmean(episode.discounted_return for episode in complete),
        predicted_return=predicted_return,
        late_steps=total("late_steps"),
        unknown_steps=total("unknown_steps"),
        velocity=velocity,
        lost_steps=total("lost_steps"),
        condition=episodes[-1].condition,
    )
