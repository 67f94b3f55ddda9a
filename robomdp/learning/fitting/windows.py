"""A log cut into short windows, each of which is replayed by itself."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robomdp.config import Config
from robomdp.errors import DataError, MismatchError, short_list
from robomdp.learning.fitting.replay import LoggedTargets
from robomdp.logs.header import Header
from robomdp.logs.identity import group_by_robot
from robomdp.logs.pooling.duplicates import DistinctEpisodes
from robomdp.logs.pooling.robots import robots_of
from robomdp.logs.reader import LogFile
from robomdp.logs.transitions import Transitions
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import YAW, standard_channels
from robomdp.robots.interface import read_ticks
from robomdp.runtime.local_world import LATE_FACTOR

LEAD_IN_S = 0.4  # in which a replay forgets how it began. It is not compared
WINDOW_S = 2.4
MAX_STEPS_READ = 10_000
MAX_FITTED_WINDOWS = 20
MAX_HELD_OUT_WINDOWS = 16
_FEWEST_WINDOWS = 3
_HELD_OUT = 3  # one in this many
_CHANNELS = ("targets", "angles", "contacts", "tilt", "pose", "tracked_pose", "reading_time")
# By channel: `[window, tick, component]`. "pose" is x, y and heading. NaN was not measured.
Traces = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Windows:
    targets_rad: np.ndarray  # [window, tick, joint]
    measured: Traces
    episodes: np.ndarray  # [window]: numbered in the log's order
    durations_s: np.ndarray  # [window]: the time that is compared
    tick_s: float

    def __len__(self) -> int:
        return len(self.episodes)

    def __getitem__(self, chosen: np.ndarray) -> "Windows":
        measured = {name: values[chosen] for name, values in self.measured.items()}
        measured = {name: values for name, values in measured.items() if np.isfinite(values).any()}
        episodes = self.episodes[chosen]
        durations_s = self.durations_s[chosen]
        return Windows(self.targets_rad[chosen], measured, episodes, durations_s, self.tick_s)

    def at_most(self, count: int) -> "Windows":
        """Evenly spaced."""
        return self[np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int)]

    @property
    def duration_s(self) -> float:
        return float(self.durations_s.sum())

    def split(self) -> tuple["Windows", "Windows"]:
        """Those to fit, and those to hold out: whole episodes, or else the log's last part."""
        distinct = np.unique(self.episodes)
        is_held_out = np.isin(self.episodes, distinct[::-_HELD_OUT])
        if not 0.15 <= is_held_out.mean() <= 0.5:
            is_held_out = np.arange(len(self))[::-1] < len(self) // _HELD_OUT
        return (
            self[~is_held_out].at_most(MAX_FITTED_WINDOWS),
            self[is_held_out].at_most(MAX_HELD_OUT_WINDOWS),
        )


def read_windows(logs: Sequence[LogFile], config: Config, body: Body) -> Windows:
    _require_one_robot(logs)
    tick_s = config.timing.tick_s
    lead_in = round(LEAD_IN_S / tick_s)
    length = round(WINDOW_S / tick_s)
    windows = []
    episodes = []
    durations_s = []
    for number, (header, targets, rows) in enumerate(_episodes(logs, config)):
        measured = _measured(header, rows, body)
        if not measured:
            continue
        is_usable = _usable_ticks(header, rows, lead_in)
        targets_rad = targets.of_episode(rows)
        for start in range(0, len(targets_rad) - lead_in, length):
            ticks = np.arange(start, start + lead_in + length)
            is_inside = ticks < len(targets_rad)
            ticks = ticks.clip(0, len(targets_rad) - 1)
            is_compared = is_inside & is_usable[ticks]
            is_compared[:lead_in] = False
            if is_compared.sum() < length / 3:
                continue
            window = {
                name: np.where(is_compared[:, None], values[ticks], np.nan)
                for name, values in measured.items()
            }
            windows.append(window | {"targets": targets_rad[ticks]})
            episodes.append(number)
            durations_s.append(is_compared.sum() * tick_s)
    if len(windows) < _FEWEST_WINDOWS:
        raise DataError(
            "The log has too few usable steps. They must be on time, in episodes of 1.2 s or more, "
            "and measure angles, contacts, tilt or pose. Record at least 7 s, or better a minute, "
            "with `robomdp run --policy excite --steps 300 --log DIR`."
        )
    stacked = _stacked(windows)
    return Windows(
        stacked.pop("targets"), stacked, np.array(episodes), np.array(durations_s), tick_s
    )


