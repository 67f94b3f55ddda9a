"""Keeping a server's promise that each step which it acknowledges will be in its log."""

import shutil
import time
from pathlib import Path

from robomdp.errors import FileError
from robomdp.files import write_failure
from robomdp.logs.recorder import FLUSH_PERIOD_S, Recorder
from robomdp.logs.transitions import Transitions

RESERVE_BYTES = 64 << 20
_LOOK_PERIOD_S = 0.05


def require_reserve(folder: Path) -> None:
    try:
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise write_failure(folder, error) from error
    if free < RESERVE_BYTES:
        raise FileError(
            f"The disk under {folder} is full: it has {free >> 20} MiB free, and a server keeps "
            f"{RESERVE_BYTES >> 20} in reserve. Free some space, and reset."
        )


class ReservingRecorder(Recorder):
    """Rows reach the disk a moment later, so it refuses new ones while those queued still fit."""

    _next_look_at_s = 0.0

    def require_room(self) -> None:
        super().require_room()
        require_reserve(self.path.parent)
        self._next_look_at_s = time.monotonic() + _LOOK_PERIOD_S

    def record(self, transitions: Transitions) -> None:
        if time.monotonic() >= self._next_look_at_s:
            self.require_room()
        super().record(transitions)

    def _flush_on_timer(self) -> None:
        """Rows that the disk has refused outlive their client, unless their file is gone."""
        super()._flush_on_timer()
        while self._refusal and not isinstance(self._refusal, FileNotFoundError):
            time.sleep(FLUSH_PERIOD_S)
            self._write_pending()
