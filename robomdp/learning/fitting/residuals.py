"""How a replay differs from what was measured."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from robomdp.config import Config
from robomdp.learning.fitting.replay import replay
from robomdp.learning.fitting.windows import Traces, Windows
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import ROLL_AND_PITCH, YAW
from robomdp.robots.sensors.odometry import in_plane
from robomdp.robots.sim.engine_interface import GroundTruth

# A tracker's error is the same over any time, so travel is compared over several steps.
TRAVEL_S = 0.6
# Soft contacts go from 0 to 1 over these ranges, so that they change smoothly with the physics.
_SOFT_GAP = 0.015  # of the standing height
_SOFT_FORCE = 0.05  # of the weight
_CONTACT_BLUR_S = 0.015


def simulate(config: Config, body: Body, engine: str, windows: Windows) -> Traces:
    """What the config's robot would sense in these windows, without noise."""
    targets_rad = windows.targets_rad
    truth, zeros_rad = replay(config, body, engine, targets_rad[:, 0], targets_rad)
    is_down = truth.foot_forces_n > config.simulation.contact_force_n
    traces = {
        "angles": truth.angles_rad - zeros_rad[:, None],
        "velocities": truth.velocities_rad_s,
        "contacts": is_down.astype(float),
        "tilt": truth.pose[..., ROLL_AND_PITCH],
        "pose": truth.pose[..., [0, 1, YAW]],
    }
    if "contacts" in windows.measured:
        traces["soft_contacts"] = _soft_contacts(truth, is_down, body)
    return traces


def differences(windows: Windows, simulated: Traces, body: Body) -> dict[str, np.ndarray]:
    """Simulated less measured, by channel: `[window, tick, component]`, NaN if not measured."""
    found = {}
    for name, measured in windows.measured.items():
        if name == "pose":
            radius_m = np.hypot(*body.stand_feet_m[:, :2].T).mean()
            gaps = travel(simulated[name], windows) - travel(measured, windows)
            found[name] = gaps * [1, 1, radius_m]
        else:
            found[name] = simulated[name] - measured
    if "tilt" in found:  # no IMU is mounted exactly level
        found["tilt"] -= np.nanmean(found["tilt"], axis=(0, 1))
    return {name: values for name, values in found.items() if np.isfinite(values).any()}


def errors(windows: Windows, simulated: Traces, body: Body) -> dict[str, float]:
    """The root mean square by channel. For contacts, the share of readings that differ."""
    found = differences(windows, simulated, body)
    squares = {name: float(np.nanmean(values**2)) for name, values in found.items()}
    return {name: value if name == "contacts" else value**0.5 for name, value in squares.items()}


def smooth_residuals(windows: Windows, simulated: Traces, body: Body) -> dict[str, np.ndarray]:
    """The differences as flat arrays for the optimizer, with soft contacts."""
    if "contacts" in windows.measured:
        simulated = {**simulated, "contacts": simulated["soft_contacts"]}
    residuals = {}
    for name, values in differences(windows, simulated, body).items():
        is_known = np.isfinite(values)
        if name == "contacts":
            blur_ticks = _CONTACT_BLUR_S / windows.tick_s
            values = gaussian_filter1d(np.nan_to_num(values), blur_ticks, axis=1)
        residuals[name] = values[is_known]
    return residuals


def travel(poses: np.ndarray, windows: Windows) -> np.ndarray:
    """Forward, left and turn, since the last measured pose that is `TRAVEL_S` old or more."""
    is_measured = np.isfinite(windows.measured["pose"][..., 0])
    span = round(TRAVEL_S / windows.tick_s)
    latest = np.maximum.accumulate(np.where(is_measured, np.arange(poses.shape[1]), -1), axis=1)
    earlier = np.pad(latest[:, :-span], ((0, 0), (span, 0)), constant_values=-1)
    starts = np.take_along_axis(poses, earlier[..., None], axis=1)
    moves = np.ascontiguousarray(poses - starts)
    moves[..., 2] = (moves[..., 2] + np.pi) % (2 * np.pi) - np.pi
    shifts_m = in_plane(moves)
    shifts_m *= np.exp(-1j * np.nan_to_num(starts[..., 2]))
    return np.where((is_measured & (earlier >= 0))[..., None], moves, np.nan)


def _soft_contacts(truth: GroundTruth, is_down: np.ndarray, body: Body) -> np.ndarray:
    """1 for a foot under load, 0.5 for one that just touches, and 0 for one well off the floor."""
    poses = truth.pose
    rotations = Rotation.from_euler("xyz", poses[..., 3:].reshape(-1, 3)).as_matrix()
    up = rotations[:, 2].reshape(*poses.shape[:2], 1, 3)
    heights_m = poses[..., 2:3] + (body.feet(truth.angles_rad.astype(np.float32)) * up).sum(axis=-1)
    # The floor is where the highest planted foot is, since the others press deeper into it.
    floor_m = np.where(is_down, heights_m, heights_m.min()).max(axis=-1, keepdims=True)
    gaps = (heights_m - floor_m).clip(0) / (_SOFT_GAP * -body.stand_feet_m[:, 2].mean())
    weight_n = max(truth.foot_forces_n.sum(axis=-1).mean(), 1e-9)
    loads = truth.foot_forces_n / (_SOFT_FORCE * weight_n)
    return (1 + np.tanh(np.where(is_down, loads, -gaps))) / 2