def _require_one_robot(logs: Sequence[LogFile]) -> None:
    groups = group_by_robot(robots_of(logs))
    if len(groups) > 1:
        files = [
            next(str(log.path) for log in logs if log.header.robot_identity in group)
            for group in groups
        ]
        raise MismatchError(
            f"The log comes from {len(groups)} robots, as in {short_list(files, 3)}. Give the "
            "files of one robot."
        )


def _episodes(
    logs: Sequence[LogFile], config: Config
) -> Iterator[tuple[Header, LoggedTargets, Transitions]]:
    """Each episode once, within the first `MAX_STEPS_READ` steps."""
    distinct = DistinctEpisodes(logs)
    steps_left = MAX_STEPS_READ
    for number, log in enumerate(logs):
        targets = LoggedTargets(config, log.header)
        rows, _ = next(distinct.batches(number, steps_left, _CHANNELS), (None, None))
        if rows is None:
            continue
        for episode in dict.fromkeys(rows.episode.tolist()):
            yield log.header, targets, rows[rows.episode == episode]
        steps_left -= len(rows)
        if not steps_left:
            return


def _usable_ticks(header: Header, rows: Transitions, lead_in: int) -> np.ndarray:
    """A replay knows nothing of a pause in a late step, or of whatever caused a fall."""
    assert header.meaning.period_s
    is_bad = rows.terminated | (rows.duration_s > LATE_FACTOR * header.meaning.period_s)
    is_bad = is_bad.repeat(header.config["timing"]["ticks_per_step"])
    return np.convolve(is_bad, np.ones(lead_in + 1))[: len(is_bad)] == 0


def _measured(header: Header, rows: Transitions, body: Body) -> dict[str, np.ndarray]:
    """What the robot's own sensors gave, as `[tick, component]`. Estimates prove nothing."""
    sensing = header.config["sensing"]
    timing = header.config["timing"]
    ticks = timing["ticks_per_step"]
    channels = rows.channels

    def at_step_ends(values: np.ndarray) -> np.ndarray:
        spread = np.full((len(rows), ticks, values.shape[1]), np.nan)
        spread[:, -1] = values
        return spread

    def from_channel_or_state(name: str) -> np.ndarray:
        if name in channels:
            return channels[name].astype(float)
        components = standard_channels(body)[name].components
        entries = [header.meaning.state_names.index(component) for component in components]
        return at_step_ends(rows.next_state[:, entries])

    measured = {}
    if sensing["angles"] == "measured":
        angles_rad = from_channel_or_state("angles")
        was_read = np.isin(range(ticks), read_ticks(ticks, timing.get("ticks_per_reading", 1)))
        angles_rad[:, ~was_read] = np.nan
        if "reading_time" in channels:
            angles_rad[np.isnan(channels["reading_time"][..., 0])] = np.nan
        measured["angles"] = angles_rad
    if sensing["velocities"] == "measured" and "angles" not in channels:
        measured["velocities"] = from_channel_or_state("velocities")
    if sensing["contacts"] == "measured":
        measured["contacts"] = from_channel_or_state("contacts")
    if sensing["orientation"] == "measured":
        measured["tilt"] = from_channel_or_state("tilt")
    if "tracked_pose" in channels:
        measured["pose"] = at_step_ends(channels["tracked_pose"])
    elif sensing["speed"] == "measured" and "pose" in channels:
        measured["pose"] = at_step_ends(channels["pose"][:, [0, 1, YAW]])
    return {name: np.concatenate(values) for name, values in measured.items()}


def _stacked(windows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The files of a log may differ in their channels."""
    shapes = {name: values.shape for window in windows for name, values in window.items()}
    return {
        name: np.array([window.get(name, np.full(shape, np.nan)) for window in windows])
        for name, shape in shapes.items()
    }
