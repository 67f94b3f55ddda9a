"""Typed signatures for the functions that take a source and the options of `estimate`."""

import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypedDict, TypeVar

from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.options import OPTIONS, Bins, Function
from robomdp.logs.header import Header
from robomdp.logs.importers.layout import Names
from robomdp.logs.transitions import Transitions

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
AnyFunction = TypeVar("AnyFunction", bound=Callable[..., Any])


class DataFrame(Protocol):
    """A pandas or Polars data frame, or an Arrow table."""

    @property
    def columns(self) -> Any: ...


class MinariDataset(Protocol):
    def iterate_episodes(self) -> Iterable[Any]: ...


SingleSource = (
    str
    | os.PathLike[str]
    | DataFrame
    | Mapping[str, Any]  # columns by name or, in a list, one row
    | MinariDataset
    | tuple[Header, Transitions]
)
TransitionSource = SingleSource | Iterable[SingleSource]


class EstimateKeywords(TypedDict, total=False):
    """The names and types of `EstimateOptions`, for `**keywords: Unpack[EstimateKeywords]`.

    Type checkers cannot derive one from the other, so a test keeps the two equal.
    """

    state: Names | None
    action: Names | None
    next_state: Names | None
    reward: Function | None
    episode: str | None
    terminated: str | None
    truncated: str | None
    time: str | None
    count: str | None
    labels: Names
    done: Literal["terminated", "truncated"] | None
    reward_row: Literal["same", "next"]
    period: float | str | None
    max_age: float | None
    bins: Bins | None
    wrap: Names
    clusters: int | None
    smooth: bool
    discretizer: Discretizer | None
    history: int
    features: Mapping[str, Function] | None
    prior: float
    known: Sequence[Mapping[str, Any]]
    seed: int
    robot: Names
    pool: bool


def lists_options(function: AnyFunction) -> AnyFunction:
    """Make `inspect.signature` and `help` show each option in place of `**keywords`."""
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.annotation == TransitionSource:  # written out, it fills five lines
            parameters.append(parameter.replace(annotation="TransitionSource"))
        elif parameter.kind is not parameter.VAR_KEYWORD:
            parameters.append(parameter)
    parameters += [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=definition.default,
            annotation=EstimateKeywords.__annotations__[name],
        )
        for name, definition in OPTIONS.items()
    ]
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return function


def documents_options(
    options: Callable[Parameters, object],
) -> Callable[[Callable[..., Result]], Callable[Concatenate[TransitionSource, Parameters], Result]]:
    """Like `lists_options`, and add each option's help to the docstring's `Args`.

    Type checkers and editors take the parameters after the source from the class `options`, so
    they see the defaults too.
    """

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        docstring = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = docstring.replace("\n\nReturns:", f"\n{_arguments_help()}\n\nReturns:")
        return lists_options(function)

    return decorate


def _arguments_help() -> str:
    lines = [
        f"{name}: {definition.option.help} {definition.option.in_python}"
        for name, definition in OPTIONS.items()
    ]
    wrapper = textwrap.TextWrapper(96, initial_indent=" " * 4, subsequent_indent=" " * 8)
    return "\n".join(map(wrapper.fill, lines))
