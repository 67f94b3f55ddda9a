"""`robomdp fit`"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from robomdp.cli.console.output import JsonFlag, progress_bar, show, wrapped
from robomdp.display import aligned


def fit(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs of one robot.")],
    out: Annotated[
        Path,
        typer.Option(
            metavar="FITTED.toml", help="The config to write. Its page goes to FITTED.fit.html."
        ),
    ],
    config: Annotated[
        str | None,
        typer.Option(
            help="The config to correct: a bundled name or a TOML file.",
            show_default="the bundled one that made the log",
        ),
    ] = None,
    engine: Annotated[
        str | None, typer.Option(help="mujoco or pybullet.", show_default="mujoco")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier result.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Replay a robot's log in simulation, and write a config whose physics matches it."""
    from robomdp.learning.fitting.fit import fit as write_config
    from robomdp.learning.fitting.search import STAGES
    from robomdp.report.fit_page import write_fit_page

    with progress_bar("Fitting", STAGES) as advance:
        result = write_config(
            logs, config, out=out, engine=engine, force=force, progress=lambda: advance(1)
        )
    page = write_fit_page(out.with_suffix(".fit.html"), result)
    fields = {name: value for name, value in vars(result).items() if name != "traces"}
    fields["values"] = {key: asdict(value) for key, value in result.values.items()}
    paragraphs = [
        aligned(result.overview() | {"notes": None, "page": page}),
        *map(wrapped, result.notes),
        f"Next:\n  robomdp tune --config {shlex.quote(str(out))} --out tuned.toml",
    ]
    show(fields | {"config": str(out), "page": str(page)}, as_json, "\n\n".join(paragraphs))
