"""What the user says of a table's columns, and the names that need no saying."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal, NamedTuple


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
SECONDS_PER_UNIT = {"h": 3600.0, "min": 60.0, "s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_DURATION = re.compile(rf"(\d*\.?\d+(?:e-?\d+)?) ?({'|'.join(SECONDS_PER_UNIT)})")


def duration_s(text: str) -> float | None:
    """Read a length of time with its unit, such as "20ms". None for any other text."""
    match = _DURATION.fullmatch(text.strip())
    # Rounding makes 9ms the same number as 0.009.
    return float(f"{float(match[1]) * SECONDS_PER_UNIT[match[2]]:.12g}") if match else None


Names = str | Sequence[str]  # one name or several


class Option(NamedTuple):
    """What the docstring, the flag and the check of an option need, besides its type.

    `robomdp --help` reads these, so this module imports only the standard library.
    """

    help: str
    metavar: str = "NAME"  # stands for the value in `--help`
    limits: Mapping[str, float] = {}  # as pydantic's `Field` takes them, such as {"ge": 0}
    in_python: str = ""  # added to the help in the docstring
    as_flag: str = ""  # added to the help in `--help`


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The options of `robomdp.estimate` that say what a table's columns mean.

    None stands for the column's usual name, if the table has it, and "" for no column.
    Once they are checked, `Names` are tuples.
    """

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012 (for a layout in a model file)

    state: Annotated[
        Names | None,
        Option("The state's columns, or a log's entries and summaries: names or a pattern."),
    ] = None
    action: Annotated[Names | None, Option("The action's columns; '' for a Markov chain.")] = None
    next_state: Annotated[
        Names | None, Option("The next state's columns. With none, rows are a time series.")
    ] = None
    reward: str | None = None  # a column; `EstimateOptions` also allows a function
    episode: Annotated[str | None, Option("The column that tells episodes apart.")] = None
    terminated: Annotated[
        str | None, Option("The column that marks real endings, such as a fall or a goal.")
    ] = None
    truncated: Annotated[
        str | None, Option("The column that marks episodes cut off, as by a time limit.")
    ] = None
    time: Annotated[
        str | None,
        Option("The column of times. Gaps split a time series. For a bag, 'header' or 'receipt'."),
    ] = None
    count: Annotated[
        str | None, Option("The column that says how many transitions each row stands for.")
    ] = None
    labels: Annotated[Names, Option("Columns to read as text, even if they hold numbers.")] = ()
    done: Annotated[
        Literal["terminated", "truncated"] | None,
        Option("What a 'done' column means, if it is the only flag.", "terminated|truncated"),
    ] = None
    reward_row: Annotated[
        Literal["same", "next"],
        Option("Which row of a time series holds an action's reward.", "same|next"),
    ] = "same"
    period: Annotated[
        float | str | None,
        Option(
            "Resample a time series to steps this long, such as 0.1s or 20ms. For a table, a "
            "bare number is in the unit of its time column.",
            "LENGTH",
        ),
    ] = None
    max_age: Annotated[
        float | None,
        Option(
            "For signals at different rates: how many seconds a value holds before it is stale. "
            "By default it holds until its signal has a gap.",
            "SECONDS",
            limits={"gt": 0},
        ),
    ] = None

    @property
    def period_length(self) -> float | None:
        """The period as a number: in seconds, if it was given with a unit."""
        return duration_s(self.period) if isinstance(self.period, str) else self.period

    def given(self) -> dict[str, Any]:
        """The layout's options that differ from their defaults."""
        return {
            field.name: getattr(self, field.name)
            for field in fields(Layout)
            if getattr(self, field.name) != field.default
        }

    def expected_names(self) -> list[str]:
        """Names by which to know a header."""
        given = [*(self.state or ()), *(self.action or ()), self.reward or "", self.time or ""]
        return given + [name for names in USUAL_NAMES.values() for name in names]
