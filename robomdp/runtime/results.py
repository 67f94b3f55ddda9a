"""What an episode came to, and what a run of them came to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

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


@dataclass(frozen=True)
class Summary:
    robot: str
    policy: str
    seed: int
    steps: int
    episodes: int
    falls: int
    speed: float  # m/s forward
    speed_source: str  # "true" in simulation, "estimated" by leg odometry on hardware
    turning_rate: float | None  # rad/s to the left
    turning_source: str  # "true" in a simulation whose sensing.speed is measured, else "estimated"
    supported: float | None  # the share of ticks with at least `reward.min_feet_down` feet down
    discount: float | None
    discounted_return: float  # the mean over episodes, less one cut short if there are others
    predicted_return: float | None
    late_steps: int
    unknown_steps: int  # taken in states that a solved policy had never seen
    log: str | None = field(default=None, compare=False)  # the folder that `run` has logged to


def summarize(
    episodes: Sequence[Episode],
    description: Description,
    policy: str,
    seed: int,
    predicted_return: float | None = None,
) -> Summary:
    def total(name: str) -> Any:
        return sum(getattr(episode, name) for episode in episodes)

    whole = [episode for episode in episodes if not episode.cut_short] or episodes
    senses_feet = "few_feet" in description.header.term_names
    knows_turning = all(episode.turned_rad is not None for episode in episodes)
    return Summary(
        robot=description.header.robot,
        policy=policy,
        seed=seed,
        steps=total("steps"),
        episodes=len(episodes),
        falls=total("fell"),
        speed=total("distance_m") / total("duration_s"),
        speed_source=description.speed_source,
        turning_rate=total("turned_rad") / total("duration_s") if knows_turning else None,
        turning_source=description.turning_source,
        supported=total("supported_steps") / total("steps") if senses_feet else None,
        discount=description.header.discount,
        discounted_return=fmean(episode.discounted_return for episode in whole),
        predicted_return=predicted_return,
        late_steps=total("late_steps"),
        unknown_steps=total("unknown_steps"),
    )
