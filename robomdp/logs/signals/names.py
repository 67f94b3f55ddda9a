"""Which signals a name stands for."""

import fnmatch
import re
from collections.abc import Iterable, Sequence

from robomdp.logs.flatten import normalized_name

_ENTRY_OR_MEMBER = re.compile(r"[/\[].*|_?\d+")


def expand(pattern: str, names: Iterable[str]) -> list[str]:
    """The signal of this name, or else all that it stands for, sorted.

    "/cmd/linear" stands for "/cmd/linear/x" and so on, "/cmd/data" for "/cmd/data[0]" and so on,
    and "/joint_states/position" for "/joint_states/hip/position" and the other joints'.
    """
    ranks = {name: _rank(pattern, name) for name in names}
    best = max(ranks.values(), default=0)
    return sorted((name for name, rank in ranks.items() if best and rank == best), key=sort_key)


class Selection:
    """The signals that any of some patterns may stand for. Only those are read."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._answers: dict[str, bool] = {}

    def __contains__(self, name: str) -> bool:
        if name not in self._answers:
            self._answers[name] = any(_rank(pattern, name) for pattern in self._patterns)
        return self._answers[name]

    def may_be_in(self, topic: str) -> bool:
        topic = _comparable(topic)
        beginnings = [re.split(r"[*?]", _comparable(pattern))[0] for pattern in self._patterns]
        return any(topic.startswith(text) or text.startswith(topic) for text in beginnings)


def sort_key(name: str) -> list[str | int]:
    """Alphabetical, but with 2 before 10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def without_joint(name: str) -> str:
    """ "/joint_states/position" for "/joint_states/hip/position"."""
    return re.sub(r"(?<=.)/[^/]+(/[^/]+)$", r"\1", name)


def _rank(pattern: str, name: str) -> int:
    """How directly the pattern names the signal. 0 means not at all."""
    if pattern == name:
        return 4
    pattern = _comparable(pattern)
    name = _comparable(name)
    if pattern == name:
        return 3
    if name.startswith(pattern) and _ENTRY_OR_MEMBER.fullmatch(name[len(pattern) :]):
        return 2
    if fnmatch.fnmatchcase(name, pattern.replace("[", "[[]")):
        return 2
    joint_last = re.sub(r"(/[^/]+)(/[^/]+)$", r"\2\1", name)
    return int(pattern in (without_joint(name), joint_last))


def _comparable(name: str) -> str:
    """Foxglove writes "/cmd.linear.x", and older PlotJuggler "/cmd/data.0"."""
    name = re.sub(r"[./](\d+)(?=$|[./])", r"[\1]", normalized_name(name))
    return name.replace(".", "/").strip("/")
