"""The tracker on rendered frames, and bus robots that are turned over. All run in real time.

The parts `unattended` and `false_stops` take over ten minutes each.
"""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, cycle, pairwise
from unittest.mock import patch

import numpy as np

import robomdp
from benchmarks.rates import print_table, run_parts
from firmware_sim import VirtualDevice, VirtualRobot
from firmware_sim.tracking import in_area
from robomdp.robots.planar import PlanarPose
from robomdp.runtime.local_world import LocalWorld
from robomdp.runtime.observers import RunObserver
from robomdp.task.task import Task

SIZE_M = np.array([2.4, 1.5])
TRACKER = {
    "camera": 0,
    "corners_m": (SIZE_M * [[0, 0], [1, 0], [1, 1], [0, 1]]).tolist(),
    "camera_height_m": 2.2,
    "tag_height_m": 0.16,
    "tag_offset_m": [0.03, -0.01],
}
BUSES = ("feetech", "dynamixel-x", "dynamixel-ax")
TEN_MINUTES_S = 600


@contextmanager
def virtual_world(config: dict, seed: int = 0):
    """The seed draws the camera's place and lens, and the floor's friction."""
    task = Task(robomdp.load_config(config))
    with (
        VirtualDevice(task.config, seed, tuned=True) as device,
        LocalWorld(task, VirtualRobot(device, task.config, task.body)) as world,
    ):
        yield world, device


def true_pose(device: VirtualDevice) -> PlanarPose:
    return PlanarPose.from_array(device.snapshot().pose[[0, 1, 5]])


def tripod(world):
    return ([action] for action in cycle(world.description.gaits["tripod"]))


def tracked_walk(config: dict, seed: int, steps: int) -> tuple[np.ndarray, list]:
    """The true forward speed of each step, and its row. It ends early at the area's edge."""
    true_m_s = []
    rows = []
    with virtual_world(config, seed) as (world, device), ThreadPoolExecutor(1) as pool:
        world.reset([seed])
        poses = [pool.submit(true_pose, device)]  # in a thread, so as to delay no step
        for action in tripod(world):
            rows.append(world.step(action))
            poses.append(pool.submit(true_pose, device))
            if len(rows) == steps or world.at_distance_limit:
                break
        for before, after in pairwise(poses):
            forward_m = before.result().displacement_to(after.result())[0]
            true_m_s.append(forward_m / world.description.step_s)
    return np.array(true_m_s), rows


def speed(quick: bool) -> None:
    """Each seed has another camera. What the owner measures is exact."""
    table = []
    for seed in range(1 if quick else 10):
        name = ("servo2040", "feetech")[seed % 2]
        config = {"extends": name, "tracker": TRACKER}
        true_m_s, rows = tracked_walk(config, seed, 6 if quick else 100)
        is_seen = np.array([not row.channels["pose_lost"].item() for row in rows])
        measured_m_s = np.array([row.speed_m_s.item() for row in rows])[is_seen]
        true_m_s = true_m_s[is_seen]
        late = sum(row.late.item() for row in rows) - (~is_seen).sum()
        table.append(
            [
                *(name, seed, len(rows), f"{true_m_s.mean():.4f}", f"{measured_m_s.mean():.4f}"),
                f"{measured_m_s.mean() / true_m_s.mean() - 1:+.2%}",
                f"{(measured_m_s - true_m_s).std():.4f}",
                *(late, (~is_seen).sum()),
            ]
        )
    heads = ["Config", "Seed", "Steps", "True, m/s", "Tracked, m/s", "Error", "Of one step, m/s"]
    print_table([*heads, "Late", "Lost"], table)


def wall(quick: bool) -> None:
    """On a floor with no friction the legs walk and the robot stays, as against a wall."""
    slippery = {"extends": "servo2040", "simulation": {"friction": 0}}
    slippery["hardware"] = {"max_distance_m": 100}
    table = []
    for name, config in {"odometry": slippery, "camera": slippery | {"tracker": TRACKER}}.items():
        true_m_s, rows = tracked_walk(config, 0, 6 if quick else 100)
        rewarded_m_s = np.mean([row.speed_m_s for row in rows])
        table.append([name, f"{true_m_s.mean():.4f}", f"{rewarded_m_s:.4f}"])
    print_table(["Speed from", "True, m/s", "Rewarded, m/s"], table)


