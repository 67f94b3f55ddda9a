"""A log as ROS 2 messages in an MCAP file, which Foxglove and PlotJuggler open.

Episodes follow one another on a clock that starts at 0. A state is sent when it is reached,
with the reward that led to it, and an action when it begins.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from robomdp.errors import FileError
from robomdp.exporting.exported_log import ExportedLog
from robomdp.logs.transitions import Transitions

if TYPE_CHECKING:
    from robomdp.exporting.ros_topics import RosTopics

_DEFAULT_PERIOD_S = 1.0  # for an environment that does not say how long a step is
_STEPS_BETWEEN_EPISODES = 5
_MAX_WAITING_ROWS = 100_000  # for an episode that may never end, as after an interrupted run
_STEP_FIELDS = ("episode", "step", "reward", "terminated", "truncated", "late", "duration_s")
_JOINT_TOPICS = {"angles": "/joint_states", "targets": "/joint_targets"}


def write_mcap(path: Path, log: ExportedLog) -> str:
    try:
        from robomdp.exporting.ros_topics import RosTopics
    except ImportError as error:
        raise FileError("To write MCAP, run: pip install 'robomdp[ros]'") from error

    with path.open("wb") as file:
        topics = RosTopics(file, {"header": log.header.model_dump_json()})
        writer = _StepWriter(topics, log)
        channels = [channel.name for channel in log.header.channels]
        for rows in _episode_by_episode(log.batches(channels)):
            writer.write(rows)
        writer.end_episode()
        topics.finish()
    return log.recipe(
        topics.signal_names("/state"),
        topics.signal_names("/action"),
        reward="/step/reward",
        reward_row="next",
        episode="/step/episode",
        terminated="/step/terminated",
        truncated="/step/truncated",
        time="receipt",
        period=writer.period_ns / 1e9,
        max_age=writer.period_ns / 1e9,
    )


def _episode_by_episode(batches: Iterator[Transitions]) -> Iterator[Transitions]:
    """Rows of one episode at a time. Those of interleaved episodes wait for their turn."""
    waiting: dict[int, list[Transitions]] = {}
    n_waiting = 0
    ended = set()
    for batch in batches:
        order = np.argsort(batch.episode, kind="stable")
        for indices in np.split(order, np.flatnonzero(np.diff(batch.episode[order])) + 1):
            rows = batch[indices]
            episode = int(rows.episode[0])
            waiting.setdefault(episode, []).append(rows)
            if rows.terminated[-1] or rows.truncated[-1]:
                ended.add(episode)
        n_waiting += len(batch)
        for episode in list(waiting):
            parts = waiting[episode]
            n_waiting -= sum(map(len, parts))
            yield from parts
            parts.clear()
            if episode not in ended and n_waiting <= _MAX_WAITING_ROWS:
                break
            del waiting[episode]
            ended.discard(episode)
    for parts in waiting.values():
        yield from parts


class _StepWriter:
    def __init__(self, topics: "RosTopics", log: ExportedLog) -> None:
        header = log.header
        meaning = header.meaning
        self.period_ns = round((meaning.period_s or _DEFAULT_PERIOD_S) * 1e9)
        self._topics = topics
        self._log = log
        self._channels = {channel.name: channel for channel in header.channels}
        self._action_names = meaning.action_names if meaning.finite_actions else ()
        units = zip(meaning.state_names, meaning.state_units, strict=True)
        angles = [name for name, unit in units if name.endswith("_angle") and unit == "rad"]
        self._joints = [name.removesuffix("_angle") for name in angles]
        topics.declare("/state", log.state_names)
        topics.declare("/action", ["index"] if meaning.finite_actions else meaning.action_names)
        topics.declare("/step", _STEP_FIELDS)
        topics.declare("/reward_terms", header.term_names)
        for channel in header.channels:
            topics.declare(f"/channels/{channel.name}", channel.components)
        self._time_ns = 0
        self._next: tuple[int, int] | None = None  # the episode and step that would follow on
        self._last_action = np.zeros(0)
        self._last_targets_rad: np.ndarray | None = None

    def write(self, rows: Transitions) -> None:
        states, next_states = (
            np.column_stack(self._log.state_columns(array))
            for array in (rows.state, rows.next_state)
        )
        outcomes = np.column_stack([getattr(rows, name) for name in _STEP_FIELDS])
        actions = rows.action.reshape(len(rows), -1)
        for row, (episode, step) in enumerate(zip(rows.episode, rows.step, strict=True)):
            if (episode, step) != self._next:
                self.end_episode()
                self._write_state(states[row], np.array([episode, step - 1, 0, 0, 0, 0, 0]))
                self._write_joints_in_state(rows.state[row])
            self._next = (episode, step + 1)
            self._last_action = actions[row]
            self._topics.numbers("/action", self._time_ns, actions[row])
            if self._action_names:
                self._topics.text(
                    "/action_name", self._time_ns, self._action_names[actions[row, 0]]
                )
            self._write_channels({name: array[row] for name, array in rows.channels.items()})
            self._time_ns += self.period_ns
            self._write_state(next_states[row], outcomes[row])
            if "angles" not in rows.channels:
                self._write_joints_in_state(rows.next_state[row])
            if rows.reward_terms is not None:
                self._topics.numbers("/reward_terms", self._time_ns, rows.reward_terms[row])

    def end_episode(self) -> None:
        """Repeat the last commands, so that they visibly hold until the end of their step."""
        if self._next is None:
            return
        self._topics.numbers("/action", self._time_ns, self._last_action)
        if self._last_targets_rad is not None:
            self._write_joints("targets", self._time_ns, self._last_targets_rad)
        self._last_targets_rad = None
        self._time_ns += _STEPS_BETWEEN_EPISODES * self.period_ns

    def _write_state(self, state: np.ndarray, outcome: np.ndarray) -> None:
        self._topics.numbers("/state", self._time_ns, state)
        self._topics.numbers("/step", self._time_ns, outcome)

    def _write_joints_in_state(self, state: np.ndarray) -> None:
        names = self._log.header.meaning.state_names
        if self._log.header.foot_names and self._joints:  # it is the log of a legged robot
            angles_rad = state[[names.index(f"{joint}_angle") for joint in self._joints]]
            self._write_joints("angles", self._time_ns, angles_rad)

    def _write_joints(self, channel: str, time_ns: int, angles_rad: np.ndarray) -> None:
        self._topics.joints(_JOINT_TOPICS[channel], time_ns, self._joints, angles_rad)

    def _write_channels(self, channels: dict[str, np.ndarray]) -> None:
        """A target is sent when its tick begins, and a reading when it ends."""
        samples = []
        for name in channels.keys() & self._channels.keys():
            ticks = np.atleast_2d(channels[name])
            for tick, values in enumerate(ticks, 0 if name == "targets" else 1):
                samples.append((self._time_ns + self.period_ns * tick // len(ticks), name, values))
        pose_channel = "true_pose" if "true_pose" in channels else "pose"
        for time_ns, name, values in sorted(samples, key=lambda sample: sample[:2]):
            if name in _JOINT_TOPICS:
                self._write_joints(name, time_ns, values)
            else:
                self._topics.numbers(f"/channels/{name}", time_ns, values)
            if name == pose_channel and np.isfinite(values).all():
                self._topics.pose(time_ns, values)
        if "targets" in channels:
            self._last_targets_rad = channels["targets"][-1]
