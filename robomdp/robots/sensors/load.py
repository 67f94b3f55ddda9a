"""What bus servos' loads tell: which feet are down, and whether the legs carry the robot."""

from collections.abc import Mapping

import numpy as np

from robomdp.channels import Channel, Readings
from robomdp.config import Config
from robomdp.robots.body.kinematics import Body
from robomdp.robots.interface import RobotInfo
from robomdp.robots.sensors.sensor import LastTick, Sensor, is_standing

WINDOW_S = 0.5
_FEWEST_READINGS = 12  # of each joint in a window, which is longer where loads are read in turns
_LONGEST_WINDOW_S = 10.0
_MEMORY = 0.98  # the weight that the friction model's earlier data keeps at each step
_SLIDING_RAD_S = 0.3  # dry friction has its full size from about this speed
_MODEL_ERROR = 0.5  # the share of that effort by which the fit may be wrong at one tick
# Forces on a foot, as shares of the standing load divided by the number of legs.
_SURELY_DOWN = 1.5
_SURELY_UP = 0.35  # friction in the gears can leave about this much on a foot in the air


class FootLoads(Sensor):
    """Each joint's part of the upward force on its foot, as a share of the standing load.

    A moving servo spends most of its effort on its own rotor and gears. So that effort is fitted,
    as a function of acceleration and speed that all joints share, and taken off first.
    "foot_load_errors" says how far off that may leave each value.
    """

    needs = ("load", "angles")

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        components = tuple(f"{joint}_foot_load" for joint in body.joint_names)
        self.channels = (Channel("foot_loads", "fraction", components, "estimated"),)
        self._config = config
        self._body = body
        self._has_velocities = config.sensing.velocities == "measured"
        self._last_angles_rad = LastTick(count, len(body.joint_names))
        self._last_velocities_rad_s = LastTick(count, len(body.joint_names))
        self._gram = np.zeros((3, 3))
        self._moments = np.zeros(3)

    def open(self, robot: RobotInfo) -> None:
        from robomdp.robots.sensors import statics  # with SciPy, which simulators do without

        body = self._body
        max_torque_nm = self._config.servo.per_joint(body.joint_names).max_torque_nm
        forces_n = statics.upward_forces_per_torque(body).sum(axis=1) * max_torque_nm
        self._shares = forces_n / max(statics.standing_load_n(self._config, body), 1e-6)

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._last_angles_rad.values[mask] = readings["angles"]
        self._last_velocities_rad_s.values[mask] = 0
        readings["foot_loads"] = readings["load"] * self._shares
        readings["foot_load_errors"] = np.zeros_like(readings["load"])

    def read(self, readings: Readings) -> None:
        motion = self._motion(readings)
        loads = readings["load"]
        is_read = ~np.isnan(loads)
        self._gram = _MEMORY * self._gram + motion[is_read].T @ motion[is_read]
        self._moments = _MEMORY * self._moments + motion[is_read].T @ loads[is_read]
        weights = np.linalg.solve(self._gram + np.eye(3), self._moments)
        readings["foot_loads"] = (loads - motion @ weights) * self._shares
        own_effort = np.abs(motion) @ np.abs(weights)
        readings["foot_load_errors"] = _MODEL_ERROR * own_effort * np.abs(self._shares)

    def _motion(self, readings: Readings) -> np.ndarray:
        """`[robot, tick, joint, 3]`: what inertia, viscous and dry friction each depend on."""
        tick_s = self._config.timing.tick_s
        speeds = np.diff(self._last_angles_rad.prepend_to(readings["angles"]), axis=1) / tick_s
        if self._has_velocities:
            speeds = np.where(np.isnan(readings["velocities"]), speeds, readings["velocities"])
        accelerations = np.diff(self._last_velocities_rad_s.prepend_to(speeds), axis=1) / tick_s
        return np.stack([accelerations, speeds, np.tanh(speeds / _SLIDING_RAD_S)], axis=-1)


class LoadContacts(Sensor):
    """A foot's load overrules the estimate from its height, where it is clearly high or low."""

    needs = ("foot_loads", "contacts")

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (offered["contacts"],)
        self._first_joints = body.first_joints

    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.sensing.contacts == "load"

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self.read(readings)

    def read(self, readings: Readings) -> None:
        forces = self._by_leg(readings["foot_loads"])  # NaN if not read, which changes nothing
        errors = self._by_leg(readings["foot_load_errors"])
        is_down = readings["contacts"] | (forces - errors > _SURELY_DOWN)
        readings["contacts"] = is_down & ~(forces + errors < _SURELY_UP)

    def _by_leg(self, shares: np.ndarray) -> np.ndarray:
        return len(self._first_joints) * np.add.reduceat(shares, self._first_joints, axis=2)


class CarriedWeight(Sensor):
    """The legs' mean load of late: about 1 on the floor, and far less if lifted or on its back.

    It is NaN until its window is full, and while the robot stands, since the friction of gears at
    rest can bear the weight with no effort.
    """

    needs = ("foot_loads", "targets")

    def __init__(
        self, config: Config, body: Body, count: int, offered: Mapping[str, Channel]
    ) -> None:
        self.channels = (
            Channel("carried_weight", "fraction", ("carried_weight",), "estimated", per_tick=False),
        )
        self._shortest_ticks = round(WINDOW_S / config.timing.tick_s)
        self._longest_ticks = round(_LONGEST_WINDOW_S / config.timing.tick_s)
        self._recent = np.empty((0, len(body.joint_names)))  # the latest tick first

    def reset(self, readings: Readings, mask: np.ndarray) -> None:
        self._recent = self._recent[:0]

    def read(self, readings: Readings) -> None:
        readings["carried_weight"] = np.full((1, 1), np.nan)
        if is_standing(readings):
            return
        joined = np.concatenate([readings["foot_loads"][0, ::-1], self._recent])
        self._recent = joined[: self._longest_ticks]
        counts = np.cumsum(~np.isnan(self._recent), axis=0).min(axis=1)
        ticks = max(self._shortest_ticks, 1 + int(np.searchsorted(counts, _FEWEST_READINGS)))
        if ticks <= len(self._recent):
            readings["carried_weight"][:] = np.nanmean(self._recent[:ticks], axis=0).sum()
