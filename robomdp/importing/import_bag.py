"""`import_bag`: replaying a bag through a config's task, and logging the steps."""

import hashlib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from robomdp.config import Config, load_config
from robomdp.config.loading import ConfigLike
from robomdp.display import Displayable
from robomdp.errors import ConfigError, DataError
from robomdp.files import PathLike
from robomdp.importing.bag_channels import BagChannels
from robomdp.importing.recorded_robot import RecordedRobot
from robomdp.logs.importers.layout import Layout
from robomdp.logs.importers.registry import is_bag, open_table
from robomdp.logs.recorder import Recorder, prepare_folder
from robomdp.logs.signals.alignment import Alignment
from robomdp.logs.signals.bag_recording import BagRecording
from robomdp.logs.signals.detection import PLOTJUGGLER_TIME
from robomdp.logs.signals.listing import no_such_signal
from robomdp.logs.signals.recording import Recording
from robomdp.logs.signals.runs import Run, alignment_notes, read_runs
from robomdp.logs.signals.table_recording import TableRecording
from robomdp.logs.sources.opening import list_sources
from robomdp.logs.transitions import SUFFIX, UNKNOWN_SEED, Transitions
from robomdp.robots.body.kinematics import Body
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.actions import JOINTS
from robomdp.task.command import COMMAND
from robomdp.task.task import Task
from robomdp.terms.rewards import REWARD_TERMS

_DEVICE_SECTIONS = ("hardware", "tracker", "imu")  # the bag takes the place of these
# For each key of [sensing]: the channel that measures it.
_CHANNEL_OF_KEY = {
    "angles": "angles",
    "velocities": "velocities",
    "contacts": "contacts",
    "orientation": "tilt",
    "speed": "true_pose",
}


@dataclass(frozen=True, repr=False)
class ImportResult(Displayable):
    """What `import_bag` wrote.

    Attributes:
        out: The log's folder.
        transitions: How many steps it gained.
        episodes: How many episodes. A gap in a signal, or a fall, ends one.
        channels: The names of the channels that were taken from the bag.
        notes: Which times were used, and what had to be assumed.

    Example:
        >>> import robomdp
        >>> config = {"log": {"channels": ["angles", "targets"]}}
        >>> _ = robomdp.run("tripod", robot="mujoco", config=config, steps=4, seed=0, log="runs/c")
        >>> _ = robomdp.export("runs/c", "mcap", "c.mcap")
        >>> robomdp.import_bag("c.mcap", targets="/joint_targets/position", out="runs/d").channels
        ('targets', 'angles')
    """

    out: str
    transitions: int
    episodes: int
    channels: tuple[str, ...]
    notes: tuple[str, ...]

    def overview(self) -> Mapping[str, object]:
        """The main facts by label."""
        return {
            "Steps": f"{self.transitions:,}",
            "Episodes": f"{self.episodes:,}",
            "Channels": ", ".join(self.channels),
            "Log": self.out,
            "Notes": " ".join(self.notes),
        }


def import_bag(
    source: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    targets: str | None = None,
    config: ConfigLike = None,
    angles: str = "/joint_states/position",
    velocities: str | None = None,
    contacts: str | None = None,
    imu: str | None = None,
    pose: str | None = None,
    time: str | None = None,
    max_age: float | None = None,
) -> ImportResult:
    """Turn a robot's bag into a log, with its targets and angles at each of the config's ticks.

    Joints and legs are matched by their names in the config or, in a plain array, by their order.

    Args:
        source: A ROS bag, an MCAP file or a PlotJuggler export, or several.
        out: The log's folder. The steps are added to it.
        targets: The signal of the commanded joint angles, in rad. Without it, the error lists the
            bag's signals.
        config: The robot's config. By default, "hexapod".
        angles: The signal of the measured joint angles, in rad.
        velocities: The signal of the joint velocities, in rad/s.
        contacts: The signal of the foot switches. Any value but 0 means that the foot is down.
        imu: A topic with the torso's orientation as a quaternion.
        pose: A topic with the torso's measured position, in m, and orientation.
        time: "header" or "receipt". By default the header stamps, if all the topics have them.
        max_age: How many seconds a value holds. By default, until its signal has a gap.

    Returns:
        What was written.

    Example:
        >>> import robomdp
        >>> config = {"log": {"channels": ["angles", "targets"]}}
        >>> _ = robomdp.run("tripod", robot="mujoco", config=config, steps=4, seed=0, log="runs/a")
        >>> _ = robomdp.export("runs/a", "mcap", "a.mcap")
        >>> robomdp.import_bag("a.mcap", targets="/joint_targets/position", out="runs/b").episodes
        1
    """
    if max_age is not None and not max_age > 0:
        raise ConfigError(f"max_age is {max_age}. Give a number of seconds above 0.")
    recordings = [_open(item, time) for item in list_sources(source)]
    if not targets:
        problem = "Name the signal of the commanded joint angles with targets=... (--targets)."
        raise no_such_signal(recordings, None, problem)
    given = {"targets": targets, "angles": angles, "velocities": velocities}
    given |= {"contacts": contacts, "tilt": imu or pose, "true_pose": pose}
    patterns = {channel: pattern for channel, pattern in given.items() if pattern}
    recorded, reward_notes = _without_unknown_rewards(_as_recorded(load_config(config), patterns))
    task = Task(recorded, JOINTS)
    runs = read_runs(recordings, list(patterns.values()), time)
    replays = [_Replay(task, run, patterns, max_age) for run in runs]
    header = replays[0].world.description.header
    n_steps = n_episodes = 0
    prepare_folder(out, header)
    # A fault late in the bag must leave no part of it in the log.
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as draft:
        with Recorder(draft, header) as recorder:
            for row in chain.from_iterable(replays):
                recorder.record(row)
                n_steps += 1
                n_episodes += int(row.step[0] == 0)
        if not n_steps:
            raise DataError(
                f"In {runs[0].source}, the robot is never upright with fresh signals for a whole "
                f"step of {task.config.timing.step_s:g} s. Check the topics, or let values hold "
                "for longer with max_age=SECONDS (--max-age)."
            )
        recorder.path.rename(Path(out) / recorder.path.name)
    notes = dict.fromkeys(note for replay in replays for note in replay.notes)
    return ImportResult(str(out), n_steps, n_episodes, tuple(patterns), (*notes, *reward_notes))