class Watch(RunObserver):
    """Follows the true position, also on the way back. It helps with nothing."""

    def __init__(self, device: VirtualDevice, tracker) -> None:
        self.counts = {"steps": 0, "late": 0, "lost": 0}
        self.clearance_m = np.inf
        self.done = threading.Event()
        self.thread = threading.Thread(target=self._follow, args=(device, tracker))

    def on_step(self, rows) -> None:
        is_lost = rows.channels["pose_lost"].item()
        self.counts["steps"] += 1
        self.counts["lost"] += is_lost
        self.counts["late"] += rows.late.item() and not is_lost

    def _follow(self, device: VirtualDevice, tracker) -> None:
        while not self.done.wait(0.1):
            position_m = in_area(tracker, device.snapshot().pose)[:2]
            self.clearance_m = min(self.clearance_m, *position_m, *(SIZE_M - position_m))


def unattended(quick: bool) -> None:
    """`learn --retrace` for over ten minutes. A call for help is an error."""
    config = robomdp.load_config({"extends": "servo2040", "tracker": TRACKER})
    body = Task(config).body
    with (
        VirtualDevice(config, tuned=True) as device,
        tempfile.TemporaryDirectory() as folder,
        patch("firmware_sim.open_virtual", lambda *_: KeptRobot(device, config, body)),
        patch.object(LocalWorld, "retrace", autospec=True, side_effect=LocalWorld.retrace) as back,
    ):
        watch = Watch(device, config.tracker)
        watch.thread.start()
        start_s = time.monotonic()
        try:
            result = robomdp.learn(
                folder,
                20 if quick else 1800,
                robot="virtual",
                config=config,
                retrace=True,
                trial_steps=10 if quick else 200,
                seed=0,
                observer=watch,
            )
        finally:
            watch.done.set()
            watch.thread.join()
    minutes = (time.monotonic() - start_s) / 60
    heads = ["Minutes", "Steps", "Late", "Lost", "Ways back", "Nearest the edge, m", "Speed, m/s"]
    row = [f"{minutes:.1f}", *watch.counts.values(), back.call_count, f"{watch.clearance_m:.2f}"]
    print_table(heads, [[*row, f"{result.trial.speed:.3f} ({result.trial.speed_source})"]])


class KeptRobot(VirtualRobot):
    """Its device outlives it, so that it can be watched to the end."""

    def close(self) -> None:
        self.host.close()


def overturned(quick: bool) -> None:
    """The time to the end of the last step, and until the body is lowered and the servos off."""
    table = []
    for name in BUSES[:1] if quick else BUSES:
        for fault in ("overturned", "lifted"):
            trials = [time_to_stop(name, fault, seed) for seed in range(1 if quick else 4)]
            table.append([name, fault, *(f"{time_s:.2f}" for time_s in np.max(trials, axis=0))])
    print_table(["Config", "Fault", "Last step ends, s", "Released, s"], table)


def time_to_stop(name: str, fault: str, seed: int) -> tuple[float, float]:
    config = {"extends": name, "hardware": {"max_distance_m": 100}}
    with virtual_world(config, seed) as (world, device):
        world.reset([seed])
        actions = tripod(world)
        for _ in range(24 + seed):  # long enough to fill the longest window
            assert not world.step(next(actions)).terminated[0]
        start_s = time.monotonic()
        device.inject(fault)
        walked_s = 0.0
        for action in actions:
            row = world.step(action)
            walked_s += row.duration_s.item()
            if row.terminated[0]:
                assert not device.snapshot().powered.any()
                return walked_s, time.monotonic() - start_s
            if row.truncated[0]:
                break
    return np.inf, np.inf


def false_stops(quick: bool) -> None:
    """Ten minutes on a Feetech bus, and two on the others: by turns the tripod and random steps."""
    table = []
    for name in BUSES[:1] if quick else BUSES:
        duration_s = 3 if quick else TEN_MINUTES_S if name == BUSES[0] else 120
        config = {"extends": name, "hardware": {"max_distance_m": 1000}}
        shares = []
        falls = 0
        random = np.random.default_rng(0)
        with virtual_world(config) as (world, _):
            actions = tripod(world)
            has_ended = True
            for step in count():
                if step * world.description.step_s >= duration_s:
                    break
                if has_ended:
                    world.reset([0], brought_back=True)
                row = world.step(random.integers(16, size=1) if step // 100 % 2 else next(actions))
                shares.append(row.channels["carried_weight"].item())
                falls += row.terminated.item()
                has_ended = row.terminated[0] or row.truncated[0]
        table.append([name, duration_s, falls, f"{np.nanmin(shares):.2f}"])
    print_table(["Config", "Seconds of walking", "False stops", "Lowest carried weight"], table)


if __name__ == "__main__":
    run_parts(__doc__, speed, wall, unattended, overturned, false_stops)
