"""What the user says of a table's columns, and the names that need no saying."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field


def _or_next(flag: str, *others: str) -> tuple[str, ...]:
    """LeRobot and TorchRL call a step's flag `next.done`. A `done` beside it is one step old."""
    return (f"next.{flag}", f"next/{flag}", flag, *others, f"next_{flag}")


_OTHER_EPISODE_NAMES = ("episode_idx", "episode_number", "ep", "trajectory_id", "traj_id", "run_id")
USUAL_NAMES = {
    "state": ("state", "state_*", "state.*", "states", "observation", "observations", "obs"),
    "action": ("action", "action_*", "action.*", "actions"),
    "reward": ("reward", "rewards"),
    "episode": ("episode", "episode_id", "episode_index", *_OTHER_EPISODE_NAMES),
    "terminated": _or_next("terminated", "terminal", "terminals", "terminations", "is_terminal"),
    "truncated": _or_next("truncated", "timeout", "timeouts", "truncations", "is_truncated"),
    "done": _or_next("done", "dones", "is_done", "episode_done"),
    "time": ("time", "timestamp"),
    "step": ("step",),
    "late": ("late",),
}


def _listed(names: Any) -> Any:
    return ([names] if names else []) if isinstance(names, str) else names


Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Layout(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """None stands for the column's usual name, if the table has it, and "" for no column."""

    state: Names | None = None
    action: Names | None = None
    next_state: Names | None = None
    reward: str | None = None
    episode: str | None = None
    terminated: str | None = None
    truncated: str | None = None
    time: str | None = None
    count: str | None = None  # how many transitions a row stands for
    labels: Names = ()  # columns to read as text, even where they look like numbers
    done: Literal["terminated", "truncated"] | None = None  # what a lone `done` column means
    reward_row: Literal["same", "next"] = "same"  # in a time series: the action's row, or the next
    period: Annotated[float, Field(gt=0)] | None = None  # resample to this, in the unit of `time`

    def expected_names(self) -> list[str]:
        """Names by which to know a header."""
        given = [*(self.state or ()), *(self.action or ()), self.reward or "", self.time or ""]
        return given + [name for names in USUAL_NAMES.values() for name in names]
