"""Each driver on its virtual device: walking, read rate beside the maker's SDK, and faults.

python -m benchmarks.drivers [--quick] [walking] [loopback] [reading] [faults]
"""

import statistics
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

import dynamixel_sdk as dxl
import numpy as np
import scservo_sdk as scs

from benchmarks.hardware import FALSE_RAD, LASTING, UNLIMITED, episode
from benchmarks.rates import print_table, run_parts
from firmware_sim import FAULTS, VirtualDevice, VirtualRobot
from firmware_sim.ports import HAS_PTY
from robomdp.config import Config, load_config
from robomdp.envs.opening import open_world
from robomdp.errors import RobotError
from robomdp.logs.transitions import Transitions
from robomdp.robots.hardware.driver import ServoRange, connect
from robomdp.robots.sensors.odometry import travel_between
from robomdp.runtime.local_world import LocalWorld
from robomdp.task.task import Task

BUSES = ["feetech", "dynamixel-ax", "dynamixel-x"]
CONFIGS = ["servo2040", "chica", *BUSES]
IDS = range(1, 19)
Read = Callable[[], list[int]]  # reads every position, velocity and load, and returns the positions


@dataclass
class Trial:
    ending: str = "recovered"
    rows: list[Transitions] = field(default_factory=list)
    truths: list = field(default_factory=list)
    powered: bool = False  # whether any servo still is, once the robot is stopped


def unlimited_config(name: str) -> Config:
    return load_config(UNLIMITED | {"extends": name})


def tripod(
    config: Config, steps: int, fault: str = "", value: float | None = None, pty: bool = HAS_PTY
) -> Trial:
    """A fault comes in the middle of the third step.

    A snapshot waits up to 10 ms for the emulator, which would make the next step late. So with no
    fault, there is one before the first step and one after the last.
    """
    task = Task(config)
    trial = Trial()
    with (
        VirtualDevice(config, pty=pty, tuned=True) as device,
        warnings.catch_warnings(action="ignore"),
    ):
        timer = threading.Timer(0.5, device.inject, [fault, value] if fault else ["lost", 0])
        with LocalWorld(task, VirtualRobot(device, config, task.body)) as world:
            try:
                for row in episode(world, "tripod", steps):
                    if fault or not row:
                        trial.truths.append(device.snapshot())
                    if row:
                        trial.rows.append(row)
                    else:  # the robot has just stood up
                        timer.start()
            except RobotError as error:
                trial.ending = str(error).replace(device.port, "PORT").split(". ")[0]
            timer.cancel()
            if not fault:
                trial.truths.append(device.snapshot())
            world.stop()
            trial.powered = device.snapshot().powered.any()
    return trial


def walking(quick: bool) -> None:
    steps = 8 if quick else 100
    table = []
    for name in CONFIGS:
        config = unlimited_config(name)
        with open_world(None, config) as world:
            simulated = np.mean([row.speed_m_s for row in episode(world, "tripod", steps) if row])
        trial = tripod(config, steps)
        if len(trial.rows) < steps:
            raise RuntimeError(f"{name} took {len(trial.rows)} of {steps} steps: {trial.ending}.")
        done = Transitions.join(trial.rows)
        true_m = travel_between(np.array([[truth.pose for truth in trial.truths]]))[..., 0].sum()
        speed = true_m / done.duration_s.sum()
        error = done.speed_m_s.sum() * config.timing.step_s / true_m - 1
        figures = f"{simulated:.3f}", f"{speed:.3f}", f"{speed / simulated:.0%}", f"{error:+.1%}"
        table.append([name, *figures, f"{done.late.sum()} of {len(done)}"])
    heads = ["Simulated, m/s", "Virtual, m/s", "Share (aim: 85%)", "Odometry error", "Steps late"]
    print_table(["Tripod", *heads], table)


def loopback(quick: bool) -> None:
    """Over the socket that stands in for a pty on macOS and Windows."""
    steps = 8 if quick else 100
    table = []
    for name in CONFIGS:
        trial = tripod(unlimited_config(name), steps, pty=False)
        late = sum(row.late.sum() for row in trial.rows)
        table.append([name, f"{len(trial.rows)} of {steps}", late])
    print_table(["Tripod over pty=False", "Steps taken", "Steps late (aim: 0)"], table)


