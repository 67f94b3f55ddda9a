"""A config, worked out: the parts of the decision process that no robot or episode changes."""

import zlib

import numpy as np

from robomdp.config import Config
from robomdp.logs.header import Header, Meaning
from robomdp.robots.body import Body
from robomdp.robots.seam import RobotInfo
from robomdp.task.actions import FEET, FootActions, build_actions
from robomdp.task.description import Description
from robomdp.task.identity import identify
from robomdp.task.kinematics import Kinematics
from robomdp.task.mirror import find_mirror
from robomdp.task.reward import Reward
from robomdp.task.state import StateLayout
from robomdp.task.summaries import default_grid


class Task:
    def __init__(self, config: Config, action_set: str = FEET) -> None:
        self.config = config
        self.body = Body(config.body)
        self.actions = build_actions(action_set, config, self.body)
        self.layout = StateLayout(config, self.body, self.actions)
        self.meaning = self._meaning().with_features(self.layout.features)
        self.reward = Reward(config, self.meaning.state_names)
        self._grid = default_grid(config, self.body, self.meaning.state_names)

    def describe(self, robot: RobotInfo) -> Description:
        config, body = self.config, self.body
        hardware = config.hardware if robot.real_time else None
        limits = zip(body.lower_rad.tolist(), body.upper_rad.tolist(), strict=True)
        poses_m = self.actions.poses_m if isinstance(self.actions, FootActions) else np.empty(0)
        return Description(
            header=Header(
                meaning=self.meaning,
                robot=robot.name,
                reward=self.reward.formula,
                term_names=self.reward.term_names,
                foot_names=body.leg_names,
                discount=config.episode.discount,
                summaries=self._grid.summaries,
                grid=self._grid.edges,
                config=config.portable(),
                identity=identify(config, robot),
            ),
            entries=tuple(self.layout.entries),
            action_set=self.actions.name,
            action_bounds_rad=() if self.meaning.finite_actions else tuple(limits),
            gaits=self.actions.gaits,
            tick_s=config.timing.tick_s,
            ticks_per_step=config.timing.ticks_per_step,
            max_steps=None if config.episode.max_steps == "unlimited" else config.episode.max_steps,
            real_time=robot.real_time,
            max_distance_m=hardware.max_distance_m if hardware else None,
            kinematics=Kinematics.of(body, poses_m),
            mirror=find_mirror(body, self.meaning.state_names),
        )

    def _meaning(self) -> Meaning:
        """Friction, noise, servos and disabled legs change what happens, not what it means."""
        sensing = self.config.sensing.model_dump(exclude={"speed"})
        details = {f"sensing of {field}": source for field, source in sensing.items()}
        details["action set"] = self.actions.name
        details["standing pose"] = _digest(self.body.stand_feet_m)
        if isinstance(self.actions, FootActions):
            details["foot positions"] = _digest(self.actions.poses_m)
        return Meaning(
            state_names=tuple(entry.name for entry in self.layout.built_in),
            state_units=tuple(entry.unit for entry in self.layout.built_in),
            action_names=self.actions.names,
            finite_actions=isinstance(self.actions, FootActions),
            period_s=self.config.timing.step_s,
            details=details,
        )


def _digest(lengths_m: np.ndarray) -> str:
    """Rounded to a micrometre, so that it is the same on every machine."""
    return f"#{zlib.crc32(np.rint(lengths_m * 1e6).astype('<i8').tobytes()):08x}"
