"""What an episode came to, and what a run of them came to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from robomdp.logs.transitions import Transitions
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


class Tally:
    """Sums up one episode as its steps arrive."""

    def __init__(self, description: Description, seed: int) -> None:
        header = description.header
        self._seed, self._discount = seed, header.discount or 0
        self._step_s, self._max_steps = description.step_s, description.max_steps
        self._few_feet = (
            header.term_names.index("few_feet") if "few_feet" in header.term_names else None
        )
        self._turn = header.term_names.index("turn")
        self._turned_rad = 0.0
        self.steps = self._late_steps = self._unknown_steps = 0
        self._duration_s = self._distance_m = self._return = self._supported_steps = 0.0
        self._fell = False

    def add(self, row: Transitions, is_unknown: bool) -> None:
        assert row.speed_m_s is not None
        assert row.reward_terms is not None
        self._return += self._discount**self.steps * row.reward.item()
        self._duration_s += row.duration_s.item()
        self._distance_m += row.speed_m_s.item() * self._step_s
        self._turned_rad += row.reward_terms.item(self._turn) * self._step_s
        if self._few_feet is not None:
            self._supported_steps += 1 - row.reward_terms.item(self._few_feet)
        self._late_steps += row.late.item()
        self._unknown_steps += is_unknown
        self._fell = row.terminated.item()
        self.steps += 1

    def result(self, interrupted: bool) -> Episode:
        return Episode(
            seed=self._seed,
            steps=self.steps,
            duration_s=self._duration_s,
            distance_m=self._distance_m,
            discounted_return=self._return,
            fell=self._fell,
            cut_short=interrupted and not self._fell and self.steps != self._max_steps,
            late_steps=self._late_steps,
            unknown_steps=self._unknown_steps,
            supported_steps=self._supported_steps,
            turned_rad=self._turned_rad,
        )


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
    turning_is_true = description.header.config["sensing"]["speed"] == "measured"
    return Summary(
        robot=description.header.robot,
        policy=policy,
        seed=seed,
        steps=total("steps"),
        episodes=len(episodes),
        falls=total("fell"),
        speed=total("distance_m") / total("duration_s"),
        speed_source="estimated" if description.real_time else "true",
        turning_rate=total("turned_rad") / total("duration_s") if knows_turning else None,
        turning_source="true" if turning_is_true else "estimated",
        supported=total("supported_steps") / total("steps") if senses_feet else None,
        discount=description.header.discount,
        discounted_return=fmean(episode.discounted_return for episode in whole),
        predicted_return=predicted_return,
        late_steps=total("late_steps"),
        unknown_steps=total("unknown_steps"),
    )
