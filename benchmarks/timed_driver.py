"""The driver for our firmware, noting when each tick's targets reach it, in whichever process."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from robomdp.config import Config
from robomdp.robots.hardware.driver import ENTRY_POINTS, Reading
from robomdp.robots.hardware.drivers.own_firmware import OwnFirmware
from robomdp.robots.hardware.link import Link

_FILE_VARIABLE = "TICK_TIMES_FILE"


class TimedDriver(OwnFirmware):
    def __init__(self, link: Link, config: Config) -> None:
        super().__init__(link, config)
        self._times_s: list[float] = []

    def exchange(self, goals: Mapping[int, int]) -> Reading:
        if goals:
            self._times_s.append(time.perf_counter())
        return super().exchange(goals)

    def release(self) -> None:
        super().release()
        np.save(os.environ[_FILE_VARIABLE], self._times_s)


@contextmanager
def installed(times_s: list[float]) -> Iterator[str]:
    """Yields a name for `hardware.driver`. At the end, adds the ticks' moments to `times_s`."""
    with tempfile.TemporaryDirectory() as folder:
        package = Path(folder, "timed-1.dist-info")
        package.mkdir()
        (package / "METADATA").write_text("Name: timed\nVersion: 1\n")
        (package / "entry_points.txt").write_text(
            f"[{ENTRY_POINTS}]\ntimed = {__name__}:TimedDriver\n"
        )
        os.environ[_FILE_VARIABLE] = f"{folder}/times.npy"
        sys.path.append(folder)
        yield "timed"
        sys.path.remove(folder)
        times_s += np.load(os.environ[_FILE_VARIABLE]).tolist()
