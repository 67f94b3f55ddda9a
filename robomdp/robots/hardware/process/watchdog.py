"""Ends a device process whose driver hangs, so that a new one can lower the robot."""

import faulthandler
import math
import os
import threading
import time

from robomdp.config.hardware import HardwareConfig

_MARGIN_S = 10.0


def hang_limit_s(hardware: HardwareConfig) -> float:
    """Longer than any normal call to a driver, even one that waits for the body to come down."""
    return _MARGIN_S + 2 * math.pi / hardware.gentle_speed_rad_s


class Watchdog:
    def __init__(self) -> None:
        self._fed_at_s = time.monotonic()

    def start(self, limit_s: float) -> None:
        self.feed()
        threading.Thread(target=self._watch, args=[limit_s], daemon=True).start()

    def feed(self) -> None:
        self._fed_at_s = time.monotonic()

    def _watch(self, limit_s: float) -> None:
        while True:
            left_s = self._fed_at_s + limit_s - time.monotonic()
            if left_s <= 0:
                break
            time.sleep(left_s)
        faulthandler.dump_traceback(file=2)  # shows where the driver hangs
        os._exit(1)
