"""Checking the options that a user gave to `estimate`."""

import math
from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
)

from robomdp.errors import ConfigError, or_list, unknown
from robomdp.estimation.discretize.discretizer import Discretizer
from robomdp.estimation.options import MAX_BINS, OPTIONS, Bins, EstimateOptions
from robomdp.logs.importers.layout import SECONDS_PER_UNIT, duration_s

BIN_FORMS = (
    "a count, a list of inner edges, 'auto', {'width': 0.5} or {'quantiles': 8} "
    f"(on the command line: 12, -1,0,1, auto, width:0.5 or quantiles:8), up to {MAX_BINS} bins"
)
BinCount = Annotated[int, Field(ge=1, le=MAX_BINS)]


class BinRule(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How to bin one feature. Exactly one field is set."""

    edges: list[float] | None = None
    count: BinCount | None = None
    width: Annotated[float, Field(gt=0)] | None = None
    quantiles: BinCount | None = None
    auto: Literal[True] | None = None

    @classmethod
    def parse(cls, subject: str, given: Any) -> Self:
        """`subject` names the columns in an error message."""
        fields: dict[str, Any]
        if isinstance(given, list | tuple | range | np.ndarray):
            fields = {"edges": list(given)}
        elif isinstance(given, Mapping):
            fields = dict(given)
        else:
            fields = {"auto": True} if given == "auto" else {"count": given}
        try:
            rule = cls.model_validate(fields)
            if len(rule.model_dump(exclude_none=True)) == 1:
                return rule
        except (ValidationError, TypeError):
            pass
        raise ConfigError(f"The bins of {subject} are {given!r}. Give {BIN_FORMS}.")


def named_bin_rules(bins: Bins | None) -> dict[str, BinRule]:
    """The rule for each name or pattern in the option `bins`."""
    if not isinstance(bins, Mapping):
        return {}
    return {str(name): BinRule.parse(f"'{name}'", given) for name, given in bins.items()}


def default_bin_rule(bins: Bins | None) -> BinRule | None:
    """The rule for the continuous columns that `bins` does not name."""
    if bins is None or isinstance(bins, Mapping):
        return named_bin_rules(bins).get("*")
    return BinRule.parse("all columns", bins)


class KnownRow(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One outcome of a pair whose outcomes are known in advance. States and actions are labels."""

    state: Any
    action: Any = 0
    next_state: Any
    probability: Annotated[float, Field(gt=0, le=1)] = 1.0
    reward: float | None = None  # None takes the pair's mean reward from the data
    terminated: bool = False

    @field_validator("state", "action", "next_state")
    @classmethod
    def _as_python_label(cls, label: Any) -> Any:
        if isinstance(label, list | tuple):
            return tuple(map(cls._as_python_label, label))
        return label.item() if isinstance(label, np.generic) else label


def check_options(keywords: Mapping[str, Any]) -> EstimateOptions:
    """Refuse unknown keywords and bad values. Names become tuples, and known rows `KnownRow`s."""
    for name in keywords:
        if name not in OPTIONS:
            raise ConfigError(unknown("keyword", name, OPTIONS))
    return EstimateOptions(**{name: _checked(name, value) for name, value in keywords.items()})


def _checked(name: str, value: Any) -> Any:
    if name == "features" and not isinstance(value, Mapping):
        raise ConfigError(f"The features are {value!r}. Give them as {{name: function}}.")
    if name == "discretizer" and not isinstance(value, Discretizer):
        raise ConfigError(f"The discretizer is {value!r}. Give a model's `discretizer`.")
    if name in ("features", "discretizer", "bins"):  # `BinRule` checks the bins
        return value
    if name == "reward" and callable(value):
        return value
    if name == "period":
        return _checked_period(value)
    if OPTIONS[name].takes_names and isinstance(value, str):
        return (value,) if value else ()
    try:
        return _validator(name).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, [name, *fault["loc"]]))
        raise ConfigError(f"{key}: {fault['msg']}. Got {fault['input']!r}.") from None


def _checked_period(value: Any) -> float | str:
    """A number, or the text as it is if it has a unit."""
    seconds = duration_s(value) if isinstance(value, str) else None
    try:
        length = float(value) if seconds is None else seconds
    except (TypeError, ValueError):
        length = math.nan
    if not 0 < length < math.inf:
        raise ConfigError(
            "period: Give a number greater than 0, alone or with the unit "
            f"{or_list(list(SECONDS_PER_UNIT))}, such as 0.1s. Got {value!r}."
        )
    return length if seconds is None else value


@cache
def _validator(name: str) -> TypeAdapter[Any]:
    definition = OPTIONS[name]
    if definition.takes_names:
        return TypeAdapter(tuple[str, ...])
    if name == "known":
        return TypeAdapter(tuple[KnownRow, ...])
    if name == "reward":
        return TypeAdapter(str)
    limits: Mapping[str, Any] = definition.option.limits
    limited: Any = Annotated[definition.type, Field(**limits)]
    return TypeAdapter(limited, config=ConfigDict(allow_inf_nan=False))
