"""What `init` has to tell the owner."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from robomdp import errors


@dataclass
class Notes:
    assumptions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_mended: bool = False  # so the simulators need a copy of the URDF

    def assume(self, text: str) -> None:
        self.assumptions.append(text)

    def mend(self, text: str) -> None:
        self.assume(text)
        self.is_mended = True


def some(names: Iterable[str]) -> str:
    """The first few names, and how many more there are."""
    return errors.short_list(list(dict.fromkeys(names)), 3)
