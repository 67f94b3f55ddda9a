"""Starting a virtual device, injecting faults into it and reading its true state."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from firmware_sim.faults import checked_value
from firmware_sim.ports import HAS_PTY
from firmware_sim.tracking import MotionCapture, RenderedCamera
from robomdp.channels import Readings
from robomdp.config import Config
from robomdp.errors import RobomdpError, RobotError
from robomdp.robots.body.kinematics import Body
from robomdp.robots.hardware.driver import hardware_of
from robomdp.robots.hardware.robot import open_hardware


@dataclass(frozen=True)
class Snapshot:
    """The robot's true state, which a host cannot read through the port."""

    pose: np.ndarray  # x, y, z (m), roll, pitch, yaw (rad)
    angles_rad: np.ndarray
    goals_rad: np.ndarray  # of the servos that are powered
    powered: np.ndarray


class VirtualDevice:
    """The config's hardware, emulated behind `port`. It ends on `close`, or with this process.

    Bus servos have their factory limits, unless `tuned` sets them as `robot doctor` would.
    `seed` draws the simulation's conditions and the faults. Without `pty`, the port is a loopback
    socket.
    """

    def __init__(
        self, config: Config, seed: int = 0, pty: bool = HAS_PTY, tuned: bool = False
    ) -> None:
        hardware_of(config)
        self._config = config
        self._seed = seed
        self._lock = threading.Lock()
        # A separate process, since pybullet holds the GIL. A separate session, since the device
        # must survive a Ctrl-C for long enough to be lowered.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "firmware_sim.device"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        try:
            self.port: str = self._ask(config, seed, pty)
            if tuned:
                self._ask("tune")
        except BaseException:
            self.close()
            raise

    def inject(self, fault: str, value: float | None = None) -> None:
        """Cause one of `FAULTS`, at its default value unless one is given."""
        self._ask("inject", fault, checked_value(fault, value))

    def snapshot(self) -> Snapshot:
        """The robot's true state at this moment."""
        return self._ask("snapshot")

    @property
    def imu_port(self) -> str:
        """The port of the emulated IMU. The config must have an [imu] section."""
        return self._ask("imu_port")

    def open_camera(self) -> RenderedCamera:
        """A webcam above the config's floor tags."""
        assert self._config.tracker
        body = Body(self._config.body)
        return RenderedCamera(self._config.tracker, body, self._seed, partial(self._ask, "look"))

    def open_motion_capture(self) -> Callable[[], object]:
        """A function that takes the place of the config's `tracker.function`."""
        assert self._config.tracker
        return MotionCapture(self._config.tracker, self._seed, partial(self._ask, "look")).read

    def close(self) -> None:
        self._process.kill()  # it holds nothing worth saving
        with suppress(OSError), self._process:
            pass  # leaving closes the pipes and waits

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, *command: object) -> Any:
        commands = self._process.stdin
        answers = self._process.stdout
        assert commands is not None
        assert answers is not None
        try:
            with self._lock:
                commands.write(pickle.dumps(command))
                commands.flush()
                answer = pickle.load(answers)
        except (OSError, EOFError, ValueError) as error:
            raise RobotError("The virtual device has ended. Start another.") from error
        if isinstance(answer, RobomdpError):
            raise answer
        return answer


class VirtualRobot:
    """The host's ordinary hardware robot, and the virtual `device` that it is plugged into."""

    def __init__(self, device: VirtualDevice, config: Config, body: Body) -> None:
        self.device = device
        self.host = open_hardware(device.port, config, body)
        self.info = replace(self.host.info, physics_from_config=True, emulated=device)

    def reset(self, seeds: np.ndarray, mask: np.ndarray, unless_stopped: bool = False) -> Readings:
        return self.host.reset(seeds, mask, unless_stopped)

    def move(self, targets_rad: np.ndarray) -> Readings:
        return self.host.move(targets_rad)

    def release_leg(self, leg: int) -> None:
        self.host.release_leg(leg)

    def stop(self) -> None:
        self.host.stop()

    def close(self) -> None:
        self.host.close()
        self.device.close()


def open_virtual(config: Config, body: Body) -> VirtualRobot:
    device = VirtualDevice(config, tuned=True)
    try:
        return VirtualRobot(device, config, body)
    except BaseException:
        device.close()
        raise
