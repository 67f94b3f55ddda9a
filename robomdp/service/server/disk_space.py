"""Keeps enough disk space free that every step which a server acknowledges reaches its log."""

import shutil
import time
from pathlib import Path

from robomdp.errors import FileError
from robomdp.files import write_failure
from robomdp.logs.recorder import FLUSH_PERIOD_S, Recorder
from robomdp.logs.transitions import Transitions

MIN_FREE_BYTES = 64 << 20
MAX_QUEUED_CHANNEL_BYTES = 4 << 20  # for each world
_CHECK_PERIOD_S = 0.05


def require_free_space(folder: Path) -> None:
    try:
        free = shutil.disk_usage(folder).free
    except OSError as error:
        raise write_failure(folder, error) from error
    if free < MIN_FREE_BYTES:
        raise FileError(
            f"The disk under {folder} is full: it has {free >> 20} MiB free, and a server keeps "
            f"{MIN_FREE_BYTES >> 20} in reserve. Free some space, and reset."
        )


class ServerRecorder(Recorder):
    """Refuses new rows when the disk is nearly full, while the queued rows still fit on it."""

    _next_check_at_s = 0.0
    _channel_bytes = 0  # of one queued item. All items of a world have the same size

    def require_room(self) -> None:
        super().require_room()
        require_free_space(self.path.parent)
        self._next_check_at_s = time.monotonic() + _CHECK_PERIOD_S

    def record(self, transitions: Transitions) -> None:
        if time.monotonic() >= self._next_check_at_s:
            self.require_room()
        if not self._channel_bytes:
            self._channel_bytes = sum(array.nbytes for array in transitions.channels.values())
        # A fast simulator with many channels would exceed both its memory and the free space.
        if len(self._pending) * self._channel_bytes > MAX_QUEUED_CHANNEL_BYTES:
            self.flush()
        super().record(transitions)

    def _flush_on_timer(self) -> None:
        """After closing, keep trying to write rows that the disk refused, while the file exists."""
        super()._flush_on_timer()
        while self._write_error and not isinstance(self._write_error, FileNotFoundError):
            time.sleep(FLUSH_PERIOD_S)
            self._write_pending()
