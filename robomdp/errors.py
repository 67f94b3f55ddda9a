"""Every error that robomdp raises on purpose. Each message names the value and the remedy."""

import difflib
from collections.abc import Iterable, Sequence


class RobomdpError(Exception):
    """The root of all robomdp errors."""


class ConfigError(RobomdpError, ValueError):
    """A setting or an argument is unknown, out of range or at odds with another."""


class ActionError(RobomdpError, ValueError):
    """An action is out of range, not finite or of the wrong shape."""


class EpisodeError(RobomdpError):
    """A step was asked for before a reset or after the episode ended."""


class FileError(RobomdpError):
    """A file is missing, damaged, of a newer format, or cannot be written."""


class DataError(RobomdpError, ValueError):
    """Data was read, but is ambiguous or unfit for the question."""


class MismatchError(RobomdpError):
    """Two things were brought together whose states, actions or rewards differ in meaning."""


class ModelError(RobomdpError, ValueError):
    """Tables do not describe a valid process, or it has no answer under the chosen criterion."""


class UserCodeError(RobomdpError):
    """A user's feature, reward or policy function failed or returned something unusable."""


class RobotError(RobomdpError):
    """The robot cannot be reached, or has stopped."""


class ServiceError(RobomdpError):
    """The gRPC service cannot start, cannot be reached, or is full."""


def public_type(error: RobomdpError) -> type[RobomdpError]:
    """Other processes know the errors of this module, not the finer ones that drivers raise."""
    return next(kind for kind in type(error).__mro__ if kind.__module__ == __name__)


def unknown(kind: str, name: object, choices: Iterable[object]) -> str:
    """Word the refusal of a name, offering the nearest valid one and the first few others."""
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = f" Choose from: {short_list(names, 20)}." if names else ""
    return f"Unknown {kind} {name!r}.{hint}{listed}"


def short_list(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
