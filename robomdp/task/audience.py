"""Whoever watches a run, and stands beside a real robot."""

from robomdp.task.description import Description
from robomdp.task.results import Summary


class Audience:
    """This one is nobody. The command line overrides it with a progress bar and the keyboard."""

    def begin(self, title: str, description: Description, steps: int) -> None:
        """A stretch of at most `steps` steps starts."""

    def advance(self, steps: int) -> None:
        """So many more steps are done."""

    def note(self, text: str) -> None:
        """How things stand, in a few words that replace the note before."""

    def conclude(self, summary: Summary) -> None:
        """A run is over, perhaps early because of Ctrl-C or a fault."""

    def discards(self) -> bool:
        """Whether they have asked, since the last call, to discard the episode. Never waits."""
        return False

    def carries_back(self, reason: str) -> bool:
        """Wait until the robot is back at its start. False if nobody is there to do it."""
        return False
