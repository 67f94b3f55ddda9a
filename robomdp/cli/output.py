"""Results go to stdout, as text or JSON. Progress and remarks go to stderr."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

WIDTH = 100
JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def show(result: Mapping[str, Any], as_json: bool, text: str) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else text)


def remark(text: str) -> None:
    print(text, file=sys.stderr)


def wrapped(text: str, lead: str = "") -> str:
    """Fit a paragraph to the terminal, hanging from `lead`, and keep "angle ≥ 0.5" on one line."""
    width = min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)
    text = re.sub(" ([<≤≥=]) ", "\0\\1\0", text)
    wrapper = textwrap.TextWrapper(max(width, len(lead) + 30), lead, " " * len(lead))
    return wrapper.fill(text).replace("\0", " ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@contextmanager
def progress_bar(label: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield a function that advances the bar, and may put a note after its label."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True, markup=False), redirect_stdout=False) as progress:
        bar = progress.add_task(label, total=total)
        yield lambda amount, note=None: progress.update(
            bar, advance=amount, description=note and f"{label} {note}"
        )
