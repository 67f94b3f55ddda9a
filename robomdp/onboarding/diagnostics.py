"""The assumptions, repairs and warnings that `init` collects for the user."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from robomdp.errors import short_list


@dataclass
class Diagnostics:
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    needs_repaired_urdf: bool = False  # the engines cannot use the user's file as it is

    def add_assumption(self, text: str) -> None:
        self.assumptions.append(text)

    def add_warning(self, text: str) -> None:
        self.warnings.append(text)

    def add_repair(self, text: str) -> None:
        """Record an assumption that changes the URDF."""
        self.assumptions.append(text)
        self.needs_repaired_urdf = True


def first_few(names: Iterable[str]) -> str:
    """The first three distinct names, and how many more there are."""
    return short_list(list(dict.fromkeys(names)), 3)
