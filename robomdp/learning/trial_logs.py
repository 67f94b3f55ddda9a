"""The logs of trials. The saved policy's are in trial/, and the others in trial/others/NAME."""

import re
from contextlib import suppress
from pathlib import Path

from robomdp.files import write_failure
from robomdp.logs.reader import LogFile, log_paths
from robomdp.logs.transitions import DISCARDED_SUFFIX

_LABEL = re.compile(r"solved ([\w-]+)")
_UNNAMED = "unnamed"  # for logs from before policies had names, which may mix several


def policy_label(name: str) -> str:
    """What the header of a trial's log calls the policy."""
    return f"solved {name}"


class TrialLogs:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved: str | None = None  # the name of the policy that is in policy.npz

    def folder_for(self, name: str) -> Path:
        return self._path if name == self._saved else self._path / "others" / name

    def move_others_aside(self, name: str) -> None:
        """Move the logs of every policy but this one out of trial/."""
        for path in log_paths(self._path):
            label = _LABEL.fullmatch(LogFile(path).header.policy)
            owner = label[1] if label else _UNNAMED
            if owner != name:
                _move(path, self._path / "others" / owner)

    def make_current(self, name: str) -> None:
        """Record that this is the saved policy, and move its logs into trial/."""
        self._saved = name
        folder = self._path / "others" / name
        for path in log_paths(folder):
            _move(path, self._path)
        with suppress(OSError):  # it may hold other files, or not exist
            folder.rmdir()


def _move(log: Path, folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for mark in log.parent.glob(f"*{DISCARDED_SUFFIX}"):  # they must lie beside their log
            (folder / mark.name).touch()
        log.replace(folder / log.name)
    except OSError as error:
        raise write_failure(folder, error) from error
