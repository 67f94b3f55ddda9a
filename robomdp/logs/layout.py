"""Which columns of a table mean what."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field


def _listed(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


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
    done: Literal["terminated", "truncated"] | None = None  # what a lone `done` column means
    reward_row: Literal["same", "next"] = "same"  # in a time series: the action's row, or the next
    period: Annotated[float, Field(gt=0)] | None = None  # resample to this, in the unit of `time`
