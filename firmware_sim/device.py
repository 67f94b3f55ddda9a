"""A virtual device in its own process: `python -m firmware_sim.device`.

Its parent sends it pickled commands over stdin and stdout, and it ends when stdin does.
"""

import os
import pickle
import pkgutil
import sys
import threading
import time
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Protocol

import numpy as np

from firmware_sim.bus.adapter import EmulatedBus
from firmware_sim.cable import Cable
from firmware_sim.faults import BUS_FAULTS, FAULTS
from firmware_sim.imu import EmulatedImu
from firmware_sim.physics import Physics
from firmware_sim.ports import LoopbackPort, PtyPort
from firmware_sim.virtual import Snapshot
from robomdp.config import Config
from robomdp.errors import ConfigError, RobomdpError, unknown
from robomdp.robots.body.kinematics import Body
from robomdp.robots.channels import YAW
from robomdp.robots.hardware.driver import hardware_of

_BOOT_MESSAGE = b"\x00\xff\xc0MPY: soft reboot\r\nMicroPython on Servo 2040 with RP2040\r\n>>> \xdb"
_MAX_BACKLOG_S = 1.0  # after a longer pause, such as a suspend, physics does not catch up


class Emulator(Protocol):
    def poll(self) -> None:
        """Read the stream, answer it and drive the servos. Called at least once a physics step."""


# By `hardware.driver`. Each makes an `Emulator` from the cable, the physics, the config and the
# body. That happens at power-up, and again at each restart.
EMULATORS = {
    "robomdp": "firmware_sim.own_firmware:boot",
    "chica": "firmware_sim.chica:boot",
    "feetech": "firmware_sim.bus:feetech",
    "dynamixel-ax": "firmware_sim.bus:dynamixel_ax",
    "dynamixel-x": "firmware_sim.bus:dynamixel_x",
}


class Emulation:
    """A port, a cable, an emulated board and the physics, kept in step with the wall clock."""

    def __init__(self, config: Config, seed: int, pty: bool) -> None:
        driver = hardware_of(config).driver
        body = Body(config.body)
        if driver not in EMULATORS:
            raise ConfigError(f"Nothing emulates this: {unknown('driver', driver, EMULATORS)}")
        self._faults = dict.fromkeys(FAULTS, 0.0)
        self._physics = Physics(config, body, seed)
        self._cable = Cable(self._faults, seed, time.perf_counter)
        boot = pkgutil.resolve_name(EMULATORS[driver])
        self._boot = lambda: boot(self._cable, self._physics, config, body)
        self._emulator: Emulator | None = self._boot()
        self._is_bus = isinstance(self._emulator, EmulatedBus)
        self.port = PtyPort() if pty else LoopbackPort()
        self._imu = EmulatedImu(config.imu, pty) if config.imu else None
        self._physics_at_s = time.perf_counter()
        self._boots_at_s = self._recovers_at_s = 0.0
        self._cable.write(_BOOT_MESSAGE)

    def turn(self) -> None:
        """Wait for bytes or the next physics step, and deal with both."""
        physics = self._physics
        due_s = min(self._physics_at_s + physics.step_s, self._cable.next_arrival_s)
        data = self.port.read(max(0, due_s - time.perf_counter()))
        now_s = time.perf_counter()
        self._physics_at_s = max(self._physics_at_s, now_s - _MAX_BACKLOG_S)
        physics.browned_out = now_s < self._recovers_at_s
        while self._physics_at_s + physics.step_s <= now_s:
            physics.advance()
            self._physics_at_s += physics.step_s
        if self._imu and not self._faults["imu"]:
            self._imu.poll(now_s, physics.tilt_rad, physics.pose[YAW])
        for chunk in filter(None, (data, self.port.read(0))):
            self._cable.baud = self.port.baud
            self._cable.from_host(chunk)
        if self._emulator:
            self._emulator.poll()
        else:
            self._cable.read()  # a booting board hears nothing
            if now_s >= self._boots_at_s:
                self._cable.write(_BOOT_MESSAGE)
                self._emulator = self._boot()
        replies = self._cable.to_host()
        if replies:
            self.port.write(replies)

    def inject(self, fault: str, value: float) -> None:
        if fault in BUS_FAULTS and not self._is_bus:
            raise ConfigError(f"The fault {fault} applies to bus servos only. Choose another.")
        self._faults[fault] = value
        self._physics.sag_v = self._faults["battery"]
        self._physics.stall_a = self._faults["stall"]
        if fault == "brownout":
            self._recovers_at_s = time.perf_counter() + value
        if fault == "lifted":
            self._physics.lift(value)
        if not value:
            return
        if fault == "noise":
            self._cable.write(_BOOT_MESSAGE)
        elif fault == "restart":
            self._emulator = None
            self._boots_at_s = time.perf_counter() + value
            self._physics.powered[:] = False
        elif fault == "unplug":
            self.port.unplug()
        elif fault == "overturned":
            self._physics.overturn()
        elif fault == "moved":
            self._physics.move_aside(value)

    def imu_port(self) -> str | None:
        return self._imu.port.name if self._imu else None

    def look(self) -> tuple[np.ndarray, dict[str, float]]:
        """What a tracker needs: the true pose, and the faults."""
        return self._physics.pose, self._faults

    def tune(self) -> None:
        """Set bus servos as `robomdp robot doctor` would."""
        if isinstance(self._emulator, EmulatedBus):
            self._emulator.tune()

    def snapshot(self) -> Snapshot:
        physics = self._physics
        return Snapshot(physics.pose, physics.true_angles_rad, physics.goals_rad, physics.powered)


def _listen(commands: SimpleQueue[Any]) -> None:
    with suppress(EOFError, OSError):
        while True:
            commands.put(pickle.load(sys.stdin.buffer))
    commands.put(None)


def main() -> None:
    parent = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # pybullet prints its warnings to stdout
    try:
        emulation = Emulation(*pickle.load(sys.stdin.buffer))
    except RobomdpError as error:
        parent.write(pickle.dumps(error))
        return
    parent.write(pickle.dumps(emulation.port.name))
    commands: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=[commands], daemon=True).start()
    while True:
        emulation.turn()
        if not commands.empty():
            command = commands.get()
            if command is None:
                return
            method, *arguments = command
            try:
                answer = getattr(emulation, method)(*arguments)
            except RobomdpError as error:
                answer = error
            parent.write(pickle.dumps(answer))


if __name__ == "__main__":
    with suppress(BrokenPipeError, EOFError):  # the parent died
        main()
