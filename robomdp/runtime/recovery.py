"""Between the episodes of a run: having a real robot brought back to its start."""

from robomdp.errors import RobotError
from robomdp.logs.transitions import Transitions
from robomdp.runtime.limits.area import AT_EDGE
from robomdp.runtime.limits.distance import AT_LIMIT
from robomdp.runtime.observers import Operator
from robomdp.runtime.world import World

_ADVICE = (
    "Carry it back to its start and run again. Tell a server so with --brought-back "
    "(brought_back=True). To run unattended, add --retrace (retrace=True)."
)


class Recovery:
    """After a fall, a discarded episode or the distance limit, no episode starts by itself."""

    def __init__(self, world: World, operator: Operator, retrace: bool) -> None:
        self._world = world
        self._operator = operator
        self._retrace = retrace
        self._has_walked = False  # only the steps of this run can be retraced
        self._reason_to_carry: str | None = None

    def keeps_episode(self, row: Transitions) -> bool:
        """Call this after each step. False if the operator has discarded the episode."""
        self._has_walked = True
        if row.terminated[0]:
            self._reason_to_carry = "The robot has fallen"
        if not self._operator.wants_discard():
            return True
        self._world.discard()
        self._reason_to_carry = "The episode was discarded"
        return False

    def bring_back_if_needed(self) -> bool:
        """Call this before each episode. True if the robot was carried."""
        if self._reason_to_carry:
            self._await_carrying(self._reason_to_carry, "Carry it back to its start and run again.")
            self._reason_to_carry = None
            return True
        if not self._world.at_distance_limit:
            return False
        if self._retrace and self._has_walked:
            self._world.retrace()
            return False
        has_tracker = "tracker" in self._world.description.header.config
        self._await_carrying(AT_EDGE if has_tracker else AT_LIMIT, _ADVICE)
        return True

    def _await_carrying(self, reason: str, advice: str) -> None:
        self._world.stop_for_carrying()
        if not self._operator.wait_until_carried_back(reason):
            self._world.stop("nobody is there to carry it")  # so a server no longer waits for that
            raise RobotError(f"{reason}. {advice}")
