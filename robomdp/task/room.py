"""Between the episodes of a run: having a real robot brought back to its start."""

from robomdp.errors import RobotError
from robomdp.logs.transitions import Transitions
from robomdp.task.audience import Audience
from robomdp.task.distance import AT_LIMIT
from robomdp.task.world import World

_ADVICE = (
    "Carry it back to its start and run again. Tell a server so with --brought-back "
    "(brought_back=True). To run unattended, add --retrace (retrace=True)."
)


class Room:
    def __init__(self, world: World, audience: Audience, retrace: bool) -> None:
        self._world, self._audience, self._retrace = world, audience, retrace
        self._has_walked = False  # only the steps of this run can be retraced
        self._trouble: str | None = None

    def keeps(self, row: Transitions) -> bool:
        """Follow the robot through a step. False if the audience has discarded the episode."""
        self._has_walked = True
        if row.terminated[0]:
            self._trouble = "The robot has fallen"
        if not self._audience.discards():
            return True
        self._world.discard()
        self._trouble = "The episode was discarded"
        return False

    def make_ready(self) -> bool:
        """Have the robot brought back if it is far out, fallen or disturbed. True if by hand."""
        if self._trouble:
            self._await_carrying(self._trouble, "Carry it back to its start and run again.")
            self._trouble = None
            return True
        if not self._world.at_distance_limit:
            return False
        if self._retrace and self._has_walked:
            self._world.retrace()
            return False
        self._await_carrying(AT_LIMIT, _ADVICE)
        return True

    def _await_carrying(self, reason: str, advice: str) -> None:
        self._world.stop_for_carrying()
        if not self._audience.carries_back(reason):
            raise RobotError(f"{reason}. {advice}")
