"""Every error that robomdp raises on purpose.

Each message names the value that is wrong, and says what to do about it.
"""

import difflib
from collections.abc import Iterable, Sequence


class RobomdpError(Exception):
    """The base class of all robomdp errors. Catch it to handle any of them.

    Its subclasses, in `robomdp.errors`, tell the kinds of failure apart.

    Example:
        >>> import robomdp
        >>> try:
        ...     robomdp.read_log("nowhere")
        ... except robomdp.RobomdpError as error:
        ...     print(f"{type(error).__name__}: {error}")
        FileError: There is no log at nowhere. Record one with `robomdp run --log nowhere`.
    """


class ConfigError(RobomdpError, ValueError):
    """A setting or an argument is unknown, is out of range, or conflicts with another."""


class ActionError(RobomdpError, ValueError):
    """An action is out of range, not finite or of the wrong shape."""


class EpisodeError(RobomdpError):
    """A step was requested before a reset or after the episode ended."""


class FileError(RobomdpError):
    """A file is missing, damaged, of a newer format, or cannot be written."""


class DataError(RobomdpError, ValueError):
    """Data was read, but is ambiguous or cannot answer the question that was asked."""


class MismatchError(RobomdpError):
    """Logs, models or policies were combined, but differ in states, actions, rewards or robot."""


class ModelError(RobomdpError, ValueError):
    """Tables do not describe a valid process, or it has no answer under the chosen criterion."""


class UserCodeError(RobomdpError):
    """A user's feature, reward or policy function failed or returned something unusable."""


class RobotError(RobomdpError):
    """The robot cannot be reached, or has stopped."""


class ServiceError(RobomdpError):
    """The gRPC service cannot start, cannot be reached, or is full."""


def public_type(error: RobomdpError) -> type[RobomdpError]:
    """The error's nearest class in this module. Other processes know no driver's subclasses."""
    return next(kind for kind in type(error).__mro__ if kind.__module__ == __name__)


def unknown(kind: str, name: object, choices: Iterable[object]) -> str:
    """The message for an unknown name, with the nearest valid one and the first few others."""
    names = [str(choice) for choice in choices]
    nearest = difflib.get_close_matches(str(name), names, n=1)
    hint = f" Did you mean '{nearest[0]}'?" if nearest else ""
    listed = f" Choose from: {short_list(names, 20)}." if names else ""
    return f"Unknown {kind} {name!r}.{hint}{listed}"


def short_list(names: Sequence[str], most: int) -> str:
    """At most `most` names, as in "a, b and 3 more"."""
    listed = ", ".join(names[:most])
    if len(names) > most:
        return f"{listed} and {len(names) - most} more"
    return listed


def or_list(names: Sequence[str]) -> str:
    """Such as "a, b or c"."""
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last
