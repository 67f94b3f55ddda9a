"""How results show themselves: in a terminal, in a notebook, and as data frames."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import ModuleType
from typing import TYPE_CHECKING, Any

from robomdp.errors import ConfigError

if TYPE_CHECKING:
    import pyarrow as pa


def aligned(rows: Mapping[str, object]) -> str:
    """Lay labels and values out in two columns, leaving out values that are None."""
    shown = {label: value for label, value in rows.items() if value is not None}
    width = max(map(len, shown), default=0)
    return "\n".join(f"{label:<{width}}  {value}" for label, value in shown.items())


class Displayable(ABC):
    """Prints as a short table of labels and values. A dataclass needs `repr=False` to keep this."""

    @abstractmethod
    def overview(self) -> Mapping[str, object]:
        """The main facts by label, with their units. Those that are None are not shown."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}\n{aligned(self.overview())}"

    def _repr_html_(self) -> str:
        import html

        rows = "".join(
            f'<tr><th style="text-align: left">{html.escape(label)}</th>'
            f'<td style="text-align: left; white-space: pre-wrap">{html.escape(str(value))}</td>'
            "</tr>"
            for label, value in self.overview().items()
            if value is not None
        )
        return f"<table><caption>{type(self).__name__}</caption>{rows}</table>"


class Tabular(ABC):
    """Converts to a data frame."""

    @abstractmethod
    def to_arrow(self) -> "pa.Table":
        """As an Arrow table."""

    def to_pandas(self) -> Any:
        """The table of `to_arrow` as a pandas data frame."""
        _require("pandas")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        """The table of `to_arrow` as a Polars data frame."""
        return _require("polars").from_arrow(self.to_arrow())


def _require(library: str) -> ModuleType:
    try:
        return importlib.import_module(library)
    except ImportError as error:
        raise ConfigError(f"{library} is not installed. Run: pip install {library}") from error