def _open(item: object, time: str | None) -> Recording:
    if not isinstance(item, Path) or item.suffix == SUFFIX:
        raise ConfigError(f"{item} is no bag. Give the path of a ROS bag or of an MCAP file.")
    if is_bag(item):
        return BagRecording(item)
    return TableRecording(open_table(item, [PLOTJUGGLER_TIME]), Layout(time=time))


def _as_recorded(config: Config, patterns: Mapping[str, str]) -> Config:
    """The config of a robot that senses what the bag has, and has no device to open."""
    sensing = {}
    for key, channel in _CHANNEL_OF_KEY.items():
        if channel in patterns:
            sensing[key] = "measured"
        elif getattr(config.sensing, key) != "absent":
            sensing[key] = "absent" if key == "orientation" else "estimated"
    return config.model_copy(
        update={
            "sensing": config.sensing.model_copy(update=sensing),
            "timing": config.timing.model_copy(update={"ticks_per_reading": 1}),
            "log": config.log.model_copy(update={"channels": None}),
            **dict.fromkeys(type(config).model_fields.keys() & _DEVICE_SECTIONS),
        }
    )


def _without_unknown_rewards(config: Config) -> tuple[Config, list[str]]:
    """Set the weights of the terms that the bag cannot tell to zero, and say so."""
    channels = {*SensorSuite(config, Body(config.body)).channels, COMMAND.name}
    weights = config.reward.weights
    names = [
        term.name for term in REWARD_TERMS if weights.get(term.name) and set(term.needs) - channels
    ]
    reward = config.reward.model_copy(update=dict.fromkeys(names, 0.0))
    notes = [
        f"The reward lacks its term '{name}', which these signals do not tell." for name in names
    ]
    return config.model_copy(update={"reward": reward}), notes


class _Replay:
    """Iterating gives the steps of one run."""

    def __init__(
        self, task: Task, run: Run, patterns: Mapping[str, str], max_age_s: float | None
    ) -> None:
        timing = task.config.timing
        channels = BagChannels(run, task.body, patterns)
        signals = list(chain.from_iterable(channels.signals.values()))
        pacers = channels.signals["targets"]
        self._alignment = Alignment(run.source, signals, timing.tick_s, max_age_s, pacers)
        self._ticks = timing.ticks_per_step
        self._robot = RecordedRobot(channels, self._alignment, task.body, self._ticks)
        self.world = LocalWorld(task, self._robot)
        self.world.has_time_limit = False
        self.notes = alignment_notes([run], timing.tick_s, self._alignment.gaps_by_signal)
        self.notes += tuple(channels.notes)

    def __iter__(self) -> Iterator[Transitions]:
        for first, end in pairwise(self._alignment.first_rows.tolist()):
            starts = range(first, end - self._ticks, self._ticks)
            episode = None
            for start in starts:
                action = self._robot.go_to(start)
                if episode is None:
                    episode = _episode_id(self._robot.start_ns, self.world.reset([0]))
                row = self.world.step(action, last=start == starts[-1])
                is_still_down = row.terminated[0] and row.step[0] == 0
                if not is_still_down:
                    yield replace(row, episode=np.array([episode]), seed=np.array([UNKNOWN_SEED]))
                if row.terminated[0]:
                    episode = None


def _episode_id(start_ns: int, state: np.ndarray) -> int:
    """The same whenever this bag is imported, so that its steps are never counted twice."""
    digest = hashlib.sha256(b"%d" % start_ns + state.tobytes()).digest()
    return int.from_bytes(digest[:8], "little") >> 1
