"""From a robot's readings to what the config says is known, the same way on every robot."""

from dataclasses import dataclass, replace

import numpy as np

from robomdp.config import Config
from robomdp.errors import ConfigError
from robomdp.robots.body import Body
from robomdp.robots.odometry import Footsteps, Travel, true_travel
from robomdp.robots.seam import Motion, read_ticks
from robomdp.robots.servo import ServoModel

_FLOOR_BAND = 0.04  # a foot within this share of the standing height of the lowest one is down
_STILL = 1 / 8  # but one that crosses this share of that band in a tick is swinging through it
_ANGLE_MARGIN_RAD = 0.5  # a loaded or noisy joint can read past its limit
_MAX_VELOCITY_RAD_S = 100.0


@dataclass(frozen=True)
class Entry:
    """One number of the state."""

    name: str
    unit: str
    low: float
    high: float
    source: str  # measured, commanded or estimated


@dataclass(frozen=True)
class Sensed:
    """One step, as far as it is known."""

    state: np.ndarray  # [robot, entry] at its end
    angles_rad: np.ndarray  # [robot, tick + 1, joint], from its start
    contacts: np.ndarray | None  # [robot, tick, foot]
    tilt_rad: np.ndarray | None  # [robot, tick, 2]
    travel: Travel
    slip_m: np.ndarray  # [robot, foot]
    true_travel: Travel | None  # for judging only


def state_entries(config: Config, body: Body) -> list[Entry]:
    sensing, fast = config.sensing, _MAX_VELOCITY_RAD_S
    lows, highs = body.lower_rad - _ANGLE_MARGIN_RAD, body.upper_rad + _ANGLE_MARGIN_RAD
    entries = [
        *(
            Entry(f"{joint}_angle", "rad", low, high, sensing.angles)
            for joint, low, high in zip(body.joint_names, lows, highs, strict=True)
        ),
        *(
            Entry(f"{j}_velocity", "rad/s", -fast, fast, sensing.velocities)
            for j in body.joint_names
        ),
        *(Entry(f"{leg}_contact", "flag", 0, 1, sensing.contacts) for leg in body.leg_names),
        *(
            Entry(f"torso_{a}", "rad", -np.pi, np.pi, sensing.orientation)
            for a in ("roll", "pitch")
        ),
    ]
    return [entry for entry in entries if entry.source != "absent"]


