"""Where a run logs. A real robot's steps cannot be repeated from a seed, so they are logged."""

import logging
import secrets
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal

from robomdp.errors import ConfigError
from robomdp.files import PathLike
from robomdp.logs.recorder import Recorder
from robomdp.runtime.world import World

HARDWARE_LOGS = Path("runs/hardware")
LogChoice = PathLike | Literal[False] | None  # None: only hardware is logged. False: nothing is


class _OwnFolderRecorder(Recorder):
    """Leaves no empty folder behind if no step was taken."""

    def close(self) -> None:
        super().close()
        with suppress(OSError):
            self.path.parent.rmdir()


def start_log(
    world: World, log: LogChoice, policy: str = "unknown", seed: int | None = None
) -> Path | None:
    """Log the world as `log` asks. Returns the folder."""
    if log is False or (log is None and not world.description.is_hardware):
        return None
    if log is True:
        raise ConfigError("log is True. Give a folder, or False to keep no log.")
    if log is not None:
        world.log_to(log, policy, seed)
        return Path(log)
    # A folder for each run, since another robot or task may have run here before.
    folder = HARDWARE_LOGS / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    world.log_to(folder, policy, seed, _OwnFolderRecorder)
    logging.getLogger(__name__).warning("Logging to %s", folder)
    return folder
