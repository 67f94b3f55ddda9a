"""Measuring a tracker's delay: the robot twists on the spot, and the tracker sees that later."""

from contextlib import closing

import numpy as np

from robomdp.config import Config
from robomdp.errors import RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.body.transforms import rotation
from robomdp.robots.hardware.robot import open_hardware
from robomdp.robots.sensors.suite import SensorSuite
from robomdp.robots.sensors.tracking.poses import PoseFeed

TWIST_RAD = 0.1
_PERIOD_S = 1.2  # over twice the longest delay, so that only one delay fits
_CYCLES = 4
_DELAYS_S = np.arange(0, 0.55, 0.002)
_LEAST_CORRELATION = 0.8


def measure_delay_s(port: str, config: Config, body: Body, feed: PoseFeed) -> float:
    """The robot gets up, twists with its feet planted, and lies down."""
    timing = config.timing
    steps = int(np.ceil(_CYCLES * _PERIOD_S / timing.step_s))
    ticks = np.arange(1, steps * timing.ticks_per_step + 1)
    twists_rad = TWIST_RAD * np.sin(2 * np.pi * ticks * timing.tick_s / _PERIOD_S)
    feet_m = np.array([body.stand_feet_m @ rotation(0, 0, twist) for twist in twists_rad])
    path_rad = body.reach(feet_m).reshape(steps, 1, timing.ticks_per_step, -1)

    # Odometry alone: no other device is needed, and contacts are known.
    changes = {"speed": "estimated", "orientation": "absent", "contacts": "estimated"}
    sensing = config.sensing.model_copy(update=changes)
    plain = config.model_copy(update={"tracker": None, "imu": None, "sensing": sensing})
    odometry = SensorSuite(plain, body)
    everyone = np.ones(1, bool)
    times_s: list[float] = []
    turns_rad: list[float] = []
    with closing(open_hardware(port, plain, body)) as robot:
        odometry.reset(robot.reset(np.zeros(1, int), everyone), everyone)
        feed.take()
        for targets_rad in path_rad:
            readings = robot.move(targets_rad)
            times_s.extend(feed.now_s() - timing.tick_s * np.arange(timing.ticks_per_step)[::-1])
            odometry.read(readings)
            turns_rad.extend(readings["odometry_travel"][0, :, 2])
        samples = feed.take()
    arrivals_s = np.array([sample.arrived_at_s for sample in samples])
    seen_rad = np.unwrap([sample.pose.heading_rad for sample in samples])
    return best_delay_s(np.array(times_s), np.cumsum(turns_rad), arrivals_s, seen_rad)


def best_delay_s(
    times_s: np.ndarray, headings_rad: np.ndarray, arrivals_s: np.ndarray, seen_rad: np.ndarray
) -> float:
    """The delay at which the tracker's headings correlate best with those from odometry."""
    correlations = np.zeros(len(_DELAYS_S))
    if len(seen_rad) > 2 and seen_rad.std() > TWIST_RAD / 10:
        delayed_rad = np.interp(arrivals_s - _DELAYS_S[:, None], times_s, headings_rad)
        correlations = np.corrcoef(seen_rad, delayed_rad)[0, 1:]
    if not correlations.max() >= _LEAST_CORRELATION:
        raise RobotError(
            "The tracker did not see the robot twist as its legs did. See that the robot stands "
            "on the floor, and that the heading is in rad and rises as it turns left."
        )
    return float(_DELAYS_S[correlations.argmax()])
