"""A file or table whose signals each have their own times."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from robomdp.logs.signals.names import Selection
from robomdp.logs.signals.signal import Signal


class Preview(NamedTuple):
    """What the beginning of a recording holds."""

    signals: list[Signal]
    remarks: list[str]  # such as on topics that cannot be read


class Recording(ABC):
    source: str  # its name in messages

    @abstractmethod
    def read(self, selection: Selection) -> list[Signal]: ...

    @abstractmethod
    def preview(self) -> Preview:
        """All the signals, from as much of the recording as can be read in a moment."""