class Senses:
    """Keeps what the config calls measured, models the rest, and drops what it calls absent."""

    def __init__(self, config: Config, body: Body, count: int) -> None:
        self._sensing, self._body, self._tick_s = config.sensing, body, config.timing.tick_s
        self._ticks_per_reading = config.timing.ticks_per_reading
        self._floor_band_m = _FLOOR_BAND * np.abs(body.stand_feet_m[:, 2]).mean()
        self._angles = np.tile(body.stand_rad, (count, 1, 1))  # each holds the latest tick
        self._contacts = np.ones((count, 1, len(body.leg_names)), bool)
        self._pose = np.zeros((count, 1, 6))
        self._servos = ServoModel(config.servo, self._tick_s, self._angles[:, 0])

    def begin(self, motion: Motion, mask: np.ndarray) -> np.ndarray:
        """The first state of the robots that were just reset."""
        self._require_sensors(motion)
        self._servos.place(mask, self._body.stand_rad)
        measured = self._sensing.angles == "measured"
        self._angles[mask] = motion.angles_rad if measured else self._body.stand_rad
        angles = self._angles[mask].repeat(2, axis=1)
        self._contacts[mask] = self._feet_down(motion, self._body.feet(angles))
        if motion.pose is not None:
            self._pose[mask] = motion.pose
        return self._state(motion, angles, self._contacts[mask])

    def read(self, motion: Motion, targets_rad: np.ndarray) -> Sensed:
        sent_rad = targets_rad if motion.targets_rad is None else motion.targets_rad
        angles = _carry(self._angles, self._path_rad(motion, sent_rad))
        feet = self._body.feet(angles)
        contacts = self._feet_down(motion, feet)
        footsteps = Footsteps.between(feet, _carry(self._contacts, contacts))
        if self._sensing.contacts != "measured":
            still = np.abs(np.diff(_clearances_m(feet), axis=1)) < _STILL * self._floor_band_m
            footsteps = replace(footsteps, planted=footsteps.planted & still)
        truth = None if motion.pose is None else true_travel(_carry(self._pose, motion.pose))
        travel = truth if truth and self._sensing.speed == "measured" else footsteps.odometry()
        return Sensed(
            state=self._state(motion, angles, contacts),
            angles_rad=angles,
            contacts=None if self._sensing.contacts == "absent" else contacts,
            tilt_rad=None if self._sensing.orientation == "absent" else motion.tilt_rad,
            travel=travel,
            slip_m=footsteps.slip_m(travel),
            true_travel=truth,
        )

    def _path_rad(self, motion: Motion, sent_rad: np.ndarray) -> np.ndarray:
        """Between readings, angles follow the servo model, bent to pass through each reading."""
        if self._sensing.angles != "measured" or motion.angles_rad is None:
            return self._servos.follow(sent_rad)
        if self._ticks_per_reading == 1:
            return motion.angles_rad
        earlier_miss = self._angles - self._servos.angles_rad[:, None]
        path = self._servos.follow(sent_rad)
        ticks = list(read_ticks(path.shape[1], self._ticks_per_reading))
        misses = np.hstack([earlier_miss, motion.angles_rad[:, ticks] - path[:, ticks]])
        places = np.interp(range(path.shape[1]), [-1, *ticks], range(len(ticks) + 1))
        before, after = np.floor(places).astype(int), np.ceil(places).astype(int)
        shares = (places - before)[:, None]
        return path + (1 - shares) * misses[:, before] + shares * misses[:, after]

    def _feet_down(self, motion: Motion, feet_m: np.ndarray) -> np.ndarray:
        if self._sensing.contacts == "measured" and motion.contacts is not None:
            return motion.contacts
        return _clearances_m(feet_m[:, 1:]) < self._floor_band_m

    def _state(self, motion: Motion, angles: np.ndarray, contacts: np.ndarray) -> np.ndarray:
        sensing, fields = self._sensing, [angles]
        if sensing.velocities == "estimated":
            fields.append(np.diff(angles[:, -2:], axis=1) / self._tick_s)
        elif sensing.velocities == "measured" and motion.velocities_rad_s is not None:
            fields.append(motion.velocities_rad_s)
        if sensing.contacts != "absent":
            fields.append(contacts)
        if sensing.orientation == "measured" and motion.tilt_rad is not None:
            fields.append(motion.tilt_rad)
        return np.concatenate([field[:, -1] for field in fields], axis=1, dtype=np.float32)

    def _require_sensors(self, motion: Motion) -> None:
        readings = {
            "angles": (motion.angles_rad, "commanded"),
            "velocities": (motion.velocities_rad_s, "estimated"),
            "contacts": (motion.contacts, "estimated"),
            "orientation": (motion.tilt_rad, "absent"),
            "speed": (motion.pose, "estimated"),
        }
        for field, (reading, remedy) in readings.items():
            if reading is None and getattr(self._sensing, field) == "measured":
                raise ConfigError(
                    f'This robot cannot measure {field}. Set sensing.{field} = "{remedy}".'
                )


def _clearances_m(feet_m: np.ndarray) -> np.ndarray:
    """How far each foot is above the lowest."""
    return feet_m[..., 2] - feet_m[..., 2].min(axis=-1, keepdims=True)


def _carry(latest: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """Put the previous step's last tick before these, and keep their last for the next step."""
    joined = np.concatenate([latest, ticks], axis=1)
    latest[:] = ticks[:, -1:]
    return joined
