"""The options of `robomdp.estimate`: each one's name, type, default and help.

The Python signatures, the command-line flags and the keys of a recipe all come from here.
`robomdp --help` imports this module, so it imports nothing that is slow to load.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from robomdp.logs.importers.layout import Layout, Names, Option

if TYPE_CHECKING:
    from robomdp.estimation.discretize.discretizer import Discretizer

MAX_BINS = 100_000
MAX_HISTORY = 64

Function = str | Callable[..., Any]  # a function, or "file.py:function"
ColumnBins = int | Literal["auto"] | Sequence[float] | Mapping[str, float]
Bins = int | Literal["auto"] | Sequence[float] | Mapping[str, ColumnBins]


@dataclass(frozen=True, kw_only=True)
class EstimateOptions(Layout):
    """A table's layout, and how to get from its columns to a model."""

    reward: Annotated[
        Function | None,
        Option(
            "The reward's column, or file.py:function.",
            in_python="Or the function itself: `reward(state, action, next_state)`.",
        ),
    ] = None  # type: ignore[assignment]
    bins: Annotated[
        Bins | None,
        Option(
            "How to bin continuous columns. A log's default is its own grid.",
            "[NAME=]BINS",
            in_python="A mapping from column names to a count, a list of inner edges, "
            '`{"width": w}`, `{"quantiles": n}` or "auto". The name "*" covers the other columns. '
            'A count, edges or "auto" by itself covers all columns.',
            as_flag="A count (12), inner edges (-1,0,1), width:0.5, quantiles:8 or auto. Repeat "
            "it for each column; with no name it covers the others.",
        ),
    ] = None
    wrap: Annotated[Names, Option("Columns that are angles in radians.")] = ()
    clusters: Annotated[
        int | None,
        Option(
            "Fit this many cells by k-means, in place of a grid.",
            "N",
            limits={"ge": 1, "le": MAX_BINS},
        ),
    ] = None
    smooth: Annotated[
        bool,
        Option(
            "For continuous states: use logged points as the states, and predict their outcomes "
            "by local regression, in place of bins. `clusters` then sets the number of points."
        ),
    ] = False
    discretizer: Annotated[
        "Discretizer | None",
        Option("Use another model's cells.", "MODEL", in_python="Give its `discretizer`."),
    ] = None
    history: Annotated[
        int,
        Option(
            "Add this many earlier states and actions to the state.",
            "K",
            limits={"ge": 0, "le": MAX_HISTORY},
        ),
    ] = 0
    features: Annotated[
        Mapping[str, Function] | None,
        Option(
            "Add entries to the state, computed by your own functions.",
            "NAME=file.py:function",
            in_python="A mapping from names to functions `feature(state)`.",
        ),
    ] = None
    prior: Annotated[
        float,
        Option(
            "A pseudo-count for every next state of every state-action pair that was tried.",
            "COUNT",
            limits={"ge": 0},
        ),
    ] = 0.0
    known: Annotated[
        Sequence[Mapping[str, Any]],
        Option(
            "Outcomes that are known in advance. They replace the data of their pairs.",
            in_python="Each has `state`, `action` and `next_state`, and may have `probability`, "
            "`reward` and `terminated`.",
        ),
    ] = ()
    seed: Annotated[
        int, Option("For all that is drawn at random. 0 by default.", "N", limits={"ge": 0})
    ] = 0
    robot: Annotated[
        Names, Option("If logs come from several robots, the one to use: how its name begins.")
    ] = ()
    pool: Annotated[bool, Option("Use the logs of different robots together.")] = False


@dataclass(frozen=True)
class OptionDefinition:
    name: str
    type: Any
    default: Any
    option: Option

    @property
    def takes_names(self) -> bool:
        return self.type in (Names, Names | None)


def _definitions() -> Iterator[OptionDefinition]:
    for field in fields(EstimateOptions):
        option_type, option = get_args(field.type)
        yield OptionDefinition(field.name, option_type, field.default, option)


OPTIONS = {definition.name: definition for definition in _definitions()}
