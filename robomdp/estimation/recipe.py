"""The keywords of `estimate`, checked."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, field_validator

from robomdp.errors import ConfigError, unknown
from robomdp.logs.importers.layout import Layout, Names

MOST_BINS = 100_000
BIN_FORMS = (
    "a count, a list of inner edges, 'auto', {'width': 0.5} or {'quantiles': 8} "
    f"(on the command line: 12, -1,0,1, auto, width:0.5 or quantiles:8), up to {MOST_BINS} bins"
)
Count = Annotated[int, Field(ge=1, le=MOST_BINS)]


class Binning(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How to bin one feature. Exactly one field is set."""

    edges: list[float] | None = None
    count: Count | None = None
    width: Annotated[float, Field(gt=0)] | None = None
    quantiles: Count | None = None
    auto: Literal[True] | None = None

    @classmethod
    def parse(cls, name: str, given: Any) -> Self:
        fields = given
        if isinstance(given, list | tuple | range | np.ndarray):
            fields = {"edges": list(given)}
        elif not isinstance(given, Mapping):
            fields = {"auto": True} if given == "auto" else {"count": given}
        try:
            if len((binning := cls(**fields)).model_dump(exclude_none=True)) == 1:
                return binning
        except (ValidationError, TypeError):
            pass
        raise ConfigError(f"The bins of {name} are {given!r}. Give {BIN_FORMS}.")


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
    def _plain(cls, label: Any) -> Any:
        if isinstance(label, list | tuple):
            return tuple(map(cls._plain, label))
        return label.item() if isinstance(label, np.generic) else label


class Recipe(Layout, frozen=True):
    """A table's layout, and how to go from its columns to a model."""

    bins: Any = None  # for all continuous columns alike, or a mapping by name
    wrap: Names = ()
    clusters: Count | None = None
    history: Annotated[int, Field(ge=0, le=64)] = 0
    prior: Annotated[float, Field(ge=0)] = 0.0
    known: tuple[KnownRow, ...] = ()
    seed: Annotated[int, Field(ge=0)] = 0
    robot: Names = ()  # keep only the logs of robots whose names begin so
    pool: bool = False  # count different robots together

    @classmethod
    def parse(cls, keywords: Mapping[str, Any]) -> Self:
        if strange := [key for key in keywords if key not in cls.model_fields]:
            raise ConfigError(unknown("keyword", strange[0], [*cls.model_fields, "features"]))
        try:
            return cls(**keywords)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(map(str, fault["loc"]))
            raise ConfigError(f"{key}: {fault['msg']}. Got {fault['input']!r}.") from None

    @property
    def named_bins(self) -> dict[str, Binning]:
        if not isinstance(self.bins, Mapping):
            return {}
        return {str(name): Binning.parse(f"'{name}'", given) for name, given in self.bins.items()}

    @property
    def other_bins(self) -> Binning | None:
        """The bins of continuous columns that are not named."""
        if self.bins is None or isinstance(self.bins, Mapping):
            return self.named_bins.get("*")
        return Binning.parse("all columns", self.bins)
