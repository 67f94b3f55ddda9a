"""`robomdp export`: logs and models for other tools."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli.output import JsonFlag, show


def export(
    source: Annotated[
        Path, typer.Argument(metavar="LOG|MODEL", help="A log folder or a model file.")
    ],
    to: Annotated[
        str,
        typer.Option(metavar="FORMAT", help="A log: parquet, csv or minari. A model: csv or npz."),
    ],
    out: Annotated[Path, typer.Option(help="A new file or, for minari, a new folder.")],
    as_json: JsonFlag = False,
) -> None:
    """Write a log or a model in a format that other tools read."""
    from robomdp.exporting.formats import export

    done = export(source, to, out)
    lines = [f"Wrote the {done.kind} of {done.transitions:,} transitions to {out}.", *done.notes]
    if done.recipe:
        again = ["robomdp", "estimate", done.out, "--recipe", done.recipe, "--out", "model.npz"]
        lines.append(f"Estimate it with: {shlex.join(again)}")
    show(asdict(done), as_json, "\n".join(lines))
