"""The decision process that a config defines. No robot or episode changes it."""

import zlib
from collections.abc import Mapping

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.errors import ConfigError, unknown
from robomdp.logs.header import Header, Meaning
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import standard_channels
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.task.actions import FEET, JointActions, build_actions
from robomdp.task.command import COMMAND, belief_channels
from robomdp.task.description import Description, Kinematics
from robomdp.task.identity import identify
from robomdp.task.mirror import find_mirror
from robomdp.task.reward import Reward
from robomdp.task.state import StateLayout
from robomdp.task.step_table import StepTable
from robomdp.task.steps import StepActions
from robomdp.task.summaries import default_grid
from robomdp.terms.endings import ending_terms, unloaded_term

_ALWAYS_LOGGED = (
    "contacts",
    "pose",
    "tracked_pose",
    "pose_lost",
    COMMAND.name,
    "belief",
    "condition",
)


class Task:
    def __init__(self, config: Config, action_set: str = FEET) -> None:
        self.config = config
        self.body = Body(config.body)
        self.actions = build_actions(action_set, config, self.body)
        channels = SensorSuite(config, self.body).channels
        self.layout = StateLayout(config, self.body, self.actions, channels)
        self.meaning = self._meaning().with_features(self.layout.features)
        standard = standard_channels(self.body).values()
        self._possible_channels = SensorSuite(config, self.body, offered=standard).channels
        self._possible_channels |= channels  # such as a tracker's, which a simulator lacks
        self.reward = Reward(
            config, self.meaning.state_names, [*channels, COMMAND.name], self._possible_channels
        )
        self._endings = [
            term
            for term in ending_terms(config.episode.fall_tilt_rad)
            if channels.keys() >= set(term.needs) and channels.keys().isdisjoint(term.unless)
        ]
        min_carried_weight = config.hardware.min_carried_weight if config.hardware else 0
        self._unloaded = unloaded_term(min_carried_weight) if min_carried_weight else None
        self._grid = default_grid(config, self.body, self.meaning.state_names)

    def terminated(self, readings: Readings) -> np.ndarray:
        """Which robots' episodes end with this step."""
        ended = np.zeros(len(readings["angles"]), bool)
        for term in self._endings:
            ended |= term.has_ended(readings)
        if self._unloaded and "carried_weight" in readings:  # only bus servos tell their load
            ended |= self._unloaded.has_ended(readings)
        return ended

    def channels(self, robot: RobotInfo) -> dict[str, Channel]:
        """Every channel that a step of this robot has."""
        channels = SensorSuite(self.config, self.body, offered=robot.channels).channels
        if isinstance(self.actions, StepActions) and self.actions.fault_table:
            channels = channels | belief_channels(self.body.leg_names)
        return channels | {COMMAND.name: COMMAND} if self.reward.follows_command else channels

    def describe(self, robot: RobotInfo) -> Description:
        config = self.config
        body = self.body
        hardware = config.hardware if robot.is_hardware else None
        limits = zip(body.lower_rad.tolist(), body.upper_rad.tolist(), strict=True)
        poses_m = np.empty(0) if isinstance(self.actions, JointActions) else self.actions.poses_m
        channels = self.channels(robot)
        self.reward.require_channels(robot.name, channels)
        has_steps = isinstance(self.actions, StepActions)
        turning_channel = best_velocity(channels) if has_steps else "velocity"
        return Description(
            header=Header(
                meaning=self.meaning,
                robot=robot.name,
                reward=self.reward.formula,
                term_names=self.reward.term_names,
                foot_names=body.leg_names,
                channels=self._logged_channels(channels, robot),
                discount=config.episode.discount,
                summaries=self._grid.summaries,
                grid=self._grid.edges,
                config=config.portable(),
                identity=identify(config, robot),
                command=self._default_command(robot),
            ),
            entries=tuple(self.layout.entries),
            action_set=self.actions.name,
            action_bounds_rad=() if self.meaning.finite_actions else tuple(limits),
            gaits=self.actions.gaits,
            tick_s=config.timing.tick_s,
            ticks_per_step=config.timing.ticks_per_step,
            max_steps=None if config.episode.max_steps == "unlimited" else config.episode.max_steps,
            is_hardware=robot.is_hardware,
            max_distance_m=hardware.max_distance_m if hardware else None,
            speed_source=channels[best_velocity(channels)].source,
            turning_source=channels[turning_channel].source,
            kinematics=Kinematics.of(body, poses_m),
            mirror=find_mirror(body, self.layout.channels, self.meaning.state_names),
        )

    def _default_command(self, robot: RobotInfo) -> tuple[float, ...] | None:
        config = self.config
        if not (config.steps and isinstance(self.actions, StepActions)):
            return None
        table = self.actions.table
        if robot.is_hardware and config.hardware:
            cap_m_s = config.hardware.max_speed_m_s
            table = StepTable(config.steps, table.step_s, self.body.stand_feet_m, cap_m_s)
        command = config.episode.command or table.top_forward_command
        return tuple(table.within_reach(np.array(command)).tolist())

    def _logged_channels(
        self, channels: Mapping[str, Channel], robot: RobotInfo
    ) -> tuple[Channel, ...]:
        """By default hardware logs all that is measured, since a seed cannot repeat its steps."""
        wanted = self.config.log.channels
        for name in wanted or ():
            if name in channels:
                continue
            if name not in self._possible_channels:
                raise ConfigError(f"log.channels: {unknown('channel', name, channels)}")
            # A real robot's config also runs in a simulator, which has no voltage to log.
            if robot.is_hardware or not self.config.hardware:
                raise ConfigError(
                    f"log.channels: the robot {robot.name} has no channel '{name}'. "
                    f"Choose from {', '.join(channels)}."
                )
        if wanted is None and robot.is_hardware:
            offered = [channel.name for channel in robot.channels]
            measured = [name for name, channel in channels.items() if channel.source == "measured"]
            wanted = ("targets", "angles", "carried_weight", *offered, *measured)
        names = {*_ALWAYS_LOGGED, *(wanted or ())}
        if isinstance(self.actions, StepActions):  # to learn what each step really does
            names.add("true_velocity")
        return tuple(channel for channel in channels.values() if channel.name in names)

    def _meaning(self) -> Meaning:
        """Friction, noise, servos and disabled legs change what happens, not what it means."""
        sensing = self.config.sensing.model_dump(exclude={"speed"})
        details = {f"sensing of {field}": source for field, source in sensing.items()}
        details["action set"] = self.actions.name
        details["standing pose"] = _digest(self.body.stand_feet_m)
        if not isinstance(self.actions, JointActions):
            details["foot positions"] = _digest(self.actions.poses_m)
        if isinstance(self.actions, StepActions):
            first, second = np.array(self.actions.gaits["tripod"])[:, None]
            details["swing path"] = _digest(self.actions.feet_m(first, second))
        return Meaning(
            state_names=tuple(entry.name for entry in self.layout.built_in),
            state_units=tuple(entry.unit for entry in self.layout.built_in),
            action_names=self.actions.names,
            finite_actions=not isinstance(self.actions, JointActions),
            period_s=self.config.timing.step_s,
            details=details,
        )


def best_velocity(channels: Mapping[str, Channel]) -> str:
    """The channel from which speeds are reported. The reward may use an estimate instead."""
    return "true_velocity" if "true_velocity" in channels else "velocity"


def _digest(lengths_m: np.ndarray) -> str:
    """Rounded to a micrometre, so that it is the same on every machine."""
    return f"#{zlib.crc32(np.rint(lengths_m * 1e6).astype('<i8').tobytes()):08x}"