@contextmanager
def our_driver(port: str, config: Config) -> Iterator[Read]:
    """Armed, as in a run, so that errors are checked."""
    link, driver = connect(port, config)
    with closing(link):
        device = driver.identify()
        driver.arm({channel: ServoRange("joint", *device.count_range, None) for channel in IDS})
        yield lambda: list((driver.exchange({}).positions or {}).values())
        driver.release()


@contextmanager
def makers_sdk(port: str, config: Config) -> Iterator[Read]:
    """The fewest requests and whole registers that the SDK can ask for."""
    name = config.hardware.driver
    handler = (scs if name == "feetech" else dxl).PortHandler(port)
    handler.setBaudRate(config.hardware.baud)
    if name == "dynamixel-ax":
        sdk = dxl.PacketHandler(1.0)

        def read() -> list[int]:
            blocks = [sdk.readTxRx(handler, servo, 36, 6)[0] for servo in IDS]
            return [int.from_bytes(block[:2], "little") for block in blocks]
    else:
        # The address and the size of the position, the velocity and the load.
        if name == "feetech":
            group = scs.GroupSyncRead(scs.sms_sts(handler), 56, 6)
            registers = [(56, 2), (58, 2), (60, 2)]
        else:
            group = dxl.GroupSyncRead(handler, dxl.PacketHandler(2.0), 126, 10)
            registers = [(132, 4), (128, 4), (126, 2)]
        for servo in IDS:
            group.addParam(servo)

        def read() -> list[int]:
            while group.txRxPacket() or not group.last_result:
                pass
            states = [[group.getData(servo, *register) for register in registers] for servo in IDS]
            return [state[0] for state in states]

    with closing(handler.ser):
        yield read


def sustained(read: Read, duration_s: float) -> tuple[float, list[int]]:
    count = 0
    start_s = time.perf_counter()
    while (elapsed_s := time.perf_counter() - start_s) < duration_s:
        positions = read()
        count += 1
    return count / elapsed_s, positions


def reading(quick: bool) -> None:
    """The two take short turns on one bus, and each is given the median of its rounds."""
    table = []
    for name in CONFIGS:
        clients = [our_driver, makers_sdk] if name in BUSES else [our_driver]
        rates: dict[object, list[float]] = {client: [] for client in clients}
        # Patient, so that a pause between two rounds is no fault.
        config = load_config({"extends": name, "hardware": {"max_silence_s": 2.0}})
        with VirtualDevice(config, tuned=True) as device:
            time.sleep(1)  # the robot settles on the floor
            for _ in range(1 if quick else 25):
                answers = []
                for client in clients:
                    with client(device.port, config) as read:
                        rate, positions = sustained(read, 0.2 if quick else 0.5)
                    rates[client].append(rate)
                    answers.append(positions)
                np.testing.assert_allclose(answers[0], answers[-1], atol=20)
        our, *peer = map(statistics.median, rates.values())
        beside = [f"{peer[0]:,.1f}", f"{our / peer[0]:.2f}"] if peer else ["there is none", ""]
        table.append([name, f"{our:,.1f}", *beside])
    print_table(["Full reads a second", "robomdp", "The maker's SDK", "Ratio (aim: 1)"], table)


def faults(quick: bool) -> None:
    for name in CONFIGS:
        config = unlimited_config(name)
        table = []
        values = dict.fromkeys(LASTING, 0.1) | {"battery": 0.3 * config.hardware.min_voltage_v}
        for fault in ["restart"] if quick else [*FAULTS, *["missing"] * (name in BUSES)]:
            trial = tripod(config, 15, fault, values.get(fault))
            false = sum(
                np.abs(row.next_state[0, : len(IDS)] - truth.angles_rad).max() > FALSE_RAD
                for row, truth in zip(trial.rows, trial.truths[1:], strict=True)
            )
            left = "yes" if trial.powered else "no"
            table.append([fault, trial.ending, len(trial.rows), false, left])
        print_table(
            [f"Fault on {name}", "Ends in", "Transitions", "False ones", "Left powered"], table
        )


if __name__ == "__main__":
    run_parts(__doc__, walking, loopback, reading, faults)
