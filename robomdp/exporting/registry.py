"""The formats that `export` writes.

A new format is one module with a writer function, and one line in `EXPORTERS`.

- A log's writer is `write(path, log: ExportedLog) -> str`. It returns the text of the recipe.
  `LogTable(log)` gives it flat rows and their recipe.
- A model's writer is `write(path, model: EstimatedModel) -> None`.
- A policy's writer is `write(path, policy: Policy, header: Header | None) -> None`.

`path` is a draft, which is moved into place once it is whole. The command line's help imports
this module, so it imports no library.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from robomdp.errors import ConfigError, unknown

SourceKind = Literal["log", "model", "policy"]


@dataclass(frozen=True)
class Exporter:
    kind: SourceKind
    name: str  # what `--to` takes, and the suffix of its files
    writer: str  # "module:function", imported on first use. A leading dot means this package
    is_folder: bool = False  # the writer fills an empty folder, and does not write one file

    def load_writer(self) -> Callable[..., Any]:
        name = self.writer
        return pkgutil.resolve_name(f"{__package__}{name}" if name.startswith(".") else name)


EXPORTERS = [
    Exporter("log", "parquet", ".log_tables:write_parquet"),
    Exporter("log", "csv", ".log_tables:write_log_csv"),
    Exporter("log", "minari", ".log_minari:write_minari", is_folder=True),
    Exporter("log", "mcap", ".log_mcap:write_mcap"),
    Exporter("model", "csv", ".model_tables:write_model_csv"),
    Exporter("model", "npz", ".model_tables:write_arrays"),
    Exporter("policy", "csv", ".policy_table:write_policy_csv"),
]


def format_names(kind: SourceKind) -> list[str]:
    return [exporter.name for exporter in EXPORTERS if exporter.kind == kind]


def find_exporter(kind: SourceKind, name: str) -> Exporter:
    for exporter in EXPORTERS:
        if exporter.kind == kind and exporter.name == name:
            return exporter
    raise ConfigError(unknown(f"format for a {kind}", name, format_names(kind)))
